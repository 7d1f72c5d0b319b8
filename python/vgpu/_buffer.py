"""Device memory, seen as an array."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _core
from ._types import Array

if TYPE_CHECKING:
    from ._device import Device


def device_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """The same type, in the byte order that kernels read."""
    chosen = np.dtype(dtype)
    if chosen.hasobject:
        raise TypeError("an array of Python objects cannot be put on a device")
    return chosen if chosen.isnative else chosen.newbyteorder("<")


def _bytes_of(array: Array) -> Array:
    """In C order. It is a view if the array lies in that order, and otherwise a copy."""
    return array.ravel().view(np.uint8)


class Buffer:
    """Global memory, which `Device.zeros` or `Device.upload` makes. It goes with its last user."""

    __slots__ = ("_device", "_memory", "address", "dtype", "shape")

    def __init__(
        self,
        device: "Device",
        memory: _core.Buffer,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._device = device
        self._memory = memory
        self.shape = shape
        self.dtype = dtype
        self.address = memory.address
        """As kernels see it. Add to it for a pointer into the buffer."""

    @property
    def nbytes(self) -> int:
        return self._memory.size

    def read(self) -> Array:
        """A copy of the contents."""
        contents = np.empty(self.shape, self.dtype)
        self._memory.read(_bytes_of(contents))
        return contents

    def write(self, values: ArrayLike) -> None:
        """Broadcasts and converts as assignment to an array does."""
        array = np.asarray(values, self.dtype)
        if array.shape != self.shape:
            array = np.broadcast_to(array, self.shape)
        self._memory.write(_bytes_of(array))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a buffer is read by copying it")
        return np.asarray(self.read(), dtype)

    def __repr__(self) -> str:
        return f"<vgpu.Buffer of {self.shape} {self.dtype} at {self.address:#x}>"
