"""Inverse-distance and bilinear resampling."""

import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import nearmost
from nearmost import geo
from nearmost.cli.synthetic import swath
from nearmost.geo._culling import CORNER_MARGIN, cull_round_corners
from nearmost.geo._geometry import geometry
from tests.conftest import ROOT, need
from tests.geo import oracles, swaths
from tests.geo.swaths import assert_image

SOURCE, TARGET, RADIUS = swaths.over_the_pole(), swaths.polar_mesh(), 120e3
SHAPE = SOURCE[0].shape
DATA = np.random.default_rng(0).random((2, *SHAPE))
DATA[1, ::7, ::5] = np.nan


@pytest.fixture(scope="module")
def corners():
    return oracles.corner_weights(SOURCE, TARGET, RADIUS)


def _bilinear(source, data, target, radius, **options):
    return geo.resample(source, data, target, radius, method="bilinear", **{"device": "cpu", **options})


def _curvature(metres):
    """The most that the oracles' linear field can be off, in a quadrilateral with this diagonal."""
    return np.linalg.norm(oracles.SLOPE) * (metres / geo.EARTH_RADIUS) ** 2 / 8


@pytest.mark.parametrize("power", [1, 2, 0.3, 7.5])
def test_inverse_distance(power):
    target = tuple(np.append(own[0], other) for own, other in zip(SOURCE, TARGET, strict=True))
    image = geo.resample(SOURCE, DATA, target, RADIUS, k=6, method="inverse_distance", power=power)
    for found, channel in zip(image, DATA, strict=True):
        assert_allclose(found, oracles.inverse_distance(SOURCE, channel, target, RADIUS, 6, power), rtol=1e-13)
    assert_array_equal(image[0, : SHAPE[1]], DATA[0, 0])
    assert_image(geo.Resampler(SOURCE, target, RADIUS, k=6).inverse_distance(DATA, power=power), image)


def test_a_huge_power_gives_the_nearest_value():
    image = geo.resample(SOURCE, DATA[0], TARGET, RADIUS, k=4, method="inverse_distance", power=1e300)
    assert_image(image, swaths.nearest(SOURCE, DATA[0], TARGET, RADIUS))


@pytest.mark.parametrize("skip_missing", [False, True])
def test_bilinear(corners, skip_missing):
    image = _bilinear(SOURCE, DATA, TARGET, RADIUS, skip_missing=skip_missing)
    assert np.isfinite(image[0]).sum() > 700
    for found, channel in zip(image, DATA, strict=True):
        expected = oracles.bilinear(corners, channel, TARGET[0].shape, skip_missing=skip_missing)
        assert_allclose(found, expected, atol=1e-11)
    lost = np.isnan(DATA[1])
    assert_image(_bilinear(SOURCE, DATA[1], TARGET, RADIUS, skip_missing=skip_missing, mask=lost), image[1])
    masked = _bilinear(SOURCE, np.ma.masked_invalid(DATA), TARGET, RADIUS, skip_missing=skip_missing)
    assert_image(masked, np.ma.masked_invalid(image))


def _scans():
    """The end of a scan, where each overlaps the next by half, with targets well inside its outline."""
    lon, lat = (part[:, :700].astype(float) for part in swath(80, 3200, start=60))
    random = np.random.default_rng(0)
    row, column = random.integers(17, 62, 3000), random.integers(2, 697, 3000)
    return (lon, lat), tuple(part[row, column] + random.uniform(-0.004, 0.004, 3000) for part in (lon, lat))


@pytest.mark.parametrize("turn", [np.asarray, np.transpose, np.flipud])
def test_a_bow_tie_leaves_no_hole(turn):
    source, target = _scans()
    source = tuple(map(turn, source))
    image = _bilinear(source, oracles.linear(*source), target, 2000)
    assert abs(image - oracles.linear(*target)).max() < _curvature(4000)


@pytest.mark.parametrize("east", [np.arange(-180, 180, 5), np.arange(0, 361, 5), np.arange(357.5, 0, -5)])
def test_a_global_grid_closes_at_the_date_line_and_the_poles(random, east):
    source = swaths.mesh(east, np.arange(90, -91, -5))
    target = random.uniform(-180, 180, 3000), np.append(random.uniform(-90, 90, 2996), [90, -90, 89.999, -88])
    image = _bilinear(source, oracles.linear(*source), target, 5e5)
    assert abs(image - oracles.linear(*target)).max() < _curvature(8e5)


def test_an_edge_a_gap_and_a_pixel_with_no_position():
    lon, lat = swaths.mesh([0, 1, 2, 9, 10, 11], [2, 1, 0, -1])
    lon[0, 5] = np.nan
    target = [-0.1, 0.5, 2.1, 5, 9.5, 10.6, 10.6], [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 1.2]
    has_value = [False, True, False, False, True, True, False]
    assert (_bilinear((lon, lat), lat, target, 1e5, fill_value=-9) != -9).tolist() == has_value
    assert np.isfinite(_bilinear((lon, lat), lat, target, np.inf)).tolist() == [False, *[True] * 5, False]


