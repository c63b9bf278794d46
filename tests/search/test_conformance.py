"""Every back end and method equals the oracle, bit for bit."""

import ctypes
import platform

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, need, needs_linux

TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "float16",
    "float32",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float64",
]


@pytest.mark.parametrize("family", shapes.LOW_DIMENSIONAL)
def test_low_dimensional_shapes(check, is_slow, random, family):
    for d, k in [(3, 1), (3, 16), (2, 5)]:
        check(*shapes.draw(family, random, 9000, 130 if is_slow else 1100, d), k, sample=100)


@pytest.mark.parametrize("family", shapes.HIGH_DIMENSIONAL)
def test_high_dimensional_shapes(check, random, family):
    check(*shapes.draw(family, random, 1500, 40, 70), 10)


@pytest.mark.parametrize("family", ["clustered", "few-levels", "nested-clumps"])
def test_300000_points(check, is_slow, random, family):
    check(*shapes.draw(family, random, 300_000, 20 if is_slow else 1200, 3), 4, sample=20)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 15, 16, 17, 31, 33, 129, 5000])
def test_dimensions(check, random, d):
    points, queries = random.standard_normal((300, d)), random.standard_normal((9, d))
    check(points, queries, 3, squared=True)
    check(points.astype(np.float32), queries.astype(np.float32), 3, squared=True, dtype=np.float64)


@pytest.mark.parametrize("k", [1, 2, 3, 5, 6, 16, 17, 29, 32, 33, 61, 62, 65, 160, 161, 500, 2000, 2001])
def test_neighbour_counts(check, random, k):
    check(shapes.uniform(random, 2000, 3), shapes.uniform(random, 70, 3), k)
    check(shapes.few_levels(random, 2000, 3), shapes.uniform(random, 70, 3), k)


def test_k_of_40000(check, random):
    check(shapes.uniform(random, 50_000, 3), shapes.uniform(random, 3, 3), 40_000)


def test_every_small_n(check, random):
    points, queries = shapes.uniform(random, 300, 3), shapes.uniform(random, 5, 3)
    for n in range(301):
        check(points[:n], queries, 1 + n % 3)


@pytest.mark.parametrize("size", [32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 32768, 65536])
def test_sizes_around_tiles(check, random, size):
    for count in (size - 1, size, size + 1):
        check(shapes.uniform(random, count, 3), shapes.uniform(random, 8, 3), 2)
        check(shapes.uniform(random, 70, 3), shapes.uniform(random, count, 3), 2, sample=70)


def test_nothing_to_search(check, random):
    points = shapes.uniform(random, 4, 3)
    assert (check(points[:0], points, 2).indices == -1).all()
    assert check(points, points[:0], 2).indices.shape == (0, 2)
    assert check(points[:0], None, 2).indices.shape == (0, 2)
    assert check(points[:1]).distances.tolist() == [[np.inf]]
    assert (check(points, points, 7).indices[:, 4:] == -1).all()


@pytest.mark.parametrize(
    ("point", "query", "dtype", "distance"),
    [(512695, 512804, "float32", 109), (10000, 10001, "float32", 1), (1e8, 1e8 + 1, "float64", 1)],
)
def test_no_cancellation(check, point, query, dtype, distance):
    assert check(np.array([[point]], dtype), np.array([[query]], dtype)).distances[0, 0] == distance


def test_a_set_against_itself(check, random):
    points = shapes.gaussian(random, 200, 40) + np.float32(1000)
    found = check(points, points, 2)
    assert (found.distances[:, 0] == 0).all()
    assert (found.indices[:, 0] == np.arange(200)).all()


def test_close_unit_vectors(check):
    rows = np.float32([[1, 0, 0], [np.cos(0.001), np.sin(0.001), 0]])
    assert check(rows).distances[0, 0] == pytest.approx(0.001, rel=1e-6)


