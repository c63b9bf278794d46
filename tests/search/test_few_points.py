"""The CPU's scan, in which many queries stream past few points."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import INSTRUCTION_SETS, assert_same, select


@pytest.fixture(params=INSTRUCTION_SETS)
def scan(request, monkeypatch):
    """Searches, sees that it was by a scan in this arithmetic, compares with the oracle, and gives the candidates."""
    select(request.param, request, monkeypatch)
    monkeypatch.setenv("NEARMOST_FILTER", "scan")

    def run(arithmetic, points, queries, k, **options):
        with nearmost.explain() as calls:
            found = nearmost.knn(points, queries, k, device="cpu", method="brute", invalid="skip", **options)
        assert (calls[0]["method"], calls[0]["arithmetic"]) == ("scan", arithmetic)
        assert_same(found, oracle.knn(points, queries, k, **options))
        return calls[0]["candidates"]

    return run


@pytest.mark.parametrize("k", [1, 2, 9, 32])
@pytest.mark.parametrize("d", [1, 3, 9])
def test_ties_in_float64(scan, k, d, random):
    points, queries = random.integers(0, 4, (2, 75, d)).astype("f4")
    points[3, 0], queries[40, -1] = np.nan, np.inf
    # Just over whole panels, so that padding makes the product lose on every processor.
    scan("float64", points[:17], queries, k)
    scan("float64", points[:17], queries, k, period=3.5)
    scan("float64", points[: 32 + k], None, k, mask=random.random(32 + k) < 0.2, max_distance=2)


@pytest.mark.parametrize("k", [1, 5])
@pytest.mark.parametrize(("dtype", "d"), [("f4", 48), ("f8", 37), ("f2", 65), ("i1", 40)])
def test_ties_behind_float32(scan, k, dtype, d, random):
    points, queries = random.integers(0, 2, (2, 203, d)).astype(dtype)
    scan("float32", points, queries[:170], k)
    scan("float32", points, None, k, mask=random.random(203) < 0.2, max_distance=d // 3, squared=True)


@pytest.mark.parametrize("scale", [1, 1e-42, 1e-25, 1e25, 1e-200, 1e140])
@pytest.mark.parametrize("offset", [0, 1e5])
def test_what_float32_cannot_tell_apart(scan, scale, offset, random):
    """Each query is as far from all the points, to within float32's rounding."""
    points = shapes.sphere(random, 90, 32).astype("f8")
    queries = random.standard_normal((200, 32)) * 10.0 ** random.uniform(-9, -5, (200, 1))
    scan("float32", (points + offset) * scale, (queries + offset) * scale, 1)
    scan("float32", (points + offset) * scale, (queries + offset) * scale, 3)


@pytest.mark.parametrize("offset", [0, 1e4])
def test_odd_rows_cost_the_others_nothing(scan, offset, random):
    points, queries = random.standard_normal((2, 200, 32), np.float32) + np.float32(offset)
    points[0], points[7], points[9, 3] = 1e6, 3e38, np.nan
    queries[:4] = points[7], points[0], -points[7], points[9]
    assert scan("float32", points, queries, 1) < 5 * len(queries)


@pytest.mark.parametrize("d", [3, 64])
def test_an_invalid_query_is_named(d, random):
    queries = random.random((500, d))
    queries[[333, 400], 2] = 2e150
    with pytest.raises(ValueError, match="queries: row 333 is invalid: column 2 is over 1e150"):
        nearmost.knn(random.random((16, d)), queries, device="cpu")


@pytest.mark.parametrize("d", [3, 40])
def test_a_cloud_too_large_to_hold_among_small_ones(d, random):
    offsets, query_offsets = np.array([0, 40, 40, 5040, 5070]), np.array([0, 6000, 6003, 6005, 6100])
    points, queries = (random.integers(0, 5, (rows, d)).astype("f4") for rows in (5070, 6100))
    with nearmost.explain() as calls:
        found = nearmost.knn(
            points, queries, 2, method="brute", device="cpu", offsets=offsets, query_offsets=query_offsets
        )
    assert calls[0]["method"] == "scan"
    for cloud in 0, 2, 3:
        own, rows = slice(*offsets[cloud : cloud + 2]), slice(*query_offsets[cloud : cloud + 2])
        assert_same((found.distances[rows], found.indices[rows] - own.start), oracle.knn(points[own], queries[rows], 2))
    assert (found.indices[6000:6003] == -1).all()
