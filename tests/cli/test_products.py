"""`nearmost resample` with many files, other methods, conditions, GeoTIFFs and Satpy's areas."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearmost import geo
from nearmost.cli import main
from nearmost.io.conditions import parse_conditions
from tests.conftest import need
from tests.geo import swaths

xarray, rasterio, _, _ = need("xarray"), need("rasterio"), need("netCDF4"), need("pyproj")

LON, LAT = swaths.over_the_pole(16)
SOURCES, DIMS = [(LON + turn, LAT) for turn in (0, 40, 100)], ("scan", "pixel")
VALUES = np.random.default_rng(0).random((3, 1, *LON.shape), np.float32)
QUALITY = np.random.default_rng(1).integers(0, 6, VALUES.shape, "i1")
GRID = geo.Grid("EPSG:3995", (-3e6, -2e6, 2e6, 2e6), (20, 25))
AREA = "--crs EPSG:3995 --resolution 2e5 --extent -3e6 -2e6 2e6 2e6"
ONTO, FILES = f"{AREA} --radius 120e3", "0.nc 1.nc 2.nc"
AREA_FILE = """north:
  description: Tromsø
  projection: EPSG:3995
  shape: [20, 25]
  area_extent: [-3000000, -2000000, 2000000, 2000000]
"""


def _granule(number):
    variables = {"t": (VALUES, {"units": "K"}), "quality": (QUALITY, {"flag_values": np.arange(6)})}
    return xarray.Dataset(
        {name: (("time", *DIMS), values[number], attributes) for name, (values, attributes) in variables.items()},
        {
            "lon": (DIMS, SOURCES[number][0]),
            "lat": (DIMS, LAT),
            "time": [np.datetime64(f"2020-01-01T0{number}:30", "ns")],
        },
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("granules")
    for number in range(3):
        _granule(number).to_netcdf(made / f"{number}.nc")
    _granule(1).assign(t=_granule(1).t.assign_attrs(units="degC")).to_netcdf(made / "celsius.nc")
    _granule(1).drop_vars("t").to_netcdf(made / "empty.nc")
    _granule(1).isel(scan=slice(0)).to_netcdf(made / "none.nc")
    (made / "cut.nc").write_bytes((made / "0.nc").read_bytes()[:3000])
    (made / "blank.yaml").write_text("\n")
    (made / "tabs.yaml").write_text(AREA_FILE.replace("  ", "\t"), "utf-8")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (made / f"{encoding}.yaml").write_text(AREA_FILE, encoding)
    (made / "fenced.yaml").write_text("```yaml\nnorth:\n  shape: [1, 1]\n```\n")
    return made


@pytest.fixture
def run(folder, monkeypatch, capsys):
    """Gives the result, or None, and the messages."""
    monkeypatch.chdir(folder)

    def resample(arguments, *more, status=0):
        Path("out.nc").unlink(missing_ok=True)
        assert main(["resample", "-o", "out.nc", "--device", "cpu", *arguments.split(), *more]) == status
        return xarray.load_dataset("out.nc") if Path("out.nc").exists() else None, capsys.readouterr().err

    return resample


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--rule first --method bilinear", {"rule": "first", "method": "bilinear"}),
        (
            "--rule mean --method inverse_distance --power 1",
            {"rule": "mean", "method": "inverse_distance", "power": 1, "k": 8},
        ),
        ("--rule lowest --score quality", {"rule": "lowest"}),
    ],
)
def test_a_mosaic(run, flags, options):
    result, _ = run(f"{FILES} --var t --var quality {ONTO} {flags}")
    assert_array_equal(result.t, geo.mosaic(zip(SOURCES, VALUES, QUALITY, strict=True), GRID, 120e3, **options))
    assert set(np.unique(result.quality.fillna(0))) == set(range(6))
    assert "time" not in result.coords


@pytest.mark.parametrize("how", ["mean", "count", "min"])
def test_statistics_pool_the_pixels_of_every_file(run, how):
    source = tuple(np.concatenate(parts) for parts in zip(*SOURCES, strict=True))
    good = np.where((QUALITY >= 4) & (VALUES < 0.9), VALUES, np.nan)
    result, _ = run(f"{FILES} --var t {AREA} --method {how} --where quality>=4 --where", "t < 0.9")
    assert_array_equal(result.t, geo.aggregate(source, np.concatenate(good, axis=1), GRID, how))
    assert result.t.units == ("1" if how == "count" else "K")
    one, _ = run(f"0.nc --var t {AREA} --method {how} --where", "(quality ≥ 4) & (t<.9)")
    assert_array_equal(one.t, geo.aggregate(SOURCES[0], good[0], GRID, how))


def _timed(number, units):
    """With a time for each scan, which its file counts from the first."""
    start = np.datetime64(f"2020-01-01T0{number}:00", "ns")
    granule = _granule(number).assign(seen=("scan", start + np.arange(len(LON)) * np.timedelta64(1, "m")))
    granule.to_netcdf(f"timed{number}.nc", encoding={"seen": {"units": f"{units} since 2020-01-01 0{number}:00"}})
    return granule


def test_times_count_from_each_files_own_start(run):
    granules = [_timed(2, "seconds"), _timed(1, "minutes")]
    result, _ = run(f"timed2.nc timed1.nc --var quality --var seen {ONTO} --rule lowest --score seen")
    late, early = (need("nearmost.xarray").resample(each, GRID, 120e3).seen for each in granules)
    assert (late.notnull() & early.notnull()).any()
    assert_array_equal(result.seen, early.fillna(late))


@pytest.mark.parametrize("method", ["nearest", "bilinear", "inverse_distance", "max"])
def test_the_command_agrees_with_xarray(run, method):
    expected = need("nearmost.xarray").resample(_timed(0, "seconds"), GRID, method=method)
    result, _ = run(f"timed0.nc --var t --var quality --var seen {AREA} --method {method}")
    assert_array_equal(result.t, expected.t)
    assert_array_equal(result.quality.fillna(127), expected.quality)
    assert not (abs(result.seen - expected.seen.values) > np.timedelta64(3, "m")).any()


def test_sigma_averages_times_as_any_numbers(run):
    _timed(0, "seconds")
    run(f"timed0.nc --var t --var seen {ONTO} --sigma 5e4")
    seconds = np.broadcast_to(60.0 * np.arange(len(LON))[:, None], LON.shape)
    expected = geo.resample(SOURCES[0], seconds, GRID, 120e3, k=8, sigma=5e4)
    assert_array_equal(xarray.load_dataset("out.nc", decode_times=False).seen, expected)


def test_one_file_with_a_plan(run):
    expected = geo.resample(SOURCES[0], VALUES[0], GRID, 120e3, method="bilinear")
    run(f"0.nc --var t {ONTO} --plan plan")
    for words in ("the method has changed", "reusing"):
        result, messages = run(f"0.nc --var t --var quality {ONTO} --method bilinear --plan plan")
        assert_array_equal(result.t, expected)
        assert words in messages
        assert "flags are never averaged" in messages


def test_the_default_grid_holds_every_file(run):
    result, messages = run(f"{FILES} --var t --crs EPSG:3995 --method count")
    assert result.t.sum() == VALUES.size
    assert "radius: " in run(f"{FILES} --var t --crs EPSG:3995 --resolution 3e5")[1]
    assert "warning" not in messages


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("absent.nc", "No such file"),
        ("cut.nc", "not a readable NetCDF"),
        ("empty.nc", "no variable is named t"),
        ("none.nc", "t is empty"),
        ("celsius.nc", "t is in degC, but in K"),
    ],
)
def test_a_bad_granule_is_named(run, name, words):
    result, messages = run(f"0.nc {name} 2.nc --var t {ONTO}", status=2)
    assert result is None
    assert messages.startswith(f"nearmost: {name}: {words}")
    assert messages.endswith("--skip-bad passes over such files\n")
    result, messages = run(f"0.nc {name} 2.nc --var t {ONTO} --skip-bad")
    assert_array_equal(result.t, geo.mosaic([(SOURCES[0], VALUES[0]), (SOURCES[2], VALUES[2])], GRID, 120e3))
    assert f"passed over {name}: {words}" in messages
    assert "used 2 of 3 files" in messages


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a>=4", [0, 0, 1, 0]),
        (" a != 3 ", [1, 0, 1, 0]),
        ("a=+3.0", [0, 1, 0, 0]),
        ("a&0x2==2 and a>-1e3", [0, 1, 1, 0]),
        ("(a & 0b10000000) != 0", [1, 0, 0, 0]),
        ("a<1000&&a>03", [0, 0, 1, 0]),
    ],
)
def test_conditions(text, expected):
    values = np.ma.masked_equal(np.int8([-128, 3, 6, 5]), 5)
    assert np.all([each.holds(values) for each in parse_conditions(text)], axis=0).tolist() == expected
    assert parse_conditions("a<=0.1")[0].holds(np.float32([0.1, np.nan])).tolist() == [True, False]


def _tiff(path, values, transform=None, crs="EPSG:3995", **options):
    shape = dict(zip(("count", "height", "width"), values.shape, strict=True))
    transform = transform or rasterio.transform.from_bounds(*GRID.extent, 25, 20)
    with rasterio.open(
        path, "w", "GTiff", dtype=values.dtype, crs=crs, transform=transform, **shape, **options
    ) as file:
        file.write(values)


def test_a_geotiff_as_the_source(run, random):
    values = random.integers(65530, 65536, (2, *GRID.shape), "u2")
    expected = np.where(values == 65530, np.nan, values)
    _tiff("plain.tif", values, nodata=65530)
    _tiff("upwards.tif", values[:, ::-1], rasterio.Affine(2e5, 0, -3e6, 0, 2e5, -2e6), nodata=65530, ENDIANNESS="BIG")
    _tiff("turned.tif", values.swapaxes(1, 2), rasterio.Affine(0, 2e5, -3e6, -2e5, 0, 2e6), nodata=65530, BIGTIFF="YES")
    for name in ("plain.tif", "upwards.tif", "turned.tif"):
        assert_array_equal(run(f"{name} {ONTO}")[0].drop_vars("crs").to_dataarray(), expected)
    with rasterio.open("plain.tif", "r+") as file:
        file.descriptions, file.scales, file.units = ("sea ice", "quality"), (0.5, 1), ("%", "")
    result, _ = run(f"plain.tif --var 1 {ONTO} --where quality>65532")
    assert_array_equal(result.sea_ice, np.where(values[1] > 65532, expected[0] / 2, np.nan))
    assert result.sea_ice.units == "%"
    _tiff("bare.tif", values, crs=None)
    assert "bare.tif: it has no CRS" in run(f"bare.tif {ONTO}", status=2)[1]
    Path("cut.tif").write_bytes(Path("upwards.tif").read_bytes()[:-500])
    assert "cut.tif: not a readable GeoTIFF" in run(f"cut.tif {ONTO}", status=2)[1]


def test_bands_are_named_by_their_coordinates(run):
    levels = _granule(0).expand_dims(level=np.float32([850, 0.1]), side=["fore"]).expand_dims("member")
    levels.to_netcdf("levels.nc")
    run(f"levels.nc --var t {ONTO} -o out.tif")
    with rasterio.open("out.tif") as file:
        assert file.descriptions == tuple(
            f"t member=0 level={level} side=fore time=2020-01-01T00:30" for level in (850, 0.1)
        )


def test_an_area_of_satpys(run):
    area = need("satpy.area").get_area_def("ease_nh")
    assert_array_equal(
        run("0.nc --var t --area ease_nh --radius 9e4")[0].t, geo.resample(SOURCES[0], VALUES[0], area, 9e4)
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_area_file_is_read_whatever_the_locale(run, encoding):
    need("pyresample")
    image = run(f"0.nc --var t --area {encoding}.yaml --radius 120e3")[0].t
    assert_array_equal(image, geo.resample(SOURCES[0], VALUES[0], GRID, 120e3))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (f"0.nc {ONTO}", "choose a variable with --var: t, quality"),
        (f"0.nc --var t {ONTO} --where quality", "put it in quotes"),
        (f"0.nc --var t {ONTO} --where 1<t<2", "is not a condition"),
        (f"0.nc --var t {ONTO} --where t>max(t)", "is not a condition"),
        (f"0.nc --var t {ONTO} --where level>2", "no variable is named level"),
        (f"0.nc --var t {ONTO} --where t&1==0", "has no bits"),
        (f"0.nc --var t {ONTO} --method mean", "--radius goes only with a method that searches"),
        (f"0.nc --var quality {AREA} --method mean", "quality holds flags"),
        (f"0.nc --var t {ONTO} --method gauss", "needs --sigma"),
        (f"0.nc --var t {ONTO} --power 3", "--power goes only with"),
        (f"{FILES} --var t {ONTO} --rule lowest", "needs --score"),
        (f"{FILES} --var t {ONTO} --plan plan", "--plan goes only with one file"),
        (f"{FILES} --var u {ONTO} --skip-bad", "none of the 3 files can be used"),
        ("0.nc --var t --area blank.yaml", "blank.yaml: the file is empty"),
        ("0.nc --var t --area fenced.yaml", "found character '`' that cannot start any token"),
        ("0.nc --var t --area tabs.yaml", "line 2, column 1"),
        ("0.nc --var t --area utf-8.yaml --area-id south", "utf-8.yaml: it has no area south"),
        (f"{FILES} --var t {ONTO} -o 2.nc", "also an input"),
    ],
)
def test_bad_input(run, arguments, words):
    result, messages = run(arguments, status=2)
    assert result is None
    assert words in messages
