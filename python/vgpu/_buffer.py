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


class Buffer:
    """Global memory, which `Device.zeros` or `Device.upload` makes. It goes with its last user."""

    __slots__ = ("_contents", "_device", "address")

    def __init__(
        self,
        device: "Device",
        memory: _core.Buffer,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
    ) -> None:
        self._device = device
        self._contents: Array = np.ndarray(shape, dtype, memory.memory())
        self.address = memory.address
        """As kernels see it. Add to it for a pointer into the buffer."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self._contents.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._contents.dtype

    @property
    def nbytes(self) -> int:
        return self._contents.nbytes

    def read(self) -> Array:
        """A copy of the contents."""
        return self._contents.copy()

    def write(self, values: ArrayLike) -> None:
        """Broadcasts and converts as assignment to an array does."""
        self._contents[...] = values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise ValueError("a buffer is read by copying it")
        return np.array(self._contents, dtype)

    def __repr__(self) -> str:
        return f"<vgpu.Buffer of {self.shape} {self.dtype} at {self.address:#x}>"
