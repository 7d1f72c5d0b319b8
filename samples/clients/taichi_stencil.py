"""Taichi: heat spreads over a grid."""

import numpy as np
import taichi as ti

SIZE = 64
ti.init(arch=ti.cuda, enable_fallback=False)
heat, following = (ti.field(ti.f32, (SIZE, SIZE)) for _ in range(2))


@ti.kernel
def spread():
    for i, j in ti.ndrange((1, SIZE - 1), (1, SIZE - 1)):
        following[i, j] = (heat[i - 1, j] + heat[i + 1, j] + heat[i, j - 1] + heat[i, j + 1]) / 4
    for i, j in ti.ndrange((1, SIZE - 1), (1, SIZE - 1)):
        heat[i, j] = following[i, j]


grid = np.random.default_rng(1).random((SIZE, SIZE), dtype=np.float32)
heat.from_numpy(grid)
for _ in range(10):
    spread()
    grid[1:-1, 1:-1] = (grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]) / 4
np.testing.assert_allclose(heat.to_numpy(), grid, rtol=1e-5)
print("ok")
