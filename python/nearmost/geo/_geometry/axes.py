"""One axis of pixels, and how a coordinate's labels are matched with its own."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import marks

_FLOAT32_ERROR = 2.0**-22
_LABEL_SLACK = 0.01  # of the step between labels


class Axis(NamedTuple):
    """One axis of a geometry's pixels."""

    size: int
    name: Any = None  # of its dimension
    labels: NDArray[Any] | None = None  # its coordinate, as `_comparable` gives it
    slack: float = 0  # how far a label may be off
    period: float = 0  # of labels that are longitudes
    role: str = ""  # "x" or "y", on a map
    metre: float = 0  # in the labels' unit, where data may give them in another
    radian: float = 0
    is_reversed: bool = False  # against the dataset that it came from

    def positions_in(self, coordinate: Any) -> NDArray[np.intp] | None:
        """Where each label lies in a coordinate. None unless they are the same labels."""
        assert self.labels is not None
        wanted, found = self.labels, _comparable(coordinate)
        if found.shape != wanted.shape or found.dtype.kind != wanted.dtype.kind:
            return None
        if wanted.dtype.kind == "f":
            scale = (marks.metres(coordinate) or 0) * self.metre or (marks.radians(coordinate) or 0) * self.radian
            found = found * (scale or 1)
        straight = np.arange(self.size)
        if self._are_same(found, wanted):
            return straight
        if self._are_same(found[::-1], wanted):
            return straight[::-1]
        keys = [(part + self.slack) % self.period if self.period else part for part in (wanted, found)]
        positions = np.empty_like(straight)
        positions[np.argsort(keys[0], kind="stable")] = np.argsort(keys[1], kind="stable")
        return positions if self._are_same(found[positions], wanted) else None

    def _are_same(self, found: NDArray[Any], wanted: NDArray[Any]) -> bool:
        if wanted.dtype.kind != "f":
            return bool((found == wanted).all())
        gaps = found - wanted
        # Where labels repeat after a turn, as -180 and 180 do, only their plain values tell them apart.
        if self.period and wanted.size and np.ptp(wanted) < self.period - self.slack:
            gaps = (gaps + self.period / 2) % self.period - self.period / 2
        return bool(((abs(gaps) <= self.slack) | np.isnan(found) & np.isnan(wanted)).all())


def _comparable(coordinate: Any) -> NDArray[Any]:
    """Numbers as float64, and labels of any other kind as integers."""
    if coordinate.dtype.kind in "iuf":
        return np.asarray(coordinate.values, float)
    if coordinate.dtype.kind in "Mm":
        return np.asarray(coordinate.values, f"{coordinate.dtype.kind}8[ns]").view(np.int64)
    hashes = sys.modules["pandas"].util.hash_pandas_object(coordinate.to_index())
    return np.asarray(hashes).view(np.int64)


def named_axis(name: Any, size: int, coordinate: Any) -> Axis:
    """The axis of a dimension, with this coordinate or None."""
    role = next((each for each in "xy" if marks.runs_along(name, coordinate, each)), "")
    if coordinate is None:
        return Axis(size, name, role=role)
    labels, slack = _comparable(coordinate), 0.0
    if labels.dtype.kind == "f" and size:
        steps = np.diff(np.unique(labels[np.isfinite(labels)]))
        slack = _LABEL_SLACK * steps.min() if steps.size else _FLOAT32_ERROR * abs(labels[0])
    is_longitude = labels.dtype.kind == "f" and marks.is_angle(name, coordinate, "lon")
    return Axis(size, name, labels, float(slack), 360 * is_longitude, role)


def coordinate_of(data: Any, dim: Any) -> Any:
    """None where xarray would make one up."""
    return data.coords[dim].variable if dim in data.coords and data.coords[dim].dims == (dim,) else None


def _pixel_numbers(coordinate: Any) -> NDArray[np.intp] | None:
    """The order of a coordinate that only counts the pixels, from 0 or from 1."""
    values = coordinate.values
    if values.dtype.kind not in "iuf" or marks.text(coordinate, "units") not in ("", "1"):
        return None
    counts = any(np.array_equal(np.sort(values), np.arange(len(values)) + first) for first in (0, 1))
    return np.argsort(values) if counts else None


def taken(data: Any, dim: Any, positions: NDArray[np.intp]) -> Any:
    """Without a copy, if the order is the same or the opposite."""
    straight = np.arange(len(positions))
    if np.array_equal(positions, straight):
        return data
    return data.isel({dim: slice(None, None, -1) if np.array_equal(positions, straight[::-1]) else positions})


def order_in(axis: Axis, data: Any, dim: Any, name: str, trusts_order: bool) -> NDArray[np.intp] | None:
    """Where each pixel of an axis lies in the data. None if no labels tell."""
    coordinate = coordinate_of(data, dim)
    if coordinate is None or axis.labels is None:
        return None
    positions = axis.positions_in(coordinate)
    if positions is not None or trusts_order:
        return positions
    numbers = _pixel_numbers(coordinate) if axis.name is None else None
    if numbers is not None:
        return numbers
    found, wanted = (f"{part[0]} to {part[-1]}" for part in (coordinate.values, axis.labels))
    wanted = f", {wanted}" if axis.labels.dtype.kind == "f" else ""
    raise ValueError(
        f"{name} has {dim} from {found}, which are not the labels that it is paired with{wanted}; "
        f"select the same pixels, or pair them by position with .drop_vars({dim!r})"
    )


def alike(arrays: Sequence[Any], names: Sequence[str]) -> list[Any]:
    """Coordinates of the same points, with the DataArrays among them in one order.

    Those that lie along different dimensions are the axes of a mesh, whose last dimension is the first array's.
    """
    labelled = [array for array in arrays if marks.is_labelled(array)]
    if len(labelled) < 2:
        return list(arrays)
    widest = max(labelled, key=lambda array: array.ndim)
    is_mesh = all(array.ndim == 1 for array in labelled)
    dims = list(dict.fromkeys(dim for array in labelled[::-1] for dim in array.dims)) if is_mesh else widest.dims
    axes: dict[Any, Axis] = {}
    coordinates: dict[Any, Any] = {}
    for array in labelled:
        for dim in array.dims:
            if coordinates.get(dim) is None:
                coordinates[dim] = coordinate_of(array, dim)
                axes[dim] = named_axis(dim, axes[dim].size if dim in axes else array.sizes[dim], coordinates[dim])
    coordinates = {dim: coordinates[dim] for dim in dims if coordinates[dim] is not None}

    def spread(array: Any, name: str) -> Any:
        if not set(array.dims) <= set(dims) or any(axes[dim].size != size for dim, size in array.sizes.items()):
            sizes = " and ".join(str(dict(each.sizes)) for each in labelled)
            raise ValueError(
                f"{' and '.join(dict.fromkeys(names))} must have the same shape and dimensions, not {sizes}"
            )
        for dim in array.dims:
            positions = order_in(axes[dim], array, dim, name, trusts_order=False)
            array = array if positions is None else taken(array, dim, positions)
        if array.ndim == len(dims):
            lacking = {dim: each for dim, each in coordinates.items() if dim not in array.coords}
            return array.transpose(*dims).assign_coords(lacking)
        whole = array.variable.to_base_variable().set_dims({dim: axes[dim].size for dim in dims})
        return type(array)(whole, coordinates, name=array.name)

    return [spread(each, name) if marks.is_labelled(each) else each for each, name in zip(arrays, names, strict=True)]
