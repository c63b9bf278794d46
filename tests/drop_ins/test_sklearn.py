"""nearmost.sklearn under scikit-learn's own checks, and among its other estimators."""

import inspect
import pickle
import warnings

import numpy as np
import pytest

from tests.conftest import need

need("sklearn")

from sklearn import base, cluster, manifold, model_selection, neighbors, pipeline, preprocessing  # noqa: E402
from sklearn.metrics import pairwise  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

from nearmost import sklearn as drop_ins  # noqa: E402

ESTIMATORS = [name for name in drop_ins.__all__ if name[0].isupper()]


def original(name):
    return next(getattr(module, name) for module in (neighbors, cluster, pairwise) if hasattr(module, name))


@pytest.fixture
def blobs(random):
    labels = np.arange(90) % 3
    return random.normal(size=(90, 4)) + 4 * np.eye(4)[labels], labels


def failures(estimator):
    results = estimator_checks.check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 30
    return {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_check_estimator(name):
    failed = failures(getattr(drop_ins, name)(device="cpu"))
    excused = failures(original(name)()) if failed else {}
    assert {check: error for check, error in failed.items() if check not in excused} == {}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_feature_names(name):
    need("pandas")
    estimator = getattr(drop_ins, name)(device="cpu")
    estimator_checks.check_dataframe_column_names_consistency(name, estimator)
    if hasattr(estimator, "transform"):
        estimator_checks.check_transformer_get_feature_names_out_pandas(name, estimator)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the check mixes named and unnamed columns
            estimator_checks.check_set_output_transform_pandas(name, estimator)


@pytest.mark.parametrize("name", drop_ins.__all__)
def test_same_arguments_and_defaults(name):
    def arguments(function):
        found = inspect.signature(function).parameters.values()
        return [(each.name, each.kind, each.default) for each in found if each.name != "device"]

    ours, theirs = getattr(drop_ins, name), original(name)
    assert arguments(ours) == arguments(theirs)
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if not method.startswith(("_", "set_")):
            assert arguments(getattr(ours, method)) == arguments(function), method


@pytest.mark.parametrize("name", ESTIMATORS)
def test_same_attributes_after_pickling(name, blobs):
    def attributes(estimator):
        return {key: type(value) for key, value in vars(estimator).items() if key.endswith("_") and key[0] != "_"}

    fitted = getattr(drop_ins, name)(device="cpu").fit(*blobs)
    stored = pickle.dumps(fitted)
    restored = pickle.loads(stored)
    assert b"nearmost.sklearn._" not in stored
    assert isinstance(restored, original(name))
    assert attributes(restored) == attributes(original(name)().fit(*blobs))
    assert base.clone(restored).device == "cpu"
    method = next(method for method in ("predict", "transform", "kneighbors_graph") if hasattr(fitted, method))
    before, after = (getattr(estimator, method)(blobs[0]) for estimator in (fitted, restored))
    assert (before != after).sum() == 0


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_device_is_used(name, blobs):
    with pytest.raises(ValueError, match="abacus"):
        getattr(drop_ins, name)(device="abacus").fit(*blobs)


@pytest.mark.filterwarnings("ignore:nearmost does not serve p=1")
def test_grid_search_over_a_pipeline(blobs):
    grid = {"vote__p": [2, 1], "vote__n_neighbors": [1, 7], "vote__weights": ["uniform", "distance"]}
    ours, theirs = (
        model_selection.GridSearchCV(
            pipeline.Pipeline([("scale", preprocessing.StandardScaler()), ("vote", module.KNeighborsClassifier())]),
            grid,
            cv=3,
        ).fit(*blobs)
        for module in (drop_ins, neighbors)
    )
    np.testing.assert_array_equal(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


def test_grid_search_over_kmeans(blobs):
    search = model_selection.GridSearchCV(drop_ins.KMeans(random_state=0), {"n_clusters": [1, 3]}, cv=2)
    assert search.fit(blobs[0]).best_params_ == {"n_clusters": 3}


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
def test_dbscan_on_a_precomputed_graph(blobs):
    points = np.vstack([blobs[0], blobs[0][:9]])
    steps = drop_ins.RadiusNeighborsTransformer(radius=1.6), cluster.DBSCAN(1.6, metric="precomputed")
    labels = pipeline.make_pipeline(*steps).fit_predict(points)
    assert set(labels) == {-1, 0, 1, 2}
    np.testing.assert_array_equal(labels, cluster.DBSCAN(1.6).fit_predict(points))


@pytest.mark.filterwarnings("error::sklearn.exceptions.EfficiencyWarning")
def test_tsne_on_a_precomputed_graph(blobs):
    # Whole numbers have exact distances, and t-SNE would magnify a difference in the last bit.
    points = np.round(1000 * blobs[0][:30])
    tsne = manifold.TSNE(metric="precomputed", init="random", perplexity=4, max_iter=250, random_state=0)
    with need("threadpoolctl").threadpool_limits(1):
        ours, theirs = (
            pipeline.make_pipeline(module.KNeighborsTransformer(n_neighbors=13), tsne).fit_transform(points)
            for module in (drop_ins, neighbors)
        )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("types", [("float32", "float32"), ("float32", "float64"), ("uint8", "uint8")])
def test_matrices(random, types):
    x, y = ((5 * random.random((n, 6))).astype(dtype) for n, dtype in zip((9, 7), types, strict=True))
    for name, options in [
        ("euclidean_distances", {}),
        ("euclidean_distances", {"squared": True, "X_norm_squared": (x.astype(float) ** 2).sum(1)}),
        ("rbf_kernel", {}),
        ("rbf_kernel", {"gamma": 0.02}),
    ]:
        for other in (y, None):
            ours, theirs = getattr(drop_ins, name)(x, other, **options), original(name)(x, other, **options)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
            np.testing.assert_allclose(ours, theirs, rtol=2e-5, atol=1e-6)
