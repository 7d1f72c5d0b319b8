import csv
import shutil

import pytest

STRIDED = """
.shared .align 4 .b8 tile[4096];
.reg .b32 %r<3>;
mov.u32 %r0, %tid.x;
mov.u32 %r1, tile;
mad.lo.u32 %r1, %r0, 128, %r1;
st.shared.u32 [%r1], %r0;
"""


@pytest.fixture
def strided(work):
    file = work.write_kernel("strided", STRIDED)
    file["launches"][0] |= {"block": [32], "repeat": 3}
    work.write("strided.vgpu.json", file)
    return work


def test_the_summary_names_a_conflict_and_its_fix(strided):
    summary = strided.vgpu("run", "strided.vgpu.json", "--profile").stderr
    assert "PTX line 11: 32-way bank conflict on `tile`; pad its rows to 33" in summary


def test_the_variable_turns_the_profiler_on(strided):
    assert "Bank Conflicts" not in strided.vgpu("run", "strided.vgpu.json").stderr
    result = strided.vgpu("run", "strided.vgpu.json", env={"VGPU_PROFILE": "1"})
    assert "Bank Conflicts" in result.stderr


def test_each_chosen_launch_has_counters_and_an_estimate(strided):
    options = ["--profile", "--only-launches", "1-2", "--report", "r.json"]
    strided.vgpu("run", "strided.vgpu.json", *options)
    launches = strided.read_json("r.json")["launches"]
    assert [each["counters"]["shared_store_wavefronts"] for each in launches] == [32, 32]
    assert all(0.5e-6 < each["estimated_seconds"] < 2e-6 for each in launches)


def test_the_trace_has_launches_one_after_another(strided):
    strided.vgpu("run", "strided.vgpu.json", "--trace", "t.json")
    events = strided.read_json("t.json")["traceEvents"]
    first, second, _ = (each for each in events if each.get("cat") == "kernel")
    assert first["name"] == "strided"
    assert second["ts"] == pytest.approx(first["ts"] + first["dur"])


def test_a_useless_baseline_or_folder_is_refused_before_the_run(strided):
    strided.vgpu("run", "strided.vgpu.json", "--report", "plain.json")
    command = ["run", "strided.vgpu.json", "--html", "r.html", "--compare"]
    assert "has no profile" in strided.refusal(*command, "plain.json")
    assert "not a report" in strided.refusal(*command, "strided.vgpu.json")
    assert "cannot write" in strided.refusal("run", "strided.vgpu.json", "--html", "no/r.html")
    assert not (strided / "r.html").exists()


def test_events_and_host_clocks_count_modelled_time(work):
    shutil.copy(work.root / "tests/tools/clocks.cu", work.folder)
    output = work.vgpu("run", "clocks.cu", "--profile", "--report", "r.json").stdout
    times = {name: float(value) for name, value in map(str.split, output.splitlines())}
    estimate = work.read_json("r.json")["launches"][0]["estimated_seconds"] * 1e3
    # The emulation takes a thousand times the estimate. The slack is for the host's own code.
    for clock in ("events", "monotonic", "day", "clock"):
        assert estimate <= times[clock] < estimate + 30
    assert times["sleep"] > 19.9


def test_other_accesses_count_as_an_h100_counted_them(work):
    folder = work.root / "tools/fit/timing"
    work.vgpu("run", folder / "patterns.cu", "--profile", "--report", "r.json")
    launches = work.read_json("r.json")["launches"]
    with (folder / "h100_counters.csv").open() as file:
        recorded = list(csv.DictReader(file))
    differences = []
    for number, (launch, card) in enumerate(zip(launches, recorded, strict=True)):
        access = card["access"]
        # ptxas puts the kernel's parameters in local memory. docs/profiler.md lists the others.
        unlike = ["local"]
        unlike += ["ldgsts"] if access.startswith("cp.async") else []
        unlike += ["t_sectors"] if access.startswith("cp.async.cg") else []
        names = [n for n in card if n in launch["metrics"] and not any(w in n for w in unlike)]
        assert len(names) > 8
        ours = launch["metrics"]
        differences += [(number, ours[n], int(card[n])) for n in names if ours[n] != int(card[n])]
    # One scattered pattern, as `atom` and as `red`, takes a sector more than the rule gives.
    assert differences == [(53, 29, 30), (64, 29, 30)]
