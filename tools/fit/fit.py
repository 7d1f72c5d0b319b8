"""Fits the interpolator's tables to a recording, and prints them as C++.

Each row is a quadratic in a 17-bit offset, whose result the card truncates. Least squares finds the
slope and the curvature to well within their last bit. Each result then bounds the constant from
both sides, so a row that is printed gives every recorded bit. See docs/approximations.md.
"""

import argparse
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import numpy.typing as npt
from record import TANH_EXPONENTS, Words

Integers = npt.NDArray[np.int64]

OFFSET_BITS = 17
DROPPED_COLUMNS = 19
# All terms are integers in units of 2**-40. These are as in vm/numerics/interpolator.h.
FRACTION_BITS = 40
CURVATURE_UNIT = 2
CURVATURE_BITS = 14
LOW_BITS = 9
# The mantissa bits that tanh ignores, in each of its binades.
TANH_DROPPED_BITS = (6, 6, 6, 5, 5, 4, 4, 4, 3, 2, 3)


@dataclass(frozen=True)
class Function:
    name: str
    offset_bits: int = OFFSET_BITS
    scale: float = 1  # of the recorded results
    resolution: int = 1  # what results are truncated to, however small they are


FUNCTIONS = (
    Function("rcp", offset_bits=16),
    Function("rsqrt"),
    Function("sqrt"),
    Function("ex2", scale=0.5),
    Function("lg2", resolution=16),
    Function("sin"),
)


@dataclass(frozen=True)
class Row:
    constants: range  # all those that fit
    slope: int
    curvature: int


def truncated_square(x: Integers) -> Integers:
    """The square without the partial products of its low columns."""
    total = np.zeros_like(x)
    for i in range(OFFSET_BITS):
        for j in range(i, OFFSET_BITS):
            column = i + j + (i != j)
            if column >= DROPPED_COLUMNS:
                total += (x >> i & x >> j & 1) << (column - DROPPED_COLUMNS)
    return total


@cache
def terms(offset_bits: int) -> tuple[Integers, Integers, npt.NDArray[np.float64]]:
    """What slope and curvature multiply, and the matrix that estimates them from results."""
    # Offset 0 is left out: the card knows some results at 1 exactly.
    offsets = np.arange(1, 1 << offset_bits, dtype=np.int64) << (OFFSET_BITS - offset_bits)
    squares = truncated_square(offsets) * CURVATURE_UNIT
    return offsets, squares, np.linalg.pinv(np.stack([offsets * 0 + 1, offsets, squares], 1))[1:]


def fit_row(function: Function, results: Words) -> Row:
    def fixed(bits: Words) -> Integers:
        scaled = bits.view(np.float32).astype(np.float64) * function.scale * 2.0**FRACTION_BITS
        return np.ceil(scaled).astype(np.int64)

    offsets, squares, estimator = terms(function.offset_bits)
    low = fixed(results[1:])
    high = np.maximum(fixed(results[1:] + np.uint32(1)), low + function.resolution)
    estimates = estimator @ ((low + high) / 2)
    # A flat row leaves its last bits open, so round numbers go first.
    for step in (16, 8, 4, 2, 1):
        slope, curvature = (round(estimate / step) * step for estimate in estimates)
        rest = slope * offsets + curvature * squares
        if constants := range((low - rest).max(), (high - rest).min()):
            return Row(constants, slope, curvature)
    sys.exit(f"{function.name}: no quadratic fits the row near {estimates}")


def fit(function: Function, results: Words) -> list[Row]:
    return [fit_row(function, row) for row in results.reshape(-1, 1 << function.offset_bits)]


def constant_with(low_bits: int, row: Row) -> int:
    """The first constant from the start of the row's range that ends in these bits."""
    return row.constants.start + (low_bits - row.constants.start) % (1 << LOW_BITS)


def wrapped(items: list[str]) -> str:
    return textwrap.fill(", ".join(items), 100, initial_indent=" " * 8, subsequent_indent=" " * 8)


def table(function: Function, rows: list[Row]) -> Iterator[str]:
    biases = [
        bias
        for bias in range(1 << LOW_BITS)
        if all(constant_with(bias, row) in row.constants for row in rows)
    ]
    if not biases:
        sys.exit(f"{function.name}: its rows share no low bits")
    constants = [constant_with(biases[0], row) >> LOW_BITS for row in rows]
    factors = [abs(row.slope) << CURVATURE_BITS | abs(row.curvature) for row in rows]
    yield f"inline constexpr QuadraticTable<{len(rows)}> k{function.name.title()}Table{{"
    for field, words in (("constants", constants), ("factors", factors)):
        yield f"    .{field} = {{\n{wrapped([f'{word:#010x}' for word in words])}}},"
    yield f"    .bias = {biases[0]},"
    yield f"    .rising = {str(rows[0].slope > 0).lower()},"
    yield f"    .convex = {str(rows[0].curvature > 0).lower()}}};\n"


def tanh_table(results: Words) -> Iterator[str]:
    rows: list[Row] = []
    binades = []
    for binade, dropped in zip(results.reshape(-1, 1 << 23), TANH_DROPPED_BITS, strict=True):
        binades.append(f"{{{len(rows)},{dropped}}}")
        rows += fit(Function("tanh"), binade[:: 1 << dropped])
    yield f"inline constexpr int kFirstTanhExponent = {TANH_EXPONENTS.start};"
    yield f"inline constexpr std::array<TanhBinade, {len(binades)}> kTanhBinades{{{{"
    yield wrapped(binades) + "}};"
    yield f"inline constexpr std::array<TanhRow, {len(rows)}> kTanhRows{{{{"
    yield wrapped([f"{{{r.constants.start:#x},{r.slope},{r.curvature}}}" for r in rows]) + "}};\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recording", type=Path, help="the .npz file that record.py wrote")
    recording = np.load(parser.parse_args().recording)

    def results(name: str) -> Words:
        return np.cumsum(recording[name], dtype=np.uint32)

    lines = [
        "// Generated by tools/fit/fit.py from an H100's results. Do not edit.",
        '#pragma once\n\n#include "vm/numerics/interpolator.h"\n',
        "namespace vgpu::vm {\n\n// clang-format off",
    ]
    for function in FUNCTIONS:
        lines += table(function, fit(function, results(function.name)))
    lines += tanh_table(results("tanh"))
    print(*lines, "// clang-format on\n\n} // namespace vgpu::vm", sep="\n")


if __name__ == "__main__":
    main()
