"""Labelled sources, targets and data: names and coordinates are obeyed, or the call is refused."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearmost import geo
from tests.chunks.watching import nothing_is_computed
from tests.conftest import need
from tests.geo import labelled
from tests.geo.labelled import GRID, LAEA, LAT, LON, RADIUS, VALUES, pyproj, shuffled, xarray

lazily = need("nearmost.dask")


def _reloaded(source, data, target, radius):
    return pickle.loads(pickle.dumps(geo.Resampler(source, target, radius, device="cpu")))(data)


def _lazy(*arguments, **options):
    image = lazily.resample(*arguments, device="cpu", **options)
    return image.transpose(..., *[dim for dim in image.dims if dim in ("y", "x", "lat", "lon")]).values


def _plain(*arguments, **options):
    return geo.resample(*arguments, device="cpu", **options)


every_way = pytest.mark.parametrize("resample", [_plain, _reloaded, _lazy])
one_call = pytest.mark.parametrize("resample", [_plain, _lazy])
BANDS = VALUES + 100 * np.arange(6)[:, None, None]  # as many bands as rows
# Its centres lie half way between the source's, so that there are exact ties.
BETWEEN = geo.Grid(4326, (9.5, 50, 15.5, 56), (6, 6))
KINDS = {
    "swath": (labelled.swath, ("scan", "pixel"), GRID, GRID),
    "axes": (labelled.axes, ("lat", "lon"), GRID, BETWEEN),
    "projected": (labelled.projected, ("y", "x"), LAEA, BETWEEN),
}


@every_way
@pytest.mark.parametrize("kind", KINDS)
def test_transposing_flipping_or_renaming_never_changes_the_image(resample, kind, random):
    make, dims, grid, target = KINDS[kind]
    dataset, expected = make(BANDS), _plain(grid, BANDS, target, 9e4)
    assert np.isfinite(expected).mean() > 0.5
    for _ in range(8):
        whole, data = shuffled(dataset, dims, random), shuffled(dataset.v, dims, random)
        assert_array_equal(resample(whole, whole.v, target, 9e4), expected)
        for source in (dataset, grid, *([] if kind == "projected" else [(dataset.lon, dataset.lat), (LON, LAT)])):
            assert_array_equal(resample(source, data, target, 9e4), expected)


@every_way
def test_the_parts_of_a_pair_are_matched_by_name(resample):
    lon, lat, data = (xarray.DataArray(part, dims=("y", "x")) for part in (LON, LAT, VALUES))
    assert_array_equal(resample((lon, lat.T), data.T, GRID, RADIUS), VALUES)
    grid = labelled.axes()
    assert_array_equal(resample(xarray.broadcast(grid.lon, grid.lat), grid.v, GRID, RADIUS), VALUES)
    assert_array_equal(resample(grid, grid.v, (grid.lon, grid.lat), RADIUS), VALUES)
    radians = [np.radians(part).assign_attrs(units="radians") for part in (lon, lat)]
    assert_array_equal(resample(radians, data, GRID, RADIUS), VALUES)


@one_call
def test_variables_and_lists_have_named_dimensions_too(resample):
    swath = labelled.swath()
    source = swath.lon.variable, swath.lat.variable.T
    assert_array_equal(resample(source, swath.v.T, GRID, RADIUS), VALUES)
    call = geo.resample if resample is _plain else lazily.resample
    assert_array_equal(call(source, swath.v.variable.T, GRID, RADIUS), VALUES)
    assert_array_equal(call(source, [swath.v, swath.v.T], GRID, RADIUS), [VALUES, VALUES])
    assert_array_equal(call((list(LON[:2]), list(LAT[:2])), VALUES[:2], GRID, RADIUS)[:2], VALUES[:2])


def test_places_and_masks_are_matched_by_name():
    grid = labelled.axes()
    index = geo.Index(grid.lon, grid.lat, device="cpu")
    assert index.query(15.5, 55.5).indices.tolist() == [5]
    others = (grid.v != 9).T.isel(lon=slice(None, None, -1))
    assert pickle.loads(pickle.dumps(index)).query(15.5, 55.5, mask=others).indices.tolist() == [8]
    assert index.count(None, None, (~others) * 7e4).sum() == 2
    assert_array_equal(geo.unit_vectors(grid.lon, grid.lat), geo.unit_vectors(LON, LAT))
    assert np.nansum(_plain(grid, grid.v, GRID, RADIUS, mask=others)) == 9
    assert_array_equal(lazily.knn((grid.lon, grid.lat), [[15.5, 55.5]], device="cpu").indices, [[5]])
    found = lazily.knn((grid.v * 0 + grid.lon, grid.v * 0 + grid.lat), [[0, 0]], mask=others, device="cpu")
    assert_array_equal(found.indices, [[8]])


@every_way
def test_a_grid_follows_the_coordinates_of_its_data(resample):
    def image(grid, **coordinates):
        return resample(grid, xarray.DataArray(VALUES[::-1], coordinates, ("y", "x")), grid, RADIUS)

    assert_array_equal(image(LAEA, y=LAEA.y[::-1]), VALUES)
    assert_array_equal(image(LAEA, y=("y", LAEA.y[::-1] / 1000, {"units": "km"})), VALUES)
    assert_array_equal(image(LAEA, y=np.arange(6)[::-1]), VALUES)
    assert_array_equal(image(LAEA), VALUES[::-1])
    world = geo.Grid(4326, (-180, -90, 180, 90), (6, 6))
    assert_array_equal(image(world, x=np.arange(30, 360, 60)), np.roll(VALUES[::-1], 3, axis=1))
    with pytest.raises(ValueError, match=r"data has y from .* drop_vars|drop_vars\('y'\)"):
        image(LAEA, y=LAEA.y + 2e5)


@one_call
def test_geolocation_with_a_time_axis(resample):
    still, moving = labelled.wrf(), labelled.wrf(1)
    for dataset, expected in [(still, still.v.values), (moving, labelled.moved_values())]:
        for each in (dataset, dataset.chunk(Time=1), dataset.transpose("west_east", "Time", ...)):
            assert_array_equal(resample((each.XLONG, each.XLAT), each.v, GRID, RADIUS), expected)
        assert_array_equal(resample(dataset, dataset.v, GRID, RADIUS), expected)
    levels = moving.v.expand_dims(level=2, axis=1)
    assert_array_equal(resample(moving, levels, GRID, RADIUS)[:, 1], labelled.moved_values())
    assert np.isnan(resample(moving, moving.v, GRID, RADIUS, mask=moving.v > 200)[2]).all()
    assert_array_equal(resample((still.XLONG[:1], still.XLAT[:1]), still.v, GRID, RADIUS), still.v)
    assert_array_equal(resample(still.isel(Time=[0]), still.v, GRID, RADIUS), still.v)
    assert_array_equal(resample(still.rename(Time="member"), still.v.rename(Time="member"), GRID, RADIUS), still.v)


def test_one_search_serves_steps_only_if_they_stand_still():
    still = labelled.wrf()
    assert_array_equal(_reloaded(still, still.v, GRID, RADIUS), still.v)
    for resampler in (geo.Resampler, lazily.Resampler):
        with pytest.raises(ValueError, match=r"isel\(Time=0\)"):
            resampler(labelled.wrf(1), GRID, RADIUS)
    with pytest.warns(UserWarning, match="only the first step"):
        _plain((still.XLONG.values, still.XLAT.values), still.v.values, GRID, RADIUS)


def test_time_may_count_the_scans_of_a_swath():
    swath = labelled.swath().rename(scan="time")
    assert_array_equal(_plain(swath, swath.v, GRID, RADIUS), VALUES)


ANGLES = np.linspace(-0.05, 0.05, 6)
UNEVEN = LAEA.x + np.arange(6) ** 2 * 1e4
IN_KM = {key: value for key, value in LAEA.crs.to_cf().items() if key != "crs_wkt"}
IN_KM |= {"false_easting": 4321.0, "false_northing": 3210.0}


@pytest.mark.parametrize(
    ("mapping", "x", "y", "units", "crs", "scale"),
    [
        (labelled.GEOSTATIONARY, ANGLES, ANGLES + 0.04, "rad", "+proj=geos +lon_0=-75 +h=35786023 +sweep=x", 35786023),
        (
            labelled.ROTATED,
            ANGLES * 99,
            ANGLES * 80,
            "degrees",
            "+proj=ob_tran +o_proj=longlat +o_lat_p=39.25 +lon_0=18",
            1,
        ),
        (LAEA.crs.to_cf(), UNEVEN, LAEA.y, "m", 3035, 1),
        (IN_KM, LAEA.x / 1000, LAEA.y / 1000, "km", 3035, 1000),
    ],
    ids=["geostationary", "rotated", "uneven", "kilometres"],
)
def test_grid_mappings(mapping, x, y, units, crs, scale):
    dataset, crs = labelled.mapped(mapping, x, y, units), pyproj.CRS(crs)
    places = pyproj.Transformer.from_crs(crs, crs.source_crs, always_xy=True).transform(
        *np.meshgrid(x * scale, y * scale)
    )
    assert_array_equal(_plain(dataset, dataset.v, places, 1.0), VALUES)
    onto = lazily.resample(places, xarray.DataArray(VALUES, name="v"), dataset, 1.0, device="cpu")
    xarray.testing.assert_identical(onto.compute(), dataset.set_coords("map").v)


def test_a_result_does_not_keep_the_place_of_its_source():
    data = labelled.projected().set_coords("map").v
    image = lazily.resample(data, data, GRID, 9e4)
    assert (set(image.coords), image.attrs) == ({"x", "y"}, {})


def test_lazy_data_is_checked_when_it_is_computed():
    swath = labelled.swath().chunk(scan=3)
    with nothing_is_computed():
        right, flipped = (
            lazily.resample(swath, data, GRID, RADIUS, device="cpu") for data in (swath.v.T, swath.v[::-1])
        )
    assert_array_equal(right, VALUES)
    with pytest.raises(ValueError, match="flipped or transposed against the source"):
        flipped.compute()
    assert_array_equal(_plain(swath, swath.v[::-1], GRID, RADIUS), VALUES)


@every_way
def test_stations_are_matched_by_their_labels(resample, random):
    stacked = labelled.swath().stack(place=("scan", "pixel"))
    times = np.datetime64("2020-01-01", "s") + np.arange(36)
    plain = stacked.reset_index("place", drop=True)
    for stations in (stacked, plain.assign_coords(place=times), plain.assign_coords(place=times.astype(str))):
        data = stations.v[random.permutation(36)]
        assert_array_equal(resample((stations.lon, stations.lat), data, GRID, RADIUS), VALUES)


def test_a_corrected_geolocation_is_not_second_guessed():
    assert_array_equal(_plain((LON + 0.1, LAT - 0.1), labelled.swath().v, GRID, RADIUS), VALUES)
    nadir = xarray.DataArray(VALUES, {"lon": ("scan", LON[:, 0]), "lat": ("scan", LAT[:, 0])}, ("scan", "pixel"))
    assert_array_equal(_plain((LON, LAT), nadir, GRID, RADIUS), VALUES)


@one_call
@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (lambda s, a, p: ([(LON, LAT), (LON + 6, LAT)], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ([[LON, LAT], [LON + 6, LAT]], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ([(LON, LAT)] * 3, VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ([s.v, s.v], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ([s.v, s.v.rename("w")], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: (s, s), TypeError, "choose one of its variables: v"),
        (lambda s, a, p: ((LON + 1, LAT), a.v), ValueError, "not the source's"),
        (lambda s, a, p: ((LON, LAT), s.v.roll(pixel=1, roll_coords=True)), ValueError, "not the source's"),
        (lambda s, a, p: ([s, s], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ([GRID, LAEA], VALUES), TypeError, "list of granules"),
        (lambda s, a, p: ("orbit.nc", VALUES), TypeError, "source must be a"),
        (lambda s, a, p: ((s.lat, s.lon), s.v), ValueError, r"give \(lon, lat\)"),
        (lambda s, a, p: ((p.x, p.y), p.v), ValueError, "an axis of a map"),
        (lambda s, a, p: (p.v, p.v), ValueError, "nor its grid mapping map.*give the Dataset"),
        (lambda s, a, p: ((a.lon.values, a.lat.values), a.v), ValueError, "lies on a grid of lat by lon"),
        (lambda s, a, p: ((s.lon, s.lat.rename(scan="line")), s.v), ValueError, "same shape and dimensions"),
        (lambda s, a, p: (s, s.v[:4]), ValueError, "do not match"),
        (lambda s, a, p: (a, a.v.assign_coords(lon=a.lon + 1)), ValueError, "not the labels"),
        (lambda s, a, p: (s, s.v.assign_coords(lon=s.lon + 40)), ValueError, "not the source's"),
        (lambda s, a, p: (a.sortby("lat"), VALUES), TypeError, "must be a DataArray"),
    ],
)
def test_refusals(resample, arguments, error, words):
    with pytest.raises(error, match=words):
        resample(*arguments(labelled.swath(), labelled.axes(), labelled.projected()), GRID, RADIUS)


def test_a_saved_resampler_keeps_the_labels(tmp_path):
    grid = labelled.axes().sortby("lat")
    geo.Resampler(grid, GRID, RADIUS, device="cpu").save(tmp_path / "plan")
    assert_array_equal(geo.Resampler.load(tmp_path / "plan")(grid.v.T), VALUES)


WIDER = geo.Grid(4326, (10, 50, 17, 56), (6, 7))


@pytest.mark.parametrize(
    ("dtype", "declared", "options", "fill"),
    [
        ("i2", 8, {}, 8),
        ("i2", 8, {"fill_value": -1}, -1),
        ("i2", 8, {"k": 2, "sigma": 1e3}, np.nan),
        ("f4", 8.0, {}, np.nan),
        ("f4", None, {"fill_value": -9}, -9),
        ("u1", None, {}, 255),
        ("u1", np.int8(-2), {}, 254),
    ],
)
def test_a_result_states_its_fill(dtype, declared, options, fill):
    data = labelled.swath(VALUES.astype(dtype)).v.assign_attrs({} if declared is None else {"_FillValue": declared})
    expected = np.c_[np.where(np.equal(VALUES, declared), fill, VALUES), np.full(6, fill)]
    image = lazily.resample(data, data, WIDER, RADIUS, device="cpu", **options)
    assert_array_equal(image.attrs["_FillValue"], fill)
    assert_array_equal(image, expected)
    out = np.empty(image.shape, image.dtype)
    assert_array_equal(_plain(data, data, WIDER, RADIUS, out=out, **options), expected)
    assert_array_equal(out, expected)


@one_call
def test_a_stated_fill_is_skipped_and_flags_are_never_averaged(resample):
    data = labelled.swath(VALUES.astype("i2")).v
    assert resample(data, data.assign_attrs(_FillValue=1), GRID, 7e4, skip_missing=True)[0, 0] == 2
    with pytest.warns(UserWarning, match="never averaged"):
        image = resample(data, data.assign_attrs(flag_masks=[1, 2, 4]), GRID, 2e5, k=4, sigma=1e5)
    assert (image.dtype, image.tolist()) == ("i2", VALUES.tolist())


def test_sigma_with_one_neighbour_is_warned_of():
    for module in (geo, lazily):
        with pytest.warns(UserWarning, match="such as k=8") as caught:
            module.resample(GRID, VALUES, GRID, RADIUS, sigma=1e4, device="cpu")
        assert caught[0].filename == __file__
        with pytest.warns(UserWarning, match="such as k=8"):
            module.Resampler(GRID, GRID, RADIUS, device="cpu").gauss(VALUES, 1e4)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            module.resample(GRID, VALUES, GRID, RADIUS, k=2, sigma=1e4, device="cpu")


@pytest.mark.parametrize("resample", [_plain, _reloaded])
def test_pandas_data_follows_its_labels(resample):
    pandas = need("pandas")
    table = pandas.DataFrame({"lon": LON.ravel(), "lat": LAT.ravel(), "v": VALUES.ravel()})
    assert_array_equal(resample((table.lon, table.lat), table.v[::-1], GRID, RADIUS), VALUES)
    assert_array_equal(resample((table.lon, table.lat), [table.v[::-1], table.v], GRID, RADIUS), [VALUES] * 2)
    assert_array_equal(resample(GRID, table.pivot(index="lon", columns="lat", values="v"), GRID, RADIUS), VALUES)
