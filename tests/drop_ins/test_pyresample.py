"""nearmost.pyresample beside the original, and on its published values."""

import inspect
import warnings

import numpy as np
import pytest

from nearmost import geo
from tests.chunks.watching import nothing_is_computed
from tests.conftest import need
from tests.geo import swaths

pyresample = need("pyresample")
xarray = need("xarray")
need("dask")
ours, theirs = need("nearmost.pyresample"), need("pyresample.kd_tree")
Swath, Area = pyresample.SwathDefinition, pyresample.AreaDefinition

pytestmark = pytest.mark.filterwarnings("ignore:Possible more than", "ignore:Searching for", "ignore::RuntimeWarning")

FUNCTIONS = [
    "resample_nearest",
    "resample_gauss",
    "resample_custom",
    "get_neighbour_info",
    "get_sample_from_neighbour_info",
    "XArrayResamplerNN",
]
AREA_D = Area(
    *("areaD",) * 3,
    "+proj=stere +a=6378144 +b=6356759 +lat_0=50 +lat_ts=50 +lon_0=8",
    800,
    800,
    (-1370912.72, -909968.64, 1029087.28, 1490031.36),
)
POLAR = Area(*("polar",) * 3, "EPSG:3995", 30, 24, (-3e6, -2.5e6, 2e6, 2e6))


@pytest.fixture
def source():
    lon, lat = swaths.over_the_pole()
    lon[3, 5:20] = np.nan
    return Swath(lon, lat)


def assert_alike(found, expected, tolerance=1e-7):
    if isinstance(expected, tuple):
        for pair in zip(found, expected, strict=True):
            assert_alike(*pair, tolerance)
        return
    assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_allclose(np.ma.filled(found, 0), np.ma.filled(expected, 0), rtol=tolerance)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signatures(name):
    def parameters(module):
        listed = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.default) for each in listed if each.kind != each.KEYWORD_ONLY]

    assert parameters(ours) == parameters(theirs)


def _image(random, source, channels, masked, dtype=float):
    data = (random.random((*source.shape, *channels)) * 100).astype(dtype)
    return np.ma.array(data, mask=random.random(data.shape) < 0.1) if masked else data


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("fill_value", [0, 7, None])
class TestSameResults:
    @pytest.mark.parametrize("dtype", ["uint8", "float32"])
    def test_nearest(self, source, random, channels, masked, fill_value, dtype):
        data = _image(random, source, channels, masked, dtype)
        expected = theirs.resample_nearest(source, data, POLAR, 9e4, fill_value=fill_value, reduce_data=False)
        assert_alike(ours.resample_nearest(source, data, POLAR, 9e4, fill_value=fill_value), expected)
        info = ours.get_neighbour_info(source, POLAR, 9e4, 1)
        flat = data.reshape(-1, *channels)
        assert_alike(
            ours.get_sample_from_neighbour_info("nn", POLAR.shape, flat, *info[:3], fill_value=fill_value), expected
        )

    @pytest.mark.parametrize("with_uncert", [False, True])
    def test_weighted(self, source, random, channels, masked, fill_value, with_uncert):
        data = _image(random, source, channels, masked)
        options = {"neighbours": 5, "fill_value": fill_value, "with_uncert": with_uncert, "reduce_data": False}
        functions = [lambda r: 1, lambda r: 1 - r / 2e5, lambda r: 1 / r] if channels else lambda r: 1 - r / 2e5
        for name, weights in [("resample_gauss", [1e5, 2e5, 3e5] if channels else 1e5), ("resample_custom", functions)]:
            found, expected = (
                getattr(module, name)(source, data, POLAR, 2e5, weights, **options) for module in (ours, theirs)
            )
            assert_alike(found, expected)


@pytest.mark.parametrize("neighbours", [1, 4])
def test_neighbour_info(source, device, neighbours):
    lon, lat = POLAR.get_lonlats()
    lat[:2] = np.nan
    arguments = source, Swath(lon, lat), 1.5e5, neighbours
    assert_alike(ours.get_neighbour_info(*arguments, device=device), theirs.get_neighbour_info(*arguments))


