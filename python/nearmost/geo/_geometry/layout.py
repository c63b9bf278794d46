"""Lays labelled data on a geometry's pixels: by the names of its dimensions, and by its coordinates."""

import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._labels import in_row_order, row_labels
from . import marks, orientation
from .axes import Axis, coordinate_of, named_axis, order_in, taken


class Layout(NamedTuple):
    """All that decides how labelled data lies on a geometry. It is small, and a Resampler keeps it."""

    axes: tuple[Axis, ...]
    probes: Any = None  # the longitudes and latitudes of a few pixels; see `orientation`
    needs_labels: bool = False  # its pixels are not in the order of the dataset that they came from
    rows: Any = None  # the index of a Series of longitudes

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
        if (
            isinstance(data, list | tuple)
            and self.rows is not None
            and any(row_labels(each) is not None for each in data)
        ):
            return np.stack([self.arrange(each, name) for each in data])
        if (named := marks.as_labelled(data)) is not data:
            return self.arrange(named, name).data
        if not marks.is_labelled(data):
            if self.needs_labels and data is not None:
                raise TypeError(f"{name} must be a DataArray, since the source's axes were put in another order")
            return in_row_order(data, self.rows, name)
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
            positions = order_in(axis._replace(radian=0) if trusts_order else axis, arranged, dim, name, trusts_order)
            is_settled &= positions is not None and axis.labels is not None and axis.name is None
            if positions is None:
                positions = np.arange(axis.size)[:: -1 if axis.is_reversed else 1]
            arranged = taken(arranged, dim, positions)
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
        if (
            self.probes is None
            and self.rows is None
            and all(axis.name is None and axis.labels is None for axis in self.axes)
        ):
            return ""
        axes = [axis._replace(name=None if axis.name is None else str(axis.name))._asdict() for axis in self.axes]
        rows = self.rows
        if rows is not None and rows.dtype.kind not in "iuf" and set(map(type, rows)) != {str}:
            rows = None  # JSON has no other labels
        return json.dumps(
            {**self._asdict(), "axes": axes, "rows": rows}, default=lambda array: np.asarray(array).tolist()
        )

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
        return cls(
            tuple(axes), probes, fields["needs_labels"], np.array(rows) if (rows := fields.get("rows")) else None
        )
