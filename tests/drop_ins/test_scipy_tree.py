"""nearmost.scipy's trees beside SciPy's."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearmost.scipy import KDTree, _balls, cKDTree
from tests.conftest import need

spatial = need("scipy.spatial")
sparse = need("scipy.sparse")

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
# On the lattice these lie exactly on points. The square of √3 is just under 3, and that of √2 just over 2.
RADII = [0, 0.4, 1, np.sqrt(2), np.sqrt(3), 2, 2.7, 5, np.inf]
radii = st.sampled_from(RADII)
shapes = st.sampled_from([(), (0,), (1,), (9,), (2, 3), (2, 1, 2)])


class Case:
    """Points on a lattice, full of ties and copies, or anywhere; in an open, periodic or half-periodic box."""

    def __init__(self, seed, n, d, on_lattice, dtype, box):
        self.arguments = seed, n, d, on_lattice, dtype, box
        self.random, self.d, self.on_lattice = np.random.default_rng(seed), d, on_lattice
        self.boxsize = {"open": None, "periodic": 4, "mixed": np.resize([5, 0], d)}[box]
        self.ours, self.theirs = self.trees(self.points((n,)).astype(dtype))

    def __repr__(self):
        return f"Case{self.arguments}"

    def points(self, shape):
        points = self.random.uniform(0, 3.99, (*shape, self.d))
        return np.floor(points) if self.on_lattice else points

    def queries(self, shape):
        return self.points(shape) + 4 * self.random.choice([-1, 0, 0, 0, 0, 1], (*shape, self.d))

    def trees(self, points):
        return KDTree(points, boxsize=self.boxsize, device="cpu"), spatial.KDTree(points, boxsize=self.boxsize)


cases = st.builds(
    Case,
    st.integers(0, 2**32),
    st.sampled_from([40, 150, 1, 2, 0]),
    st.sampled_from([3, 2, 1, 5, 12]),
    st.booleans(),
    st.sampled_from(["float64", "float32", "int64"]),
    st.sampled_from(["open", "periodic", "mixed"]),
)


def assert_same_form(ours, theirs):
    assert type(ours) is type(theirs)
    assert np.shape(ours) == np.shape(theirs)
    assert np.asarray(ours).dtype == np.asarray(theirs).dtype


@seeded
@given(cases, shapes, st.sampled_from([1, 3, np.int64(50), [1], [4, 1, 4, 200], range(2, 4)]), radii)
def test_query(case, shape, k, bound):
    x = case.queries(shape)
    ours, theirs = (tree.query(x, k, distance_upper_bound=bound) for tree in (case.ours, case.theirs))
    for actual, wanted in zip(ours, theirs, strict=True):
        assert_same_form(actual, wanted)
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-14)
    np.testing.assert_array_equal(ours[1] == case.ours.n, theirs[1] == case.ours.n)
    # SciPy orders ties as it meets them, so each index is held to the distance that SciPy gives it.
    every, order = (part.reshape(-1, case.ours.n + 1) for part in case.theirs.query(x, range(1, case.ours.n + 2)))
    by_index = np.take_along_axis(every, np.argsort(order), 1)
    found = np.take_along_axis(by_index, np.reshape(ours[1], (len(every), -1 if len(every) else 0)), 1)
    np.testing.assert_allclose(found.ravel(), np.ravel(ours[0]), rtol=1e-14)


@seeded
@given(cases, shapes, radii | st.sampled_from([None, -1, np.nan]), st.sampled_from([None, True, False]))
def test_query_ball_point(case, shape, r, return_sorted):
    x = case.queries(shape)
    if r is None:
        r = case.random.choice([*RADII, np.nan], shape[-1:])
    ours = case.ours.query_ball_point(x, r, return_sorted=return_sorted)
    theirs = case.theirs.query_ball_point(x, r, return_sorted=True)
    assert_same_form(ours, theirs)
    for actual, wanted in zip(*((ours.flat, theirs.flat) if shape else ([ours], [theirs])), strict=True):
        assert (sorted(actual) if return_sorted is False else actual) == wanted
    lengths = [tree.query_ball_point(x, r, return_length=True) for tree in (case.ours, case.theirs)]
    assert_same_form(*lengths)
    np.testing.assert_array_equal(*lengths)


@seeded
@given(cases, radii | st.just(np.nan))
def test_pairs(case, r):
    ours, theirs = case.trees(case.points((20,)))
    assert case.ours.query_ball_tree(ours, r) == [sorted(row) for row in case.theirs.query_ball_tree(theirs, r)]
    assert case.ours.query_pairs(r) == case.theirs.query_pairs(r)
    arrays = [tree.query_pairs(r, output_type="ndarray") for tree in (case.ours, case.theirs)]
    assert_same_form(*arrays)
    assert sorted(arrays[0].tolist()) == sorted(arrays[1].tolist())


@seeded
@given(
    cases,
    radii | st.lists(radii, max_size=5) | st.just([*RADII, *np.linspace(0, 3, 60)]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_count_neighbors(case, r, cumulative, weigh_own, weigh_other):
    ours, theirs = case.trees(case.points((20,)))
    if not cumulative and np.ndim(r):
        r = np.sort(r)
    # SciPy cannot weigh an empty tree.
    weights = (
        case.random.normal(size=case.ours.n) if weigh_own and case.ours.n else None,
        case.random.normal(size=20) if weigh_other else None,
    )
    actual = case.ours.count_neighbors(ours, r, weights=weights, cumulative=cumulative)
    wanted = case.theirs.count_neighbors(theirs, r, weights=weights, cumulative=cumulative)
    assert_same_form(actual, wanted)
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=1e-10)


def test_count_neighbors_in_batches(random, monkeypatch):
    monkeypatch.setattr(_balls, "_PAIRS_AT_ONCE", 100)
    points, weights, edges = random.normal(size=(300, 2)), random.random(300), np.linspace(0, 1.5, 50)
    ours, theirs = (
        tree.count_neighbors(tree, edges, weights=weights, cumulative=False)
        for tree in (KDTree(points), spatial.KDTree(points))
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@seeded
@given(cases, radii, st.sampled_from(["dok_matrix", "coo_matrix", "dict", "ndarray"]))
def test_sparse_distance_matrix(case, r, output_type):
    def entries(matrix):
        if sparse.issparse(matrix):
            assert matrix.shape == (case.ours.n, 8)
            return dict(matrix.todok().items())
        return matrix if isinstance(matrix, dict) else {(i, j): v for i, j, v in matrix.tolist()}

    ours, theirs = case.trees(case.points((8,)))
    actual = case.ours.sparse_distance_matrix(ours, r, output_type=output_type)
    wanted = case.theirs.sparse_distance_matrix(theirs, r, output_type=output_type)
    assert type(actual) is type(wanted)
    assert getattr(actual, "dtype", None) == getattr(wanted, "dtype", None)
    assert entries(actual) == pytest.approx(entries(wanted), rel=1e-14)


def test_sparse_arrays():
    tree = KDTree([[0, 0], [3, 4]])
    for name in ("coo_array", "dok_array"):
        matrix = tree.sparse_distance_matrix(tree, 5, output_type=name)
        assert type(matrix) is getattr(sparse, name)
        assert (matrix.nnz, matrix.toarray().tolist()) == (4, [[0, 5], [5, 0]])


@pytest.mark.parametrize("other", [KDTree, spatial.KDTree])
def test_the_first_trees_box_is_used(other):
    near_faces = [[0.5], [9.5]]
    assert KDTree(near_faces, boxsize=10).query_ball_tree(other(near_faces), 1) == [[0, 1], [0, 1]]
    assert KDTree(near_faces).count_neighbors(other(near_faces, boxsize=10), 1) == 2


@pytest.mark.parametrize("kind", [KDTree, cKDTree])
@pytest.mark.parametrize("n", [0, 50])
def test_attributes_and_pickling(random, kind, n):
    points = random.random((n, 2), np.float32)
    ours, theirs = (tree(points, boxsize=[1, 0]) for tree in (kind, getattr(spatial, kind.__name__)))
    for tree in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        assert type(tree) is kind
        for name in ("data", "n", "m", "leafsize", "mins", "maxes", "boxsize", "size", "indices"):
            assert_same_form(getattr(tree, name), getattr(theirs, name))
            np.testing.assert_array_equal(getattr(tree, name), getattr(theirs, name))
        assert tree.tree.children == n
        assert list(map(type, tree.query([0, 0]))) == list(map(type, theirs.query([0, 0])))
        np.testing.assert_array_equal(tree.query([0, 0], 5), theirs.query([0, 0], 5))


def test_nodes_are_of_the_trees_classes():
    root = KDTree(np.eye(2), leafsize=1).tree
    assert isinstance(root, KDTree.innernode)
    assert isinstance(root.less, KDTree.leafnode)
    assert isinstance(root.less, KDTree.node)


def test_copy_data():
    points = np.eye(2)
    assert KDTree(points).data is points
    tree = KDTree(points, copy_data=True)
    points[:] = 9
    assert tree.query([0, 1]) == (0, 1)


@pytest.mark.parametrize("boxsize", [None, 1, (1, 0, 2), (1, 1, np.inf)])
@pytest.mark.parametrize("r", [0, 0.125, 0.49, 0.5])
def test_pairs_of_many_points(random, boxsize, r):
    """Some lie exactly on the radius, and some half a box apart."""
    points = np.concatenate([random.integers(0, 8, (150, 3)) / 8, random.random((150, 3))])
    ours = KDTree(points, boxsize=boxsize).query_pairs(r, output_type="ndarray")
    theirs = spatial.KDTree(points, boxsize=np.nan_to_num(boxsize, posinf=0) if boxsize else None)
    assert sorted(map(tuple, ours.tolist())) == sorted(theirs.query_pairs(r))


def test_arguments_are_in_scipys_order():
    methods = ["query", "query_ball_point", "query_ball_tree", "query_pairs", "count_neighbors"]
    for name in ("__init__", "sparse_distance_matrix", *methods):
        ours, theirs = (inspect.signature(getattr(kind, name)).parameters for kind in (KDTree, spatial.KDTree))
        assert [argument for argument in ours if argument != "device"] == list(theirs)


@pytest.mark.parametrize("workers", [-1, 1, 3])
def test_exact_on_every_device(device, random, workers):
    points = random.random((200, 3))
    ours = KDTree(points, device=device).query(points, 4, eps=10, workers=workers)
    np.testing.assert_array_equal(ours, spatial.KDTree(points).query(points, 4))


def test_a_query_that_overflows_finds_nothing():
    assert KDTree([[0.0]]).query([1e200]) == spatial.KDTree([[0.0]]).query([1e200]) == (np.inf, 1)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda tree: KDTree([1, 2]), ValueError, "shape"),
        (lambda tree: KDTree([[np.nan]]), ValueError, "finite"),
        (lambda tree: KDTree([[1e151]]), ValueError, "1e150"),
        (lambda tree: KDTree([[1j]]), TypeError, "real"),
        (lambda tree: KDTree(sparse.eye(2)), TypeError, "sparse"),
        (lambda tree: KDTree([[1]], leafsize=0), ValueError, "leafsize"),
        (lambda tree: KDTree([[1]], boxsize=1), ValueError, "periodic box"),
        (lambda tree: KDTree([[-1]], boxsize=1), ValueError, "periodic box"),
        (lambda tree: KDTree([[1]], boxsize=[2, 2]), ValueError, "boxsize"),
        (lambda tree: tree.query([0, np.inf]), ValueError, "finite"),
        (lambda tree: tree.query([0, 0, 0]), ValueError, "length 2"),
        (lambda tree: tree.query([0, 0], [0]), ValueError, "at least 1"),
        (lambda tree: tree.query([0, 0], None), ValueError, "integer"),
        (lambda tree: tree.query([0, 0], workers=0), ValueError, "workers"),
        (lambda tree: tree.query_ball_point([0, 0], [1, 2]), ValueError, "broadcast"),
        (lambda tree: tree.query_ball_tree(tree.data, 1), TypeError, "KDTree"),
        (lambda tree: tree.query_ball_tree(KDTree([[1]]), 1), ValueError, "dimensionality"),
        (lambda tree: tree.query_pairs(1, output_type="list"), ValueError, "output_type"),
        (lambda tree: tree.count_neighbors(tree, [2, 1], cumulative=False), ValueError, "non-decreasing"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=[1]), ValueError, "each of the 2"),
        (lambda tree: tree.count_neighbors(KDTree(tree.data), 1, weights=[1, 1]), ValueError, "tuple"),
        (lambda tree: tree.sparse_distance_matrix(tree, 1, output_type="csr"), ValueError, "output_type"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call(KDTree(np.eye(2)))
