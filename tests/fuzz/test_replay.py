"""Every fuzz target survives its seeds and seeded mutants of them."""

import subprocess

import pytest
import seeds

INPUTS = 3000


@pytest.mark.parametrize("target", seeds.SEEDS)
def test_mutants_are_accepted_or_refused_and_crash_nothing(target, tmp_path):
    files = seeds.write(target, tmp_path)
    result = subprocess.run(
        [seeds.ROOT / "build/bin/fuzzer", str(INPUTS // len(files)), *files],
        cwd=tmp_path,
        env={"VGPU_FUZZ_TARGET": target},
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    accepted, refused = map(int, result.stdout.split())
    assert accepted > INPUTS / 20 and refused > 0
