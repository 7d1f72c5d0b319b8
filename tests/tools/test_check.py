"""The checker and the seeded scheduler, through the command."""

import shlex
from pathlib import Path

import pytest
from conftest import Workspace

SOURCES = Path(__file__).parent / "checker"

# For each kernel, the kind of its fault and the options of its launch.
KERNELS = {
    "mbarrier_handover": ("race", ""),
    "mbarrier_count": ("deadlock", ""),
    "bulk_phase": ("race", ""),
    "bulk_store_reuse": ("race", ""),
    "cluster_exchange": ("race", "--grid 4 --cluster 2"),
    "fence_scope": ("race", "--grid 4"),
    "fence_then_barrier": ("race", "--grid 4"),
    "ticket_reset": ("race", "--grid 4"),
    "half_warps": ("race", ""),
    "bytes_of_a_word": ("race", ""),
    "same_value": ("race", "--grid 4"),
    "lost_update": ("race", "--grid 4"),
    "lock_among_lanes": ("race", "--grid 2"),
    "local_neighbour": ("out-of-bounds", ""),
    "constant_neighbour": ("out-of-bounds", ""),
    "unwritten_branch": ("uninitialized", ""),
    "unwritten_doubled": ("uninitialized", ""),
    "unwritten_float": ("uninitialized", ""),
    "unwritten_half": ("uninitialized", ""),
    "unwritten_pair": ("uninitialized", ""),
    "bit_field": ("uninitialized", ""),
    "vector_by_fields": ("uninitialized", ""),
    "shuffle_after_exit": ("bad-mask", ""),
    "heap_after_free": ("use-after-free", ""),
    "spin_in_block": ("deadlock", ""),
    "endless_loop": ("deadlock", ""),
}

HOST_CASES = {
    "event": "race",
    "copy": "race",
    "default-stream": "race",
    "halves": "race",
    "unwritten": "uninitialized",
    "freed": "use-after-free",
    "freed-twice": "double-free",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("checker"), tmp_path_factory.mktemp("cache"))
    nvcc = ("exec", "--", "nvcc", "-arch=sm_90", "-lineinfo")
    space.vgpu(*nvcc, "-ptx", SOURCES / "kernels.cu")
    space.vgpu(*nvcc, SOURCES / "host.cu", "-o", "host")
    return space


def launch(space, kernel, bug, *options, status=0):
    shape = ("--block", "64", *KERNELS[kernel][1].split())
    arguments = ("data=s32:1024", str(int(bug)))
    return space.vgpu(
        "run", "kernels.ptx", "--kernel", kernel, *shape, *options, *arguments, status=status
    )


def findings(space, kernel, bug, *options, status):
    launch(space, kernel, bug, "--check", "--report", "report.json", *options, status=status)
    return space.read_json("report.json")["findings"]


def marked_line(kernel):
    lines = (SOURCES / "kernels.cu").read_text().splitlines()
    return 1 + next(index for index, line in enumerate(lines) if line.endswith(f"// {kernel}"))


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_fault_is_found_at_its_line(built, kernel):
    found = {
        (finding["kind"], site["source"]["line"])
        for finding in findings(built, kernel, True, status=1)
        for site in [finding, *finding["related"]]
    }
    assert (KERNELS[kernel][0], marked_line(kernel)) in found


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("schedule", [(), ("--schedule", "3")], ids=["in order", "shuffled"])
def test_the_mended_kernel_is_clean(built, kernel, schedule):
    assert findings(built, kernel, False, *schedule, status=0) == []


def test_a_finding_names_both_threads_the_element_and_the_fix(built):
    errors = launch(built, "half_warps", True, "--check", status=1).stderr
    assert "4-byte shared load races with a 4-byte shared store [race]" in errors
    assert "block (0,0,0), thread (0,0,0)" in errors
    assert "block (0,0,0), thread (16,0,0)" in errors
    assert "element 16 (offset 64) of shared variable 'tile' (256 bytes)" in errors
    assert "help: put __syncwarp()" in errors


def test_many_threads_with_one_bug_give_one_finding(built):
    built.vgpu(
        *("run", "kernels.ptx", "--kernel", "lost_update", "--grid", "4096", "--block", "256"),
        *("--check", "--report", "report.json", "data=s32:1", "1"),
        status=1,
    )
    assert len(built.read_json("report.json")["findings"]) == 1


