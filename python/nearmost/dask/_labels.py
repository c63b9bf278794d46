"""Carries xarray's dimensions, coordinates and attributes from arguments to results."""

from collections.abc import Callable
from typing import Any

from .. import _options
from ..geo._geometry import Geometry, Layout, is_labelled
from ..geo._labels import coords_along, label_image, labelled
from ..geo._methods import NEAREST, USUAL_POWER, Method, choose_method
from ..geo._values import with_fill
from ._inputs import lazy


def in_order_of(like: Any, value: Any, shape: tuple[int, ...], name: str) -> Any:
    """A value for each point of `like`, whose first dimensions have this shape."""
    if like is None or not is_labelled(value):
        return value
    return Layout(Layout.of(like).axes[: len(shape)]).arrange_mask(value, name)


def _unused(name: str, like: Any) -> str:
    return name if name not in like.dims and name not in like.coords else _unused(f"{name}_", like)


def label_rows(values: Any, like: Any, last: str | None = None) -> Any:
    """Results for each point of `like`, with one more dimension if `last` names it. Plain if `like` is None."""
    if like is None:
        return values
    dims = like.dims[: values.ndim - bool(last)]
    return labelled(values, like, [*dims, _unused(last, like)] if last else dims, coords_along(like, dims))


def label_centers(values: Any, like: Any, *, has_columns: bool) -> Any:
    if like is None:
        return values
    columns = like.dims[1] if has_columns else _unused("axis", like)
    return labelled(values, like, [_unused("cluster", like), columns], coords_along(like, [columns]))


def label_matrix(values: Any, x: Any, y: Any) -> Any:
    """Rows from `x` and columns from `y`. Names of y's that x has too gain "_other"."""
    if x is None and y is None:
        return values
    rows, coords = ("row", {}) if x is None else (x.dims[0], coords_along(x, x.dims[:1]))
    taken = {rows, *coords}

    def renamed(name: Any) -> Any:
        return renamed(f"{name}_other") if name in taken else name

    columns = renamed("column" if y is None else y.dims[0])
    for name, coord in ({} if y is None else coords_along(y, y.dims[:1])).items():
        if coord.ndim or name not in taken:
            coords[renamed(name)] = (columns,) * coord.ndim, coord.data, coord.attrs
    return labelled(values, y if x is None else x, [rows, columns], coords)


def on_pixels(
    data: Any,
    source: Geometry,
    target: Geometry,
    method: Method,
    fill_value: Any,
    skip_missing: bool,
    run: Callable[[Any, Any], Any],
) -> Any:
    """`run(values, fill_value)` on the bare image with its pixels last. A DataArray gives a DataArray."""
    if not is_labelled(data):
        return run(source.layout.arrange(data), fill_value)
    arranged = source.layout.arrange(data.copy(deep=False, data=lazy(data, "data")), stays_lazy=True)
    return label_image(
        data, arranged, source, target, lambda: with_fill(arranged, method, fill_value, skip_missing, run)
    )


class Images:
    """What a lazy resampler does with images, labelled or not, wherever its neighbours come from."""

    _geometries: tuple[Geometry, Geometry]
    _k: int

    def __call__(self, data: Any, *, fill_value: Any = None) -> Any:
        """Each target's nearest value: a lazy DataArray for a DataArray, and a Dask array for anything else."""
        return self._apply(data, NEAREST, fill_value)

    def gauss(self, data: Any, sigma: float, *, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by exp(-r² / sigma²)."""
        width = _options.distance(sigma, "sigma", positive=True)
        return self._apply(data, choose_method("gauss", self._k, width, data=data), fill_value)

    def inverse_distance(self, data: Any, *, power: float = USUAL_POWER, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by 1 / r^power."""
        return self._apply(data, choose_method("inverse_distance", self._k, None, power, data), fill_value)

    def _apply(self, data: Any, method: Method, fill_value: Any) -> Any:
        def run(values: Any, fill_value: Any) -> Any:
            return self._resample(values, method, fill_value)

        return on_pixels(data, *self._geometries, method, fill_value, False, run)

    def _resample(self, data: Any, method: Method, fill_value: Any) -> Any:
        """Of a bare image with its pixels last."""
        raise NotImplementedError
