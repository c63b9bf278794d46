"""nearmost.dask.Resampler, and the Satpy and pyresample resamplers on top of it."""

import numpy as np
import pytest

from nearmost import geo

from . import swaths
from .conftest import need
from .swaths import assert_image

dask, xarray, pyresample = need("dask"), need("xarray"), need("pyresample")
lazy = need("dask.array").from_array
Resampler = need("nearmost.dask").Resampler

SOURCE, TARGET, RADIUS = swaths.over_the_pole(), swaths.polar_mesh(), 1.5e5
SHAPE = SOURCE[0].shape
AREA = pyresample.AreaDefinition(*("polar",) * 3, "EPSG:3995", 30, 24, (-3e6, -2.5e6, 2e6, 2e6))


@pytest.fixture
def searched(monkeypatch):
    """The number of targets in each search."""
    sizes, query = [], geo.Index.query
    monkeypatch.setattr(
        geo.Index, "query", lambda self, lon, *a, **k: sizes.append(lon.size) or query(self, lon, *a, **k)
    )
    return sizes


def _nothing_is_computed():
    return dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early"))


def test_same_bits_from_one_search(random, searched):
    data, mask = random.random((3, *SHAPE), np.float32), random.random(SHAPE) < 0.2
    hidden = np.ma.masked_less((data * 100).astype(np.int16), 30)
    with _nothing_is_computed():
        source, target = (
            tuple(lazy(part, 17) for part in SOURCE),
            tuple(lazy(part, ((20, 0, 3), 33)) for part in TARGET),
        )
        resampler = Resampler(source, target, RADIUS, k=3, mask=lazy(mask, 9))
        images = resampler(lazy(data, (2, 11, 13))), resampler.gauss(data, 5e4), resampler(hidden, fill_value=-1)
    found = dask.compute(*images)
    assert sum(searched) == TARGET[0].size
    plain = geo.Resampler(SOURCE, TARGET, RADIUS, k=3, mask=mask)
    for image, computed, expected in zip(
        images, found, (plain(data), plain.gauss(data, 5e4), plain(hidden)), strict=True
    ):
        assert image.dtype == expected.dtype
        assert_image(computed, expected)


def test_leaving_out_more_pixels(random):
    data, first, second = random.random(SHAPE), random.random(SHAPE) < 0.3, random.random(SHAPE) < 0.3
    image = Resampler(SOURCE, TARGET, RADIUS, k=2, mask=first).without(second).gauss(data, 5e4)
    assert_image(image.compute(), geo.resample(SOURCE, data, TARGET, RADIUS, k=2, sigma=5e4, mask=first | second))


def test_labelled_masks_and_lazy_masked_data(random):
    data, mask = np.ma.masked_less(random.random(SHAPE), 0.2), random.random(SHAPE) < 0.3
    expected = geo.resample(SOURCE, lazy(data, asarray=False), TARGET, RADIUS, mask=mask)
    assert_image(
        Resampler(SOURCE, TARGET, RADIUS, mask=xarray.DataArray(mask, dims=("y", "x")).T)(data).compute(), expected
    )


def test_labels_survive(random):
    data = xarray.DataArray(
        random.random((2, *SHAPE, 3)), {"time": [5, 6]}, ("time", "y", "x", "band"), "t", {"units": "K"}
    )
    image = Resampler(SOURCE, AREA, RADIUS)(data)
    assert (image.dims, image.name, image.attrs, image.time.values.tolist()) == (data.dims, "t", data.attrs, [5, 6])
    np.testing.assert_allclose(image.x, AREA.projection_x_coords)
    assert_image(image.values[..., 2], geo.resample(SOURCE, data.values[..., 2], AREA, RADIUS))


def test_mistakes_show_before_computing():
    resampler = Resampler(SOURCE, TARGET, RADIUS)
    with pytest.raises(ValueError, match="source's shape"):
        resampler(np.zeros((3, 3)))
    with pytest.raises(ValueError, match="does not fit"):
        resampler(np.zeros(SHAPE, np.uint8), fill_value=-1)


def _labelled(array, **attributes):
    dims = ("bands", "y", "x")[-array.ndim :]
    return xarray.DataArray(lazy(array, 32), {"bands": list("RGB")} if array.ndim == 3 else {}, dims, attrs=attributes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{"radius_of_influence": RADIUS}, {"mask_area": False}])
def test_a_satpy_scene(random, searched, options):
    scene = need("satpy").Scene()
    swath = pyresample.SwathDefinition(*(_labelled(part, resolution=60_000) for part in SOURCE))
    holed = np.where(random.random(SHAPE) < 0.1, np.nan, random.random(SHAPE, np.float32))
    scene["holed"] = _labelled(holed, area=swath, units="K")
    scene["colour"] = _labelled(random.random((3, *SHAPE)), area=swath)
    scene["flags"] = _labelled(random.integers(0, 20, SHAPE, np.uint8), area=swath, _FillValue=9)
    scene["counts"] = _labelled(random.integers(0, 20, SHAPE, np.int16), area=swath)
    names = "holed", "colour", "flags", "counts"
    with _nothing_is_computed():
        ours = scene.resample(AREA, resampler=need("nearmost.pyresample").SatpyResampler, **options)
    theirs = scene.resample(AREA, resampler="nearest", **options)
    for found, name in zip(dask.compute(*(ours[name] for name in names)), names, strict=True):
        xarray.testing.assert_equal(found, theirs[name].compute())
        assert (found.dtype, found.attrs) == (theirs[name].dtype, theirs[name].attrs)
    assert AREA.size <= sum(searched) < 1.2 * AREA.size


@pytest.mark.parametrize("wrap", [np.asarray, lazy, _labelled])
def test_pyresample_finds_the_entry_point(random, wrap):
    create = need("pyresample.future.resamplers").create_resampler
    data = random.random(SHAPE)
    image = create(pyresample.SwathDefinition(*SOURCE), AREA, "nearmost").resample(
        wrap(data), radius_of_influence=RADIUS
    )
    assert type(image) is type(wrap(data))
    assert_image(np.asarray(image), geo.resample(SOURCE, data, AREA, RADIUS))
