"""Nearest-neighbour search."""

import math
import threading
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import (
    _arrays,
    _binding,
    _call,
    _clouds,
    _labels,
    _options,
    _pickles,
    _results,
    _searched,
    _shortcuts,
)
from ._binding import library
from ._clouds import Clouds
from ._devices import Device, device_name
from ._entry import entry
from ._handle import Handle, Owner, optional_matrix, query_options
from ._homes import Home
from ._options import Invalid
from ._radius import Neighborhoods, RadiusSearch
from ._searched import Queries, Searched

Method = Literal["auto", "tree", "brute"]
Metric = Literal["euclidean", "cosine", "inner_product"]


class Neighbors(NamedTuple):
    """Each query's neighbours, nearest first. A missing one has distance inf and index -1."""

    distances: Any
    indices: Any


Neighbors.__module__ = "nearmost"  # the name that pickles keep


def _nearest(
    search: Callable[..., int],
    points: Searched,
    asked: Queries,
    k: int,
    max_distance: float,
    mask: Any,
    squared: bool,
    dtype: DTypeLike | None,
) -> Neighbors:
    """`search` takes the library's arguments from the queries on, but for an index's options."""
    home, shape = asked.home, (*asked.shape, _options.positive_integer(k, "k"))
    left_out = points.mask(mask)
    options = query_options(max_distance, left_out, squared)
    options.offsets = optional_matrix(asked.offsets)
    results = _results.if_room(
        home, shape, points.distance_type(dtype, asked), home.index_type, advice=_results.FEWER_NEIGHBORS
    )
    outputs = [_results.as_rows(view).matrix() for _, view in results]
    _call.run(lambda call: search(asked.rows and asked.rows.matrix(), options, call, *outputs))
    return Neighbors(home.finish(results[0][0]), home.finish(results[1][0]))


def _radius_search(handle: Handle, asked: Queries, radius: Any, mask: Any, squared: bool) -> RadiusSearch:
    radius = _labels.in_row_order(radius, asked.labels, "radius")
    matrix, left_out = asked.rows.matrix() if asked.rows else None, handle.points.mask(mask)
    return RadiusSearch(
        handle, matrix, asked.shape, asked.home, radius, left_out, squared=squared, clouds=asked.offsets
    )


