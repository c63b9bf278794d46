"""nearmost.xarray."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearmost
from nearmost import geo
from tests.conftest import need
from tests.geo import labelled, swaths
from tests.geo.swaths import assert_image

xarray, front, pandas = need("xarray"), need("nearmost.xarray"), need("pandas")

SOURCE = LON, LAT = swaths.over_the_pole()
DIMS, RADIUS = ("scan", "pixel"), 120e3
GRID = geo.Grid("EPSG:3995", (-3e6, -2e6, 2e6, 2e6), (20, 25))
VALUES = np.random.default_rng(0).random((2, *LON.shape), np.float32)
FLAGS = (VALUES[0] * 4).astype("u1")
TIMES = np.datetime64("2020-01-01", "ns") + np.arange(len(LON)) * np.timedelta64(10**9 + 1, "ns")
TIMES[20] = np.datetime64("NaT", "ns")


def _dataset():
    return xarray.Dataset(
        {
            "t": (("band", *DIMS), VALUES, {"units": "K"}),
            "flag": (DIMS[::-1], FLAGS.T, {"flag_values": [0, 1, 2, 3], "_FillValue": 9}),
            "time": ("scan", TIMES),
            "wavelength": ("band", [3.7, 11.0]),
            "corners": ((*DIMS, "vertex"), np.zeros((*LON.shape, 4))),
        },
        {"lon": (DIMS, LON, {"bounds": "corners"}), "lat": (DIMS, LAT), "band": ["a", "b"], "orbit": 7},
        {"title": "A swath"},
    )


def _scan_times(target):
    scans = geo.resample(SOURCE, np.indices(LON.shape)[0], target, RADIUS, fill_value=20)
    return TIMES[scans]


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "bilinear"}, {"method": "inverse_distance", "k": 4}, {"sigma": 5e4, "k": 3, "skip_missing": True}],
)
def test_every_variable_is_resampled_in_its_own_way(options):
    result = front.resample(_dataset(), GRID, RADIUS, **options)
    assert (list(result), set(result.coords)) == (
        ["t", "flag", "time", "wavelength"],
        {"band", "orbit", "x", "y", "spatial_ref"},
    )
    assert (result.title, result.t.dims, result.t.units, result.flag.attrs["_FillValue"]) == (
        "A swath",
        ("band", "y", "x"),
        "K",
        9,
    )
    assert_image(result.t.values, geo.resample(SOURCE, VALUES, GRID, RADIUS, **options))
    assert_image(result.flag.values, geo.resample(SOURCE, FLAGS, GRID, RADIUS, fill_value=9))
    if "skip_missing" not in options:
        assert_array_equal(result.time, _scan_times(GRID))


@pytest.mark.parametrize(
    "options",
    [
        {"radius": RADIUS, "method": "bilinear"},
        {"radius": RADIUS, "sigma": 5e4, "skip_missing": True},
        {"method": "max"},
    ],
)
def test_it_is_lazy_if_its_input_is(options):
    def refuse(*_, **__):
        raise AssertionError("something was computed")

    with need("dask").config.set(scheduler=refuse):
        lazy = front.resample(_dataset().chunk(scan=25), GRID, **options)
    assert all(lazy[name].chunks for name in ("t", "flag", "time"))
    xarray.testing.assert_identical(lazy.compute(scheduler="synchronous"), front.resample(_dataset(), GRID, **options))


def test_a_data_array_keeps_its_name_and_its_times():
    data = _dataset().set_coords("time").t.transpose("scan", "band", "pixel")
    result = front.resample(data, GRID, RADIUS, fill_value=-1)
    assert (result.name, result.dims, result.band.values.tolist()) == ("t", ("y", "x", "band"), ["a", "b"])
    assert_image(result.transpose("band", ...).values, geo.resample(SOURCE, VALUES, GRID, RADIUS, fill_value=-1))
    assert_array_equal(result.time, _scan_times(GRID))
    assert front.resample(data, GRID).count() >= front.resample(data, GRID, method="bilinear").count() > 300


def test_statistics():
    with pytest.warns(UserWarning, match="left out, since flags or times have no mean: flag"):
        mean = front.resample(_dataset(), GRID, method="mean")
    assert_image(mean.t.values, geo.aggregate(SOURCE, VALUES, GRID))
    first, last = (front.resample(_dataset(), GRID, method=how).time for how in ("min", "max"))
    margin = np.timedelta64(1, "us")
    assert ((first - margin <= mean.time) & (mean.time <= last + margin)).sum() == mean.time.count() > 100
    count = front.resample(_dataset().set_coords("time").t, GRID, method="count")
    assert (count.dtype, count.units, "time" in count.coords) == (np.int64, "1", False)
    template = xarray.Dataset(coords={"lat": np.arange(62.5, 90, 5), "lon": np.arange(15.0, 360, 30)})
    expected = geo.aggregate(SOURCE, VALUES, geo.Grid(4326, (0, 60, 360, 90), (6, 12)))
    assert_image(front.resample(_dataset().t, template, method="mean").values, expected[:, ::-1])


@pytest.mark.parametrize("kind", ["dataset", "pair", "frame", "series"])
def test_stations_keep_their_labels(kind):
    frame = pandas.DataFrame(
        {"lon": [0.0, 170, 0], "lat": [89.0, 88, 0]}, pandas.Index(["a", "b", "c"], name="station")
    )
    stations = frame.to_xarray().assign_coords(time=("station", TIMES[:3]))
    target = {
        "dataset": stations,
        "pair": (stations.lon, stations.lat),
        "frame": frame,
        "series": (frame.lon, frame.lat),
    }
    result, pair = front.resample(_dataset(), target[kind], RADIUS), (frame.lon.values, frame.lat.values)
    assert result[result.t.dims[-1]].values.tolist() == ["a", "b", "c"]
    assert_array_equal(result.lon, frame.lon)
    assert_image(result.t.values, geo.resample(SOURCE, VALUES, pair, RADIUS))
    assert_array_equal(result["time_source" if kind in ("dataset", "pair") else "time"], _scan_times(pair))


@pytest.mark.parametrize("grid", [GRID, geo.Grid(4326, (-180, 60, 180, 90), (6, 36))])
def test_rioxarray_and_gdal_read_the_grid(tmp_path, grid):
    need("rioxarray")
    result = front.resample(_dataset(), grid, RADIUS)
    for image in (result, result.t, result.t - 273):
        assert (image.rio.crs.to_epsg(), image.rio.bounds()) == (grid.crs.to_epsg(), grid.extent)
    result.to_netcdf(tmp_path / "out.nc")
    with need("rasterio").open(f"netcdf:{tmp_path}/out.nc:t") as file:
        assert (file.crs.to_epsg(), tuple(file.bounds)) == (grid.crs.to_epsg(), grid.extent)
        assert_array_equal(file.read(), result.t)
    assert_array_equal(front.resample(result, result).t, result.t)


def test_variables_on_other_pixels():
    still = labelled.wrf()
    rows, columns = still.v.dims[1:]
    staggered = still.isel({columns: slice(1, None)}).rename(
        {columns: "stag", "v": "u", "XLONG": "XLONG_U", "XLAT": "XLAT_U"}
    )
    both = still.merge(staggered).assign(
        lost=((rows, "other"), np.ones((still.sizes[rows], 2))), name=still.v.astype(str)
    )
    with pytest.warns(UserWarning, match="left out") as caught:
        result = front.resample(both, labelled.GRID, 30e3)
    assert [str(each.message).rpartition(": ")[2] for each in caught] == ["lost", "name"]
    assert_array_equal(result.v, still.v)
    assert_array_equal(result.u, still.v.where(np.arange(still.sizes[columns]) > 0))
    moving = labelled.wrf(1).assign_coords(Time=TIMES[:3]).assign(height=((rows, columns), still.v[0].values))
    result = front.resample(moving, labelled.GRID, 30e3)
    assert_array_equal(result.v, labelled.moved_values())
    assert_array_equal(result.Time, TIMES[:3])
    assert_array_equal(result.height[0], still.v[0])


@pytest.mark.parametrize("pattern", ["ascat*", "SS_AMSR2*"])
def test_a_real_file_survives_being_written(data, tmp_path, pattern):
    source = xarray.load_dataset(next((data / "swaths").glob(pattern)), decode_timedelta=False)
    result = front.resample(source, geo.Grid("EPSG:3031", (-5e6, -5e6, 5e6, 5e6), (100, 100)))
    assert list(result) == list(source)
    result.to_netcdf(tmp_path / "out.nc")
    with need("netCDF4").Dataset(tmp_path / "out.nc") as file:
        assert file["wind_speed"][:].count() == result.wind_speed.count() > 200


@pytest.mark.parametrize(
    ("make", "options", "error", "words"),
    [
        (lambda: VALUES, {}, TypeError, "must be a DataArray or a Dataset"),
        (lambda: _dataset().drop_vars("lon"), {}, ValueError, "longitude of the source was not found"),
        (_dataset, {"method": "mean", "radius": 1}, ValueError, "radius does not go with mean"),
        (_dataset, {"method": "median"}, ValueError, "method must be"),
        (_dataset, {"fill_value": {"u": 0}}, ValueError, "fill_value names u"),
        (lambda: _dataset().flag, {"method": "mean"}, ValueError, "flag cannot be resampled"),
    ],
)
def test_bad_arguments(make, options, error, words):
    with pytest.raises(error, match=words):
        front.resample(make(), GRID, **options)


def _indexed(adapter, names=("lon", "lat"), **options):
    if not hasattr(xarray.indexes, "NDPointIndex"):
        pytest.skip("this xarray has no NDPointIndex")
    data = _dataset().t.assign_coords(lon=(DIMS, np.where(FLAGS == 0, np.nan, LON)))
    return data.set_xindex(names, xarray.indexes.NDPointIndex, tree_adapter_cls=adapter, **options)


def test_tree_adapters(random):
    lon, lat = random.uniform(-180, 180, 50), random.uniform(70, 90, 50)
    labels = {"lon": xarray.Variable("point", lon), "lat": xarray.Variable("point", lat)}
    flat = np.where(FLAGS == 0, np.inf, np.hypot(LON - lon[:, None, None], LAT - lat[:, None, None])).reshape(50, -1)
    expected = {
        front.TreeAdapter: VALUES.reshape(2, -1)[:, flat.argmin(axis=1)],
        front.GeoTreeAdapter: swaths.nearest(SOURCE, VALUES, (lon, lat), np.inf, mask=FLAGS == 0),
    }
    for adapter, values in expected.items():
        data = _indexed(adapter)
        assert_array_equal(pickle.loads(pickle.dumps(data.copy())).sel(labels, method="nearest"), values)
        assert_array_equal(data - _indexed(adapter), 0 * VALUES)
    with pytest.raises(KeyError, match=r"1 of 1 labels have no point within 1000, the first being \(0.0, 1.0\)"):
        _indexed(front.GeoTreeAdapter, max_distance=1000).sel(lon=0.0, lat=1.0, method="nearest")
    with pytest.raises(ValueError, match="name the longitude first"):
        _indexed(front.GeoTreeAdapter, ("lat", "lon"))


@pytest.mark.parametrize("options", [{}, {"method": "mean"}])
def test_packed_positions_are_unpacked(options):
    packed = _dataset()[["t"]]
    for name in ("lon", "lat"):
        counts = (packed[name] * 1e5).round().fillna(-(2**31)).astype("i4")
        packed.coords[name] = counts.assign_attrs(scale_factor=1e-5, _FillValue=np.int32(-(2**31)))
    expected = front.resample(xarray.decode_cf(packed), GRID, **options).t
    assert expected.count() > 100
    for each in (packed, packed.chunk()):
        assert_array_equal(front.resample(each, GRID, **options).t, expected)


def test_a_granule_with_no_longitudes_keeps_its_shape():
    lon, lat = np.meshgrid([np.nan] * 3, [80, 81])
    data = xarray.DataArray(lat, {"lon": (("a", "b"), lon), "lat": (("a", "b"), lat)}, ("a", "b"))
    assert_array_equal(front.resample(data, GRID, method="count"), np.zeros(GRID.shape))
    with pytest.raises(ValueError, match="has no pixels"):
        front.resample(data[:0], GRID)


@pytest.mark.parametrize("method", ["bilinear", "max"])
def test_progress_runs_once_over_all_the_variables(method):
    reports = []
    with nearmost.progress(lambda *report: reports.append(report)):
        front.resample(_dataset(), GRID, method=method)
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert {total for _, total in reports} == {reports[-1][0]}
