"""A Triton back end that runs the NVIDIA back end's kernels on host memory, through vgpu.

`vgpu exec` puts it on the path and selects it.
"""

from typing import Any


class Array:
    """Lets a NumPy array be a kernel's argument, for programs that do without PyTorch."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.dtype = array.dtype

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def extent(self) -> tuple[int, int]:
        """The addresses of its first byte and of the byte after its last."""
        if self.array.size == 0:
            return 0, 0
        dimensions = zip(self.array.shape, self.array.strides, strict=True)
        reaches = [(size - 1) * stride for size, stride in dimensions]
        start = self.data_ptr() + sum(reach for reach in reaches if reach < 0)
        return start, start + sum(map(abs, reaches)) + self.array.itemsize
