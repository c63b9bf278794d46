"""Satpy's resampler by name: the Gaussian mean, and searches that are kept in `cache_dir`."""

import os
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests.chunks.watching import nothing_is_computed
from tests.conftest import need
from tests.geo import swaths
from tests.geo.swaths import assert_image

dask, xarray, pyresample, satpy = map(need, ("dask", "xarray", "pyresample", "satpy"))
lazy, SatpyResampler = need("dask.array").from_array, need("nearmost.pyresample").SatpyResampler
need("nearmost.satpy")

DISC = pyresample.AreaDefinition(*("disc",) * 3, "+proj=geos +h=35785831", 90, 96, (-5.6e6, -5.5e6, 5.5e6, 5.7e6))
AREA = pyresample.AreaDefinition(*("north",) * 3, "EPSG:3035", 30, 24, (2e6, 1e6, 7e6, 7.5e6))
RADIUS = 2e5
ARC = 2 * geo.EARTH_RADIUS * np.arcsin(RADIUS / 2 / geo.EARTH_RADIUS)


def _labelled(array, **attributes):
    dims = ("bands", "y", "x")[-array.ndim :]
    chunks = (2, 10, 25)[-array.ndim :]
    values = array if hasattr(array, "dask") else lazy(array, chunks)
    return xarray.DataArray(values, {"bands": list("RGB")} if array.ndim == 3 else {}, dims, attrs=attributes)


def _scene(source, target=AREA, **options):
    """Resampled as by a new process, which has no resampler in memory."""
    scene = satpy.Scene()
    for name, values in options.pop("datasets").items():
        scene[name] = (values if hasattr(values, "attrs") else _labelled(values)).assign_attrs(area=source)
    need("satpy.resample.base").resamplers_cache.clear()
    return scene.resample(target, **{"resampler": "nearmost", "radius_of_influence": RADIUS, **options})


def _image(values, source=DISC, target=AREA, **options):
    return _scene(source, target, datasets={"v": values}, **{"reduce_data": False, **options})["v"].values


@pytest.fixture
def values(random):
    return random.random(DISC.shape, np.float32)


@pytest.fixture
def products(random, values):
    return {
        "holed": np.where(values < 0.05, np.nan, values),
        "colour": random.random((3, *DISC.shape)),
        "classes": _labelled(random.integers(0, 20, DISC.shape, np.uint8), _FillValue=9),
        "cloudy": values > 0.5,
    }


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "not" / "made yet")


@pytest.fixture
def searches(monkeypatch):
    """A list that grows with each search for a cache."""
    made, create = [], geo.Resampler.__init__
    monkeypatch.setattr(geo.Resampler, "__init__", lambda *given, **named: made.append(1) or create(*given, **named))
    return made


def _files(folder):
    return [os.path.join(folder, name) for name in sorted(os.listdir(folder))]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{}, {"sigma": 1e5, "neighbours": 4}, {"reduce_data": False, "fill_value": 0}])
def test_a_cache_changes_no_result(products, folder, searches, options):
    plain = _scene(DISC, datasets=products, **options)
    with dask.config.set({"array.chunk-size": "4KiB"}):  # so that the target has several chunks
        cold = _scene(DISC, datasets=products, cache_dir=folder, **options)
    with nothing_is_computed():
        warm = _scene(DISC, datasets=products, cache_dir=folder, **options)
    assert len(searches) == len(_files(folder)) == 1
    for name in products:
        expected = plain[name].compute()
        for found in (cold[name], warm[name]):
            xarray.testing.assert_identical(found.compute().rename(None), expected.rename(None))
            assert found.dtype == found.values.dtype == expected.dtype


@pytest.mark.filterwarnings("ignore")
def test_by_name_it_is_satpys_nearest(values):
    assert_image(*(_image(values, resampler=name, reduce_data=True) for name in ("nearmost", "nearest")))


def test_the_gaussian_mean_is_for_floats(products):
    done = _scene(DISC, datasets=products, sigma=1e5, reduce_data=False)
    for name in ("holed", "colour"):
        assert_image(done[name].values, geo.resample(DISC, products[name], AREA, ARC, k=8, sigma=1e5))
    assert_image(done["classes"].values, geo.resample(DISC, products["classes"], AREA, ARC))
    assert done["classes"].attrs["_FillValue"] == 9
    assert done["cloudy"].dtype == bool


def test_the_gaussian_mean_of_a_swath_leaves_out_its_gaps(random):
    source, area = swaths.over_the_pole(), AREA.copy(area_extent=(2e6, 5e6, 7e6, 9e6))
    holed = np.where(random.random(source[0].shape) < 0.2, np.nan, random.random(source[0].shape))
    found = _image(holed, pyresample.SwathDefinition(*map(_labelled, source)), area, sigma=1e5, neighbours=3)
    assert np.isfinite(found).any()
    assert_image(found, geo.resample(source, holed, area, ARC, k=3, sigma=1e5, skip_missing=True))


def test_wrong_options(values):
    with pytest.warns(UserWarning, match="sigmas has no effect; the keyword is sigma"):
        _image(values, sigmas=1e5)
    for options, words in [({"sigma": 0}, "sigma"), ({"sigma": 1e5, "neighbours": 0}, "neighbours")]:
        with pytest.raises(ValueError, match=words):
            _image(values, **options)


def test_a_pickled_resampler_leaves_its_plans_behind(values, folder):
    resampler, options = SatpyResampler(DISC, AREA), {"radius_of_influence": RADIUS, "cache_dir": folder}
    fresh = len(pickle.dumps(resampler._searches))
    image = resampler.resample(_labelled(values), **options)
    assert len(pickle.dumps(resampler._searches)) < fresh + 4 * AREA.size
    assert_image(pickle.loads(pickle.dumps(resampler)).resample(_labelled(values), **options).values, image.values)


