"""The cosine and the inner product through Dask, the command, scikit-learn's estimators and torch."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

from tests import oracle, shapes
from tests.conftest import assert_same, need


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_dask(random, metric):
    dask, array, lazily = need("dask"), need("dask.array"), need("nearmost.dask")
    points, queries = shapes.draw("gaussian", random, 500, 60, 3)
    points = points[np.argsort(points[:, 0])]
    points[7] = 0
    limit = np.median(oracle.knn(points, queries, 4, metric=metric)[0])
    for asked, options in (queries, {}), (None, {}), (queries, {"max_distance": limit}):
        lazy = array.from_array(points, (130, 3)), None if asked is None else array.from_array(asked, (25, 3))
        found = dask.compute(*lazily.knn(*lazy, 4, metric=metric, invalid="skip", **options))
        assert_same(found, oracle.knn(points, asked, 4, metric=metric, **options))


def test_dask_names_a_row_of_zeros_and_makes_matrices(random):
    array, lazily = need("dask.array"), need("nearmost.dask")
    rows = random.standard_normal((50, 4))
    wanted = oracle.squared_distances(*[oracle.unit_rows(rows)] * 2) / 2
    np.testing.assert_allclose(lazily.cdist(array.from_array(rows, 20), metric="cosine").compute(), wanted, 0, 1e-13)
    rows[33] = 0
    with pytest.raises(ValueError, match="queries: row 33 is invalid: its length is 0"):
        lazily.knn(rows[:9], array.from_array(rows, 20), metric="cosine").indices.compute()
    with pytest.raises(ValueError, match="x: row 33 is invalid: its length is 0"):
        lazily.cdist(array.from_array(rows, 20), metric="cosine").compute()


def test_the_command(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "nearmost", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    path = tmp_path / "rows.npy"
    np.save(path, [[1.0, 0], [0, 2], [-3, 0]])
    assert run("knn", path, "--at", "0,5", "--metric", "cosine").stdout.splitlines()[1:] == ["0,0,1,0.0"]
    assert run("within", path, "--at", "1,1", "-r", "-1", "--metric", "inner_product").stdout.splitlines()[1:] == [
        "0,0,1,-2.0",
        "0,1,0,-1.0",
    ]
    assert "does not go with --metric" in run("knn", path, "--lonlat", "--metric", "cosine").stderr
    run("distances", path, "--metric", "cosine", "--condensed", "-o", tmp_path / "out.npy")
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), [1, 2, 1], 0, 1e-13)


@pytest.mark.parametrize("zeros", [[], [0, 5, 6]])
def test_scikit_learn_and_its_rows_of_zeros(random, zeros):
    points, queries = random.standard_normal((30, 4)), random.standard_normal((8, 4))
    points[zeros], queries[zeros] = 0, 0
    ours, theirs = (
        need(name).NearestNeighbors(metric="cosine").fit(points) for name in ("nearmost.sklearn", "sklearn.neighbors")
    )
    ours = pickle.loads(pickle.dumps(ours))
    for asked in queries, None:
        matrix = need("sklearn.metrics").pairwise_distances(points.copy() if asked is None else asked, points, "cosine")
        for k in 2, 29:
            distances, indices = ours.kneighbors(asked, k)
            np.testing.assert_allclose(distances, theirs.kneighbors(asked, k)[0], 0, 1e-14)
            np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), 0, 1e-14)
            assert all(len({*row, -1 if asked is not None else at}) == k + 1 for at, row in enumerate(indices))
        for radius in 0.3, 1.0, 1.4:
            found, wanted = (each.radius_neighbors(asked, radius, False) for each in (ours, theirs))
            assert list(map(sorted, found)) == list(map(sorted, wanted))


def test_a_graph_in_torch(random):
    rows = random.standard_normal((20, 3)) * random.uniform(1, 50, (20, 1))
    edges = need("nearmost.torch").knn_graph(need("torch").tensor(rows), 2, cosine=True)
    assert edges[0].tolist() == oracle.knn(rows, None, 2, metric="cosine")[1].ravel().tolist()
