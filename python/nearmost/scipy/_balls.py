"""Searches by radius, in the containers that SciPy returns."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

from .. import _arrays, _binding
from .._devices import device_name
from .._handle import optional_matrix
from .._pairs import counted
from ._arguments import Floats

Integers = NDArray[np.int64]

_PAIRS_AT_ONCE = 1 << 21
_FEWEST_LISTED = 100  # points that repay a cell list
_MOST_BOXES = 1e6  # from the origin, along an open axis
_ENTRY = np.dtype([("i", np.intp), ("j", np.intp), ("v", np.float64)], align=True)


def _without_nan(queries: Floats, limits: Floats | float) -> tuple[Floats, Floats | float]:
    """In SciPy nothing is within a NaN radius. nearmost refuses one, but finds nothing for a NaN query."""
    undefined = np.isnan(limits)
    if not undefined.any():
        return queries, limits
    return np.where(np.reshape(undefined, (-1, 1)), np.nan, queries), np.where(undefined, 0.0, limits)


def count(index: nearmost.Index, queries: Floats, limits: Floats | float) -> Integers:
    """`limits` are squared radii, here and below."""
    counts: Integers = index.count(*_without_nan(queries, limits), squared=True)
    return counts


def _within(index: nearmost.Index, queries: Floats, limits: Floats | float) -> nearmost.Neighborhoods:
    return index.within(*_without_nan(queries, limits), squared=True)


def _rows(offsets: Integers) -> Integers:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def lists(index: nearmost.Index, queries: Floats, limits: Floats | float, *, by_index: bool) -> list[list[int]]:
    offsets, _, indices = _within(index, queries, limits)
    if by_index:
        # Giving each row a range of its own lets one sort order them all.
        floors = _rows(offsets) * index.n
        indices += floors
        indices.sort()
        indices -= floors
    return [indices[start:end].tolist() for start, end in pairwise(offsets.tolist())]


def _half_list(points: Floats, box: Floats, limit: float, device: str) -> Integers:
    """For a radius under half the box, where no pair has two images in reach."""
    rows, cell, periodic = (_arrays.view(array, "data") for array in (points, np.diag(box), box[None] > 0))
    options = _binding.sized(_binding.PairsOptions, device.encode(), limit, squared=True, half=True)
    options.cell, options.periodic = optional_matrix(cell), optional_matrix(periodic)
    with counted(rows, options) as found:
        [(result, view)] = found.results(("int64", 2))
        found.write(view.stretch(1, 0, 1), view.stretch(1, 1, 1), None, None)
    return np.asarray(result)


def pairs(
    index: nearmost.Index, points: Floats, boxsize: Floats | None, limit: float, device: str | nearmost.Device
) -> Integers:
    if np.isnan(limit):
        return np.empty((0, 2), np.int64)
    box = np.zeros(points.shape[1]) if boxsize is None else np.where(np.isinf(boxsize), 0, boxsize)
    shortest = box.min(where=box > 0, initial=np.inf)
    is_near = boxsize is None or np.abs(points).max(initial=0) < _MOST_BOXES * shortest
    if len(box) in (2, 3) and len(points) >= _FEWEST_LISTED and is_near and 2.001 * np.sqrt(limit) + 1e-140 < shortest:
        return _half_list(points, box, limit, device_name(device))
    offsets, _, second = index.within(None, limit, squared=True, dtype=np.float32)
    first = _rows(offsets)
    once = np.flatnonzero(first < second)
    return np.column_stack([first[once], second[once]])


def distance_matrix(index: nearmost.Index, queries: Floats, limit: float, output_type: str) -> Any:
    if output_type not in ("dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", "ndarray"):
        raise ValueError(
            f"output_type must be 'dok_matrix', 'coo_matrix', 'dok_array', 'coo_array', 'dict' or 'ndarray', "
            f"not {output_type!r}"
        )
    offsets, squared, columns = _within(index, queries, limit)
    rows, distances = _rows(offsets), np.sqrt(squared, out=squared)
    if output_type == "dict":
        return dict(zip(zip(rows.tolist(), columns.tolist(), strict=True), distances.tolist(), strict=True))
    if output_type == "ndarray":
        entries = np.empty(len(rows), _ENTRY)
        entries["i"], entries["j"], entries["v"] = rows, columns, distances
        return entries
    from scipy import sparse

    container = sparse.coo_array if output_type.endswith("array") else sparse.coo_matrix
    return container((distances, (rows, columns)), shape=(len(queries), index.n)).asformat(output_type[:3])


def _batches(counts: Integers) -> Iterator[slice]:
    """Runs of queries whose neighbours are few enough to list together."""
    starts = np.flatnonzero(np.diff((np.cumsum(counts) - counts) // _PAIRS_AT_ONCE, prepend=-1))
    return (slice(start, end) for start, end in pairwise([*starts.tolist(), len(counts)]))


def _counting_is_cheaper(radius_count: int, counts: Integers) -> bool:
    """A count visits only a ball's surface, once for each radius. A list visits and sorts its volume, once for all."""
    return bool(radius_count <= 4 * np.cbrt(1 + counts.sum() / max(len(counts), 1)))


def histogram(
    index: nearmost.Index, queries: Floats, limits: Floats, query_weights: Floats | None, point_weights: Floats | None
) -> NDArray[Any]:
    """The number or weight of the pairs in each shell between ascending `limits`, in bounded memory.

    There are `point_weights` only if there are `query_weights`.
    """
    shells = np.zeros(len(limits), np.intp if query_weights is None else np.float64)
    if not len(limits):
        return shells
    widest = count(index, queries, limits[-1])
    if point_weights is None and _counting_is_cheaper(len(limits), widest):
        inner = np.zeros_like(widest)
        for shell, limit in enumerate(limits):
            outer = widest if limit == limits[-1] else count(index, queries, limit)
            shells[shell] = (outer - inner).sum() if query_weights is None else (outer - inner) @ query_weights
            inner = outer
        return shells
    for batch in _batches(widest):
        _, squared, indices = _within(index, queries[batch], limits[-1])
        weights = None if query_weights is None else np.repeat(query_weights[batch], widest[batch])
        if weights is not None and point_weights is not None:
            weights *= point_weights[indices]
        shells += np.bincount(np.searchsorted(limits, squared), weights, len(limits))
    return shells