def test_batch_and_zero_columns_change_no_bit(check, random):
    points, queries = random.random((500, 6)), random.random((1024, 6))
    batch = check(points, queries, 3, sample=20)
    assert_same(check(points, queries[700:701], 3), [part[700:701] for part in batch])
    assert_same(check(np.pad(points, [(0, 0), (0, 7)]), np.pad(queries, [(0, 0), (0, 7)]), 3, sample=1), batch)


def test_integers_do_not_overflow(check):
    assert check(np.int32([[0, 0, 0], [100_000, 100_000, 100_000]]), squared=True).distances[0, 0] == 3e10
    assert check(np.int64([[2**53], [2**53 - 1], [-(2**53)]])).distances[:, 0].tolist() == [1, 1, 2**54]
    assert check(np.uint8([[0], [255]])).distances[0, 0] == 255


@pytest.mark.parametrize("point_type", TYPES)
def test_types(check, random, point_type):
    def draw(n, dtype):
        if np.dtype(dtype).kind == "f":
            return (random.standard_normal((n, 3)) * 10.0 ** random.integers(-7, 4, (n, 1))).astype(dtype)
        low, high = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        return random.integers(max(low, -(2**53)), min(high, 2**53), (n, 3), endpoint=True).astype(dtype)

    for query_type in (point_type, "float32", "float64", "uint8"):
        check(draw(200, point_type), draw(20, query_type), 3)


def test_bfloat16(check, random):
    points = random.standard_normal((200, 3)).astype(need("ml_dtypes").bfloat16)
    assert check(points, None, 3).distances.dtype == np.float32


def test_queries_are_not_narrowed(check):
    assert check(np.float32([[0], [1]]), np.array([[0.5 + 1e-12]])).indices[0, 0] == 1


def test_extreme_magnitudes(check, random):
    assert check(np.float32([[3e38], [-3e38]])).distances[0, 0] == np.inf
    for scale in (1e150, 1e-160, 1e-320):
        check(random.uniform(-1, 1, (400, 3)) * scale, None, 3)
    for scale in (1e-44, 1e-21, 3e38):
        points = (random.uniform(-1, 1, (400, 3)) * scale).astype(np.float32)
        check(points, None, 3)
        check(np.vstack([points, np.float32([[1, 1, 1]])]), None, 3, dtype=np.float64)


def test_a_tree_hundreds_of_levels_deep(check, random):
    points = random.standard_normal((4000, 3)) * 2.0 ** -random.integers(0, 500, (4000, 1))
    check(points, None, 2, sample=300)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("d", [3, 7, 24])
def test_near_ties(check, random, d, dtype):
    """Points on a sphere around the queries differ by roundings, which a first test with no slack gets wrong."""
    rows = random.standard_normal((3000, d))
    points = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(dtype)
    queries = (random.standard_normal((60, d)) * np.finfo(dtype).eps).astype(dtype)
    check(points, queries, 1, dtype=np.float64, squared=True)
    check(points, queries, 8, dtype=np.float64, squared=True)


@pytest.mark.parametrize("k", [1, 6, 50])
def test_self_search(check, random, k):
    found = check(shapes.half_equal(random, 1500, 3), None, k)
    assert (found.indices != np.arange(1500)[:, None]).all()


@pytest.mark.parametrize("squared", [False, True])
def test_max_distance_is_inclusive(check, random, squared):
    points, queries = random.random((300, 3)), random.random((1, 3))
    for rank, limit in enumerate(check(points, queries, 25, squared=squared).distances[0]):
        for radius, count in [(limit, rank + 1), (np.nextafter(limit, 0), rank)]:
            assert (check(points, queries, 30, max_distance=radius, squared=squared).indices >= 0).sum() == count


@pytest.mark.parametrize("radius", [0, -0.0, 5e-324, 1, np.sqrt(2), 1e200])
def test_max_distance_on_a_lattice(check, random, radius):
    points = shapes.lattice(random, 1000, 3)
    for k in (1, 20):
        check(points, points[:100], k, max_distance=radius)
        check(points, points[:100], k, max_distance=radius, squared=True)


