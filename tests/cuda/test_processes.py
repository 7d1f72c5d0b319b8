"""What takes a whole process: nvcc's generated code, the environment, exits, forks and crashes."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = ROOT / "build/lib"
PRELOAD = {"LD_PRELOAD": f"{LIBRARIES}/libcudart.so.13:{LIBRARIES}/libcuda.so.1"}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    built = tmp_path_factory.mktemp("scenarios") / "scenarios"
    source = Path(__file__).with_name("scenarios.cu")
    flags = ["-arch=compute_90", "-rdc=true", "-cudart=shared", "-code=sm_90,compute_90"]
    subprocess.run(["nvcc", *flags, source, "-o", built], check=True)
    return built


@pytest.fixture
def run(program):
    def run_scenario(name, status=0, **variables):
        result = subprocess.run(
            [program, name], env=PRELOAD | variables, capture_output=True, text=True, timeout=60
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run_scenario


def test_what_a_kernel_prints_appears_when_the_host_waits(run):
    result = run("print")
    assert sorted(result.stdout.split()) == ["host", "kernel"]
    assert result.stderr == ""


def test_a_program_that_does_not_wait_is_told_why_nothing_appears(run):
    result = run("forget-to-wait")
    assert "cudaDeviceSynchronize" in result.stderr or result.stdout == "kernel\n"


def test_exit_does_not_wait_for_a_running_kernel(run):
    assert run("leave-a-kernel-running", status=7).stderr == ""


def test_a_long_launch_is_reported(program):
    command = [program, "wait-for-ever"]
    with subprocess.Popen(command, env=PRELOAD, stderr=subprocess.PIPE, text=True) as child:
        notice = child.stderr.readline()
        child.terminate()
    assert re.match(r"vgpu: kernel 'spin' has run for \d+ s and finished 0 of 1 blocks", notice)


def test_a_host_access_to_device_memory_crashes_with_the_reason(run):
    assert "cudaMemcpy" in run("touch-device-memory", status=-signal.SIGSEGV).stderr


def test_other_crashes_are_left_alone(run):
    assert run("touch-null", status=-signal.SIGSEGV).stderr == ""


def test_a_forked_child_gets_an_error_and_the_parent_goes_on(run):
    result = run("fork-late")
    assert result.stdout == "cudaErrorInitializationError\n8\n"
    assert "forked" in result.stderr


def test_the_host_and_kernels_keep_their_own_rounding(run):
    # 1/3, -1/3, sinf(1e10f) and a subnormal quotient, then whether the host's modes survived.
    assert run("round-otherwise").stdout.split() == [
        "3eaaaaab",
        "beaaaaab",
        "bef99a64",
        "00000200",
        "1",
    ]


def test_an_allocation_that_the_host_cannot_hold_fails_and_the_next_works(run):
    assert run("allocate-too-much").stdout == "cudaErrorMemoryAllocation\n5\n"


def test_the_driver_may_be_unloaded_while_a_kernel_runs():
    script = """
import _ctypes, ctypes, sys
for _ in range(2):
    cuda = ctypes.CDLL(sys.argv[1])
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    ptx = b".version 8.0\\n.target sm_90\\n.address_size 64\\n.entry k() { again: bra again; }"
    print(
        cuda.cuInit(0),
        cuda.cuCtxCreate_v4(ctypes.byref(context), None, 0, 0),
        cuda.cuModuleLoadData(ctypes.byref(module), ptx),
        cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"k"),
        cuda.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None),
    )
    _ctypes.dlclose(cuda._handle)
"""
    command = [sys.executable, "-c", script, LIBRARIES / "libcuda.so.1"]
    assert subprocess.check_output(command, text=True, timeout=60) == "0 0 0 0 0\n" * 2


@pytest.mark.parametrize("seed", range(8))
def test_no_mix_of_null_pointers_and_stale_handles_crashes_the_host(seed, tmp_path):
    command = [
        sys.executable,
        Path(__file__).with_name("misuse.py"),
        ROOT / "build",
        str(seed),
        "20000",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    last = result.stdout.splitlines()[-1]
    assert result.returncode == 0, last
    assert int(last.removesuffix(" functions succeeded")) > 350


def test_a_tail_launch_follows_all_that_its_grid_started(run):
    assert run("nest-launches").stdout == "12376\n"


def test_kernels_use_streams_copies_and_errors_of_their_own(run):
    assert run("use-device-runtime").stdout == "invalid configuration argument\nno error\n4\n"


def test_processes_share_memory_and_events(run):
    assert run("share").stdout == "123\n"


def test_a_pointer_is_imported_only_into_its_own_pool(run):
    assert run("share-pools").stdout == "cudaErrorInvalidValue\ncudaSuccess\n6\n"


def test_an_older_card_runs_the_same_program_with_its_own_limits(run):
    assert run("describe", VGPU_DEVICE="t4").stdout == "Tesla T4, sm_75, 0\nkernel\n"


@pytest.mark.parametrize(
    "variable", ["VGPU_DEVICE", "VGPU_DEVICES", "VGPU_THREADS", "VGPU_SIMD", "VGPU_DISPATCH_WARPS"]
)
def test_a_bad_setting_is_named(run, variable):
    result = run("describe", status=1, **{variable: "lots"})
    assert result.stdout == "cudaErrorNoDevice\n"
    assert variable in result.stderr and "'lots'" in result.stderr


@pytest.mark.parametrize(
    ("library", "ours"),
    [
        ("libvgpu.so", "_Z(NK?|T[ISV]N)4vgpu"),
        ("libcuda.so", "cu"),
        ("libcudart.so", "_*(lib)?cuda"),
    ],
)
def test_a_library_exports_only_its_api(library, ours):
    nm = os.environ.get("NM", "nm")
    listing = subprocess.check_output([nm, "-D", "--defined-only", LIBRARIES / library], text=True)
    symbols = [line.split()[-1] for line in listing.splitlines()]
    assert len(symbols) > 100
    assert [symbol for symbol in symbols if not re.match(ours, symbol)] == []


def test_the_coverage_page_is_current():
    generated = ROOT / "build/runtime/generated/cuda-api.md"
    assert (ROOT / "docs/cuda-api.md").read_text() == generated.read_text(), (
        "run: cmake --build build --target cuda_api_docs"
    )
