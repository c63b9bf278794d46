"""Small stand-ins for the files that the manual's commands name. Each is a function that gives the bytes."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.conftest import need
from tests.geo import swaths
from tests.io import point_files as formats

_random = np.random.default_rng(0)
CLOUD = _random.random((200, 3)) * 40
VECTORS = (_random.random((1200, 16)) * 255).astype("<f4")
AIRPORTS = [("Orly", 48.72, 2.38), ("Roissy", 49.01, 2.55), ("Heathrow", 51.47, -0.46), ("Tegel", 52.56, 13.29)]
AREAS = """ease_sh:
  projection: {proj: laea, lat_0: -90, lon_0: 0, a: 6371228.0}
  shape: [100, 100]
  area_extent: [-5326849, -5326849, 5326849, 5326849]
"""


def _lines(rows, delimiter=","):
    return "".join(f"{delimiter.join(map(str, row))}\n" for row in rows).encode()


def _orbit():
    for package in ("netCDF4", "pyproj", "pyresample", "rasterio"):
        need(package)
    lon, lat = swaths.over_the_pole()
    variables = {"lon": lon, "lat": -lat, "wind_speed": np.abs(lon) / 10, "sst": 200 + lat, "zenith": lat}
    variables["quality_level"] = np.arange(lon.size).reshape(lon.shape) % 6
    dataset = need("xarray").Dataset({name: (("row", "cell"), values) for name, values in variables.items()})
    with TemporaryDirectory() as folder:
        dataset.to_netcdf(Path(folder, "orbit.nc"))
        return Path(folder, "orbit.nc").read_bytes()


FILES = {
    "airports.csv": lambda: _lines([("name", "latitude", "longitude"), *AIRPORTS]),
    "airports.dat": lambda: _lines((n, name, *"abcd", lat, lon) for n, (name, lat, lon) in enumerate(AIRPORTS)),
    "all.npy": lambda: formats.npy(VECTORS),
    "areas.yaml": AREAS.encode,
    "atoms.npy": lambda: formats.npy(CLOUD),
    "base.bvecs": lambda: formats.vecs(VECTORS.astype("u1")),
    "descriptors.bvecs": lambda: formats.vecs(VECTORS.astype("u1")),
    "embeddings.npy": lambda: formats.npy(VECTORS / 255),
    "orbit.nc": _orbit,
    "orbit_1.nc": _orbit,
    "orbit_2.nc": _orbit,
    "queries.fvecs": lambda: formats.vecs(VECTORS[:10]),
    "sample.npy": lambda: formats.npy(VECTORS[:100]),
    "scan.bin": VECTORS[:, :4].tobytes,
    "scan_a.ply": lambda: formats.ply(CLOUD),
    "scan_b.ply": lambda: formats.ply(CLOUD + 0.5),
    "sift.hdf5": lambda: formats.hdf5(lambda file: file.update(train=VECTORS, test=VECTORS[:10])),
    "survey.laz": lambda: formats.las(CLOUD, compressed=True),
    "table.tsv": lambda: _lines(((row, *point) for row, point in enumerate(CLOUD)), "\t"),
    "targets.csv": lambda: formats.csv(CLOUD[:10]),
}
