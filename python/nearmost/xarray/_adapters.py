"""Trees for xarray's NDPointIndex."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

import nearmost

try:
    from xarray.indexes.nd_point_index import TreeAdapter as _Base
except ImportError:  # an xarray from before NDPointIndex, which can still resample
    _Base = object


class _Adapter(_Base):
    """`_search` gives Neighbors."""

    def __init__(self, points: Any, options: Mapping[str, Any]) -> None:
        self._points, self._options = points, dict(options)
        self._max_distance = self._options.pop("max_distance", math.inf)

    def _search(self, points: Any) -> nearmost.Neighbors:
        raise NotImplementedError

    def query(self, points: Any) -> tuple[Any, Any]:
        """The distance to each row's nearest point, and its number. KeyError if a row has none."""
        distances, indices = (part[:, 0] for part in self._search(points))
        if (lost := np.flatnonzero(indices < 0)).size:
            limit = "" if self._max_distance == math.inf else f" within {self._max_distance:g}"
            raise KeyError(
                f"{lost.size} of {len(indices)} labels have no point{limit}, the first being "
                f"{tuple(points[lost[0]].tolist())}; drop them, or use nearmost.xarray.resample, which fills them"
            )
        return distances, indices

    def equals(self, other: Any) -> bool:
        """Whether both have the same points and options."""
        mine, theirs = ({**each._options, "max_distance": each._max_distance} for each in (self, other))
        are_alike = mine.keys() == theirs.keys() and all(np.array_equal(mine[key], theirs[key]) for key in mine)
        return are_alike and np.array_equal(self._points, other._points, equal_nan=True)

    def __deepcopy__(self, memo: Any) -> "_Adapter":
        """It never changes, so copies of a dataset share its tree."""
        return self


class TreeAdapter(_Adapter):
    """For `set_xindex(names, NDPointIndex, tree_adapter_cls=TreeAdapter)`. Points with NaN are never selected.

    Other keywords of `set_xindex` are `max_distance`, and those of `nearmost.Index`.
    """

    __module__ = "nearmost.xarray"

    def __init__(self, points: Any, options: Mapping[str, Any]) -> None:
        super().__init__(points, options)
        self._index = nearmost.Index(points, **{"invalid": "skip", "copy": False, **self._options})

    def _search(self, points: Any) -> nearmost.Neighbors:
        return self._index.query(points, max_distance=self._max_distance)


class GeoTreeAdapter(_Adapter):
    """As TreeAdapter, by great circles, for a longitude and a latitude in degrees and in that order.

    Other keywords of `set_xindex` are `max_distance`, in metres, and `device`.
    """

    __module__ = "nearmost.xarray"

    def __init__(self, points: Any, options: Mapping[str, Any]) -> None:
        super().__init__(points, options)
        if points.shape[1] != 2:
            raise ValueError(f"GeoTreeAdapter takes a longitude and a latitude, not {points.shape[1]} coordinates")
        is_past_a_pole = ((abs(points) > 90) & (abs(points) <= 360)).any(axis=0)
        if is_past_a_pole[1] and not is_past_a_pole[0]:
            raise ValueError("the second coordinate goes beyond 90°; name the longitude first, and then the latitude")
        self._index = nearmost.geo.Index(*points.T, **self._options)

    def _search(self, points: Any) -> nearmost.Neighbors:
        return self._index.query(points[:, 0], points[:, 1], max_distance=self._max_distance)
