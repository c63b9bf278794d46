"""A GPU tests float64 rows in float32 first, relative to one origin. Far from it, those shadows blur."""

import numpy as np
import pytest

import nearmost
from tests import oracle
from tests.conftest import assert_same, select
from tests.search.balls import radii_on_points


@pytest.fixture(params=["opencl", "cuda"])
def gpu(request, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", "off")
    return select(request.param, request, monkeypatch)


def two_clumps(random, width):
    """The larger clump holds the tree's origin, and the first query is the direct kernel's. The rest ask the other."""
    points = width * random.random((3000, 3)) + 0.1
    points[2000:] += 0.7
    queries = width * random.random((64, 3)) + 0.8
    queries[0] = points[0]
    return random.permutation(points), queries


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-6, 1e-9])
@pytest.mark.parametrize("period", [None, 1])
def test_a_clump_far_from_the_origin(gpu, method, random, width, period):
    points, queries = two_clumps(random, width)
    index = nearmost.Index(points, device=gpu, method=method, period=period)
    for k in 1, 4, 20:
        assert_same(index.query(queries, k), oracle.knn(points, queries, k, period=period))
    radii = radii_on_points(random, points, queries, most=20, period=period)
    assert_same([index.count(queries, radii)], [np.diff(oracle.within(points, queries, radii, period=period)[0])])


def test_a_clump_across_the_faces_of_a_periodic_box(gpu, method, random):
    points, queries = (1e-4 * random.standard_normal((count, 3)) % 100 for count in (3000, 64))
    points[:1600] = queries[0] = 0
    found = nearmost.knn(points, queries, 3, device=gpu, method=method, period=100)
    assert_same(found, oracle.knn(points, queries, 3, period=100))


@pytest.mark.parametrize("scale", [1e-170, 1e-155, 1e-40, 1, 1e40, 1e100])
def test_scales_and_outliers_beyond_float32(gpu, method, random, scale):
    points, queries = (scale * random.random((count, 3)) for count in (1000, 40))
    points[:6] *= 1e45
    queries[1:4] = points[:3] * (1 + 1e-12)
    for k in 1, 4:
        assert_same(nearmost.knn(points, queries, k, device=gpu, method=method), oracle.knn(points, queries, k))


@pytest.mark.parametrize("k", [5, 30])
def test_an_offset_costs_selection_nothing(gpu, random, k):
    points, queries = (random.random((count, 3)) + 4e6 for count in (3000, 200))
    with nearmost.explain() as calls:
        assert_same(nearmost.knn(points, queries, k, device=gpu, method="tree"), oracle.knn(points, queries, k))
    assert calls[0]["fallbacks"] == []
