"""A GeoTIFF, as the variables that a CF file would have: one for each band, on x, y and a grid mapping."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from ..geo._projection import Projection, read_crs
from .images import GRID_NAMES, filled
from .table import check_fits

_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_DIMS = ("y", "x")


def is_tiff(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in _MAGIC


def _names(file: Any) -> list[str]:
    """The bands' descriptions, if those tell them apart."""
    names = [re.sub(r"[^\w.-]+", "_", text or "").strip("_.-") for text in file.descriptions]
    are_usable = len({*names, *GRID_NAMES, "lon", "lat", ""}) == len(names) + len(GRID_NAMES) + 3
    return names if are_usable else [f"band_{number}" for number in file.indexes]


def _band(file: Any, number: int) -> tuple[Any, dict[str, Any]]:
    values = band = file.read(number, masked=True)
    attributes: dict[str, Any] = {"grid_mapping": "crs"}
    if np.ma.is_masked(values):
        values, attributes["_FillValue"] = filled(values, file.nodata)
    if (packing := (file.scales[number - 1], file.offsets[number - 1])) != (1, 0):
        attributes["scale_factor"], attributes["add_offset"] = packing
    if file.colorinterp[number - 1].name == "palette":  # classes, which must not be averaged
        attributes["flag_values"] = np.unique(np.ma.compressed(band))
    if units := file.units[number - 1]:
        attributes["units"] = units
    return np.ma.getdata(values), attributes


def _geolocation(file: Any, variable: Any) -> dict[str, Any]:
    if file.crs is None or file.transform.is_identity:
        held = "only ground control points" if file.gcps[0] else "no CRS, or no place in it"
        raise ValueError(f"it has {held}; give it a grid with gdalwarp, or with gdal_translate -a_srs -a_ullr")
    columns, rows, place = np.arange(file.width) + 0.5, np.arange(file.height) + 0.5, file.transform
    if place.b == place.d == 0:
        axes = {"x": variable("x", place.c + place.a * columns), "y": variable("y", place.f + place.e * rows)}
        return {**axes, "crs": variable((), 0, {"crs_wkt": file.crs.to_wkt()})}
    check_fits(2 * 8 * file.width * file.height)
    lon, lat = (across * columns + down * rows[:, None] + start for across, down, start in (place[:3], place[3:6]))
    Projection(read_crs(file.crs.to_wkt())).to_lonlat(lon, lat)
    return {
        "lon": variable(_DIMS, lon, {"units": "degrees_east"}),
        "lat": variable(_DIMS, lat, {"units": "degrees_north"}),
    }


def read_bands(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The variables, and the names of the bands in their order."""
    rasterio, variable = require("rasterio", "reading GeoTIFF"), require("xarray", "reading GeoTIFF").Variable
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
            with rasterio.open(path.resolve(), driver="GTiff") as file:
                variables, names = _geolocation(file, variable), _names(file)
                check_fits(file.width * file.height * sum(np.dtype(each).itemsize + 1 for each in file.dtypes))
                bands = {name: variable(_DIMS, *_band(file, number)) for number, name in enumerate(names, 1)}
    except rasterio.errors.RasterioError as error:
        raise ValueError(f"not a readable GeoTIFF: {error.__cause__ or error}") from None
    return bands | variables, names
