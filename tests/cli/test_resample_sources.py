"""`nearmost resample` on the sorts of file that models, satellites and the command itself write."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearmost.cli import main
from tests.conftest import need
from tests.geo import labelled
from tests.geo.labelled import EAST, GRID, LAT, LON, NORTH, VALUES, pyproj, xarray

netcdf, h5py = need("netCDF4"), need("h5py")
ONTO = "--crs EPSG:4326 --resolution 1 --extent 10 50 16 56 --radius 30000"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Resamples the variable v of a Dataset or a file. Gives the result, or None, and the messages."""
    monkeypatch.chdir(tmp_path)

    def resample(source, arguments=ONTO, *, status=0, name="v"):
        if not isinstance(source, str | Path):
            source.to_netcdf("in.nc")
            source = "in.nc"
        assert (
            main(["resample", str(source), "--var", name, "-o", "out.nc", "--device", "cpu", *arguments.split()])
            == status
        )
        return None if status else xarray.load_dataset("out.nc", decode_times=False)[name], capsys.readouterr().err

    return resample


def _hdf5(**arrays):
    with h5py.File("in.h5", "w") as file:
        file.update(arrays)
    return "in.h5"


@pytest.mark.parametrize(
    ("make", "dims"),
    [(labelled.swath, ("scan", "pixel")), (labelled.axes, ("lat", "lon")), (labelled.projected, ("y", "x"))],
)
def test_transposing_flipping_or_renaming_never_changes_the_image(run, random, make, dims):
    onto = "--crs EPSG:3035 --resolution 5e4 --extent 4.3e6 3e6 4.9e6 3.6e6 --radius 8e4"
    expected, _ = run(make(), onto)
    assert len(np.unique(expected)) > 25
    for _ in range(5):
        image, messages = run(labelled.shuffled(make(), dims, random), onto)
        assert_array_equal(image, expected)
        assert "warning" not in messages


def test_steps_of_time_are_kept(run):
    still = labelled.wrf().assign_coords(XTIME=("Time", [0, 60, 120], {"units": "minutes since 2020-01-01"}))
    image, _ = run(still, f"{ONTO} --plan plan")
    assert_array_equal(image, still.v)
    assert (image.dims, image.XTIME.values.tolist()) == (("Time", "y", "x"), [0, 60, 120])
    image, messages = run(labelled.wrf(1), "--crs EPSG:4326 --resolution 1 --radius 30000")
    assert_array_equal(image[..., :6], labelled.moved_values())
    assert image.shape == (3, 6, 8)
    assert "positions change with Time" in messages
    levels = labelled.wrf(1).assign(v=labelled.wrf(1).v.expand_dims(level=2, axis=1))
    assert_array_equal(run(levels)[0][:, 1], labelled.moved_values())
    assert_array_equal(run(still.assign(v=(still.v.dims[1:], VALUES)))[0], VALUES)
    assert "leave it out" in run(labelled.wrf(1), f"{ONTO} --plan plan", status=2)[1]


def test_the_static_fields_of_wps(run):
    mass, staggered = ("Time", "south_north", "west_east"), ("Time", "south_north", "west_east_stag")
    fields = {"v": (mass, VALUES[None])}
    for name, values, word in [("LONG", LON, "longitude"), ("LAT", LAT, "latitude")]:
        units = {"units": f"degrees {word}"}
        fields[f"C{name}"], fields[f"X{name}_M"] = (mass, values[None] - 9, units), (mass, values[None], units)
        fields[f"X{name}_U"] = staggered, values[None] - 3, units
    assert_array_equal(run(xarray.Dataset(fields))[0], VALUES[None])


def test_a_climate_model(run):
    dataset = labelled.axes(np.stack([VALUES, -VALUES])).rename(band="time").sortby("lat")
    dataset["lon_bnds"] = ("lon", "bnds"), GRID.x[:, None] + [-0.5, 0.5], EAST
    dataset["time"] = "time", [15, 45], {"units": "days since 1850-01-01", "calendar": "360_day", "bounds": "time_bnds"}
    image, _ = run(dataset.assign_coords(height=2.0))
    assert_array_equal(image, [VALUES, -VALUES])
    assert (image.time.calendar, "bounds" in image.time.attrs, image.height) == ("360_day", False, 2)


