"""Carries an xarray image's dimensions, coordinates and attributes across a resampling."""

import sys
from collections.abc import Callable
from typing import Any

from ..geo import Grid
from ..geo._geometry import Geometry, shape_of


def is_labelled(value: Any) -> bool:
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


def _dims(given: Geometry) -> tuple[Any, ...]:
    if not isinstance(given, Grid) and is_labelled(given[0]):
        return tuple(given[0].dims)
    ndim = len(shape_of(given))
    return ("y", "x") if ndim == 2 else tuple(f"point_{axis}" for axis in range(ndim))


def source_dims(data: Any, source: Geometry) -> tuple[Any, ...]:
    """Those of the source's lon, or y and x, or else the last ones."""
    ndim = len(shape_of(source))
    named = (dims for dims in (_dims(source), ("y", "x")) if len(dims) == ndim and set(dims) <= set(data.dims))
    return next(named, tuple(data.dims[max(data.ndim - ndim, 0) :]))


def resample_labelled(data: Any, source: Geometry, target: Geometry, resample: Callable[[Any], Any]) -> Any:
    """The target's dimensions take the place of the source's."""
    old = source_dims(data, source)
    kept = [dim for dim in data.dims if dim not in old]
    new = _dims(target)
    if set(kept) & set(new):
        raise ValueError(f"the target's dimensions {new} clash with the data's {tuple(kept)}")
    coords = {name: coord for name, coord in data.coords.items() if not set(coord.dims) & set(old)}
    if isinstance(target, Grid):
        coords |= {"y": target.y, "x": target.x}
    values = resample(data.transpose(*kept, *old).data)
    result = sys.modules["xarray"].DataArray(values, coords, [*kept, *new], attrs=dict(data.attrs))
    place = min((data.dims.index(dim) for dim in old), default=len(kept))
    return result.rename(data.name).transpose(*kept[:place], *new, *kept[place:])