@pytest.mark.parametrize("k", [1, 7])
def test_masks(check, random, k):
    points, queries = shapes.half_equal(random, 4000, 3), shapes.half_equal(random, 80, 3)
    for share in (0, 0.5, 0.999, 1):
        check(points, queries, k, mask=random.random(4000) < share)
    check(points, queries, k, mask=points[:, 0] < 0.8)
    check(points, None, k, mask=(random.random(8000) < 0.5)[::-2], max_distance=0.1, sample=100)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1.1e150])
def test_skipping_invalid_rows(check, random, bad):
    points, queries = random.random((3000, 3)), random.random((1500, 3))
    clean = check(points[1:], queries, 2, sample=50)
    points[0, 1] = bad
    assert_same(check(points, queries, 2, invalid="skip", sample=50), (clean.distances, clean.indices + 1))
    points[random.random(3000) < 0.3, 2] = bad
    queries[random.random(1500) < 0.3, 0] = bad
    check(points, queries, 1, invalid="skip", sample=200)
    check(points, None, 3, invalid="skip", sample=200)
    check(np.full((100, 3), bad), queries, 2, invalid="skip")
    check(points, np.full((1100, 3), bad), 2, invalid="skip", sample=20)


def _unaligned(array):
    moved = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    moved[:] = array
    return moved


LAYOUTS = {
    "sliced": lambda a: np.repeat(np.repeat(a, 2, 0), 3, 1)[::2, ::3],
    "transposed": np.asfortranarray,
    "reversed": lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")),
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "unaligned": _unaligned,
    "broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
def test_layouts(check, random, layout, dtype):
    points, queries = (LAYOUTS[layout]((random.random((n, 3)) * 999).astype(dtype)) for n in (500, 30))
    before = points.copy()
    check(points, queries, np.int16(3), max_distance=np.float32(150))
    np.testing.assert_array_equal(points, before)


@pytest.mark.parametrize(("threads", "memory"), [(1, None), (3, None), (7, 400_000), (2, 150_000)])
def test_limits_change_no_bit(backend, method, random, threads, memory):
    points = shapes.clustered(random, 6000, 3)
    with nearmost.limits(threads, memory):
        found = nearmost.knn(points, None, 3, device=backend, method=method)
    assert_same([part[::40] for part in found], oracle.knn(points, None, 3, rows=range(0, 6000, 40)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="sets an x86 control register")
@needs_linux
def test_callers_floating_point_mode(backend, method, random):
    """Flush-to-zero and upward rounding, which libraries built with fast math leave behind."""
    points = (random.random((5000, 3)) * 1e-39).astype(np.float32)
    expected = oracle.knn(points, points[:50], 2)
    libm = ctypes.CDLL("libm.so.6")
    saved, odd, after = ((ctypes.c_uint32 * 8)() for _ in range(3))
    libm.fegetenv(saved)
    odd[:] = [*saved[:7], saved[7] | 0xC040]
    libm.fesetenv(odd)
    try:
        found = nearmost.knn(points, points[:50], 2, device=backend, method=method)
        libm.fegetenv(after)
    finally:
        libm.fesetenv(saved)
    assert after[7] & 0xFFC0 == odd[7] & 0xFFC0
    assert_same(found, expected)


@st.composite
def _searches(draw):
    dtype, width = draw(st.sampled_from([(np.float32, 32), (np.float64, 64)]))
    values = st.one_of(st.integers(-2, 2).map(float), st.floats(width=width))
    d, n = draw(st.integers(1, 13)), draw(st.integers(0, 120))
    points = draw(arrays(dtype, (n, d), elements=values))
    queries = draw(st.none() | arrays(dtype, (draw(st.integers(0, 10)), d), elements=values))
    options = {
        "mask": draw(st.none() | arrays(bool, n)),
        "squared": draw(st.booleans()),
        "max_distance": draw(st.sampled_from([np.inf, 1.0, 2.0]) | st.floats(min_value=0)),
    }
    return points, queries, draw(st.integers(1, 9)), options


@settings(deadline=None, max_examples=60, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(_searches())
def test_any_search(check, search):
    points, queries, k, options = search
    check(points, queries, k, invalid="skip", **options)
