"""The contract in plain NumPy. It shares no code with the library."""

import math

import numpy as np


def wrap(rows, period):
    """Float64 rows, with each periodic coordinate brought into [0, period)."""
    rows = np.asarray(rows, np.float64)
    if period is None:
        return rows
    with np.errstate(all="ignore"):
        wrapped = np.fmod(rows, period)
        wrapped = np.where(wrapped < 0, wrapped + period, wrapped)
    return np.where(np.isinf(period), rows, np.where(wrapped == period, 0.0, wrapped))


def squared_distances(points, queries, period=None):
    """The reference distance, as an (m, n) matrix."""
    points, queries = wrap(points, period), wrap(queries, period)
    lengths = np.broadcast_to(np.inf if period is None else period, points.shape[1])
    total = np.zeros((len(queries), len(points)))
    with np.errstate(all="ignore"):
        for first in range(min(8, points.shape[1])):
            accumulator = 0.0
            for axis in range(first, points.shape[1], 8):
                difference = queries[:, None, axis] - points[None, :, axis]
                if lengths[axis] < np.inf:
                    difference = np.minimum(np.abs(difference), lengths[axis] - np.abs(difference))
                accumulator = accumulator + difference * difference
            total += accumulator
    return total


def inner_products(points, queries):
    """The reference's S, as an (m, n) matrix."""
    points, queries = np.asarray(points, np.float64), np.asarray(queries, np.float64)
    total = np.zeros((len(queries), len(points)))
    with np.errstate(all="ignore"):
        for first in range(min(8, points.shape[1])):
            accumulator = 0.0
            for axis in range(first, points.shape[1], 8):
                accumulator = accumulator + queries[:, None, axis] * points[None, :, axis]
            total += accumulator
    return total


def unit_rows(rows):
    """NaN for a row that has no direction."""
    rows = np.asarray(rows, np.float64)
    norms = squared_distances(rows, np.zeros((1, rows.shape[1])))[0]
    with np.errstate(all="ignore"):
        return rows * np.where(_is_valid(rows) & (norms > 0), 1 / np.sqrt(norms), np.nan)[:, None]


def _is_valid(rows):
    return (np.abs(np.asarray(rows, np.float64)) <= 1e150).all(axis=1)


def result_type(*arrays):
    narrow = all(a.dtype.itemsize <= 2 or a.dtype.name == "float32" for a in arrays)
    return np.float32 if narrow else np.float64


def _scan(points, queries, rows, radius, mask, squared, period, metric):
    """For each of `rows`: the indices within its radius, and every point's squared and reported distance."""
    own = queries is None
    points = unit_rows(points) if metric == "cosine" else points
    queries = unit_rows(queries) if metric == "cosine" and not own else queries
    queries = points if own else queries
    radii = np.broadcast_to(np.asarray(radius, np.float64), len(queries))
    usable = _is_valid(points) if mask is None else _is_valid(points) & ~mask
    wide = np.asfortranarray(points, np.float64)
    step = max(1, 2**17 // max(1, len(points)))
    for first in range(0, len(rows), step):
        some = rows[first : first + step]
        block = queries[some]
        exact = 0 - inner_products(wide, block) if metric == "inner_product" else squared_distances(wide, block, period)
        for row, all_squared, valid in zip(some, exact, _is_valid(block), strict=True):
            reported = all_squared / 2 if metric == "cosine" else all_squared
            reported = np.sqrt(reported) if metric == "euclidean" and not squared else reported
            allowed = usable & (reported <= radii[row]) & valid
            if own:
                allowed[row] = False
            yield np.flatnonzero(allowed), all_squared, reported


def _rows(points, queries, rows):
    return np.arange(len(points if queries is None else queries)) if rows is None else np.asarray(rows)


def _rounded(distances, dtype, points, queries):
    with np.errstate(over="ignore"):
        return distances.astype(dtype or result_type(points, points if queries is None else queries))


def knn(
    points,
    queries=None,
    k=1,
    *,
    max_distance=np.inf,
    mask=None,
    squared=False,
    dtype=None,
    rows=None,
    period=None,
    metric="euclidean",
):
    """(distances, indices) for the queries numbered in `rows`, or for all. Invalid rows are skipped."""
    rows = _rows(points, queries, rows)
    distances = np.full((len(rows), k), np.inf)
    indices = np.full((len(rows), k), -1, np.int64)
    scan = _scan(points, queries, rows, max_distance, mask, squared, period, metric)
    for place, (found, all_squared, reported) in enumerate(scan):
        if len(found) > k:
            found = found[all_squared[found] <= np.partition(all_squared[found], k - 1)[k - 1]]
        found = found[np.argsort(all_squared[found], kind="stable")[:k]]
        indices[place, : len(found)] = found
        distances[place, : len(found)] = reported[found]
    return _rounded(distances, dtype, points, queries), indices


def within(
    points, queries, radius, *, mask=None, squared=False, dtype=None, rows=None, period=None, metric="euclidean"
):
    """(offsets, distances, indices), as `knn`. `radius` is a number, or one for each of all the queries."""
    distances, indices = [np.empty(0)], [np.empty(0, np.int64)]
    scan = _scan(points, queries, _rows(points, queries, rows), radius, mask, squared, period, metric)
    for found, all_squared, reported in scan:
        indices.append(found[np.argsort(all_squared[found], kind="stable")])
        distances.append(reported[indices[-1]])
    offsets = np.cumsum([len(row) for row in indices], dtype=np.int64)
    return offsets, _rounded(np.concatenate(distances), dtype, points, queries), np.concatenate(indices)


def some_rows(found, rows):
    """The numbered rows of (offsets, distances, indices), in the same form."""
    offsets, distances, indices = found
    spans = [np.arange(offsets[row], offsets[row + 1]) for row in rows]
    entries = np.concatenate(spans)
    return np.cumsum([0, *map(len, spans)], dtype=np.int64), distances[entries], indices[entries]


def farthest_points(points, count, start=0):
    """Of one cloud, whose invalid rows are skipped."""
    points = np.asfortranarray(points, np.float64)
    gaps = np.where(_is_valid(points), np.inf, -1)
    chosen = np.full(count, -1, np.int64)
    for rank in range(min(count, (gaps > 0).sum())):
        row = chosen[rank] = start if rank == 0 and gaps[start] > 0 else gaps.argmax()
        gaps = np.fmin(gaps, squared_distances(points, points[[row]])[0])
        gaps[row] = -1
    return chosen


EARTH_RADIUS = 6_370_997.0


def _chord(metres):
    half_angle = metres / (2 * EARTH_RADIUS)
    return 2 * math.sin(half_angle) if half_angle < math.pi / 2 else np.inf


def _arcs(chords):
    return 2 * EARTH_RADIUS * np.arcsin(np.minimum(chords / 2, 1))


def geo_knn(vectors, query_vectors=None, k=1, *, max_distance=np.inf, mask=None, rows=None):
    """As `knn`, in great-circle metres, on unit vectors of shape (n, 3)."""
    chords, indices = knn(vectors, query_vectors, k, max_distance=_chord(max_distance), mask=mask, rows=rows)
    return np.where(indices < 0, np.inf, _arcs(chords)), indices


def geo_within(vectors, query_vectors, radius, *, mask=None):
    """As `within`, in great-circle metres."""
    offsets, chords, indices = within(vectors, query_vectors, [_chord(float(r)) for r in np.ravel(radius)], mask=mask)
    return offsets, _arcs(chords), indices
