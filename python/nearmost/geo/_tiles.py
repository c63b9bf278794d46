"""A source's or a target's places, whole or a tile at a time."""

import math
from collections.abc import Callable

from .. import _call
from ._geometry import Geometry
from ._grid import Grid
from ._places import Places, places

_MOST_TILE_PIXELS = 1 << 23
_TILE_PIXEL_BYTES = 16
_TILE_SHARE = 4  # of the memory limit


def for_each_tile(geometry: Geometry, function: Callable[[int, int, Places], object]) -> None:
    """Call `function(first, count, places)` on stretches of flat positions that cover the geometry.

    A Grid is projected a few rows at a time, so its places never exist all at once.
    """
    given = geometry.positions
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
