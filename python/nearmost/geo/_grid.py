"""A regular grid in any CRS."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _binding, _call, _options
from .._homes import NUMPY
from ._fitted import Fitted, Near, Window, vectors_of
from ._projection import Projection, in_threads, read_crs

_NO_LIMIT = 1 << 62


def _centres(start: float, end: float, count: int, numbers: Any = None) -> NDArray[np.float64]:
    return start + ((np.arange(count) if numbers is None else numbers) + 0.5) * ((end - start) / count)


class _Mesh(NamedTuple):
    """The places of a grid whose axes are separable."""

    lon: NDArray[np.float64]
    lat: NDArray[np.float64]
    shape: tuple[int, ...]
    home: Any = NUMPY

    def struct(self) -> _binding.Places:
        return _binding.Places(*(_arrays.view(part, "grid").matrix() for part in (self.lon, self.lat)))


class Grid:
    """Pixels of equal size in a CRS, which is anything that pyproj accepts.

    `extent` is the outer edges (xmin, ymin, xmax, ymax) in the CRS's units, with x the easting or longitude whatever
    the CRS's own axis order. `shape` is (rows, columns), and row 0 is at ymax.
    """

    __module__ = "nearmost.geo"

    def __init__(self, crs: Any, extent: Sequence[float], shape: Sequence[int]) -> None:
        if np.shape(extent) != (4,) or np.shape(shape) != (2,):
            raise ValueError("extent must be (xmin, ymin, xmax, ymax), and shape (rows, columns)")
        xmin, ymin, xmax, ymax = (_options.number(edge, "extent") for edge in extent)
        if not all(math.isfinite(size) and size for size in (xmax - xmin, ymax - ymin)):
            raise ValueError(f"extent must be finite, with some width and height, not {tuple(extent)}")
        self._crs = read_crs(crs)
        self._extent = xmin, ymin, xmax, ymax
        self._shape = _options.positive_integer(shape[0], "rows"), _options.positive_integer(shape[1], "columns")

    @property
    def crs(self) -> Any:
        """A pyproj.CRS."""
        return self._crs

    @property
    def extent(self) -> tuple[float, float, float, float]:
        return self._extent

    @property
    def shape(self) -> tuple[int, int]:
        return self._shape

    @property
    def x(self) -> NDArray[np.float64]:
        """The centre of each column."""
        return _centres(self.extent[0], self.extent[2], self.shape[1])

    @property
    def y(self) -> NDArray[np.float64]:
        """The centre of each row."""
        return _centres(self.extent[3], self.extent[1], self.shape[0])

    def lonlat(
        self, rows: slice = slice(None), columns: slice = slice(None)
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The pixel centres, or a window of them, in degrees from Greenwich. Pixels off the globe are infinite.

        Where longitude follows x and latitude y, the arrays are read-only views of one row and one column.
        """
        return self._lonlat_at(self.x[columns].copy(), self.y[rows].copy())

    def unit_vectors(self, rows: slice = slice(None), columns: slice = slice(None)) -> NDArray[np.float64]:
        """The positions that are searched: x, y and z on the unit sphere, of shape (rows, columns, 3), or NaN.

        They lie within 0.1 mm of `lonlat`, and do not depend on the window. Where longitude follows x and latitude y,
        they are exactly the unit vectors of `lonlat`.
        """
        down, across = (range(count)[part] for count, part in zip(self.shape, (rows, columns), strict=True))
        if not (down and across):
            return np.empty((len(down), len(across), 3))
        if not self._is_fitted:
            return np.asarray(vectors_of(_Mesh(*self.lonlat(rows, columns), (len(down), len(across)))))
        top, left = (min(numbers[0], numbers[-1]) for numbers in (down, across))
        window = slice(top, max(down[0], down[-1]) + 1), slice(left, max(across[0], across[-1]) + 1)
        return np.ascontiguousarray(vectors_of(self._fit_whole(window))[:: down.step, :: across.step])

    @property
    def _is_fitted(self) -> bool:
        return not self._projection.is_separable

    def _fit(self, window: Window | None = None, near: Near | None = None, *, crop: bool = False) -> Fitted:
        """Within the memory limit."""
        left, bottom, right, top = self.extent
        rows, columns = self.shape

        def project(x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
            x[:], y[:] = _centres(left, right, columns, x), _centres(top, bottom, rows, y)
            self._projection.to_lonlat(x, y)

        return Fitted(project, self.shape, window or (slice(0, rows), slice(0, columns)), near, crop=crop)

    def _fit_whole(self, window: Window | None = None, near: Near | None = None, *, crop: bool = False) -> Fitted:
        """For a result or an index, which the memory limit does not cover."""
        with _call.limits(memory=_NO_LIMIT):
            return self._fit(window, near, crop=crop)

    def _lonlat_at(
        self, x: NDArray[np.float64], y: NDArray[np.float64]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Of the mesh of these two, which may be overwritten."""
        shape = len(y), len(x)
        projection = self._projection
        if projection.is_separable:
            projection.to_lonlat(x, np.full_like(x, (self.extent[1] + self.extent[3]) / 2))
            projection.to_lonlat(np.full_like(y, (self.extent[0] + self.extent[2]) / 2), y)
            return np.broadcast_to(x, shape), np.broadcast_to(y[:, None], shape)
        lon, lat = np.empty(shape), np.empty(shape)

        def project(block: slice) -> None:
            lon[block], lat[block] = x, y[block, None]
            projection.to_lonlat(lon[block], lat[block])

        in_threads(project, len(y), len(x))
        return lon, lat

    @cached_property
    def _projection(self) -> Projection:
        return Projection(self.crs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Grid) and (self.extent, self.shape, self.crs) == (other.extent, other.shape, other.crs)

    def __hash__(self) -> int:
        return hash((self.extent, self.shape))

    def __reduce__(self) -> tuple[Any, ...]:
        return Grid, (self.crs.to_wkt(), self.extent, self.shape)

    def __repr__(self) -> str:
        return f"Grid({self.crs.srs!r}, {self.extent}, {self.shape})"
