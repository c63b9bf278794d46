"""A CF grid mapping and its two axes, as a geometry."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._extras import require
from .._grid import Grid
from .._projection import Projection, read_crs
from . import marks
from .axes import named_axis
from .layout import Layout
from .model import Geometry, of_arrays, of_grid, satellite_height

_WHOLE_CRS = ("crs_wkt", "spatial_ref")
_OTHER_SPELLINGS = ("proj4", "proj4text", "proj4_string", "proj4string", "proj4_params", "epsg_code")
_UNEVEN = 1e-6  # of a pixel, beyond what the axis's own type explains


def is_mapping(variable: Any) -> bool:
    """Satpy keeps a pyproj.CRS as the value of a coordinate."""
    if variable.dtype == object and not variable.ndim:
        return hasattr(variable.values.item(), "to_wkt")
    return any(key in variable.attrs for key in ("grid_mapping_name", *_WHOLE_CRS))


def stale_labels(data: Any) -> tuple[set[Any], set[str]]:
    """The coordinates and attributes of a DataArray that would put a resampled copy where the original lies."""
    mappings = {name for name, each in data.coords.items() if each.size == 1 and is_mapping(each.variable)}
    return mappings, {"grid_mapping", "coordinates", "area"}


def read_mapping(name: str, variable: Any, x: Any) -> Any:
    """A pyproj.CRS."""
    if not variable.attrs and is_mapping(variable):
        return read_crs(variable.values.item())
    pyproj, attributes = require("pyproj", "a grid mapping"), dict(variable.attrs)
    # CF gives these in the unit of the axes, and pyproj takes them for metres.
    for key in {"false_easting", "false_northing"} & set(attributes):
        attributes[key] = float(attributes[key]) * (marks.metres(x) or 1)
    try:
        return read_crs(pyproj.CRS.from_cf(attributes))
    except (pyproj.exceptions.CRSError, KeyError, TypeError, ValueError) as error:
        for key in (key for key in _OTHER_SPELLINGS if key in attributes):
            return read_crs(marks.text(variable, key))
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise ValueError(f"the grid mapping {name} is not understood: {cause}") from None


def in_units_of(crs: Any, name: Any, axis: Any, values: NDArray[Any]) -> NDArray[np.float64]:
    """The values of an axis, in the unit of its CRS."""
    values, unit = values.astype(float), crs.axis_info[0].unit_conversion_factor
    stated, height = marks.text(axis, "units"), satellite_height(crs)
    if crs.is_geographic:
        factor = marks.radians(axis) or (None if marks.metres(axis) else unit)
    elif height and (marks.radians(axis) or (stated in ("", "1") and not (abs(values) >= 1).any())):
        factor = (marks.radians(axis) or 1) * height
    elif height and stated.startswith("deg"):
        factor = math.radians(height)
    else:
        factor = marks.metres(axis) if stated else unit
    if factor is None:
        raise ValueError(f"the axis {name} is in {stated}, which does not suit its grid mapping, {crs.name}")
    return np.asarray(values if math.isclose(factor, unit, rel_tol=1e-12) else values * (factor / unit))


def even_edges(centres: NDArray[np.float64], dtype: Any) -> tuple[float, float] | None:
    """The outer ones, if the centres are evenly spaced."""
    if len(centres) < 2 or centres[0] == centres[-1]:
        return None
    even, step = np.linspace(centres[0], centres[-1], len(centres), retstep=True)
    rounding = 4 * np.finfo(dtype).eps * abs(centres).max() if dtype.kind == "f" else 0
    is_even = abs(even - centres).max() <= _UNEVEN * abs(step) + rounding
    return (centres[0] - step / 2, centres[-1] + step / 2) if is_even else None


def of_mapping(crs: Any, y: Any, x: Any) -> Geometry:
    """A Grid if the axes, which are xarray variables, are evenly spaced."""
    rows, columns = (in_units_of(crs, axis.dims[0], axis, axis.values) for axis in (y, x))
    down, across = even_edges(rows, y.dtype), even_edges(columns, x.dtype)
    if down and across:
        found = of_grid(Grid(crs, (across[0], down[1], across[1], down[0]), (y.size, x.size)), is_source=True)
    else:
        lon, lat = np.meshgrid(columns, rows)
        Projection(crs).to_lonlat(lon, lat)
        found = of_arrays(lon, lat)
    axes = (named_axis(axis.dims[0], axis.size, axis)._replace(role=role) for axis, role in ((y, "y"), (x, "x")))
    layout = Layout(tuple(axes), found.layout.probes)
    return Geometry(found.positions, layout, {axis.dims[0]: axis for axis in (y, x)})
