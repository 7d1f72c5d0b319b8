"""Records what a card's `.approx` instructions give. See docs/approximations.md."""

import argparse
import ctypes
import sys
from pathlib import Path

import numpy as np
import numpy.typing as npt

Words = npt.NDArray[np.uint32]

WORD_FUNCTIONS = [
    *(f"{name}_f32" for name in ("rcp", "rsqrt", "sqrt", "ex2", "lg2", "sin", "cos", "tanh")),
    "rcp_f64",
    "rsqrt_f64",
]
HALF_FUNCTIONS = ["ex2_f16", "ex2_bf16", "tanh_f16", "tanh_bf16"]
TANH_EXPONENTS = range(-8, 3)
TURNS_PER_RADIAN = float.fromhex("0x1.45f306p-3")


def binades(first: int, count: int) -> Words:
    """Every f32 from 2**first up to 2**(first + count)."""
    return np.arange((127 + first) << 23, (127 + first + count) << 23, dtype=np.uint32)


def first_quadrant() -> Words:
    """An angle for each of the quadrant's 2**23 steps."""
    turns = (np.arange(1 << 23) + 0.5) * 2.0**-25
    return (turns / TURNS_PER_RADIAN).astype(np.float32).view(np.uint32)


def table_inputs() -> dict[str, Words]:
    """For each table, the inputs that visit all its positions in order."""
    return {
        "rcp": binades(0, 1),
        "rsqrt": binades(0, 2),
        "sqrt": binades(0, 2),
        "ex2": binades(0, 1),
        "lg2": binades(0, 1),
        "sin": first_quadrant(),
        "tanh": binades(TANH_EXPONENTS.start, len(TANH_EXPONENTS)),
    }


def sweep(library: ctypes.CDLL, function: str, inputs: Words, checksums: bool = False) -> Words:
    words = inputs.copy()
    pointer = ctypes.c_void_p(words.ctypes.data)
    if error := library.sweep(function.encode(), checksums, pointer, len(words)):
        sys.exit(f"{function}: CUDA error {error}")
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="sweep.cu, built as a shared library")
    parser.add_argument("output", type=Path, help="the .npz file to write")
    parser.add_argument("--checksums", action="store_true", help="of every input, to compare")
    options = parser.parse_args()
    library = ctypes.CDLL(str(options.library.resolve()))

    results: dict[str, Words] = {}
    if options.checksums:
        halves = np.arange(1 << 16, dtype=np.uint32)
        for function in WORD_FUNCTIONS + HALF_FUNCTIONS:
            results[function] = sweep(library, function, halves, function in WORD_FUNCTIONS)
    else:
        for name, inputs in table_inputs().items():
            # Differences of a smooth function compress well.
            results[name] = np.diff(sweep(library, f"{name}_f32", inputs), prepend=np.uint32(0))
    np.savez_compressed(options.output, allow_pickle=False, **results)


if __name__ == "__main__":
    main()
