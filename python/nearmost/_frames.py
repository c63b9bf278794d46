"""pandas frames and arrays of Python objects: their numbers, and the labels by which two of them are paired."""

import numbers
import sys
import warnings
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

Labels = tuple[Any, ...] | None

_LARGEST_EXACT_INTEGER = 2**53
_NUMBERS = (numbers.Real, np.bool_, Decimal)
_MOST_LISTED = 8


def is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the module, if the caller did not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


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


def column_labels(value: Any, *, is_one_point: bool = False) -> Labels:
    """Those of a pandas, Polars or Arrow table, of a DataArray, or of a Series that is one point."""
    if is_a(value, "pandas", "DataFrame") or is_a(value, "polars", "DataFrame"):
        labels = value.columns
    elif is_a(value, "pyarrow", "Table"):
        labels = value.column_names
    elif is_a(value, "xarray", "DataArray") and value.ndim == 2 - is_one_point:
        labels = value.indexes.get(value.dims[-1])
    else:
        labels = value.index if is_one_point and is_a(value, "pandas", "Series") else None
    # As plain values, which an index can pickle with no library.
    return None if labels is None else tuple(each if isinstance(each, int | float) else str(each) for each in labels)


def row_labels(value: Any) -> Any:
    return value.index if is_a(value, "pandas", "DataFrame") or is_a(value, "pandas", "Series") else None


def _listed(labels: tuple[Any, ...]) -> str:
    return ", ".join(map(str, labels[:_MOST_LISTED])) + ", ..." * (len(labels) > _MOST_LISTED)


def _column_order(own: Labels, wanted: Labels, name: str, other: str) -> list[int] | None:
    """Which of the columns `own` go with `wanted`; None if they go as they stand."""
    if own is None or wanted is None or own == wanted or len(own) != len(wanted):
        return None
    for spelling in (lambda label: label, lambda label: str(label).casefold()):
        places = {spelling(label): at for at, label in enumerate(own)}
        if len(places) == len(own) and places.keys() == set(map(spelling, wanted)):
            return [places[spelling(label)] for label in wanted]
    if tuple(range(len(own))) in (own, wanted):  # pandas' way of having no names
        return None
    clash = f"the columns of {name} are {_listed(own)}, but those of {other} are {_listed(wanted)}"
    cure = "give them the same names, or pass .to_numpy() to pair them by position"
    if any(places.get(spelling(label), at) != at for at, label in enumerate(wanted)):
        raise ValueError(f"{clash}; {cure}")
    warnings.warn(f"{clash}, and they are paired in order; {cure}", stacklevel=2)
    return None


def in_column_order(value: Any, wanted: Labels, name: str, other: str) -> Any:
    """`value`, with its columns in the order of the labels `wanted`, which are those of the argument `other`."""
    if wanted is None:
        return value
    own = column_labels(value, is_one_point=getattr(value, "ndim", 2) == 1 and len(wanted) > 1)
    if is_a(value, "xarray", "DataArray") and value.ndim == 2 and set(own or ()) != set(wanted):
        across = column_labels(value.T)
        if set(across or ()) == set(wanted) and wanted != tuple(range(len(wanted))):
            value, own = value.T, across
    order = _column_order(own, wanted, name, other)
    if order is None:
        return value
    return value[..., order] if is_a(value, "xarray", "DataArray") else as_numpy(value, name)[..., order]


def in_row_order(value: Any, wanted: Any, name: str) -> Any:
    """A Series with a value for each row, in the order of the index `wanted` if it has the same labels."""
    own = None if wanted is None else row_labels(value)
    if own is None:
        return value
    wanted = sys.modules["pandas"].Index(wanted)  # a pickle holds a plain array
    if len(own) != len(wanted) or own.equals(wanted):
        return value
    if not (is_shared := own.isin(wanted)).all():
        is_counted = any(each.equals(sys.modules["pandas"].RangeIndex(len(own))) for each in (own, wanted))
        if not is_counted and not own[is_shared].equals(wanted[is_shared]) and is_shared.any():
            cure = "select the same rows, or pass .to_numpy()"
            warnings.warn(f"{name} has only some of the rows' labels, and is paired by position; {cure}", stacklevel=2)
        return value
    if not (own.is_unique and wanted.is_unique):
        raise ValueError(
            f"{name} has the rows' labels in another order, and some repeat; pass .to_numpy() to pair them by position"
        )
    return value.reindex(wanted)
