"""What a variable's name and attributes say about it. A variable is an xarray Variable or DataArray."""

import math
import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._extras import is_a, require
from ..._frames import as_numpy
from ..._warnings import warn

_WORDS = {"lon": "longitude", "lat": "latitude"}
_NAMES = {
    "lon": re.compile(r"(lon|longitude)s?|xlong(_[muvc])?|nav_lon|lon(cell|edge|vertex)"),
    "lat": re.compile(r"(lat|latitude)s?|xlat(_[muvc])?|nav_lat|lat(cell|edge|vertex)"),
}
_UNITS = {
    "lon": re.compile(r"deg(rees?)?(e|east|w|west|longitude)"),
    "lat": re.compile(r"deg(rees?)?(n|north|south|latitude)"),
}
_MAP_AXES = {
    "x": ("projection_x_coordinate", "projection_x_angular_coordinate", "grid_longitude"),
    "y": ("projection_y_coordinate", "projection_y_angular_coordinate", "grid_latitude"),
}
_AXIS_NAMES = {
    "x": re.compile(r"x[c0-9]?|rlon|easting|west_east|col(umn)?s?"),
    "y": re.compile(r"y[c0-9]?|rlat|northing|south_north|rows?"),
}
_TIMES = r"n?t|(\w+_|[nx]|num)?times?(_?\d+|_\w+)?|n?steps?|dates?|(\w+_)?(hour|day|month|year)s?|forecast_period"
_METRES = {"m": 1, "metre": 1, "meter": 1, "km": 1000, "kilometre": 1000, "kilometer": 1000}
_METRES_IN_FEET = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us_survey_foot": 1200 / 3937}
_RADIANS = {"rad": 1, "radian": 1, "microradian": 1e-6, "urad": 1e-6}


def is_labelled(value: Any) -> bool:
    return is_a(value, "xarray", "DataArray")


def is_dataset(value: Any) -> bool:
    return is_a(value, "xarray", "Dataset")


def as_labelled(value: Any) -> Any:
    """A Variable becomes a DataArray, as does a frame whose axes are named as a map's. Anything else stays as it is."""
    if is_a(value, "pandas", "DataFrame") and all(
        any(runs_along(axis.name, None, role) for axis in value.axes) for role in "xy"
    ):
        return require("xarray", "a frame with named axes").DataArray(as_numpy(value, "data"), value.axes)
    return sys.modules["xarray"].DataArray(value) if is_a(value, "xarray", "Variable") else value


def is_lazy(value: Any) -> bool:
    return bool(getattr(value, "chunks", None))


def text(variable: Any, key: str) -> str:
    """An attribute. xarray moves some into the encoding, and HDF-EOS capitalises them."""
    found = variable.attrs.get(key, variable.attrs.get(key.title(), variable.encoding.get(key)))
    return "" if found is None else (found.decode(errors="replace") if isinstance(found, bytes) else str(found)).strip()


def mapping_name(variable: Any) -> str:
    """Of its grid mapping. Among several, as in "wgs84: lat lon utm: x y", that of the map's axes."""
    first, *rest = re.split(r"([^\s:]+)\s*:", text(variable, "grid_mapping"))
    stated = zip(rest[::2], map(str.split, rest[1::2]), strict=True)
    on_map = (name for name, axes in stated if not any(is_named(each, "lon") for each in axes))
    return next(on_map, rest[0]) if rest else first.partition(" ")[0]


def word(axis: str) -> str:
    return _WORDS[axis]


def is_on_map(variable: Any) -> bool:
    """Whether it is an axis of a projection or of a rotated pole, even if it is called lon."""
    return text(variable, "standard_name") in _MAP_AXES["x"] + _MAP_AXES["y"]


def is_marked(variable: Any, axis: str) -> bool:
    """Whether its attributes make it a longitude ("lon") or a latitude ("lat")."""
    units = re.sub("[ _]", "", text(variable, "units").lower())
    names = text(variable, "standard_name"), text(variable, "long_name").lower()
    return _WORDS[axis] in names or bool(_UNITS[axis].fullmatch(units))


