"""`refine=True` finds the clusters that Lloyd's algorithm misses, and never does harm."""

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.kmeans import oracle as kmeans_oracle
from tests.kmeans.oracle import assert_same_clustering
from tests.kmeans.test_kmeans import SUMS_OF_SQUARES, read_set


def missed_clusters(centers, truth):
    """Fränti's centroid index: how many centres of either set are the nearest of none in the other."""
    return max(len(truth) - len(set(kmeans_oracle.nearest(*sides))) for sides in [(centers, truth), (truth, centers)])


@pytest.mark.parametrize("name", SUMS_OF_SQUARES)
def test_every_true_cluster_gets_a_centre(data, name):
    points, truth = read_set(data / "clustering", name)
    for seed in range(2 if name == "birch1" else 10):
        found = nearmost.kmeans(points, len(truth), seed=seed, refine=True, device="cpu")
        assert missed_clusters(found.centers, truth) == 0
        assert found.inertia == pytest.approx(SUMS_OF_SQUARES[name], rel=1e-3)


def test_centres_leave_a_crowded_cluster(random):
    truth = 20.0 * np.eye(10)
    points = truth[np.arange(1000) % 10] + random.normal(size=(1000, 10))
    crowded = points[:100:10]
    assert missed_clusters(nearmost.kmeans(points, 10, init=crowded).centers, truth) > 0
    assert missed_clusters(nearmost.kmeans(points, 10, init=crowded, refine=True).centers, truth) == 0


@pytest.mark.parametrize("family", shapes.LOW_DIMENSIONAL)
def test_never_above_the_plain_fit(random, family):
    points = shapes.LOW_DIMENSIONAL[family][0](random, 200, 3)
    for k, options in [
        (1, {}),
        (2, {"tol": 0}),
        (17, {"max_iter": 1, "n_init": 2}),
        (40, {"weights": random.random(200) * (random.random(200) < 0.5), "init": "random"}),
        (200, {}),
    ]:
        plain, found = (nearmost.kmeans(points, k, refine=refine, **options) for refine in (False, True))
        assert found.inertia <= plain.inertia
        np.testing.assert_array_equal(found.labels, kmeans_oracle.nearest(points, found.centers))
        assert found.inertia == kmeans_oracle.inertia(points, found.centers, found.labels, options.get("weights", 1))


def test_the_result_is_a_finished_run(random):
    points = shapes.gaussian(random, 600, 4)
    found = nearmost.kmeans(points, 25, refine=True, tol=0)
    assert found.inertia < nearmost.kmeans(points, 25, tol=0).inertia
    np.testing.assert_array_equal(kmeans_oracle.kmeans(points, found.centers, max_iter=1).centers, found.centers)


@pytest.mark.parametrize(("scale", "weight"), [(1e150, 1), (1e150, 1e150), (1e-170, 1), (1, 5e-324)])
def test_extreme_scales(random, scale, weight):
    points, weights = np.sign(random.normal(size=(100, 6))) * scale, np.full(100, weight)
    plain, found = (nearmost.kmeans(points, 9, weights=weights, refine=refine) for refine in (False, True))
    assert found.inertia <= plain.inertia
    np.testing.assert_array_equal(found.labels, kmeans_oracle.nearest(points, found.centers))


def test_no_iterations_leave_nothing_to_refine(random):
    points = shapes.gaussian(random, 300, 2)
    assert_same_clustering(nearmost.kmeans(points, 9, max_iter=0, refine=True), nearmost.kmeans(points, 9, max_iter=0))


def test_progress_counts_one_more_run(random):
    reports = []
    with nearmost.progress(lambda done, total: reports.append((done, total))):
        nearmost.kmeans(shapes.gaussian(random, 500, 3), 20, max_iter=5, refine=True)
    assert reports == sorted(reports)
    assert reports[-1] == (12, 12)
