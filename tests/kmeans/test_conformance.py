"""k-means equals its oracle, bit for bit, on every back end and with every arithmetic."""

import zlib
from functools import cache

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.conftest import BACKENDS, INSTRUCTION_SETS, need
from tests.kmeans import oracle as kmeans_oracle
from tests.kmeans.oracle import assert_same_clustering

_FILTERS = {**INSTRUCTION_SETS, "opencl": [], "cuda": ["mma", "wgmma"]}
_FAMILIES = shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL
_TYPES = "float64 float16 bfloat16 bool int8 uint8 int16 uint16 int32 uint32 int64 uint64".split()  # noqa: SIM905

pytestmark = pytest.mark.parametrize(
    ("backend", "arithmetic"),
    [(name, setting) for name in BACKENDS for setting in ["auto", "off", "float32", *_FILTERS[name]]],
    indirect=["backend"],
)


@cache
def _solved(make, *arguments):
    """A problem and its answer, which all the back ends share."""
    points, init, options = make(np.random.default_rng(zlib.crc32(repr(arguments).encode())), *arguments)
    return points, init, options, kmeans_oracle.kmeans(points, init, **options)


@pytest.fixture
def solve(backend, arithmetic, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", arithmetic)
    return lambda *arguments, **options: nearmost.kmeans(*arguments, device=backend, **options)


@pytest.fixture
def agrees(solve):
    def run(make, *arguments):
        points, init, options, expected = _solved(make, *arguments)
        try:
            assert_same_clustering(solve(points, len(init), init=init, **options), expected)
        except AssertionError as error:
            raise AssertionError(f"{make.__name__}{arguments}: {error}") from None

    return run


def sized(random, n, d, k, max_iter=3):
    points = shapes.gaussian(random, n, d)
    return points, points[:k], {"max_iter": max_iter, "tol": 0}


def test_sizes(agrees):
    for d in (1, 2, 3, 4, 5, 8, 9, 16, 17, 33, 64, 65, 128, 130, 768):
        agrees(sized, 300, d, 34 if d < 100 else 9)
    for n, k in [(1, 1), (2, 2), (127, 1), (128, 128), (129, 127), (255, 129), (256, 2), (257, 256), (700, 257)]:
        agrees(sized, n, 3, k)
        agrees(sized, n, 20, k)
    agrees(sized, 1100, 12, 530, 2)
    agrees(sized, 2200, 7, 2100, 1)


def shaped(random, family, d):
    points = _FAMILIES[family][0](random, 400, d)
    return points, points[random.choice(400, 40, replace=False)], {"max_iter": 5}


@pytest.mark.parametrize("d", [3, 24])
def test_shapes_of_data(agrees, d):
    for family in _FAMILIES:
        if not family.startswith("far"):
            agrees(shaped, family, d)


def long_run(random, d, k):
    """Overlapping blobs, over which bounds come to skip most rows."""
    points = random.normal(size=(k // 2, d))[random.integers(k // 2, size=2500)] + random.normal(size=(2500, d)) / d
    return points.astype(np.float32), points[:k].astype(np.float32), {"tol": 0}


def test_runs_to_the_end(agrees):
    for d, k in [(1, 40), (2, 90), (3, 64), (7, 50), (20, 30)]:
        agrees(long_run, d, k)


def two_blobs(random, spread):
    """Long enough rows for int8, which the CPU must give up unless the blobs overlap."""
    points = random.normal(size=(2, 64))[np.arange(600) % 2] + spread * random.normal(size=(600, 64))
    return points.astype(np.float32), points[:130].astype(np.float32), {"max_iter": 3}


def test_a_filter_that_cannot_separate(agrees):
    for spread in (1e-3, 0.9, 30):
        agrees(two_blobs, spread)


def worst_rounding(random, size):
    """All that int8 drops from the last row lies along its nearest centre, which the other only just loses to."""
    row = np.append(1, np.full(63, 0.49 / 127))
    init = np.outer([-size, size], np.arange(64) > 0)
    init[0, 0] = 2 * init[1] @ row * (1 - 1e-6)
    return np.array([np.zeros(64)] * 30 + [-row, row]), init, {"max_iter": 0}


def test_worst_rounding(agrees):
    for size in (1e-4, 1e-3, 0.01):
        assert _solved(worst_rounding, size)[3].labels[-1] == 1
        agrees(worst_rounding, size)


def near_ties(random, d, dtype, offset):
    """Centres come in groups that are equal or one unit in the last place apart, and some points bisect two groups."""
    init = np.repeat(random.normal(size=(12, d)) + offset, 4, axis=0).astype(dtype)
    init = np.nextafter(init, init + random.integers(-1, 2, init.shape).astype(dtype) * (random.random((48, 1)) < 0.7))
    init = random.permutation(init.astype(dtype))
    middles = (init[random.integers(48, size=300)] + init[random.integers(48, size=300)]) / 2
    return np.concatenate([middles, (random.normal(size=(200, d)) + offset).astype(dtype)]), init, {"max_iter": 0}


def ties_later(random, d):
    """On a small lattice, means keep landing where some rows tie."""
    points = random.integers(12 if d == 2 else 2, size=(600, d)).astype(np.float32)
    return points, points[:45], {"tol": 0}


def far_centres(random, distance):
    """All on one side, so that the scores x·c − |c|²/2 are negative, and in part too much so for a GPU's lift."""
    return random.normal(size=(500, 8)), random.normal(size=(70, 8)) + distance, {"max_iter": 0}


def test_centres_far_from_every_row(agrees):
    for distance in (1, 1.5, 2, 3, 5, 100):
        agrees(far_centres, distance)


def test_ties(agrees):
    for d in (2, 3, 16, 100):
        for dtype, offset in [("float32", 0), ("float32", 1000), ("float64", 0), ("float64", 1e9)]:
            agrees(near_ties, d, dtype, offset)
    agrees(ties_later, 2)
    agrees(ties_later, 9)


def few_centres(random, maker, *arguments):
    """As few as the CPU scores across its lanes, on any instruction set."""
    points, init, options = globals()[maker](random, *arguments)
    return points, init[:12], options | {"max_iter": 3}


def tight_far_groups(random, d):
    points = 1e5 * random.normal(size=(3, d))[np.arange(400) % 3] + random.normal(size=(400, d))
    return points, points, {}


def overflowing_product(random, d):
    """Far rows, and among the centres one so far that its product with them is infinite in float32."""
    points = random.normal(size=(400, d)) * np.where(np.arange(400) % 7 == 3, 1e12, 1)[:, None]
    return points, np.insert(points[3::7], 5, 1e29, axis=0), {}


def test_few_centres(agrees):
    for d in (2, 9):
        agrees(few_centres, "tight_far_groups", d)
        agrees(few_centres, "overflowing_product", d)
        agrees(few_centres, "near_ties", d, "float32", 1000)
        for scales in [(1e-162,) * 2, (1e150,) * 2, (1, 1e16), (1, 1e150)]:
            agrees(few_centres, "scaled", d, *scales)


def scaled(random, d, scale, init_scale):
    points = random.uniform(-1, 1, (400, d))
    points[:8] = np.sign(points[:8])
    return points * scale, points[:35] * init_scale, {"max_iter": 6}


def cancelling(random, d):
    """Sums that float64 would get wrong: terms of every size, whose largest cancel."""
    points = random.normal(size=(100, d)) * 10.0 ** random.integers(-320, 149, (100, d))
    return np.concatenate([points, -points[:90] * (abs(points[:90]) > 1e-200)]), points[:1], {}


def spanning(random, d, bits, top):
    """Terms of both signs that span so many bits below 2**top, with some halfway between a limb's units."""
    exponents = top - random.integers(bits - 52, size=(200, d))
    points = random.choice([-1, 1], (200, d)) * np.ldexp(random.integers(2**52, 2**53, (200, d)), exponents - 53)
    points[:40] = np.ldexp(random.choice([-3, -1, 1, 3], (40, d)), top - bits + random.integers(bits - 1, size=(40, d)))
    return points, points[40:43], {"max_iter": 3, "weights": np.full(200, 2.0 ** (top - 1))}


def test_sums_of_any_width(agrees):
    for bits, top in [(64, 0), (96, 0), (150, 0), (192, 0), (200, 0), (64, -510), (96, 330)]:
        agrees(spanning, 11, bits, top)


def test_scales(agrees):
    for d in (2, 18):
        for scale, init_scale in [(1e-160,) * 2, (1e-170,) * 2, (1e-310,) * 2, (1e150,) * 2, (1, 1e150), (1e30, 1e-30)]:
            agrees(scaled, d, scale, init_scale)
        agrees(cancelling, d)


def narrow_ties(random, d, scale):
    """Ties that float32 sums get wrong, and at some scales underflow or overflow."""
    points, init, _ = near_ties(random, d, "float32", 0)
    return points * np.float32(scale), init * np.float32(scale), {"max_iter": 2}


def test_float32_scales(agrees):
    for scale in (2.0**-140, 2.0**-72, 2.0**-42, 1, 2.0**62, 2.0**120):
        agrees(narrow_ties, 43, scale)


def ordered_centres(random):
    """Along a walk, each centre is nearer than the last to the rows at its end."""
    points = np.cumsum(random.normal(size=(1200, 12)) + 1, axis=0, dtype=np.float32)
    return points, points[:1100:2], {"max_iter": 3}


def test_centres_in_order(agrees):
    agrees(ordered_centres)


def typed(random, dtype, d):
    values = random.random((300, d)) < 0.5 if dtype == "bool" else random.random((300, d)) * 120
    points = values.astype(need("ml_dtypes").bfloat16 if dtype == "bfloat16" else dtype)
    return points, points[:10], {"max_iter": 3, "weights": points[::-1, 0]}


def wide_centres(random, d):
    return shapes.gaussian(random, 300, d), random.normal(size=(10, d)), {"max_iter": 3}


def strided(random, d):
    points = np.asfortranarray(shapes.gaussian(random, 600, 2 * d))[::-2, ::2]
    return points, points[::30], {"max_iter": 3, "weights": random.random(900)[::-3]}


def test_types_and_strides(agrees):
    for d in (3, 20):
        for dtype in _TYPES:
            agrees(typed, dtype, d)
        agrees(wide_centres, d)
        agrees(strided, d)


def weighted(random, d, kind):
    points = shapes.gaussian(random, 400, d)
    weights = {
        "zeros": random.random(400) * (random.random(400) < 0.3),
        "few": np.arange(400) % 100 == 7,
        "spread": 10.0 ** random.uniform(-300, 150, 400),
        "subnormal": random.integers(1, 9, 400) * 5e-324,
    }[kind]
    return points, np.concatenate([points[:30], points[:6] + 50]), {"weights": weights, "max_iter": 8}


def test_weights(agrees):
    for d in (2, 20):
        for kind in ("zeros", "few", "spread", "subnormal"):
            agrees(weighted, d, kind)


def directed(random, d, dtype):
    """Rows of any length. Some centres start empty, and the first gets two rows that cancel."""
    points = random.normal(size=(300, d)) * 10.0 ** random.integers(-3, 4, (300, 1))
    points[:, -1] = 0
    points[:, 0] = abs(points[:, 0])
    points[-2:] = np.outer([3, -5], np.arange(d) == d - 1)
    init = np.concatenate([-np.eye(1, d), points[:12], 2 * points[:2]])
    weights = np.append(random.random(298), [1, 1])
    return points.astype(dtype), init.astype(dtype), {"metric": "cosine", "weights": weights, "max_iter": 6}


def test_cosine(agrees):
    for d in (3, 20):
        agrees(directed, d, "float32")
        agrees(directed, d, "float64")


@cache
def _seeded(family, n, d, k, is_weighted):
    random = np.random.default_rng(n)
    points = _FAMILIES[family][0](random, n, d)
    weights = random.random(n) + 0.01 if is_weighted else None
    return points, weights, kmeans_oracle.greedy_rows(points, np.ones(n) if weights is None else weights, k, seed=n)


def test_seeding(solve):
    for family, n, d, k, is_weighted in [
        ("gaussian", 1, 2, 1, False),
        ("gaussian", 255, 1, 20, True),
        ("clustered", 1500, 3, 40, False),
        ("lattice", 1100, 2, 1030, False),
        ("few-levels", 300, 2, 60, False),
        ("all-equal", 257, 12, 9, True),
        ("gaussian", 1030, 40, 20, True),
        ("gaussian", 260, 12, 100, False),
        ("bytes", 600, 130, 12, False),
        ("duplicate-rows", 512, 20, 30, False),
        ("two-tight-clusters", 513, 20, 12, False),
        ("huge-row", 700, 20, 12, False),
        ("survey", 400, 3, 12, True),
    ]:
        points, weights, rows = _seeded(family, n, d, k, is_weighted)
        found = solve(points, k, weights=weights, seed=n, max_iter=0)
        np.testing.assert_array_equal(found.centers, points[rows], err_msg=family)