def is_hinted(name: Any, axis: str) -> bool:
    """As in lon_rho, cell_lat or TLAT; but also in lat_error, so it is too little to go by."""
    return bool(re.search(rf"(^.?|_)({axis}g?|{_WORDS[axis]})s?(_|$)", str(name).lower()))


def is_named(name: Any, axis: str) -> bool:
    return bool(_NAMES[axis].fullmatch(str(name).lower()))


def is_angle(name: Any, variable: Any, axis: str | None = None) -> bool:
    """Whether its name or its attributes make it a longitude ("lon"), a latitude ("lat"), or by default either."""
    return any(is_named(name, each) or is_marked(variable, each) for each in ([axis] if axis else _WORDS))


def runs_along(name: Any, variable: Any, role: str) -> bool:
    """Whether a dimension, with this coordinate or None, is a map's "x" or "y"."""
    axis = "lon" if role == "x" else "lat"
    if _AXIS_NAMES[role].fullmatch(str(name).lower()) or is_named(name, axis):
        return True
    return variable is not None and (
        text(variable, "axis").lower() == role
        or text(variable, "standard_name") in _MAP_AXES[role]
        or is_marked(variable, axis)
    )


def is_time(name: Any, variable: Any) -> bool:
    """Of a dimension, with this coordinate or None."""
    if re.fullmatch(_TIMES, str(name).lower()):
        return True
    return variable is not None and (
        variable.dtype.kind == "M" or text(variable, "axis") == "T" or " since " in text(variable, "units")
    )


def is_nameless(dim: Any) -> bool:
    """The NetCDF library invents these for plain HDF5, and gives axes of one length the same one."""
    return str(dim).startswith("phony_dim_")


def metres(variable: Any) -> float | None:
    """In its unit, if that is a length. The unit may have a factor, as in "0.3048 metre"."""
    found = re.fullmatch(r"(\d+(?:\.\d*)?(?:e-?\d+)?)? *([a-z_]+?)s?", text(variable, "units").lower())
    unit = found and (_METRES | _METRES_IN_FEET).get(found[2])
    return float(found[1] or 1) * unit if found and unit else None


def radians(variable: Any) -> float | None:
    """In its unit, if that is radians or a part of one."""
    return _RADIANS.get(text(variable, "units").lower().removesuffix("s"))


def as_degrees(values: Any, variable: Any, report: Callable[[str], object] = warn) -> Any:
    """A variable's values as degrees east or north. They are the same object if they were so already."""
    stated, unit = text(variable, "units"), radians(variable)
    if re.fullmatch(r"(?i)deg(rees?)?([ _]?(w|west|south)|[ _]s)", stated):
        report(f"angles in {stated} have their sign turned, unless some are negative already")
        return values * np.where((values < 0).any(), 1.0, -1.0)
    return values if unit is None else values.astype(float) * math.degrees(unit)


def _unpacked(variable: Any) -> Any:
    """Integers that still have their scale, as xarray leaves them under `mask_and_scale=False`."""
    if variable.dtype.kind not in "iu" or not {"scale_factor", "add_offset"} & variable.attrs.keys():
        return variable
    xarray = sys.modules["xarray"]
    stored = xarray.Dataset({"angles": (variable.dims, variable.data, variable.attrs)})
    decoded = xarray.decode_cf(stored, decode_coords=False)["angles"]
    unpacked = variable.copy(deep=False, data=decoded.data)
    unpacked.attrs = decoded.attrs
    return unpacked


def in_degrees(variable: Any) -> Any:
    variable = _unpacked(variable)
    if not text(variable, "units") or (values := as_degrees(stored := variable.data, variable)) is stored:
        return variable
    converted = variable.copy(data=values)
    converted.attrs["units"] = "degrees"
    return converted
