"""Lazy inverse distance, bilinear and aggregates have the bits of the plain calls, in any chunks."""

import numpy as np
import pytest

from nearmost import geo
from nearmost.cli.synthetic import swath
from nearmost.geo._cells import STATISTICS
from tests.conftest import need
from tests.geo import swaths
from tests.geo.swaths import assert_image

dask, da, lazy, _ = need("dask"), need("dask.array"), need("nearmost.dask"), need("pyproj")

SOURCE = swaths.over_the_pole()
GRID = geo.Grid("EPSG:3995", (-3e6, -2e6, 1e6, 2e6), (14, 17))


@pytest.fixture(autouse=True)
def _in_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def _chunked(pair, chunks):
    return tuple(da.from_array(part, chunks) for part in pair)


def _scans(random):
    source = tuple(part[:, :60] for part in swath(208, 3200, start=60))
    target = tuple(part[::3, ::2] + random.uniform(-0.01, 0.01, (70, 30)) for part in source)
    return source, target, 2000, (48, 35)


def _globe(random):
    source = swaths.mesh(np.arange(0, 360, 10), np.linspace(90, -90, 121))
    return source, swaths.mesh(np.linspace(-180, 180, 50), [90, 89.5, 89, 60.1, 0.1, -89.7]), 7e5, (50, 13)


def _globe_on_its_side(random):
    source = tuple(part.T for part in swaths.mesh(np.arange(0, 360, 2), np.linspace(80, -80, 20)))
    return source, swaths.mesh(np.linspace(-5, 5, 50), [70, 1, -33]), 7e5, (30, 20)


@pytest.mark.parametrize("make", [_scans, _globe, _globe_on_its_side])
def test_bilinear(random, make):
    source, target, radius, chunks = make(random)
    data, lost = random.random((2, *source[0].shape), np.float32), random.random(source[0].shape) < 0.1
    expected = [geo.resample(source, data, target, radius, method="bilinear", mask=mask) for mask in (None, lost)]
    resampler = lazy.Resampler(_chunked(source, chunks), _chunked(target, 25), radius)
    found = dask.compute(resampler.bilinear(da.from_array(data, (1, 70, 20))), resampler.without(lost).bilinear(data))
    for image, wanted in zip(found, expected, strict=True):
        assert_image(image, wanted)
    assert np.isfinite(expected[0]).mean() > 0.8


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bilinear", "fill_value": -1},
        {"method": "bilinear", "skip_missing": True},
        {"method": "inverse_distance", "k": 4, "power": 3},
    ],
)
def test_a_cropped_grid_with_masked_data(random, options):
    source, target = (
        geo.Grid("EPSG:3413", (-4e6, -4e6, 4e6, 4e6), (200, 200)),
        geo.Grid(3995, (0, 0, 9e5, 9e5), (9, 30)),
    )
    data = np.ma.masked_greater(random.integers(0, 100, source.shape, "i2"), 90)
    found = lazy.resample(source, da.from_array(data, 90, asarray=False), target, 5e4, **options)
    assert_image(found.compute(), geo.resample(source, data, target, 5e4, **options))


@pytest.mark.parametrize("how", STATISTICS)
def test_aggregate(random, monkeypatch, how):
    monkeypatch.setattr(need("nearmost.dask._aggregate"), "_BAND_CELLS", 100)
    shape = (2, *SOURCE[0].shape)
    wild = random.standard_normal(shape) * 10.0 ** random.integers(-60, 60, shape)
    wild[1] = np.where(
        random.random(shape[1:]) < 0.3, random.choice([np.inf, -np.inf, 1.7e308, -1.7e308, np.nan], shape[1:]), wild[1]
    )
    lost = random.random(shape[1:]) < 0.2
    for data in (wild, np.ma.masked_less(random.integers(-(2**63), 2**63, shape), -(2**62))):
        found = lazy.aggregate(SOURCE, da.from_array(data, (2, 15, 30), asarray=False), GRID, how, mask=lost)
        expected = geo.aggregate(SOURCE, data, GRID, how, mask=lost)
        assert found.dtype == expected.dtype
        assert_image(found.compute(), expected)


def test_a_labelled_aggregate_of_a_grid(random):
    source = geo.Grid("EPSG:3413", (-2e6, -2e6, 2e6, 2e6), (40, 40))
    values = random.integers(-1, 9, source.shape, "i1")
    data = need("xarray").DataArray(values, dims=("y", "x"), name="v", attrs={"_FillValue": -1, "units": "K"})
    for how, units in [("max", "K"), ("count", "1")]:
        found = lazy.aggregate(source, data.chunk(25), GRID, how)
        assert (found.name, found.units, found.x.values.tolist()) == ("v", units, GRID.x.tolist())
        assert_image(found.values, geo.aggregate(source, data, GRID, how))
