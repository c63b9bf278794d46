"""Stored values to physical ones, by the CF conventions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

_UNWRITTEN = 9.969209968386869e36  # what NetCDF leaves in float cells that nobody wrote


def _numbers(attributes: Mapping[str, Any], name: str, count: int | None = None) -> NDArray[Any]:
    """An attribute's values; none if it is absent."""
    if name not in attributes:
        return np.empty(0)
    values = np.ravel(attributes[name])
    if values.dtype.kind not in "iuf" or count not in (None, len(values)):
        raise ValueError(f"its {name} is {attributes[name]!r}, not {'numbers' if count != 1 else 'a number'}")
    return values


def decode(stored: NDArray[Any], attributes: Mapping[str, Any]) -> Any:
    """A masked array: scaled and offset, without fill and values outside the valid range.

    Integers that have no scale or offset stay integers.
    """
    if stored.dtype.kind not in "biuf":
        raise ValueError("it does not hold numbers")
    is_unsigned = str(attributes.get("_Unsigned")).lower() == "true" and stored.dtype.kind == "i"
    size = stored.itemsize

    def as_stored(values: NDArray[Any]) -> NDArray[Any]:
        if is_unsigned and values.dtype.kind == "i":
            return values.astype(f"u{size}")
        return values.astype(stored.dtype) if stored.dtype.kind == "f" else values

    stored = as_stored(stored) if is_unsigned else stored
    fills = [*as_stored(_numbers(attributes, "_FillValue")), *as_stored(_numbers(attributes, "missing_value"))]
    if stored.dtype.kind == "f" and size > 2:
        fills.append(stored.dtype.type(_UNWRITTEN))
    missing = np.zeros(stored.shape, bool)
    for fill in fills:
        missing |= stored == fill

    scale, offset = _numbers(attributes, "scale_factor", 1), _numbers(attributes, "add_offset", 1)
    values = stored
    if (scale != 1).any() or (offset != 0).any():
        values = stored.astype(np.result_type(np.float32, stored, *scale, *offset))
        values *= scale[0] if scale.size else 1
        values += offset[0] if offset.size else 0

    limits = _numbers(attributes, "valid_range", 2)
    lows = limits[:1] if limits.size else _numbers(attributes, "valid_min", 1)
    highs = limits[1:] if limits.size else _numbers(attributes, "valid_max", 1)
    for limit, is_outside in [(lows, np.less), (highs, np.greater)]:
        if limit.size:
            # CF gives the range in the stored type; a float range on integers is in the decoded units.
            is_decoded = limit.dtype.kind == "f" != stored.dtype.kind
            missing |= is_outside(values, limit[0]) if is_decoded else is_outside(stored, as_stored(limit)[0])
    return np.ma.MaskedArray(values, missing)
