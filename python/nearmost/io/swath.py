"""Variables and their geolocation, from NetCDF, HDF5 and GeoTIFF."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._arrays import host_coordinates
from .._extras import require
from .._warnings import warn
from ..geo._geometry import Geometry, Layout, Unlocated, locate, marks
from .cf import decode, in_stored_type
from .conditions import Condition
from .geotiff import is_tiff, read_bands
from .images import GRID_NAMES, Layer
from .netcdf import open_variables, unwritten_value

_KEPT_TEXTS = ("standard_name", "long_name", "units", "flag_meanings", "comment", "description", "calendar")
_FLAGS = ("flag_values", "flag_masks")


class Request(NamedTuple):
    names: Sequence[str] | None  # or every band of a GeoTIFF
    lon: str | None = None
    lat: str | None = None
    geolocation: Path | None = None
    has_range: bool = True
    conditions: Sequence[Condition] = ()  # a pixel that fails one is missing in every variable
    score: str | None = None


class Swath(NamedTuple):
    geometry: Geometry
    layers: list[Layer]  # with the geometry's axes last
    stored_dims: list[tuple[Any, ...]]  # of each layer
    score: Layer | None = None  # a float for each pixel

    def without_pixels(self) -> "Swath":
        """What describes the variables, with no memory held."""
        layers = [layer._replace(values=np.empty((*layer.values.shape[: len(layer.dims)], 0))) for layer in self.layers]
        score = self.score and self.score._replace(values=None)
        return Swath(Geometry((None, None), Layout.plain(())), layers, self.stored_dims, score)

    def resampled(self, images: Sequence[Any]) -> list[Layer]:
        """The layers with these values, and their other axes back in the file's order."""
        layers = []
        for layer, image, stored in zip(self.layers, images, self.stored_dims, strict=True):
            dims = tuple(dim for dim in stored if dim in layer.dims)
            values = np.moveaxis(np.ma.asarray(image), [layer.dims.index(dim) for dim in dims], range(len(dims)))
            layers.append(layer._replace(values=values, dims=dims))
        return layers


class _File:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        with self.blamed():
            self.variables, self.bands = read_bands(path) if is_tiff(path) else (open_variables(path, stack), [])
        self._coordinates: dict[str, Any] = {}

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, RuntimeError) as error:
            raise ValueError(f"{self.path}: {error}") from None

    def find(self, name: str) -> str:
        """The full path of a variable, which may be named without its group, or of a band, by its number."""
        name, variables = name.strip("/"), self.variables
        name = (
            {f"{word}{at}": band for at, band in enumerate(self.bands, 1) for word in ("", "band_")}.get(name, name)
            if name not in variables
            else name
        )
        paths = [name] if name in variables else [path for path in variables if path.endswith(f"/{name}")]
        if len(paths) != 1:
            problem = "several variables are" if paths else "no variable is"
            raise ValueError(f"{problem} named {name}; choose from {', '.join(paths or self.bands or variables)}")
        if variables[paths[0]].dtype.kind not in "biuf":
            raise ValueError(
                f"{paths[0]} does not hold numbers of a type that NetCDF has: integers, float32 or float64"
            )
        return paths[0]

    def decoded(self, path: str, *, has_range: bool = True, range_cure: str = "") -> Any:
        raw = self.variables[path]

        def report(doubt: str) -> None:
            is_blanked = "valid range" in doubt and "not applied" not in doubt
            warn(f"{path}: {doubt}{range_cure * is_blanked}")

        try:
            unwritten = None if self.bands else unwritten_value(raw)
            return decode(raw.values, raw.attrs, report, unwritten=unwritten, has_range=has_range)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None

    def coordinate(self, path: str) -> Any:
        """Decoded, with NaN for what is missing."""
        if path not in self._coordinates:
            raw = self.variables[path].to_base_variable()
            is_text = raw.dtype.kind not in "iuf"
            self._coordinates[path] = (
                raw if is_text else raw.copy(deep=False, data=host_coordinates(self.decoded(path), path))
            )
        return self._coordinates[path]

    def beside(self, path: str, name: Any) -> str | None:
        """A variable of this name in the group of `path`, or in one above it."""
        groups = path.split("/")[:-1]
        paths = ("/".join([*groups[:depth], str(name)]) for depth in range(len(groups), -1, -1))
        return next((each for each in paths if each in self.variables), None)


