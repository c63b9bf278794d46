"""Nearest-neighbour search."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _arrays, _call, _frames, _options, _pickles, _results
from ._binding import library
from ._devices import Device, device_name
from ._handle import Handle, Owner, index_options, optional_matrix, query_options
from ._homes import Home, home_of
from ._radius import Neighborhoods, RadiusSearch

Method = Literal["auto", "tree", "brute"]
Invalid = Literal["raise", "skip"]


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first. A missing one has distance inf and index -1."""

    distances: Any
    indices: Any


Neighbors.__module__ = "nearmost"  # the name that pickles keep


class _Queries(NamedTuple):
    rows: _arrays.View | None  # None for the points themselves
    m: int
    home: Home  # of the results
    labels: Any  # of the rows, if they came in a frame


def _periods(period: Any) -> tuple[float, ...] | None:
    """The library checks their number and their values."""
    if period is None:
        return None
    if hasattr(period, "ndim") and period.ndim:
        period = home_of(period).to_numpy(period).tolist()
    lengths = period if _options.is_many(period) else [period]
    if any(map(_options.is_many, lengths)):
        raise TypeError(
            "period must be the box's lengths, not a matrix of cell vectors: for a rectangular cell, pass its "
            "diagonal; a skewed one cannot be searched"
        )
    if any(isinstance(length, bool) or "bool" in str(getattr(length, "dtype", "")) for length in lengths):
        raise TypeError("period cannot be True or False; give the box's lengths, with inf for an open axis")
    return tuple(_options.number(length, "period") for length in lengths)


