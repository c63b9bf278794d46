"""Opens NetCDF and HDF5 through xarray, with every variable as it is stored; and saves NetCDF."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from ..geo._geometry import marks
from .table import CUT_SHORT

_UNDECODED = dict.fromkeys(("mask_and_scale", "decode_times", "decode_timedelta", "decode_coords"), False)
_MOST_HEADER_BYTES = 4 << 20
_CLASSIC = b"CDF"
_HDF4 = b"\x0e\x03\x13\x01"
_CURES = {_HDF4: "it is HDF4; convert it with h4tonccf", b"GRIB": "it is GRIB; convert it with grib_to_netcdf"}


def can_name(path: Path) -> bool:
    """On Windows the NetCDF library takes a name's UTF-8 for the code page. Other files pass through memory."""
    return sys.platform != "win32" or str(path.resolve()).isascii()


def _content(path: Path) -> Any:
    """The library never lets go of memory that it has refused, and Windows locks a mapped file. So few are mapped."""
    return path.read_bytes() if path.stat().st_size < _MOST_HEADER_BYTES else np.memmap(path, mode="r")


def _last_values(library: Any, content: Any) -> list[bytes] | None:
    """Of each variable of a classic file in memory. None if one lies beyond its end."""
    try:
        with library.Dataset("mapped", memory=content) as mapped:
            mapped.set_auto_maskandscale(False)
            mapped.set_auto_chartostring(False)
            variables = (each for each in mapped.variables.values() if each.size)
            return [np.asarray(each[tuple(size - 1 for size in each.shape)]).tobytes() for each in variables]
    except (OSError, RuntimeError):
        return None


def _check_length(path: Path, library: Any) -> None:
    """From disk, the NetCDF library reads the missing end of a classic file as zeros. From memory, it refuses."""
    content = _content(path)
    if _last_values(library, content) is not None:
        return
    # It reads a header in blocks, and so also refuses a sound file that is nearly all header. Padding lets it read on.
    if isinstance(content, bytes):
        one, other = (_last_values(library, content + pad * _MOST_HEADER_BYTES) for pad in (b"\0", b"\1"))
        if one is not None and one == other:
            return
    raise ValueError(CUT_SHORT)


def _groups(group: Any) -> Iterator[Any]:
    yield group
    for child in group.groups.values():
        yield from _groups(child)


def _unsafe_names(root: Any) -> Iterator[str]:
    """The NetCDF library takes HDF5's float16 for text, and crashes when xarray looks at that."""
    for group in _groups(root):
        for name, variable in group.variables.items():
            if variable.dtype is str and all(map(marks.is_nameless, variable.dimensions)):
                yield name


def _with_usable_dims(variable: Any) -> Any:
    """GPM's plain HDF5 names its dimensions in an attribute. One name for two axes tells nothing."""
    names = tuple(marks.text(variable, "DimensionNames").split(","))
    if len(set(variable.dims)) < variable.ndim:
        names = tuple(f"phony_dim_{axis}" for axis in range(variable.ndim))
    elif not (
        all(map(marks.is_nameless, variable.dims)) and all(names) and len(set(names)) == variable.ndim == len(names)
    ):
        return variable
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        variable = variable.to_base_variable()
    variable.dims = names
    return variable


def _open_by_name(path: Path, stack: ExitStack, xarray: Any, library: Any) -> tuple[dict[str, Any], list[str]]:
    """xarray's datasets by their groups' paths, and the names that they leave out."""
    with library.Dataset(path.resolve()) as root:
        unsafe = list(_unsafe_names(root))
    groups = xarray.open_groups(path.resolve(), engine="netcdf4", drop_variables=unsafe, **_UNDECODED)
    for dataset in groups.values():
        stack.callback(dataset.close)
    return groups, unsafe


def _open_in_memory(path: Path, stack: ExitStack, xarray: Any, library: Any) -> tuple[dict[str, Any], list[str]]:
    content = _content(path)
    if isinstance(content, bytes) and content.startswith(_CLASSIC):
        content += bytes(_MOST_HEADER_BYTES)  # as in _check_length
    root = stack.enter_context(library.Dataset("mapped", memory=content))
    unsafe = list(_unsafe_names(root))
    groups = {
        each.path: xarray.open_dataset(xarray.backends.NetCDF4DataStore(each), drop_variables=unsafe, **_UNDECODED)
        for each in _groups(root)
    }
    return groups, unsafe


def open_variables(path: Path, stack: ExitStack) -> dict[str, Any]:
    """xarray variables by their paths, which hold their groups. Each is read when its values are asked for."""
    xarray, library = require("xarray", "reading NetCDF"), require("netCDF4", "reading NetCDF")
    with path.open("rb") as file:
        head = file.read(4)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            groups, unsafe = (_open_by_name if can_name(path) else _open_in_memory)(path, stack, xarray, library)
    except (OSError, ValueError, RuntimeError) as error:
        cause = _CURES.get(head, getattr(error, "strerror", error))
        raise ValueError(f"not a readable NetCDF or HDF5 file: {cause}") from None
    if head.startswith(_CLASSIC):
        _check_length(path, library)
    unread = {name: xarray.Variable((), np.array("", object)) for name in unsafe}
    return unread | {
        f"{group}/{name}".strip("/"): _with_usable_dims(variable)
        for group, dataset in groups.items()
        for name, variable in dataset.variables.items()
    }


def save(dataset: Any, path: Path, encoding: dict[str, dict[str, Any]]) -> None:
    if can_name(path):
        dataset.to_netcdf(path, engine="netcdf4", encoding=encoding)
        return
    root = require("netCDF4", "writing NetCDF").Dataset("unnamed", "w", memory=1)
    dataset.dump_to_store(require("xarray", "writing NetCDF").backends.NetCDF4DataStore(root), encoding=encoding)
    path.write_bytes(root.close())


def unwritten_value(variable: Any) -> Any:
    """What NetCDF leaves in an integer variable's unwritten cells. Plain HDF5 has none that its library tells of."""
    is_plain = any(map(marks.is_nameless, variable.dims)) or "DimensionNames" in variable.attrs
    if is_plain or variable.dtype.kind not in "iu":
        return None
    return variable.dtype.type(require("netCDF4", "reading NetCDF").default_fillvals[variable.dtype.str[1:]])
