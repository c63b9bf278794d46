"""`nearmost.Index`: arguments, errors, lifetimes, threads and pickles."""

import gc
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, need

POINTS = np.float32([[0, 0], [3, 4], [6, 8]])


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 1.5}, TypeError, "k must be an integer"),
        ({"k": True}, TypeError, "k must be an integer"),
        ({"k": 10**30}, MemoryError, "too large"),
        ({"queries": np.zeros((2, 3))}, ValueError, "queries have 3 columns, but the points have 2"),
        ({"queries": np.zeros((2, 2, 2))}, ValueError, r"shape \(rows, columns\)"),
        ({"queries": 3}, ValueError, r"shape \(rows, columns\)"),
        ({"queries": [[1, 2], [3]]}, ValueError, "queries is not an array of numbers"),
        ({"queries": [["a", "b"]]}, TypeError, "real numbers of at most 64 bits, not text"),
        ({"queries": [[1j, 0]]}, TypeError, "complex128"),
        ({"queries": [[0, 0], [0, np.inf]]}, ValueError, "queries: row 1 is invalid: column 1 is infinite"),
        ({"max_distance": -1}, ValueError, "max_distance must be 0 or more"),
        ({"max_distance": np.nan}, ValueError, "max_distance must be 0 or more"),
        ({"max_distance": "1"}, TypeError, "max_distance must be a number"),
        ({"max_distance": np.complex128(1 + 2j)}, TypeError, "max_distance must be a number"),
        ({"max_distance": 10**400}, ValueError, "max_distance is too large"),
        ({"mask": [True]}, ValueError, "each of the 3 points"),
        ({"mask": [0, 1, 2]}, TypeError, "mask must be bool"),
        ({"dtype": np.int32}, TypeError, "float32 or float64"),
    ],
)
def test_a_bad_query_leaves_the_index_usable(device, arguments, error, words):
    index = nearmost.Index(POINTS, device=device)
    with pytest.raises(error, match=words):
        index.query(**arguments)
    assert index.query().distances.tolist() == [[5], [5], [5]]


@pytest.mark.parametrize(
    ("points", "options", "error", "words"),
    [
        ([[np.nan, 0], [0, np.inf]], {}, ValueError, "points: row 0 is invalid: column 0 is NaN"),
        ([[0, 1e150], [0, -1.01e150]], {}, ValueError, "row 1 is invalid: column 1 is over 1e150"),
        (np.float16([[0], [np.inf]]), {}, ValueError, "row 1"),
        (np.int64([[0], [2**53 + 1]]), {"invalid": "skip"}, ValueError, r"row 1 .* beyond 2\^53"),
        (np.uint64([[2**64 - 1]]), {}, ValueError, r"beyond 2\^53"),
        (np.ma.array([[1], [2**60]], mask=[[1], [0]]), {"invalid": "skip"}, ValueError, r"row 1 .* beyond 2\^53"),
        (np.ma.array([[1, 2], [3, 4]], mask=[[0, 0], [0, 1]]), {}, ValueError, "row 1 .* masked"),
        pytest.param(
            np.zeros((2, 2), np.longdouble),
            {},
            TypeError,
            "at most 64 bits",
            marks=pytest.mark.skipif(np.longdouble().itemsize == 8, reason="needs an extended long double"),
        ),
        (np.zeros((2, 0)), {}, ValueError, "columns"),
        (None, {}, TypeError, "real numbers"),
        (POINTS, {"method": "kd"}, ValueError, "method must be 'auto', 'tree' or 'brute'"),
        (POINTS, {"invalid": True}, ValueError, "invalid must be"),
        (POINTS, {"device": "gpu"}, ValueError, "device must be"),
        (POINTS, {"device": 0}, TypeError, "device must be"),
        (POINTS, {"device": "cuda:99"}, nearmost.DeviceError, "cuda:99 is not available"),
        (POINTS, {"device": "opencl:99"}, nearmost.DeviceError, "opencl:99 is not available"),
    ],
)
def test_bad_points(points, options, error, words):
    with pytest.raises(error, match=words):
        nearmost.Index(points, **options)


def test_the_first_bad_row_is_named_among_many(random):
    points = shapes.uniform(random, 500_000, 3)
    points[[77_777, 300_000, 499_999], 1] = np.nan
    with nearmost.limits(threads=4), pytest.raises(ValueError, match="row 77777 "):
        nearmost.Index(points)


