"""Each cloud of a batch is clustered as it would be alone."""

from types import SimpleNamespace

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.conftest import need
from tests.kmeans.oracle import assert_same_clustering
from tests.kmeans.test_conformance import near_ties, scaled


def assert_as_alone(points, k, device, **options):
    found = nearmost.kmeans(points, k, device=device, **options)
    for cloud, rows in enumerate(points):
        own = {name: value[cloud] if isinstance(value, np.ndarray) else value for name, value in options.items()}
        one = SimpleNamespace(**{name: value[cloud] for name, value in vars(found).items()})
        with nearmost.limits(memory=1 << 30):
            assert_same_clustering(one, nearmost.kmeans(rows, k, device="cpu", **own))
    return found


@pytest.mark.parametrize(
    ("n", "d", "k"), [(1, 1, 1), (1030, 4, 9), (300, 7, 270), (800, 12, 16), (520, 32, 8), (290, 21, 33), (90, 33, 5)]
)
def test_sizes(device, random, n, d, k):
    points = shapes.gaussian(random, 3 * n, d).reshape(3, n, d)
    assert_as_alone(points, k, device, init=points[:, :k], max_iter=3)


def test_each_cloud_stops_by_itself(device, random):
    points = np.stack([family(random, 300, 3) for family in (shapes.gaussian, shapes.clustered, shapes.uniform)])
    points *= np.float32([1, 1000, 1e-3])[:, None, None]
    points = np.concatenate([points, points[:1, np.arange(300) % 4]])
    for options in [{"tol": 0}, {"tol": 1e-2, "n_init": 3}, {"init": "random", "weights": random.random((4, 300))}]:
        found = assert_as_alone(points, 7, device, **options)
        assert len(set(found.n_iter)) > 1
        assert found.n_distinct.tolist() == [7, 7, 7, 4]


def test_empty_clusters_in_one_cloud(device, random):
    points = shapes.gaussian(random, 600, 5).reshape(3, 200, 5)
    init = points[:, :8].copy()
    init[1, 2:] += 100
    assert_as_alone(points, 8, device, init=init)


def test_ties_and_scales(device, random):
    for dtype, offset in [("float32", 0), ("float32", 1000), ("float64", 0), ("float64", 1e9)]:
        points, init, _ = map(np.stack, zip(*(near_ties(random, 16, dtype, offset) for _ in range(2)), strict=True))
        assert_as_alone(points, 48, device, init=init, max_iter=0)
    scales = [(1e-310,) * 2, (1e-22,) * 2, (1e-15,) * 2, (1e19,) * 2, (1e150,) * 2, (1, 1e150), (1e30, 1e-30)]
    for d in 3, 5:  # tensor cores take only the longer rows
        points, init, _ = map(np.stack, zip(*(scaled(random, d, *pair) for pair in scales), strict=True))
        assert_as_alone(points, 35, device, init=init, max_iter=2)


