"""geo.resample and geo.Resampler against brute force."""

import pickle
import tracemalloc
import zipfile

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests.conftest import ROOT, need
from tests.geo import swaths
from tests.geo.swaths import assert_image

SOURCE, TARGET, RADIUS = swaths.over_the_pole(), swaths.polar_mesh(), 90e3
SHAPE = SOURCE[0].shape


@pytest.fixture(params=["streamed", "kept"])
def resample(request, device):
    def kept(source, data, target, radius, *, sigma=None, fill_value=None, **options):
        resampler = geo.Resampler(source, target, radius, device=device, **options)
        return resampler.gauss(data, sigma, fill_value=fill_value) if sigma else resampler(data, fill_value=fill_value)

    return kept if request.param == "kept" else lambda *a, **options: geo.resample(*a, device=device, **options)


@pytest.mark.parametrize(
    "dtype",
    ["bool", "int8", "uint8", "int16", "uint32", "int64", "uint64", "float16", "float32", "float64", "complex64"],
)
def test_nearest_keeps_every_type(resample, random, dtype):
    data = random.integers(0, 2**62 if "int64" in dtype else 100, (2, 3, *SHAPE)).astype(dtype)
    data += 1j * data[::-1] if dtype == "complex64" else False
    fill = True if dtype == "bool" else np.iinfo(dtype).max if "int" in dtype else np.nan
    assert_image(resample(SOURCE, data, TARGET, RADIUS), swaths.nearest(SOURCE, data, TARGET, RADIUS, fill))
    assert_image(resample(SOURCE, data, TARGET, RADIUS, fill_value=1), swaths.nearest(SOURCE, data, TARGET, RADIUS, 1))


def test_no_pixel_is_lost_at_the_pole_or_the_date_line(resample):
    image = resample(SOURCE, np.ones(SHAPE), swaths.mesh([-180, -179.9, 0, 179.9, 180, 360], [90, 89.9, 89]), RADIUS)
    assert (image == 1).all()


def test_longitudes_from_0_to_360(resample, random):
    data = random.random(SHAPE)
    turned = (SOURCE[0] % 360, SOURCE[1]), (TARGET[0].round() % 360, TARGET[1])
    expected = resample(SOURCE, data, (TARGET[0].round(), TARGET[1]), RADIUS, k=4, sigma=5e4)
    assert_image(resample(turned[0], data, turned[1], RADIUS, k=4, sigma=5e4), expected)


@pytest.mark.parametrize("bad", [-999, -1e10, np.nan])
def test_pixels_with_no_position(resample, random, bad):
    data, lost = random.random(SHAPE), random.random(SHAPE) < 0.4
    source = np.where(lost, bad, SOURCE[0]), SOURCE[1]
    assert_image(resample(source, data, TARGET, RADIUS), swaths.nearest(SOURCE, data, TARGET, RADIUS, mask=lost))
    assert np.isnan(resample((SOURCE[0], np.full(SHAPE, bad)), data, TARGET, RADIUS)).all()
    assert np.isnan(resample(SOURCE, data, (TARGET[0] * 0 + bad, TARGET[1]), RADIUS)).all()


def test_empty_geometries(resample):
    nothing = np.zeros(0), np.zeros(0)
    assert np.isnan(resample(nothing, np.zeros((2, 0)), TARGET, RADIUS)).all()
    assert resample(SOURCE, np.zeros((2, *SHAPE)), nothing, RADIUS).shape == (2, 0)
    assert resample(SOURCE, np.zeros((0, *SHAPE)), TARGET, RADIUS).shape == (0, *TARGET[0].shape)


def test_255_is_not_fill(resample, random):
    hidden = random.random(SHAPE) < 0.3
    image = resample(SOURCE, np.ma.array(np.full(SHAPE, 255, np.uint8), mask=hidden), TARGET, RADIUS)
    mask = swaths.nearest(SOURCE, hidden, TARGET, RADIUS, True)
    assert 0 < mask.mean() < 1
    assert_image(image, np.ma.array(np.full(mask.shape, 255, np.uint8), mask=mask))


