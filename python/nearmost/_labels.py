"""Pairs the columns, or the rows, of two arguments by their labels."""

import sys
from typing import Any

from ._extras import is_a
from ._frames import as_numpy
from ._warnings import warn

Labels = tuple[Any, ...] | None

_MOST_LISTED = 8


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
    warn(f"{clash}, and they are paired in order; {cure}")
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
            warn(f"{name} has only some of the rows' labels, and is paired by position; {cure}")
        return value
    if not (own.is_unique and wanted.is_unique):
        raise ValueError(
            f"{name} has the rows' labels in another order, and some repeat; pass .to_numpy() to pair them by position"
        )
    return value.reindex(wanted)
