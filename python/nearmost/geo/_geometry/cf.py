"""Finds a variable's geolocation among a dataset's variables, by the CF conventions and the customs of big producers.

Variables are xarray's, and are keyed by their paths, which hold their groups.
"""

import itertools
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ..._warnings import warn
from . import marks
from .axes import alike
from .mapping import is_mapping, of_mapping, read_mapping
from .model import Geometry, of_labelled, without_repeats

_AXES = ("lon", "lat")
_ROUNDING = 1.001


class Unlocated(ValueError):
    """The caller adds how its user may name the geolocation."""

    def __init__(self, message: str, axis: str = "lon") -> None:
        super().__init__(message)
        self.axis = axis


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _nearness(path: str, group: str) -> int:
    """How many groups the two have in common, and one more if they are the same."""
    own = path.rpartition("/")[0]
    pairs = zip(own.split("/"), group.split("/"), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))) + (own == group)


def _shares_dims(variable: Any, data: Any) -> bool:
    """Geolocation may have an axis of time that a constant field lacks."""
    spare = [dim for dim in variable.dims[:-2] if dim not in data.dims and marks.is_time(dim, None)]
    sizes = {dim: size for dim, size in variable.sizes.items() if dim not in spare}
    return all(not marks.is_nameless(dim) and size in (data.sizes.get(dim), 1) for dim, size in sizes.items())


def _placements(shape: Sequence[int], data: Any) -> list[tuple[Any, ...]]:
    """The choices of the data's dimensions that have this shape. Those in order come first, from the last back."""
    found = [
        each for each in itertools.permutations(data.dims, len(shape)) if [data.sizes[dim] for dim in each] == [*shape]
    ]

    def rank(dims: tuple[Any, ...]) -> tuple[bool, int]:
        places = [data.dims.index(dim) for dim in dims]
        return places != sorted(places), -sum(places)

    return sorted(found, key=rank)


def _long_axes(variable: Any) -> Any:
    """Less its leading axes of one step, which serve every step of the data."""
    return variable.isel({dim: 0 for dim in variable.dims[:-2] if variable.sizes[dim] == 1})