@pytest.mark.parametrize(
    "crs",
    [
        "EPSG:3035",
        "EPSG:3413",
        "EPSG:4807",
        "+proj=utm+zone=33+units=us-ft",
        "+proj=geos+h=35785831+lon_0=9.5",
        "+proj=ob_tran+o_proj=longlat+o_lat_p=39.25+lon_0=18+datum=WGS84",
    ],
)
def test_its_own_output_is_a_source(run, crs):
    labelled.swath().to_netcdf("in.nc")
    crs = pyproj.CRS(crs.replace("+", " +"))
    size = "0.2" if crs.is_geographic else "15000"
    assert main(["resample", "in.nc", "--var", "v", "--crs", crs.to_wkt(), "--resolution", size, "-o", "map.nc"]) == 0
    assert_array_equal(run("map.nc")[0], VALUES)


def test_a_geostationary_imager(run):
    """As GOES: packed scan angles, unsigned counts in a signed type, and the satellite's own position."""
    angles = np.linspace(-0.05, 0.05, 6)
    dataset = labelled.mapped(
        labelled.GEOSTATIONARY, angles, angles[::-1], "rad", (VALUES * 1000).astype("u2").view("i2")
    )
    dataset.v.attrs.update(_Unsigned="true", scale_factor=np.float32(0.001), valid_range=np.int16([0, -6]))
    dataset["nominal_satellite_subpoint_lon"], dataset["nominal_satellite_subpoint_lat"] = (
        ((), -75, EAST),
        ((), 0, NORTH),
    )
    for axis in "xy":
        dataset[axis].encoding = {"dtype": "i2", "scale_factor": np.float32(1e-3), "_FillValue": -999}
    dataset.to_netcdf("abi.nc")
    edge = str(0.06 * labelled.HEIGHT)
    onto = ["--crs", "+proj=geos +lon_0=-75 +h=35786023 +sweep=x", "--extent", f"-{edge}", f"-{edge}", edge, edge]
    sizes = ["--resolution", str(0.02 * labelled.HEIGHT), "--radius", "10"]
    assert main(["resample", "abi.nc", "--var", "v", "-o", "out.nc", *onto, *sizes]) == 0
    assert_allclose(xarray.load_dataset("out.nc").v, VALUES, rtol=1e-6)


def test_geolocation_in_another_file(run):
    grid, swath = labelled.axes(), labelled.swath()
    bare = swath.drop_vars(["lon", "lat"])
    assert "its file with --geolocation" in run(bare, status=2)[1]
    beside = f"{ONTO} --geolocation places.nc"
    swath.drop_vars("v").transpose().to_netcdf("places.nc")
    assert_array_equal(run(bare, beside)[0], VALUES)
    image, messages = run(bare.rename(scan="row", pixel="cell").transpose(), beside)
    assert_array_equal(image, VALUES)
    assert "share no named dimensions" in messages
    assert "lon has shape (6, 6), and the data (4, 6)" in run(bare.isel(scan=slice(4)), beside, status=2)[1]
    grid.drop_vars("v").to_netcdf("places.nc")
    assert_array_equal(run(grid.sortby("lat"), beside)[0], VALUES)
    assert "also an input" in run(bare, f"{beside} -o places.nc", status=2)[1]


def test_plain_hdf5_is_paired_by_shape(run):
    image, messages = run(_hdf5(lon=GRID.x, lat=GRID.y, v=VALUES))
    assert_array_equal(image, VALUES)
    assert "taken to lie along its axes 0 and 1" in messages
    for arrays in [
        {"lon": GRID.x, "lat": GRID.y[:5], "v": VALUES[:5].T},
        {"lon": LON[:5].ravel(), "lat": LAT[:5].ravel(), "v": VALUES[:5].ravel()},
        {"lon": LON[:5], "lat": LAT[:5], "v": VALUES[:5, :, None]},
    ]:
        image, messages = run(_hdf5(**arrays))
        assert_array_equal(image.squeeze()[:5], VALUES[:5])
        assert "warning" not in messages


def test_files_that_trouble_the_libraries(run):
    path = _hdf5(lon=LON, lat=LAT, v=VALUES, half=VALUES.astype("f2"))
    assert_array_equal(run(path)[0], VALUES)
    with netcdf.Dataset(path) as file:
        is_misread = file["half"].dtype is str  # which depends on the library's build
    if is_misread:
        assert "half does not hold numbers of a type" in run(path, name="half", status=2)[1]
    else:
        assert_array_equal(run(path, name="half")[0], VALUES.astype("f2"))
    with netcdf.Dataset("square.nc", "w") as file:
        file.createDimension("n", 6)
        for name, values in [("lon", LON), ("lat", LAT), ("v", VALUES)]:
            file.createVariable(name, "f8", ("n", "n"))[:] = values
    assert_array_equal(run("square.nc")[0], VALUES)
    labelled.swath().assign_attrs(history="long " * 1000).to_netcdf("classic.nc", format="NETCDF3_CLASSIC")
    assert_array_equal(run("classic.nc")[0], VALUES)
    Path("classic.nc").write_bytes(Path("classic.nc").read_bytes()[:-1])
    assert "cut short" in run("classic.nc", status=2)[1]
    Path("modis.hdf").write_bytes(b"\x0e\x03\x13\x01" + bytes(300))
    assert "it is HDF4; convert it" in run("modis.hdf", status=2)[1]


