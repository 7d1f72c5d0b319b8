#!/usr/bin/env python3
"""Compiles the kernels in workloads/ and writes a launch file for each workload.

Those in the folder `portable` have their source beside their PTX, and it is also OpenCL C.
"""

import argparse
import json
import shutil
import subprocess
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "workloads"
MILLION = 1 << 20

Buffer = dict[str, object]
Argument = Buffer | int


def noise(kind: str, count: int, low: int = -1, high: int = 1) -> Buffer:
    return {"type": kind, "count": count, "random": {"seed": count, "min": low, "max": high}}


def zeros(kind: str, count: int) -> Buffer:
    return {"type": kind, "count": count}


def workload(
    kernel: str, threads: list[int], block: list[int], repeat: int, **arguments: Argument
) -> dict[str, object]:
    """Arguments come in the kernel's order, but for `taps`, which is a module variable."""
    buffers = {name: value for name, value in arguments.items() if isinstance(value, dict)}
    launch = {
        "kernel": kernel,
        "grid": [-(-total // size) for total, size in zip(threads, block, strict=True)],
        "block": block,
        "repeat": repeat,
        "args": [
            name if name in buffers else {"s32": value}
            for name, value in arguments.items()
            if name != "taps"
        ],
    }
    exact = not str(buffers["out"]["type"]).startswith("f")
    return {
        "buffers": buffers,
        "symbols": {name: name for name in buffers if name == "taps"},
        "launches": [launch],
        "expect": {"out": {} if exact else {"rtol": 1e-4, "atol": 1e-4}},
    }


def triad(n: int, block: int, repeat: int) -> dict[str, object]:
    a, out = noise("f32", n), zeros("f32", n)
    return workload("triad", [n], [block], repeat, a=a, b=a, out=out, n=n)


def portable() -> dict[str, dict[str, object]]:
    n, m = MILLION, MILLION // 16
    floats, ints = noise("f32", n), noise("s32", n, 1, n)
    out_floats, out_ints = zeros("f32", n), zeros("s32", n)
    # fmt: off
    return {
        "triad_block_32": triad(n, 32, 40),
        "triad_block_100": triad(n, 100, 40),
        "triad_block_1024": triad(n, 1024, 40),
        "tiny_launches": triad(256, 128, 5000),
        "lorenz": workload("lorenz", [m], [128], 1, start=noise("f64", m), out=zeros("f64", m),
                           steps=100),
        "hash64": workload("hash64", [n], [256], 8, keys=noise("u64", n, 0, 1 << 62),
                           out=zeros("u64", n)),
        "filter5x5": workload("filter5x5", [1024, 1024], [16, 16], 4, image=floats, out=out_floats,
                              width=1024, height=1024, taps=noise("f32", 25)),
        "heat3d": workload("heat3d", [96] * 3, [8, 8, 4], 10, a=floats, out=out_floats, n=96),
        "grey": workload("grey", [n], [256], 16, rgb=noise("u8", 3 * n, 0, 255),
                         out=zeros("u8", n), n=n),
        "nearest_centre": workload("nearest_centre", [n // 2], [256], 1, points=floats,
                                   centres=noise("f32", 128), out=out_ints, n=n // 2, count=64),
        "search": workload("search", [n // 2], [256], 1,
                           sorted={"type": "s32", "count": m, "iota": 0},
                           keys=noise("s32", n, 0, m), out=out_ints, n=m),
        "collatz": workload("collatz", [2 * m], [128], 1, out=out_ints),
        "bitonic": workload("bitonic", [n // 4], [1024], 1, out=ints),
        "row_softmax": workload("row_softmax", [1024 * 128], [128], 2, a=floats, out=out_floats,
                                width=1024),
        "row_products": workload("row_products", [1024], [64], 16, matrix=floats,
                                 vector=noise("f32", 1024), out=out_floats, n=1024),
        "bucket_totals": workload("bucket_totals", [m], [256], 4, keys=ints,
                                  out=zeros("s32", 1001), n=n),
        "local_sort": workload("local_sort", [2 * m], [128], 1, a=ints, out=out_ints, count=16),
        "xorshift_pi": workload("xorshift_pi", [m], [256], 1, out=out_ints, draws=200),
        "waves": workload("waves", [n], [256], 2, out=out_floats, width=1024),
    }
    # fmt: on


def cuda_only() -> dict[str, dict[str, object]]:
    n = MILLION
    floats, halves = noise("f32", n), noise("f16", n)
    # fmt: off
    return {
        "half_axpy": workload("half_axpy", [n // 2], [256], 20, x=halves, out=halves),
        "shuffle_sum": workload("shuffle_sum", [n // 4], [256], 10, a=floats, out=zeros("f32", 1),
                                n=n),
        "compact": workload("compact", [n], [256], 2, a=noise("s32", n, 0, n),
                            out=zeros("s32", n), count=zeros("s32", 1)),
        "copy_quads": workload("copy_quads", [n // 4], [256], 40, a=floats, out=zeros("f32", n)),
    }
    # fmt: on


def write(folder: Path, source: str, flags: list[str], cases: dict[str, dict[str, object]]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(SOURCES / f"{source}.cu", folder)
    subprocess.run(["nvcc", "-ptx", "-arch=sm_90", *flags, f"{source}.cu"], cwd=folder, check=True)
    for name, case in cases.items():
        (folder / f"{name}.vgpu.json").write_text(json.dumps({"ptx": f"{source}.ptx", **case}))


def make(folder: Path) -> None:
    cases = portable()
    write(folder / "portable", "portable", [], cases)
    write(folder / "cuda_only", "cuda_only", [], cuda_only())
    debugged = ("triad_block_1024", "heat3d", "row_softmax", "local_sort")
    write(folder / "debug", "portable", ["-G"], {f"debug_{name}": cases[name] for name in debugged})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    make(parser.parse_args().folder)