def _geometry(places: _File, data: Any, path: str, given: Sequence[str | None]) -> Geometry:
    with places.blamed():
        paths = [places.find(name) if name else None for name in given]
        try:
            group = path.rpartition("/")[0]
            return locate(places.variables, data, path, group=group, given=paths, load=places.coordinate)
        except Unlocated as error:
            raise ValueError(f"{error}; name it with --{error.axis}, or its file with --geolocation") from None


def _attributes(raw: Any, dtype: np.dtype[Any]) -> dict[str, Any]:
    kept: dict[str, Any] = {key: marks.text(raw, key) for key in _KEPT_TEXTS if marks.text(raw, key)}
    for key in (key for key in _FLAGS if key in raw.attrs):
        flags = np.ravel(raw.attrs[key])
        is_plain = flags.dtype.kind in "iu" and dtype.kind in "iu"
        kept[key] = np.array(in_stored_type(flags, dtype)).astype(dtype) if is_plain else raw.attrs[key]
    # Beside packed measurements, flag_values only names the codes of what is missing.
    is_packed = dtype.kind == "f" and raw.dtype.kind != "f" and "flag_masks" not in kept
    return {key: value for key, value in kept.items() if not (is_packed and key.startswith("flag_"))}


def _leading_coordinates(file: _File, path: str, dims: Sequence[Any]) -> dict[str, Any]:
    """As they are stored, so that times of any calendar are copied exactly."""
    raw, found = file.variables[path], {}
    for name in dict.fromkeys([*dims, *marks.text(raw, "coordinates").split()]):
        each = file.variables.get(file.beside(path, name) or "")
        if each is None or name in GRID_NAMES or each.ndim > 1 or (name in dims and each.dims != (name,)):
            continue
        if all(dim in dims and raw.sizes[dim] == size for dim, size in each.sizes.items()):
            found[name] = each.to_base_variable().copy(data=each.values)
            found[name].attrs = {
                key: value for key, value in each.attrs.items() if key not in ("bounds", "formula_terms")
            }
    return found


def _spread(passes: Any, name: str, raw: Any, path: str) -> Any:
    """What a condition says of each value of a variable."""
    passes = passes.isel({dim: 0 for dim, size in passes.sizes.items() if size == 1})
    if all(raw.sizes.get(dim) == size and not marks.is_nameless(dim) for dim, size in passes.sizes.items()):
        return passes.set_dims(dict(raw.sizes)).values
    if all(map(marks.is_nameless, passes.dims)) and passes.ndim > 1 and raw.shape[-passes.ndim :] == passes.shape:
        return passes.values
    if all(map(marks.is_nameless, passes.dims)) and raw.shape == passes.shape:
        return passes.values
    raise ValueError(
        f"{name} has the dimensions {dict(passes.sizes)}, and so cannot select in {path}: {dict(raw.sizes)}"
    )


def _selections(file: _File, request: Request) -> list[tuple[str, Any]]:
    found = []
    for condition in request.conditions:
        path = file.find(condition.name)
        passes = condition.holds(file.decoded(path, has_range=request.has_range))
        found.append((path, file.variables[path].to_base_variable().copy(deep=False, data=passes)))
    return found


