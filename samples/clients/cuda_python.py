"""CUDA Python: one kernel through cuda.core, then through cuda.bindings' driver module."""

import ctypes

import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = """
extern "C" __global__ void square(float* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count)
    values[i] *= values[i];
}
"""


def check(result):
    status, *values = result
    assert status == driver.CUresult.CUDA_SUCCESS, status
    return values[0] if values else None


device = Device()
device.set_current()
stream = device.create_stream()
cubin = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin")

values = np.arange(1000, dtype=np.float32) / 100
buffer = device.allocate(values.nbytes, stream=stream)
stream.sync()
address = int(buffer.handle)
check(driver.cuMemcpyHtoD(address, values, values.nbytes))

launch(
    stream,
    LaunchConfig(grid=4, block=256),
    cubin.get_kernel("square"),
    buffer,
    np.int32(values.size),
)
stream.sync()

module = check(driver.cuModuleLoadData(cubin.code))
square = check(driver.cuModuleGetFunction(module, b"square"))
arguments = (address, values.size), (ctypes.c_void_p, ctypes.c_int)
check(driver.cuLaunchKernel(square, 4, 1, 1, 256, 1, 1, 0, 0, arguments, 0))

result = np.empty_like(values)
check(driver.cuMemcpyDtoH(result, address, result.nbytes))
buffer.close()
np.testing.assert_array_equal(result, np.square(np.square(values)))
print("ok")
