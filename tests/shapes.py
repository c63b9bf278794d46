"""Shapes of data that break other tools. Each takes (random, n, d) and gives rows; the benchmarks use them too."""

import numpy as np


def uniform(random, n, d):
    return random.random((n, d), np.float32)


def gaussian(random, n, d):
    return random.standard_normal((n, d), np.float32)


def clustered(random, n, d):
    """1,000 Gaussian blobs, the same on every draw, with sigma log-uniform from 1e-4 to 0.03."""
    fixed = np.random.default_rng(1)
    centres = uniform(fixed, 1000, d)
    sigmas = np.exp(fixed.uniform(np.log(1e-4), np.log(0.03), (1000, 1))).astype(np.float32)
    blobs = random.integers(0, 1000, n)
    return centres[blobs] + sigmas[blobs] * gaussian(random, n, d)


def all_equal(random, n, d):
    return np.full((n, d), 0.3, np.float32)


def half_equal(random, n, d):
    return np.where(random.random((n, 1)) < 0.5, np.float32(0.3), uniform(random, n, d))


def few_levels(random, n, d):
    return np.round(uniform(random, n, d) * 4) / 4


def lattice(random, n, d):
    side = max(2, round(n ** (1 / d)))
    return (random.permutation(n)[:, None] // side ** np.minimum(np.arange(d), 30) % side).astype(np.float32)


def lattice_cell_centres(random, n, d):
    return lattice(random, n, d) + np.float32(0.5)


def line(random, n, d):
    return uniform(random, n, 1) * np.linspace(0.5, 1, d, dtype=np.float32)


def plane(random, n, d):
    return uniform(random, n, 2) @ uniform(np.random.default_rng(2), 2, d)


def sphere(random, n, d):
    rows = gaussian(random, n, d)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), np.float32(1e-9))


def cap(random, n, d):
    """A patch of the globe."""
    rows = uniform(random, n, d) - np.float32(0.5)
    rows[:, 0] = 3
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def unequal_axes(random, n, d):
    return uniform(random, n, d) * np.geomspace(1, 1e6, d, dtype=np.float32)


def already_sorted(random, n, d):
    rows = uniform(random, n, d)
    return rows[np.argsort(rows[:, 0])]


def nested_clumps(random, n, d):
    """Clumps within clumps, each a tenth the size of the last, over nine orders of magnitude."""
    sizes = 10.0 ** -np.arange(10)
    steps = np.random.default_rng(3).random((10, d)) * sizes[:, None] * 0.9
    corners = np.cumsum(steps, axis=0) - steps
    levels = random.integers(0, 10, n)
    return corners[levels] + sizes[levels, None] * random.random((n, d))


def survey(random, n, d):
    """UTM coordinates in float64, a millimetre apart."""
    return np.resize([665_171.0, 5_648_340.0, 124.0], d) + random.integers(0, 2000, (n, d)) * 1e-3


def _changed(shape, scale=1.0, offset=0.0):
    return lambda random, n, d: shape(random, n, d) * np.float32(scale) + np.float32(offset)


def _with_outlier(value):
    def shape(random, n, d):
        rows = uniform(random, n, d)
        rows[n // 3] = value
        return rows

    return shape


def _same(shape):
    return shape, shape


# name: (the points' shape, the queries' shape)
LOW_DIMENSIONAL = {
    "uniform": _same(uniform),
    "clustered": _same(clustered),
    "all-equal": (all_equal, uniform),
    "half-equal": _same(half_equal),
    "few-levels": (few_levels, uniform),
    "few-levels-both": _same(few_levels),
    "lattice": _same(lattice),
    "lattice-centres": (lattice, lattice_cell_centres),
    "line": _same(line),
    "plane": _same(plane),
    "sphere": _same(sphere),
    "unequal-axes": _same(unequal_axes),
    "sorted": _same(already_sorted),
    "outlier-1e30": _same(_with_outlier(1e30)),
    "outlier-9999": _same(_with_outlier(-9999)),
    "nested-clumps": _same(nested_clumps),
    "offset-1e2": _same(_changed(uniform, offset=1e2)),
    "offset-1e5": _same(_changed(uniform, offset=1e5)),
    "offset-1e7": _same(_changed(uniform, offset=1e7)),
    "survey": _same(survey),
    "scale-1e-30": _same(_changed(uniform, scale=1e-30)),
    "scale-1e30": _same(_changed(uniform, scale=1e30)),
    "far-10": (uniform, _changed(sphere, scale=10)),
    "far-1e6": (uniform, _changed(sphere, scale=1e6)),
    "far-1e15": (uniform, _changed(sphere, scale=1e15)),
    "far-1e30": (uniform, _changed(sphere, scale=1e30)),
    "far-side-of-globe": (cap, _changed(cap, scale=-1)),
}


def duplicate_rows(random, n, d):
    return gaussian(np.random.default_rng(4), 20, d)[random.integers(0, 20, n)]


def two_tight_clusters(random, n, d):
    return gaussian(random, n, d) * np.float32(1e-3) + random.choice(np.float32([-1000, 1000]), (n, 1))


def huge_column(random, n, d):
    return gaussian(random, n, d) * np.where(np.arange(d) == d // 2, np.float32(1e6), np.float32(1))


def sparse_rows(random, n, d):
    return gaussian(random, n, d) * (random.random((n, d)) < 2 / d)


def byte_rows(random, n, d):
    return random.integers(0, 256, (n, d), np.uint8)


def _changed_gaussian(change):
    def make(random, n, d):
        rows = gaussian(random, n, d)
        change(random, rows)
        return rows

    return make


def _zero_a_tenth(random, rows):
    rows[random.random(len(rows)) < 0.1] = 0


def _repeat_a_fifth(random, rows):
    rows[random.random(len(rows)) < 0.2] = rows[0]


def _add_drift(_, rows):
    rows += np.linspace(0, 300, len(rows), dtype=np.float32)[:, None]


def _add_sentinels(random, rows):
    rows.ravel()[random.integers(rows.size, size=rows.size // 10_000)] = -9999


def _move_apart(random, rows):
    rows += 3e4 * gaussian(random, 3, rows.shape[1])[random.integers(3, size=len(rows))]


# Ordinary data that a filter cannot separate at once. Its queries are drawn from its points.
CROWDED = {
    "gaussian": gaussian,
    "zero-rows": _changed_gaussian(_zero_a_tenth),
    "one-row-repeated": _changed_gaussian(_repeat_a_fifth),
    "drift": _changed_gaussian(_add_drift),
    "sentinels": _changed_gaussian(_add_sentinels),
    "far-apart": _changed_gaussian(_move_apart),
    "one-hot": lambda random, n, d: np.eye(d, dtype=np.float32)[random.integers(d, size=n)],
    "sparse-bits": lambda random, n, d: (random.random((n, d), np.float32) < 0.01).astype(np.float32),
}

HIGH_DIMENSIONAL = {
    "gaussian": _same(gaussian),
    "duplicate-rows": _same(duplicate_rows),
    "two-tight-clusters": _same(two_tight_clusters),
    "huge-column": _same(huge_column),
    "huge-row": _same(_with_outlier(1e30)),
    "sparse-rows": _same(sparse_rows),
    "bytes": _same(byte_rows),
}


def draw(family, random, n, m, d):
    """(points, queries) of one family."""
    points, queries = (LOW_DIMENSIONAL | HIGH_DIMENSIONAL)[family]
    return points(random, n, d), queries(random, m, d)
