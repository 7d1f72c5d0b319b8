"""Numba: shared memory, atomics, shuffles, streams, print, a ufunc and a reduction."""

import numpy as np
from numba import cuda, float32, vectorize

TILE = 16


@cuda.jit
def matmul(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array((TILE, TILE), float32)
    column, row = cuda.grid(2)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], TILE):
        tile_a[y, x] = a[row, start + x]
        tile_b[y, x] = b[start + y, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[y, k] * tile_b[k, x]
        cuda.syncthreads()
    c[row, column] = total


@cuda.jit
def sum_by_warps(values, total):
    value = values[cuda.grid(1)]
    for distance in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, distance)
    if cuda.laneid == 0:
        cuda.atomic.add(total, 0, value)


@cuda.jit
def greet():
    print("hello from thread", cuda.threadIdx.x)


def main() -> None:
    a, b = np.random.default_rng(1).random((2, 64, 64), dtype=np.float32)
    stream = cuda.stream()
    product = cuda.device_array_like(a, stream)
    matmul[(4, 4), (TILE, TILE), stream](
        cuda.to_device(a, stream), cuda.to_device(b, stream), product
    )
    result = product.copy_to_host(stream=stream)
    stream.synchronize()
    np.testing.assert_allclose(result, a @ b, rtol=1e-5)

    values = cuda.to_device(np.arange(1024))
    total = cuda.to_device(np.zeros(1, np.int64))
    sum_by_warps[4, 256](values, total)
    assert total[0] == 1023 * 1024 // 2

    @vectorize(["float32(float32, float32)"], target="cuda")
    def squared_distance(x, y):
        return (x - y) * (x - y)

    np.testing.assert_array_equal(squared_distance(a, b), (a - b) * (a - b))
    assert cuda.reduce(lambda x, y: max(x, y))(values) == 1023

    greet[1, 2]()
    cuda.synchronize()
    print("ok")


if __name__ == "__main__":
    main()
