"""The manual's `train.py`: a Python program that reaches CUDA through the driver."""

import ctypes
from pathlib import Path

cuda = ctypes.CDLL("libcuda.so.1")
context, module, kernel, buffer = (ctypes.c_void_p() for _ in range(4))
values = [ctypes.c_int(32), ctypes.c_float(2), buffer, buffer]
arguments = (ctypes.c_void_p * 4)(*map(ctypes.addressof, values))
statuses = [
    cuda.cuInit(0),
    cuda.cuCtxCreate_v4(ctypes.byref(context), None, 0, 0),
    cuda.cuModuleLoadData(ctypes.byref(module), Path("saxpy.ptx").read_bytes()),
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"saxpy"),
    cuda.cuMemAlloc_v2(ctypes.byref(buffer), 128),
    cuda.cuMemsetD32_v2(buffer, 0, 32),
    cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, None, arguments, None),
    cuda.cuMemFree_v2(buffer),
]
assert not any(statuses), statuses