class Index(Owner):
    """Points to search, one to a row. A 1-D array is so many points on a line.

    `method` and `device` change the time and never the answer; "auto" chooses them for each query. With
    `invalid="skip"`, rows that hold NaN, infinity, a masked entry or a magnitude over 1e150 are left out rather than
    refused, among the queries too. With `copy=False` the caller must not change the array while the index lives.

    `period` is the length of a periodic box: one number, or one for each axis, with inf for an open one. Points and
    queries may lie outside the box, and each distance is that to the nearest image.

    Many threads may query one index at once.
    """

    __module__ = "nearmost"

    def __init__(
        self,
        points: Any,
        *,
        method: Method = "auto",
        period: Any = None,
        invalid: Invalid = "raise",
        copy: bool = True,
        device: str | Device = "auto",
    ) -> None:
        rows = _arrays.rows(points, "points")
        self._columns, self._rows = _frames.column_labels(points), _frames.row_labels(points)
        period = _frames.in_column_order(period, self._columns, "period", "the points")
        self._create(
            rows, {"method": method, "invalid": invalid, "device": device_name(device)}, _periods(period), copy
        )
        self._dtype = np.dtype("float32" if rows.type == "bfloat16" else rows.type)
        if _arrays.has_masked_entries(points) and points.dtype.name != "bfloat16":  # `rows` is then a float copy
            self._dtype = points.dtype.newbyteorder("=")

    def _create(
        self, rows: _arrays.View, settings: dict[str, str], period: tuple[float, ...] | None, copy: bool
    ) -> None:
        options = index_options(settings["device"], settings["method"], settings["invalid"], copy)
        lengths = None if period is None else _arrays.view(np.array(period, np.float64), "period")
        options.period = optional_matrix(lengths)
        matrix = rows.matrix()
        handle = Handle()
        handle.borrowed = None if copy else rows.owner
        _call.run(lambda call: library.nmst_index_create(matrix, options, call, handle.pointer))
        self._handle = handle
        self._settings = settings
        self._period = period
        self._shape: tuple[int, int] = (matrix.rows, matrix.columns)
        self._type = rows.type
        self._home: Home = rows.home

    @property
    def n(self) -> int:
        """The number of points, skipped ones included."""
        return self._shape[0]

    @property
    def d(self) -> int:
        """The number of dimensions."""
        return self._shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The points' type. NumPy has no bfloat16, which is reported as float32."""
        return self._dtype

    def query(
        self,
        queries: Any = None,
        k: int = 1,
        *,
        max_distance: float = math.inf,
        mask: Any = None,
        squared: bool = False,
        dtype: DTypeLike | None = None,
    ) -> Neighbors:
        """The k nearest points to each query, ordered by (distance, index), as two arrays of shape (m, k).

        With no queries, each point is searched among the others. A 1-D array is one query, unless d is 1.
        `max_distance` is inclusive, and squared if `squared` is. `mask` is True for points to leave out. `dtype`
        overrides the type of the distances.
        """
        handle = self._open_handle()
        rows, m, home, _ = self._queries(queries)
        shape = m, _options.positive_integer(k, "k")
        left_out = self._mask(mask)
        options = query_options(max_distance, left_out, squared)
        (distances, distance_view), (indices, index_view) = _results.if_room(
            home, shape, self._distance_type(dtype, rows), home.index_type, advice=_results.FEWER_NEIGHBORS
        )
        _call.run(
            lambda call: library.nmst_index_query(
                handle.pointer, rows and rows.matrix(), options, call, distance_view.matrix(), index_view.matrix()
            )
        )
        return Neighbors(home.finish(distances), home.finish(indices))

    def within(
        self, queries: Any, radius: Any, *, mask: Any = None, squared: bool = False, dtype: DTypeLike | None = None
    ) -> Neighborhoods:
        """All the points within `radius` of each query, as compressed rows in (distance, index) order.

        `radius` is inclusive: one number or one for each query, and squared if `squared` is. The other arguments are
        as for `query`, and `queries` may be None. A result that cannot fit raises MemoryError, with its size.
        """
        asked = self._queries(queries)
        return self._radius_search(asked, radius, mask, squared).within(self._distance_type(dtype, asked.rows))

    def count(self, queries: Any, radius: Any, *, mask: Any = None, squared: bool = False) -> Any:
        """How many points `within` would find for each query, as int64 of shape (m,)."""
        asked = self._queries(queries)  # alive until the search ends
        return self._radius_search(asked, radius, mask, squared).count()

    def __repr__(self) -> str:
        return f"<nearmost.Index of {self.n} × {self.d} {self._type}{'' if self._handle else ', closed'}>"

    def __getstate__(self) -> dict[str, Any]:
        handle = self._open_handle()
        points, target = _results.storable(self._shape, self._type)
        _call.run(lambda call: library.nmst_index_points(handle.pointer, call, target.matrix()))
        state = {
            "version": _pickles.VERSION,
            "points": points,
            "type": self._type,
            "dtype": self._dtype.name,
            "settings": self._settings,
            "columns": self._columns,
            "rows": None if self._rows is None else np.asarray(self._rows),
        }
        return state | {"version": _pickles.PERIODIC_VERSION, "period": self._period} if self._period else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check(state, _pickles.PERIODIC_VERSION)
        rows = _arrays.view(state["points"], "points")._replace(type=state["type"])
        self._create(rows, state["settings"], state.get("period"), copy=False)
        self._dtype = np.dtype(state["dtype"])
        self._columns, self._rows = state.get("columns"), state.get("rows")

    def _radius_search(self, asked: _Queries, radius: Any, mask: Any, squared: bool) -> RadiusSearch:
        rows, m, home, labels = asked
        radius = _frames.in_row_order(radius, labels, "radius")
        matrix = rows.matrix() if rows else None
        return RadiusSearch(self._open_handle(), matrix, (m,), home, radius, self._mask(mask), squared=squared)

    def _distance_type(self, dtype: DTypeLike | None, rows: _arrays.View | None) -> str:
        return _arrays.distance_type(dtype, self._type, rows.type if rows else self._type)

    def _mask(self, mask: Any) -> _arrays.View | None:
        left_out = None if mask is None else _arrays.view(_frames.in_row_order(mask, self._rows, "mask"), "mask")
        if left_out is not None and left_out.shape != (self.n,):
            raise ValueError(f"mask must have one entry for each of the {self.n} points, not shape {left_out.shape}")
        return left_out

    def _queries(self, queries: Any) -> _Queries:
        if queries is None:
            return _Queries(None, self.n, self._home, self._rows)
        if isinstance(queries, int | np.integer):
            raise ValueError(
                f"queries must have shape (rows, columns), not be a number; for neighbours, pass k={queries}"
            )
        rows = _arrays.rows(_frames.in_column_order(queries, self._columns, "queries", "the points"), "queries")
        if rows.shape == (0,):
            rows = rows._replace(shape=(0, self.d), strides=(0, 0))
        elif len(rows.shape) == 1 and self.d > 1:
            rows = rows.as_row()
        return _Queries(rows, rows.shape[0], rows.home, _frames.row_labels(queries))


def knn(
    points: Any,
    queries: Any = None,
    k: int = 1,
    *,
    method: Method = "auto",
    period: Any = None,
    invalid: Invalid = "raise",
    device: str | Device = "auto",
    max_distance: float = math.inf,
    mask: Any = None,
    squared: bool = False,
    dtype: DTypeLike | None = None,
) -> Neighbors:
    """`Index(points, copy=False).query(queries, k)` in one call, with the options of both."""
    with Index(points, method=method, period=period, invalid=invalid, copy=False, device=device) as index:
        return index.query(queries, k, max_distance=max_distance, mask=mask, squared=squared, dtype=dtype)
