"""The registry of image writers: CF NetCDF, GeoTIFF and a PNG quick look."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._atomic import replacing
from .._extras import require
from ..geo._labels import axis_attributes, mapping_attributes
from . import netcdf
from .plots import draw_bands
from .times import decoded_times

if TYPE_CHECKING:
    from ..geo import Grid


GRID_NAMES = ("x", "y", "crs")


class Layer(NamedTuple):
    """One variable. `dims` names its leading axes, and `coordinates` holds xarray variables along them."""

    name: str
    values: Any
    dims: tuple[str, ...] = ()
    coordinates: Mapping[str, Any] = {}
    attributes: Mapping[str, Any] = {}


def filled(values: Any, fill_value: float | None) -> tuple[Any, Any]:
    """(array, fill) for a masked array. Integers get a fill that they do not hold, in a wider type if need be."""
    if values.dtype.kind == "f":
        if fill_value is not None and math.inf > abs(fill_value) > float(np.finfo(values.dtype).max):
            return filled(values.astype(np.float64), fill_value)
        fill = values.dtype.type(np.nan if fill_value is None else fill_value)
        return np.where(np.ma.getmaskarray(values) | np.isnan(values.data), fill, values.data), fill
    values = values.astype(np.uint8) if values.dtype == bool else values
    limits = np.iinfo(values.dtype)
    for candidate in [limits.max, limits.min] if fill_value is None else [fill_value]:
        fits = limits.min <= candidate <= limits.max and candidate == int(candidate)
        if fits and (fill_value is not None or not np.ma.filled(values == candidate, False).any()):
            return values.filled(int(candidate)), values.dtype.type(candidate)
    wider = "float64" if values.itemsize > 2 or fill_value is not None else f"i{2 * values.itemsize}"
    return filled(values.astype(wider), fill_value)


def _word(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(np.datetime_as_string(value, "auto"))
    if isinstance(value, np.floating):
        return np.format_float_positional(value, trim="-")
    return value.decode(errors="replace") if isinstance(value, bytes) else getattr(value, "isoformat", value.__str__)()


def _step_names(layer: Layer, dim: str, count: int) -> list[str]:
    """By the values of the dimension's coordinate, or of another along it, or else by number."""
    along = [name for name, each in layer.coordinates.items() if each.dims == (dim,)]
    if not along:
        return [f"{dim}={step}" for step in range(count)]
    name = dim if dim in along else along[0]
    return [f"{name}={_word(value)}" for value in decoded_times(layer.coordinates[name])]


def _bands(layers: Sequence[Layer]) -> Iterator[tuple[str, str, Any]]:
    """A name, units and an image."""
    for layer in layers:
        names = [_step_names(layer, dim, count) for dim, count in zip(layer.dims, layer.values.shape, strict=False)]
        for place in np.ndindex(layer.values.shape[:-2]):
            steps = [own[step] for own, step in zip(names, place, strict=True)]
            yield " ".join([layer.name, *steps]), str(layer.attributes.get("units", "")), layer.values[place]


def _write_netcdf(path: Path, grid: "Grid", layers: Sequence[Layer], fill_value: float | None) -> None:
    xarray = require("xarray", "writing NetCDF")
    axes = axis_attributes(grid)
    dataset = xarray.Dataset(
        {"crs": ((), np.int32(0), mapping_attributes(grid))},
        {"y": ("y", grid.y, axes["y"]), "x": ("x", grid.x, axes["x"])},
        {"Conventions": "CF-1.9"},
    )
    encoding: dict[str, dict[str, Any]] = {"x": {"_FillValue": None}, "y": {"_FillValue": None}}
    for layer in layers:
        if {layer.name, *layer.dims} & set(GRID_NAMES):
            raise ValueError(f"{layer.name} cannot be written: the names x, y and crs belong to the grid")
        values, fill = filled(layer.values, fill_value)
        dataset[layer.name] = (*layer.dims, "y", "x"), values, {**layer.attributes, "grid_mapping": "crs"}
        dataset.coords.update({name: (each.dims, each.values, each.attrs) for name, each in layer.coordinates.items()})
        encoding[layer.name] = {"_FillValue": fill, "zlib": True, "complevel": 1}
    try:
        netcdf.save(dataset, path, encoding)
    except RuntimeError as error:
        raise OSError(str(error)) from error


def _write_geotiff(path: Path, grid: "Grid", layers: Sequence[Layer], fill_value: float | None) -> None:
    rasterio = require("rasterio", "writing GeoTIFF")
    names, units, bands = zip(*_bands(layers), strict=True)
    values, fill = filled(np.ma.stack(bands), fill_value)
    transform = require("rasterio.transform", "writing GeoTIFF").from_bounds(*grid.extent, *grid.shape[::-1])
    # GDAL reports a failed write on closing only in its log, so the file is made in memory and written here.
    with rasterio.MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            count=len(values),
            height=grid.shape[0],
            width=grid.shape[1],
            dtype=values.dtype,
            crs=grid.crs.to_wkt(),
            transform=transform,
            nodata=fill.item(),
            compress="deflate",
            tiled=True,
            bigtiff="if_safer",
        ) as file:
            file.write(values)
            file.descriptions = names
            file.units = units
        path.write_bytes(memory.getbuffer())
    with rasterio.open(path) as file:
        if file.crs is None:
            raise ValueError("GeoTIFF cannot hold this CRS; write NetCDF instead")


def _write_png(path: Path, grid: "Grid", layers: Sequence[Layer], fill_value: float | None) -> None:
    del fill_value
    draw_bands(path, grid, _bands(layers))


class Writer(NamedTuple):
    package: str
    write: Callable[[Path, "Grid", Sequence[Layer], float | None], None]


WRITERS = {
    ".nc": Writer("netCDF4", _write_netcdf),
    ".tif": Writer("rasterio", _write_geotiff),
    ".tiff": Writer("rasterio", _write_geotiff),
    ".png": Writer("matplotlib", _write_png),
}


def write_images(path: Path, grid: "Grid", layers: Sequence[Layer], fill_value: float | None = None) -> None:
    """Write layers whose values are masked arrays, with the grid's axes last."""
    with replacing(path) as draft:
        WRITERS[path.suffix.lower()].write(draft, grid, layers, fill_value)
