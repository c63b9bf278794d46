"""Reads a `source` or a `target` argument."""

from typing import Any

import numpy as np

from ..._extras import is_a
from ..._labels import row_labels
from ..._warnings import warn
from .._grid import Grid
from . import marks, orientation
from .axes import alike
from .cf import Unlocated, locate
from .model import Geometry, of_arrays, of_grid, of_labelled, repeats

_KINDS = "a (lon, lat) pair, a Grid, a pyresample area or swath, or a DataArray or Dataset with its geolocation"


def _check_marks(lon: Any, lat: Any) -> None:
    for part, name in ((lon, "lon"), (lat, "lat")):
        if marks.is_labelled(part) and (marks.is_on_map(part) or (marks.metres(part) and part.name in part.dims)):
            raise ValueError(
                f"{name} is {part.name}, an axis of a map and not of the globe; "
                "give the Dataset that holds its grid mapping, or a Grid"
            )

    def says(part: Any, axis: str) -> bool:
        if marks.is_labelled(part):
            return marks.is_angle(part.name, part, axis)
        return is_a(part, "pandas", "Series") and marks.is_named(part.name, axis)

    if says(lon, "lat") and says(lat, "lon") and not (says(lon, "lon") or says(lat, "lat")):
        raise ValueError("the first array is labelled as latitudes and the second as longitudes; give (lon, lat)")


def paired(lon: Any, lat: Any) -> tuple[Any, Any]:
    """Longitudes and latitudes in degrees, pixel for pixel. DataArrays stay so, and two axes become a mesh."""
    lon, lat = marks.as_labelled(lon), marks.as_labelled(lat)
    _check_marks(lon, lat)
    if not (marks.is_labelled(lon) or marks.is_labelled(lat)):
        return lon, lat
    lon, lat = alike(
        [marks.in_degrees(part) if marks.is_labelled(part) else part for part in (lon, lat)], ["lon", "lat"]
    )
    return lon, lat


def _are_granules(parts: Any) -> bool:
    """Whether a list or a tuple holds whole sources, where it should hold longitudes and latitudes."""

    def is_granule(part: Any) -> bool:
        if isinstance(part, tuple | list):
            is_pair = len(part) == 2 and all(getattr(each, "ndim", 0) for each in part)
            # A tuple of two lists may well be the rows of the longitudes and of the latitudes.
            return is_pair and (isinstance(part, tuple) or isinstance(parts, list) or part[0].ndim > 1)
        return isinstance(part, Grid) or marks.is_dataset(part) or hasattr(part, "get_lonlats")

    def is_image(part: Any) -> bool:
        if not marks.is_labelled(part) or part.name is None:
            return False
        is_angle = any(axis in str(part.name).lower() or marks.is_marked(part, axis) for axis in ("lon", "lat"))
        return not is_angle and ("area" in part.attrs or orientation.has_own_places(part))

    return any(map(is_granule, parts[:2])) or (len(parts) > 1 and all(map(is_image, parts[:2])))


def _of_pair(lon: Any, lat: Any, data: Any = None, *, has_steps: bool) -> Geometry:
    lon, lat = paired(lon, lat)
    labelled = [part for part in (lon, lat) if marks.is_labelled(part)]
    if labelled and np.shape(lon) == np.shape(lat):
        lon, lat = (part if marks.is_labelled(part) else labelled[0].copy(deep=False, data=part) for part in (lon, lat))
        if has_steps and marks.is_labelled(data):
            # One step of geolocation serves every step of the data.
            single = {dim: 0 for dim in lon.dims[:-2] if lon.sizes[dim] == 1 != data.sizes.get(dim)}
            lon, lat = lon.isel(single, drop=True), lat.isel(single, drop=True)
        return of_labelled(lon, lat, has_steps=has_steps)
    if has_steps and getattr(lon, "ndim", 0) > 2 and lon.shape == np.shape(lat) and repeats([lon, lat], 0):
        warn(
            "the source repeats its positions along its first axis, so only the first step of the data will show; "
            "give (lon[0], lat[0]) to resample each step"
        )
    found, rows = of_arrays(lon, lat), row_labels(lon) if getattr(lon, "ndim", 0) == 1 else None
    return found if rows is None else found._replace(layout=found.layout._replace(rows=np.asarray(rows)))


def _of_xarray(value: Any, name: str, data: Any) -> Geometry:
    if marks.is_labelled(value) and hasattr(value.attrs.get("area"), "get_lonlats"):
        return _of_area(value.attrs["area"], name)
    variables = {
        str(key): each
        for key, each in (value.coords.variables if marks.is_labelled(value) else value.variables).items()
    }
    subject = value if marks.is_labelled(value) else None
    if subject is None and marks.is_labelled(data):
        shared = [dim for dim, size in data.sizes.items() if value.sizes.get(dim) == size]
        subject = data if len(shared) >= min(data.ndim, 2) else None
    try:
        return locate(variables, subject, f"the {name}", is_source=name == "source")
    except Unlocated as error:
        raise ValueError(f"{error}; give the Dataset that holds it, a (lon, lat) pair, or a Grid") from None


def _of_area(value: Any, name: str) -> Geometry:
    if hasattr(value, "area_extent") and hasattr(value, "crs"):
        if value.area_extent is None or None in value.shape or hasattr(value, "freeze"):
            raise ValueError(f"{name} is a dynamic area; freeze it first")
        return of_grid(Grid(value.crs, value.area_extent, value.shape), is_source=name == "source")
    lon, lat = (value.lons, value.lats) if getattr(value, "lons", None) is not None else value.get_lonlats()
    return _of_pair(lon, lat, has_steps=False)  # every axis of a swath counts pixels


def geometry(value: Any, name: str, data: Any = None) -> Geometry:
    """`name` is "source" or "target". Of a Dataset with several grids, that of `data` is meant."""
    if isinstance(value, Geometry):
        return value
    if isinstance(value, Grid):
        return of_grid(value, is_source=name == "source")
    if isinstance(value, tuple | list):
        if _are_granules(value):
            raise TypeError(f"{name} is a list of granules, but must be {_KINDS}; resample them one at a time")
        if len(value) == 2:
            return _of_pair(value[0], value[1], data, has_steps=name == "source")
    elif marks.is_labelled(value) or marks.is_dataset(value):
        return _of_xarray(value, name, data)
    elif any(hasattr(value, key) for key in ("lons", "get_lonlats")) or {"area_extent", "crs"} <= set(dir(value)):
        return _of_area(value, name)
    raise TypeError(f"{name} must be {_KINDS}, not {type(value).__name__}")
