"""Leaves out the parts of a source that no target is near. That never changes a pixel of the result."""

import math
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from .. import _binding, _call
from ._fitted import AnyPlaces, Near, Window, slices_of
from ._geometry import Geometry
from ._grid import Grid
from ._places import places

# Pixels: CORNER_WALK_STEPS of src/math/corners.h, one for a quadrilateral, and one to check a seam.
CORNER_MARGIN = 34

_FEWEST_CULLED = 1 << 15  # pixels
_MOST_FREELY_READ = 1 << 23  # places: a GPU may search more in less time than the host reads them


def fitted_grid(geometry: Geometry) -> Grid | None:
    grid = geometry.positions
    return grid if isinstance(grid, Grid) and grid._is_fitted else None


def whole_places(geometry: Geometry) -> AnyPlaces:
    grid = fitted_grid(geometry)
    return grid._fit_whole() if grid else places(*geometry.lonlat())


def near_of(other: AnyPlaces, radius: float, pixels: int) -> Near | None:
    """`other`, if reading it may repay itself in culling an image of so many pixels."""
    is_cheap = hasattr(other, "window") or math.prod(other.shape) <= max(_MOST_FREELY_READ, pixels // 4)
    is_on_host = other.struct().lon.location == _binding.HOST
    return Near(other, radius) if pixels >= _FEWEST_CULLED and radius < math.inf and is_cheap and is_on_host else None


def _near_target(target: Geometry, radius: float, pixels: int) -> Near | None:
    """A target with far more pixels than the source would cost more to read than culling can save."""
    if pixels < _FEWEST_CULLED or math.prod(target.shape) > 2 * pixels:
        return None
    if grid := fitted_grid(target):
        with suppress(MemoryError):
            return near_of(grid._fit(), radius, pixels)
        return None
    return near_of(places(*target.lonlat()), radius, pixels)


class Culled(NamedTuple):
    """The places of a source that matter, and where they lie in it. A window of None is all of it."""

    places: AnyPlaces
    window: Window | None = None

    def cut(self, image: Any) -> Any:
        return image if self.window is None or image is None else image[(..., *self.window)]

    def renumber(self, indices: Any, width: int) -> None:
        """From flat positions in the window to those in the source, in place."""
        if self.window is not None:
            rows, columns = self.window
            skipped = indices // self.places.shape[1] * (width - self.places.shape[1])
            np.add(indices, skipped + (rows.start * width + columns.start), out=indices, where=indices >= 0)


def cull(source: Geometry, target: Geometry, radius: float, *, may_crop: bool) -> Culled:
    pixels = math.prod(source.shape)
    if grid := fitted_grid(source):
        fitted = grid._fit_whole(near=_near_target(target, radius, pixels), crop=may_crop)
        return Culled(fitted, None if fitted.shape == source.shape else fitted.window)
    lon, lat = source.lonlat()
    whole = places(lon, lat)
    may_crop = may_crop and len(whole.shape) == 2 and isinstance(lon, np.ndarray) and isinstance(lat, np.ndarray)
    near = _near_target(target, radius, pixels) if may_crop else None
    if near is None:
        return Culled(whole)
    found = _binding.Window()
    _call.run(lambda call: _binding.library.nmst_geo_overlap(whole.struct(), near.places.struct(), radius, call, found))
    window = slices_of(found)
    return (
        Culled(whole)
        if (found.rows, found.columns) == whole.shape
        else Culled(places(lon[window], lat[window]), window)
    )


def cull_round_corners(source: Geometry, target: Geometry, radius: float, *, may_crop: bool) -> Culled:
    """For bilinear, whose walks read pixels beyond the radius, and go on from one end of an axis at its other."""
    near = cull(source, target, 2 * radius, may_crop=True).window if may_crop else None
    if near is None:
        return Culled(whole_places(source))
    rows, columns = (
        slice(part.start - CORNER_MARGIN, part.stop + CORNER_MARGIN)
        if part.start >= CORNER_MARGIN and part.stop + CORNER_MARGIN <= size
        else slice(0, size)
        for part, size in zip(near, source.shape, strict=True)
    )
    grid, window = fitted_grid(source), (rows, columns)
    return Culled(grid._fit_whole(window) if grid else places(*(part[window] for part in source.lonlat())), window)
