"""A GPU's tree selects the k nearest by rough distances, and leaves to the exact walk only what those cannot settle."""

import re

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, select


@pytest.fixture(params=["opencl", "cuda"])
def search(request, monkeypatch):
    """Compares every row with the CPU's and some with the oracle's. Returns the share that the exact walk took."""
    device = select(request.param, request, monkeypatch)

    def run(points, queries, k, **options):
        options = {"dtype": np.float64, "squared": True, **options}
        with nearmost.explain() as calls:
            found = nearmost.knn(points, queries, k, device=device, method="tree", **options)
        assert_same(found, nearmost.knn(points, queries, k, device="cpu", **options))
        rows = np.arange(0, len(found.indices), 50)
        assert_same([part[rows] for part in found], oracle.knn(points, queries, k, rows=rows, **options))
        return sum(map(int, re.findall(r"selection left (\d+)", str(calls[0]["fallbacks"])))) / len(found.indices)

    return run


@pytest.mark.parametrize("family", shapes.LOW_DIMENSIONAL)
def test_shapes(search, random, family):
    points, queries = shapes.draw(family, random, 2500, 70, 3)
    for k in 4, 16, 40:
        search(points, queries, k)


@pytest.mark.parametrize("family", ["uniform", "clustered", "plane", "outlier-9999", "scale-1e30"])
@pytest.mark.parametrize("k", [5, 16, 17, 200])
def test_usual_data_is_selected(search, random, family, k):
    points, queries = shapes.draw(family, random, 2500, 150, 3)
    assert search(points, queries, k) < 0.05


@pytest.mark.parametrize("d", [2, 5, 11])
def test_the_points_themselves(search, random, d):
    points = shapes.uniform(random, 1500, d)
    assert search(points, None, 14) < 0.05
    assert search(points, points, 30, max_distance=0.01 * d * d) < 0.05


@pytest.mark.parametrize("k", [7, 30])
def test_a_few_ties_need_no_exact_walk(search, random, k):
    assert search(random.permutation(np.tile(shapes.uniform(random, 600, 3), (2, 1))), None, k) < 0.05


@pytest.mark.parametrize("k", [7, 30, 200])
def test_many_ties_do(search, random, k):
    assert search(np.ones((900, 3), np.float32), shapes.uniform(random, 60, 3), k) == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("k", [3, 12, 25])
def test_near_ties_around_the_kth(search, random, k, dtype):
    """Each query has k − 2 near points, and then four whose distances differ only by roundings."""
    queries = (10 * np.arange(200)[:, None] + random.random((200, 3))).astype(dtype) / 512
    ways = random.standard_normal((200, k + 2, 3))
    ways *= np.r_[np.linspace(0.1, 0.8, k - 2), np.ones(4)][:, None] / np.linalg.norm(ways, axis=2, keepdims=True)
    assert search((queries[:, None] + ways / 512).reshape(-1, 3).astype(dtype), queries, k) < 1


def test_across_the_faces_of_a_periodic_box(search, random):
    """There float32 is off by a share of the period, and not of the distance."""
    points = (1e-2 * random.standard_normal((1500, 3)) % 1000).astype(np.float32)
    search(points, None, 20, period=1000)
    assert search(shapes.uniform(random, 1500, 3), None, 20, period=1) < 0.05
