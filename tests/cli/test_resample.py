"""`nearmost resample`, from file to file."""

from pathlib import Path

import numpy as np
import pytest

from nearmost import geo
from nearmost.cli import main
from tests.conftest import need
from tests.geo import swaths
from tests.geo.swaths import assert_image

xarray, pyproj, netcdf = need("xarray"), need("pyproj"), need("netCDF4")

LON, LAT = swaths.over_the_pole()
VALUES = np.random.default_rng(0).integers(0, 1000, (2, *LON.shape)) * 0.25 + 100
VALUES[:, ::5, ::3] = np.nan
GRID = geo.Grid("EPSG:3995", (-3e6, -2e6, 2e6, 2e6), (40, 50))
ONTO = "--crs EPSG:3995 --resolution 1e5 --extent -3e6 -2e6 2e6 2e6 --radius 9e4"
EXPECTED = swaths.nearest((LON, LAT), VALUES, GRID.lonlat(), 9e4)
DIMS = ("scan", "pixel")


def _dataset(lon=LON):
    dataset = xarray.Dataset(
        {
            "t": (("time", *DIMS), VALUES, {"units": "K"}),
            "flag": (DIMS, np.resize(np.arange(256, dtype="u1"), LON.shape)),
        },
        {
            "east": (DIMS, lon, {"units": "degrees_east"}),
            "north": (DIMS, LAT, {"standard_name": "latitude"}),
            "time": np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"),
        },
    )
    dataset.t.encoding = {"dtype": "int16", "scale_factor": 0.25, "add_offset": 100.0, "_FillValue": -5}
    return dataset


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _dataset().to_netcdf("in.nc")


def _run(arguments, file="in.nc"):
    assert main(["resample", str(file), "-o", "out.nc", *arguments.split()]) == 0
    return xarray.load_dataset("out.nc") if "-o" not in arguments else None


def test_netcdf(device):
    out = _run(f"--var t --var flag {ONTO} --device {device}")
    assert_image(out.t.values, EXPECTED)
    assert (out.t.dims, out.t.units, out.x.standard_name) == (("time", "y", "x"), "K", "projection_x_coordinate")
    np.testing.assert_array_equal(out.time, _dataset().time)
    np.testing.assert_array_equal(out.y, GRID.y)
    assert pyproj.CRS.from_cf(out[out.t.grid_mapping].attrs) == GRID.crs
    # The flags use all 256 values, so none of them may become the fill.
    assert_image(out.flag.values, swaths.nearest((LON, LAT), _dataset().flag.values.astype("f4"), GRID.lonlat(), 9e4))


def test_geotiff_and_png():
    rasterio, pyplot = need("rasterio"), need("matplotlib.image")
    _run(f"--var t {ONTO} -o out.tif --fill-value -1")
    with rasterio.open("out.tif") as file:
        assert_image(file.read(), np.nan_to_num(EXPECTED, nan=-1))
        assert (file.crs.to_epsg(), tuple(file.bounds), file.nodata) == (3995, GRID.extent, -1)
    _run(f"--var t {ONTO} -o out.png")
    assert len(np.unique(pyplot.imread("out.png")[..., 0])) > 100
    assert sorted(path.name for path in Path().iterdir()) == ["in.nc", "out.png", "out.tif"]


def test_integers_stay_exact_and_unwritten_cells_are_missing():
    ids = np.where(np.isnan(VALUES[0]), -7, 2**60 + np.arange(LON.size).reshape(LON.shape))
    _dataset().assign(ids=(DIMS, ids)).to_netcdf("ids.nc", encoding={"ids": {"_FillValue": -7}})
    with netcdf.Dataset("ids.nc", "a") as file:
        file.createVariable("unwritten", "f4", DIMS)
    assert _run(f"--var ids --var unwritten {ONTO}", "ids.nc").unwritten.isnull().all()
    with netcdf.Dataset("out.nc") as file:
        assert_image(file["ids"][:], np.ma.masked_equal(swaths.nearest((LON, LAT), ids, GRID.lonlat(), 9e4, -7), -7))


@pytest.mark.parametrize("area", ["omerc_bb_nores", "test_dynamic_resolution"])
def test_dynamic_areas(data, area):
    need("pyresample")
    assert _run(f"--var flag --area {data}/swaths/areas.yaml --area-id {area} --resolution 50000").flag.count() > 500


def test_gaussian_and_skipping():
    expected = geo.resample((LON, LAT), VALUES, GRID, 9e4, k=3, sigma=5e4, skip_missing=True)
    assert_image(_run(f"--var t {ONTO} --sigma 5e4 -k 3 --skip-missing").t.values, expected)


def _in_groups(path):
    with netcdf.Dataset(path, "w") as file:
        for group, name, values in [("geo", "Longitude", LON), ("geo", "Latitude", LAT), ("bands", "t", VALUES)]:
            holder = file.createGroup(group)
            dims = [holder.createDimension(f"{name}{axis}", size) for axis, size in enumerate(values.shape)]
            holder.createVariable(name, "f8", dims)[:] = values


def _with_valid_range(path):
    dataset = _dataset()
    dataset["t"] = dataset.t.fillna(5000).assign_attrs(valid_range=np.int16([0, 1000]))
    dataset.to_netcdf(path, encoding={"t": _dataset().t.encoding})


