"""The scan, which does a GPU's small work in one launch."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, select


@pytest.fixture(params=["opencl", "cuda"])
def scan(request, monkeypatch):
    """Searches, sees that it was by a scan, and compares with the oracle."""
    device = select(request.param, request, monkeypatch)
    monkeypatch.setenv("NEARMOST_FILTER", "scan")

    def run(points, queries, k, **options):
        with nearmost.explain() as calls:
            found = nearmost.knn(points, queries, k, device=device, method="brute", invalid="skip", **options)
        assert calls[0]["method"] == "scan"
        assert_same(found, oracle.knn(points, queries, k, **options))

    return run


@pytest.mark.parametrize("k", [1, 4, 5, 16, 17, 64, 65, 128, 129, 256, 257, 700])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_each_size_of_team(scan, k, dtype, random):
    points = random.random((12 * k + 70, 3)).astype(dtype)
    scan(points, points[:70] + points[1] / 50, k)
    scan(points[: k + 3], None, k, mask=random.random(k + 3) < 0.2)


@pytest.mark.parametrize("d", [1, 4, 5, 8, 9, 16, 17, 36, 70, 128])
def test_each_length_of_row(scan, d, random):
    scan(random.random((300, d), np.float32), random.random((21, d), np.float32), 6, max_distance=(d / 9) ** 0.5)


@pytest.mark.parametrize("order", [1, -1], ids=["nearest first", "nearest last"])
@pytest.mark.parametrize("k", [1, 3, 30])
def test_points_in_order_of_distance(scan, order, k):
    scan(np.arange(2500, dtype=np.float32)[::order, None], -np.arange(9, dtype=np.float32)[:, None], k)


@pytest.mark.parametrize("k", [1, 12, 300])
@pytest.mark.parametrize("scale", [1, 1e-30, 1e30], ids=["near ties", "underflow", "overflow"])
def test_what_float32_cannot_tell_apart(scan, k, scale, random):
    scan(shapes.sphere(random, 600, 5) * np.float32(scale), np.zeros((32, 5), np.float32), k)


@pytest.mark.parametrize("max_distance", [np.inf, 2, 1])
def test_ties_and_short_lists_across_passes(scan, max_distance, random):
    points = random.integers(0, 3, (900, 3)).astype("f4")
    scan(points, points[:9], 800, max_distance=max_distance)
    scan(points[:600], points[:9], 1000, max_distance=max_distance, mask=random.random(600) < 0.4)


def test_few_points_and_many_queries(scan, random):
    scan(random.integers(0, 3, (16, 40)).astype("f2"), random.integers(0, 3, (1500, 40)).astype("i1"), 1)


@pytest.mark.parametrize(("d", "dtype"), [(1, "f4"), (3, "f4"), (4, "f4"), (2, "f2"), (3, "f8")])
@pytest.mark.parametrize("shape", [shapes.uniform, shapes.few_levels])
def test_the_single_nearest_of_short_rows(scan, d, dtype, shape, random):
    points, queries = (shape(random, count, d).astype(dtype) for count in (2300, 700))
    points[::7, 0] = queries[5] = np.nan
    points[3, 0] = np.inf if dtype != "f8" else 1e151
    scan(points, queries, 1)
    scan(points[:50], queries, 1, max_distance=0.1)


def test_a_point_out_of_range_is_skipped_even_if_it_is_nearest(scan):
    scan(np.linspace(-1e150, 1.1e150, 2000)[:, None], np.full((700, 1), 1e150), 1)
