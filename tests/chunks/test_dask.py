"""nearmost.dask's neighbours, matrices and k-means on the threaded scheduler, against the plain calls."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearmost
from nearmost import _call
from tests import oracle
from tests.chunks.watching import count_indexes, count_searches, largest_input, nothing_is_computed
from tests.conftest import assert_same, need

dask, xarray, ours = need("dask"), need("xarray"), need("nearmost.dask")
lazy = need("dask.array").from_array

UNEVEN = (1, 0, 130, 2, 67, 100, 0)
QUERY_CHUNKS = (0, 40, 1, 59)


def rows(array, sizes=UNEVEN, columns=-1):
    return lazy(array, (sizes, columns)[: array.ndim])


def check_knn(points, queries, k, sizes=UNEVEN, query_sizes=QUERY_CHUNKS, **options):
    with nothing_is_computed():
        found = ours.knn(rows(points, sizes, 2), None if queries is None else rows(queries, query_sizes), k, **options)
    expected = nearmost.knn(points, queries, k, **options)
    assert [(part.dtype, part.shape) for part in found] == [(part.dtype, part.shape) for part in expected]
    assert_same(dask.compute(*found), expected)


def in_order(array):
    return array[np.argsort(array[:, 0])]


@pytest.mark.parametrize(
    "options",
    [
        {"k": 1},
        {"k": 305},
        {"k": 4, "max_distance": 0.125, "method": "brute"},
        {"k": 4, "max_distance": 1 / 64, "squared": True, "method": "tree"},
        {"k": 3, "mask": np.arange(300) % 7 > 0, "dtype": "float64"},
        {"k": 5, "period": 0.5},
        {"k": 5, "period": (1, np.inf, 0.75), "max_distance": 0.25},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("has_queries", [True, False])
def test_every_argument_among_ties(random, options, has_queries):
    points, queries = (in_order(random.integers(0, 8, (n, 3)).astype(np.float32) / 8) for n in (300, 100))
    check_knn(points, queries if has_queries else None, **options)


@settings(max_examples=40, deadline=None)
@given(st.data())
def test_any_chunking(data):
    sizes, query_sizes = (tuple(data.draw(st.lists(st.integers(0, 30), min_size=1, max_size=20))) for _ in range(2))
    random, d = np.random.default_rng(data.draw(st.integers(0, 99))), data.draw(st.sampled_from([1, 2, 11]))
    points, queries = (in_order(random.integers(-9, 9, (sum(some), d)) / 3) for some in (sizes, query_sizes))
    options = {
        "max_distance": data.draw(st.sampled_from([0, 1 / 3, 4, np.inf])),
        "period": data.draw(st.sampled_from([None, 1.7, 6])),
        "mask": random.random(len(points)) < data.draw(st.sampled_from([0, 0.8])),
    }
    queries, k = data.draw(st.sampled_from([queries, None])), data.draw(st.integers(1, 12))
    with dask.config.set({"array.chunk-size": data.draw(st.sampled_from([4000, 10**8])), "scheduler": "sync"}):
        check_knn(points, queries, k, sizes, query_sizes, **options)


def test_merging_comes_before_rounding():
    """The farther point has the lower index, and both distances round to 1."""
    points = np.array([[1, 1e-5], [1, 0]], np.float32)
    distances, indices = dask.compute(*ours.knn(lazy(points, 1), np.zeros(2, np.float32), 2))
    assert (distances.tolist(), indices.tolist()) == ([[1, 1]], [[1, 0]])


@pytest.mark.parametrize("types", [("uint8", "float16"), ("float32", "float64"), (">i4", "bool"), ("int64", ">f4")])
def test_types(random, types):
    points, queries = ((random.random((n, 3)) * 50).astype(name) for n, name in zip((300, 100), types, strict=True))
    check_knn(points, queries, 3)


def test_each_device(random, device):
    check_knn(in_order(random.random((300, 3))), random.random((100, 3)), 3, device=device)
    check_kmeans(random.random((300, 3)), 4, max_iter=3, device=device)


def test_separate_coordinates_and_lines(random):
    x, y, z = random.random(300, np.float32), random.integers(0, 3, 300, np.uint16), random.integers(0, 3, 300, np.int8)
    points = np.stack([x, y, z], axis=1)
    columns = rows(x), lazy(y, 70), z
    assert_same(dask.compute(*ours.knn(columns, k=2)), nearmost.knn(points, k=2))
    assert_same(dask.compute(*ours.knn(list(columns), [0.5, 1, 1])), nearmost.knn(points, [0.5, 1, 1]))
    assert_same(dask.compute(*ours.knn(rows(x), lazy(z, 200))), nearmost.knn(x, z))
    with pytest.raises(ValueError, match=r"points\[1\]: row 299 .* beyond 2\^53"):
        ours.knn((rows(x), np.arange(300) + 2**53 - 298)).indices.compute()


def test_invalid_rows(random):
    points, queries = in_order(random.random((300, 3))), random.random((100, 3))
    bad, hidden = points.copy(), np.ma.masked_array(queries, False)
    bad[[132, 140, 290], 1], hidden[77, 2] = [np.nan, 1e200, np.inf], np.ma.masked
    check_knn(bad, hidden, 4, invalid="skip")
    check_knn(bad, None, 4, invalid="skip", period=0.7)
    weights = np.where(np.arange(300) == 201, -1.0, 1.0)
    for message, call in [
        ("points: row 132 is invalid: column 1 is NaN", lambda: ours.knn(rows(bad), queries).indices.compute()),
        ("queries: row 77 ", lambda: ours.knn(rows(points), rows(hidden, QUERY_CHUNKS)).indices.compute()),
        ("y: row 77 ", lambda: ours.cdist(rows(points), rows(hidden, QUERY_CHUNKS)).compute()),
        ("x: row 77 ", lambda: ours.rbf(rows(hidden, QUERY_CHUNKS)).compute()),
        ("points: row 132 ", lambda: ours.kmeans(rows(bad), 2, weights=-weights)),
        ("weights: row 201 ", lambda: ours.kmeans(rows(points), 2, weights=weights)),
        ("weights must not all be 0", lambda: ours.kmeans(rows(points), 2, weights=0 * abs(weights))),
        ("init: row 0 ", lambda: ours.kmeans(rows(points), 1, init=bad[132:133])),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_mistakes_show_before_computing():
    points = rows(np.zeros((300, 3)))
    unknown = points[points[:, 0] > 0]
    for error, message, call in [
        (ValueError, "points has chunks of unknown size", lambda: ours.knn(unknown)),
        (ValueError, "y has chunks of unknown size", lambda: ours.cdist(points, unknown)),
        (ValueError, "queries have 2 columns", lambda: ours.knn(points, points[:, :2])),
        (ValueError, "must have one shape", lambda: ours.knn((points[:, 0], points[1:, 1]))),
        (ValueError, "max_distance", lambda: ours.knn(points, max_distance=-1)),
        (ValueError, "period", lambda: ours.knn(points, period=(1, 2))),
        (ValueError, "one entry for each", lambda: ours.knn(points, mask=np.zeros(3, bool))),
        (TypeError, "mask must be bool", lambda: ours.knn(points, mask=np.zeros(300))),
        (TypeError, "real numbers", lambda: ours.kmeans(points.astype(complex), 2)),
        (ValueError, "gamma", lambda: ours.rbf(points, gamma=-1)),
        (ValueError, "k must be from 1 to", lambda: ours.kmeans(points, 301)),
        (ValueError, "tol must be", lambda: ours.kmeans(points, 2, tol=-1)),
        (ValueError, "init", lambda: ours.kmeans(points, 2, init=np.zeros((3, 3)))),
    ]:
        with nothing_is_computed(), pytest.raises(error, match=message):
            call()


def test_far_chunks_are_skipped_with_no_radius(random, monkeypatch):
    points = np.concatenate([random.random((200, 3)) + 10 * place for place in range(30)])
    built, searched = count_indexes(monkeypatch), count_searches(monkeypatch)
    check_knn(points, None, 3, (200,) * 30)
    assert sorted(built) == [180] + [200] * 30
    assert searched == [200] * 60  # each chunk asks the sample, and then itself


def test_no_task_holds_all_of_unordered_points(random):
    points = random.random((12_000, 8))
    with dask.config.set({"array.chunk-size": 50_000}):
        found, largest = largest_input(ours.knn(lazy(points, (500, -1))).indices)
    np.testing.assert_array_equal(found, nearmost.knn(points).indices)
    assert largest < points.nbytes / 4


@pytest.mark.parametrize("room", [0, 1000])
@pytest.mark.parametrize(("senders", "receivers"), [(1, 1), (1, 30), (30, 1), (3, 3), (70, 5), (5, 70), (70, 67)])
def test_each_message_arrives_once(senders, receivers, room):
    exchange, layer = need("nearmost.dask._exchange"), need("nearmost.dask._graph").Layer("test", [])
    addresses = range(7, 7 + receivers)
    bags = [layer.add(exchange.Bag, messages={to: [(sender, to)] for to in addresses}) for sender in range(senders)]
    inboxes = layer.compute(layer.task(list, exchange.deliver(layer, bags, addresses, room)))
    for to, inbox in zip(addresses, inboxes, strict=True):
        assert all(list(bag.messages) == [to] for bag in inbox)
        assert sorted(exchange.received(inbox, to)) == [(sender, to) for sender in range(senders)]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-12)])
def test_matrices(random, dtype, tolerance):
    x, y = ((random.random((n, 20)) + 100).astype(dtype) for n in (300, 100))
    with nothing_is_computed(), dask.config.set({"array.chunk-size": 20_000}):
        pair = rows(x, columns=7), rows(y, QUERY_CHUNKS)
        matrices = ours.cdist(*pair), ours.rbf(*pair, gamma=0.3), ours.cdist(pair[0], squared=True), ours.rbf(pair[0])
    assert all(matrix.dtype == dtype and np.prod(matrix.chunksize) * matrix.itemsize <= 20_000 for matrix in matrices)
    plain, kernel, own, own_kernel = dask.compute(*matrices)
    squares, own_squares = (((x.astype(float)[:, None] - other) ** 2).sum(axis=2) for other in (y, x))
    np.testing.assert_allclose(plain, np.sqrt(squares), rtol=tolerance)
    np.testing.assert_allclose(kernel, np.exp(-0.3 * squares), atol=tolerance, rtol=0)
    np.testing.assert_allclose(own, own_squares, rtol=2 * tolerance)
    np.testing.assert_allclose(own_kernel, np.exp(-own_squares / 20), atol=tolerance, rtol=0)
    np.testing.assert_array_equal(own, own.T)


def check_kmeans(points, k, sizes=UNEVEN, **options):
    found, expected = ours.kmeans(rows(points, sizes, 2), k, **options), nearmost.kmeans(points, k, **options)
    assert_same([found.centers, found.labels.compute()], [expected.centers, expected.labels])
    assert (found.inertia, found.n_iter, found.n_distinct) == (expected.inertia, expected.n_iter, expected.n_distinct)


@pytest.mark.parametrize("dtype", ["float32", ">f8", "uint8"])
def test_kmeans(random, dtype):
    points, weights = (random.random((300, 5)) * 200).astype(dtype), random.random(300) * (np.arange(300) > 140)
    check_kmeans(points, 7)
    check_kmeans(points, 7, (15,) * 20, n_init=3, seed=5, max_iter=2, weights=lazy(weights, 99))
    check_kmeans(points, 7, init="random", tol=0, weights=weights)
    check_kmeans(points, 4, init=np.full((4, 5), 1e4))  # three clusters start empty
    check_kmeans(points, 300, max_iter=0)
    check_kmeans(points, 5, refine=True, max_iter=1, weights=weights)
    check_kmeans(points, 4, metric="cosine", max_iter=2)
    check_kmeans(points, 4, metric="cosine", max_iter=2, init=np.ones((4, 5)))


def test_kmeans_can_be_cancelled_and_reports_failures(random):
    def fail(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), nearmost.progress(fail):
        ours.kmeans(rows(random.random((300, 2))), 3)
    with pytest.raises(nearmost.DeviceError, match="cuda:99"):
        ours.kmeans(rows(random.random((300, 2))), 3, device="cuda:99")
    mistyped = rows(random.random((300, 2))).map_blocks(np.float32, dtype=float)
    with pytest.raises(TypeError, match="said to be float64"):
        ours.kmeans(mistyped, 3)


def test_labels_survive(random):
    values = random.random((300, 2))
    coords = {"site": np.arange(300) * 2, "height": ("site", values[:, 0]), "axis": ["u", "v"], "day": 3}
    points = xarray.DataArray(rows(values), coords, ("site", "axis"), "places", {"units": "m"})
    expected = points.isel(axis=0, drop=True).coords.to_dataset()
    with nothing_is_computed():
        found, matrix = ours.knn(points, k=2), ours.cdist(points, points[:5])
    clustering = ours.kmeans(points, 3)
    for result in (*found, clustering.labels, matrix.isel(site_other=0, drop=True)):
        assert (result.name, result.attrs, result.dims[0]) == ("places", points.attrs, "site")
        xarray.testing.assert_identical(result.coords.to_dataset(), expected)
    assert found.indices.dims == ("site", "neighbor")
    assert_same([part.values for part in found], oracle.knn(values, None, 2))
    assert matrix.height_other.values.tolist() == values[:5, 0].tolist()
    assert (clustering.centers.dims, clustering.centers.axis.values.tolist()) == (("cluster", "axis"), ["u", "v"])


def test_coordinates_that_are_images(random):
    values = random.random((20, 15, 2))
    x, y = (xarray.DataArray(lazy(values[..., axis], 7), {"line": np.arange(20)}, ("line", "pixel")) for axis in (0, 1))
    found = ours.knn((x, y.T), k=3, mask=(x > 0.8).T).indices
    assert (found.dims, found.line.values.tolist()) == (("line", "pixel", "neighbor"), list(range(20)))
    flat = values.reshape(-1, 2)
    np.testing.assert_array_equal(found, nearmost.knn(flat, k=3, mask=flat[:, 0] > 0.8).indices.reshape(20, 15, 3))
    np.testing.assert_array_equal(ours.kmeans((x, y), 3).labels, nearmost.kmeans(flat, 3).labels.reshape(20, 15))


def test_limits_reach_the_tasks(random):
    points = rows(random.random((300, 3)))
    with nearmost.limits(memory=1):
        found = ours.knn(points)
    with pytest.raises(MemoryError, match="limit"):
        found.indices.compute()


def test_running_tasks_share_the_cores(monkeypatch):
    """Four tasks start one after another, and none ends until all have."""
    worker, shares, started, ended = need("nearmost.dask._worker"), [], threading.Semaphore(0), threading.Event()
    monkeypatch.setenv("NEARMOST_THREADS", "12")

    def task():
        shares.append(_call.thread_count())
        started.release()
        ended.wait()

    threads = [threading.Thread(target=worker.run_task, args=(worker.Terms.here(), task)) for _ in range(4)]
    for thread in threads:
        thread.start()
        started.acquire()
    ended.set()
    for thread in threads:
        thread.join()
    assert shares == [12, 6, 4, 3]
    assert worker.run_task(worker.Terms.here(), _call.thread_count) == 12


def test_query_planning_is_named():
    """Dask reads the setting once, on import."""
    program = "import dask.array, nearmost.dask; nearmost.dask.knn(dask.array.ones((4, 2))).indices.compute()"
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0 or "array.query-planning is on" in done.stderr
