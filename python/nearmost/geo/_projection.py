"""Between a CRS and degrees east of Greenwich, through pyproj. The datum is never shifted."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _call
from .._extras import require

InThreads = Callable[[Callable[[slice], object], int, int], None]

_PIXELS_AT_ONCE = 1 << 16
# In these, longitude depends only on x, and latitude only on y.
_CYLINDRICAL = ("Equidistant Cylindrical", "Lambert Cylindrical Equal Area", "Mercator (", "Popular Visualisation")


def read_crs(crs: Any) -> Any:
    pyproj = require("pyproj", "a CRS")
    try:
        found = pyproj.CRS.from_user_input(crs)
    except pyproj.exceptions.CRSError as error:
        raise ValueError(f"crs is not understood: {error}") from None
    if not (found.is_projected or found.is_geographic):
        raise ValueError(f"crs must be projected or geographic, not a {found.type_name}")
    return found


@contextmanager
def threads() -> Iterator[InThreads]:
    """Gives `run(function, count, step)`, which calls `function` on slices that cover range(count).

    PROJ releases the GIL, but sets itself up again in each thread. So the threads last, and a lone slice needs none.
    """
    thread_count = _call.thread_count()
    pool = ThreadPoolExecutor(thread_count)

    def run(function: Callable[[slice], object], count: int, step: int) -> None:
        blocks = [slice(first, first + step) for first in range(0, count, step)]
        list((pool.map if min(len(blocks), thread_count) > 1 else map)(function, blocks))

    try:
        yield run
    finally:
        pool.shutdown(cancel_futures=True)


def in_threads(function: Callable[[slice], object], count: int, item_pixels: int = 1) -> None:
    with threads() as run:
        run(function, count, max(1, _PIXELS_AT_ONCE // max(item_pixels, 1)))


class Projection:
    def __init__(self, crs: Any) -> None:
        while crs.is_bound or crs.is_compound:
            crs = crs.source_crs if crs.is_bound else crs.sub_crs_list[0]
        base = crs
        while base.is_derived or base.is_projected:
            base = base.source_crs
        self.is_lonlat: bool = base is crs
        self.is_separable: bool = self.is_lonlat or (
            crs.source_crs == base and crs.coordinate_operation.method_name.startswith(_CYLINDRICAL)
        )
        pyproj = require("pyproj", "a CRS")
        try:
            self._transformer = pyproj.Transformer.from_crs(crs, base, always_xy=True)
        except pyproj.exceptions.ProjError as error:
            raise ValueError(f"PROJ cannot turn {crs.name} into longitudes and latitudes: {error}") from None
        self._degrees = round(math.degrees(base.axis_info[0].unit_conversion_factor), 12)
        meridian = base.prime_meridian
        self._meridian = meridian.longitude * round(math.degrees(meridian.unit_conversion_factor), 12)
        self.turn = self._turn(crs)

    def _turn(self, crs: Any) -> float:
        """The span of x that goes once round the globe, where x repeats; else 0."""
        if crs.is_geographic:
            return round(2 * math.pi / float(crs.axis_info[0].unit_conversion_factor), 9)
        if not self.is_separable:
            return 0.0
        steps = abs(np.diff(self.from_lonlat([0, 90, 180, 270], [0] * 4)[0]))
        return 4 * float(np.median(steps))  # one of the steps may cross the map's edge

    def to_lonlat(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> None:
        """In place, on contiguous arrays. What is off the globe becomes infinite."""
        x[...], y[...] = self._transformer.transform(x, y, inplace=True)
        if self._degrees != 1 or self._meridian:
            x *= self._degrees
            x += self._meridian
            y *= self._degrees
        if self.is_lonlat:
            np.fmod(x, 360, out=x)

    def from_lonlat(self, lon: Any, lat: Any) -> tuple[Any, Any]:
        x, y = (
            (np.asarray(lon, np.float64) - self._meridian) / self._degrees,
            np.asarray(lat, np.float64) / self._degrees,
        )
        x, y = self._transformer.transform(x, y, direction="INVERSE")
        return x, y