def test_masks_survive_in_lists(random):
    data = np.ma.masked_less(random.random((2, *SHAPE)), 0.3)
    assert_image(geo.resample(SOURCE, list(data), TARGET, RADIUS), geo.resample(SOURCE, data, TARGET, RADIUS))
    with pytest.raises(ValueError, match="masked"):
        nearmost.Index([np.ma.array([1.0, 2.0], mask=[0, 1])])


def test_strided_images_and_a_mask(resample, random):
    data = random.random((*SHAPE[::-1], 3)).astype(">f4").T[:, ::-1]
    mask = np.asfortranarray(random.random(SHAPE) < 0.5)
    expected = swaths.nearest(SOURCE, data.astype("f4"), TARGET, RADIUS, mask=mask)
    assert_image(resample(SOURCE, data, TARGET, RADIUS, mask=mask), expected)


def test_gaussian_means(resample, random):
    data = random.random((11, *SHAPE))
    found = resample(SOURCE, data, TARGET, 2e5, k=6, sigma=7e4)
    for channel in (0, 10):
        np.testing.assert_allclose(found[channel], swaths.gauss(SOURCE, data[channel], TARGET, 2e5, 6, 7e4), rtol=1e-12)
    assert resample(SOURCE, np.zeros(SHAPE, np.uint8), TARGET, 2e5, k=2, sigma=1e4).dtype == np.float32
    assert np.nanmax(resample(SOURCE, np.full(SHAPE, 2**60), TARGET, 2e5, k=2, sigma=1e5)) == pytest.approx(2**60)


def test_gaussian_means_are_the_same_bits_everywhere(resample, random):
    job = SOURCE, random.random(SHAPE), TARGET, 2e5
    assert_image(resample(*job, k=6, sigma=3e4), geo.resample(*job, k=6, sigma=3e4, device="cpu"))


@pytest.mark.parametrize("sigma", [1.0, 1e-320])
def test_weights_cannot_all_underflow(resample, random, sigma):
    data = random.random(SHAPE)
    assert_image(resample(SOURCE, data, TARGET, RADIUS, k=4, sigma=sigma), swaths.nearest(SOURCE, data, TARGET, RADIUS))


def test_one_missing_pixel_touches_only_its_neighbours(resample, random):
    indices = swaths.neighbours(SOURCE, TARGET, 4, 2e5)[1]
    pixel = indices[indices[:, 3] >= 0][-1, 3]
    touched = (indices == pixel).any(axis=1).reshape(TARGET[0].shape)
    data = random.random(SHAPE)
    clean = resample(SOURCE, data, TARGET, 2e5, k=4, sigma=1e3)
    data.flat[pixel] = np.nan
    assert_image(resample(SOURCE, data, TARGET, 2e5, k=4, sigma=1e3), np.where(touched, np.nan, clean))
    masked = resample(SOURCE, np.ma.masked_invalid(data), TARGET, 2e5, k=4, sigma=1e3)
    assert_image(masked, np.ma.array(clean, mask=touched | np.isnan(clean)))


@pytest.mark.parametrize("memory", [None, 300_000])
def test_each_channel_gets_its_nearest_good_pixel(device, random, memory):
    data = random.random((4, *SHAPE))
    bad = random.random(data.shape) < np.array([0, 0.1, 0.9, 1])[:, None, None]
    mask = random.random(SHAPE) < 0.2
    options = {"mask": mask, "skip_missing": True, "device": device}
    with nearmost.limits(memory=memory):
        image = geo.resample(SOURCE, np.where(bad, np.nan, data), TARGET, 2e5, **options)
        mean = geo.resample(SOURCE, np.ma.array(data, mask=bad), TARGET, 2e5, k=3, sigma=1e5, **options)
    for channel, own in enumerate(bad | mask):
        assert_image(image[channel], swaths.nearest(SOURCE, data[channel], TARGET, 2e5, mask=own))
        expected = swaths.gauss(SOURCE, data[channel], TARGET, 2e5, 3, 1e5, own)
        np.testing.assert_array_equal(mean.mask[channel], np.isnan(expected))
        np.testing.assert_allclose(mean[channel].filled(np.nan), expected, rtol=1e-12)