@pytest.mark.parametrize("case", HOST_CASES)
def test_a_fault_of_the_host_is_found(built, case):
    command = ("exec", "--check", "--report", "report.json", "--", "./host", case)
    built.vgpu(*command, "bug", status=1)
    assert built.read_json("report.json")["findings"][0]["kind"] == HOST_CASES[case]
    built.vgpu(*command, "mended")


def test_a_leak_is_only_a_note(built):
    errors = built.vgpu("exec", "--check", "--", "./host", "leak", "bug").stderr
    assert "1 allocation of device memory (256 bytes) had not been freed" in errors


def test_the_reports_of_several_processes_are_joined(built):
    script = "./host halves bug; ./host halves bug; ./host unwritten bug"
    built.vgpu("exec", "--check", "--report", "report.json", "--", "sh", "-c", script, status=1)
    report = built.read_json("report.json")
    assert len(report["launches"]) == 5
    assert [finding["kind"] for finding in report["findings"]] == ["race", "uninitialized"]


def test_the_variable_alone_turns_the_checker_on(built):
    script = shlex.join(["env", "VGPU_CHECK=1", "./host", "halves", "bug"])
    assert "[race]" in built.vgpu("exec", "--", "sh", "-c", script).stderr


@pytest.mark.parametrize(
    ("rule", "silences"),
    [
        ("kind=race", True),
        ("kind=deadlock", False),
        ("kernel=half_*", True),
        ("kind=race kernel=other", False),
        (f"source=kernels.cu:{marked_line('half_warps')}", True),
        ("source=kernels.cu:1", False),
    ],
)
def test_a_suppression_silences_what_it_matches(built, rule, silences):
    built.write("known.txt", f"\ufeff# On purpose.\r\n\r\n{rule}\r\n")
    launch(built, "half_warps", True, "--check", "--suppress", "known.txt", status=1 - silences)


def test_a_wrong_suppression_is_refused_with_its_place(built):
    built.write("known.txt", "\nkind=raec\n")
    errors = launch(built, "half_warps", True, "--suppress", "known.txt", status=2).stderr
    assert "known.txt:2: unknown kind 'raec'" in errors


@pytest.mark.parametrize(
    ("selection", "status"),
    [
        (("--only-kernels", "other,same_*"), 1),
        (("--only-kernels", "other"), 0),
        (("--only-launches", "1-"), 0),
        (("--only-blocks", "2"), 0),
        (("--only-blocks", "0,2-3"), 1),
    ],
)
def test_a_selection_limits_what_is_checked(built, selection, status):
    assert len(findings(built, "same_value", True, *selection, status=status)) == status


def test_sarif_has_both_places(built):
    launch(built, "half_warps", True, "--sarif", "found.sarif", status=1)
    (result,) = built.read_json("found.sarif")["runs"][0]["results"]
    place = result["locations"][0]["physicalLocation"]
    assert result["ruleId"] == "race"
    assert place["artifactLocation"]["uri"].endswith("/checker/kernels.cu")
    assert place["region"]["startLine"] == marked_line("half_warps")
    assert len(result["relatedLocations"]) == 1


def test_a_seed_repeats_its_result_and_seeds_differ(built):
    def total(seed):
        return launch(built, "lost_update", True, "--schedule", str(seed)).stdout

    totals = [total(seed) for seed in range(6)]
    assert len(set(totals)) > 1
    assert total(4) == totals[4]


def test_exploring_shows_a_race_and_passes_without_one(built):
    assert "--schedule" in launch(built, "lost_update", True, "--explore", "8", status=1).stderr
    assert "same result" in launch(built, "lost_update", False, "--explore", "8").stderr


def test_exploring_compares_what_a_program_prints(built):
    command = ("exec", "--explore", "8", "--", "./host", "sum")
    assert "differs from line 1" in built.vgpu(*command, "bug", status=1).stderr
    assert built.vgpu(*command, "mended").stdout == "1\n"


def test_the_unread_end_of_a_widened_load_is_no_finding(work):
    body = """.reg .b64 at; .reg .f32 f<4>;
        ld.param.u64 at, [data];
        ld.global.v4.f32 {f0, f1, f2, f3}, [at];
        st.global.f32 [at], f2;"""
    work.write_kernel("widened", body, ".param .u64 data")
    shape = ("--grid", "1", "--block", "1")
    assert (
        "[3, 2, 3]" in work.vgpu("run", "widened.ptx", *shape, "--check", "data=f32:1,2,3").stdout
    )
