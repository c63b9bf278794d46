"""The grid and radius of `nearmost resample`: from its flags, from an area file, or worked out from the swath."""

import argparse
import math
from functools import cached_property
from typing import Any

import numpy as np

from .. import geo
from .._extras import require
from ..geo._geometry import geometry
from ..geo._projection import Projection, in_threads, read_crs

_SAMPLE = 4096
_RING = 8  # the pixels around one, on a square grid
_FINEST = 1e-12
_MOST_PIXELS = 2**33


class Footprint:
    """The source pixels that have a position."""

    def __init__(self, lon: Any, lat: Any, device: str) -> None:
        valid = (lon >= -360) & (lon <= 360) & (lat >= -90) & (lat <= 90)
        if not valid.any():
            seen = f"; they run up to {np.nanmax(lon):g} and {np.nanmax(lat):g}" if np.isfinite(lon + lat).any() else ""
            raise ValueError(f"no pixel has a position: longitudes and latitudes must be in degrees{seen}")
        self.lon, self.lat = lon[valid], lat[valid]
        self._whole = lon, lat, valid
        self._device = device

    @cached_property
    def _ring_distances(self) -> Any:
        """For a sample of pixels, the distance to the farthest of the nearest few."""
        sample = np.linspace(0, len(self.lon) - 1, _SAMPLE).astype(int)
        index = geo.Index(self.lon, self.lat, device=self._device)
        distances = index.query(self.lon[sample], self.lat[sample], min(_RING + 1, len(self.lon))).distances[:, -1]
        if not distances.any():
            raise ValueError("the pixels' spacing cannot be worked out; give --resolution and --radius")
        return distances[distances > 0]

    @property
    def spacing(self) -> float:
        return float(np.median(self._ring_distances)) / math.sqrt(2)

    @property
    def radius(self) -> float:
        """About one pixel, where pixels are largest: enough to leave no holes."""
        return float(f"{0.75 * np.percentile(self._ring_distances, 98):.2g}")

    def as_swath(self) -> Any:
        lon, lat, valid = self._whole
        lon, lat = np.where(valid, (lon + 180) % 360 - 180, np.nan), np.where(valid, lat, np.nan)
        return require("pyresample", "an area").SwathDefinition(lon, lat)

    def bounds(self, crs: Any) -> tuple[float, float, float, float]:
        projection = Projection(crs)
        boxes = []

        def enclose(block: slice) -> None:
            x, y = projection.from_lonlat(self.lon[block], self.lat[block])
            seen = np.isfinite(x) & np.isfinite(y)
            if seen.any():
                turn = 2 * math.pi / crs.axis_info[0].unit_conversion_factor if crs.is_geographic else 0
                x, y = x[seen], y[seen]
                choices = [(x + turn / 2) % turn - turn / 2, x % turn] if turn else [x]
                boxes.append([(each.min(), y.min(), each.max(), y.max()) for each in choices])

        in_threads(enclose, len(self.lon))
        if not boxes:
            raise ValueError("no pixel of the swath can be shown in this CRS")
        # Across the date line, longitudes from 0 to 360 give a much narrower box.
        lows, highs = np.min(boxes, axis=0), np.max(boxes, axis=0)
        widths = highs[:, 2] - lows[:, 0]
        choice = -1 if widths[-1] < 0.9 * widths[0] else 0
        return lows[choice, 0], lows[choice, 1], highs[choice, 2], highs[choice, 3]


def _area(options: argparse.Namespace, footprint: Footprint) -> geo.Grid:
    parse = require("pyresample.area_config", "reading an area file").parse_area_file
    options.area.open().close()
    try:
        areas = parse(str(options.area), *filter(None, [options.area_id]))
    except Exception as error:  # pyresample lets through whatever its parsers raise
        raise ValueError(f"{options.area}: {type(error).__name__}: {error}") from None
    if len(areas) != 1:
        raise ValueError(f"{options.area}: choose an area with --area-id: {', '.join(a.area_id for a in areas)}")
    area = areas[0]
    if hasattr(area, "freeze"):
        if not (options.resolution or area.resolution or all(area.shape)):
            raise ValueError(f"{options.area}: the area {area.area_id} has no resolution; give --resolution")
        try:
            area = area.freeze(footprint.as_swath(), resolution=options.resolution)
        except Exception as error:
            raise ValueError(f"{options.area}: pyresample cannot fit {area.area_id} to this swath: {error}") from None
    elif options.resolution:
        raise ValueError(f"{options.area}: the area {area.area_id} is fixed, so --resolution does not apply")
    grid = geometry(area, "the area").positions
    assert isinstance(grid, geo.Grid)
    return grid


def choose_grid(options: argparse.Namespace, footprint: Footprint) -> geo.Grid:
    if options.resolution is not None and not _FINEST < options.resolution < math.inf:
        raise ValueError(f"--resolution must be finite and more than {_FINEST:g}, not {options.resolution:g}")
    if options.area:
        return _area(options, footprint)
    crs = read_crs(options.crs)
    size = options.resolution
    if size is None:
        metres = crs.axis_info[0].unit_conversion_factor * (geo.EARTH_RADIUS if crs.is_geographic else 1)
        size = float(f"{footprint.spacing / metres:.2g}")
    if options.extent:
        left, bottom, right, top = options.extent
        if not (left < right and bottom < top and max(map(abs, options.extent)) < 1 / _FINEST):
            raise ValueError("--extent must be XMIN YMIN XMAX YMAX, each minimum below its maximum")
    else:
        bounds = footprint.bounds(crs)
        left, bottom = (math.floor(edge / size) * size for edge in bounds[:2])
        right, top = (math.ceil(edge / size) * size for edge in bounds[2:])
    # Pixels keep their size, so a given extent may grow to the right and downward.
    rows, columns = (max(1, math.ceil(round(span / size, 6))) for span in (top - bottom, right - left))
    if rows * columns > _MOST_PIXELS:
        units = crs.axis_info[0].unit_name
        raise ValueError(
            f"the grid would be {rows} × {columns}; give an --extent, or a coarser --resolution (in {units})"
        )
    return geo.Grid(crs, (left, top - rows * size, left + columns * size, top), (rows, columns))
