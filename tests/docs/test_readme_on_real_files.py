"""The README's commands, on real files under the names that it gives them."""

import io
import re
import shlex
import shutil
import sys

import numpy as np

from nearmost.cli import main
from tests.conftest import need
from tests.docs.test_docs import CALLS_NEARMOST, ROOT, blocks

REAL = {"scan_a.ply": "scans/bun000.ply", "scan_b.ply": "scans/bun045.ply", "orbit.nc": "swaths/ascat*.nc"}


def test_every_command(data, tmp_path, monkeypatch):
    rasterio, *_ = map(need, ("rasterio", "netCDF4", "plyfile", "pyproj", "xarray"))
    monkeypatch.chdir(tmp_path)
    for name, pattern in REAL.items():
        shutil.copyfile(next(data.glob(pattern)), name)
    for line in re.findall(CALLS_NEARMOST, "\n".join(blocks(ROOT / "README.md", "sh"))):
        piped, _, command = line.rpartition("| ")
        text = shlex.split(piped)[-1].replace("\\n", "\n") if piped else ""
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(text.encode()))))
        assert main(shlex.split(command, comments=True)[1:]) == 0

    with np.load("matches.npz") as matches:
        assert matches["indices"].shape == (40097, 1)
        assert round(1000 * np.median(matches["distances"])) == 29  # millimetres, as the scans are not aligned
    with rasterio.open("wind.tif") as file:
        wind = file.read(1, masked=True)
        assert max(map(abs, file.bounds)) < 3.4e6  # 60° south
    assert wind.count() > 500
    assert 0.2 <= wind.min() < wind.max() <= 20.25
