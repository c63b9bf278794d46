"""nearmost.pykdtree beside the original."""

import numpy as np
import pytest

from nearmost.pykdtree import KDTree
from tests.conftest import need


@pytest.fixture
def original():
    need("pykdtree")
    return need("pykdtree.kdtree").KDTree


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("k", [1, 4, 70])
@pytest.mark.parametrize("bound", [None, 0, 0.2, np.inf])
@pytest.mark.parametrize("squared", [False, True])
def test_same_answers(original, random, dtype, k, bound, squared):
    points, queries = random.random((60, 3)).astype(dtype), random.random((30, 3)).astype(dtype)
    queries[3, 0], queries[4, 1] = np.nan, np.inf
    for mask in (None, (random.random(60) < 0.5).astype(np.uint8)):
        options = {"k": k, "distance_upper_bound": bound, "sqr_dists": squared, "mask": mask}
        ours, theirs = (tree(points).query(queries, **options) for tree in (KDTree, original))
        assert [(part.dtype, part.shape) for part in ours] == [(part.dtype, part.shape) for part in theirs]
        np.testing.assert_array_equal(ours[1], theirs[1])
        np.testing.assert_allclose(ours[0], theirs[0], rtol=4 * np.finfo(dtype).eps)


def test_same_attributes(original):
    points = np.arange(12).reshape(6, 2)
    ours, theirs = KDTree(points, leafsize=3), original(points, leafsize=3)
    for name in ("data", "data_pts", "n", "ndim", "leafsize"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    assert ours.data.dtype == theirs.data.dtype


def test_the_bound_is_strict():
    tree = KDTree(np.array([[0.0, 0], [3, 4]]))
    assert [part.tolist() for part in tree.query(np.zeros((1, 2)), 2, distance_upper_bound=5)] == [
        [[0, np.inf]],
        [[0, 2]],
    ]


@pytest.mark.parametrize(
    ("points", "options", "words"),
    [
        (np.zeros((0, 2)), {}, "not be empty"),
        (np.zeros((2, 3)), {}, "2 columns"),
        (np.zeros((2, 2)), {"k": 0}, "k must be"),
        (np.zeros((2, 2)), {"eps": -1}, "negative"),
        (np.zeros((2, 2)), {"mask": [True]}, "mask"),
    ],
)
def test_refusals(points, options, words):
    with pytest.raises(ValueError, match=words):
        KDTree(points).query(np.zeros((1, 2)), **options)
