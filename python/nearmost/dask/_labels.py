"""Carries xarray's dimensions, coordinates and attributes from arguments to results."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from ..geo import Grid
from ..geo._geometry import Geometry, shape_of


def is_labelled(value: Any) -> bool:
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


def in_order_of(like: Any, value: Any) -> Any:
    """Transposed, if both have the same named dimensions."""
    is_alike = like is not None and is_labelled(value) and set(value.dims) == set(like.dims)
    return value.transpose(*like.dims) if is_alike else value


def _coords_along(like: Any, dims: Sequence[Any]) -> dict[Any, Any]:
    return {name: coord.variable for name, coord in like.coords.items() if set(coord.dims) <= set(dims)}


def _labelled(values: Any, like: Any, dims: Sequence[Any], coords: dict[Any, Any]) -> Any:
    result = sys.modules["xarray"].DataArray(values, coords, dims, attrs=dict(like.attrs))
    result.name = like.name  # which would otherwise be the Dask array's
    return result


def _unused(name: str, like: Any) -> str:
    return name if name not in like.dims and name not in like.coords else _unused(f"{name}_", like)


def label_rows(values: Any, like: Any, last: str | None = None) -> Any:
    """Results for each point of `like`, with one more dimension if `last` names it. Plain if `like` is None."""
    if like is None:
        return values
    dims = like.dims[: values.ndim - bool(last)]
    return _labelled(values, like, [*dims, _unused(last, like)] if last else dims, _coords_along(like, dims))


def label_centers(values: Any, like: Any, *, has_columns: bool) -> Any:
    if like is None:
        return values
    columns = like.dims[1] if has_columns else _unused("axis", like)
    return _labelled(values, like, [_unused("cluster", like), columns], _coords_along(like, [columns]))


def label_matrix(values: Any, x: Any, y: Any) -> Any:
    """Rows from `x` and columns from `y`. Names of y's that x has too gain "_other"."""
    if x is None and y is None:
        return values
    rows, coords = ("row", {}) if x is None else (x.dims[0], _coords_along(x, x.dims[:1]))
    taken = {rows, *coords}

    def renamed(name: Any) -> Any:
        return renamed(f"{name}_other") if name in taken else name

    columns = renamed("column" if y is None else y.dims[0])
    for name, coord in ({} if y is None else _coords_along(y, y.dims[:1])).items():
        if coord.ndim or name not in taken:
            coords[renamed(name)] = (columns,) * coord.ndim, coord.data, coord.attrs
    return _labelled(values, y if x is None else x, [rows, columns], coords)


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


def pixels_last(data: Any, source: Geometry) -> Any:
    return data.transpose(..., *source_dims(data, source)) if is_labelled(data) else data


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
    result = _labelled(resample(pixels_last(data, source).data), data, [*kept, *new], coords)
    place = min((data.dims.index(dim) for dim in old), default=len(kept))
    return result.transpose(*kept[:place], *new, *kept[place:])