def test_one_dimensional_arrays():
    assert nearmost.knn([1, 5, 6], [0, 7]).indices.tolist() == [[0], [2]]
    assert nearmost.knn(POINTS, [3, 3], 2).indices.tolist() == [[1, 0]]
    assert nearmost.knn(POINTS, []).indices.shape == (0, 1)


def test_masked_rows_can_be_skipped():
    points = np.ma.array(np.int16([[0], [1], [5]]), mask=[[0], [1], [0]])
    index = nearmost.Index(points, invalid="skip")
    assert (index.n, index.d, index.dtype) == (3, 1, np.int16)
    assert_same(index.query(), (np.float32([[5], [np.inf], [5]]), np.int64([[2], [-1], [0]])))


def test_a_mask_does_not_change_the_reported_type():
    for dtype, reported in [("int16", "int16"), (need("ml_dtypes").bfloat16, "float32")]:
        points = POINTS.astype(dtype)
        assert nearmost.Index(points).dtype == reported
        assert nearmost.Index(np.ma.array(points, mask=POINTS > 7), invalid="skip").dtype == reported


def test_radii_and_periods_may_be_any_sequence():
    assert nearmost.Index(POINTS).count(POINTS, range(0, 15, 5)).tolist() == [1, 3, 3]
    assert_same(nearmost.knn(POINTS, period=range(7, 9)), nearmost.knn(POINTS, period=[7, 8]))


def test_copy_and_borrow():
    points = POINTS.copy()
    owning, borrowing = nearmost.Index(points), nearmost.Index(points + 0, copy=False)
    points[:] = np.nan
    gc.collect()
    assert_same(owning.query(), oracle.knn(POINTS))
    assert_same(borrowing.query(), oracle.knn(POINTS))


def test_closing_during_a_query(random):
    points = shapes.uniform(random, 20_000, 3)
    index = nearmost.Index(points, device="cpu")
    with nearmost.limits(memory=150_000), nearmost.progress(lambda done, total: index.close()):
        found = index.query()
    assert_same(found, nearmost.knn(points))
    with pytest.raises(ValueError, match="closed"):
        index.query()


def test_auto_equals_the_oracle_as_its_choice_changes(random):
    points, queries = shapes.draw("uniform", random, 30_000, 200, 3)
    index = nearmost.Index(points, device="cpu")
    with nearmost.limits(threads=1), nearmost.explain() as calls:
        found = [index.query(query[None], 2) for query in queries]
    assert_same(map(np.concatenate, zip(*found, strict=True)), oracle.knn(points, queries, 2))
    assert [method for method, _ in groupby(call["method"] for call in calls)] == ["brute", "tree"]


def test_many_threads_on_one_index(device, method, random):
    points, queries = shapes.draw("clustered", random, 3000, 1100, 3)
    index = nearmost.Index(points, device=device, method=method)
    expected = oracle.knn(points, queries, 3)
    with ThreadPoolExecutor(8) as pool:
        for found in pool.map(lambda _: index.query(queries, 3), range(16)):
            assert_same(found, expected)


def _query(index):
    return tuple(index.query(k=2))


def test_pickling_to_another_process(device, random):
    points = shapes.uniform(random, 300, 3)[::-1]
    points[5] = np.nan
    index = nearmost.Index(points, invalid="skip", copy=False, device=device)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same(pool.apply(_query, [index]), oracle.knn(points, None, 2))


def test_the_first_pickle_format_stays_readable():
    state = {
        "version": 1,
        "points": POINTS,
        "type": "float32",
        "dtype": "float32",
        "settings": {"method": "tree", "invalid": "raise", "device": "cpu"},
    }
    index = nearmost.Index.__new__(nearmost.Index)
    index.__setstate__(state)
    assert_same(index.query(), oracle.knn(POINTS))
    assert b"_index" not in pickle.dumps(index)
    with pytest.raises(ValueError, match="newer nearmost"):
        index.__setstate__(state | {"version": 5})


@pytest.mark.parametrize("tied", [False, True])
def test_many_queries_are_sorted_by_slabs(random, tied):
    points, queries = random.random((300, 2)), random.random((300_000, 2))
    queries[random.random(len(queries)) < 0.8 * tied] = 0.5
    queries[::1000] = np.nan
    index = nearmost.Index(points, method="tree", device="cpu", invalid="skip")
    halves = zip(*(index.query(half, 2) for half in np.split(queries, 2)), strict=True)
    assert_same(index.query(queries, 2), [np.concatenate(parts) for parts in halves])
