"""The rules of docs/kmeans.md in plain NumPy and `math.fsum`. It shares no code with the library."""

import itertools
import math
from types import SimpleNamespace

import numpy as np

from tests.oracle import result_type, squared_distances

_TILE = 256


def paired_distances(x, y):
    """The reference distance from each row of x to the same row of y."""
    return squared_distances(np.zeros((1, x.shape[1])), np.asarray(x, np.float64) - y)[:, 0]


def units(rows):
    """As the cosine reads them. A row with no direction becomes NaN."""
    rows = np.asarray(rows, np.float64)
    norms = paired_distances(rows, 0)
    return rows * (1 / np.sqrt(np.where(norms > 0, norms, np.nan)))[:, None]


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


def directions(points, weights, labels, centers):
    """The same for the cosine, where a mean with no direction counts as empty."""
    exact, is_empty = means(points, weights, labels, centers.astype(np.float64))
    is_empty |= np.isnan(units(exact)[:, 0])
    return np.where(is_empty[:, None], centers, units(exact).astype(centers.dtype)), is_empty


def _refill(points, weights, labels, centers, is_empty, is_cosine):
    """Returns whether some centre took a row."""
    distances = paired_distances(points, (units(centers) if is_cosine else centers)[labels]) * (weights > 0)
    slack = is_cosine * (2.0**-23 if centers.dtype == np.float32 else 2.0**-44)
    keys, rows = np.unique(-distances, return_index=True)
    took = False
    for row in points[rows[keys < 0][: is_empty.sum()]]:
        if not (abs(row - centers[~is_empty]) <= 2.0**-50 * abs(row) + slack).all(axis=1).any():
            first = is_empty.argmax()
            centers[first], is_empty[first], took = row, False, True
    if not took and not is_empty.all():
        centers[is_empty] = centers[is_empty.argmin()]
    return took


def kmeans(points, init, *, weights=None, max_iter=300, tol=1e-4, metric="euclidean"):
    is_cosine = metric == "cosine"
    read, update = (units, directions) if is_cosine else (np.asarray, means)
    centers = np.array(init, result_type(points, init))
    points = read(np.asarray(points, np.float64))
    n = len(points)
    weights = np.ones(n) if weights is None else np.asarray(weights, np.float64)
    mean, _ = means(points, np.ones(n), np.zeros(n, int), points[:1])
    tolerance = tol * (inertia(points, mean, np.zeros(n, int)) / points.size)
    n_iter = 0
    while n_iter < max_iter:
        n_iter += 1
        labels, before = nearest(points, read(centers)), centers
        centers, is_empty = update(points, weights, labels, before)
        shifts = np.maximum(paired_distances(before, centers), 5e-324 * (before != centers).any(axis=1))
        took = is_empty.any() and _refill(points, weights, labels, centers, is_empty, is_cosine)
        if not took and np.cumsum(shifts)[-1] <= tolerance:
            break
    labels = nearest(points, read(centers))
    return SimpleNamespace(
        centers=centers,
        labels=labels,
        inertia=inertia(points, read(centers), labels, weights) / (1 + is_cosine),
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


def _tile_sums(terms):
    tiles = np.pad(terms, (0, -len(terms) % _TILE)).reshape(-1, _TILE // 8, 8)
    return tiles.cumsum(axis=1)[:, -1].cumsum(axis=1)[:, -1]


def _stratified(terms, fractions):
    """Positions along the running sum of the terms, and what is left of each target there."""
    running = np.cumsum(terms)
    targets = np.minimum(
        (np.arange(len(fractions)) + fractions) / len(fractions) * running[-1], np.nextafter(running[-1], 0)
    )
    positions = np.searchsorted(running, targets, side="right")
    return positions, targets - np.append(0, running)[positions]


def _row_in_tile(terms, tile, rest):
    own = terms[tile * _TILE :][:_TILE]
    return tile * _TILE + np.flatnonzero((own > 0) & (np.append(0, own.cumsum()[:-1]) <= rest))[-1]


def greedy_rows(points, weights, k, seed):
    """The rows that seeding chooses, from points few enough to be their own sample, and with no weight of 0."""
    draws = ((_bits(seed, 0, 0, 1, number) >> 11) * 2.0**-53 for number in itertools.count())
    chosen = list(_stratified(weights, [next(draws)])[0])
    gaps, taken = squared_distances(points, points[chosen])[0], chosen
    while len(chosen) < k and (terms := weights * gaps).any():
        wanted = max(1, min(len(chosen) // 8, (k - len(chosen)) // 4, 128, 2 * len(taken)))
        sums = _tile_sums(terms)
        places = _stratified(sums, list(itertools.islice(draws, 8 * wanted)))
        rows = [_row_in_tile(terms, *place) for place in zip(*places, strict=True)]
        distances = squared_distances(points, points[rows])
        scale = 2.0 ** ((51 - math.frexp(sums.cumsum()[-1])[1]) // 2)
        gains = np.rint(weights * (gaps - np.minimum(gaps, distances)) * scale * scale).sum(axis=1)
        taken = []
        for trial in np.argsort(-gains, kind="stable")[: 2 * wanted - 1]:
            if len(taken) < wanted and (distances[taken, rows[trial]] >= gaps[rows[trial]]).all():
                taken.append(trial)
        chosen += [rows[trial] for trial in taken]
        gaps = np.minimum(gaps, distances[taken].min(axis=0))
    return chosen + chosen[:1] * (k - len(chosen))


def assert_same_clustering(found, expected):
    assert (found.n_iter, found.n_distinct) == (expected.n_iter, expected.n_distinct)
    np.testing.assert_array_equal(found.centers, expected.centers, strict=True)
    np.testing.assert_array_equal(found.labels, expected.labels, strict=True)
    assert found.inertia == expected.inertia
