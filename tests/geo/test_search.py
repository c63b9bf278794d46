"""Unit vectors, nearest places and grids."""

import pickle

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests.conftest import assert_same, need
from tests.geo import swaths
from tests.geo.swaths import assert_neighbours

DEGREE = np.pi / 180 * geo.EARTH_RADIUS


def _scattered(random, count):
    return random.uniform(-360, 360, count), np.degrees(np.arcsin(random.uniform(-1, 1, count)))


@pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="needs an extended long double")
def test_unit_vectors_are_accurate(random):
    lon, lat = _scattered(random, 500_000)
    east, north = (part.astype(np.longdouble) * np.arctan(np.longdouble(1)) / 45 for part in (lon, lat))
    truth = np.stack([np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)], axis=1)
    assert np.abs(geo.unit_vectors(lon, lat) - truth).max() < 1e-15


def test_unit_vectors_at_special_places():
    found = geo.unit_vectors([0, 90, -180, 360, 17, -123], [0, 0, 0, 0, 90, -90])
    assert found.tolist() == [[1, 0, 0], [0, 1, 0], [-1, 0, 0], [1, 0, 0], [0, 0, 1], [0, 0, -1]]
    assert np.isnan(geo.unit_vectors([360.1, -999, -1e10, np.nan, 0, 0], [0, 0, 0, 0, 90.1, np.inf])).all()
    assert geo.unit_vectors(3, 4).shape == (3,)


def test_a_turn_changes_no_bit(random):
    steps = np.arange(-2, 3) * 2.0**-44
    lon = np.concatenate([random.uniform(0, 360, 10_000), (np.arange(45, 360, 45)[:, None] + steps).ravel()])
    lon = (lon - 360) + 360
    lat = random.uniform(-90, 90, len(lon))
    assert geo.unit_vectors(lon, lat).tobytes() == geo.unit_vectors(lon - 360, lat).tobytes()


@pytest.mark.parametrize("k", [1, 5])
def test_search_equals_the_oracle(backend, random, k):
    source, target = _scattered(random, 3000), _scattered(random, 1100)
    source[0][::7], target[1][::9] = np.nan, -999
    mask = random.random(3000) < 0.2
    index = geo.Index(*source, device=backend)
    assert_neighbours(index.query(*(part[:2] for part in target), k), swaths.neighbours(source, target, k, rows=[0, 1]))
    assert_neighbours(index.query(*target, k), swaths.neighbours(source, target, k))
    assert_neighbours(
        index.query(*target, k, max_distance=3e5, mask=mask), swaths.neighbours(source, target, k, 3e5, mask)
    )
    assert_neighbours(index.query(k=k), swaths.neighbours(source, None, k))


@pytest.mark.parametrize("k", [1, 3])
@pytest.mark.parametrize("memory", [None, 700_000])
def test_images_of_queries(backend, k, memory):
    """Large enough for tiles and packets, with ties at the pole, holes, and sides that are no multiple of a tile."""
    source = swaths.mesh(np.arange(-180, 180, 4), np.arange(90, 60, -1))
    target = swaths.mesh(np.linspace(-180, 180, 181), np.linspace(90, 55, 71))
    target[0][20:30, 50:99] = np.nan
    index = geo.Index(*source, device=backend)
    index.query(*target)
    with nearmost.limits(memory=memory):
        found = index.query(*target, k, max_distance=2e5)
    assert found.indices.shape == (71, 181, k)
    assert_neighbours(found, swaths.neighbours(source, target, k, 2e5))


def test_distances_are_great_circles(device):
    found = geo.Index([179, 0, 5], [0, 90, 0], device=device).query(-179, 0, 3)
    assert found.indices.tolist() == [0, 1, 2]
    np.testing.assert_allclose(found.distances, np.array([2, 90, 176]) * DEGREE, rtol=1e-13)


def test_distances_are_the_same_bits_everywhere(device, random):
    source, target = _scattered(random, 300), _scattered(random, 50)
    found, expected = (geo.Index(*source, device=one).query(*target, 300) for one in (device, "cpu"))
    assert_same(found, expected)
    assert_neighbours(found, swaths.neighbours(source, target, 300, np.inf))


def test_antipodes_are_found(random):
    for lon, lat in zip(*(part.tolist() for part in _scattered(random, 200)), strict=True):
        assert geo.Index(lon % 180, lat).query(lon % 180 - 180, -lat).distances[0] == pytest.approx(180 * DEGREE)


def test_integer_and_strided_places(device):
    lon, lat = np.mgrid[0:6, 0:5, 0:4][[0, 2]].astype(np.int16).transpose(0, 2, 1, 3)
    index = pickle.loads(pickle.dumps(geo.Index(lon, np.ma.masked_equal(lat, 1), device=device)))
    assert_neighbours(index.query(k=2), swaths.neighbours((lon * 1.0, np.where(lat == 1, np.nan, lat)), None, 2))