def test_a_kept_plan_is_a_resampler_file(values, folder):
    image = _image(values, cache_dir=folder)
    assert_image(geo.Resampler.load(*_files(folder))(values), image)


def test_all_that_decides_a_plan_is_in_its_key(values, folder, searches, monkeypatch):
    cases = [
        {},
        {"radius_of_influence": RADIUS / 2},
        {"sigma": 1e5},
        {"sigma": 1e5, "neighbours": 3},
        {"target": AREA.copy(area_extent=np.add(AREA.area_extent, 1e-3))},
        {"target": AREA.copy(height=12)},
        {"source": DISC.copy(projection="+proj=geos +h=35785831 +lon_0=9.5")},
    ]
    for count, options in enumerate(cases, 1):
        assert_image(_image(values, cache_dir=folder, **options), _image(values, **options))
        assert len(searches) == len(_files(folder)) == count
    _image(values, cache_dir=folder, sigma=3e4, fill_value=0, device="cpu", target=AREA.copy(area_id="renamed"))
    assert len(searches) == len(cases)
    for count, (module, name) in enumerate([(nearmost, "__version__"), (need("pyproj"), "proj_version_str")], 1):
        monkeypatch.setattr(module, name, "99")
        _image(values, cache_dir=folder)
        assert len(searches) == len(cases) + count


def test_a_given_mask_is_in_the_key(values, folder, searches):
    for limit, count in [(0.3, 1), (0.6, 2), (0.3, 2)]:
        options = {"mask": _labelled(values < limit), "radius_of_influence": RADIUS, "cache_dir": folder}
        image = SatpyResampler(DISC, AREA).resample(_labelled(values), **options)
        assert_image(image.values, geo.resample(DISC, values, AREA, ARC, mask=values < limit))
        assert len(searches) == count


def test_a_swath_is_kept_only_unmasked_and_by_its_values(values, folder, searches, caplog):
    def swath(shift):
        lon, lat = DISC.get_lonlats()
        return pyresample.SwathDefinition(
            *(_labelled(lazy(part, 50, name=f"same-{at}")) for at, part in enumerate([lon + shift, lat]))
        )

    _image(values, swath(0), cache_dir=folder)
    assert "give mask_area=False" in caplog.text
    assert not os.path.exists(folder)
    for shift, count in [(0, 1), (5, 2), (0, 2)]:
        assert_image(_image(values, swath(shift), cache_dir=folder, mask_area=False), _image(values, swath(shift)))
        assert len(searches) == count


def test_a_damaged_or_foreign_file_is_searched_again(values, folder, searches, tmp_path):
    expected = _image(values, cache_dir=folder)
    _image(values, cache_dir=str(tmp_path / "other"), radius_of_influence=RADIUS / 3)
    [path], [other] = _files(folder), _files(tmp_path / "other")
    with open(path, "rb") as file:
        sound = file.read()
    flipped = bytearray(sound)
    flipped[sound.index(b"indices.npy") + 1000] ^= 1
    for count, content in enumerate([b"", sound[: len(sound) // 2], flipped, b"notes", None], 3):
        with open(path, "wb") as file:
            file.write(content or b"")
        if content is None:
            shutil.copy(other, path)
        for _ in range(2):
            assert_image(_image(values, cache_dir=folder), expected)
        assert len(searches) == count


def test_a_folder_that_cannot_be_written_loses_no_result(values, tmp_path):
    (tmp_path / "file").touch()
    with pytest.warns(UserWarning, match="give a cache_dir that can be written"):
        assert_image(_image(values, cache_dir=str(tmp_path / "file")), _image(values))


def test_two_writers_share_a_folder(values, folder, monkeypatch):
    both, sync = threading.Barrier(2, timeout=60), os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (both.wait(), sync(file)))  # each has written, and neither renamed

    def resample(_):
        return SatpyResampler(DISC, AREA).resample(_labelled(values), folder, radius_of_influence=RADIUS).values

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(resample, range(2))
    assert_image(first, second)
    assert_image(geo.Resampler.load(*_files(folder))(values), first)


def test_only_the_chunks_that_a_plan_uses_are_read(values, folder):
    read = set()

    def reading(block, block_id):
        read.add(block_id)
        return block

    data = lazy(values, (10, 25)).map_blocks(reading, meta=values[:0])
    assert_image(_image(data, cache_dir=folder), _image(values))
    indices = geo.Resampler(DISC, AREA, ARC).indices
    rows, columns = np.unravel_index(indices[indices >= 0], DISC.shape)
    assert read == set(zip(rows // 10, columns // 25, strict=True))
    read.clear()
    unseen = AREA.copy(projection="+proj=laea +lon_0=180", area_extent=(-1e6, -1e6, 1e6, 1e6))
    assert np.isnan(_image(data, target=unseen, cache_dir=folder)).all()
    assert not read


@pytest.mark.parametrize(
    ("method", "options"),
    [("bilinear", {}), ("inverse_distance", {"k": 8, "power": 1}), ("mean", None), ("count", None)],
)
def test_other_methods(products, tmp_path, method, options):
    datasets = {name: products[name] for name in ("holed", "classes")}
    own = {"power": 1} if method == "inverse_distance" else {}
    scene = _scene(DISC, datasets=datasets, method=method, reduce_data=False, cache_dir=str(tmp_path), **own)
    if options is None:
        expected = [geo.aggregate(DISC, image, AREA, method) for image in datasets.values()]
    else:
        expected = [geo.resample(DISC, datasets["holed"], AREA, ARC, method=method, **options)]
        expected.append(geo.resample(DISC, datasets["classes"], AREA, ARC))
    for name, image in zip(datasets, expected, strict=True):
        assert_image(scene[name].values, image)
