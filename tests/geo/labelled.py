"""One small field, labelled in each of the ways that datasets are."""

import numpy as np

from nearmost import geo
from tests.conftest import need

xarray, pyproj = need("xarray"), need("pyproj")

GRID = geo.Grid(4326, (10, 50, 16, 56), (6, 6))  # square, so that no shape can tell the axes apart
LON, LAT = (np.array(part) for part in GRID.lonlat())
VALUES = np.arange(1.0, 37).reshape(6, 6)
RADIUS = 30_000
HEIGHT = 35_786_023.0
LAEA = geo.Grid(3035, (4.3e6, 3.0e6, 4.9e6, 3.6e6), (6, 6))
ROTATED = {
    "grid_mapping_name": "rotated_latitude_longitude",
    "grid_north_pole_latitude": 39.25,
    "grid_north_pole_longitude": -162.0,
}
GEOSTATIONARY = {
    "grid_mapping_name": "geostationary",
    "perspective_point_height": HEIGHT,
    "semi_major_axis": 6378137.0,
    "semi_minor_axis": 6356752.31414,
    "longitude_of_projection_origin": -75.0,
    "latitude_of_projection_origin": 0.0,
    "sweep_angle_axis": "x",
}
EAST, NORTH = {"units": "degrees_east"}, {"units": "degrees_north"}


def swath(values=VALUES):
    dims = ("scan", "pixel")
    places = {"lon": (dims, LON, EAST), "lat": (dims, LAT, NORTH)}
    return xarray.Dataset({"v": (("band", *dims)[-values.ndim :], values)}, places)


def axes(values=VALUES):
    places = {"lon": ("lon", GRID.x, EAST), "lat": ("lat", GRID.y, NORTH)}
    return xarray.Dataset({"v": (("band", "lat", "lon")[-values.ndim :], values)}, places)


def mapped(mapping, x, y, units, values=VALUES):
    """On a grid mapping, with no longitudes or latitudes."""
    names = ("grid_longitude", "grid_latitude") if mapping is ROTATED else [f"projection_{n}_coordinate" for n in "xy"]
    marks = [{"standard_name": name, "units": units} for name in names]
    return xarray.Dataset(
        {"v": (("band", "y", "x")[-values.ndim :], values, {"grid_mapping": "map"}), "map": ((), 0, mapping)},
        {"x": ("x", x, marks[0]), "y": ("y", y, marks[1])},
    )


def projected(values=VALUES):
    return mapped(LAEA.crs.to_cf(), LAEA.x, LAEA.y, "m", values)


def wrf(shift=0.0):
    """Three steps, whose values start at 1, 101 and 201. The nest moves east by `shift` degrees a step."""
    dims, steps = ("Time", "south_north", "west_east"), np.arange(3.0)[:, None, None]
    places = {
        "XLONG": (dims, LON + shift * steps, {"units": "degree_east"}),
        "XLAT": (dims, LAT + 0 * steps, {"units": "degree_north"}),
    }
    return xarray.Dataset({"v": (dims, VALUES + 100 * steps)}, places)


def moved_values():
    """What `wrf(1)` gives on GRID."""
    expected = np.full((3, 6, 6), np.nan)
    for step in range(3):
        expected[step, :, step:] = VALUES[:, : 6 - step] + 100 * step
    return expected


def shuffled(item, dims, random, *, renames=True):
    """The same labelled thing, with these two dimensions flipped, transposed and renamed at random."""
    item = item.isel({dim: slice(None, None, -1) for dim in dims if random.random() < 0.5})
    item = item.transpose(*random.permutation(list(item.dims)).tolist())
    if renames and random.random() < 0.5:
        item = item.rename(dict(zip(dims, random.permutation(["a", "b"]).tolist(), strict=True)))
    return item
