"""The grid and radius of `nearmost resample`: from its flags, from an area, or worked out from the swath."""

import argparse
import difflib
import io
import math
from typing import Any

from .. import geo
from .._extras import require
from .._room import host_shortfall
from ..geo._geometry import geometry
from ..geo._projection import read_crs
from .footprint import Footprint, bounds_of
from .granules import Footprints
from .messages import say

_FINEST = 1e-12
_MOST_PIXELS = 2**33
_PIXEL_BYTES = 5  # a float32 and its mask


def _from_file(options: argparse.Namespace) -> Any:
    config, content = require("pyresample.area_config", "reading an area file"), options.area.read_bytes()
    if not content.strip():
        raise ValueError(f"{options.area}: the file is empty")
    is_yaml = b"REGION" not in content  # which begins an area in the older format
    try:
        if is_yaml:  # pyresample would take broken YAML for that format, and find nothing in it
            require("yaml", "reading an area file").safe_load(content)
        # Given a name, it would read the file in the locale's encoding.
        source = io.BytesIO(content) if is_yaml else str(options.area)
        areas = config.parse_area_file(source, *filter(None, [options.area_id]))
    except config.AreaNotFound:
        raise ValueError(f"{options.area}: it has no area {options.area_id}; see --area-id") from None
    except Exception as error:  # pyresample lets through whatever its parsers raise
        raise ValueError(f"{options.area}: {type(error).__name__}: {error}") from None
    if not areas:
        raise ValueError(f"{options.area}: it defines no area, in pyresample's YAML or its older format")
    if len(areas) != 1:
        raise ValueError(f"{options.area}: choose an area with --area-id: {', '.join(a.area_id for a in areas)}")
    return areas[0]


def _from_satpy(name: str) -> Any:
    """Among its own areas, and those of the user's SATPY_CONFIG_PATH."""
    satpy, areas = (
        require("satpy.area", f"{name} is no file, and finding an area by its name"),
        require("pyresample.area_config", "an area"),
    )
    try:
        return satpy.get_area_def(name)
    except areas.AreaNotFound:
        close = difflib.get_close_matches(name, [each.area_id for each in areas.parse_area_file(satpy.get_area_file())])
        hint = f"; the closest are {', '.join(close)}" * bool(close)
        raise ValueError(f"{name} is neither a file nor one of Satpy's areas{hint}") from None


def _area(options: argparse.Namespace, footprint: Footprint | Footprints) -> geo.Grid:
    is_name = not (options.area.is_file() or options.area.suffix or options.area.parent.name or options.area_id)
    area = _from_satpy(str(options.area)) if is_name else _from_file(options)
    if hasattr(area, "freeze"):
        if not (options.resolution or area.resolution or all(area.shape)):
            raise ValueError(f"{options.area}: the area {area.area_id} has no resolution; give --resolution")
        swath = footprint.as_swath()
        try:
            area = area.freeze(swath, resolution=options.resolution)
        except Exception as error:
            raise ValueError(f"{options.area}: pyresample cannot fit {area.area_id} to this swath: {error}") from None
    elif options.resolution:
        raise ValueError(f"{options.area}: the area {area.area_id} is fixed, so --resolution does not apply")
    grid = geometry(area, "the area").positions
    assert isinstance(grid, geo.Grid)
    return grid


def _check_size(crs: Any, rows: int, columns: int) -> None:
    cure = f"give an --extent, or a coarser --resolution (in {crs.axis_info[0].unit_name})"
    if rows * columns > _MOST_PIXELS:
        raise ValueError(f"the grid would be {rows} × {columns}; {cure}")
    if reason := host_shortfall(rows * columns * _PIXEL_BYTES):
        raise MemoryError(f"the grid would be {rows} × {columns}, and {reason}; {cure}")


def _count(span: float, size: float) -> int:
    return max(1, math.ceil(round(span / size, 6)))


def _covering(low: float, high: float, size: float, limit: float, reach: float) -> tuple[float, float, int]:
    """The edges and the count of whole pixels over low to high. Within `reach` of ±limit, they end exactly there."""
    is_low, is_high = low - reach <= -limit, limit <= high + reach and high <= limit
    if is_low and is_high:
        return -limit, limit, max(1, round(2 * limit / size))
    start, end = math.floor(low / size) * size, math.ceil(high / size) * size
    if is_low:
        count = _count(high + limit, size)
        return -limit, count * size - limit, count
    count = _count(limit - low if is_high else end - start, size)
    end = limit if is_high else start + count * size
    return end - count * size, end, count


def _around(crs: Any, footprint: Footprint | Footprints, size: float) -> geo.Grid:
    left, bottom, right, top = bounds_of(footprint.outlines(crs), crs)
    half_turn, reach = math.inf, 0.0
    if crs.is_geographic:
        unit = crs.axis_info[0].unit_conversion_factor
        half_turn, reach = round(math.pi / unit, 9), size
        # A source's pixels reach beyond their centres. Only a wide one can end near a pole or go round the globe.
        if right - left > half_turn:
            reach = max(size, 1.5 * footprint.radius / geo.EARTH_RADIUS / unit)
    is_round = left - reach <= -half_turn and right + reach >= half_turn
    left, right, columns = _covering(left, right, size, half_turn if is_round else math.inf, reach)
    width = (right - left) / columns if is_round else size
    bottom, top, rows = _covering(bottom, top, width, half_turn / 2, reach / 2 if is_round else size)
    _check_size(crs, rows, columns)
    sizes = (right - left) / columns, (top - bottom) / rows
    if not all(math.isclose(each, size, rel_tol=1e-6) for each in sizes):
        say(f"resolution: {sizes[0]:.6g} by {sizes[1]:.6g}, so that whole pixels span the globe")
    return geo.Grid(crs, (left, bottom, right, top), (rows, columns))


def choose_grid(options: argparse.Namespace, footprint: Footprint | Footprints) -> geo.Grid:
    if options.resolution is not None and not _FINEST < options.resolution < math.inf:
        raise ValueError(f"--resolution must be finite and more than {_FINEST:g}, not {options.resolution:g}")
    if options.area:
        return _area(options, footprint)
    crs = read_crs(options.crs)
    size = options.resolution
    if size is None:
        metres = crs.axis_info[0].unit_conversion_factor * (geo.EARTH_RADIUS if crs.is_geographic else 1)
        size = float(f"{footprint.spacing / metres:.2g}")
    if not options.extent:
        return _around(crs, footprint, size)
    left, bottom, right, top = options.extent
    if not (left < right and bottom < top and max(map(abs, options.extent)) < 1 / _FINEST):
        raise ValueError("--extent must be XMIN YMIN XMAX YMAX, each minimum below its maximum")
    # Pixels keep their size, so a given extent may grow to the right and downward.
    rows, columns = _count(top - bottom, size), _count(right - left, size)
    _check_size(crs, rows, columns)
    return geo.Grid(crs, (left, top - rows * size, left + columns * size, top), (rows, columns))
