"""nearmost.scipy's cdist and pdist beside SciPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearmost.scipy import cdist, pdist
from tests.conftest import need

distance = need("scipy.spatial.distance")
sparse = need("scipy.sparse")

sizes = st.sampled_from([7, 70, 0, 1])


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 2**32),
    m=sizes,
    n=sizes,
    d=st.sampled_from([3, 1, 40, 0]),
    offset=st.sampled_from([0, 1e4]),
    dtype=st.sampled_from(["float64", "float32", "int16"]),
    metric=st.sampled_from(["euclidean", "sqeuclidean", "minkowski", "SQE"]),
    spoilt=st.booleans(),
)
def test_same_matrices(seed, m, n, d, offset, dtype, metric, spoilt):
    random = np.random.default_rng(seed)
    x, y = ((offset + 9 * random.random((rows, d))).astype(dtype) for rows in (m, n))
    for rows in (x, y):
        if spoilt and rows.size and dtype != "int16":
            rows.flat[random.integers(rows.size, size=5)] = [np.nan, np.inf, np.inf, -np.inf, -np.inf]
    for ours, theirs in [
        (cdist(x, y, metric, device="cpu"), distance.cdist(x, y, metric)),
        (cdist(x, x, metric, device="cpu"), distance.cdist(x, x, metric)),
        (pdist(x, metric, device="cpu"), distance.pdist(x, metric)),
    ]:
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
        np.testing.assert_allclose(ours, theirs, rtol=2e-12)


def test_out(device):
    points, square, condensed = np.float32([[0, 0], [3, 4]]), np.empty((2, 2)), np.empty(1)
    assert cdist(points, points, "minkowski", p=2, w=None, out=square, device=device) is square
    assert pdist(points, distance.sqeuclidean, out=condensed, device=device) is condensed
    assert (square.tolist(), condensed.tolist()) == ([[0, 5], [5, 0]], [25])


@pytest.mark.parametrize(
    ("x", "options", "error", "words"),
    [
        (np.eye(2), {"out": np.empty((2, 2), np.float32)}, ValueError, "float64"),
        (np.eye(2), {"out": []}, TypeError, "NumPy array"),
        (np.ones(2), {}, ValueError, "2-dimensional"),
        (1j * np.eye(2), {}, ValueError, "real"),
        (1e200 * np.eye(2), {}, ValueError, "1e150"),
        (sparse.eye(2), {}, TypeError, "sparse"),
    ],
)
def test_refusals(x, options, error, words):
    with pytest.raises(error, match=words):
        cdist(x, np.eye(2), **options)
    with pytest.raises(error, match=words):
        pdist(x, **options)


def test_columns_must_agree():
    with pytest.raises(ValueError, match="same number of columns"):
        cdist(np.eye(2), np.eye(3))
