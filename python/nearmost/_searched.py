"""The points of a search, and the reading of the arguments that must fit them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _binding, _clouds, _labels, _options
from ._arrays import View
from ._clouds import Clouds
from ._handle import index_options, optional_matrix
from ._homes import Home, home_of


def periods(period: Any) -> tuple[float, ...] | None:
    """The library checks their number and their values."""
    if period is None:
        return None
    if hasattr(period, "ndim") and period.ndim:
        period = home_of(period).to_numpy(period).tolist()
    lengths = period if _options.is_many(period) else [period]
    if any(map(_options.is_many, lengths)):
        raise TypeError(
            "period must be the box's lengths, not a matrix of cell vectors: for a rectangular cell, pass its "
            "diagonal; for a skewed one, use pairs"
        )
    if any(isinstance(length, bool) or "bool" in str(getattr(length, "dtype", "")) for length in lengths):
        raise TypeError(
            "period cannot be True or False; give the box's lengths, with inf for an open axis, or use pairs, which "
            "takes a cell and periodic"
        )
    return tuple(_options.number(length, "period") for length in lengths)


class Queries(NamedTuple):
    rows: View | None  # None for the points themselves
    shape: tuple[int, ...]
    offsets: View | None
    home: Home  # of the results
    labels: Any  # of the rows, if they came in a frame


class Searched(NamedTuple):
    """It does not keep the points alive."""

    shape: tuple[int, ...]  # as in Clouds
    d: int
    type: str
    home: Home
    is_ragged: bool
    settings: dict[str, str]
    period: tuple[float, ...] | None
    columns: _labels.Labels = None
    rows: Any = None
    axes: _clouds.Axes = None

    def queries(self, queries: Any, offsets: Any, offsets_name: str = "offsets") -> Queries:
        if queries is None:
            if offsets is not None:
                raise ValueError(f"{offsets_name} are those of the queries, but there are no queries")
            return Queries(None, self.shape, None, self.home, self.rows)
        if isinstance(queries, int | np.integer):
            raise ValueError(
                f"queries must have shape (rows, columns), not be a number; for neighbours, pass k={queries}"
            )
        _clouds.check_axes(queries, self.axes, "queries", "the points")
        ordered = _labels.in_column_order(queries, self.columns, "queries", "the points")
        given = _clouds.read(ordered, "queries", offsets, offsets_name)
        rows = self._as_rows(given.rows)
        shape = given.shape if len(given.shape) == 2 else rows.shape[:1]
        return Queries(rows, shape, self._divided(given, offsets_name), rows.home, _labels.row_labels(queries))

    def _as_rows(self, given: View) -> View:
        """A 1-D array is one point, unless it is empty or d is 1."""
        if given.shape == (0,):
            return given._replace(shape=(0, self.d), strides=(0, 0))
        return given.as_row() if len(given.shape) == 1 and self.d > 1 else given

    def _divided(self, given: Clouds, offsets_name: str) -> View | None:
        """The queries' offsets, where the library needs any."""
        is_even = len(self.shape) == 2
        if len(given.shape) == 1:
            if given.offsets is None and (is_even or self.is_ragged):
                raise ValueError(
                    f"the points are a batch of clouds, so the queries must be one too: 3-D, or with {offsets_name}"
                )
            return given.offsets
        count, size = given.shape
        if self.is_ragged:
            return _arrays.view(np.arange(count + 1) * size, "offsets")
        if not is_even:
            raise ValueError(
                f"queries must have shape (rows, columns), not {(*given.shape, given.rows.shape[1])}, "
                "since the points are no batch of clouds"
            )
        if count != self.shape[0]:
            raise ValueError(f"the queries are {count} clouds, but the points are {self.shape[0]}")
        return None

    def mask(self, mask: Any) -> View | None:
        return (
            None if mask is None else _clouds.per_row(_labels.in_row_order(mask, self.rows, "mask"), self.shape, "mask")
        )

    def added(self, points: Any) -> tuple[View, "Searched"]:
        """The rows to add, and the points as they will then be."""
        ordered = _labels.in_column_order(points, self.columns, "points", "the index")
        rows = self._as_rows(_arrays.rows(ordered, "points"))
        if not rows.shape[0]:
            return rows, self
        labels = _labels.row_labels(points) if getattr(points, "ndim", 0) == 2 else None
        joined = None if self.rows is None or labels is None else np.concatenate([self.rows, labels])
        kind = self.type if rows.type == self.type else "float64"
        return rows, self._replace(shape=(self.shape[0] + rows.shape[0],), type=kind, rows=joined)

    def distance_type(self, dtype: DTypeLike | None, asked: Queries) -> str:
        return _arrays.distance_type(dtype, self.type, asked.rows.type if asked.rows else self.type)

    def options(self, given: Clouds, copy: bool) -> _binding.IndexOptions:
        """The caller keeps `given` alive."""
        options = index_options(self.settings["device"], self.settings["method"], self.settings["invalid"], copy)
        options.metric = _options.choice(self.settings.get("metric", "euclidean"), "metric", _binding.METRICS)
        options.clouds = given.even_count
        if given.offsets:
            options.offsets = optional_matrix(given.offsets)
        if self.period is not None:
            options.lengths = _arrays.view(np.array(self.period, np.float64), "period")  # which keeps them alive
            options.period = optional_matrix(options.lengths)
        return options


def row_numbers(indices: Any) -> View:
    """As a column of int64 on the host. The library checks their range."""
    numbers = home_of(indices).to_numpy(sorted(indices) if isinstance(indices, set | frozenset) else indices)
    if numbers.dtype == bool:
        raise TypeError("indices must be row numbers, not a mask; pass numpy.flatnonzero(mask)")
    if numbers.size and (numbers.dtype.kind not in "iu" or numbers.max() > np.iinfo(np.int64).max):
        raise TypeError(f"indices must be integers that int64 holds, not {numbers.dtype}")
    return _arrays.view(numbers.astype(np.int64).reshape(-1), "indices")


def describe(given: Clouds, settings: dict[str, str], period: tuple[float, ...] | None, *labels: Any) -> Searched:
    rows = given.rows
    d = math.prod(rows.shape[1:])
    return Searched(given.shape, d, rows.type, rows.home, given.offsets is not None, settings, period, *labels)


def read(points: Any, offsets: Any, period: Any, settings: dict[str, str]) -> tuple[Clouds, Searched]:
    given = _clouds.read(points, "points", offsets)
    columns = _labels.column_labels(points)
    lengths = periods(_labels.in_column_order(period, columns, "period", "the points"))
    return given, describe(given, settings, lengths, columns, _labels.row_labels(points), _clouds.axes_of(points))
