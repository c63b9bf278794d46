"""pandas and xarray objects mean to the drop-ins what they mean to the originals."""

import numpy as np
import pytest

from nearmost import pykdtree
from nearmost import scipy as our_scipy
from tests.conftest import need

pandas, xarray, spatial = need("pandas"), need("xarray"), need("scipy.spatial")
cluster, neighbors, pairwise = (need(f"sklearn.{name}") for name in ("cluster", "neighbors", "metrics.pairwise"))
our_sklearn = need("nearmost.sklearn")

ROWS, COLUMNS = np.arange(24)[::-1], ["data", "sparse", "mask"]  # names that are also attributes of arrays


def frame(values):
    return pandas.DataFrame(values, ROWS, COLUMNS)


KINDS = {
    "frame": frame,
    "float32": lambda values: frame(values).astype("float32"),
    "mixed": lambda values: frame(values).astype({"data": "int32", "mask": bool}),
    "nullable": lambda values: frame(values).convert_dtypes(),
    "DataArray": lambda values: xarray.DataArray(values, {"row": ROWS, "axis": COLUMNS}),
    "transposed": lambda values: xarray.DataArray(values.T, {"axis": COLUMNS, "row": ROWS}).T,
}


@pytest.fixture(params=KINDS)
def table(request, random):
    return KINDS[request.param](100 * random.random((24, 3)))


def assert_alike(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, pandas.DataFrame):
        pandas.testing.assert_frame_equal(found, expected, atol=1e-3)
    elif np.asarray(expected).dtype.kind == "f":
        assert (np.shape(found), np.asarray(found).dtype) == (np.shape(expected), np.asarray(expected).dtype)
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    else:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_scipy(table):
    column = pandas.Series(np.linspace(10, 60, 24), ROWS)
    ours, theirs = our_scipy.KDTree(table), spatial.KDTree(table)
    for use in (
        lambda tree: tree.data,
        lambda tree: tree.query(table, 3),
        lambda tree: tree.query_ball_point(table, column, return_length=True),
        lambda tree: tree.count_neighbors(tree, column[:3], weights=xarray.DataArray(column).copy()),
    ):
        assert_alike(use(ours), use(theirs))
    numbers = np.asarray(table, float)  # SciPy's matrices refuse some frames of mixed types
    assert_alike(our_scipy.cdist(table, table[:4]), spatial.distance.cdist(numbers, numbers[:4]))
    assert_alike(our_scipy.pdist(table), spatial.distance.pdist(numbers))


def test_pykdtree(table):
    numbers = np.asarray(table, "float32" if np.asarray(table).dtype == "float32" else "float64")
    expected = need("pykdtree.kdtree").KDTree(numbers).query(numbers, 2)
    assert_alike(pykdtree.KDTree(table).query(table, 2), expected)


@pytest.mark.filterwarnings("error")
def test_sklearn(table):
    classes = pandas.Series(np.resize(["oak", "ash", "elm"], 24), ROWS, "category")
    values = pandas.DataFrame({"a": np.arange(24), "b": np.arange(24) / 7}, ROWS)

    def kmeans(module):
        return module.KMeans(3, init=table[:3]).set_output(transform="pandas")

    for original, use in [
        (neighbors, lambda module: module.NearestNeighbors().fit(table).kneighbors(table[:5])[1]),
        (neighbors, lambda module: module.KNeighborsClassifier().fit(table, classes).predict(table)),
        (neighbors, lambda module: module.KNeighborsRegressor().fit(table, values).predict(table)),
        (cluster, lambda module: kmeans(module).fit_transform(table, sample_weight=values["b"])),
        (cluster, lambda module: kmeans(module).fit(table).score(table, sample_weight=values["a"])),
        (pairwise, lambda module: module.euclidean_distances(table)),
        (pairwise, lambda module: module.rbf_kernel(table, table[:2], 1e-3)),
    ]:
        assert_alike(use(our_sklearn), use(original))


@pytest.mark.filterwarnings("ignore:nearmost does not serve")
@pytest.mark.parametrize("p", [2, 1])
@pytest.mark.parametrize("method", ["kneighbors", "kneighbors_graph", "radius_neighbors", "radius_neighbors_graph"])
def test_columns_in_another_order_are_refused(random, p, method):
    table = frame(random.random((24, 3)))
    with pytest.raises(ValueError, match="same order"):
        getattr(our_sklearn.NearestNeighbors(p=p).fit(table), method)(table[COLUMNS[::-1]])
