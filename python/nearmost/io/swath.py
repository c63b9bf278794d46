"""Variables and their geolocation, from NetCDF and HDF5, through xarray."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._extras import require
from .cf import decode
from .images import Layer

_KEPT_ATTRIBUTES = ("standard_name", "long_name", "units", "flag_values", "flag_masks", "flag_meanings", "comment")
# Times are copied to the output as they are stored.
_UNDECODED = {"decode_times": False, "decode_timedelta": False, "decode_coords": False}
_AXES = {"lon": ("longitude", "e"), "lat": ("latitude", "n")}


class Swath(NamedTuple):
    lon: Any
    lat: Any
    layers: list[Layer]  # with the source's axes last


def _find(variables: Mapping[str, Any], name: str) -> str:
    """The full path of a variable, which may be named without its group."""
    name = name.strip("/")
    paths = [name] if name in variables else [path for path in variables if path.endswith(f"/{name}")]
    if len(paths) != 1:
        problem = "several variables are" if paths else "no variable is"
        raise ValueError(f"{problem} named {name}; choose from {', '.join(paths or variables)}")
    return paths[0]


def _evidence(path: str, variable: Any, axis: str, data_path: str, data: Any) -> tuple[bool, ...] | None:
    """How surely this is the data's longitude or latitude; None if it is not one at all."""
    word, letter = _AXES[axis]
    group, _, name = path.rpartition("/")
    units = str(variable.attrs.get("units", "")).lower().replace("_", "").replace("degrees", "degree")
    is_marked = variable.attrs.get("standard_name") == word or units in (
        f"degree{letter}",
        "degreeeast" if axis == "lon" else "degreenorth",
    )
    fits = set(variable.dims) <= set(data.dims) or data.shape[-variable.ndim :] == variable.shape
    if not (variable.ndim and fits and (is_marked or name.lower() in (axis, word, f"{axis}s", f"{word}s"))):
        return None
    is_listed = name in [listed.rpartition("/")[2] for listed in str(data.attrs.get("coordinates", "")).split()]
    return is_listed, group == data_path.rpartition("/")[0], variable.ndim > 1, is_marked


def _locate(variables: Mapping[str, Any], axis: str, data_path: str) -> str:
    ranks = {path: _evidence(path, each, axis, data_path, variables[data_path]) for path, each in variables.items()}
    best = max(filter(None, ranks.values()), default=None)
    paths = [path for path, rank in ranks.items() if rank and rank == best]
    if len(paths) != 1:
        problem = f"could be {' or '.join(paths)}" if paths else "was not found"
        raise ValueError(f"the {_AXES[axis][0]} of {data_path} {problem}; name it with --{axis}")
    return paths[0]


def _decode(path: str, raw: Any) -> Any:
    try:
        return decode(raw.values, raw.attrs)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def _degrees(path: str, raw: Any) -> Any:
    values = _decode(path, raw)
    return raw.copy(data=values.astype(np.result_type(np.float32, values)).filled(np.nan))


def _geolocation(variables: Mapping[str, Any], paths: Sequence[str]) -> tuple[Any, Any]:
    lon, lat = (_degrees(path, variables[path]) for path in paths)
    for path, part in zip(paths, (lon, lat), strict=True):
        if str(part.attrs.get("units", "")).lower().startswith("rad"):
            raise ValueError(f"{path} is in radians, but degrees are needed")
    if lon.dims != lat.dims and (lon.ndim == 1 or set(lon.dims) == set(lat.dims)):
        sizes = {**lat.sizes, **lon.sizes}
        lon, lat = lon.set_dims(sizes), lat.set_dims(sizes)
    # Geolocation with a time axis of one step serves every step.
    single = {dim: 0 for dim in lon.dims[:-2] if lon.sizes[dim] == 1}
    return lon.isel(single), lat.isel(single, missing_dims="ignore")


def _layer(variables: Mapping[str, Any], path: str, lon: Any) -> Layer:
    data = variables[path]
    if set(lon.dims) <= set(data.dims):
        data = data.transpose(..., *lon.dims)
    if data.shape[-lon.ndim :] != lon.shape:
        raise ValueError(f"{path} has shape {data.shape}, but its geolocation has shape {lon.shape}")
    if data.size == 0:
        raise ValueError(f"{path} is empty: its shape is {data.shape}")
    dims = data.dims[: -lon.ndim]
    group, _, name = path.rpartition("/")
    found = {dim: variables.get(f"{group}/{dim}", variables.get(dim)) for dim in dims}
    coordinates = {dim: each.load() for dim, each in found.items() if each is not None and each.dims == (dim,)}
    attributes = {key: data.attrs[key] for key in _KEPT_ATTRIBUTES if key in data.attrs}
    return Layer(name, _decode(path, data), dims, coordinates, attributes)


def _read(groups: Mapping[str, Any], names: Sequence[str], given: Mapping[str, str | None]) -> Swath:
    variables = {
        f"{group}/{name}".strip("/"): variable
        for group, dataset in groups.items()
        for name, variable in dataset.variables.items()
    }
    paths = list(dict.fromkeys(_find(variables, name) for name in names))
    located = {
        tuple(_find(variables, name) if name else _locate(variables, axis, path) for axis, name in given.items())
        for path in paths
    }
    if len(located) > 1 or len({path.rpartition("/")[2] for path in paths}) < len(paths):
        raise ValueError("the variables differ in geolocation or share a name; resample them one at a time")
    lon, lat = _geolocation(variables, located.pop())
    return Swath(lon.values, lat.values, [_layer(variables, path, lon) for path in paths])


def read_swath(path: Path, names: Sequence[str], lon: str | None = None, lat: str | None = None) -> Swath:
    xarray = require("xarray", "reading a swath")
    require("netCDF4", "reading a swath")
    path.open("rb").close()
    try:
        groups = xarray.open_groups(path.resolve(), engine="netcdf4", mask_and_scale=False, **_UNDECODED)
    except (OSError, ValueError, RuntimeError) as error:
        raise ValueError(f"{path}: not a readable NetCDF or HDF5 file: {getattr(error, 'strerror', error)}") from None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", xarray.SerializationWarning)
            _check_length(path)
            return _read(groups, names, {"lon": lon, "lat": lat})
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"{path}: {error}") from None
    finally:
        for dataset in groups.values():
            dataset.close()


def _check_length(path: Path) -> None:
    """From disk, the NetCDF library reads the missing end of a classic file as zeros. From memory, it refuses."""
    with path.open("rb") as file:
        if file.read(3) != b"CDF":
            return
    try:
        with require("netCDF4", "reading a swath").Dataset("mapped", memory=np.memmap(path, mode="r")) as mapped:
            mapped.set_auto_maskandscale(False)
            for variable in mapped.variables.values():
                if variable.size:
                    variable[tuple(size - 1 for size in variable.shape)]
    except (OSError, RuntimeError):
        raise ValueError("the file is cut short: its header promises more data than it holds") from None
