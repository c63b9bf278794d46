"""Opens NetCDF and HDF5 through xarray, with every variable as it is stored."""

import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from ..geo._geometry import marks
from .cf import netcdf_fill
from .table import CUT_SHORT

_UNDECODED = ("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords")
_HDF4 = b"\x0e\x03\x13\x01"
_CURES = {_HDF4: "it is HDF4; convert it with h4tonccf", b"GRIB": "it is GRIB; convert it with grib_to_netcdf"}


def _check_length(path: Path, library: Any) -> None:
    """From disk, the NetCDF library reads the missing end of a classic file as zeros. From memory, it refuses."""
    try:
        with library.Dataset("mapped", memory=np.memmap(path, mode="r")) as mapped:
            mapped.set_auto_maskandscale(False)
            for variable in mapped.variables.values():
                if variable.size:
                    variable[tuple(size - 1 for size in variable.shape)]
    except (OSError, RuntimeError):
        raise ValueError(CUT_SHORT) from None


def _with_stated_dims(variable: Any) -> Any:
    """GPM's plain HDF5 names its dimensions in an attribute."""
    names = tuple(marks.text(variable, "DimensionNames").split(","))
    if all(map(marks.is_nameless, variable.dims)) and all(names) and len(set(names)) == variable.ndim == len(names):
        variable = variable.to_base_variable() if variable.ndim == 1 else variable.copy(deep=False)
        variable.dims = names
    return variable


def open_variables(path: Path, stack: ExitStack) -> dict[str, Any]:
    """xarray variables by their paths, which hold their groups. Each is read when its values are asked for."""
    xarray, library = require("xarray", "reading NetCDF"), require("netCDF4", "reading NetCDF")
    with path.open("rb") as file:
        head = file.read(4)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            groups = xarray.open_groups(path.resolve(), engine="netcdf4", **dict.fromkeys(_UNDECODED, False))
    except (OSError, ValueError, RuntimeError) as error:
        cause = _CURES.get(head, getattr(error, "strerror", error))
        raise ValueError(f"not a readable NetCDF or HDF5 file: {cause}") from None
    for dataset in groups.values():
        stack.callback(dataset.close)
    if head.startswith(b"CDF"):
        _check_length(path, library)
    return {
        f"{group}/{name}".strip("/"): _with_stated_dims(variable)
        for group, dataset in groups.items()
        for name, variable in dataset.variables.items()
    }


def unwritten_value(variable: Any) -> Any:
    """Plain HDF5 has none that the NetCDF library tells of."""
    is_plain = any(map(marks.is_nameless, variable.dims)) or "DimensionNames" in variable.attrs
    return None if is_plain else netcdf_fill(variable.dtype)
