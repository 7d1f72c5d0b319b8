#!/usr/bin/env python3
"""Writes the first inputs of a fuzz target into a folder."""

import argparse
import io
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "tests/forms"), str(ROOT / "tests/random")]

import instructions  # noqa: E402
import random_programs  # noqa: E402

SAXPY = ROOT / "samples/saxpy"
PROLOGUE = """.version 9.0
.target sm_90a
.address_size 64
.shared .align 128 .b8 tile[8192];
.entry k(.param .u64 data) {
.reg .b64 %own; .reg .b32 %t;
ld.param.u64 %own, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %own, %t, 256, %own;
"""
LAUNCH = {
    "ptx": "k.ptx",
    "buffers": {
        "a": {"type": "bf16", "values": [1.5, "nan", -2]},
        "b": {"type": "s64", "count": 9, "random": {"seed": 1, "min": -5, "max": 5}},
        "c": {"type": "u8", "count": 300, "iota": 7},
    },
    "symbols": {"table": "a"},
    "launches": [{"kernel": "k", "grid": [2, 2], "block": 32, "args": ["b", {"f16": 0.5}]}],
    "expect": {"c": {}},
}


def kernel_around(instruction: str) -> str:
    """Gives the instruction's registers values, and keeps its results alive."""
    place = "[tile+16]" if ".shared" in instruction else "[%own+16]"
    instruction = instruction.replace("[u64_0]", place)
    before, after = [instructions.registers_for(instruction)], []
    registers = sorted(set(re.findall(r"\b((\w+)_\d+)\b", instruction)))
    for index, (name, kind) in enumerate(registers[:8]):
        if kind == "pred":
            before.append(f"setp.lt.u32 {name}, %t, 16;")
        elif kind in instructions.REGISTER_TYPES:
            access, address = f"global.b{instructions.bits_of(kind)}", f"[%own+{16 * index}]"
            before.append(f"ld.{access} {name}, {address};")
            after.append(f"st.{access} {address}, {name};")
    return PROLOGUE + "\n".join([*before, instructions.LABELS, instruction, *after, "}\n"])


def kernels() -> Iterator[bytes]:
    yield (SAXPY / "saxpy.ptx").read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(8):
            random_programs.write(Path(folder), seed)
        yield from (path.read_bytes() for path in sorted(Path(folder).glob("*.ptx")))
    rng = Random(1)
    for form in json.loads(subprocess.check_output([instructions.FORM_TOOL, "forms"])):
        if all(role["kind"] != "call" for role in form["roles"]):
            yield kernel_around(str(next(instructions.allowed(form, 1, rng)))).encode()


def images() -> Iterator[bytes]:
    fatbins = [["-fatbin", f"--compress-mode={mode}"] for mode in ("none", "speed", "size")]
    with tempfile.TemporaryDirectory() as folder:
        image = Path(folder) / "image"
        for flags in [*fatbins, ["-cubin", "-lineinfo"]]:
            command = ["nvcc", "-arch=sm_90", *flags, SAXPY / "saxpy.ptx", "-o", image]
            subprocess.run(command, check=True)
            yield image.read_bytes()


def arrays() -> Iterator[bytes]:
    for major, dtype in enumerate(["<f4", ">i8", "?"], 1):
        array = np.arange(24).astype(dtype).reshape(2, 3, 4)
        for ordered in (array, np.asfortranarray(array)):
            file = io.BytesIO()
            np.lib.format.write_array(file, ordered, version=(major, 0))
            yield file.getvalue()


def launch_files() -> Iterator[bytes]:
    yield json.dumps(LAUNCH, indent=1).encode()
    yield from (path.read_bytes() for path in sorted(ROOT.glob("samples/*/*.vgpu.json")))


def arguments() -> Iterator[bytes]:
    yield b"4,2\n16x16\nx=f32:64:random:-1:1:7\n0.5\nn=3\nx"
    yield b"1\n32\ns16:1,2,-3\n7:u32\n-inf\nu64:9:iota:5\nbf16:4:fill:1e3"


SEEDS = {
    "ptx": kernels,
    "execution": kernels,
    "image": images,
    "npy": arrays,
    "launch": launch_files,
    "arguments": arguments,
}


def write(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(SEEDS[target]()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed)
    return paths


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    write(options.target, options.folder)