@pytest.mark.parametrize("geolocation", ["float32", "float64"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8", "int32"])
@pytest.mark.parametrize(("channels", "masked"), [((), False), ((), True), ((1,), False)])
def test_types_of_weighted_means(random, geolocation, dtype, channels, masked):
    # Far enough apart that pyresample's float32 search has the same neighbours.
    source, target = (Swath(*(20 * random.random((2, *shape))).astype(geolocation)) for shape in [(4, 5), (3, 3)])
    data = _image(random, source, channels, masked, dtype)
    for name, weight in [
        ("resample_gauss", 1e6),
        ("resample_custom", lambda r: 1 / r),
        ("resample_custom", lambda r: 1.0),
    ]:
        found, expected = (
            getattr(module, name)(source, data, target, 2e6, [weight] if channels else weight, 3, with_uncert=True)
            for module in (ours, theirs)
        )
        assert_alike(found, expected, 1e-3 if geolocation == "float32" else 1e-7)
    assert_alike(*(each.get_neighbour_info(source, target, 2e6, 3) for each in (ours, theirs)), 1e-4)


@pytest.mark.parametrize(("neighbours", "radius", "count"), [(8, 1e6, 1), (2, 1e6, 1), (3, 1e5, 0), (1, 1e6, 0)])
def test_warnings_of_too_few_and_too_many_neighbours(neighbours, radius, count):
    source, target = Swath(np.arange(3.0), np.zeros(3)), Swath(np.zeros(1), np.zeros(1))

    def warned(function, *arguments):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            function(*arguments, neighbours)
        return [(each.category, str(each.message)) for each in caught], {each.filename for each in caught}

    for name, arguments in [
        ("resample_gauss", (source, np.ones(3, np.float32), target, radius, 1e5)),
        ("resample_custom", (source, np.ones(3, np.float32), target, radius, lambda r: 1 / (1 + r))),
        ("get_neighbour_info", (source, target, radius)),
    ]:
        (found, files), (expected, _) = (warned(getattr(module, name), *arguments) for module in (ours, theirs))
        assert found == expected
        assert len(found) == count
        assert files <= {__file__}


@pytest.mark.parametrize(
    ("dtype", "fill_value"), [("datetime64[s]", np.datetime64("NaT", "s")), ("U2", "--"), (object, 0)]
)
def test_nearest_of_dates_and_text(source, random, dtype, fill_value):
    data = _image(random, source, (), False, int).astype(dtype)
    found, expected = (each.resample_nearest(source, data, POLAR, 9e4, 0, fill_value, False) for each in (ours, theirs))
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("on_area", [False, True])
@pytest.mark.parametrize(("name", "sigmas"), [("resample_nearest", ()), ("resample_gauss", (1e5,))])
def test_a_data_array_is_laid_on_the_source_by_its_labels(random, on_area, name, sigmas):
    square = Area(*("square",) * 3, "EPSG:3995", 9, 9, (-1e6, -1e6, 1e6, 1e6))
    labels = {"y": square.projection_y_coords, "x": square.projection_x_coords, "band": [1, 2]}
    lon, lat = (xarray.DataArray(part, {dim: labels[dim] for dim in "yx"}) for part in square.get_lonlats())
    source, data = square if on_area else Swath(lon, lat.T), xarray.DataArray(random.random((9, 9, 2)), labels)

    def resample(source, data):
        return getattr(ours, name)(source, data, POLAR, 3e5, *sigmas)

    expected = resample(Swath(lon.values, lat.values), data.values)
    unnamed, listed = xarray.DataArray(data.values), xarray.DataArray(data.values.reshape(81, 2))
    for variant in (data, data.transpose("band", "x", "y"), data.sortby("y"), data.chunk(), unnamed, listed):
        assert_alike(resample(source, variant), expected)
    for variant in (data[..., 0].T, data[..., 0].expand_dims("time")):
        assert_alike(resample(source, variant), expected[..., 0])
    assert_alike(resample(Swath(lon.values.ravel(), lat.values.ravel()), data), expected)
    with pytest.raises(ValueError, match="not the labels"):
        resample(source, data.assign_coords(x=data.x + 1e6))


def test_the_resampler_warns_of_numpy_data():
    resampler, data = ours.NearestResampler(POLAR, POLAR), np.ones(POLAR.shape)
    with pytest.warns(need("pyresample.utils.errors").PerformanceWarning, match="converted to Dask"):
        assert_alike(resampler.resample(data), data)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        resampler.resample(need("dask.array").from_array(data))


def test_odd_fill_values(source, random):
    data = _image(random, source, (2,), False, "int16")
    assert_alike(*(each.resample_nearest(source, data, POLAR, 9e4, 0, [1, 2], False) for each in (ours, theirs)))
    with pytest.raises(ValueError, match="NaN"):
        ours.resample_nearest(source, data, POLAR, 9e4, fill_value=np.nan)


@pytest.mark.parametrize("dtype", [">f4", "complex64"])
@pytest.mark.parametrize("masked", [False, True])
def test_nearest_keeps_no_neighbours_and_the_values_under_a_mask(source, random, monkeypatch, masked, dtype):
    data = _image(random, source, (2,), masked, dtype)
    plain = ours.resample_nearest(source, np.ma.getdata(data), POLAR, 9e4, fill_value=np.nan)
    monkeypatch.delattr(geo, "Resampler")
    image, found = ours.resample_nearest(source, data, POLAR, 9e4, fill_value=None), ~np.isnan(plain)
    assert image.dtype == plain.dtype
    np.testing.assert_array_equal(image.data[found], plain[found])
    assert image.mask[~found].all()
    assert image.mask[found].any() == masked


@pytest.mark.parametrize("geolocation", ["float32", "float64"])
@pytest.mark.parametrize(("channels", "sigmas"), [((), 1e5), ((), -9e3), ((3,), [2e5, 4e3, 2e5]), ((2,), 5e4)])
@pytest.mark.parametrize("masked", [False, True])
def test_the_gaussian_mean_is_that_of_its_weight_function(source, random, geolocation, channels, sigmas, masked):
    """With the narrow bells, many weights vanish, and their pixels then neither fill a target nor mask it."""
    source = Swath(source.lons.astype(geolocation), source.lats.astype(geolocation))
    data = _image(random, source, channels, masked, "float32")
    np.ma.getdata(data)[10, 10] = np.nan
    bells = [
        lambda r, sigma=sigma: np.exp(-np.square(r / sigma)) for sigma in np.resize(sigmas, channels or 1).tolist()
    ]
    found = ours.resample_gauss(source, data, POLAR, 3e5, sigmas, fill_value=None)
    expected = ours.resample_custom(source, data, POLAR, 3e5, bells, fill_value=None)
    np.testing.assert_array_equal(found.mask, expected.mask)
    # A weight that is subnormal has too few digits to compare.
    nearest = geo.Resampler(source, POLAR, 3e5).distances / np.abs(sigmas)
    is_faint = (nearest**2 > -np.log(np.finfo(geolocation).tiny) - 30).reshape(*POLAR.shape, -1)
    is_faint = np.broadcast_to(is_faint if channels else is_faint[..., 0], found.shape)
    assert_alike(found[~is_faint], expected[~is_faint], 1e-4 if geolocation == "float32" else 1e-12)


def test_a_mask_where_there_is_no_position_masks_nothing(source, random):
    data = np.ma.masked_where(np.isnan(source.lons), _image(random, source, (), False))
    assert_alike(*(each.resample_gauss(source, data, POLAR, 2e5, 1e5, reduce_data=False) for each in (ours, theirs)))


def test_neighbour_info_of_areas_with_pixels_off_the_globe():
    disc = Area(*("disc",) * 3, "+proj=geos +h=35785831 +lon_0=9", 21, 20, (-5.6e6, -5.5e6, 5.5e6, 5.7e6))
    globe = Area(*("globe",) * 3, "+proj=ortho +lat_0=30", 15, 16, (-7e6, -7e6, 7e6, 7e6))
    assert_alike(*(each.get_neighbour_info(disc, globe, 9e5, 3, reduce_data=False) for each in (ours, theirs)))


@pytest.mark.parametrize("masked", [False, True])
def test_the_xarray_resampler(source, random, masked):
    def labelled(array):
        return xarray.DataArray(array, dims=("line", "sample", "bands")[: array.ndim], attrs={"units": "K"}).chunk(32)

    swath, data = Swath(labelled(source.lons), labelled(source.lats)), labelled(_image(random, source, (2,), False))
    own, original = (each.XArrayResamplerNN(swath, POLAR, 9e4) for each in (ours, theirs))
    with pytest.raises(RuntimeError, match="call get_neighbour_info"):
        own.get_sample_from_neighbour_info(data)
    with nothing_is_computed():
        found, expected = (each.get_neighbour_info(data[..., 0] < 30 if masked else None) for each in (own, original))
        image = own.get_sample_from_neighbour_info(data)
    assert_alike(*(need("dask").compute(*info[:3]) for info in (found, expected)))
    wanted = original.get_sample_from_neighbour_info(data).compute().rename(None)
    xarray.testing.assert_identical(image, wanted)
    own.index_array = original.index_array[::-1]  # as a cache sets it
    assert_alike(own.get_sample_from_neighbour_info(data).values, wanted.values[::-1])


def test_a_weight_function_that_has_no_hash(source, random):
    data, line = _image(random, source, (), False), np.poly1d([-5e-6, 1])
    expected = theirs.resample_custom(source, data, POLAR, 1e5, lambda r: line(r), reduce_data=False)
    assert_alike(ours.resample_custom(source, data, POLAR, 1e5, line), expected)


def test_a_source_with_no_position():
    lost = Swath(np.full(4, np.nan), np.zeros(4))
    assert (ours.resample_gauss(lost, np.ones(4), POLAR, 1e4, 1e4, fill_value=3) == 3).all()
    assert ours.resample_nearest(lost, np.ones(4), POLAR, 1e4, fill_value=None).mask.all()


def test_published_nearest_sums(device):
    y, x = np.mgrid[:50, :10].astype(float)
    assert ours.resample_nearest(Swath(3 + x, 75 - y), (y * x).ravel(), AREA_D, 50000, device=device).sum() == 15874591
    steps = np.arange(500)
    track = Swath(3 + steps / 100, 75 - steps / 10)
    assert (
        ours.resample_nearest(AREA_D, np.prod(np.mgrid[:800, :800], 0, float), track, 50000, device=device).sum()
        == 35821299
    )


def test_the_xarray_resamplers_published_sum():
    coarse = Area(
        *("coarse",) * 3, "+proj=stere +a=6378144 +b=6356759 +lat_0=52 +lat_ts=52 +lon_0=5", 50, 10, AREA_D.area_extent
    )
    resampler = ours.XArrayResamplerNN(coarse, AREA_D, 50000)
    resampler.get_neighbour_info()
    data = xarray.DataArray(np.prod(np.mgrid[:50, :10], 0, float).reshape(10, 50), dims=("y", "x"))
    assert resampler.get_sample_from_neighbour_info(data).sum() == 27706753
    with pytest.raises(ValueError, match="do not match the source's shape"):
        resampler.get_sample_from_neighbour_info(data.rename(y="x", x="y"))


def _real_swath(data, name):
    if name == "ssmis":
        rows = np.load(data / "swaths/ssmis_swath.npz")["data"].astype(float)
        return tuple(rows[(rows > -1e9).all(axis=1)].T)
    need("netCDF4")
    path = next((data / "swaths").glob("ascat*" if name == "ascat" else "SS_AMSR2*"))
    with xarray.open_dataset(path, decode_timedelta=False) as file:
        return tuple(file[part].values.astype(float).ravel() for part in ("lon", "lat", "wind_speed"))


def test_published_gaussian_sum(data, device):
    lon, lat, values = _real_swath(data, "ssmis")
    swath = Swath(lon, lat)
    assert round(ours.resample_gauss(swath, values, swath, 70000, 56500, device=device).sum() / 100) == 668848
    assert round(geo.resample(swath, values, swath, 70000, k=8, sigma=56500, device=device).sum() / 100) == 668848


@pytest.mark.parametrize("area_id", ["ease_sh", "pc_world"])
@pytest.mark.parametrize("name", ["ssmis", "ascat", "amsr2"])
def test_same_pixels_on_real_swaths(data, device, name, area_id):
    lon, lat, _ = _real_swath(data, name)
    area = pyresample.load_area(data / "swaths/areas.yaml", area_id)
    numbers = np.arange(len(lon))
    found = ours.resample_nearest(Swath(lon, lat), numbers, area, 20000, fill_value=-1, device=device)
    # pyresample drops longitudes past 180.
    wrapped = Swath(np.where(lon > 180, lon - 360, lon), lat)
    expected = theirs.resample_nearest(wrapped, numbers, area, 20000, fill_value=-1, reduce_data=False)
    np.testing.assert_array_equal(found >= 0, expected >= 0)
    assert (found >= 0).sum() > 5000
    differ = found != expected
    targets = geo.unit_vectors(*area.get_lonlats())[differ]
    own, other = (
        np.linalg.norm(geo.unit_vectors(lon[each], lat[each]) - targets, axis=1)
        for each in (found[differ], expected[differ])
    )
    np.testing.assert_allclose(own, other, rtol=0, atol=1e-15)
