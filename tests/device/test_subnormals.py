"""Float32 data among the subnormals, and data whose squares are. test_lesser_opencl.py runs these on a device that
flushes them."""

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import oracle
from tests.conftest import assert_same, need
from tests.geo import oracles as geo_oracles
from tests.geo import swaths
from tests.kmeans import oracle as kmeans_oracle
from tests.matrix.errors import assert_within, check_matrices
from tests.pairs import oracle as pairs_oracle
from tests.search.balls import radii_on_points

# Coordinates of a few bits; subnormal; on both sides of the least normal number; and with squares on both sides of it.
EXPONENTS = [-145, -133, -125, -63]


def tiny(random, exponent, *shape):
    return np.ldexp(random.standard_normal(shape), exponent).astype(np.float32)


@pytest.fixture(params=EXPONENTS)
def draw(request, random):
    return lambda *shape: tiny(random, request.param, *shape)


@pytest.fixture(params=["tree", "off", "float32", "scan"])
def way(request, device, monkeypatch):
    """The options that choose each way to search."""
    if request.param != "tree":
        monkeypatch.setenv("NEARMOST_FILTER", request.param)
    return {"device": device, "method": "tree" if request.param == "tree" else "brute"}


def check_knn(way, points, queries, k, **options):
    assert_same(nearmost.knn(points, queries, k, **way, **options), oracle.knn(points, queries, k, **options))


@pytest.mark.parametrize(("d", "k"), [(3, 1), (3, 5), (2, 40), (16, 3)])
def test_neighbours(way, draw, d, k):
    check_knn(way, draw(700, d), draw(20, d), k)


def test_neighbours_among_the_points(way, draw):
    check_knn(way, draw(300, 8), None, 4, squared=True, dtype=np.float64)


def test_a_subnormal_axis_breaks_ties(way, random):
    points = np.column_stack([random.integers(0, 3, (600, 2)), tiny(random, -135, 600)]).astype(np.float32)
    check_knn(way, points, points[:30], 5)


@pytest.mark.parametrize("metric", ["cosine", "inner_product"])
def test_metrics(way, draw, metric):
    check_knn(way if metric == "cosine" else {**way, "method": "brute"}, draw(600, 16), draw(9, 16), 3, metric=metric)


def test_inner_products_with_rows_too_small_to_measure(device, random, monkeypatch):
    """The other rows set the scale, at which the best one rounds to 0 and each square of its residual underflows."""
    monkeypatch.setenv("NEARMOST_FILTER", "float32")
    query = np.ones((1, 1024), np.float32)
    points = np.zeros((40, 1024), np.float32)
    for exponent in range(-80, -55):
        points[1::3], points[0] = -1, 2.0**exponent
        options = {"metric": "inner_product", "max_distance": -(2.0 ** (exponent + 10))}
        check_knn({"device": device, "method": "brute"}, points, query, 1, **options)


def test_balls(way, draw, random):
    points, queries = draw(600, 3), draw(30, 3)
    radii = radii_on_points(random, points, queries, most=50)
    index, expected = nearmost.Index(points, **way), oracle.within(points, queries, radii)
    assert_same(index.within(queries, radii), expected)
    assert_same([index.count(queries, radii)], [np.diff(expected[0])])


def test_periodic_box(device, method, draw, random):
    points = abs(draw(600, 3))
    period = float(points.max()) * 1.001
    check_knn({"device": device, "method": method}, points, points[:30], 5, period=period)
    radii = radii_on_points(random, points, points[:30], most=50, period=period)
    counts = nearmost.Index(points, period=period, device=device, method=method).count(points[:30], radii)
    assert_same([counts], [np.diff(oracle.within(points, points[:30], radii, period=period)[0])])


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float64"])
def test_other_types(way, random, name):
    dtype = need("ml_dtypes").bfloat16 if name == "bfloat16" else name
    points = tiny(random, -19 if name == "float16" else -128, 500, 3).astype(dtype)
    check_knn(way, points, points[:20], 5, dtype=np.float32)


@pytest.mark.parametrize("d", [3, 20])
def test_matrices(device, draw, d):
    x, y = draw(40, d), draw(50, d)
    check_matrices(x, y, oracle.squared_distances(y, x), device)
    x[1::2] *= 2.0**62
    check_matrices(x, None, oracle.squared_distances(x, x), device)


def test_matrix_entries_next_to_the_least_normal_number(device):
    x = np.ldexp(1 + np.arange(-60, 60)[:, None] * 2.0**-23, -63).astype(np.float32) * np.float32([0.6, 0.8])
    y = np.zeros((40, 2), np.float32)
    assert_within(nearmost.cdist(x, y, squared=True, device=device), oracle.squared_distances(y, x), "squared")


@pytest.mark.parametrize(("n", "d"), [(300, 3), (300, 16), (4200, 3)])
def test_farthest_points(device, draw, n, d):
    points = draw(n, d)
    assert_same([nearmost.farthest_points(points, 150, device=device)], [oracle.farthest_points(points, 150)])


@pytest.mark.parametrize("is_periodic", [False, True])
def test_pairs(device, draw, is_periodic):
    points = draw(100, 3)
    side = float(abs(points).max())
    cell = np.eye(3, dtype=np.float32) * np.float32(side) if is_periodic else None
    found = nearmost.pairs(points, side / 3, cell=cell, device=device)
    assert_same([found.first, found.second, found.distances, found.shifts], pairs_oracle.pairs(points, side / 3, cell))


@pytest.mark.parametrize("arithmetic", ["off", "float32"])
@pytest.mark.parametrize("d", [3, 24])
def test_kmeans(device, draw, d, arithmetic, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", arithmetic)
    points = draw(500, d)
    found = nearmost.kmeans(points, 20, init=points[:20], max_iter=4, device=device)
    kmeans_oracle.assert_same_clustering(found, kmeans_oracle.kmeans(points, points[:20], max_iter=4))
    seeded = [nearmost.kmeans(points, 20, seed=1, max_iter=2, device=on) for on in (device, "cpu")]
    kmeans_oracle.assert_same_clustering(*seeded)


def test_kmeans_of_a_batch(device, draw):
    clouds = draw(3, 200, 5)
    found = nearmost.kmeans(clouds, 6, init=clouds[:, :6], max_iter=3, device=device)
    for number, points in enumerate(clouds):
        expected = kmeans_oracle.kmeans(points, points[:6], max_iter=3)
        assert_same([found.centers[number], found.labels[number]], [expected.centers, expected.labels])


@pytest.mark.parametrize("how", ["sum", "mean", "min", "max"])
def test_aggregates(device, random, how):
    need("pyproj")
    source, grid = swaths.over_the_pole(), geo.Grid("EPSG:3995", (-3e6, -2e6, 1e6, 2e6), (14, 17))
    image = tiny(random, -133, *source[0].shape)
    expected = geo_oracles.aggregate(source, image, grid, how, "f8" if how == "sum" else "f4", 7)
    swaths.assert_image(geo.aggregate(source, image, grid, how, fill_value=7, device=device), expected)


@pytest.mark.parametrize("how", ["nearest", "inverse_distance", "bilinear"])
def test_resampling(device, random, how):
    lon, lat = np.meshgrid(np.arange(20.0), np.arange(15.0))
    target, image = tuple(random.uniform(1, 13, (2, 50))), tiny(random, -133, 15, 20)
    options = {"method": how, "k": 4} if how == "inverse_distance" else {"method": how}
    found, expected = (geo.resample((lon, lat), image, target, 3e5, **options, device=on) for on in (device, "cpu"))
    assert (abs(expected) > 0).all()
    assert_same([found], [expected])
