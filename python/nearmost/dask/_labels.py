"""Carries xarray's dimensions, coordinates and attributes from arguments to results."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from .. import _options
from ..geo._geometry import Geometry, Layout, is_labelled, stale_labels
from ..geo._values import gaussian_width, with_fill
from ._inputs import lazy


def in_order_of(like: Any, value: Any, shape: tuple[int, ...], name: str) -> Any:
    """A value for each point of `like`, whose first dimensions have this shape."""
    if like is None or not is_labelled(value):
        return value
    return Layout(Layout.of(like).axes[: len(shape)]).arrange_mask(value, name)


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


def _resample_labelled(
    data: Any, arranged: Any, source: Geometry, target: Geometry, resample: Callable[[], tuple[Any, Any]]
) -> Any:
    """The target's dimensions take the place of the source's. `resample` gives the image and its fill."""
    split = arranged.ndim - len(source.shape) + source.step_axes
    leading, old, new = arranged.dims[:split], arranged.dims[split:], target.dims
    if set(leading) & set(new):
        raise ValueError(f"the target's dimensions {new} clash with the data's {leading}; rename one of them")
    stale_coords, stale_attributes = stale_labels(data)
    coords = {name: each for name, each in _coords_along(arranged, leading).items() if name not in stale_coords}
    image, fill = resample()
    result = _labelled(image, data, [*leading, *new], {**coords, **target.coordinates})
    result.attrs = {key: value for key, value in data.attrs.items() if key not in stale_attributes}
    if target.mapping_name:
        result.attrs["grid_mapping"] = target.mapping_name
    if fill is not None and (fill == fill or "_FillValue" in data.attrs):
        result.attrs["_FillValue"] = fill
    kept = [dim for dim in data.dims if dim in leading]
    place = min((data.dims.index(dim) for dim in old if dim in data.dims), default=len(kept))
    return result.transpose(*kept[:place], *new, *kept[place:])


def on_pixels(
    data: Any,
    source: Geometry,
    target: Geometry,
    sigma: float,
    fill_value: Any,
    skip_missing: bool,
    run: Callable[[Any, Any], Any],
) -> Any:
    """`run(values, fill_value)` on the bare image with its pixels last. A DataArray gives a DataArray."""
    if not is_labelled(data):
        return run(source.layout.arrange(data), fill_value)
    arranged = source.layout.arrange(data.copy(deep=False, data=lazy(data, "data")), stays_lazy=True)
    return _resample_labelled(
        data, arranged, source, target, lambda: with_fill(arranged, sigma, fill_value, skip_missing, run)
    )


class Images:
    """What a lazy resampler does with images, labelled or not, wherever its neighbours come from."""

    _geometries: tuple[Geometry, Geometry]
    _k: int

    def __call__(self, data: Any, *, fill_value: Any = None) -> Any:
        """Each target's nearest value: a lazy DataArray for a DataArray, and a Dask array for anything else."""
        return self._apply(data, 0.0, fill_value)

    def gauss(self, data: Any, sigma: float, *, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by exp(-r² / sigma²)."""
        width = _options.distance(sigma, "sigma", positive=True)
        return self._apply(data, gaussian_width(width, self._k, data), fill_value)

    def _apply(self, data: Any, sigma: float, fill_value: Any) -> Any:
        def run(values: Any, fill_value: Any) -> Any:
            return self._resample(values, sigma, fill_value)

        return on_pixels(data, *self._geometries, sigma, fill_value, False, run)

    def _resample(self, data: Any, sigma: float, fill_value: Any) -> Any:
        """Of a bare image with its pixels last."""
        raise NotImplementedError
