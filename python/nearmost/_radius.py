"""Searches by radius, as the indexes of points and of places share them: count, allocate, then fill."""

import ctypes
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _arrays, _binding, _call, _options, _results
from ._arrays import View
from ._binding import library
from ._handle import Handle, optional_matrix
from ._homes import Home


class Neighborhoods(NamedTuple):
    """Query i's neighbours, nearest first, are entries `offsets[i]:offsets[i + 1]` of the other two arrays."""

    offsets: Any
    distances: Any
    indices: Any


Neighborhoods.__module__ = "nearmost"  # the name that pickles keep


def _radii(radius: Any, shape: tuple[int, ...]) -> View | None:
    """One for each query, as a column; or None if `radius` is a single number."""
    if not _options.is_many(radius):
        return None
    found = _arrays.coordinates(radius, "radius")
    if found.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"radius must be one number, or one for each query in shape {shape}, not {found.shape}")
    return _arrays.fold(radius, found, len(found.shape), "radius")


class RadiusSearch:
    """`queries` is the library's struct, or None. The caller keeps what it points to alive. They have this `shape`, and
    `clouds` are their offsets, if any.
    """

    def __init__(
        self,
        handle: Handle,
        queries: _binding.Array | _binding.Places | None,
        shape: tuple[int, ...],
        home: Home,
        radius: Any,
        mask: View | None,
        *,
        squared: bool = False,
        of_places: bool = False,
        clouds: View | None = None,
    ) -> None:
        self._handle, self._queries, self._shape, self._home = handle, queries, shape, home
        self._radii, self._mask = _radii(radius, shape), mask
        self._options = _binding.sized(
            _binding.RadiusOptions,
            0.0 if self._radii else _options.number(radius, "radius"),
            optional_matrix(self._radii),
            optional_matrix(mask),
            bool(squared),
            optional_matrix(clouds),
        )
        self._count = library.nmst_geo_index_count if of_places else library.nmst_index_count
        self._fill = library.nmst_geo_index_within if of_places else library.nmst_index_within

    def _run(self, function: Callable[..., int], *arrays: View) -> None:
        matrices = [array.matrix() for array in arrays]
        _call.run(lambda call: function(self._handle.pointer, self._queries, self._options, call, *matrices))

    def count(self) -> Any:
        counts, view = _results.new(self._home, self._shape, self._home.index_type)
        self._run(self._count, _results.folded((counts, view), len(self._shape)))
        return self._home.finish(counts)

    def within(self, distance_type: str) -> Neighborhoods:
        home, m = self._home, math.prod(self._shape)
        offsets, offset_view = _results.new(home, (m + 1,), home.index_type)
        counts = offset_view.stretch(0, 1, m)
        total = ctypes.c_int64()
        with _call.part_of_work(0, 2 * m):
            self._run(self._count, counts)
            _call.run(lambda call: library.nmst_offsets(counts.matrix(), call, offset_view.matrix(), total))
        (distances, distance_view), (indices, index_view) = _results.if_room(
            home,
            (total.value,),
            distance_type,
            home.index_type,
            what=f"a result of {total.value:,} neighbours",
            advice="use a smaller radius, fewer queries at once, or count",
        )
        with _call.part_of_work(m, 2 * m):
            self._run(self._fill, offset_view, distance_view, index_view)
        return Neighborhoods(home.finish(offsets), home.finish(distances), home.finish(indices))
