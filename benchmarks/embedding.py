"""What small launches from Python cost, and a suite of small golden tests.

PYTHONPATH=build/python python benchmarks/embedding.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

import vgpu

SAXPY = Path(__file__).resolve().parents[1] / "samples/saxpy"
TESTS = 1000


def microseconds(action: Callable[[], object]) -> float:
    calls = 200
    return min(timeit.repeat(action, number=calls, repeat=50)) / calls * 1e6


def time_launches() -> None:
    device = vgpu.Device()
    saxpy = device.load_file(SAXPY / "saxpy.ptx").kernel("saxpy")
    arrays = np.ones(256, np.float32), np.ones(256, np.float32)
    buffers = [device.upload(array) for array in arrays]
    cases: dict[str, Callable[[], object]] = {
        "NumPy's own a * x + y": lambda: 2.5 * arrays[0] + arrays[1],
        "saxpy on 256 elements in buffers": lambda: saxpy.launch(256, 2.5, *buffers, block=256),
        "the same in NumPy arrays": lambda: saxpy.launch(256, 2.5, *arrays, block=256),
    }
    times = {name: microseconds(action) for name, action in cases.items()}
    reference = next(iter(times.values()))
    for name, taken in times.items():
        print(f"{name:36} {taken:6.1f} us  {taken / reference:5.1f} times NumPy")


def time_golden_tests() -> None:
    launch_file = json.loads((SAXPY / "saxpy.vgpu.json").read_text())
    with tempfile.TemporaryDirectory() as folder:
        for name in (launch_file["ptx"], launch_file["expect"]["y"]["file"]):
            shutil.copy(SAXPY / name, folder)
        for number in range(TESTS):
            Path(folder, f"{number}.vgpu.json").write_text(json.dumps(launch_file))
        before = os.times()
        command = [sys.executable, "-m", "vgpu", "test", folder]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = os.times()
    elapsed, busy = after.elapsed - before.elapsed, sum(after[:4]) - sum(before[:4])
    print(f"{f'vgpu test on {TESTS} launch files':36} {elapsed:6.1f} s   {busy:5.1f} s of CPU")


if __name__ == "__main__":
    time_launches()
    time_golden_tests()
