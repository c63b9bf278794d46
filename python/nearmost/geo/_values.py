"""What a DataArray's attributes say about its values: which one is its fill, and whether they are flags."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from .. import _arrays, _options
from .._hand_over import warn
from ._fill import as_stored, fill_element
from ._geometry import is_labelled


def are_flags(attributes: Mapping[str, Any]) -> bool:
    """Their mean would be another flag, or none."""
    return "flag_masks" in attributes or ("flag_values" in attributes and "scale_factor" not in attributes)


def gaussian_width(sigma: Any, k: int, data: Any) -> float:
    """Sigma in metres, or 0 for the nearest value."""
    if sigma is None:
        return 0.0
    width = _options.distance(sigma, "sigma", positive=True)
    if is_labelled(data) and are_flags(data.attrs):
        warn("data holds flags, which are never averaged: each target takes the nearest")
        return 0.0
    if k == 1:
        warn("with k=1, sigma gives just the nearest value; ask for more neighbours, such as k=8")
    return width


def _declared_fill(data: Any) -> Any:
    """None if it has none, or one that cannot be among its values."""
    declared = np.ravel(data.attrs.get("_FillValue", []))
    if declared.size != 1 or declared.dtype.kind not in "iuf" or data.dtype.kind not in "iuf" or np.isnan(declared[0]):
        return None
    try:
        return fill_element(as_stored(declared[0], data.dtype), data.dtype.name)[()]
    except ValueError:
        return None


def with_fill(
    data: Any, width: float, fill_value: Any, skip_missing: bool, resample: Callable[[Any, Any], Any]
) -> tuple[Any, Any]:
    """`resample(values, fill_value)` of a DataArray, and what stands for a missing value in the result.

    Pixels that hold the data's `_FillValue` are missing. For integers it is the default fill too.
    """
    values, declared = data.data, _declared_fill(data)
    dtype = np.dtype(_arrays.distance_type(None, data.dtype.name)) if width else data.dtype
    if fill_value is None and dtype.kind in "iu":
        fill_value = np.iinfo(dtype).max if declared is None else declared
    if dtype.kind not in "iuf":
        return resample(values, fill_value), None
    fill = fill_element(np.nan if fill_value is None else fill_value, dtype.name)[()]
    if declared is None or (declared == fill and not width and not skip_missing):
        return resample(values, fill_value), fill

    def masks(array: Any) -> Any:
        return sys.modules["dask.array"].ma if hasattr(array, "dask") else np.ma

    image = resample(masks(values).masked_equal(values, declared), fill_value)
    return masks(image).filled(image, fill), fill
