"""What nearmost does not do goes to the original, with one warning."""

import copy
import pickle
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from nearmost import scipy as our_scipy
from tests.conftest import need

spatial, sparse = need("scipy.spatial"), need("scipy.sparse")
base, cluster, metrics, neighbors = (need(f"sklearn.{name}") for name in ("base", "cluster", "metrics", "neighbors"))
our_sklearn = need("nearmost.sklearn")

pytestmark = pytest.mark.filterwarnings("error:nearmost does not serve")

SEARCHES = {
    "NearestNeighbors": ["kneighbors", "kneighbors_graph", "radius_neighbors", "radius_neighbors_graph"],
    "KNeighborsClassifier": ["predict", "predict_proba"],
    "KNeighborsRegressor": ["predict"],
    "KNeighborsTransformer": ["transform"],
    "RadiusNeighborsTransformer": ["transform"],
}


@contextmanager
def one_warning(words):
    with pytest.warns(UserWarning, match=f"^nearmost does not serve .*{words}") as caught:
        yield
    assert [each.filename for each in caught] == [__file__]


def plain(result):
    """As nested lists, with the types and the order of entries."""
    if sparse.issparse(result):
        return type(result), plain(sparse.find(result)), plain(getattr(result, "indices", None))
    if isinstance(result, np.ndarray):
        return result.dtype, plain(result.tolist())
    return [plain(part) for part in result] if isinstance(result, list | tuple) else result


@pytest.fixture
def points(random):
    return random.random((20, 3))


@pytest.mark.parametrize("kind", ["KDTree", "cKDTree"])
@pytest.mark.parametrize("p", [1, np.inf])
@pytest.mark.parametrize(
    "call",
    [
        lambda tree, other, p: tree.query(other.data, [1, 3], p=p, distance_upper_bound=0.4),
        lambda tree, other, p: tree.query(other.data[0], p=p, workers=-1),
        lambda tree, other, p: tree.query_ball_point(other.data, 0.4, p, return_sorted=False),
        lambda tree, other, p: tree.query_ball_point(other.data, 0.4, p, return_length=True),
        lambda tree, other, p: tree.query_ball_tree(other, 0.4, p),
        lambda tree, other, p: tree.query_ball_tree(spatial.KDTree(other.data), 0.4, p),
        lambda tree, other, p: tree.query_pairs(0.4, p, output_type="ndarray"),
        lambda tree, other, p: tree.count_neighbors(tree, [0.2, 0.4], p, tree.data[:, 0].copy(), False),
        lambda tree, other, p: tree.sparse_distance_matrix(other, 0.4, p, "coo_matrix"),
    ],
)
def test_trees_with_another_power(points, kind, p, call):
    ours, theirs = getattr(our_scipy, kind), getattr(spatial, kind)
    with one_warning(f"p={p}.*SciPy"):
        found = call(ours(points, boxsize=[1, 0, np.inf]), ours(points[:5] / 2), p)
    assert plain(found) == plain(call(theirs(points, boxsize=[1, 0, 0]), theirs(points[:5] / 2), p))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"metric": "cosine"}, "'cosine'"),
        ({"metric": spatial.distance.cityblock}, "'cityblock'"),
        ({"metric": lambda u, v: u[0] - v[0]}, "lambda"),
        ({"metric": "minkowski", "p": 3}, "p=3"),
        ({"w": [1, 2, 3]}, "'w'"),
    ],
)
def test_scipys_matrices(points, options, words):
    out = np.empty((20, 5))
    with one_warning(f"{words}.*cdist"):
        assert our_scipy.cdist(points, points[:5], out=out, device="cpu", **options) is out
    assert plain(out) == plain(spatial.distance.cdist(points, points[:5], **options))
    with one_warning(f"{words}.*pdist"):
        assert plain(our_scipy.pdist(points, **options)) == plain(spatial.distance.pdist(points, **options))


def test_the_originals_refusals_come_through(points):
    with one_warning("'taxi'"), pytest.raises(ValueError, match="taxi"):
        our_scipy.pdist(points, "taxi")
    with one_warning("'p'"), pytest.raises(TypeError):
        our_scipy.pdist(points, "euclidean", p=2)
    with one_warning("precomputed"), pytest.raises(ValueError, match="square"):
        our_sklearn.NearestNeighbors(metric="precomputed").fit(points)


