"""What k-means promises its callers: its rules, its limits, its sameness everywhere, and what it refuses."""

import gzip
import math
import pickle
from functools import cache

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.conftest import need
from tests.device import located
from tests.kmeans import oracle as kmeans_oracle
from tests.kmeans.oracle import assert_same_clustering

SUMS_OF_SQUARES = {
    "s1": 8.917650007e12,
    "s2": 1.327931816e13,
    "s3": 1.688960252e13,
    "s4": 1.570556948e13,
    "a1": 1.214633801e10,
    "a3": 2.893749628e10,
    "unbalance": 2.144920628e11,
    "birch1": 9.277285828e13,
}


@cache
def read_set(folder, name):
    """A benchmark set's points, and its true centres."""
    with gzip.open(folder / "birch1.data.gz") if name == "birch1" else (folder / f"{name}.txt").open() as file:
        return np.loadtxt(file), np.loadtxt(folder / f"{name}-gt.txt")


@pytest.mark.parametrize("name", SUMS_OF_SQUARES)
def test_known_sums_of_squares(device, data, name):
    points, truth = read_set(data / "clustering", name)
    found = nearmost.kmeans(points, len(truth), init=truth, tol=0, device=device)
    assert found.inertia == pytest.approx(SUMS_OF_SQUARES[name], rel=5e-10)


def test_labels_match_the_centres_returned(device):
    once = nearmost.kmeans([1, 2, 3], 3, init=[4, 0, 1], max_iter=1, device=device)
    assert (once.centers.tolist(), once.labels.tolist(), once.inertia) == ([[3], [1], [1.5]], [1, 2, 0], 0.25)
    done = nearmost.kmeans([1, 2, 3], 3, init=[4, 0, 1], device=device)
    assert (done.centers.tolist(), done.labels.tolist(), done.inertia) == ([[3], [1], [2]], [1, 2, 0], 0)


@pytest.mark.parametrize(("weights", "farthest"), [(None, 10), ([1, 2, 1, 0.5], 10), ([1, 1, 1, 0], 3)])
def test_empty_cluster_takes_the_farthest_point(device, weights, farthest):
    found = nearmost.kmeans([0, 1, 3, 10], 2, init=[1, 1000], weights=weights, max_iter=1, device=device)
    assert found.centers[1, 0] == farthest


@pytest.mark.parametrize("init", ["k-means++", "random", "far"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("distinct", [1, 5])
def test_fewer_distinct_rows_than_k(device, random, init, dtype, distinct):
    rows = random.random((distinct, 6)).astype(dtype)
    points = rows[random.integers(distinct, size=999)]
    start = random.random((12, 6)).astype(dtype) + 9 if init == "far" else init
    found = nearmost.kmeans(points, 12, init=start, tol=0, device=device)
    assert found.n_distinct == distinct
    assert found.n_iter <= (2 if init == "k-means++" else 5)
    np.testing.assert_allclose(found.centers[found.labels], points, rtol=1e-15)


@pytest.mark.parametrize("d", [2, 30])
def test_offsets_cost_no_accuracy(device, random, d):
    points = random.integers(1000, size=(2000, d)) / 8
    near, far = (nearmost.kmeans(points + offset, 20, tol=0, device=device) for offset in (0, 1e7))
    np.testing.assert_array_equal(far.labels, near.labels)
    np.testing.assert_allclose(far.centers - 1e7, near.centers, atol=2e-9, rtol=0)


@pytest.mark.parametrize("scale", [2.0**-400, 2.0**496])
def test_scale_changes_nothing(device, random, scale):
    points = random.uniform(-1, 1, (3000, 10))
    plain, scaled = (nearmost.kmeans(points * factor, 20, tol=0.01, device=device) for factor in (1, scale))
    np.testing.assert_array_equal(scaled.centers, plain.centers * scale)
    assert (scaled.inertia, scaled.n_iter) == (plain.inertia * scale**2, plain.n_iter)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2, 1])
def test_tol_means_what_it_does_in_scikit_learn(random, tol):
    points, weights = random.normal(size=(3000, 5)) * [1, 2, 3, 4, 5], random.random(3000) ** 4
    peer = need("sklearn.cluster").KMeans(12, init=points[:12], n_init=1, tol=tol).fit(points, sample_weight=weights)
    found = nearmost.kmeans(points, 12, init=points[:12], weights=weights, tol=tol)
    assert found.n_iter == peer.n_iter_
    np.testing.assert_array_equal(found.labels, peer.labels_)
    assert found.inertia == pytest.approx(peer.inertia_, rel=1e-12)


@cache
def _fitted(n, d, k, init, is_weighted):
    random = np.random.default_rng(n)
    points = shapes.gaussian(random, n, d)
    options = {
        "init": np.concatenate([points[: k - 5], points[:5] + 40]) if init == "emptying" else init,
        "weights": random.random(n) * (random.random(n) < 0.99) if is_weighted else None,
        "max_iter": 4,
        "n_init": 2,
        "seed": 2**64 - 1,
    }
    with nearmost.limits(threads=1):
        return points, options, nearmost.kmeans(points, k, device="cpu", **options)


