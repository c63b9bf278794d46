"""Sources and targets: a (lon, lat) pair, a Grid, or a pyresample area or swath."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _call
from ._grid import Grid
from ._places import Places, places

Geometry = Grid | tuple[Any, Any]

_MOST_TILE_PIXELS = 1 << 23
_TILE_PIXEL_BYTES = 16
_TILE_SHARE = 4  # of the memory limit


def geometry(value: Any, name: str) -> Geometry:
    if isinstance(value, Grid):
        return value
    if isinstance(value, tuple | list) and len(value) == 2:
        return value[0], value[1]
    if hasattr(value, "area_extent") and hasattr(value, "crs"):
        if value.area_extent is None or None in value.shape or hasattr(value, "freeze"):
            raise ValueError(f"{name} is a dynamic area; freeze it first")
        return Grid(value.crs, value.area_extent, value.shape)
    if getattr(value, "lons", None) is not None:
        return value.lons, value.lats
    if hasattr(value, "get_lonlats"):
        lon, lat = value.get_lonlats()
        return lon, lat
    raise TypeError(
        f"{name} must be a (lon, lat) pair, a Grid, or a pyresample area or swath, not {type(value).__name__}"
    )


def shape_of(given: Geometry) -> tuple[int, ...]:
    return given.shape if isinstance(given, Grid) else tuple(np.shape(given[0]))


def lonlat_of(given: Geometry) -> tuple[Any, Any]:
    return given.lonlat() if isinstance(given, Grid) else given


def for_each_tile(given: Geometry, function: Callable[[int, int, Places], object]) -> None:
    """Call `function(first, count, places)` on stretches of flat positions that cover the geometry.

    A Grid is projected a few rows at a time, so its places never exist all at once.
    """
    if not isinstance(given, Grid):
        whole = places(*given)
        function(0, math.prod(whole.shape), whole)
        return
    rows, columns = given.shape
    limit = _call.memory_limit()
    pixels = min(_MOST_TILE_PIXELS, limit // _TILE_SHARE // _TILE_PIXEL_BYTES) if limit else _MOST_TILE_PIXELS
    step = max(1, pixels // columns)
    # Two tiles are never alive together, and the library gets the rest of the limit.
    rest = limit and limit - step * columns * _TILE_PIXEL_BYTES
    if rest is not None and rest < 1:
        raise MemoryError(f"the memory limit is too low: one row of the grid needs {columns * _TILE_PIXEL_BYTES} bytes")
    for first in range(0, rows, step):
        window = slice(first, min(first + step, rows))
        with _call.limits(memory=rest), _call.part_of_work(first * columns, rows * columns):
            function(first * columns, (window.stop - first) * columns, places(*given.lonlat(window)))
