"""Tells from a DataArray's own longitudes and latitudes whether it was flipped or transposed against the source.

Only a few pixels are compared, the probes. They lie symmetrically, so that flipping an array flips its probes.
"""

import itertools
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._grid import Grid
from . import marks

_MOST_AXES = 3
_SAME = 1e-4  # degrees, which float32 keeps
_CLEARLY_BETTER = 0.01
_ELSEWHERE = 0.5  # of the probes' spread. A corrected geolocation is far nearer than that.

_Turn = tuple[tuple[int, ...], tuple[int, ...]]  # an order of the axes, and those that are then flipped


def probe_positions(size: int) -> list[int]:
    return sorted({at for near in (0, size // 4, size * 2 // 5) for at in (near, size - 1 - near)})


def probes_of(lon: Any, lat: Any) -> tuple[Any, Any] | None:
    """Lazy, of lazy arrays. None of those that live on a GPU."""
    if not all(isinstance(part, np.ndarray) or hasattr(part, "dask") for part in (lon, lat)):
        return None
    if lon.shape != lat.shape or not 0 < lon.ndim <= _MOST_AXES or not lon.size > 0:
        return None

    def probe(part: Any) -> Any:
        if part.dtype.kind not in "iuf":
            return np.full([len(probe_positions(size)) for size in part.shape], np.nan)
        if isinstance(part, np.ndarray):
            return np.ma.filled(part[np.ix_(*map(probe_positions, part.shape))].astype(float), np.nan)
        return _Deferred(part)

    return probe(lon), probe(lat)


def probes_of_grid(grid: Grid) -> tuple[Any, Any]:
    rows, columns = map(probe_positions, grid.shape)
    return grid._lonlat_at(grid.x[columns], grid.y[rows])


class _Deferred:
    """The probes of a Dask array. Most calls never need them, and so do not pay for their graph."""

    def __init__(self, whole: Any) -> None:
        self._whole = whole

    def lazy(self) -> Any:
        part = self._whole
        for axis, size in enumerate(part.shape):
            part = part[(slice(None),) * axis + (probe_positions(size),)]
        return part

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        return np.asarray(np.ma.filled(self.lazy().compute().astype(float), np.nan))


def _own(data: Any) -> list[Any] | None:
    """The longitudes and latitudes among a DataArray's coordinates, if there is no doubt about them."""
    if marks.text(data, "grid_mapping") and all(each.ndim < 2 for each in data.coords.values()):
        return None
    found = [
        [
            each.variable
            for name, each in data.coords.items()
            if each.ndim and not marks.is_on_map(each) and marks.is_angle(name, each, axis)
        ]
        for axis in ("lon", "lat")
    ]
    return [each[0] for each in found] if all(len(each) == 1 for each in found) else None


def has_own_places(data: Any) -> bool:
    return _own(data) is not None


def on_own_dims(data: Any, shape: tuple[int, ...], name: str) -> Any:
    """With the dimensions of its own geolocation last, in an order that gives the source's shape."""
    own = _own(data)
    dims = [dim for dim in data.dims if any(dim in part.dims for part in own or ())]
    last = data.dims[data.ndim - len(shape) :]
    if len(dims) == 2 and len(shape) == 1 and own and own[0].ndim == own[1].ndim == 1:
        raise ValueError(
            f"{name} lies on a grid of {dims[0]} by {dims[1]}, but the source is a list of places; "
            f"give the axes as DataArrays, or {name} itself as the source"
        )
    if len(dims) != len(shape) or (set(dims) == set(last) and data.shape[data.ndim - len(shape) :] == shape):
        return data
    orders = (each for each in itertools.permutations(dims) if tuple(data.sizes[dim] for dim in each) == shape)
    return data.transpose(..., *next(orders, last))


def _gap(one: Any, other: Any, summary: Callable[[Any], Any] = np.mean) -> float:
    """Roughly, in degrees. A probe that has a position on one side only is left out."""
    with np.errstate(invalid="ignore"):
        east = abs((one[0] - other[0] + 180) % 360 - 180) * np.cos(np.radians(other[1]))
        gaps = (east + abs(one[1] - other[1]))[(abs(one[1]) <= 90) & (abs(other[1]) <= 90) & np.isfinite(east)]
    return float(summary(gaps)) if gaps.size else np.nan


def overlap(lon: Any, lat: Any) -> bool:
    """Whether the second of two images lies less than half of its own size from the first."""
    first, second = (probes_of(lon[at], lat[at]) or () for at in (0, 1))
    sides = [_gap([part.take(0, axis) for part in first], [part.take(-1, axis) for part in first]) for axis in (0, 1)]
    return _gap(first, second) < _ELSEWHERE * min(sides)


def _find_turn(own: Any, probes: Any, shape: tuple[int, ...], leeway: float, name: str) -> _Turn | None:
    own, probes = ([np.ma.filled(part.astype(float), np.nan) for part in pair] for pair in (own, probes))
    as_it_is, axes = _gap(own, probes), range(len(shape))
    if not as_it_is > _SAME:
        return None
    orders = [order for order in itertools.permutations(axes) if tuple(shape[axis] for axis in order) == shape]
    flips = [each for count in range(len(shape) + 1) for each in itertools.combinations(axes, count)]
    for order, flipped in itertools.product(orders, flips):
        if _gap([np.flip(part.transpose(order), flipped) for part in own], probes) < _CLEARLY_BETTER * as_it_is:
            return order, flipped
    spread = _gap([np.flip(part) for part in probes], probes)
    if _gap(own, probes, np.max) > min(leeway, _ELSEWHERE * spread) > 0:
        raise ValueError(
            f"{name} has longitudes and latitudes that are not the source's; "
            "select the same pixels of both, or drop those coordinates to pair them by position"
        )
    return None


def _checked(block: Any, turn: _Turn | None, label: str) -> Any:
    if turn:
        raise ValueError(f"{label} is flipped or transposed against the source; give its own coordinates as the source")
    return block


def turned(data: Any, probes: Any, ndim: int, name: str, stays_lazy: bool) -> Any:
    """The data, whose pixels are last, lying as the source does. Data that must stay lazy is checked when computed."""
    own, dims = _own(data), data.dims[data.ndim - ndim :]
    if own is None or {*own[0].dims, *own[1].dims} != set(dims):
        return data
    sizes = {dim: data.sizes[dim] for dim in dims}
    shape = tuple(sizes.values())
    found = probes_of(*(marks.in_degrees(part.to_base_variable()).set_dims(sizes).data for part in own))
    if found is None:
        return data
    # The axes of a grid are exact, and a pixel's shift against them is no correction.
    are_axes = own[0].dims != own[1].dims and all(
        part.ndim == 1 < part.size and not marks.is_lazy(part) for part in own
    )
    steps = [
        np.median(abs(np.diff(marks.in_degrees(part.to_base_variable()).values.astype(float))))
        for part in own
        if are_axes
    ]
    leeway = _ELSEWHERE * float(min(steps, default=np.inf))
    if stays_lazy and marks.is_lazy(data) and any(isinstance(part, _Deferred) for part in (*found, *probes)):
        pairs = [[part.lazy() if isinstance(part, _Deferred) else part for part in pair] for pair in (found, probes)]
        turn = sys.modules["dask"].delayed(_find_turn, pure=True)(*pairs, shape, leeway, name)
        return data.copy(deep=False, data=data.data.map_blocks(_checked, turn, name, meta=data.data._meta))
    turn = _find_turn(map(np.asarray, found), map(np.asarray, probes), shape, leeway, name)
    if turn is None:
        return data
    order = [dims[axis] for axis in turn[0]]
    return data.transpose(..., *order).isel({order[axis]: slice(None, None, -1) for axis in turn[1]})
