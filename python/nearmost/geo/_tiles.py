"""A target's places, whole or a band of rows at a time."""

import math
from collections.abc import Callable

from .. import _call
from ._culling import fitted_grid, near_of
from ._fitted import AnyPlaces
from ._geometry import Geometry
from ._places import places

EachTile = Callable[[int, int, AnyPlaces], object]

_FIT_DIVISOR = 2  # of the memory limit


def for_each_tile(target: Geometry, source: AnyPlaces, radius: float, function: EachTile) -> None:
    """Call `function(first, count, places)` on stretches of flat positions that cover the target.

    A projected Grid has no positions far from the source. It comes in bands only if its fit exceeds the memory limit.
    """
    grid = fitted_grid(target)
    if grid is None:
        whole = places(*target.lonlat())
        function(0, math.prod(whole.shape), whole)
        return
    rows, columns = grid.shape
    limit = _call.memory_limit()
    for_fit = limit and max(1, limit // _FIT_DIVISOR)
    near = near_of(source, radius, rows * columns)
    first, step = 0, rows
    while first < rows:
        band = slice(first, min(first + step, rows))
        try:
            with _call.limits(memory=for_fit):
                fitted = grid._fit((band, slice(0, columns)), near)
        except MemoryError:
            if step == 1 and near is None:
                raise
            step, near = (rows, None) if step == 1 else (-(-step // 2), near)
            continue
        with _call.limits(memory=for_fit), _call.part_of_work(first * columns, rows * columns):
            function(first * columns, math.prod(fitted.shape), fitted)
        first = band.stop
        del fitted  # or two bands would be alive together
