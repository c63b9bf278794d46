"""The numbers in pandas frames and in arrays of Python objects."""

import numbers
import sys
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._extras import is_a

_LARGEST_EXACT_INTEGER = 2**53
_NUMBERS = (numbers.Real, np.bool_, Decimal)


def refuse_inexact(integers: Any, name: str) -> None:
    """Before integers become floats, which would round these and so hide them from the library's own check."""
    inexact = np.ma.filled((integers > _LARGEST_EXACT_INTEGER) | (integers < -_LARGEST_EXACT_INTEGER), False)
    if inexact.any():
        raise ValueError(f"{name}: row {np.argwhere(inexact)[0][0]} is invalid: it holds an integer beyond 2^53")


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Numbers, with NaN for None and pandas' NA; or a vector to an entry, as in a column of embeddings."""
    kinds = set(map(type, array.flat))
    if array.ndim == 1 and kinds and kinds <= {list, tuple, np.ndarray}:
        return as_numpy(array.tolist(), name)
    missing = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))} if array.ndim else set()
    for kind in kinds - missing:
        if kind is np.longdouble or not issubclass(kind, _NUMBERS):
            raise TypeError(f"{name} must hold real numbers of at most 64 bits, not {kind.__name__}")
    if kinds and kinds <= {bool, np.bool_}:
        return array.astype(bool)
    if any(issubclass(kind, numbers.Integral) for kind in kinds):
        whole = np.frompyfunc(lambda each: int(each) if isinstance(each, numbers.Integral) else 0, 1, 1)
        refuse_inexact(whole(np.atleast_1d(array)), name)
    if kinds & missing:
        array = np.frompyfunc(lambda each: np.nan if type(each) in missing else each, 1, 1)(array)
    return array.astype(np.float64)


def _from_series(series: Any, name: str) -> NDArray[Any]:
    """A nullable or Arrow column keeps its type, unless it needs a float's NaN."""
    dtype = getattr(series.dtype, "numpy_dtype", None)
    if dtype is None or dtype.kind not in "biuf":
        return as_numpy(np.asarray(series), name)
    values: NDArray[Any] = series.to_numpy(dtype, na_value=dtype.type(0))
    if not series.hasnans:
        return values
    if dtype.kind in "iu" and dtype.itemsize == 8:
        refuse_inexact(values, name)
    return np.where(series.isna(), np.nan, values.astype(np.promote_types(dtype, np.float32)))


def _from_frame(frame: Any, name: str) -> NDArray[Any]:
    types = set(frame.dtypes)
    if len(types) <= 1 and all(isinstance(each, np.dtype) and each.kind in "biuf" for each in types):
        return np.asarray(frame)  # with no copy
    columns = []
    for label, series in frame.items():
        try:
            columns.append(_from_series(series, name))
            if columns[-1].dtype.kind not in "biuf":
                raise TypeError
        except TypeError:
            raise TypeError(
                f"{name} must hold real numbers, but its column {label!r} is {series.dtype}; "
                "choose the columns, as with .select_dtypes('number')"
            ) from None
    if np.result_type(*{column.dtype for column in columns}).kind == "f":
        for column in (column for column in columns if column.dtype.kind in "iu" and column.itemsize == 8):
            refuse_inexact(column, name)
    return np.column_stack(columns)


def as_numpy(value: Any, name: str) -> NDArray[Any]:
    """`np.asarray`, but numbers never come back as objects."""
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix; make it dense with .toarray()")
    if is_a(value, "pandas", "DataFrame"):
        return _from_frame(value, name)
    if is_a(value, "pandas", "Series"):
        return _from_series(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not an array of numbers: {error}") from None
    return _from_objects(array, name) if array.dtype.kind == "O" else array
