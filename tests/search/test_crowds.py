"""Data that a filter cannot separate at once: equal rows are masked, and a GPU tries its failures again."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same


def search(points, queries, k, device, **options):
    """Checks a sample of the answers, and returns how the call ran."""
    with nearmost.explain() as calls:
        found = nearmost.knn(points, queries, k, method="brute", device=device, **options)
    rows = np.arange(0, len(found.indices), len(found.indices) // 40)
    assert_same([part[rows] for part in found], oracle.knn(points, queries, k, rows=rows, **options))
    return calls[0]


@pytest.mark.parametrize("family", ["zero-rows", "one-row-repeated", "one-hot"])
def test_equal_rows_are_not_all_measured(device, random, monkeypatch, family):
    monkeypatch.setenv("NEARMOST_FILTER", "float32")
    points = shapes.CROWDED[family](random, 14_000, 30)
    assert search(points, points[:260], 4, device)["candidates"] < 260 * 200


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
def test_the_first_copies_that_are_not_left_out_stay(random, metric):
    points = random.standard_normal((9, 8))[random.integers(9, size=5000)]
    search(points, None, 3, "cpu", metric=metric)
    search(points[:, ::-1], points[:3000], 3, "cpu", metric=metric, mask=np.arange(5000) < 2000)


def test_equal_rows_on_a_gpu(cupy, random):
    points = random.standard_normal((50, 256), np.float32)[random.integers(50, size=20_000)]
    mask = random.random(20_000) < 0.5
    with nearmost.explain() as calls:
        found = nearmost.knn(cupy.asarray(points), cupy.asarray(points), 2, mask=cupy.asarray(mask), method="brute")
    assert (calls[0]["candidates"] or 0) <= 20_000 * 100
    assert_same([part[:30].get() for part in found], oracle.knn(points, points[:30], 2, mask=mask))


@pytest.fixture(params=["opencl-float32", "cuda-float32", "cuda-mma"])
def gpu(request, monkeypatch):
    name, kind = request.param.split("-")
    monkeypatch.setenv("NEARMOST_FILTER", kind)
    return request.getfixturevalue(name)


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"mask": np.arange(9000) % 3 == 0}])
def test_groups_far_apart_each_get_a_centre(gpu, random, options):
    points = shapes.CROWDED["far-apart"](random, 9000, 24)
    call = search(points, points[:200], 5, gpu, **options)
    assert not any("direct kernel" in cause for cause in call["fallbacks"])


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"mask": np.arange(9000) % 3 == 0}])
def test_groups_far_apart_each_get_a_centre_on_the_cpu(random, options):
    points = shapes.CROWDED["far-apart"](random, 9000, 40)
    queries = np.concatenate([points[:390], shapes.gaussian(random, 10, 40)])
    assert search(points, random.permutation(queries), 5, "cpu", **options)["candidates"] < 400 * 500


def test_the_points_search_themselves_in_groups(gpu, random):
    search(shapes.CROWDED["far-apart"](random, 4000, 9), None, 2, gpu)


def test_a_threshold_from_all_the_points(gpu, random):
    """A sample has too few of the rows that share a query's sentinel."""
    points = shapes.gaussian(random, 60_000, 16)
    points[:96].reshape(16, 6, 16)[np.arange(16), :, np.arange(16)] = -9999
    call = search(points, points[:140], 5, gpu)
    assert not any("direct kernel" in cause for cause in call["fallbacks"])


def test_points_beyond_float16_are_clamped(gpu, random):
    points = shapes.gaussian(random, 9000, 24)
    points[1::5] *= 1e20
    assert search(points, points[:200:5], 5, gpu)["candidates"] < 40 * 400
