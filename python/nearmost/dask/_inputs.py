"""Callers' arrays as Dask arrays, without computing them."""

import math
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import Any

import dask.array
import numpy as np

from .._arrays import on_host
from .._index import Index
from ..geo._geometry import is_labelled
from ._graph import Chunks


def _one_chunk(array: Any) -> Any:
    """A random name spares hashing gigabytes. Dask copies an array that it is given, which would load a memory map."""
    if not isinstance(array, np.memmap):
        return dask.array.from_array(array, chunks=-1, name=False, asarray=False)
    name = f"memmap-{uuid.uuid4().hex}"
    graph = {(name, *[0] * array.ndim): np.asarray(array)}
    return dask.array.Array(graph, name, [(size,) for size in array.shape], array.dtype)


def lazy(value: Any, name: str) -> Any:
    """A Dask array whose chunks have known sizes. Anything that is not one yet becomes one chunk."""
    if not hasattr(dask.array.Array, "__dask_layers__"):
        raise ValueError(
            "nearmost.dask cannot build graphs while Dask's array.query-planning is on; "
            "turn that setting off before dask.array is imported"
        )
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


def refuse_invalid(block: Any, name: str, invalid: Any = "raise", metric: Any = "euclidean") -> None:
    try:
        Index(block, invalid=invalid, metric=metric, copy=False, device="cpu")
    except ValueError as error:
        raise ValueError(re.sub("^points", name, str(error))) from None
