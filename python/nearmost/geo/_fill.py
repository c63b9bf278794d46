"""The value of a target that has no neighbour, in the image's own type."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BFLOAT16_OVERFLOW = (2 - 2**-8) * 2.0**127  # the least magnitude that rounds to infinity


def _scalar(fill_value: Any, kinds: str) -> NDArray[Any]:
    value = np.asarray(fill_value)
    if value.dtype.name == "bfloat16":
        value = value.astype("float32")
    if value.size != 1 or value.dtype.kind not in kinds or np.ma.is_masked(fill_value):
        raise TypeError(f"fill_value must be a {'number' if 'c' in kinds else 'real number'}, not {fill_value!r}")
    return value.reshape(())


def as_stored(value: Any, dtype: np.dtype[Any]) -> Any:
    """A fill for unsigned data. Classic NetCDF has only signed types, and so gives 255 as -1."""
    is_signed = np.ndim(value) == 0 and np.asarray(value).dtype.kind == "i"
    bits = 8 * dtype.itemsize
    return (
        dtype.type(int(value) + 2**bits)
        if is_signed and dtype.kind == "u" and -(2 ** (bits - 1)) <= value < 0
        else value
    )


def fill_element(fill_value: Any, dtype: str) -> NDArray[Any]:
    """A float may be rounded, and an integer may not. bfloat16 comes as the float32 that is still to be rounded."""
    value = _scalar(fill_value, "biufc" if dtype.startswith("complex") else "biuf")
    with np.errstate(all="ignore"):
        stored = value.astype(dtype.replace("bfloat16", "float32"))
    if stored.dtype.kind in "fc":
        is_finite = abs(stored.item()) < _BFLOAT16_OVERFLOW if dtype == "bfloat16" else np.isfinite(stored)
        fits = is_finite == np.isfinite(value)
    else:
        fits = stored.item() == value.item()
    if not fits:
        raise ValueError(f"fill_value {fill_value!r} does not fit the type {dtype}")
    return stored


def default_fill(dtype: np.dtype[Any]) -> Any:
    return dtype.type(np.iinfo(dtype).max if dtype.kind in "iu" else True if dtype.kind == "b" else np.nan)


def fill_bytes(fill_value: Any, dtype: str) -> bytes | None:
    if fill_value is None:
        return None
    stored = fill_element(fill_value, dtype).tobytes()
    if dtype != "bfloat16":
        return stored
    (bits,) = struct.unpack("=I", stored)
    return struct.pack("=H", min(0xFFFF, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16))