def _layer(file: _File, path: str, geometry: Geometry, has_range: bool, selections: Sequence[tuple[str, Any]]) -> Layer:
    raw = file.variables[path]
    if raw.size == 0:
        raise ValueError(f"{path} is empty: its shape is {raw.shape}")
    values = file.decoded(path, has_range=has_range, range_cure="; --ignore-valid-range keeps every value")
    for name, passes in selections:
        values.mask |= ~_spread(passes, name, raw, path)
    axes = {dim: file.beside(path, dim) for dim in raw.dims if dim in geometry.dims}
    labels = {
        dim: file.coordinate(at) for dim, at in axes.items() if at and file.variables[at].sizes == {dim: raw.sizes[dim]}
    }
    layout = geometry.layout._replace(probes=None)
    # A DataArray cannot hold a mask.
    array = require("xarray", "reading NetCDF").DataArray
    data, mask = (layout.arrange(array(part, labels, raw.dims), path) for part in (values.data, values.mask))
    dims = data.dims[: data.ndim - len(geometry.shape) + geometry.step_axes]
    return Layer(
        path.rpartition("/")[2],
        np.ma.MaskedArray(data.values, mask.values),
        dims,
        _leading_coordinates(file, path, dims),
        _attributes(raw, values.dtype),
    )


def _are_same(one: Geometry, other: Geometry) -> bool:
    if one.shape != other.shape or type(one.positions) is not type(other.positions):
        return False
    if not isinstance(one.positions, tuple):
        return one.positions == other.positions
    return all(np.array_equal(*pair, equal_nan=True) for pair in zip(one.positions, other.lonlat(), strict=True))


def _score(layer: Layer, geometry: Geometry) -> Layer:
    if layer.values.size != math.prod(geometry.shape):
        raise ValueError(f"{layer.name} has several values for each pixel, along {layer.dims[0]}, and so is no score")
    return layer._replace(values=layer.values.astype(float).reshape(geometry.shape))


def _geometries(file: _File, places: _File, paths: Sequence[str], request: Request) -> list[Geometry]:
    """A variable along only some of the pixels' dimensions, such as the time of a scan, is spread over the rest."""

    def own_geometry(path: str) -> Geometry:
        return _geometry(places, file.variables[path], path, (request.lon, request.lat))

    widest = max(paths, key=lambda path: file.variables[path].ndim)
    found, sizes = {widest: own_geometry(widest)}, file.variables[widest].sizes
    pixels = {dim: sizes[dim] for dim in found[widest].dims if dim in sizes and not marks.is_nameless(dim)}
    for path in (path for path in paths if path not in found):
        raw = file.variables[path]
        if 0 < len(pixels.keys() & raw.dims) < len(pixels) and raw.sizes.items() <= sizes.items():
            others = {dim: size for dim, size in raw.sizes.items() if dim not in pixels}
            file.variables[path], found[path] = raw.to_base_variable().set_dims(others | pixels), found[widest]
        else:
            found[path] = own_geometry(path)
    return [found[path] for path in paths]


def read_swath(path: Path, request: Request, *, has_values: bool = True) -> Swath:
    """Whatever is doubtful is reported through `warnings`. Without `has_values` there are no layers."""
    with ExitStack() as stack:
        file = _File(path, stack)
        places = _File(request.geolocation, stack) if request.geolocation else file
        with file.blamed():
            if not (request.names or file.bands):
                raise ValueError(f"choose a variable with --var: {', '.join(file.variables)}")
            paths = list(dict.fromkeys(map(file.find, request.names or file.bands)))
            located = [*paths, *([file.find(request.score)] if request.score else [])]
        geometries = _geometries(file, places, located, request)
        if not has_values:
            return Swath(geometries[0], [], [])
        with file.blamed():
            is_one = all(_are_same(geometries[0], other) for other in geometries[1:])
            if not is_one or len({each.rpartition("/")[2] for each in paths}) < len(paths):
                raise ValueError("the variables differ in geolocation or share a name; resample them one at a time")
            selections = _selections(file, request)
            layers = [
                _layer(file, each, own, request.has_range, selections if number < len(paths) else ())
                for number, (each, own) in enumerate(zip(located, geometries, strict=True))
            ]
            score = _score(layers.pop(), geometries[0]) if request.score else None
        return Swath(geometries[0], layers, [file.variables[each].dims for each in paths], score)
