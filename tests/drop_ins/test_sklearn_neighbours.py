"""nearmost.sklearn's neighbour estimators beside the originals."""

import numpy as np
import pytest

from tests.conftest import need

sklearn = need("sklearn")
neighbors = need("sklearn.neighbors")
drop_ins = need("nearmost.sklearn")


def both(name, *data, **options):
    return [getattr(module, name)(**options).fit(*data) for module in (drop_ins, neighbors)]


def assert_close(ours, theirs):
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if ours.dtype.kind == "f":
        np.testing.assert_allclose(ours, theirs, rtol=1e-6 if ours.dtype == np.float32 else 1e-10)
    else:
        np.testing.assert_array_equal(ours, theirs)


def assert_same_graph(ours, theirs):
    assert (type(ours), ours.shape) == (type(theirs), theirs.shape)
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    ours, theirs = ours.sorted_indices(), theirs.sorted_indices()
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    assert_close(ours.data, theirs.data)


@pytest.mark.parametrize("dtype", ["float64", "float32", "int16", "int64"])
@pytest.mark.parametrize(
    "options",
    [{"algorithm": "ball_tree", "leaf_size": 2}, {"metric": "l2", "n_jobs": -1}, {"metric": "euclidean", "n_jobs": 1}],
)
def test_searches(random, dtype, options):
    points, queries = ((1e4 * random.random((n, 3))).astype(dtype) for n in (60, 10))
    ours, theirs = both("NearestNeighbors", points, radius=3000, **options)
    assert ours.effective_metric_ == theirs.effective_metric_
    for x in (queries, None):
        for parts in zip(ours.kneighbors(x), theirs.kneighbors(x), strict=True):
            assert_close(*parts)
        assert_close(ours.kneighbors(x, 59, False), theirs.kneighbors(x, 59, False))
        for rows in zip(ours.radius_neighbors(x), theirs.radius_neighbors(x, sort_results=True), strict=True):
            assert (rows[0].dtype, rows[0].shape) == (rows[1].dtype, rows[1].shape)
            for parts in zip(*rows, strict=True):
                assert_close(*parts)
        for mode in ("connectivity", "distance"):
            assert_same_graph(*(each.kneighbors_graph(x, 3, mode) for each in (ours, theirs)))
            assert_same_graph(*(each.radius_neighbors_graph(x, 2000, mode) for each in (ours, theirs)))


@pytest.mark.parametrize("radius", [0, 1, np.sqrt(2), np.sqrt(3), np.inf, np.arange(27) / 9])
def test_points_on_the_radius(radius):
    lattice = np.indices((3, 3, 3)).reshape(3, -1).T
    # Only the original's trees take a radius for each query, but they round differently for a ball's whole nodes.
    searches = both("NearestNeighbors", lattice, algorithm="kd_tree" if np.ndim(radius) else "brute")
    ours, theirs = (each.radius_neighbors(lattice, radius, False) for each in searches)
    assert [sorted(row) for row in ours] == [sorted(row) for row in theirs]


def test_squared_metric(random):
    ours, theirs = both("NearestNeighbors", random.random((30, 3)), metric="sqeuclidean", radius=0.2)
    for method in ("kneighbors_graph", "radius_neighbors_graph"):
        assert_same_graph(*(getattr(each, method)(mode="distance") for each in (ours, theirs)))


def test_a_copy_is_a_neighbour_but_a_point_is_not_its_own():
    search = drop_ins.NearestNeighbors(n_neighbors=1).fit(np.zeros((3, 2)))
    assert search.kneighbors(return_distance=False).tolist() == [[1], [0], [0]]
    assert search.radius_neighbors_graph(mode="distance").nnz == 6


def test_fit_keeps_a_copy_and_takes_other_searches():
    points = np.eye(6)
    fitted = both("NearestNeighbors", points)
    others = [
        kind().fit(source, np.ones(6))
        for kind in (drop_ins.NearestNeighbors, drop_ins.KNeighborsRegressor)
        for source in (*fitted, neighbors.KDTree(points))
    ]
    points[:] = 0
    for search in (fitted[0], *others):
        assert search.kneighbors(np.eye(6), 1, False).ravel().tolist() == list(range(6))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "uint8"])
