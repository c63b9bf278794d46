"""What differs between operating systems: names, encodings, ends of lines, wildcards and files in use."""

import gzip
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nearmost.cli import main
from nearmost.io import netcdf
from tests.conftest import need, needs_windows, wait_for_removal
from tests.docs.sample_files import FILES
from tests.io.point_files import CLOUD, WRITERS

# No one code page of Windows has all of these letters.
FOREIGN = "café 数据 Ω"
TOWNS = "name,x,y\nŁódź,0,0\n東京,3,4\n"
POLAR = "--var sst --crs EPSG:3031 --resolution 2e5 --device cpu"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / FOREIGN).mkdir()
    monkeypatch.chdir(tmp_path / FOREIGN)
    return tmp_path / FOREIGN


@pytest.mark.parametrize("name", WRITERS)
def test_foreign_names_of_points(folder, name):
    source, result = folder / f"{FOREIGN} {name}", folder / f"{FOREIGN}.npy"
    source.write_bytes(WRITERS[name](CLOUD))
    assert main(["distances", str(source), "--device", "cpu", "-o", str(result)]) == 0
    np.testing.assert_allclose(np.load(result), np.linalg.norm(CLOUD[:, None] - CLOUD, axis=2))
    assert sorted(folder.iterdir()) == sorted([source, result])


def _resample(result, *sources):
    assert main(["resample", *sources, *POLAR.split(), "-o", result]) == 0
    if not result.endswith(".nc"):
        return Path(result).read_bytes()
    xarray = need("xarray")
    with need("netCDF4").Dataset("any", memory=Path(result).read_bytes()) as file:
        dataset = xarray.open_dataset(xarray.backends.NetCDF4DataStore(file))
        return dataset.fillna(-1).to_dict(), dataset.sst.encoding["zlib"]


@pytest.mark.parametrize("suffix", [".nc", ".tif", ".png"])
def test_foreign_names_of_images(folder, tmp_path, suffix):
    need("matplotlib")
    for path in tmp_path / "plain.nc", folder / f"{FOREIGN}.nc":
        path.write_bytes(FILES["orbit.nc"]())
    expected = _resample(str(tmp_path / f"image{suffix}"), str(tmp_path / "plain.nc"))
    assert _resample(f"{FOREIGN} image{suffix}", f"{FOREIGN}.nc") == expected
    assert sorted(os.listdir()) == [f"{FOREIGN} image{suffix}", f"{FOREIGN}.nc"]


@pytest.mark.parametrize(("form", "group"), [("NETCDF4", None), ("NETCDF4", "a/b"), ("NETCDF3_CLASSIC", None)])
def test_netcdf_through_memory(tmp_path, monkeypatch, capsys, form, group):
    """As on Windows, for a name that the NetCDF library cannot take."""
    need("netCDF4"), need("pyproj")
    source = tmp_path / "in.nc"
    swath = need("xarray").Dataset({"lon": ("n", [0.0, 90]), "lat": ("n", [-80.0, -70]), "sst": ("n", [271.0, 275])})
    swath.assign_attrs(history="long " * 1000).to_netcdf(source, format=form, group=group)
    expected = _resample(str(tmp_path / "usual.nc"), str(source), "--radius=2e5")
    monkeypatch.setattr(netcdf, "can_name", lambda path: False)
    assert _resample("out.nc", str(source), "--radius=2e5") == expected
    source.write_bytes(source.read_bytes()[:-12])
    assert main(["resample", str(source), *POLAR.split(), "-o", "out.nc"]) == 2
    assert re.search("cut short|not a readable", capsys.readouterr().err)


def _run(arguments, **options):
    command = [sys.executable, "-m", "nearmost", *arguments.split(), "--device", "cpu"]
    return subprocess.run(command, capture_output=True, check=True, **options).stdout


def test_text_is_the_same_bytes_on_every_system():
    expected = "query,rank,index,distance,query_id,id\n0,0,1,5.0,Łódź,東京\n1,0,0,5.0,東京,Łódź\n"
    assert _run("knn - --id name", input=TOWNS.encode()) == expected.encode()
    _run("knn - --id name -o out.csv", input=TOWNS.encode())
    assert Path("out.csv").read_bytes() == expected.encode("utf-8-sig")


def test_a_mapped_copy_leaves_nothing_behind(folder):
    Path("a.npy.gz").write_bytes(gzip.compress(WRITERS["a.npy"](CLOUD)))
    assert _run("knn a.npy.gz", env=os.environ | {"TMPDIR": str(folder)}).count(b"\n") == 1 + len(CLOUD)
    wait_for_removal(folder)
    assert os.listdir() == ["a.npy.gz"]


@needs_windows
def test_wildcards_that_no_shell_expanded():
    for name in "orbit[1].nc", "orbit[2].nc":
        Path(name).write_bytes(FILES["orbit.nc"]())
    assert _resample("matched.nc", "orbit[?].nc") == _resample("named.nc", "orbit[1].nc", "orbit[2].nc")


@needs_windows
def test_an_output_that_another_program_has_open(capsys):
    Path("towns.csv").write_bytes(TOWNS.encode())
    Path("out.csv").write_text("old")
    with open("out.csv"):
        assert main(["knn", "towns.csv", "--device", "cpu", "-o", "out.csv"]) == 2
    assert "cannot write out.csv: permission denied, or another program has it open" in capsys.readouterr().err
    assert (sorted(os.listdir()), Path("out.csv").read_text()) == (["out.csv", "towns.csv"], "old")
