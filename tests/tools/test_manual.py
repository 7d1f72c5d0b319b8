"""Runs the examples of every page and of `--help`, as they are written.

Those about a user's own files run in a copy of `project`.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import manual
import pytest

ROOT = Path(__file__).resolve().parents[2]
PAGES = {
    str(path.relative_to(ROOT)): path.read_text()
    for pattern in ("*.md", "docs/*.md", "samples/**/*.md")
    for path in sorted(ROOT.glob(pattern))
}
COMMANDS = {page: manual.commands_of_page(text) for page, text in PAGES.items()}

# What this file leaves out, and what runs it instead.
ELSEWHERE = {
    r"^(tests/run|pytest tests/)": ".ci/run",
    r"^tests/clients/run": ".ci/run, for the light clients",
    r"\b(pip|conda|apt) install (?!\"\$\(echo dist)": "tests/clients/run, with versions pinned",
    r"samples/clients/(?!streams)|^scripts/cuda12": "tests/clients/run",
    r"simulators\.py": "no test; it is a benchmark that needs other simulators",
    r"^(OMP_TARGET_OFFLOAD|OCL_ICD_VENDORS)=": "tests/clients/run",
    r"\bdist\b|^bin/vgpu": "tests/packages/run",
    r"sweep\.so|card\.npz": "only a machine with a card",
}
IN_CHECKOUT = re.compile(r"\b(benchmarks|build|scripts|tests|tools)/|--target")


def runs_here(command):
    return not any(re.search(pattern, command.line) for pattern in ELSEWHERE)


@pytest.fixture(scope="session")
def built_project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    shutil.copytree(Path(__file__).with_name("project"), folder, dirs_exist_ok=True)
    for place in (folder, folder / "kernels"):
        shutil.copytree(ROOT / "samples/saxpy", place, dirs_exist_ok=True)
    for name, original in {
        "kernel.ptx": "saxpy.ptx",
        "tile.vgpu.json": "saxpy.vgpu.json",
        "kernels/scan.vgpu.json": "saxpy.vgpu.json",
        "before.cu": "app.cu",
        "after.cu": "app.cu",
        "cell.cu": "app.cu",
    }.items():
        shutil.copy(folder / original, folder / name)
    for name in ("util.cu", "util.cpp"):
        (folder / name).write_text("int helper() { return 1; }\n")
    (folder / "steps.gdb").write_text("break 12\nrun\nprint index\n")
    for name in ("vgpu", "samples"):
        (folder / name).symlink_to(ROOT / name)
    return folder


@pytest.fixture
def user(work, built_project):
    """Has a project, and vgpu installed beside Python and the build tools."""
    shutil.copytree(built_project, work.folder, symlinks=True, dirs_exist_ok=True)
    work.environment |= {
        "PATH": f"{ROOT}/build/bin:{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}/build/python",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTEST_PLUGINS": "vgpu.pytest_plugin",
        "VGPU_ENV": sys.prefix,
        "CCACHE_DIR": os.environ["CCACHE_DIR"],
    }
    return work


def follow(user, commands, folder="."):
    for command in commands:
        if "./app" in command.line:
            user.vgpu("exec", "--", "make")
        if command.line.startswith("vgpu init saxpy.ptx"):
            (user / "saxpy.vgpu.json").unlink()
        # These stand for a machine whose CUDA driver is vgpu's.
        installed = command.line.startswith("VGPU_CHECK=") or "--driver" in command.line
        result = user.run(
            *("env", "-C", ROOT if IN_CHECKOUT.search(command.line) else folder),
            *("bash", "-ec", command.line),
            status=command.status,
            env={"LD_LIBRARY_PATH": f"{ROOT}/build/lib"} if installed else {},
        )
        assert command.output in (None, result.stdout), command.line


@pytest.mark.parametrize("page", [page for page in PAGES if any(map(runs_here, COMMANDS[page]))])
def test_the_commands_of_a_page_run(user, page):
    commands = filter(runs_here, COMMANDS[page])
    is_lesson = re.match(r"samples/lessons/\d", page)
    follow(user, commands, (ROOT / page).parent if is_lesson else ".")


def test_each_exception_is_still_needed():
    lines = [command.line for commands in COMMANDS.values() for command in commands]
    assert [p for p in ELSEWHERE if not any(re.search(p, line) for line in lines)] == []


@pytest.mark.parametrize("name", ["", "run", "exec", "debug", "test", "info", "init", "doctor"])
def test_the_examples_of_help_run(user, name):
    commands = manual.commands_of_help(user.vgpu(*name.split(), "--help").stdout)
    assert commands
    follow(user, commands)


def test_the_options_that_the_manual_gives_a_command_exist(user):
    for row in re.findall(r"^\| `vgpu .*", "".join(PAGES.values()), re.MULTILINE):
        for name in re.findall(r"`vgpu (\w+)`", row):
            usage = user.vgpu(name, "--help").stdout
            assert [o for o in re.findall(r"`(--[\w-]+)", row) if o not in usage] == [], name


def test_the_python_examples_run(user):
    user.write("examples.py", "\n".join(manual.blocks(PAGES["docs/embedding.md"], "python")))
    lines = user.run("python", "examples.py").stdout.splitlines()
    assert lines[1].endswith("1.02385e+04] []"), "the last element, and no findings"
    assert any(line.startswith("0xffffffff") for line in lines)


def test_the_cpp_and_cmake_examples_build_and_run(user):
    bodies = [
        manual.blocks(PAGES[f"docs/{page}.md"], "cpp")[0] for page in ("embedding", "profiler")
    ]
    includes = [line for body in bodies for line in body.splitlines() if line.startswith("#")]
    scopes = ["{" + re.sub(r"^#.*", "", body, flags=re.MULTILINE) + "}" for body in bodies]
    user.write("tool/tool.cpp", "\n".join([*includes, "int main() {", *scopes, "}"]))
    recipes = [
        manual.blocks(PAGES[f"docs/{page}.md"], "cmake")[0] for page in ("testing", "install")
    ]
    start = "cmake_minimum_required(VERSION 3.25)\nproject(tool CXX)\n"
    start += "add_executable(my_tool tool.cpp)\n"
    user.write("tool/CMakeLists.txt", start + "".join(recipes))
    shutil.copytree(user / "kernels", user / "tool/kernels")

    user.run("cmake", "--install", ROOT / "build", "--prefix", "installed")
    prefix = f"-DCMAKE_PREFIX_PATH={user / 'installed'}"
    user.run("cmake", "-S", "tool", "-B", "tool/build", prefix, env={"CXX": os.environ["CXX"]})
    user.run("cmake", "--build", "tool/build")
    user.run("tool/build/my_tool")
    assert "out of 4" in user.run("ctest", "--test-dir", "tool/build").stdout


def test_the_json_examples_are_read(user):
    user.write("saxpy.vgpu.json", manual.blocks(PAGES["docs/launch-files.md"], "json")[0])
    user.write("app.test.json", manual.blocks(PAGES["docs/testing.md"], "json")[0])
    assert "2 updated" in user.vgpu("test", "--update", "saxpy.vgpu.json", "app.cu").stdout


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    def anchors(text):
        headings = re.findall(r"^#+ (.*)", manual.FENCED.sub("", text), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]

    for path, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", PAGES[page]):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text()), f"{path}#{anchor}"
