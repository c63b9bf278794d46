"""The decoder of NetCDF and HDF5, alone and as points are read."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearmost.cli import main
from nearmost.io.cf import decode
from nearmost.io.netcdf import unwritten_value
from nearmost.io.points import read_points
from tests.conftest import need

NAN = np.nan
f4, i1, i2, u1, u2 = np.float32, np.int8, np.int16, np.uint8, np.uint16


@pytest.mark.parametrize(
    ("stored", "attributes", "expected", "doubt"),
    [
        (i2([500, 10000, 32760]), {"scale_factor": 0.01, "valid_range": f4([0, 10000])}, [5, 100, NAN], "before"),
        (u2([15000, 7499]), {"scale_factor": 0.02, "valid_range": f4([7500, 65535])}, [300, NAN], "before"),
        (i2([0, 9000]), {"scale_factor": 0.01, "add_offset": 273, "valid_range": f4([180, 330])}, [273, NAN], "after"),
        (i2([50, 200]), {"scale_factor": 0.01, "valid_max": 1.5}, [0.5, NAN], None),
        (i2([50, 200]), {"scale_factor": 0.01, "valid_max": i2(100)}, [0.5, NAN], None),
        (i2([5, 101]), {"valid_range": "0, 100"}, [5, NAN], "valid_range is text"),
        (f4([5, -999.9]), {"missing_value": b"-999.9f"}, [5, NAN], "missing_value is text"),
        (f4([5, 1e20]), {"missing_value": 1e20}, [5, NAN], None),
        (i2([5]), {"missing_value": "none"}, [5], "is not applied"),
        (i2([5]), {"scale_factor": "0.5"}, [2.5], "scale_factor is text"),
        (i2([5, 300]), {"valid_range": i2([100, 0])}, [5, 300], "is empty"),
        (i2([500, 300]), {"valid_max": 100}, [NAN, NAN], "all of its values"),
        (i2([1, 4096]), {"valid_max": 2047, "flag_masks": i2([1, 4096])}, [1, 4096], "its own flag_masks"),
        (i2([1, 4096]), {"valid_max": 3, "flag_masks": i2([1, 2])}, [1, NAN], None),
        (i1([-2, -1]), {"_Unsigned": "true", "_FillValue": i1(-1)}, [254, NAN], None),
        (np.array([-7, -5], ">i2"), {"_Unsigned": b"true", "valid_range": i2([0, -6])}, [65529, NAN], None),
        (u1([254]), {"_Unsigned": "false"}, [-2], None),
        (u1([254, 255]), {"_FillValue": i1(-1), "valid_min": np.int32(-1)}, [254, NAN], None),
        (i2([100, -9]), {"ScaleFactor": [0.01], "Offset": [2.0], "MissingValue": i2([-9])}, [3, NAN], None),
        (u2([100]), {"radiance_scales": f4([0.02, 0.03])}, [100], "radiance_scales is not a CF scale_factor"),
        (i2([100]), {"scale_factor": 0.5, "add_offset": -2.0, "calibrated_nt": 22}, [48], "MODIS"),
        (i2([1, -32767]), {"scale_factor": 0.01, "add_offset": 273.15}, [273.16, NAN], None),
        (i2([-1, -32767]), {"_FillValue": i2(-1)}, [NAN, -32767], None),
        (u1([1, 255]), {}, [1, 255], "1 cells hold 255"),
        (u1([1, 255]), {"scale_factor": 2.0}, [2, NAN], None),
    ],
)
def test_decoding(stored, attributes, expected, doubt):
    doubts = []
    need("netCDF4")
    values = decode(stored, attributes, doubts.append, unwritten=unwritten_value(need("xarray").Variable("x", stored)))
    assert_allclose(values.astype(float).filled(NAN), expected, rtol=1e-7)
    assert [doubt in each for each in doubts] == [True] * bool(doubt)


@pytest.mark.parametrize(
    ("stored", "scale", "decoded"), [("i2", "f8", "f8"), ("i2", "f4", "f4"), ("i4", "f4", "f8"), ("f4", "f8", "f8")]
)
def test_types_alone_decide_the_type(stored, scale, decoded):
    scale = np.dtype(scale).type(0.01)
    values = decode(np.array([12345], stored), {"scale_factor": scale}, pytest.fail)
    assert values.dtype == decoded
    assert values[0] == np.dtype(decoded).type(12345) * np.dtype(decoded).type(scale)


def test_default_fills_are_netcdfs():
    for code, fill in need("netCDF4").default_fillvals.items():
        assert code[0] not in "iu" or unwritten_value(need("xarray").Variable("x", np.zeros(1, code))) == fill


@pytest.mark.parametrize("scale", ["much", 0.0, NAN, [1.0, 2.0]])
def test_a_scale_that_cannot_be_applied_is_refused(scale):
    with pytest.raises(ValueError, match="scale_factor"):
        decode(i2([1]), {"scale_factor": scale}, pytest.fail)


def _nearest(capsys, path, *arguments):
    assert main(["knn", str(path), "--at", "lat=54.5,lon=15.5", "--device", "cpu", *arguments]) == 0
    out, err = capsys.readouterr()
    return dict(zip(*(line.split(",") for line in out.splitlines()), strict=True)), err


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_points_are_decoded(tmp_path, form):
    with need("netCDF4").Dataset(tmp_path / "a.nc", "w", format=form) as file:
        file.createDimension("station", 3)
        for name in ("lon", "lat"):
            variable = file.createVariable(name, "i2", "station")
            variable.scale_factor = 0.5
            variable[:2] = [10.5, 20]
    assert_array_equal(read_points(tmp_path / "a.nc"), [[10.5, 10.5], [20, 20], [NAN, NAN]])


def test_points_of_plain_hdf5(tmp_path, capsys):
    h5py = need("h5py")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=u2([[1, 65535], [7, 3]])).attrs.update(ScaleFactor=0.5, MissingValue=7)
    assert_array_equal(read_points(tmp_path / "a.h5"), [[0.5, 32767.5], [NAN, 1.5]])
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update(lon=[1.0, 2], lat=[3.0, 4], v=np.eye(2))
    assert "suggests the axes of a grid" in _nearest(capsys, tmp_path / "b.h5")[1]


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_grids_and_swaths_are_points_row_by_row(tmp_path, capsys, form):
    need("netCDF4")
    labelled = need("tests.geo.labelled")
    swath = labelled.swath()
    radians = swath.assign_coords({name: np.radians(swath[name]).assign_attrs(units="rad") for name in ("lon", "lat")})
    for dataset in (labelled.axes(), swath, swath.assign_coords(lat=swath.lat.variable.T), radians):
        dataset.to_netcdf(tmp_path / "a.nc", format=form)
        row, notes = _nearest(capsys, tmp_path / "a.nc", "--id", "v")
        assert (row["index"], float(row["id"])) == ("11", 12)
        assert float(row["distance"]) < 1e-6
        assert "numbered row by row" in notes


@pytest.mark.parametrize("form", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_grid_mapping_is_the_crs_of_points(tmp_path, capsys, form):
    need("netCDF4")
    labelled = need("tests.geo.labelled")
    grid = labelled.LAEA
    labelled.mapped(grid.crs.to_cf(), grid.x / 1000, grid.y / 1000, "km").to_netcdf(tmp_path / "a.nc", format=form)
    lon, lat = (part[1, 5] for part in grid.lonlat())
    assert main(["knn", str(tmp_path / "a.nc"), "--at", f"lat={lat},lon={lon}", "--device", "cpu"]) == 0
    out, notes = capsys.readouterr()
    *_, index, distance = out.split(",")
    assert (index, round(float(distance), 3)) == ("11", 0)
    assert "LAEA Europe" in notes
    assert read_points(tmp_path / "a.nc", ignore_crs=True)[0].tolist() == [4350, 3550]
