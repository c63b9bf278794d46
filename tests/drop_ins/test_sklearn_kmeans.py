"""nearmost.sklearn's KMeans beside the original."""

import numpy as np
import pytest

from tests.conftest import need

need("sklearn")
cluster = need("sklearn.cluster")
exceptions = need("sklearn.exceptions")
KMeans = need("nearmost.sklearn").KMeans


@pytest.fixture
def points(random):
    return random.normal(size=(200, 3))


@pytest.mark.parametrize("dtype", ["float64", "float32", "uint8"])
@pytest.mark.parametrize("weighted", [False, True])
def test_same_fit_from_the_same_centres(random, points, dtype, weighted):
    start, points = 100 + 20 * points[:5], (100 + 20 * points).astype(dtype)
    weights = random.random(200).astype(np.float32) if weighted else None
    ours, theirs = (kind(5, init=start).fit(points, sample_weight=weights) for kind in (KMeans, cluster.KMeans))
    assert ours.n_iter_ == theirs.n_iter_
    for read in (
        lambda model: model.cluster_centers_,
        lambda model: model.labels_,
        lambda model: model.inertia_,
        lambda model: model.predict(points[:3]),
        lambda model: model.transform(points),
        lambda model: model.score(points, sample_weight=weights),
        lambda model: model.fit_predict(points, sample_weight=weights),
        lambda model: model.fit_transform(points, sample_weight=weights),
    ):
        actual, wanted = np.asarray(read(ours)), np.asarray(read(theirs))
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(actual, wanted, rtol=1e-4 if dtype == "float32" else 1e-10)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_random_state(points, device, init):
    def centers(state, device="cpu"):
        return KMeans(init=init, max_iter=3, random_state=state, device=device).fit(points).cluster_centers_.tolist()

    state = np.random.RandomState(3)
    assert centers(3) == centers(3, device) == centers(state)
    assert centers(3) != centers(4)
    assert centers(3) != centers(state)


def test_the_best_of_a_callables_runs_is_kept(points):
    starts = []

    def init(X, n_clusters, random_state):
        starts.append(X[random_state.permutation(len(X))[:n_clusters]])
        return starts[-1]

    model = KMeans(init=init, random_state=0).fit(points)
    inertias = [KMeans(init=start).fit(points).inertia_ for start in starts]
    assert len(inertias) == 10
    assert model.inertia_ == min(inertias) < max(inertias)


def test_one_weight_for_all(points):
    plain, doubled = (KMeans(init=points[:8]).fit(points, sample_weight=weight) for weight in (None, 2))
    assert doubled.inertia_ == 2 * plain.inertia_


def test_messages(points, capsys):
    with pytest.warns(exceptions.ConvergenceWarning, match=r"distinct clusters \(2\)"):
        KMeans(3).fit(points[[0, 0, 1, 1]])
    with pytest.warns(RuntimeWarning, match="runs once"):
        KMeans(init=points[:8], n_init=2).fit(points)
    assert not capsys.readouterr().out
    model = KMeans(verbose=1, algorithm="elkan", copy_x=False).fit(points)
    assert str(model.inertia_) in capsys.readouterr().out


@pytest.mark.parametrize(
    ("options", "weights", "words"),
    [
        ({"n_clusters": 201}, None, "n_samples=200"),
        ({"init": np.eye(3)}, None, "initial centers"),
        ({"init": "best"}, None, "init"),
        ({"device": "abacus"}, None, "device"),
        ({}, -1, "weights"),
        ({}, [1, 2], "shape"),
    ],
)
def test_refusals(points, options, weights, words):
    with pytest.raises(ValueError, match=words):
        KMeans(**options).fit(points, sample_weight=weights)