@pytest.mark.parametrize(
    "write",
    [
        lambda path: _dataset().drop_vars("flag").to_netcdf(path, format="NETCDF3_CLASSIC"),
        lambda path: _dataset().assign(t=_dataset().t.T).to_netcdf(path),
        lambda path: _dataset(LON % 360).to_netcdf(path),
        _in_groups,
        _with_valid_range,
    ],
)
def test_forms_of_one_swath(write):
    write("other.h5")
    assert_image(_run(f"--var t {ONTO}", "other.h5").t.values, EXPECTED)


def test_a_regular_grid_across_the_date_line():
    values = np.arange(12.0).reshape(3, 4)
    xarray.Dataset(
        {"v": (("lat", "lon"), values)}, {"lat": [2.5, 1.5, 0.5], "lon": [178.5, 179.5, -179.5, -178.5]}
    ).to_netcdf("g.nc")
    out = _run("--var v --crs EPSG:4326 --resolution 1", "g.nc")
    assert_image(out.v.values, values)
    assert out.x.values.tolist() == [178.5, 179.5, 180.5, 181.5]


def test_extent_and_radius_are_worked_out():
    out = _run("--var flag --crs EPSG:3995")
    x, y = pyproj.Transformer.from_crs(4326, 3995, always_xy=True).transform(LON, LAT)
    inside = [(part[1:, 1:] + part[:-1, :-1]).ravel() / 2 for part in (x, y)]
    assert out.flag.sel(x=xarray.DataArray(inside[0]), y=xarray.DataArray(inside[1]), method="nearest").notnull().all()
    step = float(out.x[1] - out.x[0])
    assert abs(out.x[0] - x.min()) < step
    assert abs(out.y[0] - y.max()) < step
    assert out.flag.isnull().mean() > 0.2


def test_a_plan_is_reused_until_the_geometry_changes(capsys):
    for arguments, file, words in [
        ("", "in.nc", "radius"),
        ("", "in.nc", "reusing"),
        ("--radius 1e4", "in.nc", "changed"),
    ]:
        out = _run(f"--var t {ONTO} --plan plan.npz {arguments}", file)
        assert words == "radius" or words in capsys.readouterr().err
        assert np.array_equal(out.t, EXPECTED, equal_nan=True) == (not arguments)
    _dataset(LON + 5).to_netcdf("moved.nc")
    _run(f"--var t {ONTO} --plan plan.npz")
    out = _run(f"--var t {ONTO} --plan plan.npz", "moved.nc")
    assert_image(out.t.values, swaths.nearest((LON + 5, LAT), VALUES, GRID.lonlat(), 9e4))


@pytest.mark.parametrize(
    ("area", "shape"), [("yaml --area-id pc_world", (480, 640)), ("cfg --area-id ease_sh", (425, 425))]
)
def test_real_swaths_onto_area_files(data, area, shape):
    need("pyresample")
    for pattern, low, high in [("ascat*", 0.2, 20.25), ("SS_AMSR2*", 0, 51)]:
        out = _run(f"--var wind_speed --area {data}/swaths/areas.{area}", next((data / "swaths").glob(pattern)))
        assert out.wind_speed.shape[-2:] == shape
        assert out.wind_speed.count() > 2000
        assert low <= out.wind_speed.min() < out.wind_speed.max() <= high


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"in.nc --var u {ONTO}", "no variable is named u; choose from t, flag"),
        (f"absent.nc --var t {ONTO}", "No such file"),
        (f"text.nc --var t {ONTO}", "not a readable NetCDF or HDF5"),
        (f"cut.nc --var t {ONTO}", "cut short"),
        (f"bare.nc --var t {ONTO}", "name it with --lon"),
        (f"milli.nc --var t {ONTO}", "must be in degrees"),
        ("in.nc --var t --crs mars", "crs is not understood"),
        ("in.nc --var t --crs EPSG:3995 --resolution 0.01", "coarser --resolution (in metre)"),
        ("in.nc --var t --crs EPSG:3995 --resolution -1", "--resolution must be finite and more than"),
        ("in.nc --var t --area text.nc --resolution 0", "--resolution must be"),
        ("in.nc --var t --crs ESRI:54076", "PROJ cannot"),
        ("in.nc --var t --area text.nc", "text.nc"),
        ("in.nc --var t --crs EPSG:3995 --sigma -1", "sigma must be more than 0"),
        (f"in.nc --var t {ONTO} -k 3", "only with --sigma"),
        (f"in.nc --var t {ONTO} --plan text.nc", "not a nearmost resampler"),
        (f"in.nc --var t {ONTO} -o in.nc", "also an input"),
    ],
)
def test_bad_input(capsys, arguments, words):
    Path("text.nc").write_text("hello")
    if arguments.startswith("bare"):
        _dataset().drop_vars("east").to_netcdf("bare.nc")
    if arguments.startswith("milli"):
        _dataset(LON * 0 + 14255).to_netcdf("milli.nc")
    if arguments.startswith("cut"):
        _dataset().drop_vars("flag").to_netcdf("cut.nc", format="NETCDF3_CLASSIC")
        Path("cut.nc").write_bytes(Path("cut.nc").read_bytes()[:-8])
    assert main(["resample", "-o", "out.nc", *arguments.split()]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert words in line
    assert not Path("out.nc").exists()
    assert Path("text.nc").read_text() == "hello"
