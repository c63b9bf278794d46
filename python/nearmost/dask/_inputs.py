"""Callers' arrays as Dask arrays, without computing them."""

import math
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, NamedTuple

import dask.array
import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._homes import home_of
from .._index import Index
from ._graph import Chunks, Layer, keys_of
from ._labels import in_order_of, is_labelled


def on_host(value: Any) -> Any:
    """As a NumPy array, which keeps any mask."""
    value = _arrays.keeping_masks(value)
    return value if isinstance(value, np.ndarray) else home_of(value).to_numpy(value)


def coordinates(block: Any, name: str) -> NDArray[Any]:
    """A block as the library reads it: in native byte order, and NaN where it is masked."""
    return np.asarray(_arrays.coordinates(on_host(block), name).owner)


def _one_chunk(array: Any) -> Any:
    """A random name spares hashing gigabytes. Dask copies an array that it is given, which would load a memory map."""
    if not isinstance(array, np.memmap):
        return dask.array.from_array(array, chunks=-1, name=False, asarray=False)
    name = f"memmap-{uuid.uuid4().hex}"
    graph = {(name, *[0] * array.ndim): np.asarray(array)}
    return dask.array.Array(graph, name, [(size,) for size in array.shape], array.dtype)


def lazy(value: Any, name: str) -> Any:
    """A Dask array whose chunks have known sizes. Anything that is not one yet becomes one chunk."""
    value = value.data if is_labelled(value) else value
    if not isinstance(value, dask.array.Array):
        return _one_chunk(on_host(value))
    if any(map(math.isnan, value.shape)):
        raise ValueError(f"{name} has chunks of unknown size; call its compute_chunk_sizes() first")
    return value


def empty_like(array: Any, shape: tuple[int, ...]) -> Any:
    """A host array of a Dask array's type, masked if that is."""
    return (np.ma if isinstance(array._meta, np.ma.MaskedArray) else np).zeros(shape, array.dtype)


def rechunked(array: Any, chunks: Chunks) -> Any:
    if array.size == 0:  # which Dask would leave as it is
        return dask.array.from_array(empty_like(array, array.shape), chunks, asarray=False)
    return array.rechunk(chunks, method="tasks")  # the other method drops masks


def starts(sizes: tuple[int, ...]) -> list[int]:
    return [0, *accumulate(sizes[:-1])]


@contextmanager
def numbered_from(first: int) -> Iterator[None]:
    """Name a chunk's invalid row by its number in the whole array."""
    try:
        yield
    except ValueError as error:
        message = re.sub(r"(?<=: row )\d+", lambda row: str(first + int(row[0])), str(error), count=1)
        raise ValueError(message) from None


def refuse_invalid(block: Any, name: str, invalid: Any = "raise") -> None:
    try:
        Index(block, invalid=invalid, copy=False, device="cpu")
    except ValueError as error:
        raise ValueError(re.sub("^points", name, str(error))) from None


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
        array, flat = lazy(in_order_of(self.like, value), name), (math.prod(self.shape),)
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
    like = next(filter(is_labelled, parts), None)
    columns = [lazy(in_order_of(like, part), name) for part in parts]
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
