"""The lessons give an H100's results, and show what their pages promise."""

from pathlib import Path

import pytest

LESSONS = Path(__file__).resolve().parents[2] / "samples/lessons"

# The advice that `before.cu` gets. An H100 runs each `after.cu` faster.
ADVICE = {
    "01-grids-and-blocks": "small-grid",
    "02-transfers": "transfers",
    "03-coalescing": "uncoalesced",
    "04-tiling": "reuse",
    "05-bank-conflicts": "bank-conflict",
    "06-divergence": "divergence",
    "07-reduction": "divergence",
    "08-atomics": "atomic-contention",
    "09-occupancy": "occupancy",
    "10-constant-and-texture": "constant-divergence",
    "11-streams": "no-overlap",
    "12-unified-memory": "page-faults",
    "16-tensor-cores": "reuse",
}


@pytest.fixture
def run(work):
    def run_program(lesson, name, *options, status=0):
        # In the lesson's folder, as `vgpu test` is, so that nvcc compiles each program once.
        command = [work.command, "run", f"{name}.cu", "--report", work / "r.json", *options]
        result = work.run("env", "-C", LESSONS / lesson, *command, status=status)
        if status == 0:
            assert result.stdout == (LESSONS / lesson / "after.out").read_text()
        return work.read_json("r.json")

    return run_program


def kinds(entries):
    return [entry["kind"] for entry in entries]


def test_every_lesson_passes_its_golden_test(work):
    assert "33 passed, 0 failed" in work.vgpu("test", LESSONS).stdout


@pytest.mark.parametrize("lesson", ADVICE)
def test_the_advice_leads_to_the_faster_program(run, lesson):
    before, after = (run(lesson, name, "--profile") for name in ("before", "after"))
    assert ADVICE[lesson] in kinds(before["advice"][:3])
    assert after["device_busy_seconds"] < before["device_busy_seconds"]


def test_two_devices_each_take_half(run):
    report = run("14-several-devices", "after", "--profile", "--devices", "2")
    uploads = [span for span in report["timeline"] if span["kind"] == "copy to device"]
    assert {(span["device"], span["bytes"]) for span in uploads} == {(0, 1441440), (1, 1441440)}


def test_only_the_program_that_asks_runs_on_an_older_card(run):
    assert run("15-compute-capabilities", "before", "--device", "t4", status=1)["launches"] == []
    launch = run("15-compute-capabilities", "after", "--device", "t4")["launches"][0]
    assert launch["dynamic_shared_bytes"] == 64 * 1024


def test_the_race_hides_until_it_is_looked_for(run):
    run("17-finding-a-race", "before")
    assert kinds(run("17-finding-a-race", "before", "--check", status=1)["findings"]) == ["race"]


def test_a_seeded_schedule_shows_the_race(work):
    lesson = LESSONS / "17-finding-a-race"
    shuffled = work.run("env", "-C", lesson, work.command, "run", "before.cu", "--schedule", "1")
    assert shuffled.stdout.startswith("checksum")
    assert shuffled.stdout != (lesson / "after.out").read_text()