def test_a_geostationary_disc_with_space_around_it(resample):
    need("pyproj")
    disc = geo.Grid("+proj=geos +h=35785831 +lon_0=170 +ellps=WGS84", (-5.6e6, -5.6e6, 5.6e6, 5.6e6), (50, 50))
    on_earth = np.isfinite(disc.lonlat()[0])
    assert 0.6 < on_earth.mean() < 0.8
    numbers = np.arange(2500.0).reshape(50, 50)
    assert_image(resample(disc, numbers, disc, 1.0), np.where(on_earth, numbers, np.nan))


def test_a_grid_streams_in_tiles(device, random):
    need("pyproj")
    grid = geo.Grid("EPSG:3995", (-2e6, -2e6, 2e6, 2e6), (700, 500))
    data = random.random(SHAPE, np.float32)
    expected = geo.Resampler(SOURCE, grid.lonlat(), 3e5, k=16).gauss(data, 1e5)
    out, reports = np.empty(grid.shape, np.float32), []
    tracemalloc.start()
    with nearmost.limits(memory=4_000_000), nearmost.progress(lambda *report: reports.append(report)):
        assert geo.resample(SOURCE, data, grid, 3e5, k=16, sigma=1e5, out=out, device=device) is out
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(out, expected, rtol=1e-6)
    assert peak < 2_000_000  # the grid's places alone are 5.6 MB
    assert reports == sorted(reports)
    assert reports[-1] == (350_000, 350_000)


@pytest.mark.huge
def test_15000_squared_at_k_16(device, random):
    target = np.broadcast_arrays(np.linspace(-180, 180, 15000), np.linspace(60, 90, 15000)[:, None])
    data = random.random(SHAPE, np.float32)
    with nearmost.limits(memory=2**30):
        image = geo.resample(SOURCE, data, target, 3e5, k=16, sigma=1e5, device=device)
    corner = tuple(part[-2:, -50:] for part in target)
    np.testing.assert_allclose(image[-2:, -50:], swaths.gauss(SOURCE, data, corner, 3e5, 16, 1e5), rtol=1e-6)


def test_out(random):
    data = random.random((2, *SHAPE))
    expected = swaths.nearest(SOURCE, data, TARGET, RADIUS)
    for out in (np.zeros(expected.shape, order="F"), np.zeros((2, 23, 140))[..., ::2]):
        assert_image(geo.resample(SOURCE, data, TARGET, RADIUS, out=out), expected)
    masked = np.ma.zeros(expected.shape)
    geo.resample(SOURCE, data, TARGET, RADIUS, out=masked)
    assert_image(masked, np.ma.masked_invalid(expected))
    with pytest.raises(ValueError, match="share memory"):
        geo.resample(SOURCE, data, SOURCE, RADIUS, out=data)
    with pytest.raises(ValueError, match="share memory"):
        geo.resample(SOURCE, data[0], TARGET, RADIUS, out=TARGET[0])
    found = geo.resample(SOURCE, data.astype(">c16"), TARGET, RADIUS, out=np.ma.zeros(expected.shape, complex))
    assert_image(found, np.ma.masked_invalid(expected + 0j))


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"data": np.zeros(SHAPE[::-1])}, ValueError, "does not end in the source's shape"),
        ({"source": SOURCE[0]}, TypeError, "source must be a"),
        ({"radius": -1}, ValueError, "radius must be 0 or more"),
        ({"radius": np.nan}, ValueError, "radius must be 0 or more"),
        ({"sigma": 0}, ValueError, "sigma must be more than 0"),
        ({"k": 0}, ValueError, "k must be at least 1"),
        ({"fill_value": 256}, ValueError, "does not fit the type uint8"),
        ({"fill_value": np.nan}, ValueError, "does not fit the type uint8"),
        ({"fill_value": "x"}, TypeError, "fill_value must be"),
        ({"fill_value": np.ma.masked}, TypeError, "fill_value must be"),
        ({"data": np.zeros(SHAPE, complex), "fill_value": [1, 2]}, TypeError, "fill_value must be"),
        ({"data": np.zeros(SHAPE, complex), "out": [0]}, TypeError, "out needs NumPy"),
        ({"data": np.zeros(3, complex)}, ValueError, r"data has shape \(3,\)"),
        ({"mask": np.zeros(SHAPE)}, TypeError, "mask must be bool"),
        ({"out": np.zeros(TARGET[0].shape)}, ValueError, "out must be uint8"),
        ({"out": np.broadcast_to(np.uint8(0), TARGET[0].shape)}, TypeError, "writable"),
    ],
)
def test_bad_arguments(change, error, words):
    with pytest.raises(error, match=words):
        geo.resample(**{"source": SOURCE, "data": np.zeros(SHAPE, np.uint8), "target": TARGET, "radius": 1} | change)