def test_hdf_eos_and_gpm(run):
    with h5py.File("in.he5", "w") as file:
        for name, shift in [("Ozone", 0), ("Aerosol", 3)]:
            file[f"SWATHS/{name}/Geolocation Fields/Longitude"] = LON + shift
            file[f"SWATHS/{name}/Geolocation Fields/Latitude"] = LAT
        data = file.create_dataset("SWATHS/Ozone/Data Fields/v", data=(VALUES * 4).astype("i2"))
        data.attrs.update(ScaleFactor=[0.25], Offset=[1.0], Units=np.bytes_("DU"))
    image, _ = run("in.he5")
    assert_array_equal(image, VALUES + 1)
    assert image.units == "DU"
    with h5py.File(_hdf5(lon=GRID.x, lat=GRID.y, v=VALUES.T), "a") as file:
        for name, dims in [("lon", "nlon"), ("lat", "nlat"), ("v", "nlon,nlat")]:
            file[name].attrs["DimensionNames"] = np.bytes_(dims)
    assert_array_equal(run("in.h5")[0], VALUES)


def test_unwritten_integers_are_missing_only_in_netcdf(run):
    labelled.swath().drop_vars("v").to_netcdf("in.nc")
    with netcdf.Dataset("in.nc", "a") as file:
        file.createVariable("v", "u2", ("scan", "pixel"))[:2] = 7
    assert run("in.nc")[0].count() == 12
    assert (run(_hdf5(lon=LON, lat=LAT, v=np.full((6, 6), 65535, "u2")))[0] == 65535).all()


@pytest.mark.parametrize("plan", ["", "--plan plan"])
def test_flags_are_never_averaged(run, plan):
    dataset = labelled.swath(VALUES.astype("i2"))
    dataset["w"] = dataset.v.copy()
    dataset.v.attrs.update(flag_masks=np.int16([1, 2, 32]), valid_max=15)
    image, messages = run(dataset, f"{ONTO} --var w --radius 2e5 --sigma 1e5 {plan}")
    assert_array_equal(image, VALUES)
    assert image.encoding["dtype"] == image.flag_masks.dtype == "i2"
    assert (xarray.load_dataset("out.nc").w % 1).any()
    assert "never averaged" in messages


def test_the_valid_range_can_be_ignored(run):
    dataset = labelled.swath()
    dataset.v.attrs["valid_max"] = 0.0
    assert "--ignore-valid-range keeps" in run(dataset)[1]
    image, messages = run(dataset, f"{ONTO} --ignore-valid-range --fill-value 3")
    assert image.count() == 35
    assert "1 pixels of v equal --fill-value" in messages


def test_radians(run):
    swath = labelled.swath()
    radians = {name: (swath.v.dims, np.radians(swath[name].values)) for name in ("lon", "lat")}
    assert "small enough to be radians" in run(swath.assign_coords(radians))[1]
    image, messages = run(swath.assign_coords({name: (*part, {"units": "radian"}) for name, part in radians.items()}))
    assert_array_equal(image, VALUES)
    assert "warning" not in messages


@pytest.mark.parametrize(
    ("lon", "lat", "resolution"),
    [
        (np.arange(0, 360, 3.0), np.arange(90, -91, -3.0), "--resolution 0.75"),
        (np.arange(-178.5, 180, 3), np.arange(-88.5, 90, 3), "--resolution 0.5"),
        (np.arange(-180, 181, 3.0), np.arange(-90, 91, 3.0), "--resolution 0.77"),
        (np.arange(0, 360, 2.5), np.arange(-89, 90, 2.0), ""),
    ],
)
def test_a_global_source_ends_at_the_date_line(run, lon, lat, resolution):
    dataset = xarray.Dataset({"v": (("lat", "lon"), np.ones((len(lat), len(lon))))}, {"lon": lon, "lat": lat})
    image, messages = run(dataset, f"--crs EPSG:4326 {resolution}")
    assert "extent -180 -90 180 90\n" in messages
    assert image.notnull().all()


