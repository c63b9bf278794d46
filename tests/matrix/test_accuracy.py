"""The contract's error, entry by entry, on every back end and in every arithmetic."""

import zlib
from functools import cache

import numpy as np
import pytest

import nearmost
from nearmost.io.points import read_points
from tests import oracle, shapes
from tests.matrix.arithmetics import every_arithmetic, set_arithmetic  # noqa: F401
from tests.matrix.errors import assert_within, check_matrices

pytestmark = every_arithmetic


def _case(x, y):
    """The oracle takes longer than the library, so each case is worked out once for all back ends."""
    return x, y, oracle.squared_distances(x if y is None else y, x)


def _random(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


@cache
def _family(family, d):
    y, x = shapes.draw(family, _random(family, d), 70, 37, d)
    return _case(x, y), _case(y, None), _case(x.astype("f8"), y.astype("f8"))


def test_every_shape(backend, arithmetic):
    for family in shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL:
        for d in (3, 20, 130) if family in shapes.LOW_DIMENSIONAL else (9, 64, 300):
            print(family, d)
            for case in _family(family, d):
                check_matrices(*case, backend)


@cache
def _long_rows(dtype, d):
    """Sums whose roundings all lean one way, and pairs at every angle, on both sides of any threshold."""
    random = _random(dtype, d)
    levels = random.random((24, 1)) + 0.5
    angles = np.geomspace(1e-4, 2, 24)[:, None]
    base = random.standard_normal(d)
    turned = np.cos(angles) * base + np.sin(angles) * random.standard_normal((24, d))
    tail = np.full((24, d), 2.0**-12 if dtype == "f4" else 2.0**-26.5) * np.linspace(0.9, 1.1, 24)[:, None]
    tail[:, 0] = np.linspace(1, 4, 24)
    sets = (np.broadcast_to(levels, (24, d)), turned, tail, random.random((24, d)))
    # The negatives keep the centre away from the rows.
    return [_case(np.concatenate([rows, -rows, 0 * rows[:12]]).astype(dtype), None) for rows in sets]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_sums(backend, arithmetic, dtype):
    for d in (128, 768, 5000):
        for case in _long_rows(dtype, d):
            check_matrices(*case, backend, ["squared"])


@pytest.mark.parametrize("d", [16, 128, 768, 1536])
def test_constant_rows_beside_the_threshold(backend, arithmetic, d):
    """Equal products are all truncated alike. So few pairs are doubted that a product's own entries are kept."""
    random = _random("f4", d)
    for _ in range(4):
        x = random.uniform(1, 2) * random.uniform(1, 1.2, (10, 1)) * np.ones(d)
        y = np.zeros((256, d))
        y[:50] = x[0] * np.linspace(0.1, 0.9, 50)[:, None]
        check_matrices(*_case(x.astype("f4"), y.astype("f4")), backend, ["squared"])


@cache
def _longest_rows(dtype):
    rows = np.repeat(np.linspace(-0.7, 1.3, 5)[:, None], 40_001, axis=1).astype(dtype)
    return _case(rows, None)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_forty_thousand_dimensions(backend, arithmetic, dtype):
    check_matrices(*_longest_rows(dtype), backend, ["plain"])


@cache
def _scaled(dtype, d):
    random = _random(dtype, d)
    powers = (-44, -38, -30, -20, 0, 18, 19, 30, 37.6) if dtype == "f4" else (-320, -165, -160, -154, -100, 0, 100, 149)
    sets = [random.uniform(-8, 8, (21, d)) * 10.0**power for power in powers]
    one_huge_column, one_tiny_column = sets[4].copy(), np.ones((21, d))
    one_huge_column[:, 0] = sets[-1][0, 0]
    one_tiny_column[:, -1] = sets[2][:, -1]
    mixed = np.concatenate([rows[:5] for rows in sets])
    sets = [rows.astype(dtype) for rows in (*sets, one_huge_column, one_tiny_column, mixed)]
    return [_case(rows, None) for rows in sets] + [_case(sets[2], sets[7]), _case(sets[7], sets[2])]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_whole_range_of_the_type(backend, arithmetic, dtype):
    for d in (2, 40):
        for case in _scaled(dtype, d):
            check_matrices(*case, backend)


def test_overflow_is_that_of_the_reference(backend, arithmetic):
    for d in (1, 40):
        x = np.zeros((6, d), "f4")
        x[:, 0] = [0, 1e19, 2e19, 3e38, -3e38, 1]
        plain, squared = nearmost.cdist(x, device=backend), nearmost.cdist(x, squared=True, device=backend)
        assert np.argwhere(np.isinf(plain)).tolist() == [[3, 4], [4, 3]]
        assert np.isinf(squared[0]).tolist() == [False, False, True, True, True, False]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_gamma(backend, arithmetic, dtype, random):
    for d in (2, 40):
        rows = random.standard_normal((30, d)) * np.logspace(-25, 25, 30)[:, None]
        x, _, squared = _case(rows.astype(dtype), None)
        for gamma in (0, 5e-324, 1e-300, 1e-50, 1e-40, 1e-10, 1, 1e10, 1e40, 1e48, 1.7e308):
            assert_within(nearmost.rbf(x, gamma=gamma, device=backend), squared, "rbf", gamma)
        assert_within(nearmost.rbf(x, device=backend), squared, "rbf", 1 / d)


@cache
def _near_duplicates(dtype, d):
    random = _random(dtype, d)
    x = (random.standard_normal((150, d)) + 30).astype(dtype)
    steps = np.geomspace(np.finfo(dtype).eps, 3, 150)[:, None]
    y = (x + steps * random.standard_normal((150, d))).astype(dtype)
    y[:10] = x[:10]
    y[5:10, -1] = np.nextafter(y[5:10, -1], 0)
    return _case(x, y)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_near_duplicates(backend, arithmetic, dtype):
    for d in (3, 33, 200):
        check_matrices(*_near_duplicates(dtype, d), backend)


def test_values_that_break_other_tools(backend, arithmetic, random):
    def distance(a, b, dtype):
        return nearmost.cdist(np.array([a], dtype), np.array([b], dtype), device=backend).item()

    assert distance(512695, 512804, "f4") == 109
    assert distance(10000, 10001, "f4") == 1
    assert distance(1e8, 1e8 + 1, "f8") == 1
    assert distance([0, 0, 0], [100_000, 0, 0], "i4") == 100_000
    assert distance([2**31 - 1], [-(2**31)], "i4") == pytest.approx(2**32 - 1, rel=1e-12)
    units = shapes.sphere(random, 80, 128)
    units[1] = units[0] + np.float32(1e-3) * units[2]
    found = nearmost.cdist(units, units.copy(), device=backend)
    assert found[0, 1] == pytest.approx(1e-3, rel=1e-4)
    assert not found.diagonal().any()
    assert (found >= 0).all()


@cache
def _grid(dtype, d):
    random = _random(dtype, d)
    x = random.standard_normal((258, d)).astype(dtype)
    return x, oracle.squared_distances(x, x)


@pytest.mark.parametrize(("dtype", "d"), [("f4", 3), ("f4", 40), ("f8", 40)])
def test_sizes_around_tiles(backend, arithmetic, dtype, d):
    x, squared = _grid(dtype, d)
    sizes = [1, 2, 5, 6, 7, 12, 15, 16, 17, 31, 33, 63, 64, 65, 95, 97, 127, 128, 129, 255, 256, 257]
    for m, n in zip(sizes, sizes[9:] + sizes[:9], strict=True):
        check_matrices(x[:m], x[-n:], squared[:m, -n:], backend, ["plain"])
        check_matrices(x[:m], None, squared[:m, :m], backend, ["plain"])


def test_an_odd_number_of_tiles_of_rows(backend, arithmetic):
    x, y = (_random(n).standard_normal((n, 20), "f4") for n in (9 * 128 - 5, 300))
    check_matrices(*_case(x, y), backend, ["plain"])


@cache
def _with_columns(d):
    return _case(*_random(d).standard_normal((2, 20, d), "f4"))


def test_dimensions_around_tiles(backend, arithmetic):
    for d in (*range(1, 19), 23, 24, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257):
        check_matrices(*_with_columns(d), backend, ["plain"])


_REAL_SETS = {
    "sift/siftsmall_base.bvecs": read_points,
    "sift/siftsmall_query.fvecs": read_points,
    "embeddings/toponymy_object_vectors.npy": read_points,
    "embeddings/bge_m3_sentences_1024.f32": lambda path: np.fromfile(path, "<f4").reshape(-1, 1024),
    "scans/kitti_000008.bin": lambda path: np.fromfile(path, "<f4").reshape(-1, 4),
    "scans/bun000.ply": read_points,
    "scans/lidar_target.ply": read_points,
    "clustering/s1.txt": np.loadtxt,
}


@cache
def _real(folder, name):
    rows = _REAL_SETS[name](folder / name)
    return _case(np.array(rows[:: max(1, len(rows) // 140)][:140]), None)


def test_real_sets(backend, arithmetic, data):
    for name in _REAL_SETS:
        print(name)
        check_matrices(*_real(data, name), backend)
