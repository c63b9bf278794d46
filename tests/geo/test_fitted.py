"""Fitted grids: their positions are PROJ's, and nothing else changes them or the image."""

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import oracle
from tests.conftest import need
from tests.geo.grids import GEOSTATIONARY, GRIDS, grid_named, square

need("pyproj")


def assert_near_proj(grid, rows=slice(None), columns=slice(None)):
    found, expected = grid.unit_vectors(rows, columns), geo.unit_vectors(*grid.lonlat(rows, columns))
    np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
    assert np.nanmax(np.linalg.norm(found - expected, axis=-1), initial=0) * geo.EARTH_RADIUS <= 1e-4
    return found


@pytest.mark.parametrize("name", GRIDS)
def test_positions_are_projs_in_any_window(name, random):
    grid = grid_named(name)
    whole = assert_near_proj(grid)
    for _ in range(2):
        window = tuple(slice(*np.sort(random.choice(size + 1, 2, replace=False))) for size in grid.shape)
        np.testing.assert_array_equal(grid.unit_vectors(*window), whole[window])


@pytest.mark.parametrize(("crs", "half"), [("EPSG:3413", 4e6), (GEOSTATIONARY, 5.57e6), ("+proj=igh +R=6371000", 1e7)])
def test_windows_of_a_huge_grid(crs, half):
    grid = geo.Grid(crs, square(half), (15_000, 15_000))
    for top, left in (0, 0), (7400, 7400), (2150, 2150), (100, 7400), (7400, 4100), (14_850, 14_850):
        assert_near_proj(grid, slice(top, top + 150), slice(left, left + 150))


def test_few_pixels_are_projected():
    with nearmost.explain() as calls:
        geo.Grid("EPSG:3413", square(1e6, 2e6), (3000, 3000)).unit_vectors(slice(2000, 2100))
    assert calls[0]["job"] == "fit"
    assert calls[0]["candidates"] < 3000


@pytest.mark.parametrize("window", [np.s_[::-1, ::7], np.s_[-3:, 200:5:-9], np.s_[5:5, :], np.s_[:, 9999:]])
def test_any_slices(window):
    grid = grid_named("utm")
    np.testing.assert_array_equal(grid.unit_vectors(*window), grid.unit_vectors()[window])


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857", "EPSG:6933"])
def test_separable_axes_keep_their_exact_positions(crs):
    grid = geo.Grid(crs, square(80 if crs == "EPSG:4326" else 7e6), (50, 60))
    np.testing.assert_array_equal(grid.unit_vectors(), geo.unit_vectors(*grid.lonlat()))


def vectors(positions):
    return (positions.unit_vectors() if isinstance(positions, geo.Grid) else geo.unit_vectors(*positions)).reshape(
        -1, 3
    )


def swath(lon, lat, size, shape=(200, 180)):
    down, across = np.meshgrid(*(np.linspace(-size, size, count) for count in shape), indexing="ij")
    return lon + across + down / 3, lat + down / 2


EUROPE = geo.Grid("+proj=stere +lat_0=90 +lon_0=14 +lat_ts=60 +ellps=bessel", square(1e6, 0, -2.2e6), (190, 190))
PAIRS = {
    "a granule onto the arctic": (swath(20, 75, 4), grid_named("arctic"), 2e4),
    "a disc onto its limb": (grid_named("disc"), EUROPE, 1e5),
    "a region onto a disc": (EUROPE, grid_named("disc"), 3e4),
    "a wide swath onto a region": (swath(10, 55, 60, (300, 400)), EUROPE, 3e4),
    "an interrupted map onto a granule": (grid_named("goode"), swath(-40, 30, 8), 6e4),
    "the globe onto a region": (geo.Grid("EPSG:4326", (-180, -90, 180, 90), (180, 360)), EUROPE, 1e5),
    "no overlap": (grid_named("antarctic"), EUROPE, 1e5),
}


@pytest.mark.parametrize("shape", [(300, 13), (97, 101), (40, 257)])
def test_a_device_puts_each_pixel_where_the_host_does(shape, device):
    """A warp's 32 pixels span several rows, several polynomials, or the limb. The distances are the fit's errors."""
    for crs, extent in (GEOSTATIONARY, square(5.57e6)), ("EPSG:3413", square(4e6)):
        grid = geo.Grid(crs, extent, shape)
        own = np.where(np.isnan(vectors(grid)[:, 0]), -1, np.arange(shape[0] * shape[1]))
        nearest = geo.Resampler(grid.lonlat(), grid, 1.0, device=device)
        np.testing.assert_array_equal(nearest.indices.ravel(), own)
        np.testing.assert_array_equal(
            nearest.distances, geo.Resampler(grid.lonlat(), grid, 1.0, device="cpu").distances
        )


