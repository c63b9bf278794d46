"""Drop-ins that release 0.1.0 pickled, each of the points (0, 0), (3, 4), (9, 9) and (9, 10)."""

import numpy as np
import pytest

from tests.conftest import need, unpickle

sparse, neighbors = need("scipy.sparse"), need("sklearn.neighbors")

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:nearmost does not serve"
)
QUERY = np.array([[3.0, 3]])


@pytest.fixture
def stored():
    return unpickle("drop-ins-1.pickle")


def test_trees(stored):
    assert stored["KDTree"].query([11, 0]) == (1, 0)
    assert stored["KDTree"].query([11, 1], p=1) == (2, 0)
    assert stored["cKDTree"].query(QUERY[0]) == (1, 1)
    assert [part.tolist() for part in stored["pykdtree"].query(QUERY)] == [[1], [1]]


@pytest.mark.parametrize("query", [QUERY, sparse.csr_matrix(QUERY)], ids=["dense", "sparse"])
def test_estimators(stored, query):
    for search in (stored["NearestNeighbors"], neighbors.NearestNeighbors().fit(stored["NearestNeighbors"])):
        assert [part.tolist() for part in search.kneighbors(query, 1)] == [[[1]], [[1]]]
    assert stored["KNeighborsClassifier"].predict(query).tolist() == ["b"]
    assert stored["two outputs"].predict(query).tolist() == [[2, 6]]
    assert stored["KNeighborsRegressor"].predict(query).tolist() == [1.5]
    assert stored["KNeighborsTransformer"].transform(query).indices.tolist() == [1, 0]
    assert stored["RadiusNeighborsTransformer"].transform(query).toarray().tolist() == [[0, 1, 0, 0]]
    assert stored["KMeans"].predict(query).tolist() == [0]
    assert stored["unfitted"].fit(np.eye(2), [1, 2]).predict(query).tolist() == [1.5]
