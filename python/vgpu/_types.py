"""PTX's types in NumPy's terms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_DTYPES = {"pred": "?", "f16": "f2", "f32": "f4", "f64": "f8"}
_DTYPES |= dict.fromkeys(["bf16", "e4m3x2", "e5m2x2"], "u2")
_DTYPES |= dict.fromkeys(["tf32", "f16x2", "bf16x2"], "u4")
_DTYPES |= {
    f"{ptx}{8 * size}": f"{kind}{size}"
    for ptx, kind in [("b", "u"), ("u", "u"), ("s", "i")]
    for size in (1, 2, 4, 8)
}


def dtype_of(ptx_type: str) -> np.dtype[Any]:
    """A type that NumPy lacks gives its bits."""
    return np.dtype(_DTYPES.get(ptx_type, "u8"))


def lane_values(bits: NDArray[np.uint64], ptx_type: str) -> Array:
    dtype = dtype_of(ptx_type)
    return bits.astype(f"u{dtype.itemsize}").view(dtype)
