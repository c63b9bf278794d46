"""A target, with the coordinates that a result on it gets."""

from typing import Any

import numpy as np
import xarray

from .._extras import is_a
from ..geo._cells import even_grid
from ..geo._geometry import Geometry, geometry, is_labelled, marks
from ..geo._grid import Grid
from ..geo._labels import axis_attributes, mapping_attributes

_MAPPING = "spatial_ref"  # where rioxarray looks, even after arithmetic has dropped the attribute that names it
_ANGLES = {
    "lon": {"standard_name": "longitude", "units": "degrees_east"},
    "lat": {"standard_name": "latitude", "units": "degrees_north"},
}


def _mapping(grid: Grid) -> Any:
    (left, bottom, right, top), (rows, columns) = grid.extent, grid.shape
    transform = left, (right - left) / columns, 0, top, 0, (bottom - top) / rows  # which one row or column needs
    return xarray.Variable((), np.int32(0), {**mapping_attributes(grid), "GeoTransform": " ".join(map(str, transform))})


def _labels(given: Any, dims: tuple[Any, ...]) -> dict[Any, Any]:
    """Its coordinates along the target's dimensions, and the names of stations."""
    names = [*given.coords]
    if marks.is_dataset(given):
        names += [name for name, each in given.data_vars.items() if each.dtype.kind in "SUO" or "cf_role" in each.attrs]
    return {name: given[name].variable for name in names if given[name].dims and set(given[name].dims) <= set(dims)}


def _of_pair(pair: Any, found: Geometry) -> dict[Any, Any]:
    coordinates: dict[Any, Any] = {}
    for part, values, (name, attributes) in zip(pair, found.lonlat(), _ANGLES.items(), strict=True):
        own = _labels(part, found.dims) if is_labelled(part) else {}
        if not (is_labelled(part) and part.name in own):
            own[name] = xarray.Variable(found.dims, values, attributes)
        coordinates |= own
    if found.layout.rows is not None:
        coordinates[found.dims[0]] = xarray.Variable(found.dims, found.layout.rows)
    return coordinates


def read_target(target: Any) -> Geometry:
    target = xarray.Dataset.from_dataframe(target) if is_a(target, "pandas", "DataFrame") else target
    found = geometry(target, "target")
    is_xarray = (is_labelled(target) or marks.is_dataset(target)) and "area" not in target.attrs
    if is_xarray:
        coordinates = {**_labels(target, found.dims), **found.coordinates}
    elif isinstance(found.positions, Grid):
        coordinates = {
            name: xarray.Variable(name, found.coordinates[name], attributes, {"_FillValue": None})
            for name, attributes in axis_attributes(found.positions).items()
        }
    else:
        coordinates = {
            **_of_pair(target if isinstance(target, tuple | list) else (None, None), found),
            **found.coordinates,
        }
    has_axes = all(dim in coordinates for dim in found.dims)
    grid = found.positions if isinstance(found.positions, Grid) else even_grid(found) if has_axes else None
    if grid is None or found.mapping_name:
        return found._replace(coordinates=coordinates)
    return found._replace(coordinates={**coordinates, _MAPPING: _mapping(grid)}, mapping_name=_MAPPING)
