"""Points from the variables of NetCDF or HDF5: decoded, and paired by their dimensions."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import host_coordinates
from .._extras import require
from ..geo._geometry import alike, in_units_of, marks, read_mapping
from .archive import choose_array
from .cf import decode
from .faults import damaged
from .names import SPACE, find_axes, has_axes
from .netcdf import open_variables, unwritten_value
from .table import Loaded, Request, System, Table, check_fits, named_table


class Stored(NamedTuple):
    """A variable that is still in its file."""

    shape: tuple[int, ...]
    dims: tuple[str, ...] | None  # None where the file does not name them
    attrs: Mapping[str, Any]
    unwritten: Any
    read: Callable[[], NDArray[Any]]
    encoding: Mapping[str, Any] = {}


class _Reader:
    def __init__(self, names: Sequence[str], describe: Callable[[str], Stored], request: Request) -> None:
        self._names, self._describe, self._request = names, describe, request
        self.notes: list[str] = []
        self._crs: Any = None
        self._map_axes: list[str] = []

    def obey_mapping(self) -> System | None:
        """The CRS of the variables x and y, if the file has one grid mapping. They are then loaded in its unit."""
        axes = [self._names[claims[0]] for claims in find_axes(self._names, SPACE[:2]) or ()]
        if not axes or self._request.ignore_crs:
            return None
        stated = {marks.mapping_name(self._describe(name)) for name in self._names}
        mappings = [name for name in self._names if name.rpartition("/")[2] in stated]
        try:
            if len(mappings) > 1:
                raise ValueError(f"it has several grid mappings, {' and '.join(mappings)}")
            for name in (name for name in mappings if self._describe(name).attrs):
                self._crs = read_mapping(name, self._describe(name), self._describe(axes[0]))
                self._map_axes = axes
                return System(self._crs.to_wkt())
        except (ValueError, ImportError) as error:
            self.notes.append(f"warning: its CRS is ignored: {error}")
        return None

    def load(self, name: str) -> NDArray[Any]:
        stored = self._describe(name)
        values = stored.read()
        if values.dtype.kind not in "iuf":
            return values

        def warn(doubt: str) -> None:
            self.notes.append(f"warning: {name}: {doubt}")

        try:
            decoded = decode(values, stored.attrs, warn, unwritten=stored.unwritten)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        if name in self._map_axes:
            return in_units_of(self._crs, name, stored, host_coordinates(decoded, name))
        values = host_coordinates(decoded, name)
        return np.asarray(marks.as_degrees(values, stored, warn)) if self._is_angle(name) else values

    def _is_angle(self, name: str) -> bool:
        return marks.is_angle(name.rpartition("/")[2], self._describe(name))

    def _spread(self, names: Sequence[str]) -> list[NDArray[Any]]:
        """Images of coordinates, or the axes of a grid, as flat columns."""
        array, parts = require("xarray", "reading a grid or a swath as points").DataArray, []
        for name in names:
            dims, values = self._describe(name).dims, self.load(name)
            part = array(values, dims=dims) if dims else array(values.squeeze())
            parts.append(part.isel({dim: 0 for dim in part.dims[:-2] if part.sizes[dim] == 1}))
        parts = alike(parts, names)
        check_fits(sum(part.nbytes for part in parts))
        sizes = " × ".join(
            f"{size} {dim}" if self._describe(names[0]).dims else str(size) for dim, size in parts[0].sizes.items()
        )
        self.notes.append(f"{sizes} pixels, numbered row by row")
        return [part.values.reshape(-1) for part in parts]

    def load_columns(self, positions: Sequence[int], id_position: int | None) -> Loaded:
        names = [self._names[at] for at in positions]
        stored = [self._describe(name) for name in names]
        aliases = [word.partition("=")[0] for word in (self._request.columns or "").split(",")]
        are_axes = has_axes(names) or has_axes(aliases) or all(map(self._is_angle, names))
        is_image = are_axes and all(len(each.shape) > 1 for each in stored)
        is_mesh = len({each.dims[:1] for each in stored if each.dims}) > 1
        if is_mesh and not are_axes:
            raise ValueError(
                f"{' and '.join(names)} lie along different dimensions, so they are not columns of one table"
            )
        if not (is_image or is_mesh):
            self._warn_of_grid(names, stored[0], are_axes)
            return named_table(self._names, self.load).load(positions, id_position)
        names += [] if id_position is None else [self._names[id_position]]
        columns = dict(zip(names, self._spread(names), strict=True))
        return named_table(self._names, columns.__getitem__).load(positions, id_position)

    def _warn_of_grid(self, names: Sequence[str], first: Stored, are_axes: bool) -> None:
        if first.dims or not are_axes or len(first.shape) != 1:
            return
        square = first.shape * len(names)
        for other in (other for other in self._names if self._describe(other).shape[-len(square) :] == square):
            self.notes.append(
                f"warning: {' and '.join(names)} are paired entry by entry, but the shape of {other} suggests "
                "the axes of a grid; attach them to it as dimension scales if they are"
            )
            return


def variables_table(names: Sequence[str], describe: Callable[[str], Stored], request: Request) -> Table:
    reader = _Reader(names, describe, request)
    table = choose_array(names, reader.load, request)
    reader.notes[:0] = table.notes
    is_columns = table.names is not None and list(table.names) == list(names) and not table.notes
    if is_columns:
        table = replace(table, load=reader.load_columns, system=reader.obey_mapping())
    return replace(table, notes=reader.notes)


def read_netcdf(path: Path, request: Request, stack: ExitStack) -> Table:
    """For the classic format, which is not HDF5."""
    variables = open_variables(path, stack)

    def describe(name: str) -> Stored:
        variable = variables[name]

        def read() -> NDArray[Any]:
            check_fits(variable.nbytes)
            with damaged("NetCDF"):
                return np.asarray(variable.values)

        return Stored(variable.shape, variable.dims, variable.attrs, unwritten_value(variable), read)

    return variables_table(list(variables), describe, request)
