"""Turns Python's values into the bytes of a kernel's parameters."""

import struct
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._buffer import Buffer
from ._types import Array

if TYPE_CHECKING:
    from ._device import Device

_POINTER_BYTES = 8
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)
_FLOAT_FORMATS = {2: "<e", 4: "<f", 8: "<d"}


class Parameter(NamedTuple):
    name: str
    type: str
    size: int
    kind: str
    """One of "integer", "float", "struct", or "bits" if the PTX does not tell."""

    @classmethod
    def describe(cls, position: int, info: _core.ParameterInfo) -> "Parameter":
        kind = {"f": "float", "b": "bits"}.get(info.type[0], "integer")
        if info.type == "b8" and info.size > 1:
            kind = "struct"
        return cls(f"argument {position}", info.type, info.size, kind)

    def refusal(self, value: object) -> TypeError:
        wanted = f"a struct of {self.size} bytes" if self.kind == "struct" else f"a .{self.type}"
        return TypeError(f"{self.name} is a {type(value).__name__}, but the parameter is {wanted}")

    def pack_number(self, value: Any) -> bytes:
        is_float = isinstance(value, (float, np.floating))
        if self.kind == "integer" and is_float:
            raise self.refusal(value)
        try:
            if self.kind == "float" or is_float:
                return struct.pack(_FLOAT_FORMATS[self.size], value)
            # PTX declares signed parameters as unsigned, so either range is right.
            number = int(value)
            return number.to_bytes(self.size, "little", signed=number < 0)
        except (OverflowError, KeyError):
            raise ValueError(f"{self.name} is {value}, which does not fit a .{self.type}") from None

    def pack_bytes(self, value: Any) -> bytes:
        try:
            return bytes(memoryview(value))
        except TypeError:
            raise self.refusal(value) from None


class Arguments:
    """Those of one launch. Arrays among them have copies on the device for as long as it lives."""

    __slots__ = ("_copies", "_device", "_values", "packed")

    def __init__(
        self, device: "Device", parameters: Sequence[Parameter], values: Sequence[object]
    ) -> None:
        self._device = device
        self._values = values  # Keeps the buffers.
        self._copies: list[tuple[Array, Buffer, Parameter]] = []
        self.packed = list(map(self._pack, parameters, values))

    def copy_back(self) -> None:
        for array, buffer, _ in self._copies:
            if array.flags.writeable:
                array[...] = buffer.read()
        for array, buffer, parameter in self._copies:
            if not array.flags.writeable and _differ(array, buffer.read()):
                raise ValueError(f"the kernel wrote to {parameter.name}, a read-only array")

    def _pack(self, parameter: Parameter, value: object) -> bytes:
        if value is None or isinstance(value, (Buffer, np.ndarray)):
            if parameter.size != _POINTER_BYTES or parameter.kind == "float":
                raise parameter.refusal(value)
            return self._address_of(parameter, value).to_bytes(_POINTER_BYTES, "little")
        if parameter.kind != "struct" and isinstance(value, _NUMBERS):
            return parameter.pack_number(value)
        return parameter.pack_bytes(value)

    def _address_of(self, parameter: Parameter, value: Buffer | Array | None) -> int:
        if value is None:
            return 0
        if not isinstance(value, Buffer):
            return self._copy_of(parameter, value).address
        if value._device is not self._device:
            raise ValueError(f"{parameter.name} is a buffer of another device")
        return value.address

    def _copy_of(self, parameter: Parameter, array: Array) -> Buffer:
        for earlier, buffer, other in self._copies:
            if earlier is array:
                return buffer
            # Copying both back would undo what the kernel wrote to one.
            if np.shares_memory(earlier, array):
                raise ValueError(
                    f"{other.name} and {parameter.name} overlap; upload the array, and pass "
                    "addresses within its buffer"
                )
        buffer = self._device.upload(array, parameter.name)
        self._copies.append((array, buffer, parameter))
        return buffer


def _differ(array: Array, copy: Array) -> bool:
    return array.astype(copy.dtype).tobytes() != copy.tobytes()