@pytest.mark.parametrize(("n", "d", "k"), [(5, 2, 5), (700, 4, 90), (300, 7, 40), (520, 16, 70), (260, 21, 30)])
def test_seeding(device, random, n, d, k):
    """The clouds take different numbers of rounds, and the last runs out of distinct rows."""
    points = np.stack([family(random, n, d) for family in (shapes.gaussian, shapes.clustered, shapes.uniform)])
    points = np.concatenate([points, points[:1, np.arange(n) % (k // 2)]])
    assert_as_alone(points, k, device, max_iter=0)


def test_seeding_from_samples(device, random):
    assert_as_alone(shapes.gaussian(random, 140_000, 1).reshape(2, 70_000, 1), 3, device, max_iter=0)


def test_seeding_at_every_scale(device, random):
    points = random.standard_normal((7, 120, 3))
    points[5, ::9] *= 1e30
    points[6] += 1e9
    for largest in 1e60, 1e149:
        assert_as_alone(
            points * np.array([1e-310, 1e-160, 1e-22, 1e19, largest, 1, 1])[:, None, None], 30, device, max_iter=0
        )


def test_refinement(random):
    assert_as_alone(shapes.gaussian(random, 600, 5).reshape(3, 200, 5), 8, "cpu", refine=True)


def test_the_cosine(device, random):
    points = shapes.gaussian(random, 600, 5).reshape(3, 200, 5)
    points[1] = points[1, np.arange(200) % 5]
    assert_as_alone(points, 8, device, metric="cosine")


def test_the_parts_of_a_product_quantiser_under_a_limit(device, random):
    parts = random.integers(256, size=(2000, 24), dtype=np.uint8).reshape(2000, 6, 4).swapaxes(0, 1)
    with nearmost.limits(threads=3, memory=600_000), nearmost.explain() as calls:
        found = assert_as_alone(parts, 16, device, max_iter=2)
    assert (found.centers.shape, found.centers.dtype, found.labels.shape) == ((6, 16, 4), np.float32, (6, 2000))
    assert device == "cpu" or 1 < calls[0]["batches"] < 6


def test_gpu_arrays(library, random):
    points = shapes.gaussian(random, 600, 8).reshape(3, 200, 8)
    for options in [{}, {"metric": "cosine"}]:
        expected = nearmost.kmeans(points, 5, max_iter=2, device="cpu", **options)
        found = nearmost.kmeans(library.put(points), 5, max_iter=2, **options)
        np.testing.assert_array_equal(library.get(found.centers), expected.centers, strict=True)
        np.testing.assert_array_equal(library.get(found.labels), expected.labels)
        np.testing.assert_array_equal(found.inertia, expected.inertia, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
@pytest.mark.parametrize("d", [8, 33])
def test_given_centres_on_the_gpu(library, random, d, dtype):
    points = shapes.gaussian(random, 600, d).reshape(3, 200, d)
    init = points[:, :5].astype(dtype)
    expected = nearmost.kmeans(points, 5, init=init, max_iter=1, device="cpu")
    found = nearmost.kmeans(library.put(points), 5, init=library.put(init), max_iter=1)
    np.testing.assert_array_equal(library.get(found.centers), expected.centers, strict=True)


def test_no_clouds():
    found = nearmost.kmeans(np.zeros((0, 5, 2)), 3)
    assert (found.centers.shape, found.labels.shape, found.inertia.shape) == ((0, 3, 2), (0, 5), (0,))


def test_progress_counts_clouds(device, random):
    reports = []
    with nearmost.progress(lambda done, total: reports.append((done, total))):
        nearmost.kmeans(random.random((5, 50, 2)), 3, init="random", device=device)
    assert reports[-1] == (5, 5)


def _changed(shape, at, value):
    array = np.ones(shape)
    array[at] = value
    return array


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"k": 5}, "k must be from 1 to the number of points, 4, not 5"),
        ({"points": _changed((3, 4, 2), (2, 1), np.nan)}, "points: row 1 of cloud 2 is invalid"),
        ({"points": np.ones((1, 3, 4, 2))}, "points must have shape"),
        ({"init": np.ones((2, 2))}, r"init must have shape \(3, 2, 2\), with k centres for each cloud"),
        ({"init": _changed((3, 2, 2), (1, 0), np.inf)}, "init: row 0 of cloud 1 is invalid"),
        ({"weights": np.ones(4)}, r"weights must have shape \(3, 4\)"),
        ({"weights": _changed((3, 4), (1, 3), -2)}, "weights: row 3 of cloud 1 is invalid: -2 is negative"),
        ({"weights": _changed((3, 4), 1, 0)}, "weights must not all be 0, as those of cloud 1 are"),
    ],
)
def test_refusals(changes, message):
    with pytest.raises(ValueError, match=message):
        nearmost.kmeans(**{"points": np.ones((3, 4, 2)), "k": 2} | changes)


def test_labelled_weights_must_be_laid_out_as_the_points():
    xarray = need("xarray")
    points = xarray.DataArray(np.ones((3, 3, 2)), dims=("frame", "atom", "axis"))
    with pytest.raises(ValueError, match="the dimension 'atom' of weights is in another place"):
        nearmost.kmeans(points, 2, weights=xarray.DataArray(np.ones((3, 3)), dims=("atom", "frame")))
