"""Batches of clouds: each gets the answer that it would get alone."""

import itertools
import pickle

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, need, unpickle

SIZES, QUERY_SIZES = [0, 700, 1, 33, 0, 0, 32, 5, 260, 0], [3, 40, 2, 70, 0, 1, 0, 9, 300, 0]


def offsets_of(sizes):
    return np.cumsum([0, *sizes])


def parts(offsets):
    return [slice(*pair) for pair in itertools.pairwise(offsets)]


def alone(search, points, queries, offsets, query_offsets, mask=None, **options):
    """The oracle's answers for each cloud, with indices that count the packed rows."""
    found = []
    for own, asking in zip(parts(offsets), parts(query_offsets), strict=True):
        sliced = {name: value[asking] if np.ndim(value) else value for name, value in options.items()}
        asked = None if queries is None else queries[asking]
        *rest, indices = search(points[own], asked, mask=None if mask is None else mask[own], **sliced)
        found.append((*rest, np.where(indices < 0, -1, indices + own.start)))
    if search is oracle.within:
        counts = np.concatenate([np.diff(each[0]) for each in found])
        return offsets_of(counts), *(np.concatenate(part) for part in list(zip(*found, strict=True))[1:])
    return [np.concatenate(part) for part in zip(*found, strict=True)]


@pytest.fixture(params=["tree", "brute", "direct"])
def way(request, device, monkeypatch):
    """On a GPU these are a forest, a scan, and one cloud after another."""
    monkeypatch.setenv("NEARMOST_FILTER", "off" if request.param == "direct" else "scan")
    return {"device": device, "method": "tree" if request.param == "tree" else "brute"}


@pytest.mark.parametrize(("d", "k", "dtype"), [(3, 1, "f4"), (3, 40, "f4"), (2, 3, "f8"), (19, 7, "f4")])
@pytest.mark.parametrize("is_self", [False, True])
def test_ragged_clouds(way, d, k, dtype, is_self, random):
    offsets = offsets_of(SIZES)
    query_offsets = offsets if is_self else offsets_of(QUERY_SIZES)
    points, queries = (random.random((each[-1], d)).astype(dtype) for each in (offsets, query_offsets))
    points[[5, 700, 740]] = queries[4] = np.nan
    queries, given = (None, None) if is_self else (queries, query_offsets)
    mask, radii = random.random(len(points)) < 0.3, random.random(query_offsets[-1]) * (d / 12) ** 0.5
    index = nearmost.Index(points, offsets=offsets, invalid="skip", **way)
    sets = points, queries, offsets, query_offsets
    assert_same(index.query(queries, k, offsets=given), alone(oracle.knn, *sets, k=k))
    options = {"k": k, "mask": mask, "max_distance": (d / 20) ** 0.5}
    assert_same(index.query(queries, offsets=given, **options), alone(oracle.knn, *sets, **options))
    expected = alone(oracle.within, *sets, radius=radii, mask=mask)
    assert_same(index.within(queries, radii, offsets=given, mask=mask), expected)
    np.testing.assert_array_equal(index.count(queries, radii, offsets=given, mask=mask), np.diff(expected[0]))


@pytest.mark.parametrize("k", [1, 9])
def test_each_awkward_shape_is_a_cloud(way, k, random):
    """They differ wildly in scale and place, and so test the sort that they share too."""
    with np.errstate(over="ignore"):
        drawn = [
            [draw(random, count, 3).astype("f4") for draw, count in zip(pair, (600, 20), strict=True)]
            for pair in shapes.LOW_DIMENSIONAL.values()
        ]
    points, queries = (np.stack(side) for side in zip(*drawn, strict=True))
    found = nearmost.knn(points, queries, k, invalid="skip", **way)
    assert_same(found, [np.stack(part) for part in zip(*(oracle.knn(*pair, k) for pair in drawn), strict=True)])


def test_even_clouds_count_their_own_rows(way, random):
    points, queries = random.random((5, 3, 40)).transpose(0, 2, 1), random.random((5, 6, 3)) * 3
    mask, index = random.random((5, 40)) < 0.5, nearmost.Index(points, period=1, **way)
    found, counts = index.query(queries, 50, mask=mask), index.count(queries, 0.3)
    lists, own = index.within(queries, np.full((5, 6), 0.3)), index.query(k=2)
    for cloud in range(5):
        assert_same(
            [part[cloud] for part in found], oracle.knn(points[cloud], queries[cloud], 50, mask=mask[cloud], period=1)
        )
        assert_same([part[cloud] for part in own], oracle.knn(points[cloud], k=2, period=1))
        expected = oracle.within(points[cloud], queries[cloud], 0.3, period=1)
        assert_same(oracle.some_rows(lists, range(6 * cloud, 6 * cloud + 6)), expected)
        np.testing.assert_array_equal(counts[cloud], np.diff(expected[0]))


def test_even_and_ragged_sides_mix(random):
    points, queries = random.random((3, 10, 2)), random.random((3, 4, 2))
    expected = nearmost.knn(points, queries).indices
    packed = nearmost.knn(points, queries.reshape(-1, 2), query_offsets=[0, 4, 8, 12]).indices
    np.testing.assert_array_equal(packed, expected.reshape(-1, 1))
    shifted = nearmost.knn(points.reshape(-1, 2), queries, offsets=np.uint8([0, 10, 20, 30])).indices
    np.testing.assert_array_equal(shifted, expected + 10 * np.arange(3)[:, None, None])


