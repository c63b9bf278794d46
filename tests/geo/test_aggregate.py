"""geo.aggregate."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearmost
from nearmost import geo
from nearmost.geo._cells import STATISTICS, find_cells
from tests.conftest import need
from tests.geo import oracles, swaths
from tests.geo.grids import GRIDS, grid_named
from tests.geo.swaths import assert_image

pyproj = need("pyproj")

SOURCE = swaths.over_the_pole()
SHAPE = SOURCE[0].shape
GRID = geo.Grid("EPSG:3995", (-3e6, -2e6, 1e6, 2e6), (14, 17))
GLOBE = geo.Grid("EPSG:4326", (-180, -90, 180, 90), (2, 4))


def _wild(random):
    """Sums that cancel, over every magnitude."""
    values = random.standard_normal(SHAPE) * 10.0 ** random.integers(-320, 300, SHAPE)
    values[:, 1::2] = np.where(random.random(values[:, 1::2].shape) < 0.7, -values[:, ::2], values[:, 1::2])
    return np.where(random.random(SHAPE) < 0.1, np.nan, values)


@pytest.mark.parametrize("how", STATISTICS)
def test_every_statistic_is_exact(device, random, how):
    images = [
        _wild(random),
        random.standard_normal(SHAPE).astype("f4"),
        random.integers(-(2**63), 2**63, SHAPE),
        random.integers(0, 2**64, SHAPE, "u8"),
        np.ma.masked_greater(random.integers(-99, 99, SHAPE, "i1"), 50),
    ]
    for image in images:
        mean = "f4" if image.itemsize < 8 else "f8"
        dtype = {"count": "i8", "sum": "f8", "mean": mean}.get(how, image.dtype)
        found = geo.aggregate(SOURCE, image, GRID, how, fill_value=7, device=device)
        assert_image(np.ma.getdata(found), oracles.aggregate(SOURCE, image, GRID, how, dtype, 7))
        assert np.ma.isMaskedArray(found) == (np.ma.isMaskedArray(image) and how != "count")


def test_the_bits_depend_on_no_order_or_limit(device, random):
    lon, lat = random.uniform(10, 14, (2, 70_000))
    data = random.standard_normal((2, 70_000)) * 10.0 ** random.integers(-9, 9, 70_000)
    grid, order = geo.Grid("EPSG:32632", (5e5, 1e6, 1e6, 1.5e6), (150, 150)), random.permutation(70_000)
    with nearmost.limits(threads=3):
        expected = geo.aggregate((lon, lat), data, grid, device="cpu")
    assert_image(expected[1], oracles.aggregate((lon, lat), data[1], grid, "mean", "f8"))
    with nearmost.limits(threads=1, memory=50_000 if device == "cpu" else 1_400_000):
        assert_image(geo.aggregate((lon[order], lat[order]), data[:, order], grid, device=device), expected)


@pytest.mark.parametrize(
    "name", [name for name in GRIDS if name not in ("rotated pole", "lambert in grads from Paris")]
)
def test_cells_are_those_of_proj(random, name):
    """Crowds of places, which are what gets estimated: in the middle of the grid, and at its ends."""
    grid = grid_named(name)
    rows, columns = (slice(None, None, size // 12 + 1) for size in grid.shape)
    lon, lat = (part[np.isfinite(part)] for part in grid.lonlat(rows, columns))
    centres = [0, -1, lon.argmin(), lat.argmax(), len(lon) // 2] if lon.size else []
    crowds = [
        np.append(part[centres], 0)[:, None] + random.uniform(-1, 1, (len(centres) + 1, 2500)) for part in (lon, lat)
    ]
    assert_array_equal(find_cells(*crowds, grid, "cpu"), oracles.cells(*crowds, grid))


def test_proj_is_spared(random):
    lon, lat = random.uniform(70, 73, (2, 100_000))
    with nearmost.explain() as calls:
        geo.aggregate((lon, lat), lon, geo.Grid("EPSG:3413", (1e6, 5e5, 2e6, 1.5e6), (1000, 1000)), device="cpu")
    assert calls[0]["candidates"] < 1000


def test_edges_the_date_line_and_the_poles():
    source = [-180, 180, 0, 360, -90, 270, 179.9, -1e-30, 5, np.nan], [90, 1, 0, -90, 1, 1, -1, 1, 91, 0]
    assert geo.aggregate(source, np.ones(10), GLOBE, "count").tolist() == [[2, 2, 1, 0], [0, 0, 2, 1]]
    pacific = ([179.0, -179.0, 181.0, 0.0], [1.0] * 4)
    for crs, extent in [("EPSG:4326", (170, 0, 190, 9)), ("EPSG:3857", (1.9e7, 0, 2.107e7, 1e6))]:
        assert geo.aggregate(pacific, np.ones(4), geo.Grid(crs, extent, (1, 2)), "count").tolist() == [[1, 2]]


@pytest.mark.parametrize("name", ["rotated pole", "lambert in grads from Paris", "disc swept by x"])
def test_a_grid_onto_itself(random, name):
    grid = grid_named(name)
    data = np.where(np.isfinite(grid.lonlat()[0]), random.random(grid.shape), np.nan)
    assert_image(geo.aggregate(grid, data, grid), data)


def test_infinities_and_zeros(device):
    source = np.repeat([-170.0, -80, 10, 100], 2), np.full(8, 10.0)
    data = np.array([np.inf, -1e308, np.inf, -np.inf, 1e308, 1e308, 0.0, -0.0])
    assert_array_equal(geo.aggregate(source, data, GLOBE, "sum", device=device)[0], [np.inf, np.nan, np.inf, 0])
    assert np.signbit(
        [geo.aggregate(source, data, GLOBE, how, device=device)[0, 3] for how in ("min", "max")]
    ).tolist() == [1, 0]


def test_masks_labels_and_nothing(random):
    data, lost = random.integers(0, 9, (2, *SHAPE), "i2"), random.random(SHAPE) < 0.5
    expected = geo.aggregate(SOURCE, np.where(lost, np.nan, data).astype("f4"), GRID)
    assert_image(geo.aggregate(SOURCE, data, GRID, mask=lost), expected)
    labelled = need("xarray").DataArray(np.where(lost, -1, data), dims=("band", "y", "x"), attrs={"_FillValue": -1})
    assert_image(geo.aggregate(SOURCE, labelled.transpose("x", "band", "y"), GRID), expected)
    assert_array_equal(geo.aggregate(SOURCE, labelled, GRID, "max") == -1, np.isnan(expected))
    assert_image(geo.aggregate(([], []), [], GRID, "count"), np.zeros(GRID.shape, int))


def test_gpu_arrays(cupy, random):
    source, data = tuple(random.uniform(80, 83, (2, 70, 100))), random.random((2, 70, 100), "f4")
    grid = geo.Grid("EPSG:3995", (7e5, -2e5, 1.2e6, 0), (20, 50))
    for how in ("mean", "min"):
        found = geo.aggregate(tuple(map(cupy.asarray, source)), cupy.asarray(data), grid, how, mask=data[0] > 0.9)
        assert_image(found.get(), geo.aggregate(source, data, grid, how, mask=data[0] > 0.9, device="cpu"))


def test_counts_equal_pyresamples(data):
    lon, lat, values = np.load(data / "swaths/ssmis_swath.npz")["data"].astype(float).T
    lon, lat, values = (part[abs(lon) <= 180] for part in (lon, lat, values))
    area, lazy = need("pyresample").load_area(data / "swaths/areas.yaml", "ease_sh"), need("dask.array").from_array
    expected = need("pyresample.bucket").BucketResampler(area, lazy(lon), lazy(lat)).get_count().compute()
    assert_array_equal(geo.aggregate((lon, lat), values, area, "count"), expected)


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ((SOURCE[0], GRID, "median"), ValueError, "how must be 'count', 'sum'"),
        ((SOURCE[0], SOURCE), TypeError, "only a grid has cells"),
        ((SOURCE[0][1:], GRID), ValueError, "does not end in the source's shape"),
        ((SOURCE[0] * 1j, GRID), TypeError, "must hold real numbers"),
        ((SOURCE[0], geo.Grid(4326, (0, 0, 1, 1), (10**5, 10**5))), ValueError, "at most 2,147,418,112 cells"),
    ],
)
def test_bad_arguments(arguments, error, words):
    with pytest.raises(error, match=words):
        geo.aggregate(SOURCE, *arguments)
