"""The rules of docs/kmeans.md in plain NumPy and `math.fsum`. It shares no code with the library."""

import math
from types import SimpleNamespace

import numpy as np

from tests.oracle import result_type, squared_distances

_TILE = 256


def paired_distances(x, y):
    """The reference distance from each row of x to the same row of y."""
    return squared_distances(np.zeros((1, x.shape[1])), np.asarray(x, np.float64) - y)[:, 0]


def nearest(points, centers):
    step = max(1, 2**16 // len(centers))
    centers = np.asfortranarray(centers, np.float64)
    blocks = range(0, len(points), step)
    return np.concatenate([squared_distances(centers, points[i : i + step]).argmin(axis=1) for i in blocks])


def inertia(points, centers, labels, weights=1.0):
    return math.fsum(weights * paired_distances(points, centers[labels]))


def means(points, weights, labels, centers):
    """The updated centres, and which of them are empty."""
    updated, is_empty = centers.copy(), np.ones(len(centers), bool)
    for label in np.unique(labels[weights > 0]):
        own = labels == label
        products = (weights[own, None] * points[own]).T.tolist()
        updated[label] = np.array([math.fsum(column) for column in products]) / math.fsum(weights[own])
        is_empty[label] = False
    return updated, is_empty


def _refill(points, weights, labels, centers, is_empty):
    """Returns whether some centre took a row."""
    distances = paired_distances(points, centers[labels]) * (weights > 0)
    keys, rows = np.unique(-distances, return_index=True)
    took = False
    for row in points[rows[keys < 0][: is_empty.sum()]]:
        if not (abs(row - centers[~is_empty]) <= 2.0**-50 * abs(row)).all(axis=1).any():
            first = is_empty.argmax()
            centers[first], is_empty[first], took = row, False, True
    if not took:
        centers[is_empty] = centers[is_empty.argmin()]
    return took


def kmeans(points, init, *, weights=None, max_iter=300, tol=1e-4):
    centers = np.array(init, result_type(points, init))
    points = np.asarray(points, np.float64)
    n = len(points)
    weights = np.ones(n) if weights is None else np.asarray(weights, np.float64)
    mean, _ = means(points, np.ones(n), np.zeros(n, int), points[:1])
    tolerance = tol * (inertia(points, mean, np.zeros(n, int)) / points.size)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        labels, before = nearest(points, centers), centers
        centers, is_empty = means(points, weights, labels, before)
        shifts = np.maximum(paired_distances(before, centers), 5e-324 * (before != centers).any(axis=1))
        took = is_empty.any() and _refill(points, weights, labels, centers, is_empty)
        if not took and np.cumsum(shifts)[-1] <= tolerance:
            break
    labels = nearest(points, centers)
    return SimpleNamespace(
        centers=centers,
        labels=labels,
        inertia=inertia(points, centers, labels, weights),
        n_iter=n_iter,
        n_distinct=len(np.unique(centers + 0.0, axis=0)),
    )


def _bits(stream, *numbers):
    for number in numbers:
        stream = (stream + (number + 1) * 0x9E3779B97F4A7C15) % 2**64
        stream = (stream ^ stream >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        stream = (stream ^ stream >> 27) * 0x94D049BB133111EB % 2**64
        stream ^= stream >> 31
    return stream


def _running_potential(terms):
    within = np.pad(terms, (0, -len(terms) % _TILE)).reshape(-1, _TILE).cumsum(axis=1)
    return (np.append(0, within[:-1, -1].cumsum())[:, None] + within).ravel()


def greedy_rows(points, weights, k, seed):
    """The rows that seeding chooses, from points few enough to be their own sample, and with no weight of 0."""

    def draw(running, *numbers):
        return np.searchsorted(running, (_bits(seed, 0, 0, *numbers) >> 11) * 2.0**-53 * running[-1], side="right")

    trials = min(16, max(8, 2 + (k.bit_length() - 1) * 7 // 10))
    chosen = [draw(np.cumsum(weights), 1)]
    least = squared_distances(points, points[chosen])[0]
    for turn in range(k - 1):
        running = _running_potential(weights * least)
        rows = [draw(running, 2, turn * trials + t) if running[-1] else chosen[0] for t in range(trials)]
        lowered = np.minimum(least, squared_distances(points, points[rows]))
        best = np.argmin([_running_potential(weights * row)[-1] for row in lowered])
        chosen.append(rows[best])
        least = lowered[best]
    return chosen


def assert_same_clustering(found, expected):
    assert (found.n_iter, found.n_distinct) == (expected.n_iter, expected.n_distinct)
    np.testing.assert_array_equal(found.centers, expected.centers, strict=True)
    np.testing.assert_array_equal(found.labels, expected.labels, strict=True)
    assert found.inertia == expected.inertia
