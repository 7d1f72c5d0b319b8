"""Triton: add, softmax, matmul and attention, on NumPy arrays. CPU tensors need no `Array`."""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def add(x, y, out, count, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    tl.store(out + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, columns < width, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), columns < width)


@triton.jit
def matmul(a, b, out, size, TILE: tl.constexpr):
    steps = tl.arange(0, TILE)
    rows = tl.program_id(0) * TILE + steps[:, None]
    columns = tl.program_id(1) * TILE + steps[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, size, TILE):
        left = tl.load(a + rows * size + start + steps[None, :])
        right = tl.load(b + (start + steps[:, None]) * size + columns)
        total = tl.dot(left, right, total)
    tl.store(out + rows * size + columns, total)


@triton.jit
def attention(q, k, v, out, length, TILE: tl.constexpr, DEPTH: tl.constexpr):
    tile = tl.arange(0, TILE)[:, None] * DEPTH + tl.arange(0, DEPTH)[None, :]
    own = tl.program_id(0) * TILE * DEPTH + tile
    queries = tl.load(q + own)
    peak = tl.full((TILE,), -float("inf"), tl.float32)
    mass = tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, DEPTH), tl.float32)
    for start in range(0, length, TILE):
        scores = tl.dot(queries, tl.trans(tl.load(k + start * DEPTH + tile)))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp(scores - new_peak[:, None])
        fade = tl.exp(peak - new_peak)
        mass = mass * fade + tl.sum(weights, 1)
        values = tl.load(v + start * DEPTH + tile)
        total = tl.dot(weights.to(tl.float16), values, total * fade[:, None])
        peak = new_peak
    tl.store(out + own, total / mass[:, None])


def expected_softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def main() -> None:
    from vgpu_triton import Array

    random = np.random.default_rng(1)
    x, y, out = random.standard_normal((3, 10, 100), dtype=np.float32)
    add[(4,)](Array(x), Array(y), Array(out), x.size, BLOCK=256)
    np.testing.assert_array_equal(out, x + y)

    softmax[(10,)](Array(x), Array(out), 100, BLOCK=128)
    np.testing.assert_allclose(out, expected_softmax(x), rtol=1e-5)

    a, b = random.standard_normal((2, 128, 128)).astype(np.float16)
    out = np.empty((128, 128), np.float32)
    matmul[(2, 2)](Array(a), Array(b), Array(out), 128, TILE=64)
    np.testing.assert_allclose(out, a.astype(float) @ b, atol=1e-3)

    q, k, v = (random.standard_normal((3, 128, 32)) / 2).astype(np.float16)
    out = np.empty((128, 32), np.float32)
    attention[(2,)](Array(q), Array(k), Array(v), Array(out), 128, TILE=64, DEPTH=32)
    np.testing.assert_allclose(out, expected_softmax(q.astype(float) @ k.T) @ v, atol=1e-3)
    print("ok")


if __name__ == "__main__":
    main()
