"""Points as one Dask matrix with whole rows in each chunk, however they were given."""

import math
from typing import Any, NamedTuple

import dask
import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._arrays import on_host
from ..geo._geometry import alike, is_labelled
from ._graph import Layer, keys_of
from ._inputs import empty_like, lazy, numbered_from, rechunked, refuse_invalid, starts
from ._labels import in_order_of


class Rows(NamedTuple):
    """Points, one to a row."""

    array: Any  # (n, d), with whole rows in each chunk
    shape: tuple[int, ...]  # of the points, as they were given
    like: Any  # None, or a DataArray whose first dimensions are that shape's

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(self.array.chunks[0])

    @property
    def nothing(self) -> NDArray[Any]:
        """No rows of this kind, on which a plain call checks its arguments and shows its result's type."""
        return np.empty((0, self.array.shape[1]), self.array.dtype)

    def column(self, value: Any, name: str) -> Any:
        """A value for each point, in chunks like the points'."""
        array, flat = lazy(in_order_of(self.like, value, self.shape, name), name), (math.prod(self.shape),)
        if array.shape not in (self.shape, flat):
            raise ValueError(f"{name} must have one entry for each of the {flat[0]} points, not shape {array.shape}")
        return rechunked(array.reshape(flat), (self.sizes,))


def _is_columns(value: Any) -> bool:
    """A list of NumPy arrays is rows, as it is everywhere else."""
    if isinstance(value, tuple) and value and all(getattr(part, "ndim", 0) for part in value):
        return True
    return isinstance(value, list) and any(is_labelled(part) or dask.is_dask_collection(part) for part in value)


def _stack(columns: list[Any], name: str, first: int, dtype: Any) -> NDArray[Any]:
    stacked = np.ma.zeros((len(columns[0]), len(columns)), dtype)
    for axis, column in enumerate(map(on_host, columns)):
        stacked[:, axis] = column
        if column.dtype.kind in "iu" and column.itemsize == 8 and stacked.dtype.kind == "f":
            with numbered_from(first):  # since the conversion would hide an integer that it rounds
                refuse_invalid(column, f"{name}[{axis}]", "skip")
    return stacked if np.ma.is_masked(stacked) else stacked.data


def _from_columns(parts: Any, name: str) -> Rows:
    parts = alike(parts, [f"{name}[{axis}]" for axis in range(len(parts))])
    like = next(filter(is_labelled, parts), None)
    columns = [lazy(part, name) for part in parts]
    shape = columns[0].shape
    if any(column.shape != shape for column in columns):
        raise ValueError(f"the coordinates of {name} must have one shape, not {[column.shape for column in columns]}")
    types = {_arrays.view(np.empty(0, column.dtype), name).type for column in columns}
    dtype = columns[0].dtype if len(types) == 1 else np.dtype(_arrays.distance_type(None, *types))
    columns = [column.reshape(-1) for column in columns]
    (sizes,) = max(columns, key=lambda column: column.npartitions).chunks
    columns = [rechunked(column, (sizes,)) for column in columns]
    layer = Layer("stack", columns, name)
    tasks = (
        layer.task(_stack, list(keys), name=name, first=first, dtype=dtype)
        for first, *keys in zip(starts(sizes), *map(keys_of, columns), strict=True)
    )
    return Rows(layer.array(tasks, (sizes, (len(columns),)), np.empty((0, 0), dtype)), shape, like)


def rows(value: Any, name: str, d: int = 1) -> Rows:
    """A matrix, or separate coordinates. A 1-D array is points on a line, or one point if `d` is more than 1."""
    if _is_columns(value):
        return _from_columns(value, name)
    array, like = lazy(value, name), value if is_labelled(value) else None
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have shape (rows, columns), not {array.shape}")
    if array.ndim == 1 and d > 1:
        array, like = array[None] if array.size else lazy(empty_like(array, (0, d)), name), None
    array = array[:, None] if array.ndim == 1 else array
    return Rows(rechunked(array, (array.chunks[0], array.shape[1:])), array.shape[:1], like)