def test_the_default_extent_keeps_to_the_area_of_use(run):
    lon, lat = np.arange(0, 360, 5.0), np.arange(-87.5, 90, 5)
    dataset = xarray.Dataset({"v": (("lat", "lon"), np.ones((len(lat), len(lon))))}, {"lon": lon, "lat": lat})
    image, messages = run(dataset, "--crs EPSG:3031 --resolution 2e5")
    assert 2.8e6 < image.x.max() < 3.4e6
    assert "area of use" in messages
    # A scene that merely straddles a zone's edge stays whole.
    image, messages = run(labelled.swath(), "--crs EPSG:32633 --resolution 2e4")
    assert set(VALUES.ravel()) <= set(image.values.ravel())
    assert "area of use" not in messages


def test_the_flags_of_a_real_swath(run, data):
    [path] = (data / "swaths").glob("SS_AMSR2*")
    image, _ = run(path, "--crs EPSG:4326 --resolution 0.5 --sigma 2e4", name="l2p_flags")
    with netcdf.Dataset(path) as file:
        file.set_auto_mask(False)
        assert set(image.values[image.notnull()]) <= set(file["l2p_flags"][:].ravel())
    assert image.max() > 2047


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda d: d.drop_vars("map"), "nor its grid mapping map"),
        (lambda d: d.assign(map=((), 0, {"grid_mapping_name": "healpix"})), "grid mapping map is not understood"),
        (lambda d: d.assign_coords(x=d.x.assign_attrs(units="parsec")), "the axis x is in parsec"),
    ],
)
def test_a_grid_mapping_that_cannot_be_obeyed(run, change, words):
    assert words in run(change(labelled.projected()), status=2)[1]


def _image(**others):
    pixels = ("scan", "pixel")
    return xarray.Dataset({"v": (pixels, VALUES), "lon": (pixels, LON), "lat": (pixels, LAT), **others})


def test_a_satellites_track_is_not_its_pixels(run):
    track = {
        "sc_lon": (("time", "scan"), LON[None, :, 0], {"units": "degrees_east"}),
        "sc_lat": (("time", "scan"), LAT[None, :, 0], {"units": "degrees_north"}),
    }
    assert_array_equal(run(_image().expand_dims("time").assign(track))[0][0], VALUES)
    unmarked = _image().rename(lon="cell_lon", lat="cell_lat")
    assert "might be cell_lon; name it with --lon" in run(unmarked, status=2)[1]
    assert "though cell_lon and cell_lat might be" in run(unmarked.expand_dims("time").assign(track))[1]


@pytest.mark.parametrize("dim", ["time1", "ntime", "step", "forecast_hour", "date"])
def test_other_names_of_time(run, dim):
    assert_array_equal(run(labelled.wrf(1).rename(Time=dim))[0], labelled.moved_values())


def test_images_that_cover_one_another_are_told_from_tiles(run):
    assert "along member cover one another" in run(labelled.wrf(1).rename(Time="member"))[1]
    tiles = xarray.Dataset(
        {name: (("tile", "j", "i"), each.values.reshape(2, 3, 6)) for name, each in _image().items()}
    )
    image, messages = run(tiles)
    assert_array_equal(image, VALUES)
    assert "warning" not in messages


@pytest.mark.parametrize(
    ("lon", "units"), [(LON + 360, "degrees"), (360 - LON, "degrees_west"), (LON - 360, "degrees_W")]
)
def test_longitudes_past_a_turn_or_westward(run, lon, units):
    image, messages = run(_image(lon=(("scan", "pixel"), lon, {"units": units})))
    assert_array_equal(image, VALUES)
    assert ("sign turned" in messages) == (units != "degrees")


def test_what_is_no_angle_is_refused(run):
    assert "lon is in km" in run(_image(lon=(("scan", "pixel"), LON, {"units": "km"})), status=2)[1]
    assert "lon holds text" in run(_image(lon=(("scan", "pixel"), LON.astype(str))), status=2)[1]


def test_of_two_mappings_that_of_the_axes_is_obeyed(run):
    systems = {"a": pyproj.CRS(4326), "b": pyproj.CRS("+proj=longlat +pm=5")}
    source = xarray.Dataset(
        {"v": (("y", "x"), VALUES, {"grid_mapping": "a: lat lon b: x y"})}, {"x": LON[0] - 5, "y": LAT[:, 0]}
    )
    assert_array_equal(run(source.assign({name: ((), 0, crs.to_cf()) for name, crs in systems.items()}))[0], VALUES)