def test_the_originals_take_a_fitted_drop_in(random, dtype):
    points, classes = (200 * random.random((30, 3))).astype(dtype), np.arange(30) % 3
    ours, theirs = both("NearestNeighbors", points)
    for use in (
        lambda fitted: neighbors.NearestNeighbors().fit(fitted).kneighbors(points[:4])[1],
        lambda fitted: neighbors.RadiusNeighborsClassifier(70).fit(fitted, classes).predict(points),
        lambda fitted: neighbors.LocalOutlierFactor(5).fit(fitted).negative_outlier_factor_.astype(np.float32),
        lambda fitted: neighbors.kneighbors_graph(fitted, 3).toarray(),
        lambda fitted: neighbors.radius_neighbors_graph(fitted, 70, include_self=True).toarray(),
    ):
        assert_close(use(ours), use(theirs))


@pytest.mark.parametrize("name", ["KNeighborsTransformer", "RadiusNeighborsTransformer"])
@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_transformers(random, name, mode):
    points = 3 * random.random((40, 3))
    ours, theirs = both(name, points, mode=mode)
    assert_same_graph(ours.transform(points[:7] + 0.1), theirs.transform(points[:7] + 0.1))
    assert_same_graph(ours.fit_transform(points), theirs.fit_transform(points))
    assert_close(ours.get_feature_names_out(), theirs.get_feature_names_out())
    if "sparse_interface" in sklearn.get_config():
        with sklearn.config_context(sparse_interface="sparray"):
            assert_same_graph(ours.transform(points), theirs.transform(points))


@pytest.mark.parametrize("weights", ["uniform", None, "distance", lambda distances: np.exp(-distances)])
@pytest.mark.parametrize("outputs", [(), (3,)])
def test_predictions(random, monkeypatch, weights, outputs):
    monkeypatch.setattr("nearmost.sklearn._predictors._VOTES_AT_ONCE", 20)
    points = random.random((50, 3))
    queries = np.vstack([points[:5], random.random((20, 3))])
    classes, values = random.choice(["oak", "ash", "elm"], (50, *outputs)), random.random((50, *outputs), np.float32)
    classifiers = both("KNeighborsClassifier", points, classes, n_neighbors=4, weights=weights)
    regressors = both("KNeighborsRegressor", points, values, weights=weights)
    for x in (queries, None):
        assert_close(*(each.predict(x) for each in classifiers))
        assert_close(*(np.asarray(each.predict_proba(x)) for each in classifiers))
        assert_close(*(each.predict(x) for each in regressors))
    ours, theirs = (each.score(None, values, sample_weight=points[:, 0]) for each in regressors)
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_a_sample_with_no_votes():
    classifier = drop_ins.KNeighborsClassifier(1, weights=np.zeros_like).fit(np.eye(2), [0, 1])
    with pytest.raises(ValueError, match="no vote"):
        classifier.predict(None)


@pytest.mark.parametrize(
    ("method", "options", "error", "words"),
    [
        ("kneighbors", {"n_neighbors": 3}, ValueError, "less than"),
        ("kneighbors", {"X": np.eye(3), "n_neighbors": 4}, ValueError, "at most"),
        ("kneighbors", {"n_neighbors": 0}, ValueError, "at least 1"),
        ("kneighbors", {"n_neighbors": 1.0}, TypeError, "integer"),
        ("kneighbors_graph", {"mode": "weight"}, ValueError, "mode"),
        ("radius_neighbors", {"radius": -1}, ValueError, "0 or more"),
    ],
)
def test_refusals(method, options, error, words):
    with pytest.raises(error, match=words):
        getattr(drop_ins.NearestNeighbors().fit(np.eye(3)), method)(**options)
