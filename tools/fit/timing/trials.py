"""Writes a launch file for each trial of the time model, and the times that an H100 took."""

import argparse
import json
import subprocess
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
M = 1 << 20


class Trial(NamedTuple):
    kernel: str
    grid: list[int]
    block: list[int]
    n: int
    inputs: int = M
    outputs: int = M
    repeat: int = 2


TRIALS = {
    "blur": Trial("blur", [32, 128], [32, 8], 1024),
    "row_per_thread": Trial("row_per_thread", [16], [128], 2048, 4 * M, repeat=5),
    "softmax": Trial("softmax", [256], [256], 1024, 2 * M, 2 * M),
    "dot": Trial("dot", [528], [256], 2 * M, 4 * M, repeat=10),
    "dot_large": Trial("dot", [1056], [256], 16 * M, 32 * M, repeat=1),
    "triad_tiny": Trial("triad", [40], [256], 10240, repeat=100),
    "triad_once": Trial("triad", [256], [256], 65536, repeat=1),
    "triad_large": Trial("triad", [32768], [256], 8 * M, 16 * M, 8 * M),
    "gather": Trial("gather", [4096], [256], M, repeat=5),
    "gather_large": Trial("gather", [4096], [256], 32 * M, 32 * M),
    "scatter_add": Trial("scatter_add", [4096], [256], 100_000),
    "scatter_add_few": Trial("scatter_add", [1024], [256], 64),
    "flip": Trial("flip", [64, 64], [16, 16], 1024, repeat=10),
    "series": Trial("series", [1024], [256], 40),
    "waves": Trial("waves", [1024], [256], 16),
    "collatz": Trial("collatz", [512], [256], 0, repeat=1),
    "divisors": Trial("divisors", [512], [128], 200, repeat=1),
    "search": Trial("search", [1024], [256], M),
    "nearest": Trial("nearest", [512], [256], 128),
    "insertion_sort": Trial("insertion_sort", [256], [128], 32),
    "bitonic": Trial("bitonic", [1024], [512], 512),
    "blocked_square": Trial("blocked_square", [12, 12], [256], 768, repeat=1),
}


def launch_file(trial: Trial) -> dict[str, object]:
    return {
        "ptx": "trials.ptx",
        "buffers": {
            "in": {"type": "f32", "count": trial.inputs, "random": {"seed": 1, "min": 0, "max": 1}},
            "out": {"type": "f32", "count": trial.outputs, "fill": 0},
        },
        "launches": [
            {
                "kernel": trial.kernel,
                "grid": trial.grid,
                "block": trial.block,
                "repeat": trial.repeat,
                "args": ["in", "out", {"s32": trial.n}],
            }
        ],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(
        ["nvcc", "-ptx", "-arch=sm_90", "-o", folder / "trials.ptx", HERE / "trials.cu"], check=True
    )
    for name, trial in TRIALS.items():
        (folder / f"{name}.vgpu.json").write_text(json.dumps(launch_file(trial)))
    (folder / "h100_seconds.json").write_text((HERE / "trials_seconds.json").read_text())


if __name__ == "__main__":
    main()