def test_bad_arguments():
    index = geo.Index([0, 1], [0, 1])
    with pytest.raises(ValueError, match="same shape"):
        index.query([0, 1], [0])
    with pytest.raises(TypeError, match="both lon and lat"):
        index.query([0, 1])
    with pytest.raises(ValueError, match="max_distance"):
        index.query(max_distance=-1)
    with pytest.raises(ValueError, match="mask must have"):
        index.query(mask=[True])
    assert index.query().indices.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("crs", "centre", "lonlat"),
    [
        ("EPSG:4326", (10, 50), (10, 50)),
        ("EPSG:4326", (400, 50), (40, 50)),
        ("EPSG:4807", (10, 50), (9 + 2.33722917, 45)),  # grads from Paris
        ("+proj=longlat +pm=180 +ellps=WGS84", (10, 50), (190, 50)),
        ("+proj=laea +lat_0=30 +lon_0=5 +pm=-20 +ellps=WGS84 +units=km", (0, 0), (-15, 30)),
        ("+proj=eqc +R=6370997 +lon_0=180", (10 * DEGREE, 20 * DEGREE), (-170, 20)),
        ("+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=10 +R=6370997", (0, 0), (10, 50)),
        ("+proj=utm +zone=33 +ellps=intl +towgs84=-87,-98,-121", (500_000, 0), (15, 0)),
        ("EPSG:3035", (4_321_000, 3_210_000), (10, 52)),  # its own axes are northing first
        ("EPSG:32633+5773", (500_000, 0), (15, 0)),
    ],
)
def test_grid_positions(crs, centre, lonlat):
    need("pyproj")
    x, y = centre
    grid = pickle.loads(pickle.dumps(geo.Grid(crs, (x - 1.5, y - 2.5, x + 1.5, y + 2.5), (5, 3))))
    lon, lat = grid.lonlat()
    assert (lon[2, 1], lat[2, 1]) == pytest.approx(lonlat, abs=1e-7)
    assert lat[0, 1] > lat[4, 1]
    assert lon[2, 2] > lon[2, 0]


@pytest.mark.parametrize("crs", ["EPSG:3857", "EPSG:6933", "EPSG:4087", "EPSG:3395", "ESRI:54009", "EPSG:3413"])
def test_grids_agree_with_pyproj(crs):
    pyproj = need("pyproj")
    grid = geo.Grid(crs, (-5e6, -4e6, 6e6, 7e6), (300, 250))
    transformer = pyproj.Transformer.from_crs(crs, grid.crs.geodetic_crs, always_xy=True)
    np.testing.assert_array_equal(grid.lonlat(), transformer.transform(*np.meshgrid(grid.x, grid.y)))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("nowhere", (0, 0, 1, 1), (1, 1)), "crs is not understood"),
        (("EPSG:4978", (0, 0, 1, 1), (1, 1)), "projected or geographic"),
        ((4326, (0, 0, 0, 1), (1, 1)), "width and height"),
        ((4326, (0, 0, 1), (1, 1)), "extent must be"),
        ((4326, (0, 0, 1, 1), (0, 1)), "rows must be at least 1"),
    ],
)
def test_bad_grids(arguments, words):
    need("pyproj")
    with pytest.raises(ValueError, match=words):
        geo.Grid(*arguments)


def test_grids_compare_by_value():
    need("pyproj")
    grid = geo.Grid("EPSG:3995", (0, 0, 4, 2), (2, 4))
    assert {grid, pickle.loads(pickle.dumps(grid)), geo.Grid(3995, [0.0, 0, 4, 2], [2, 4])} == {grid}
    assert grid != geo.Grid("EPSG:3031", grid.extent, grid.shape)


@pytest.mark.parametrize("spread", [1e-6, 1e-2, 1, 89])
def test_a_distance_given_back_as_the_radius_finds_its_neighbour(random, spread):
    lon, lat = random.uniform(-2, 2, 20_000) * spread, random.uniform(-1, 1, 20_000) * spread
    index = geo.Index([0.0], [0.0], device="cpu")
    distances = index.query(lon, lat).distances.ravel()
    assert index.count(lon, lat, distances).all()
    assert not index.count(lon, lat, distances * (1 - 1e-12)).any()
    assert all(index.query(lon[i], lat[i], max_distance=distances[i]).indices.item() == 0 for i in range(100))


def spoil(name, lon, lat, random):
    if name == "holes":
        lon[random.random(lon.shape) < 0.3] = lon[:70, :140] = lon[100:110] = np.nan
    elif name == "strays":
        lon[::3, ::50] = lat[::3, ::50] = 0
    elif name == "shuffled":
        lon[:], lat[:] = (random.permutation(part.ravel()).reshape(part.shape) for part in (lon, lat))
    elif name == "repeated":
        lon[:], lat[:] = np.resize(lon[:4], lon.shape), np.resize(lat[:4], lat.shape)


@pytest.mark.parametrize("name", ["smooth", "holes", "strays", "shuffled", "repeated"])
def test_the_tree_of_an_image_is_as_good_as_that_of_its_pixels(name, random):
    lon, lat = np.meshgrid(np.linspace(20, 26, 301), np.linspace(50, 52, 203))
    spoil(name, lon, lat, random)
    asked = random.uniform(20, 26, 500), random.uniform(50, 52, 500)
    with nearmost.limits(threads=1), nearmost.explain() as calls:  # many threads would make brute force the faster
        found, expected = (
            geo.Index(lon.reshape(shape), lat.reshape(shape), device="cpu").query(*asked, k=3)
            for shape in (lon.shape, -1)
        )
    np.testing.assert_array_equal(found, expected)
    assert calls[0]["method"] == "tree"
    assert calls[0]["candidates"] < 2 * calls[1]["candidates"]