def test_out_may_touch_the_data_but_not_share_a_byte():
    places, memory = ([0, 1], [0, 0]), np.zeros(32, np.uint8)
    data = memory[:16].view(float)
    data[:] = 3, 4
    assert geo.resample(places, data, places, 1, out=memory[16:].view(float)).tolist() == [3, 4]
    with pytest.raises(ValueError, match="share memory"):
        geo.resample(places, data, places, 1, out=memory[15:31].view(float))


@pytest.mark.parametrize(("dtype", "too_large"), [("float16", 7e4), ("bfloat16", 3.4e38), ("complex64", 1e39j)])
def test_a_fill_is_rounded_but_never_lost(dtype, too_large):
    data = np.ones(1, need("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype)
    resampler = geo.Resampler(([0], [0]), ([90], [0]), 1)
    for fill in (0.1, -np.inf, data[0]):
        assert resampler(data, fill_value=fill)[0] == data.dtype.type(fill)
    assert resampler(np.ma.array(data), fill_value=7).filled()[0] == 7
    with pytest.raises(ValueError, match=f"does not fit the type {dtype}"):
        resampler(data, fill_value=too_large)


def test_saving_and_pickling(tmp_path, random):
    resampler = geo.Resampler(SOURCE, TARGET, RADIUS, k=3)
    resampler.save(tmp_path / "plan")
    data = random.random(SHAPE)
    for copy in (geo.Resampler.load(tmp_path / "plan"), pickle.loads(pickle.dumps(resampler))):
        swaths.assert_neighbours(copy, swaths.neighbours(SOURCE, TARGET, 3, RADIUS))
        assert_image(copy.valid, np.isfinite(resampler(data)))
        assert_image(copy.gauss(data, 5e4), resampler.gauss(data, 5e4))
        with pytest.raises(ValueError, match="source's shape"):
            copy(data.T)


def test_the_first_file_format_stays_readable():
    resampler = geo.Resampler.load(ROOT / "tests/stored/resampler-1.npz")
    assert resampler.indices.tolist() == [[1, 0], [-1, -1]]
    assert resampler.distances[0] == pytest.approx([27798.72, 83396.16])
    assert resampler(np.int16([[5, 6]]), fill_value=0).tolist() == [6, 0]


def test_damage_never_loads_as_another_plan(tmp_path):
    path = tmp_path / "plan"
    good = (ROOT / "tests/stored/resampler-1.npz").read_bytes()
    refusals = []
    for place in range(len(good)):
        for content in (good[:place], good[:place] + bytes([good[place] ^ 0x11]) + good[place + 1 :]):
            path.write_bytes(content)
            try:
                assert geo.Resampler.load(path).indices.tolist() == [[1, 0], [-1, -1]]
            except ValueError as error:
                refusals.append(str(error))
    assert len(refusals) > 1.5 * len(good)
    assert all("is damaged" in text or "not a nearmost" in text for text in refusals)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"nearmost_resampler": np.int64(3)}, "version 3, from a newer nearmost"),
        ({"indices": np.int32([[1, 0], [2, -1]])}, "damaged: its neighbours are out of range"),
        ({"indices": np.array([[1, 0], [{}, -1]])}, "damaged"),
    ],
)
def test_refused_files(tmp_path, change, words):
    with np.load(ROOT / "tests/stored/resampler-1.npz") as members:
        np.savez(tmp_path / "plan.npz", **{**members, **change})
    with pytest.raises(ValueError, match=words):
        geo.Resampler.load(tmp_path / "plan.npz")
    zipfile.ZipFile(tmp_path / "other.zip", "w").close()
    with pytest.raises(ValueError, match="not a nearmost resampler"):
        geo.Resampler.load(tmp_path / "other.zip")
