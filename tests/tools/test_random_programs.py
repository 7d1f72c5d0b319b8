import sys
from pathlib import Path

import pytest

GENERATOR = Path(__file__).parents[1] / "random/random_programs.py"
SIMPLEST = {"VGPU_SIMD": "portable", "VGPU_THREADS": "1", "VGPU_DISPATCH_WARPS": "1"}
SETTINGS = [
    ({"VGPU_THREADS": "1"}, ["--no-check"]),
    ({"VGPU_THREADS": "3", "VGPU_DISPATCH_WARPS": "3"}, ["--no-check"]),
    ({"VGPU_SIMD": "portable", "VGPU_DISPATCH_WARPS": "64"}, ["--no-check"]),
    ({"VGPU_SIMD": "avx2", "VGPU_THREADS": "1"}, ["--no-check"]),
    ({}, []),  # The checker runs the kernels as written, unoptimised
]


@pytest.mark.parametrize("first", [0, 1000])
def test_every_setting_agrees_on_random_kernels(work, first):
    work.run(sys.executable, GENERATOR, "random", "--first", str(first), "--count", "75")
    work.vgpu("test", "--update", "--no-check", "random", env=SIMPLEST)
    for variables, checking in SETTINGS:
        if variables.get("VGPU_SIMD") == "avx2" and "avx2" not in Path("/proc/cpuinfo").read_text():
            continue
        result = work.vgpu("test", *checking, "random", env=variables)
        assert "75 passed, 0 failed" in result.stdout
