"""Periodic boxes equal the oracle, on every back end and method."""

import pickle
import sys

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, unpickle
from tests.search import balls
from tests.search.balls import radii_on_points

check_balls = balls.check_balls


@pytest.fixture
def check_both(check_balls, backend, method, random):
    """The k nearest, and balls with a point on their radius or one unit in the last place from it."""

    def run(points, queries, period, k=7, most=150, **options):
        found = nearmost.knn(points, queries, k, period=period, device=backend, method=method, **options)
        options.pop("invalid", None)
        assert_same(found, oracle.knn(points, queries, k, period=period, **options))
        radii = radii_on_points(random, points, queries, most=most, period=period)
        check_balls(points, queries, radii, period=period, invalid="skip", **options)

    return run


def test_known_values(backend, method):
    index = nearmost.Index([[0.5, 0], [9.5, 0], [-13, 4], [10, -1]], period=[10, np.inf], device=backend, method=method)
    distances, indices = index.query([20, 0], 4)
    assert (distances.tolist(), indices.tolist()) == ([[0.5, 0.5, 1, 5]], [[0, 1, 3, 2]])
    assert index.count([[0, 0], [0, 0]], [0.5, 1e9]).tolist() == [2, 4]


def test_every_shape(check_both, random):
    for number, family in enumerate(shapes.LOW_DIMENSIONAL):
        points, queries = shapes.draw(family, random, 500, 30, 3)
        extent = float(np.abs(points).max())
        check_both(points, queries, [extent * 1.01, [extent * 0.7, np.inf, extent]][number % 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [1, 0.1, 215.3, 1e-35, 3e17])
def test_across_faces_and_corners(check_both, random, dtype, length):
    """Float32 cannot hold most of these periods, and its differences across a face have few digits left."""
    gaps = length * 10.0 ** random.uniform(-7, -2, (660, 3))
    rows = np.where(random.random((660, 3)) < 0.5, gaps, length - gaps).astype(dtype)
    assert rows.max() < np.float64(length)
    check_both(rows[:600], rows[600:], length, most=600)


def test_wrapped_float32_needs_float64(check_both, random):
    points = (shapes.uniform(random, 400, 3) - np.float32(0.5)) * np.float32(1e-9)
    points[:2] = [[-1e-30] * 3, [-0.0] * 3]  # both become 0
    check_both(points, None, 1, most=20)
    check_both(np.abs(points), points[:30], 1)
    assert nearmost.knn(points, period=1).distances.dtype == np.float32


@pytest.mark.parametrize(("d", "dtype", "k"), [(1, "f4", 1), (2, "f8", 1), (5, "f4", 50), (19, "f8", 3)])
def test_any_mix_of_axes(check_both, backend, random, d, dtype, k):
    period = random.uniform(1, 2, d)
    period[1::3] = np.inf
    points, queries = (random.random((n, d)).astype(dtype) for n in (500, 40))
    points[3, -1] = queries[4, 0] = np.nan
    check_both(points, queries, period, k, invalid="skip", mask=random.random(500) < 0.2)
    if backend != "opencl" or d < 4:  # two more programs, which PoCL is slow to build
        check_both(points * 40 - 20, queries * 1e6, period, k, invalid="skip")
        check_both(points.astype("f4"), queries.astype("f4"), period, 3, invalid="skip")


def test_a_point_counts_once(check_balls, random):
    points = shapes.lattice(random, 216, 3)
    for radius, count in [(1, 6), (3, 119), (27**0.5, 215), (100, 215)]:
        assert set(np.diff(check_balls(points, None, radius, period=6).offsets)) == {count}


def test_many_queries(backend, random):
    """Enough of them to be sorted, and for most balls to touch no face."""
    points = shapes.uniform(random, 5000, 3)
    index, rows = nearmost.Index(points, period=1, device=backend, method="tree"), np.arange(0, 5000, 37)
    assert_same(oracle.some_rows(index.within(None, 0.1), rows), oracle.within(points, None, 0.1, period=1, rows=rows))
    assert_same([part[rows] for part in index.query(k=2)], oracle.knn(points, None, 2, period=1, rows=rows))


def test_open_everywhere_is_no_period(random):
    points = shapes.gaussian(random, 50, 2)
    assert_same(nearmost.knn(points, k=3, period=np.inf), nearmost.knn(points, k=3))


@pytest.mark.parametrize("period", [0, -1, np.nan, -np.inf, 1e151, [1, 2], [], [1, 2, 0], "1", [[1, 2, 3]], 1j])
def test_bad_periods(period):
    with pytest.raises((ValueError, TypeError), match="period must"):
        nearmost.Index(np.eye(3), period=period)


def test_a_pickle_keeps_the_period_and_the_points_as_given(random):
    points, period = shapes.gaussian(random, 50, 2), np.array([0.7, np.inf])
    index = nearmost.Index(points, period=period)
    period[0] = 5
    state = index.__getstate__()
    assert_same([state["points"]], [points])
    assert_same(pickle.loads(pickle.dumps(index)).query(k=3), oracle.knn(points, k=3, period=[0.7, np.inf]))
    # Releases without periods refuse any version over 1, and can still read an open index.
    assert (state["version"], nearmost.Index(points).__getstate__()["version"]) == (2, 1)


def test_a_pickle_from_before_periods_opens(monkeypatch):
    if np.__version__.startswith("1."):  # NumPy 2 made it, under its own name for this module
        monkeypatch.setitem(sys.modules, "numpy._core", np.core)
        monkeypatch.setitem(sys.modules, "numpy._core.multiarray", np.core.multiarray)
    index = unpickle("index-1.pickle")
    assert_same(index.within([0, 0], 9), (np.array([0, 3]), np.array([0.0, 5, 9]), np.array([0, 1, 2])))
