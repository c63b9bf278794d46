"""What the tests of searches by radius share."""

import numpy as np
import pytest

import nearmost
from tests import oracle
from tests.conftest import assert_same


@pytest.fixture
def check_balls(backend, method):
    """Runs `within` and `count`, compares both with the oracle, and returns the neighbours."""

    def run(points, queries, radius, *, period=None, invalid="raise", dtype=None, **options):
        index = nearmost.Index(points, device=backend, method=method, period=period, invalid=invalid)
        expected = oracle.within(points, queries, radius, period=period, dtype=dtype, **options)
        assert_same([index.count(queries, radius, **options)], [np.diff(expected[0])])
        found = index.within(queries, radius, dtype=dtype, **options)
        assert_same(found, expected)
        return found

    return run


def radii_on_points(random, points, queries, *, most, squared=False, period=None):
    """For each query, the distance of one of its nearest points, or the float64 next below or above that."""
    distances, _ = oracle.knn(points, queries, most, squared=squared, dtype=np.float64, period=period)
    rows = np.arange(len(distances))
    exact = distances[rows, random.integers(0, most, len(rows))]
    return np.choose(rows % 3, [np.nextafter(exact, 0), exact, np.nextafter(exact, np.inf)])
