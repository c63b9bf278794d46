"""geo.mosaic."""

import datetime
import math
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearmost
from nearmost import geo
from nearmost.geo._composite import RULES
from nearmost.geo._stream import Stream
from tests.conftest import need
from tests.geo import oracles, swaths
from tests.geo.swaths import assert_image

LON, LAT = swaths.over_the_pole(16)
SOURCES, RADIUS = [(LON + turn, LAT) for turn in (0, 40, 100)], 120e3
MESH = swaths.mesh(np.linspace(-180, 179, 200), np.linspace(90, 50, 90))
DATA = np.random.default_rng(0).random((3, 2, *LON.shape), np.float32)
DATA[DATA > 0.8] = np.nan
SCORES = np.where(DATA[:, 0] < 0.1, np.nan, np.random.default_rng(1).integers(0, 3, (3, *LON.shape)))


def _grid():
    need("pyproj")
    return geo.Grid("EPSG:3995", (-5e6, -4e6, 4e6, 4e6), (200, 210))


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("make", [_grid, lambda: MESH, lambda: (MESH[0].ravel(), MESH[1].ravel())])
def test_every_rule(rule, make):
    target = make()
    images, scores = (
        [geo.resample(source, own, target, RADIUS) for source, own in zip(SOURCES, parts, strict=True)]
        for parts in (DATA, SCORES[:, None])
    )
    found = geo.mosaic(zip(SOURCES, DATA, SCORES, strict=True), target, RADIUS, rule=rule)
    assert_image(found, oracles.mosaic(images, rule, np.array(scores)))


@pytest.mark.parametrize(
    "options",
    [
        {"method": "bilinear"},
        {"k": 3, "sigma": 5e4, "skip_missing": True},
        {"method": "inverse_distance", "k": 3, "power": 1},
    ],
)
def test_other_methods(device, options):
    images = [geo.resample(*pair, MESH, RADIUS, device="cpu", **options) for pair in zip(SOURCES, DATA, strict=True)]
    found = geo.mosaic(
        zip(SOURCES, DATA, [2, 1, 3], strict=True), MESH, RADIUS, rule="lowest", device=device, **options
    )
    assert_image(found, oracles.mosaic(images, "lowest", np.reshape([2, 1, 3], (3, 1, 1, 1))))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1e16, 1.0, -1e16, 1e-30, 0.1], math.fsum([1.0, 1e-30, 0.1]) / 5),
        (np.float32([3e38, 1, -3e38, np.nan]), np.float32(1 / 3)),
        ([1.5e308, 1.5e308, -1.5e308], 5e307),
        ([2**62 + 1, -(2**62), 2], 1.0),
        ([1e16j, 2.0, 1j, -1e16j], 0.5 + 0.25j),
        ([np.inf, 1.0, 1e-30], np.inf),
        ([np.inf, 1.0, -np.inf], np.nan),
    ],
)
def test_a_mean_is_exact_in_any_order(values, expected):
    place = [0], [0]
    for order in (values, values[::-1], [*values[1:], values[0]]):
        found = geo.mosaic([(place, np.array([value])) for value in order], ([0, 9], [0, 0]), 1, rule="mean")
        assert_array_equal(found[0], expected)
        assert np.isnan(found[1])


def test_scores_may_be_times_of_any_kind():
    pandas, place = need("pandas"), ([0], [0])
    east = datetime.timezone(datetime.timedelta(hours=3))
    times = [
        pandas.NaT,
        np.datetime64("2020-01-01T10:00"),
        datetime.datetime(2020, 1, 1, 12, tzinfo=east),
        pandas.Timestamp("2020-01-01T09:30"),
    ]
    lags = [pandas.Timedelta("2h"), np.timedelta64(61, "m"), datetime.timedelta(hours=1)]
    for scores in (times, lags):
        assert geo.mosaic([(place, [at], own) for at, own in enumerate(scores)], place, 1, rule="lowest") == [2]


