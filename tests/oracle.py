"""The contract in plain NumPy. It shares no code with the library."""

import math

import numpy as np


def squared_distances(points, queries):
    """The reference distance, as an (m, n) matrix."""
    points, queries = np.asarray(points, np.float64), np.asarray(queries, np.float64)
    total = np.zeros((len(queries), len(points)))
    with np.errstate(all="ignore"):
        for first in range(min(8, points.shape[1])):
            accumulator = 0.0
            for axis in range(first, points.shape[1], 8):
                difference = queries[:, None, axis] - points[None, :, axis]
                accumulator = accumulator + difference * difference
            total += accumulator
    return total


def _is_valid(rows):
    return (np.abs(np.asarray(rows, np.float64)) <= 1e150).all(axis=1)


def result_type(*arrays):
    narrow = all(a.dtype.itemsize <= 2 or a.dtype.name == "float32" for a in arrays)
    return np.float32 if narrow else np.float64


def knn(points, queries=None, k=1, *, max_distance=np.inf, mask=None, squared=False, dtype=None, rows=None):
    """(distances, indices) for the queries numbered in `rows`, or for all. Invalid rows are skipped."""
    own = queries is None
    queries = points if own else queries
    rows = np.arange(len(queries)) if rows is None else np.asarray(rows)
    distances = np.full((len(rows), k), np.inf)
    indices = np.full((len(rows), k), -1, np.int64)
    usable = _is_valid(points) if mask is None else _is_valid(points) & ~mask
    wide = np.asfortranarray(points, np.float64)
    step = max(1, 2**17 // max(1, len(points)))
    for first in range(0, len(rows), step):
        block = queries[rows[first : first + step]]
        for place, (all_squared, valid) in enumerate(
            zip(squared_distances(wide, block), _is_valid(block), strict=True), first
        ):
            reported = all_squared if squared else np.sqrt(all_squared)
            allowed = usable & (reported <= max_distance) & valid
            if own:
                allowed[rows[place]] = False
            found = np.flatnonzero(allowed)
            if len(found) > k:
                found = found[all_squared[found] <= np.partition(all_squared[found], k - 1)[k - 1]]
            found = found[np.argsort(all_squared[found], kind="stable")[:k]]
            indices[place, : len(found)] = found
            distances[place, : len(found)] = reported[found]
    with np.errstate(over="ignore"):
        return distances.astype(dtype or result_type(points, queries)), indices


EARTH_RADIUS = 6_370_997.0


def geo_knn(vectors, query_vectors=None, k=1, *, max_distance=np.inf, mask=None, rows=None):
    """As `knn`, in great-circle metres, on unit vectors of shape (n, 3)."""
    half_angle = max_distance / (2 * EARTH_RADIUS)
    chord = 2 * math.sin(half_angle) if half_angle < math.pi / 2 else np.inf
    chords, indices = knn(vectors, query_vectors, k, max_distance=chord, mask=mask, rows=rows)
    return np.where(indices < 0, np.inf, 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))), indices