class _Search:
    def __init__(
        self, variables: Mapping[str, Any], data: Any, label: str, group: str, load: Callable[[str], Any]
    ) -> None:
        self.variables, self.data, self.label, self.group, self.load = variables, data, label, group, load

    def _listed(self) -> list[str]:
        return [] if self.data is None else [_name(each) for each in marks.text(self.data, "coordinates").split()]

    def _evidence(self, path: str, axis: str) -> tuple[int, ...] | None:
        """How surely this is the data's longitude or latitude; None if it is not one at all."""
        variable, data = self.variables[path], self.data
        is_named, is_marked = marks.is_named(_name(path), axis), marks.is_marked(variable, axis)
        if not (is_named or is_marked) or not variable.ndim or marks.is_on_map(variable) or marks.metres(variable):
            return None
        if any(marks.text(each, "bounds") == _name(path) for each in self.variables.values()):
            return None
        by_names = data is None or (_shares_dims(variable, data) and bool(set(variable.dims) & set(data.dims)))
        if not (by_names or _placements(_long_axes(variable).shape, data)):
            return None
        is_listed = _name(path) in self._listed()
        # A satellite's own track has a position for each scan, and the pixels have theirs.
        is_image = sum(size > 1 for size in variable.shape) > 1
        nearness = _nearness(path, self.group)
        return is_listed, by_names, by_names and is_image, nearness, is_image, variable.ndim > 1, is_marked, is_named

    def hinted(self, axis: str) -> list[str]:
        """The images that might be the data's longitudes or latitudes, by a part of their names."""
        return [
            path
            for path, each in self.variables.items()
            if self.data is not None and each.ndim > 1 and marks.is_hinted(_name(path), axis)
            if set(each.dims) <= set(self.data.dims)
        ]

    def find(self, axis: str) -> str | None:
        ranks = {path: rank for path in self.variables if (rank := self._evidence(path, axis))}
        paths = [path for path, rank in ranks.items() if rank == max(ranks.values())]
        if len(paths) > 1:
            raise Unlocated(f"the {marks.word(axis)} of {self.label} could be {' or '.join(paths)}", axis)
        return paths[0] if paths else None

    def missing(self, axis: str) -> Unlocated:
        problem = f"the {marks.word(axis)} of {self.label} was not found"
        if self.data is not None and (mapping := marks.text(self.data, "grid_mapping")):
            return Unlocated(f"{problem}, nor its grid mapping {mapping} with an x and a y axis", axis)
        for path, each in self.variables.items():
            if marks.is_named(_name(path), axis) and marks.metres(each):
                return Unlocated(f"{problem}: {path} is in {marks.text(each, 'units')}, with no grid mapping", axis)
            if each.ndim and self.data is not None and marks.is_named(_name(path), axis):
                return Unlocated(f"{problem}: {path} has shape {each.shape}, and the data {self.data.shape}", axis)
        hints = " or ".join(self.hinted(axis))
        return Unlocated(f"{problem}, though it might be {hints}" if hints else problem, axis)

    def nearest(self, name: Any) -> str | None:
        paths = [path for path in self.variables if _name(path) == _name(str(name))]
        return max(paths, key=lambda path: _nearness(path, self.group), default=None)

    def coordinate(self, dim: Any, size: int) -> Any:
        path = self.nearest(dim)
        return self.load(path) if path and dict(self.variables[path].sizes) == {dim: size} else None

    def mapping(self) -> str | None:
        """The one that the data names, or else the only one."""
        stated = "" if self.data is None else marks.mapping_name(self.data)
        if stated:
            return self.nearest(stated)
        paths = [path for path, each in self.variables.items() if each.size == 1 and is_mapping(each)]
        return paths[0] if len(paths) == 1 else None

    def map_axes(self) -> list[Any] | None:
        """y and x."""
        found = []
        for role in "yx":
            ranks = {
                path: (_name(path) == str(each.dims[0]), marks.is_on_map(each), _nearness(path, self.group))
                for path, each in self.variables.items()
                if each.ndim == 1
                and marks.runs_along(_name(path), each, role)
                and (self.data is None or self.data.sizes.get(each.dims[0]) == each.size)
            }
            if not ranks:
                return None
            found.append(self.load(max(ranks, key=ranks.__getitem__)))
        return found if found[0].dims != found[1].dims else None

    def on_data_dims(self, lon: Any, lat: Any, paths: Sequence[str]) -> tuple[Any, Any]:
        """Renamed to the data's dimensions. Where names do not tell, shapes must, and any doubt is reported."""
        data = self.data
        if data is None or (_shares_dims(lon, data) and _shares_dims(lat, data)):
            return lon, lat
        is_nameless = all(map(marks.is_nameless, lon.dims)) or all(map(marks.is_nameless, data.dims))
        is_mesh = lon.ndim == lat.ndim == 1 and (
            bool(_placements((lat.size, lon.size), data)) if is_nameless else lon.dims != lat.dims
        )
        if not (is_mesh or is_nameless):
            lat = lat.transpose(*lon.dims) if set(lat.dims) == set(lon.dims) else lat
        old, shape = ((*lat.dims, *lon.dims), (lat.size, lon.size)) if is_mesh else (lon.dims, lon.shape)
        choices = [
            dims
            for dims in _placements(shape, data)
            if is_nameless or all(own == new or own not in data.dims for own, new in zip(old, dims, strict=True))
        ]
        if not choices or not (is_mesh or lon.shape == lat.shape):
            raise ValueError(
                f"{self.label} has the dimensions {dict(data.sizes)}, "
                f"but {paths[0]} has {dict(lon.sizes)} and {paths[1]} has {dict(lat.sizes)}"
            )
        if not is_nameless and all(any(marks.runs_along(dim, None, role) for dim in old) for role in "xy"):
            choices.sort(
                key=lambda dims: (
                    [marks.runs_along(a, None, "x") for a in old] != [marks.runs_along(b, None, "x") for b in dims]
                )
            )
        dims = choices[0]
        is_doubtful = len(choices) > 1 and (
            is_mesh or set(choices[1]) != set(dims) or len({*map(frozenset, choices)}) > 1
        )
        if is_doubtful or not is_nameless:
            places = " and ".join(str(data.dims.index(dim)) for dim in dims)
            warn(
                f"{paths[1]} and {paths[0]} share no named dimensions with {self.label}, "
                f"and are taken to lie along its ax{'es' if dims[1:] else 'is'} {places}"
            )
        variable = sys.modules["xarray"].Variable
        lon_dims, lat_dims = (dims[1:], dims[:1]) if is_mesh else (dims, dims)
        return variable(lon_dims, lon.data, lon.attrs), variable(lat_dims, lat.data, lat.attrs)


def _warn_of_radians(lon: Any, lat: Any, paths: Sequence[str]) -> None:
    if any(marks.text(part, "units") or marks.is_lazy(part) for part in (lon, lat)):
        return
    east, north = (abs(part.values[abs(part.values) <= 360]) for part in (lon, lat))
    if east.any() and north.any() and east.max() < 2 * math.pi * _ROUNDING and north.max() < math.pi / 2 * _ROUNDING:
        warn(
            f"{paths[0]} and {paths[1]} have no units, and are taken as degrees, but are small enough to be radians; "
            'if they are, give them the attribute units = "radians"'
        )


def _within_a_turn(lon: Any) -> Any:
    """Ocean models count on past 360°, as from 74° to 434°. The search would take those for fill values."""
    is_past = (lon > 360) & (lon <= 720)
    return lon.copy(data=lon.where(~is_past, lon - 360).data) if marks.is_lazy(lon) or is_past.any() else lon


