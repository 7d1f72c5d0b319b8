"""PyCUDA: a kernel from source, and `gpuarray`."""

import numpy as np
import pycuda.autoinit  # noqa: F401
from pycuda import driver, gpuarray
from pycuda.compiler import SourceModule

SOURCE = """
__global__ void reverse(float* values) {
  __shared__ float copy[256];
  copy[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = copy[255 - threadIdx.x];
}
"""

values = np.arange(256, dtype=np.float32)
reversed_values = values.copy()
SourceModule(SOURCE).get_function("reverse")(driver.InOut(reversed_values), block=(256, 1, 1))
np.testing.assert_array_equal(reversed_values, values[::-1])

array = gpuarray.to_gpu(values)
np.testing.assert_array_equal((2 * array + 1).get(), 2 * values + 1)
assert gpuarray.sum(array).get() == values.sum()
print("ok")
