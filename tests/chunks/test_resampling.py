"""nearmost.dask's resampling on the threaded scheduler, against the plain calls."""

import functools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from nearmost import geo
from tests.chunks.watching import count_indexes, count_searches, largest_input, nothing_is_computed
from tests.conftest import need, unpickle
from tests.geo import swaths
from tests.geo.swaths import assert_image

dask, xarray, pyresample = need("dask"), need("xarray"), need("pyresample")
lazy = need("dask.array").from_array
Resampler, resample = need("nearmost.dask").Resampler, need("nearmost.dask").resample

SOURCE, TARGET, RADIUS = swaths.over_the_pole(), swaths.polar_mesh(), 1.5e5
SHAPE = SOURCE[0].shape
AREA = pyresample.AreaDefinition(*("polar",) * 3, "EPSG:3995", 30, 24, (-3e6, -2.5e6, 2e6, 2e6))


@pytest.fixture
def searched(monkeypatch):
    """The number of targets in each search."""
    return count_searches(monkeypatch)


def test_same_bits_from_one_search(random, searched):
    data, mask = random.random((3, *SHAPE), np.float32), random.random(SHAPE) < 0.2
    hidden = np.ma.masked_less((data * 100).astype(np.int16), 30)
    with nothing_is_computed():
        source, target = (
            tuple(lazy(part, 17) for part in SOURCE),
            tuple(lazy(part, ((20, 0, 3), 33)) for part in TARGET),
        )
        resampler = Resampler(source, target, RADIUS, k=3, mask=lazy(mask, 9))
        images = resampler(lazy(data, (2, 11, 13))), resampler.gauss(data, 5e4), resampler(hidden, fill_value=-1)
    images[0].compute()
    for_one = sum(searched)
    found = dask.compute(*images)
    assert sum(searched) == 2 * for_one
    plain = geo.Resampler(SOURCE, TARGET, RADIUS, k=3, mask=mask)
    for image, computed, expected in zip(
        images, found, (plain(data), plain.gauss(data, 5e4), plain(hidden)), strict=True
    ):
        assert image.dtype == expected.dtype
        assert_image(computed, expected)


def _chunked(pair, chunks):
    return tuple(lazy(part, chunks) for part in pair)


def _image(random, kind):
    values = random.random((2, 2, *SHAPE))
    holed = np.where(random.random(values.shape) < 0.3, np.nan, values)
    return {
        "holed": holed.astype(np.float32),
        "masked": np.ma.masked_less((values * 100).astype(np.uint8), 30),
        "complex": holed + 1j * values,
        "swapped": (values[0, 0] * 1e4).astype(">i4"),
    }[kind]


@pytest.mark.parametrize("kind", ["holed", "masked", "complex", "swapped"])
@pytest.mark.parametrize("chunks", [-1, ((1, 0, 25, 14), (20, 30))], ids=["whole", "uneven"])
def test_every_argument(random, kind, chunks):
    data, mask = _image(random, kind), random.random(SHAPE) < 0.2
    source = np.ma.masked_greater(SOURCE[0], 170), SOURCE[1]
    for options in (
        {"k": 3, "mask": mask.ravel()},
        {"skip_missing": True, "fill_value": 7},
        {"k": 5, "sigma": 6e4, "fill_value": 3},
        {"k": 5, "sigma": 6e4, "skip_missing": True, "mask": mask},
    ):
        with nothing_is_computed():
            image = resample(_chunked(source, chunks), lazy(data, 30), _chunked(TARGET, (8, 40)), RADIUS, **options)
        expected = geo.resample(source, data, TARGET, RADIUS, **options)
        assert image.dtype == expected.dtype
        assert_image(image.compute(), expected)


@pytest.mark.parametrize("radius", [0, 3e5, np.inf])
def test_neighbours_tie_by_their_place_in_the_whole(radius):
    """Every pixel of the top row is the pole, and the grid's two edges are one meridian."""
    source = swaths.mesh(np.linspace(-180, 180, 37), np.linspace(90, 70, 11))
    target = swaths.mesh(np.linspace(-180, 175, 72), np.linspace(90, 60, 13))
    ours = Resampler(_chunked(source, (4, 5)), _chunked(target, (5, 11)), radius, k=6)
    plain = geo.Resampler(source, target, radius, k=6)
    found = dask.compute(ours.indices, ours.distances, ours.valid)
    for part, expected in zip(found, (plain.indices, plain.distances, plain.valid), strict=True):
        assert_image(part, expected)


