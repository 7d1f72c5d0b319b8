import shutil

import pytest
from browser import Browser

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium or google-chrome on PATH")

MARKUP = "</script><!-- <img src=x onerror=window.hacked=1>"
SOURCE_NAME = "<img src=x onerror=window.hacked=1>.cu"
SOURCE = f"""\ufeff// {MARKUP}\r
tile[threadIdx.x][0] = 1; // {MARKUP}\r
out[threadIdx.x * 2] = 2;\r
"""
# The kernel is k<img>().
PTX = f""".version 8.0
.target sm_90
.address_size 64
.file 1 "{SOURCE_NAME}"
.visible .entry _Z1kI3imgEvv(.param .u64 out) {{
  .shared .align 4 .b8 tile[8192];
  .reg .b32 %r<2>;
  .reg .b64 %d;
  .loc 1 2 0
  mov.u32 %r0, %tid.x;
  mov.u32 %r1, tile;
  mad.lo.u32 %r1, %r0, ROW, %r1;
  st.shared.u32 [%r1], 1; // {MARKUP}
  .loc 1 3 0
  ld.param.u64 %d, [out];
  mad.wide.u32 %d, %r0, 8, %d;
  st.global.u32 [%d], 2;
}}
"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(CHROMIUM, tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


def profile(work, *options, row=128, elements=64, status=0):
    work.write(SOURCE_NAME, SOURCE)
    work.write("k.ptx", PTX.replace("ROW", str(row)))
    launch = {"kernel": "_Z1kI3imgEvv", "grid": [1], "block": [32], "args": ["out"], "repeat": 2}
    buffers = {"out": {"type": "u32", "count": elements, "fill": 0}}
    work.write("k.vgpu.json", {"ptx": "k.ptx", "buffers": buffers, "launches": [launch]})
    work.vgpu("run", "k.vgpu.json", "--html", "r.html", *options, status=status)
    return work / "r.html"


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.seen("Runtime.exceptionThrown") == []
    assert chromium.seen("Log.entryAdded") == []
    assert len(chromium.seen("Network.requestWillBeSent")) == 1


def test_markup_in_source_and_names_stays_text(work, browser):
    browser.open(profile(work))
    assert browser.evaluate("window.hacked") is None
    assert browser.count("img") == 0
    assert browser.text("#kernel h2") == "k<img>"
    assert f"// {MARKUP}" in browser.text("[aria-label=Source]")
    assert f"// {MARKUP}" in browser.text("[aria-label=PTX]")
    assert f"{SOURCE_NAME}:2" in browser.text(".advice")


def test_the_keyboard_reaches_banks_sectors_and_the_timeline(work, browser):
    browser.open(profile(work))
    browser.tab_to("[aria-label=Source]")
    browser.press("Home")
    assert "32 wavefronts on tile" in browser.text("#details")
    assert browser.count("#details .lane.hot") == 32
    browser.press("ArrowDown")
    assert "8 sectors on buffer 'out'" in browser.text("#details")
    assert browser.count("#details .lane") == browser.count("#details .empty") == 32

    browser.tab_to("#timeline svg")
    first = browser.text("#span")
    browser.press("End")
    assert browser.text("#span") != first


def test_the_theme_follows_the_system_until_it_is_switched(work, browser):
    background = "getComputedStyle(document.body).backgroundColor"
    page = profile(work)
    browser.open(page, "light")
    light = browser.evaluate(background)
    browser.open(page, "dark")
    assert browser.evaluate(background) != light
    browser.tab_to("#theme")
    browser.press("Enter")
    assert browser.evaluate(background) == light


def test_two_runs_are_compared(work, browser):
    earlier = profile(work, "--report", "before.json").read_text()
    browser.open(profile(work, "--compare", "before.json", row=132))
    conflicts = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum" + "62" + "0" + "-100%"
    assert conflicts in browser.text("#comparison")

    browser.evaluate("compareWithFile(new File(['junk'], 'junk.json'), run)")
    assert "junk.json is not a report" in browser.text("#comparison")
    browser.evaluate(f"compareWithFile(new File([{earlier!r}], 'r.html'), run)")
    assert conflicts in browser.text("#comparison")


def test_a_finding_leads_to_its_instruction(work, browser):
    browser.open(profile(work, "--check", elements=8, status=1))
    assert "out-of-bounds" in browser.text("#overview summary")
    browser.tab_to("#overview details .link")
    browser.press("Enter")
    assert "st.global" in browser.text("[aria-label=PTX] [aria-selected=true]")
    assert browser.count("img") == 0
