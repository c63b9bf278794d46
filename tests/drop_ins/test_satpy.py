"""The lazy resamplers for Satpy and for pyresample's registry."""

import numpy as np
import pytest

from nearmost import geo
from tests.chunks.watching import count_searches, nothing_is_computed
from tests.conftest import need
from tests.geo import swaths
from tests.geo.swaths import assert_image

dask, xarray, pyresample = need("dask"), need("xarray"), need("pyresample")
lazy, Resampler = need("dask.array").from_array, need("nearmost.dask").Resampler

SOURCE, RADIUS = swaths.over_the_pole(), 1.5e5
SHAPE = SOURCE[0].shape
AREA = pyresample.AreaDefinition(*("polar",) * 3, "EPSG:3995", 30, 24, (-3e6, -2.5e6, 2e6, 2e6))


def _labelled(array, **attributes):
    dims = ("bands", "y", "x")[-array.ndim :]
    return xarray.DataArray(lazy(array, 32), {"bands": list("RGB")} if array.ndim == 3 else {}, dims, attrs=attributes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{"radius_of_influence": RADIUS}, {"mask_area": False}])
def test_a_satpy_scene(random, monkeypatch, options):
    scene, searched = need("satpy").Scene(), count_searches(monkeypatch)
    swath = pyresample.SwathDefinition(*(_labelled(part, resolution=60_000) for part in SOURCE))
    holed = np.where(random.random(SHAPE) < 0.1, np.nan, random.random(SHAPE, np.float32))
    scene["holed"] = _labelled(holed, area=swath, units="K")
    scene["colour"] = _labelled(random.random((3, *SHAPE)), area=swath)
    scene["flags"] = _labelled(random.integers(0, 20, SHAPE, np.uint8), area=swath, _FillValue=9)
    scene["counts"] = _labelled(random.integers(0, 20, SHAPE, np.int16), area=swath)
    names = "holed", "colour", "flags", "counts"
    Resampler(swath, AREA, RADIUS)(holed).compute()
    for_one = sum(searched)
    searched.clear()
    with nothing_is_computed():
        ours = scene.resample(AREA, resampler=need("nearmost.pyresample").SatpyResampler, **options)
    theirs = scene.resample(AREA, resampler="nearest", **options)
    for found, name in zip(dask.compute(*(ours[name] for name in names)), names, strict=True):
        xarray.testing.assert_equal(found, theirs[name].compute())
        assert (found.dtype, found.attrs) == (theirs[name].dtype, theirs[name].attrs)
    assert 0 < sum(searched) < 1.5 * for_one


@pytest.mark.filterwarnings("ignore:NumPy data will be converted")
@pytest.mark.parametrize("wrap", [np.asarray, lazy, _labelled])
def test_pyresample_finds_the_entry_point(random, wrap):
    create = need("pyresample.future.resamplers").create_resampler
    data = random.random(SHAPE)
    image = create(pyresample.SwathDefinition(*SOURCE), AREA, "nearmost").resample(
        wrap(data), radius_of_influence=RADIUS
    )
    assert type(image) is type(wrap(data))
    assert_image(np.asarray(image), geo.resample(SOURCE, data, AREA, RADIUS))


def _both(data, area, **options):
    """A dataset as we and as Satpy resample it."""
    scene = need("satpy").Scene()
    scene["v"] = data.assign_attrs(area=area)
    kinds = need("nearmost.pyresample").SatpyResampler, "nearest"
    return [scene.resample(AREA, resampler=kind, radius_of_influence=RADIUS, **options)["v"] for kind in kinds]


@pytest.mark.filterwarnings("ignore")
def test_a_result_states_its_fill(random):
    swath = pyresample.SwathDefinition(*map(_labelled, SOURCE))
    counts = _labelled(random.integers(0, 200, SHAPE, np.uint8), _FillValue=np.int8(-1))
    for options, fill in [({}, 255), ({"fill_value": 222}, 222)]:
        ours, theirs = _both(counts, swath, **options)
        assert_image(ours.values, theirs.values)
        assert ours.attrs["_FillValue"] == ours.values.max() == fill


@pytest.mark.filterwarnings("ignore")
def test_an_area_follows_coordinates_only_if_they_are_its_own(random):
    values = random.random(AREA.shape)
    area = AREA.copy(area_extent=np.add(AREA.area_extent, 3e5))
    ours, theirs = _both(_labelled(values).assign_coords(y=area.projection_y_coords * -1e-8), area, reduce_data=False)
    assert_image(ours.values, theirs.values)
    ours, _ = _both(_labelled(values).assign_coords(y=area.projection_y_coords)[::-1], area, reduce_data=False)
    assert_image(ours.values, theirs.values)


@pytest.mark.filterwarnings("ignore:NumPy data will be converted")
def test_data_that_does_not_match_the_source_is_refused(random):
    resampler = need("nearmost.pyresample").NearestResampler(pyresample.SwathDefinition(*map(_labelled, SOURCE)), AREA)
    data = _labelled(random.random(SHAPE))
    for wrong, words in [(data.rename(y="line"), "dimensions do not match"), (data[1:], "shape is not equal")]:
        with pytest.raises(ValueError, match=words):
            resampler.resample(wrong, radius_of_influence=RADIUS)
    with pytest.raises(ValueError, match="do not match"):
        resampler.resample(data.values.T, radius_of_influence=RADIUS)
    with pytest.raises(ValueError, match="same shape as the source"):
        resampler.precompute(data[1:] > 0, RADIUS)