def _upright(y: Any, x: Any) -> tuple[list[Any], list[bool]]:
    """From the top left, so that the way round in which a grid is stored cannot decide a tie."""
    flips = [
        axis.size > 1 and bool(np.median(np.diff(axis.values.astype(float))) * sign < 0)
        for axis, sign in ((y, -1), (x, 1))
    ]
    return [axis[::-1] if flip else axis for axis, flip in zip((y, x), flips, strict=True)], flips


def _reordered(found: Geometry, flips: Sequence[bool], data: Any) -> Geometry:
    axes = tuple(axis._replace(is_reversed=flip) for axis, flip in zip(found.layout.axes, flips, strict=True))
    is_moved = any(flips) or (data is not None and data.dims[-2:] != found.dims)
    return found._replace(layout=found.layout._replace(axes=axes, needs_labels=is_moved))


def _by_mapping(search: _Search, is_source: bool, has_lonlat: bool) -> Geometry | None:
    """None if there is none, or if the axes are longitudes and latitudes as they stand."""
    path = search.mapping()
    axes = search.map_axes() if path else None
    if not (path and axes):
        return None
    mapping = search.variables[path]
    is_rotated = marks.text(mapping, "grid_mapping_name").startswith("rotated")
    if (
        has_lonlat
        and not is_rotated
        and not any(key in mapping.attrs for key in ("crs_wkt", "longitude_of_prime_meridian"))
    ):
        return None
    crs = read_mapping(path, mapping, axes[1])
    is_plain = (
        not crs.is_derived and not crs.prime_meridian.longitude and crs.axis_info[0].unit_name.lower() == "degree"
    )
    if has_lonlat and (is_plain or (crs.is_projected and not marks.metres(axes[1]))):
        return None
    axes, flips = _upright(*axes) if is_source else (axes, [False, False])
    found = _reordered(of_mapping(crs, *axes), flips, search.data)
    return found._replace(coordinates={**found.coordinates, _name(path): mapping.squeeze()}, mapping_name=_name(path))


def _by_lonlat(search: _Search, paths: Sequence[str], is_source: bool) -> Geometry:
    lon, lat = (_long_axes(search.load(path)) for path in paths)
    for path, part in zip(paths, (lon, lat), strict=True):
        if part.dtype.kind in "SU":
            raise ValueError(f"{path} holds text; save it as numbers, in degrees")
    lon, lat = search.on_data_dims(lon, lat, paths)
    _warn_of_radians(lon, lat, paths)
    parts = [marks.in_degrees(part.to_base_variable()) for part in (lon, lat)]
    labels = {dim: search.coordinate(dim, size) for part in parts for dim, size in part.sizes.items()}
    array = sys.modules["xarray"].DataArray
    lon, lat = (array(part, {dim: labels[dim] for dim in part.dims if labels[dim] is not None}) for part in parts)
    is_mesh = lon.ndim == lat.ndim == 1 and lon.dims != lat.dims
    (lat, lon), flips = _upright(lat, lon) if is_mesh and is_source else ((lat, lon), [False, False])
    lon, lat = alike([_within_a_turn(lon), lat], paths)
    found = of_labelled(*((lon, lat) if is_source else without_repeats(lon, lat)), has_steps=is_source)
    if not is_source:
        own = {_name(path): part for path, part in zip(paths, parts, strict=True) if set(part.dims) <= set(found.dims)}
        found = found._replace(coordinates={**own, **found.coordinates})
    return _reordered(found, flips, search.data) if is_mesh and len(found.shape) == 2 else found


def locate(
    variables: Mapping[str, Any],
    data: Any,
    label: str,
    *,
    is_source: bool = True,
    group: str = "",
    given: Sequence[str | None] = (None, None),
    load: Callable[[str], Any] | None = None,
) -> Geometry:
    """The geometry of `data`, a variable in `group`, or with None that of the whole dataset.

    `given` holds the paths of the longitudes and latitudes, where the user has named them. `load` gives the variable
    of a path with its values decoded, if they are not yet.
    """
    search = _Search(variables, data, label, group, load or variables.__getitem__)
    paths = [path or search.find(axis) for path, axis in zip(given, _AXES, strict=True)]
    found = [variables[path] for path in paths if path]
    is_explicit = len(found) == 2 and any(
        part.ndim > 1 and (data is None or _shares_dims(part, data)) for part in found
    )
    if not (any(given) or is_explicit):
        are_axes = len(found) == 2 and found[0].dims != found[1].dims
        if mapped := _by_mapping(search, is_source, are_axes):
            return mapped
    for path, axis in zip(paths, _AXES, strict=True):
        if path is None:
            raise search.missing(axis)
    is_track = found[0].dims == found[1].dims and sum(size > 1 for size in found[0].shape) == 1
    hints = [[each for each in search.hinted(axis) if each not in paths] for axis in _AXES]
    if is_track and all(hints) and not any(given):
        warn(
            f"{label} is placed by {paths[0]} and {paths[1]}, though {hints[0][0]} and {hints[1][0]} "
            "might be the positions of its pixels; name those if they are"
        )
    return _by_lonlat(search, [str(path) for path in paths], is_source)
