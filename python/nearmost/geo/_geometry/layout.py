"""Lays labelled data on a geometry's pixels: by the names of its dimensions, and by its coordinates."""

import itertools
import json
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import marks, orientation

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
    is_longitude = labels.dtype.kind == "f" and (marks.is_named(name, "lon") or marks.is_marked(coordinate, "lon"))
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


def _taken(data: Any, dim: Any, positions: NDArray[np.intp]) -> Any:
    """Without a copy, if the order is the same or the opposite."""
    straight = np.arange(len(positions))
    if np.array_equal(positions, straight):
        return data
    return data.isel({dim: slice(None, None, -1) if np.array_equal(positions, straight[::-1]) else positions})


class Layout(NamedTuple):
    """All that decides how labelled data lies on a geometry. It is small, and a Resampler keeps it."""

    axes: tuple[Axis, ...]
    probes: Any = None  # the longitudes and latitudes of a few pixels; see `orientation`
    needs_labels: bool = False  # its pixels are not in the order of the dataset that they came from

    @classmethod
    def plain(cls, shape: Sequence[int]) -> "Layout":
        return cls(tuple(map(Axis, shape)))

    @classmethod
    def of(cls, array: Any) -> "Layout":
        return cls(tuple(named_axis(dim, size, coordinate_of(array, dim)) for dim, size in array.sizes.items()))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self.axes)

    def dims_in(self, data: Any, name: str = "data") -> tuple[Any, ...]:
        """The dimensions of a DataArray that are the pixels' axes, in their order."""
        by_text = {str(dim): dim for dim in data.dims}
        found = [None if axis.name is None else by_text.get(str(axis.name)) for axis in self.axes]
        for at, axis in enumerate(self.axes):
            if found[at] is None:
                claims = [dim for dim in data.dims if dim not in found and self._claims(axis, data, dim)]
                found[at] = claims[0] if len(claims) == 1 else None
        rest = [dim for dim in data.dims if dim not in found]
        unknown = [at for at, dim in enumerate(found) if dim is None]
        if len(rest) < len(unknown):
            raise self._mismatch(data, name)
        for at, dim in zip(unknown, self._among([self.axes[at] for at in unknown], data, rest, name), strict=True):
            found[at] = dim
        return tuple(found)

    def _claims(self, axis: Axis, data: Any, dim: Any) -> bool:
        return bool(axis.role) and marks.runs_along(dim, coordinate_of(data, dim), axis.role)

    def _among(self, axes: list[Axis], data: Any, dims: list[Any], name: str) -> tuple[Any, ...]:
        """Where names do not tell: the dimensions with the axes' labels, or else y and x, or else the last ones."""

        def fits(axis: Axis, dim: Any) -> bool:
            coordinate = coordinate_of(data, dim)
            return axis.labels is not None and coordinate is not None and axis.positions_in(coordinate) is not None

        last = tuple(dims[len(dims) - len(axes) :])
        choices = [each for each in itertools.permutations(dims, len(axes)) if all(map(fits, axes, each))]
        if len(choices) == 1:
            return choices[0]
        if choices:
            orders = (axis.positions_in(coordinate_of(data, dim)) for axis, dim in zip(axes, last, strict=True))
            if last not in choices or any(order is None or (np.diff(order) < 0).any() for order in orders):
                raise ValueError(f"{name} fits the source in more than one way; rename its dimensions to y and x")
        elif len(axes) == len(self.axes) == 2 and not any(axis.role for axis in axes):
            roles = [[dim for dim in dims if marks.runs_along(dim, coordinate_of(data, dim), role)] for role in "yx"]
            # Rows are y by custom. The probes correct this where the data has longitudes and latitudes.
            if {"y", "x"} <= set(dims):
                return "y", "x"
            if all(len(each) == 1 for each in roles) and (roles[1][0], roles[0][0]) != last:
                return roles[0][0], roles[1][0]
        return last

    def _mismatch(self, data: Any, name: str) -> ValueError:
        names = tuple(axis.name for axis in self.axes)
        theirs = f"the dimensions {names} and " * (None not in names)
        return ValueError(
            f"{name} has the dimensions {dict(data.sizes)}, which do not match {theirs}the source's shape {self.shape}"
        )

    def arrange(self, data: Any, name: str = "data", *, stays_lazy: bool = False) -> Any:
        """A DataArray with the pixels last and in order. Any other array is taken to be so already.

        Satpy's arrays are placed by their `area` attribute, and some of its readers leave other numbers in x and y.
        So beside that attribute, coordinates that are not the geometry's are passed over.
        """
        if marks.is_dataset(data):
            raise TypeError(f"{name} is a Dataset; choose one of its variables: {', '.join(map(str, data.data_vars))}")
        if isinstance(data, list | tuple) and data and all(marks.is_labelled(each) for each in data):
            return np.stack([self.arrange(each, name, stays_lazy=stays_lazy).data for each in data])
        if (named := marks.as_labelled(data)) is not data:
            return self.arrange(named, name).data
        if not marks.is_labelled(data):
            if self.needs_labels and data is not None:
                raise TypeError(f"{name} must be a DataArray, since the source's axes were put in another order")
            return data
        trusts_order = hasattr(data.attrs.get("area"), "get_lonlats")
        if data.ndim < len(self.axes):
            data = data.expand_dims([axis.name for axis in self._singles() if axis.name not in data.dims])
        dims = self.dims_in(data, name)
        arranged, is_settled = data.transpose(..., *dims), True
        if self.probes is not None and not trusts_order:
            arranged = orientation.on_own_dims(arranged, self.shape, name)
            dims = arranged.dims[arranged.ndim - len(dims) :]
        if tuple(arranged.sizes[dim] for dim in dims) != self.shape:
            raise self._mismatch(data, name)
        for axis, dim in zip(self.axes, dims, strict=True):
            positions = _order(axis._replace(radian=0) if trusts_order else axis, arranged, dim, name, trusts_order)
            is_settled &= positions is not None and axis.labels is not None and axis.name is None
            if positions is None:
                positions = np.arange(axis.size)[:: -1 if axis.is_reversed else 1]
            arranged = _taken(arranged, dim, positions)
        if is_settled or trusts_order or self.probes is None:
            return arranged
        return orientation.turned(arranged, self.probes, len(dims), name, stays_lazy)

    def _singles(self) -> list[Axis]:
        return [axis for axis in self.axes if axis.size == 1 and axis.name is not None]

    def arrange_mask(self, mask: Any, name: str = "mask", *, stays_lazy: bool = False) -> Any:
        """As `arrange`, but a mask may be flat, and comes back bare."""
        if not marks.is_labelled(mask):
            return self.arrange(mask, name)
        is_flat = mask.ndim == 1 < len(self.axes) - len(self._singles()) and not self.needs_labels
        return (mask if is_flat else self.arrange(mask, name, stays_lazy=stays_lazy)).data

    def to_text(self) -> str:
        """Empty if nothing is known but the shape."""
        if self.probes is None and all(axis.name is None and axis.labels is None for axis in self.axes):
            return ""
        axes = [axis._replace(name=None if axis.name is None else str(axis.name))._asdict() for axis in self.axes]
        return json.dumps({**self._asdict(), "axes": axes}, default=lambda array: np.asarray(array).tolist())

    @classmethod
    def from_text(cls, text: str, shape: tuple[int, ...]) -> "Layout":
        if not text:
            return cls.plain(shape)
        fields = json.loads(text)
        axes = [Axis(**axis) for axis in fields["axes"]]
        axes = [axis if axis.labels is None else axis._replace(labels=np.array(axis.labels)) for axis in axes]
        probes = fields["probes"] and tuple(np.array(part, float) for part in fields["probes"])
        if tuple(axis.size for axis in axes) != shape:
            raise ValueError("its layout is not that of its source")
        return cls(tuple(axes), probes, fields["needs_labels"])


def _order(axis: Axis, data: Any, dim: Any, name: str, trusts_order: bool) -> NDArray[np.intp] | None:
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
            positions = _order(axes[dim], array, dim, name, trusts_order=False)
            array = array if positions is None else _taken(array, dim, positions)
        if array.ndim == len(dims):
            lacking = {dim: each for dim, each in coordinates.items() if dim not in array.coords}
            return array.transpose(*dims).assign_coords(lacking)
        whole = array.variable.to_base_variable().set_dims({dim: axes[dim].size for dim in dims})
        return type(array)(whole, coordinates, name=array.name)

    return [spread(each, name) if marks.is_labelled(each) else each for each, name in zip(arrays, names, strict=True)]