class Index(Owner):
    """Points to search, one to a row. A 1-D array is so many points on a line.

    `method` and `device` change the time and never the answer; "auto" chooses them for each query. With
    `invalid="skip"`, rows that hold NaN, infinity, a masked entry or a magnitude over 1e150 are left out rather than
    refused, among the queries too. With `copy=False` the caller must not change the array while the index lives.

    `metric` may be "cosine", which is 1 - cos and to which a row of length 0 is invalid; or "inner_product", whose
    distance is minus the product. Neither goes with `squared` or `period`.

    `period` is the length of a periodic box: one number, or one for each axis, with inf for an open one. Points and
    queries may lie outside the box, and each distance is that to the nearest image.

    A batch of clouds is a 3-D array (B, n, d), or packed rows with B + 1 `offsets`. Each cloud is searched by itself,
    for its own queries. Indices count within each cloud of a 3-D array, and count the packed rows otherwise.

    Many threads may query one index at once, and each sees it before or after any change.
    """

    __module__ = "nearmost"

    @entry
    def __init__(
        self,
        points: Any,
        *,
        method: Method = "auto",
        period: Any = None,
        invalid: Invalid = "raise",
        copy: bool = True,
        device: str | Device = "auto",
        offsets: Any = None,
        metric: Metric = "euclidean",
    ) -> None:
        settings = {"method": method, "invalid": invalid, "device": device_name(device), "metric": metric}
        given, described = _searched.read(points, offsets, period, settings)
        self._create(given, described, copy)
        self._offsets = given.offsets and np.array(given.offsets.home.to_numpy(offsets), np.int64)
        self._dtype = np.dtype("float32" if described.type == "bfloat16" else described.type)
        if _arrays.has_masked_entries(points) and points.dtype.name != "bfloat16":  # the rows are then a float copy
            self._dtype = points.dtype.newbyteorder("=")

    def _create(self, given: Clouds, described: Searched, copy: bool) -> None:
        options, matrix, handle = described.options(given, copy), given.rows.matrix(), Handle()
        handle.borrowed = None if copy else given.rows.owner
        _call.run(lambda call: library.nmst_index_create(matrix, options, call, handle.pointer))
        self._changing = threading.RLock()
        self._home: Home = described.home
        self._adopt(handle, described)

    def _adopt(self, handle: Handle, described: Searched) -> None:
        is_plain = described.home.is_host and len(described.shape) == 1 and not described.is_ragged and described.d > 1
        is_wide = described.type not in _arrays.NARROW_TYPES
        handle.plain = (handle.pointer.value, is_wide) if is_plain and not described.columns else None
        self._points = handle.points = described
        self._handle = handle

    def _change(self, change: Callable[..., int], before: Handle, given: _arrays.View, described: Searched) -> None:
        handle = Handle()
        handle.borrowed = before.borrowed
        _call.run(lambda call: change(before.pointer, given.matrix(), call, handle.pointer))
        if self._open_handle() is not before:
            raise RuntimeError("the index was changed from the progress callback of this change")
        self._adopt(handle, described)

    @entry
    def add(self, points: Any) -> range:
        """Copy some more points in, and return their row numbers. A 1-D array is one point, unless d is 1.

        If their type is not the index's, that becomes float64. If this fails, nothing has changed.
        """
        with self._changing:
            handle = self._open_handle()
            rows, after = handle.points.added(points)
            self._change(library.nmst_index_add, handle, rows, after)
            self._dtype = self._dtype if after.type == handle.points.type else np.dtype(after.type)
        return range(handle.points.shape[0], after.shape[0])

    @entry
    def remove(self, indices: Any) -> None:
        """Leave these rows out of every later search, as a mask would. No row's number changes, and nor does `n`."""
        with self._changing:
            handle = self._open_handle()
            self._change(library.nmst_index_remove, handle, _searched.row_numbers(indices), handle.points)

    @property
    def n(self) -> int:
        """The number of points in all clouds, skipped and removed ones included."""
        return math.prod(self._points.shape)

    @property
    def d(self) -> int:
        """The number of dimensions."""
        return self._points.d

    @property
    def dtype(self) -> np.dtype[Any]:
        """The points' type. NumPy has no bfloat16, which is reported as float32."""
        return self._dtype

    @entry
    def query(
        self,
        queries: Any = None,
        k: int = 1,
        *,
        max_distance: float = math.inf,
        mask: Any = None,
        squared: bool = False,
        dtype: DTypeLike | None = None,
        offsets: Any = None,
    ) -> Neighbors:
        """The k nearest points to each query, ordered by (distance, index), as two arrays of shape (m, k).

        With no queries, each point is searched among the others. A 1-D array is one query, unless d is 1.
        `max_distance` is inclusive, and squared if `squared` is. `mask` is True for points to leave out. `dtype`
        overrides the type of the distances. The queries of a batch are a 3-D array, which gives results of shape
        (B, m, k), or packed rows with their own `offsets`.
        """
        handle = self._open_handle()
        if mask is offsets is None and handle.plain and (compiled := _shortcuts.compiled):
            found: Neighbors | None = compiled.query(handle.plain, queries, k, max_distance, squared, dtype)
            if found:
                return found
        asked = handle.points.queries(queries, offsets)

        def search(*arguments: Any) -> int:
            return int(library.nmst_index_query(handle.pointer, *arguments))

        return _nearest(search, handle.points, asked, k, max_distance, mask, squared, dtype)

    @entry
    def within(
        self,
        queries: Any,
        radius: Any,
        *,
        mask: Any = None,
        squared: bool = False,
        dtype: DTypeLike | None = None,
        offsets: Any = None,
    ) -> Neighborhoods:
        """All the points within `radius` of each query, as compressed rows in (distance, index) order.

        `radius` is inclusive: one number or one for each query, and squared if `squared` is. The other arguments are
        as for `query`, and `queries` may be None. A result that cannot fit raises MemoryError, with its size.
        """
        handle = self._open_handle()
        if mask is offsets is None and handle.plain and (compiled := _shortcuts.compiled):
            found: Neighborhoods | None = compiled.within(handle.plain, queries, radius, squared, dtype)
            if found:
                return found
        asked = handle.points.queries(queries, offsets)
        return _radius_search(handle, asked, radius, mask, squared).within(handle.points.distance_type(dtype, asked))

    @entry
    def count(self, queries: Any, radius: Any, *, mask: Any = None, squared: bool = False, offsets: Any = None) -> Any:
        """How many points `within` would find for each query, as int64 of shape (m,) or (B, m)."""
        handle = self._open_handle()
        if mask is offsets is None and handle.plain and (compiled := _shortcuts.compiled):
            counts = compiled.count(handle.plain, queries, radius, squared)
            if counts is not None:
                return counts
        asked = handle.points.queries(queries, offsets)  # alive until the search ends
        return _radius_search(handle, asked, radius, mask, squared).count()

    def __repr__(self) -> str:
        sizes = " × ".join(map(str, (*self._points.shape, self.d)))
        clouds = "" if self._offsets is None else f" in {len(self._offsets) - 1} clouds"
        return f"<nearmost.Index of {sizes} {self._points.type}{clouds}{'' if self._handle else ', closed'}>"

    def __getstate__(self) -> dict[str, Any]:
        handle = self._open_handle()
        described = handle.points
        points, target = _results.storable((*described.shape, self.d), described.type)
        _call.run(lambda call: library.nmst_index_points(handle.pointer, call, _results.as_rows(target).matrix()))
        state = {
            "version": _pickles.VERSION,
            "points": points,
            "type": described.type,
            "dtype": self._dtype.name,
            "settings": described.settings,
            "columns": described.columns,
            "rows": None if described.rows is None else np.asarray(described.rows),
        }
        if described.period:
            state |= {"version": _pickles.PERIODIC_VERSION, "period": described.period}
        if described.is_ragged or points.ndim == 3:
            state |= {"version": _pickles.BATCH_VERSION, "offsets": self._offsets, "axes": described.axes}
        removed, flags = _results.storable((math.prod(described.shape),), "bool")
        _binding.check(library.nmst_index_removed(handle.pointer, flags.matrix()))
        if removed.any() or described.settings.get("metric", "euclidean") != "euclidean":
            state |= {"version": _pickles.METRIC_VERSION, "removed": np.flatnonzero(removed)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check(state, _pickles.METRIC_VERSION)
        self._offsets = state.get("offsets")
        given = _clouds.read(state["points"], "points", self._offsets)
        given = given._replace(rows=given.rows._replace(type=state["type"]))
        labels = map(state.get, ("columns", "rows", "axes"))
        self._create(given, _searched.describe(given, state["settings"], state.get("period"), *labels), copy=False)
        self._dtype = np.dtype(state["dtype"])
        if len(state.get("removed", ())):
            self.remove(state["removed"])


@entry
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
    offsets: Any = None,
    query_offsets: Any = None,
    metric: Metric = "euclidean",
) -> Neighbors:
    """`Index(points, copy=False).query(queries, k)` in one call, with the options of both."""
    if (
        period is mask is offsets is query_offsets is None
        and metric == "euclidean"
        and (compiled := _shortcuts.compiled)
    ):
        found: Neighbors | None = compiled.knn(
            points, queries, method, invalid, device, k, max_distance, squared, dtype
        )
        if found:
            return found
    settings = {"method": method, "invalid": invalid, "device": device_name(device), "metric": metric}
    given, described = _searched.read(points, offsets, period, settings)
    options, asked = described.options(given, copy=False), described.queries(queries, query_offsets, "query_offsets")

    def search(rows: Any, *rest: Any) -> int:
        return int(library.nmst_knn(given.rows.matrix(), rows, options, *rest))

    return _nearest(search, described, asked, k, max_distance, mask, squared, dtype)
