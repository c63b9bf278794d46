"""Which windows of a target a granule may reach. Each tile of the target is bounded once, by a cap on the sphere."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import on_host
from .._handle import Handle
from .._homes import NUMPY
from ._culling import fitted_grid
from ._fitted import AnyPlaces, Window, vectors_of
from ._geometry import Geometry
from ._index import new_neighbors, search
from ._places import EARTH_RADIUS, places

_SIDE = 64  # of a tile
_BOUNDED_PIXELS = 1 << 20  # at once
_MOST_TILES = 512  # of one window, whose temporaries then stay small
_DENSE = 0.6  # of a window's tiles are covered, or else it is cut in two
_SLACK = 1.0  # metres


def _windows(covered: NDArray[np.bool_], top: int, left: int) -> Iterator[Window]:
    rows, columns = (np.flatnonzero(covered.any(axis)) for axis in (1, 0))
    if not rows.size:
        return
    covered = covered[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    top, left, (height, width) = top + int(rows[0]), left + int(columns[0]), covered.shape
    if covered.size <= _MOST_TILES and covered.mean() >= _DENSE:
        yield slice(top * _SIDE, (top + height) * _SIDE), slice(left * _SIDE, (left + width) * _SIDE)
    elif height >= width:
        yield from _windows(covered[: height // 2], top, left)
        yield from _windows(covered[height // 2 :], top + height // 2, left)
    else:
        yield from _windows(covered[:, : width // 2], top, left)
        yield from _windows(covered[:, width // 2 :], top, left + width // 2)


class Coverage:
    """A target as an image of `shape`: any axes before its last count as rows."""

    def __init__(self, target: Geometry) -> None:
        self.shape = rows, columns = math.prod(target.shape[:-1]), math.prod(target.shape[-1:])
        self._grid = fitted_grid(target)
        if self._grid is None:
            lon, lat = map(on_host, target.lonlat())
            places(lon, lat)
            self._lonlat = lon.reshape(self.shape), lat.reshape(self.shape)
        step = _SIDE * max(1, _BOUNDED_PIXELS // (_SIDE * max(columns, 1)))
        bands = [self._boxes(slice(first, first + step)) for first in range(0, rows if columns else 0, step)]
        low, high = np.concatenate(bands, axis=1) if bands else np.empty((2, 0, 0, 3))
        x, y, z = np.moveaxis(middle := (low + high) / 2, -1, 0)
        self._centres = places(np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y))))
        chords = np.linalg.norm(high - middle, axis=-1) + abs(1 - np.linalg.norm(middle, axis=-1))
        self._radii = 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1)) + _SLACK

    def _boxes(self, rows: slice) -> Any:
        """The lows and the highs of each tile's vectors. NaN for one with no positions."""
        vectors = vectors_of(self.places((rows, slice(None))))
        starts = np.arange(0, self.shape[1], _SIDE)
        return [
            [
                end.reduceat(end.reduce(vectors[first : first + _SIDE]), starts)
                for first in range(0, len(vectors), _SIDE)
            ]
            for end in (np.fmin, np.fmax)
        ]

    def places(self, window: Window) -> AnyPlaces:
        if self._grid is None:
            return places(*(part[window] for part in self._lonlat))
        rows, columns = (slice(*part.indices(size)[:2]) for part, size in zip(window, self.shape, strict=True))
        return self._grid._fit_whole((rows, columns))

    def windows(self, source: Handle, radius: float) -> Iterator[Window]:
        """They hold every target that has a pixel of the source within the radius, and do not overlap."""
        found, distances, indices = new_neighbors(NUMPY, self._centres.shape, 1)
        search(source, self._centres, np.fmax.reduce(self._radii, None, initial=0) + radius, None, distances, indices)
        return _windows((found.indices[..., 0] >= 0) & (found.distances[..., 0] <= self._radii + radius), 0, 0)