def test_a_source_onto_itself_keeps_its_values():
    assert_image(_bilinear(SOURCE, DATA, SOURCE, RADIUS), DATA)
    assert_image(_bilinear(SOURCE, np.ones(SHAPE, "u1"), SOURCE, 0), np.ones(SHAPE, "f4"))
    assert np.isnan(_bilinear(swaths.mesh([], [1]), np.ones((1, 0)), TARGET, RADIUS)).all()


@pytest.mark.parametrize("options", [{"method": "bilinear"}, {"method": "inverse_distance", "k": 5, "power": 1.5}])
def test_the_bits_depend_on_no_device_or_limit(device, options):
    source, target = _scans()
    data = np.random.default_rng(0).random((2, *source[0].shape), np.float32)
    with nearmost.limits(threads=1, memory=100_000):
        expected = geo.resample(source, data, target, 2000, device="cpu", **options)
    assert_image(geo.resample(source, data, target, 2000, device=device, **options), expected)


def test_gpu_arrays(cupy):
    lost = DATA[0] > 0.9
    source, target = (tuple(map(cupy.asarray, pair)) for pair in (SOURCE, TARGET))
    image = geo.resample(source, cupy.asarray(DATA), target, RADIUS, method="bilinear", mask=cupy.asarray(lost))
    assert_image(image.get(), _bilinear(SOURCE, DATA, TARGET, RADIUS, mask=lost))
    resampler = geo.Resampler(source, target, RADIUS, k=3, mask=lost)
    assert_image(resampler.bilinear(cupy.asarray(DATA)).get(), image.get())
    expected = geo.resample(SOURCE, DATA, TARGET, RADIUS, k=3, mask=lost, method="inverse_distance", power=2.5)
    assert_image(resampler.inverse_distance(cupy.asarray(DATA), power=2.5).get(), expected)


def test_grids_on_both_sides(device):
    need("pyproj")
    source = geo.Grid("EPSG:3413", (-2e6, -2e6, 2e6, 2e6), (200, 200))
    target = geo.Grid("EPSG:6931", (-3e5, -2e5, 3e5, 2e5), (30, 40))
    field = oracles.linear(*source.lonlat())
    image = _bilinear(source, field, target, 2e4, device=device)
    assert abs(image - oracles.linear(*target.lonlat())).max() < _curvature(3e4)
    assert_image(pickle.loads(pickle.dumps(geo.Resampler(source, target, 2e4, bilinear=True))).bilinear(field), image)


def test_cropping_the_source_changes_nothing(random):
    need("pyproj")
    assert f"CORNER_WALK_STEPS {CORNER_MARGIN - 2}\n" in (ROOT / "src/math/corners.h").read_text()
    scans, globe = swath(160, 3200, start=60), swaths.mesh(np.arange(0, 360), np.linspace(90, -90, 181))
    cases = [
        (scans, [part[80, 300] for part in scans], 0.05, 2000),
        (globe, (358.9, 20), 1, 1e5),
        (globe, (100, 89), 1, 1e5),
        (geo.Grid("EPSG:3413", (-4e6, -4e6, 4e6, 4e6), (400, 400)), (10, 85), 1, 2e4),
    ]
    for source, centre, spread, radius in cases:
        target = tuple(at + random.uniform(-spread, spread, 300) for at in centre)
        sides = geometry(source, "source"), geometry(target, "target")
        data = random.random(sides[0].shape)
        kept = np.prod(cull_round_corners(*sides, radius, may_crop=True).places.shape)
        assert kept < data.size / 2 or centre[1] == 89
        image = _bilinear(source, data, target, radius)
        assert np.isfinite(image).all()
        assert_image(image, geo.Resampler(source, target, radius).bilinear(data))


def test_a_kept_search_interpolates_after_it_is_stored(tmp_path):
    lost = DATA[0] > 0.9
    expected, resampler = (
        _bilinear(SOURCE, DATA, TARGET, RADIUS, mask=lost),
        geo.Resampler(SOURCE, TARGET, RADIUS, mask=lost, bilinear=True),
    )
    resampler.save(tmp_path / "plan")
    loaded = geo.Resampler.load(tmp_path / "plan")
    for each in (resampler, loaded, pickle.loads(pickle.dumps(loaded))):
        assert_image(each.bilinear(DATA), expected)