@pytest.mark.parametrize(
    ("n", "d", "k", "init", "is_weighted"),
    [
        (70_000, 3, 40, "k-means++", False),
        (70_001, 2, 5, "k-means++", True),
        (9000, 64, 20, "random", False),
        (9001, 64, 20, "emptying", True),
    ],
)
def test_same_bits_under_any_limits(backend, n, d, k, init, is_weighted):
    points, options, expected = _fitted(n, d, k, init, is_weighted)
    for threads, memory in [(3, None), (7, 400_000 if backend not in ("opencl", "cuda") else 2 << 20)]:
        with nearmost.limits(threads, memory):
            assert_same_clustering(nearmost.kmeans(points, k, device=backend, **options), expected)


@pytest.mark.parametrize("options", [{"refine": True}, {"metric": "cosine"}, {"metric": "cosine", "refine": True}])
def test_refinement_and_the_cosine_under_any_limits(device, random, options):
    n = 3000 if device == "cpu" else 200
    points, options = shapes.clustered(random, n, 3), options | {"weights": random.random(n), "max_iter": 2}
    expected = nearmost.kmeans(points, 9, device="cpu", **options)
    with nearmost.limits(3, 100_000 if device == "cpu" else None):
        assert_same_clustering(nearmost.kmeans(points, 9, device=device, **options), expected)


def test_the_cosine_ignores_lengths(random):
    points = shapes.gaussian(random, 1000, 5)
    lengths = np.exp2(random.integers(-20, 20, (1000, 1))).astype(np.float32)
    for init in ("k-means++", "random"):
        found = nearmost.kmeans(points, 20, init=init, metric="cosine")
        assert_same_clustering(nearmost.kmeans(points * lengths, 20, init=init, metric="cosine"), found)
    nearest = nearmost.knn(found.centers, points, metric="cosine", dtype="float64")
    np.testing.assert_array_equal(found.labels, nearest.indices[:, 0])
    assert found.inertia == math.fsum(nearest.distances[:, 0])
    np.testing.assert_allclose(np.linalg.norm(found.centers, axis=1), 1, rtol=2e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fewer_directions_than_k(random, dtype):
    rows = random.normal(size=(4, 6)).astype(dtype)
    found = nearmost.kmeans(rows[random.integers(4, size=99)], 7, metric="cosine", tol=0, refine=True)
    assert found.n_distinct == 4
    assert found.n_iter <= 3
    assert found.inertia < 1e-12


def test_opposite_rows_have_no_mean():
    found = nearmost.kmeans([[2, 0], [-3, 0]], 1, init=[[0, 1]], metric="cosine", max_iter=1)
    assert (found.centers.tolist(), found.inertia) == ([[1, 0]], 2)


def test_centres_stay_when_every_mean_underflows():
    points = np.array([np.ones(16), -np.ones(16)])
    found = nearmost.kmeans(points, 2, init=points, weights=[5e-324] * 2, metric="cosine")
    assert (found.centers.tolist(), found.labels.tolist()) == (points.tolist(), [0, 1])


@pytest.mark.parametrize("d", [2, 16])
def test_ten_thousand_clusters(device, random, d):
    points = shapes.gaussian(random, 80_000 if d == 2 else 12_000, d)
    with nearmost.limits(memory=64 << 20):
        found = nearmost.kmeans(points, 10_000, init="random", max_iter=1, device=device)
    sample = slice(None, None, len(points) // 200)
    np.testing.assert_array_equal(found.labels[sample], kmeans_oracle.nearest(points[sample], found.centers))
    assert found.inertia == kmeans_oracle.inertia(points, found.centers, found.labels)
    assert found.n_distinct == 10_000


def test_seeds_and_runs(random):
    points = shapes.clustered(random, 1500, 2)
    inertias = [nearmost.kmeans(points, 30, init="random", n_init=runs).inertia for runs in range(1, 9)]
    assert inertias == sorted(inertias, reverse=True)
    assert inertias[-1] < inertias[0]
    best = nearmost.kmeans(points, 30, init="random", n_init=8)
    np.testing.assert_array_equal(best.labels, kmeans_oracle.nearest(points, best.centers))
    assert len({nearmost.kmeans(points, 30, seed=seed).inertia for seed in range(4)}) == 4
    assert_same_clustering(pickle.loads(pickle.dumps(best)), best)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeding_finds_the_few_rows_with_weight(init):
    weights = np.zeros(300_000)
    weights[[5, 123_456, 299_999]] = 1e-9, 1, 5
    found = nearmost.kmeans(np.arange(300_000), 3, init=init, weights=weights, max_iter=0)
    assert sorted(found.centers[:, 0]) == [5, 123_456, 299_999]


def test_progress_and_cancelling(device, random):
    points, reports = shapes.gaussian(random, 2000, 8), []
    with nearmost.progress(lambda done, total: reports.append((done, total))):
        nearmost.kmeans(points, 20, n_init=2, max_iter=5, tol=0, device=device)
    assert reports == sorted(reports)
    assert {done for done, _ in reports} >= {1, 2, 3, 4, 5, 7, 11}
    assert reports[-1] == (12, 12)
    with nearmost.progress(lambda done, _: 1 / (done - 2)), pytest.raises(ZeroDivisionError):
        nearmost.kmeans(points, 20, device=device)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"k": 5}, ValueError, "k must be from 1 to the number of points, 4, not 5"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"k": 2.0}, TypeError, "k must be an integer"),
        ({"points": np.zeros((0, 2))}, ValueError, "number of points, 0"),
        ({"points": np.zeros((4, 0))}, ValueError, "points must have from 1"),
        ({"points": [[0, 0], [1, np.nan]]}, ValueError, "points: row 1 is invalid"),
        ({"init": "best"}, ValueError, "init must be 'k-means\\+\\+' or 'random'"),
        ({"init": np.zeros((3, 4))}, ValueError, "init must have"),
        ({"init": np.full((2, 4), np.inf)}, ValueError, "init: row 0 is invalid"),
        ({"weights": [1, 1]}, ValueError, "weights must have shape"),
        ({"weights": [1, 1, -2, 1]}, ValueError, "weights: row 2 is invalid: -2 is negative"),
        ({"weights": [1, np.nan, 1, 1]}, ValueError, "weights: row 1 is invalid"),
        ({"weights": np.ma.masked_equal([1, 1, 1, 2], 2)}, ValueError, "weights: row 3 is invalid"),
        ({"weights": [0, 0, 0, 0]}, ValueError, "weights must not all be 0"),
        ({"n_init": 0}, ValueError, "n_init"),
        ({"max_iter": -1}, ValueError, "max_iter"),
        ({"tol": -1}, ValueError, "tol"),
        ({"tol": np.nan}, ValueError, "tol"),
        ({"seed": -1}, ValueError, "seed"),
        ({"seed": None}, TypeError, "seed"),
        ({"refine": "no"}, TypeError, "refine must be True or False"),
        ({"metric": "inner_product"}, ValueError, "metric must be 'euclidean' or 'cosine'"),
        ({"metric": "cosine", "points": [[1, 0], [0, 0]]}, ValueError, "points: row 1 is invalid: its length is 0"),
        ({"metric": "cosine", "init": np.zeros((2, 4))}, ValueError, "init: row 0 is invalid: its length is 0"),
        ({"device": "abacus"}, ValueError, "device"),
    ],
)
def test_refusals(changes, error, message):
    with pytest.raises(error, match=message):
        nearmost.kmeans(**{"points": np.eye(4), "k": 2} | changes)


