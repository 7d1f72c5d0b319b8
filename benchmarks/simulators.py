"""Times a client's matrix product on vgpu and on the client's own simulator, in processor time.

Usage: vgpu exec -- python benchmarks/simulators.py numba|triton [--size N]
The simulator is chosen as the client is imported, so each side runs in a process of its own.
"""

import argparse
import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1] / "samples/clients"))
SIMULATOR_SWITCH = {"numba": "NUMBA_ENABLE_CUDASIM", "triton": "TRITON_INTERPRET"}


def numba_product(size: int) -> Callable[[], None]:
    from numba import cuda
    from numba_tour import TILE, matmul

    ones = cuda.to_device(np.ones((size, size), np.float32))
    out = cuda.device_array_like(ones)

    def multiply() -> None:
        matmul[(size // TILE,) * 2, (TILE, TILE)](ones, ones, out)
        assert (out.copy_to_host() == size).all()

    return multiply


def triton_product(size: int) -> Callable[[], None]:
    import torch
    from triton_kernels import matmul

    ones, out = torch.ones(size, size, dtype=torch.float16), torch.empty(size, size)

    def multiply() -> None:
        matmul[(size // 64,) * 2](ones, ones, out, size, TILE=64)
        assert (out == size).all()

    return multiply


def best_seconds(client: str, size: int) -> float:
    multiply = (numba_product if client == "numba" else triton_product)(size)
    simulated = SIMULATOR_SWITCH[client] in os.environ
    return min(
        timeit.repeat(multiply, timer=time.process_time, number=1, repeat=2 if simulated else 10)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=SIMULATOR_SWITCH)
    parser.add_argument("--size", type=int, default=64, help="a multiple of 64")
    options = parser.parse_args()
    seconds = best_seconds(options.client, options.size)
    switch = SIMULATOR_SWITCH[options.client]
    if switch in os.environ:
        print(seconds)
        return
    simulated = float(
        subprocess.check_output([sys.executable, *sys.argv], env={**os.environ, switch: "1"})
    )
    print(f"vgpu {seconds * 1e3:.2f} ms, {switch}=1 {simulated * 1e3:.0f} ms")
    print(f"{simulated / seconds:.2f} times as fast")


if __name__ == "__main__":
    main()