@pytest.mark.parametrize("name", PAIRS)
def test_culling_changes_no_neighbour(name, device, random):
    """A plain search of all the vectors has no culling, and the oracle vouches for it."""
    source, target, radius = PAIRS[name]
    points, queries = vectors(source), vectors(target)
    chord = oracle._chord(radius)
    expected = nearmost.knn(points, queries, 3, max_distance=chord, invalid="skip", device="cpu").indices
    rows = random.choice(len(queries), 5)
    np.testing.assert_array_equal(expected[rows], oracle.geo_knn(points, queries, 3, max_distance=radius, rows=rows)[1])
    assert (expected >= 0).any() == (name != "no overlap")

    found = geo.Resampler(source, target, radius, k=3, device=device).indices
    np.testing.assert_array_equal(found.reshape(-1, 3), expected)
    numbers = np.arange(len(points)).reshape(source.shape if isinstance(source, geo.Grid) else source[0].shape)
    image = geo.resample(source, numbers, target, radius, fill_value=-1, device=device)
    np.testing.assert_array_equal(image.ravel(), expected[:, 0])


@pytest.mark.parametrize("name", ["a disc onto its limb", "a wide swath onto a region"])
def test_masks_and_missing_values_follow_the_crop(name, random):
    source, target, radius = PAIRS[name]
    shape = source.shape if isinstance(source, geo.Grid) else source[0].shape
    mask, data = random.random(shape) < 0.5, random.random((2, *shape))
    expected = geo.Resampler(source, target, radius, mask=mask)(data)
    np.testing.assert_array_equal(geo.resample(source, data, target, radius, mask=mask.ravel()), expected)
    lacking = np.ma.MaskedArray(data, np.broadcast_to(mask, data.shape))
    found = geo.resample(source, lacking, target, radius, skip_missing=True)
    np.testing.assert_array_equal(found.filled(np.nan), expected)
    with pytest.raises(ValueError, match="does not end in the source's shape"):
        geo.resample(source, data[:, 1:], target, radius)


def test_far_tiles_are_never_projected():
    disc = geo.Grid(GEOSTATIONARY, square(5.57e6), (3712, 3712))
    with nearmost.explain() as calls:
        geo.Resampler(disc, swath(10, 10, 2), 5000)
    assert sum(call["candidates"] for call in calls if call["job"] == "fit") < 3712**2 / 50


@pytest.mark.parametrize("limit", [700_000, 1_500_000])
def test_a_fit_that_exceeds_the_memory_limit_goes_in_bands(limit):
    source, target = swath(0, 0, 85), geo.Grid(GEOSTATIONARY, square(5.57e6), (200, 200))
    expected = geo.resample(source, source[0], target, 1e5)
    with nearmost.limits(memory=limit), nearmost.explain() as calls:
        np.testing.assert_array_equal(geo.resample(source, source[0], target, 1e5), expected)
    assert [call["job"] for call in calls].count("resample") > 1


def test_an_error_in_the_projection_is_raised(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("nearmost.geo._projection.Projection.to_lonlat", interrupt)
    with pytest.raises(KeyboardInterrupt):
        grid_named("utm").unit_vectors()


@pytest.mark.parametrize("name", ["a disc onto its limb", "a region onto a disc", "a wide swath onto a region"])
def test_dask_has_the_same_bits_and_reads_no_far_chunk(name, random, monkeypatch):
    lazy, arrays = need("nearmost.dask"), need("dask.array")
    monkeypatch.setattr("nearmost.dask._places._CHUNK_PIXELS", 20_000)
    source, target, radius = PAIRS[name]
    data = random.random(source.shape if isinstance(source, geo.Grid) else source[0].shape)
    read = []
    image = arrays.from_array(data, (70, 90))
    watched = image.map_blocks(lambda block: read.append(1) or block, meta=data[:0, :0])
    found = lazy.resample(source, watched, target, radius, k=3, sigma=radius).compute(scheduler="sync")
    np.testing.assert_array_equal(found, geo.resample(source, data, target, radius, k=3, sigma=radius))
    assert len(read) == image.npartitions if source is EUROPE else len(read) <= image.npartitions / 2
    expected = geo.Resampler(source, target, radius).indices
    np.testing.assert_array_equal(lazy.Resampler(source, target, radius).indices.compute(), expected)