@pytest.mark.parametrize("memory", [1, 6000])
def test_too_little_memory(device, memory):
    with nearmost.limits(memory=memory), pytest.raises(MemoryError, match="memory limit is too low"):
        nearmost.kmeans(np.eye(20), 4, device=device)


@pytest.mark.parametrize(("d", "dtype"), [(3, "float32"), (70, "float32"), (70, "float16"), (70, "uint8")])
def test_gpu_arrays(library, random, d, dtype):
    n, limit = (1500, 1 << 20) if library.kind is located.ndarray else (20_000, 2 << 20)  # the stand-in is slow
    points = (random.random((n, d)) * 200).astype(dtype)
    weights = random.random(n, np.float32)
    on_gpu = library.put(np.repeat(points.T, 2, axis=1)).T[::2]
    for options in [{}, {"weights": weights}, {"init": points[[0, 0, *range(28)]], "weights": weights}]:
        expected = nearmost.kmeans(points, 30, max_iter=4, device="cpu", **options)
        for given, memory in [
            ({name: library.put(value) for name, value in options.items()}, None),
            (options, limit),
        ]:
            with nearmost.limits(memory=memory):
                found = nearmost.kmeans(on_gpu, 30, max_iter=4, **given)
            assert isinstance(found.centers, library.kind)
            assert isinstance(found.labels, library.kind)
            np.testing.assert_array_equal(library.get(found.centers), expected.centers, strict=True)
            np.testing.assert_array_equal(library.get(found.labels), expected.labels)
            assert (found.inertia, found.n_iter) == (expected.inertia, expected.n_iter)


@pytest.mark.huge
def test_more_than_two_billion_values(cuda, random):
    """Copies of one block have the block's own centres, since their sums are exact multiples of its sums."""
    cupy, copies = need("cupy"), 2**12
    block = shapes.gaussian(random, 3052, 256)
    expected = nearmost.kmeans(block, 300, init=block[:300], max_iter=3, device="cpu")
    points = cupy.tile(cupy.asarray(block), (copies, 1))
    for memory in (None, 1 << 30):
        with nearmost.limits(memory=memory):
            found = nearmost.kmeans(points, 300, init=block[:300], max_iter=3, device=cuda)
        np.testing.assert_array_equal(found.centers.get(), expected.centers)
        assert (found.labels.reshape(copies, -1) == cupy.asarray(expected.labels)).all()
        assert found.inertia == expected.inertia * copies