@pytest.mark.parametrize(("count", "n", "m"), [(0, 4, 2), (2, 0, 3), (2, 3, 0)])
def test_empty_batches(device, count, n, m):
    distances, indices = nearmost.knn(np.ones((count, n, 3)), np.ones((count, m, 3)), 2, device=device)
    assert distances.shape == indices.shape == (count, m, 2)
    assert (indices == -1).all()
    assert np.isinf(distances).all()


@pytest.mark.parametrize("threads", [1, 3])
def test_limits_and_progress(way, threads, random):
    points, seen = random.random((40, 90, 3), np.float32), []
    with nearmost.limits(threads, 60_000), nearmost.progress(lambda *report: seen.append(report)):
        found = nearmost.knn(points, k=5, **way)
    assert_same(found, nearmost.knn(points, k=5, device="cpu"))
    assert seen == sorted(seen)
    assert seen[-1] == (3600, 3600)


ROWS = np.zeros((6, 2))


@pytest.mark.parametrize(
    ("points", "queries", "options", "message"),
    [
        (ROWS, None, {"offsets": [1, 6]}, "from 0 to their 6 rows, not from 1 to 6"),
        (ROWS, None, {"offsets": [3, 3]}, "from 0 to their 6 rows"),
        (ROWS, None, {"offsets": [0, 4, 2, 6]}, "must not fall, but cloud 1 goes from 4 to 2"),
        (ROWS, None, {"offsets": []}, "one entry more than there are clouds"),
        (ROWS, None, {"offsets": [[0, 6]]}, "must be 1-D"),
        (ROWS, None, {"offsets": [0.0, 6.0]}, "must be integers"),
        (ROWS, None, {"offsets": [0, 6], "query_offsets": [0, 6]}, "there are no queries"),
        (ROWS, ROWS, {"offsets": [0, 6]}, "3-D, or with query_offsets"),
        (ROWS, ROWS, {"query_offsets": [0, 6]}, "the points are no batch"),
        (ROWS, ROWS, {"offsets": [0, 6], "query_offsets": [0, 1, 6]}, "for 2 clouds, but the points are a batch of 1"),
        (ROWS, ROWS[None], {}, "the points are no batch"),
        (ROWS[None], ROWS, {}, "the queries must be one too"),
        (ROWS[None], None, {"offsets": [0, 6]}, "a batch already"),
        (ROWS[None], ROWS.reshape(2, 3, 2), {}, "the queries are 2 clouds, but the points are 1"),
        (ROWS[None], None, {"mask": np.zeros(6, bool)}, r"mask must have shape \(1, 6\)"),
        (ROWS[None, None], None, {}, "clouds, rows, columns"),
    ],
)
def test_bad_batches_are_refused(points, queries, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        nearmost.knn(points, queries, **options)


@pytest.mark.parametrize("method", ["auto", "tree"])
def test_an_invalid_row_is_named_with_its_cloud(library, method):
    """A scan finds it by itself, but must not miss one in a cloud that has no queries, or no points."""
    good = np.zeros((12, 2), np.float32)
    bad = good.copy()
    bad[7, 1] = np.inf
    for put in (np.asarray, library.put):
        for points, queries, name in [(bad, good, "points"), (good, bad, "queries")]:
            with pytest.raises(ValueError, match=f"{name}: row 3 of cloud 1 is invalid: column 1 is infinite"):
                nearmost.knn(put(points.reshape(3, 4, 2)), put(queries.reshape(3, 4, 2)), method=method)
            sides = ([0, 5, 12], [0, 12, 12])[:: 1 if name == "points" else -1]
            offsets = dict(zip(("offsets", "query_offsets"), (put(np.int32(side)) for side in sides), strict=True))
            with pytest.raises(ValueError, match=f"{name}: row 7, which is row 2 of cloud 1, is invalid"):
                nearmost.knn(put(points), put(queries), method=method, **offsets)


def test_a_labelled_batch_is_not_paired_against_its_labels(random):
    points = need("xarray").DataArray(random.random((3, 3, 3)), {"scan": list("abc")}, ("scan", "point", "axis"))
    assert not nearmost.knn(points, points).distances.any()
    with pytest.raises(ValueError, match="'scan' of queries has other labels"):
        nearmost.knn(points, points[::-1])
    with pytest.raises(ValueError, match="'axis' of queries is in another place"):
        nearmost.knn(points, points.transpose("scan", "axis", "point"))


def test_stored_batches():
    """Each is the clouds 0, 3, 4 and 10, 12, 17 on a line."""
    stored = unpickle("batches-3.pickle")
    for indexes in (stored, pickle.loads(pickle.dumps(stored))):
        assert indexes["even"].query().indices.tolist() == [[[1], [2], [1]], [[1], [0], [1]]]
        assert indexes["ragged"].query([[11.5], [0]], offsets=[0, 1, 2]).indices.tolist() == [[2], [3]]
        assert repr(indexes["ragged"]) == "<nearmost.Index of 6 × 1 float64 in 2 clouds>"
