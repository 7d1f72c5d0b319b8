#!/usr/bin/env python3
"""Times the workloads through the command, and one kernel through each library.

Each workload runs as it is and with ten times the launches. The difference is the kernels' time,
and what remains is the command's own: starting, making the buffers and loading the module.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path

from make_workloads import make

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
COMMAND = BUILD / "bin/vgpu"
SETTINGS = {
    "AVX2": {"VGPU_SIMD": "avx2", "VGPU_THREADS": "1"},
    "portable": {"VGPU_SIMD": "portable", "VGPU_THREADS": "1"},
    "all cores": {},
}


def seconds(launch_file: Path, variables: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(
        [COMMAND, "run", launch_file],
        env=os.environ | variables,
        check=True,
        stdout=subprocess.DEVNULL,
    )
    return time.perf_counter() - start


def kernel_seconds(launch_file: Path, variables: dict[str, str]) -> tuple[float, float]:
    """The time of the launches, and the rest."""
    case = json.loads(launch_file.read_text())
    longer = launch_file.with_name("longer.json")
    case["launches"] *= 10
    longer.write_text(json.dumps(case))
    once = seconds(launch_file, variables)
    kernels = (seconds(longer, variables) - once) / 9
    return kernels, once - kernels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads; all of them by default")
    names = parser.parse_args().names
    folder = BUILD / "workloads"
    make(folder)
    print(f"{'workload':24}{'one thread (ms)':>16}{'command (ms)':>14}", end="")
    print("".join(f"{title:>11}" for title in SETTINGS))
    for path in sorted(folder.glob("*/*.vgpu.json")):
        name = path.name.removesuffix(".vgpu.json")
        if names and name not in names:
            continue
        kernels, rest = kernel_seconds(path, {"VGPU_THREADS": "1"})
        ratios = [kernel_seconds(path, variables)[0] / kernels for variables in SETTINGS.values()]
        print(f"{name:24}{1e3 * kernels:16.1f}{1e3 * rest:14.1f}", end="")
        print("".join(f"{ratio:10.2f}x" for ratio in ratios), flush=True)

    flags = ["-std=c++20", "-O2", f"-I{ROOT}/runtime/include", f"-L{BUILD}/lib", "-lcuda", "-lvgpu"]
    flags += ["-Xlinker=--allow-shlib-undefined"]  # libvgpu finds its own libraries when it loads.
    subprocess.run([COMMAND, "run", ROOT / "benchmarks/interfaces.cu", *flags], check=True)


if __name__ == "__main__":
    main()
