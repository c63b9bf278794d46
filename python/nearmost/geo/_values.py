"""What a DataArray's attributes say about its values: which one is its fill."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ._fill import as_stored, default_fill, fill_element
from ._geometry import is_labelled
from ._methods import Method


def _declared_fill(data: Any) -> Any:
    """None if it has none, or one that cannot be among its values."""
    declared = np.ravel(data.attrs.get("_FillValue", []))
    if declared.size != 1 or declared.dtype.kind not in "iuf" or data.dtype.kind not in "iuf" or np.isnan(declared[0]):
        return None
    try:
        return fill_element(as_stored(declared[0], data.dtype), data.dtype.name)[()]
    except ValueError:
        return None


def masks_for(array: Any) -> Any:
    """NumPy's module of masked arrays, or Dask's."""
    return sys.modules["dask.array"].ma if hasattr(array, "dask") else np.ma


def bare_values(data: Any) -> Any:
    """Those of a DataArray, masked where they are its `_FillValue`. Any other array stays as it is."""
    if not is_labelled(data):
        return data
    declared = _declared_fill(data)
    return data.data if declared is None else masks_for(data.data).masked_equal(data.data, declared)


def result_fill(data: Any, dtype: np.dtype[Any], fill_value: Any) -> Any:
    """What stands for a missing value in a DataArray's result of this type. Integers keep their `_FillValue`."""
    fill_value = _declared_fill(data) if fill_value is None and dtype.kind in "iu" else fill_value
    return default_fill(dtype) if fill_value is None else fill_element(fill_value, dtype.name)[()]


def with_fill(
    data: Any, method: Method, fill_value: Any, skip_missing: bool, resample: Callable[[Any, Any], Any]
) -> tuple[Any, Any]:
    """`resample(values, fill_value)` of a DataArray, and what stands for a missing value in the result.

    Pixels that hold the data's `_FillValue` are missing.
    """
    dtype = np.dtype(method.result_type(data.dtype.name)) if method.is_mean else data.dtype
    if dtype.kind not in "iuf":
        return resample(data.data, fill_value), None
    declared, fill = _declared_fill(data), result_fill(data, dtype, fill_value)
    fill_value = fill if dtype.kind != "f" else fill_value
    if declared is None or (declared == fill and not method.is_mean and not skip_missing):
        return resample(data.data, fill_value), fill
    image = resample(bare_values(data), fill_value)
    return masks_for(image).filled(image, fill), fill


def in_data_order(image: Any, given: Sequence[Any], leading: Sequence[Any]) -> Any:
    """The bare result of a DataArray, with its `leading` dimensions back in the order in which they were given."""
    return np.moveaxis(image, [leading.index(dim) for dim in given if dim in leading], range(len(leading)))
