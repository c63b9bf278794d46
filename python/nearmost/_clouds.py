"""Rows that may be a batch of clouds: a 3-D array, or packed rows with offsets."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _extras, _labels
from ._arrays import View

Axes = tuple[tuple[str, _labels.Labels], ...] | None


class Clouds(NamedTuple):
    rows: View
    shape: tuple[int, ...]  # of what has an entry for each row: (B, n) for a 3-D array, and else (rows,)
    offsets: View | None = None

    @property
    def even_count(self) -> int:
        """B for a 3-D array, and else 0."""
        return self.shape[0] if len(self.shape) == 2 else 0

    def starts(self) -> View | None:
        """The offsets, which a 3-D array of no clouds needs too: to the library, a count of 0 means no batch."""
        return read_offsets(np.zeros(1, int), "offsets") if self.shape[:-1] == (0,) else self.offsets


def read_offsets(offsets: Any, name: str) -> View:
    """The library checks their values."""
    found = _arrays.view(offsets, name)
    if len(found.shape) != 1 or not found.shape[0]:
        raise ValueError(f"{name} must be 1-D, with one entry more than there are clouds, not of shape {found.shape}")
    if "int" not in found.type:
        raise TypeError(f"{name} must be integers, not {found.type}")
    if found.type not in ("int32", "int64"):
        return _arrays.view(found.home.to_numpy(offsets).astype(np.int64), name)
    return found


def read(value: Any, name: str, offsets: Any = None, offsets_name: str = "offsets") -> Clouds:
    found = _arrays.coordinates(value, name)
    if len(found.shape) not in (1, 2, 3):
        raise ValueError(f"{name} must have shape (rows, columns) or (clouds, rows, columns), not {found.shape}")
    if len(found.shape) < 3:
        return Clouds(found, found.shape[:1], None if offsets is None else read_offsets(offsets, offsets_name))
    if offsets is not None:
        raise ValueError(f"{offsets_name} are for packed rows, but {name} is 3-D, and so a batch already")
    return Clouds(_arrays.fold(value, found, 2, name), found.shape[:2])


def per_row(value: Any, shape: tuple[int, ...], name: str) -> View:
    """A column, from an array that has an entry for each point."""
    found = _arrays.view(value, name)
    if found.shape != shape:
        wanted = f"shape {shape}" if len(shape) > 1 else f"one entry for each of the {math.prod(shape)} points"
        raise ValueError(f"{name} must have {wanted}, not shape {found.shape}")
    return found if len(shape) == 1 else _arrays.fold(value, found, 2, name)


def axes_of(value: Any, ndim: int = 3) -> Axes:
    """The dimensions of a DataArray of `ndim` axes, with the labels of its clouds and of its columns."""
    if not (_extras.is_a(value, "xarray", "DataArray") and value.ndim == ndim):
        return None
    labels = (None if at == 1 else value.indexes.get(dim) for at, dim in enumerate(value.dims))
    return tuple(
        (str(dim), None if own is None else tuple(map(str, own))) for dim, own in zip(value.dims, labels, strict=True)
    )


def check_axes(value: Any, wanted: Axes, name: str, other: str, ndim: int = 3) -> None:
    """Refuses a DataArray whose names or labels say that it is laid out otherwise than the argument `other`."""
    own = wanted and axes_of(value, ndim)
    for (dim, labels), (other_dim, other_labels) in zip(own or (), wanted or (), strict=False):
        is_moved = dim != other_dim and dim in dict(wanted or ())
        if is_moved or (labels and other_labels and labels != other_labels):
            fault = "is in another place" if is_moved else "has other labels"
            raise ValueError(
                f"the dimension {dim!r} of {name} {fault} than in {other}; "
                "align them, or pass .to_numpy() to pair them by position"
            )