def test_stored_quadrilaterals_stay_readable(tmp_path):
    path = ROOT / "tests/stored/resampler-2.npz"
    for each in (geo.Resampler.load(path), pickle.loads((ROOT / "tests/stored/bilinear-5.pickle").read_bytes())):
        assert_allclose(each.bilinear([[0, 4, 9], [0, 4, 9]]), [1, np.nan, np.nan], atol=1e-3)
    with np.load(path) as members:
        np.savez(tmp_path / "plan.npz", **{**members, "corners": np.int32([[6], [0], [0]])})
    with pytest.raises(ValueError, match="its corners are out of range"):
        geo.Resampler.load(tmp_path / "plan.npz")


@pytest.mark.parametrize("view", [np.asarray, np.transpose, lambda part: np.ma.masked_less(part, 0, copy=False)[::-1]])
def test_other_methods_pay_nothing_for_bilinear(tmp_path, view):
    source = tuple(map(np.array, swaths.mesh(np.linspace(0, 9, 200), np.linspace(9, 0, 200))))
    data, target, held = view(source[0] + 1), ([3.3], [4.4]), weakref.ref(source[0])
    first, second = (geo.Resampler(tuple(map(view, source)), target, 1e4) for _ in range(2))
    assert_image(first(data), second(data))
    second.save(tmp_path / "plan.npz")
    with np.load(tmp_path / "plan.npz") as members:
        assert members["nearmost_resampler"] == 1
    assert max(len(pickle.dumps(second)), (tmp_path / "plan.npz").stat().st_size) < 5000
    assert_allclose(first.bilinear(data), [4.3], atol=1e-4)
    del source
    assert held() is None
    assert_allclose(first.bilinear(data), [4.3], atol=1e-4)
    with pytest.raises(ValueError, match=r"has been freed.*bilinear=True"):
        second.bilinear(data)


def test_a_dataset_gives_its_positions_again(tmp_path):
    xarray, _ = need("xarray"), need("netCDF4")
    lon, lat = swaths.mesh(np.linspace(0, 9, 200), np.linspace(9, 0, 200))
    xarray.Dataset({"lon": (("y", "x"), lon), "lat": (("y", "x"), lat)}).to_netcdf(tmp_path / "places.nc")
    with xarray.open_dataset(tmp_path / "places.nc") as dataset:
        resampler = geo.Resampler(dataset, ([3.3], [4.4]), 1e4)
        assert resampler.valid.all()
        assert_allclose(resampler.bilinear(lon), [3.3], atol=1e-4)


def test_a_kept_search_refuses_positions_that_it_has_lost():
    lon = SOURCE[0].copy()
    resampler = geo.Resampler((lon, SOURCE[1]), TARGET, RADIUS)
    lon += 1
    with pytest.raises(ValueError, match="has changed since the search"):
        resampler.bilinear(DATA)
    old = geo.Resampler.load(ROOT / "tests/stored/resampler-1.npz")
    for each in (pickle.loads(pickle.dumps(resampler)), old):
        with pytest.raises(ValueError, match="stored before it had found"):
            each.bilinear(DATA)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "cubic"}, "method must be 'nearest', 'gauss'"),
        ({"method": "gauss"}, "needs sigma"),
        ({"method": "bilinear", "sigma": 1}, "sigma does not go with bilinear"),
        ({"power": 3}, "power goes only with"),
        ({"method": "inverse_distance", "power": 0}, "power must be more than 0"),
        ({"method": "inverse_distance", "power": np.inf}, "power must be finite"),
        ({"method": "bilinear"}, "needs a source of rows and columns"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(ValueError, match=words):
        geo.resample(([0, 1], [0, 1]), [1, 2], TARGET, RADIUS, **options)


def test_warnings():
    with pytest.warns(UserWarning, match="with k=1, inverse distance"):
        geo.resample(SOURCE, DATA, TARGET, RADIUS, method="inverse_distance")
    flags = need("xarray").DataArray((DATA[0] * 4).astype("u1"), attrs={"flag_values": [0, 1, 2, 3]})
    with pytest.warns(UserWarning, match="never averaged"):
        assert_image(_bilinear(SOURCE, flags, TARGET, RADIUS), geo.resample(SOURCE, flags, TARGET, RADIUS))


def test_a_real_orbit_has_no_holes(data):
    lon, lat = np.load(data / "swaths/ssmis_swath.npz")["data"][:, :2].T.reshape(2, 3336, 90)
    lon, lat = lon[30:3300], lat[30:3300]
    vectors = geo.unit_vectors(lon, lat)
    x, y, z = (0.5 * vectors[2:-3, 2:-3] + 0.2 * vectors[3:-2, 2:-3] + 0.3 * vectors[2:-3, 3:-2])[::7].T
    target = np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))
    image = _bilinear((lon, lat), oracles.linear(lon, lat), target, 30e3)
    assert abs(image - oracles.linear(*target)).max() < _curvature(6e4)