def test_an_absent_original_is_named(points, monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.spatial", None)
    with one_warning("p=1"), pytest.raises(ModuleNotFoundError, match="pip install scipy"):
        our_scipy.KDTree(points).query(points, p=1)


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize(
    ("options", "prepare", "words"),
    [
        ({"metric": "chebyshev"}, np.asarray, "'chebyshev'"),
        ({"metric": "precomputed"}, metrics.pairwise_distances, "'precomputed'"),
        ({"metric": spatial.distance.chebyshev}, np.asarray, "chebyshev"),
        ({"p": 1, "algorithm": "ball_tree"}, np.asarray, "p=1"),
        ({"p": None, "metric_params": {"p": 3}}, np.asarray, "p=3"),
        ({"metric_params": {"w": np.arange(3.0)}}, np.asarray, "'w'"),
        ({}, sparse.csr_array, "sparse input"),
    ],
)
def test_a_fit_warns_once_for_all_its_searches(points, name, options, prepare, words):
    x, y = prepare(points), np.arange(20) % 3
    with one_warning(f"{words}.*scikit-learn's {name}"):
        ours = base.clone(getattr(our_sklearn, name)(**options)).fit(x.copy(), y)
    theirs = getattr(neighbors, name)(**copy.deepcopy(options)).fit(x.copy(), y)  # it writes to metric_params
    for fitted in (ours, pickle.loads(pickle.dumps(ours))):
        assert fitted.effective_metric_ == theirs.effective_metric_
        for method in SEARCHES[name]:
            assert plain(getattr(fitted, method)(x)) == plain(getattr(theirs, method)(x))


@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("dtype", ["float64", "uint8"])
def test_sparse_queries_on_a_dense_fit(points, name, dtype):
    x, y = (200 * points).astype(dtype), np.arange(20) % 3
    ours, theirs = (getattr(each, name)(algorithm="brute").fit(x, y) for each in (our_sklearn, neighbors))
    for method in SEARCHES[name]:
        with one_warning("sparse input"):
            found = getattr(ours, method)(sparse.csr_matrix(x))
        assert plain(found) == plain(getattr(theirs, method)(sparse.csr_matrix(x)))


def test_each_fit_decides_afresh():
    far = 1e9 + np.array([[0.0, 0], [3, 4]])  # where scikit-learn's brute force loses every digit
    search = our_sklearn.NearestNeighbors(n_neighbors=1, algorithm="brute").fit(far)
    with one_warning("p=1"):
        assert search.set_params(p=1).fit(far).kneighbors()[0].tolist() == [[7], [7]]
    assert search.set_params(p=2).fit(far).kneighbors()[0].tolist() == [[5], [5]]


def test_a_given_tree_keeps_its_metric():
    x = [[0, 0], [3, 4]]
    for source in (neighbors.KDTree(x, metric="l1"), neighbors.NearestNeighbors(p=1, algorithm="ball_tree").fit(x)):
        with one_warning("a tree of another metric"):
            search = our_sklearn.NearestNeighbors().fit(source)
        assert search.kneighbors(x[:1], 2)[0].tolist() == [[0, 7]]


@pytest.mark.parametrize("method", ["fit_predict", "fit_transform", "predict", "transform", "score"])
def test_kmeans_of_sparse_rows(points, method):
    ours, theirs = (each.KMeans(3, init=points[:3]).fit(points) for each in (our_sklearn, cluster))
    with one_warning("sparse input.*KMeans"):
        found = getattr(ours, method)(sparse.csr_array(points))
    np.testing.assert_allclose(found, getattr(theirs, method)(sparse.csr_array(points)), rtol=1e-12)
    assert plain(ours.predict(points)) == plain(theirs.predict(points))


@pytest.mark.parametrize(
    ("name", "options"), [("euclidean_distances", {"squared": True}), ("rbf_kernel", {"gamma": 3})]
)
def test_matrices_of_sparse_rows(points, name, options):
    for operands in ([sparse.csr_array(points)], [points, sparse.coo_matrix(points[:4])]):
        with one_warning(f"sparse input.*{name}"):
            found = getattr(our_sklearn, name)(*operands, **options)
        assert plain(found) == plain(getattr(metrics.pairwise, name)(*operands, **options))


def test_a_frame_is_sparse_by_its_types_and_not_its_names(points):
    pandas = need("pandas")
    frame = pandas.DataFrame(points, columns=["dense", "sparse", "other"])
    expected = our_sklearn.NearestNeighbors().fit(frame).kneighbors(frame)[1]
    frame = frame.astype(pandas.SparseDtype(float, 0))
    with one_warning("sparse input"):
        assert plain(our_sklearn.NearestNeighbors().fit(frame).kneighbors(frame)[1]) == plain(expected)