@pytest.mark.parametrize(("source_shape", "target_shape"), [((2000,), (7, 23, 10)), ((5, 8, 50), (1610,))])
def test_places_of_any_shape(random, source_shape, target_shape):
    source, target = [part.reshape(source_shape) for part in SOURCE], [part.reshape(target_shape) for part in TARGET]
    data = random.random(source_shape)
    chunks = [tuple(-(-size // 3) for size in shape) for shape in (source_shape, target_shape)]
    image = resample(_chunked(source, chunks[0]), data, _chunked(target, chunks[1]), RADIUS, k=4, sigma=5e4)
    assert_image(image.compute(), geo.resample(source, data, target, RADIUS, k=4, sigma=5e4))


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_wide_target_travels_in_patches(random, tmp_path, searched, dtype):
    target = [part.astype(dtype) for part in swaths.mesh(np.linspace(-180, 180, 301), np.linspace(90, 50, 43))]
    data = np.memmap(tmp_path / "data", float, "w+", shape=SHAPE)
    data[:] = random.random(SHAPE)
    image = resample(_chunked(SOURCE, 15), data, target, RADIUS, k=3, sigma=5e4)
    assert_image(image.compute(), geo.resample(SOURCE, data, target, RADIUS, k=3, sigma=5e4))
    assert sum(searched) < len(searched) * target[0].size / 2


@pytest.mark.parametrize("noise", [0, 1e-3, 0.1])
def test_boxes_hold_their_places(random, noise):
    """Lines of places in every direction, some over a pole or the date line, and some with holes."""
    starts = random.uniform([-360, -90], [360, 90], (4000, 1, 2))
    steps = random.normal(size=(4000, 1, 2)) * 10 ** random.uniform(-9, 0, (4000, 1, 1))
    places = starts + steps * (np.arange(64)[:, None] + noise * 30 * random.normal(size=(4000, 64, 2)))
    places[random.random(places.shape) < 0.01] = np.nan
    lon, lat = np.moveaxis(places, -1, 0)
    boxes, vectors = need("nearmost.dask._chunks").Chunk(lon, lat).boxes(64, None), geo.unit_vectors(lon, lat)
    assert not ((vectors < boxes[:, None, :3]) | (vectors > boxes[:, None, 3:])).any()


@pytest.mark.parametrize(("lines", "run"), [(8, 32), (19, 45), (1, 7)])
def test_boxes_hold_their_tiles(lines, run):
    """Over the globe, where each component has its extremes inside some tile."""
    lon, lat = swaths.mesh(np.linspace(-183, 357, 1081), np.linspace(90, -90, 357))
    boxes = need("nearmost.dask._chunks").Chunk(lon, lat).boxes(run, lines=lines)
    down, across = np.indices(lon.shape)
    own, vectors = boxes[down // lines * -(-lon.shape[1] // run) + across // run], geo.unit_vectors(lon, lat)
    assert ((own[..., :3] <= vectors) & (vectors <= own[..., 3:])).all()
    assert (boxes[:, 3:] - boxes[:, :3]).max() < np.radians(lines + run) / 2


def test_nothing_on_one_side(random):
    data, none = random.random(SHAPE), (np.empty((0, 50)), np.empty((0, 50)))
    for source, image, target in [
        (SOURCE, data, none),
        (none, data[:0], TARGET),
        (SOURCE, np.empty((0, *SHAPE)), TARGET),
        ([part * np.nan for part in SOURCE], data, TARGET),
        (SOURCE, data, (np.array(10.0), np.array(85.0))),
    ]:
        found = resample(_chunked(source, 20), image, _chunked(target, 20), RADIUS)
        assert_image(np.asarray(found), geo.resample(source, image, target, RADIUS))


def test_a_grid_takes_the_chunks_of_its_data(random, monkeypatch):
    data, built = random.random(AREA.shape), count_indexes(monkeypatch)
    assert_image(resample(AREA, lazy(data, 12), TARGET, 2e5).compute(), geo.resample(AREA, data, TARGET, 2e5))
    assert sorted(built) == [72, 72, 144, 144, 144, 144]


def _strip(chunk_count):
    """Scan lines along the equator, and the places between them."""
    lon = np.arange(16 * chunk_count) / 100
    source, target = (swaths.mesh(lon + shift, np.arange(32) / 100) for shift in (0, 0.004))
    return _chunked(source, (-1, 16)), _chunked(target, (-1, 16))


def test_work_follows_the_chunks_that_meet(random, monkeypatch, searched):
    (source, target), built = _strip(40), count_indexes(monkeypatch)
    data = random.random(source[0].shape)
    np.testing.assert_array_equal(resample(source, data, target, 800).compute(), data)
    assert len(built) == 40
    assert len(searched) < 2 * 40
    assert sum(searched) < 1.1 * data.size


def test_the_graph_is_linear():
    def weigh(chunk_count):
        source, target = _strip(chunk_count)
        graph = resample(source, source[0], target, 800).dask
        return np.array([len(graph), sum(map(len, graph.get_all_dependencies().values())), len(pickle.dumps(graph))])

    few, more, many = map(weigh, (10, 100, 1000))
    assert (more < 11 * few).all()
    assert (many < 11 * more).all()


def test_no_task_gathers_a_long_swath():
    """However many the chunks, where memory allows no more than a few in one task."""

    def most_held(chunk_count):
        source, target = _strip(chunk_count)
        with dask.config.set({"array.chunk-size": 1 << 16}):
            return largest_input(resample(source, source[0], target, 800), "join")[1]

    assert most_held(256) < 1.5 * most_held(16)


def test_results_built_under_other_settings_compute_together(random):
    source, target = _strip(40)
    resampler, data = Resampler(source, target, 800), random.random(source[0].shape)
    with dask.config.set({"array.chunk-size": 1000}):
        tight = resampler(data), resampler.distances
    images = dask.compute(*tight, resampler(data), resampler.indices)
    plain = geo.Resampler(*dask.compute(source, target), 800)
    for image, expected in zip(images, (data, plain.distances, data, plain.indices), strict=True):
        assert_image(image, expected)


@pytest.mark.parametrize("chunks", [-1, 13])
def test_leaving_out_more_pixels(random, chunks):
    data, first, second = random.random(SHAPE), random.random(SHAPE) < 0.3, random.random(SHAPE) < 0.3
    image = Resampler(_chunked(SOURCE, chunks), TARGET, RADIUS, k=2, mask=first).without(second).gauss(data, 5e4)
    assert_image(image.compute(), geo.resample(SOURCE, data, TARGET, RADIUS, k=2, sigma=5e4, mask=first | second))


def test_images_with_masks_of_their_own_share_one_merge(random, monkeypatch):
    """The target is wide enough to be sent in patches, and they overhang it."""
    target, merged = geo.Grid(AREA.crs, AREA.area_extent, (75, 141)), []
    module, data = need("nearmost.dask._images"), np.ma.masked_less(random.random((2, *SHAPE)), 0.1)
    merge = module.merge
    monkeypatch.setattr(
        module,
        "merge",
        lambda offers, count, *rest, **named: merged.append(count) or merge(offers, count, *rest, **named),
    )
    few, many, none = random.random(SHAPE) < 0.01, random.random(SHAPE) < 0.7, np.zeros(SHAPE, bool)
    many[:20] = True
    resampler = Resampler(_chunked(SOURCE, 25), target, RADIUS, k=3)
    for masks in [(few,), (many,), (few, many), (many, none)]:
        narrowed = functools.reduce(Resampler.without, masks, resampler)
        plain = geo.Resampler(SOURCE, target, RADIUS, k=3, mask=np.any(masks, axis=0))
        nearest, mean = dask.compute(narrowed(data), narrowed.gauss(data, 5e4))
        assert_image(nearest, plain(data))
        assert_image(mean, plain.gauss(data, 5e4))
    merged.clear()
    dask.compute(resampler(data), resampler.without(few)(data), resampler.without(none)(data))
    assert 75 * 141 < sum(merged) < 1.2 * 75 * 141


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
    xarray.testing.assert_identical(resample(SOURCE, data.chunk(x=20, time=1), AREA, RADIUS), image)
    assert (image.dims, image.name, image.attrs, image.time.values.tolist()) == (data.dims, "t", data.attrs, [5, 6])
    np.testing.assert_allclose(image.x, AREA.projection_x_coords)
    assert_image(image.values[..., 2], geo.resample(SOURCE, data.values[..., 2], AREA, RADIUS))


def test_mistakes_show_before_computing():
    resampler = Resampler(SOURCE, TARGET, RADIUS)
    with pytest.raises(ValueError, match="source's shape"):
        resampler(np.zeros((3, 3)))
    with pytest.raises(ValueError, match="does not fit"):
        resampler(np.zeros(SHAPE, np.uint8), fill_value=-1)
    with pytest.raises(ValueError, match="sigma must be"):
        resample(SOURCE, SOURCE[0], TARGET, RADIUS, sigma=0)
    unknown = lazy(SOURCE[0])[lazy(SOURCE[0]) > 0]
    with pytest.raises(ValueError, match="the source has chunks of unknown size"):
        resample((unknown, unknown), SOURCE[0], TARGET, RADIUS)


def test_a_stored_pickle_of_the_first_release(random):
    """It names that release's tasks. Between two grids it holds none of Dask's own objects, which change with Dask."""
    need("pyresample")
    stored, data = unpickle("lazy-1.pickle"), random.random((6, 8))
    sides = [geo.Grid("EPSG:4326", extent, data.shape) for extent in [(0, 50, 8, 56), (1, 51, 7, 55)]]
    assert_image(stored["resampler"].gauss(data, 5e4).compute(), geo.Resampler(*sides, 9e4, k=2).gauss(data, 5e4))
    assert [stored["searches"].source.positions, stored["searches"].target.positions] == sides


def test_a_stored_pickle_of_version_6(random):
    stored, data = unpickle("lazy-6.pickle"), random.random((6, 8))
    sides = [geo.Grid("EPSG:4326", extent, data.shape) for extent in [(0, 50, 8, 56), (1, 51, 7, 55)]]
    assert_image(stored.gauss(data, 5e4).compute(), geo.Resampler(*sides, 9e4, k=2).gauss(data, 5e4))


def test_a_pickle_holds_no_tasks(random, monkeypatch):
    data, masks = random.random(SHAPE), random.random((2, *SHAPE)) < 0.2
    pickled = pickle.dumps(Resampler(SOURCE, AREA, RADIUS, mask=masks[0]).without(masks[1]))
    assert b"nearmost.dask._" not in pickled
    monkeypatch.setattr("nearmost.dask._worker.VERSION", "9.9.9")
    assert_image(pickle.loads(pickled)(data).compute(), geo.resample(SOURCE, data, AREA, RADIUS, mask=masks.any(0)))


def test_arrays_in_a_pickle_of_the_first_release(random):
    """They are Dask's own objects, so the state is made here and not stored."""
    data, mask = random.random(SHAPE), random.random(SHAPE) < 0.2
    made = Resampler(SOURCE, AREA, RADIUS, k=2, mask=mask)
    old, state = Resampler.__new__(Resampler), {}
    state.update(
        _source=SimpleNamespace(geometry=tuple(lazy(part, 17) for part in SOURCE)),
        _target=SimpleNamespace(geometry=geo.Grid(AREA.crs, AREA.area_extent, AREA.shape)),
        _question=made._question,
        _mask=lazy(mask, 17),
    )
    old.__setstate__(state)
    expected = geo.Resampler(SOURCE, AREA, RADIUS, k=2, mask=mask).gauss(data, 5e4)
    for resampler in (old, made):
        assert_image(pickle.loads(pickle.dumps(resampler)).gauss(data, 5e4).compute(), expected)