def test_types_masks_and_fills():
    counts = np.ma.masked_invalid(DATA * 100).astype("f8").round()
    expected = geo.mosaic(zip(SOURCES, counts.filled(np.nan), strict=True), MESH, RADIUS)
    integers = [
        np.ma.MaskedArray(own.filled(0).astype(kind), own.mask) for own, kind in zip(counts, "bbh", strict=True)
    ]
    found = geo.mosaic(zip(SOURCES, integers, strict=True), MESH, RADIUS, fill_value=-1)
    assert_image(found, np.ma.MaskedArray(np.nan_to_num(expected).astype("i2"), np.isnan(expected)))
    assert (found.data[found.mask] == -1).all()
    assert set(geo.mosaic([(SOURCES[0], np.zeros(LON.shape, "u1"))], MESH, RADIUS).flat) == {0, 255}


def test_channels_are_matched_by_their_labels():
    array = need("xarray").DataArray
    labelled = [array(own, {"band": ["a", "b"]}, ("band", "y", "x")) for own in DATA]
    labelled[1] = labelled[1][::-1].transpose("x", "y", "band")
    expected = geo.mosaic(zip(SOURCES, DATA, strict=True), MESH, RADIUS)
    assert_image(geo.mosaic(zip(SOURCES, labelled, strict=True), MESH, RADIUS), expected)
    lags = [array(np.arange(len(LON)) * np.timedelta64(step, "m"), dims="y") for step in (1, -1, 2)]
    plain = [np.broadcast_to(np.arange(len(LON))[:, None] * step, LON.shape) for step in (1, -1, 2)]
    pair = (zip(SOURCES, *parts, strict=True) for parts in ((labelled, lags), (DATA, plain)))
    assert_image(*(geo.mosaic(each, MESH, RADIUS, rule="lowest") for each in pair))
    labelled[2]["band"] = ["a", "c"]
    with pytest.raises(ValueError, match="granule 2: its labels along band"):
        geo.mosaic(zip(SOURCES, labelled, strict=True), MESH, RADIUS)


def test_one_granule_is_held_and_only_its_tiles_are_searched(monkeypatch):
    held, searched, reports, onto = [], [], [], Stream.onto
    monkeypatch.setattr(
        Stream, "onto", lambda self, shape, *rest: searched.append(np.prod(shape)) or onto(self, shape, *rest)
    )

    def granules():
        for step in range(3):
            assert all(each() is None for each in held)
            made = [
                *swaths.mesh(np.linspace(0, 3, 20) + 50 * step, np.linspace(3, 0, 20)),
                np.full((20, 20), step + 0.0),
            ]
            held.extend(map(weakref.ref, made))
            yield tuple(made[:2]), made.pop()
            del made

    target = swaths.mesh(np.linspace(-180, 180, 1000), np.linspace(90, -90, 500))
    with nearmost.progress(lambda done, total: reports.append(done)):
        image = geo.mosaic(granules(), target, 30e3)
    assert_array_equal(np.unique(image), [0, 1, 2, np.nan])
    assert 0 < sum(searched) < image.size / 8
    assert reports == [1, 2, 3]


def test_gpu_arrays(cupy):
    granules = [
        (tuple(map(cupy.asarray, source)), cupy.asarray(own)) for source, own in zip(SOURCES, DATA, strict=True)
    ]
    assert_image(geo.mosaic(granules, MESH, RADIUS).get(), geo.mosaic(zip(SOURCES, DATA, strict=True), MESH, RADIUS))


@pytest.mark.parametrize(
    ("granules", "options", "error", "words"),
    [
        ([], {}, ValueError, "granules is empty"),
        ([DATA[0]], {}, TypeError, r"granule 0: a granule must be \(source, data\)"),
        ([(SOURCES[0], DATA[0])], {"rule": "best"}, ValueError, "rule must be"),
        ([(SOURCES[0], DATA[0])], {"rule": "lowest"}, ValueError, "needs .source, data, score"),
        ([(SOURCES[0], DATA[0], [1, 2])], {"rule": "lowest"}, ValueError, "score must be a number, or"),
        ([(SOURCES[0], DATA[0]), (SOURCES[0], DATA[0, 0])], {}, ValueError, "granule 1: its data has channels"),
        ([(SOURCES[0], DATA[0, :, 1:])], {}, ValueError, "granule 0: data has shape"),
        ([(SOURCES[0], np.ones(LON.shape, "u1"))], {"fill_value": -1}, ValueError, "does not fit"),
    ],
)
def test_bad_arguments(granules, options, error, words):
    with pytest.raises(error, match=words):
        geo.mosaic(granules, MESH, RADIUS, **options)
