"""The filters change no answer: on every shape and size, and on pairs built to sit on each bound."""

import os

import numpy as np
import pytest

import nearmost
from nearmost.io.points import read_points
from tests import oracle, shapes
from tests.conftest import INSTRUCTION_SETS, assert_same, need, select


@pytest.fixture
def method():
    return "brute"


BUILDS = {
    **{isa: ["auto", "float32", *integers] for isa, integers in INSTRUCTION_SETS.items()},
    "opencl": ["float32"],
    "cuda": ["float32", "mma", "wgmma", "int8", "mma-int8"],
}


@pytest.fixture(params=[f"{name}-{kind}" for name, kinds in BUILDS.items() for kind in kinds])
def backend(request, monkeypatch):
    name, kind = request.param.split("-", 1)
    device = select(name, request, monkeypatch)
    monkeypatch.setenv("NEARMOST_FILTER", kind)
    try:
        nearmost.knn([[0.0]], device=device, method="brute")
    except nearmost.DeviceError as error:
        if "does not have" not in str(error):
            raise
        pytest.skip(str(error))
    return device


@pytest.fixture
def on_the_limit(backend):
    """Searches for one row from another, with their own distance as the limit. Rows of zeros fix the frame."""

    def run(query, point):
        points = np.zeros((32, len(point)), point.dtype)
        points[0] = point
        limit = 0 if query is point else oracle.squared_distances(points[:1], query[None])[0, 0]
        found = nearmost.knn(
            points,
            query[None],
            mask=np.arange(32) > 0,
            max_distance=limit,
            squared=True,
            device=backend,
            method="brute",
        )
        assert found.indices.tolist() == [[0]]

    return run


@pytest.mark.parametrize("family", shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL)
def test_shapes(check, random, family):
    check(*shapes.draw(family, random, 3500, 40, 37), k=5)


@pytest.mark.parametrize("family", shapes.HIGH_DIMENSIONAL)
def test_long_rows(check, random, family):
    check(*shapes.draw(family, random, 900, 13, 521), k=3)


def test_sizes_around_tiles(check, random):
    for n in (1, 7, 8, 9, 15, 16, 17, 31, 32, 33, 255, 256, 257, 1025):
        check(*shapes.draw("gaussian", random, n, 7, 19), k=2)
    for m in (1, 5, 6, 7, 11, 12, 13, 47, 48, 49):
        check(*shapes.draw("gaussian", random, 700, m, 130), k=2)
    for d in (*range(1, 19), 31, 33, 63, 64, 65, 127, 128, 129, 255, 257):
        check(*shapes.draw("gaussian", random, 300, 7, d), k=2)


def test_an_odd_number_of_tiles_of_queries(check, random):
    check(*shapes.draw("gaussian", random, 2100, 9 * 128 - 5, 70), k=3)


@pytest.mark.parametrize("threads", [1, 5])
def test_many_queries_share_their_lists(check, random, threads):
    with nearmost.limits(threads=threads):
        check(*shapes.draw("gaussian", random, 1500, 5000, 16), k=4, sample=200)
        check(*shapes.draw("few-levels-both", random, 30_000, 100, 8), k=40)
        check(*shapes.draw("gaussian", random, 30_000, 1, 160), k=40)


@pytest.mark.parametrize("k", [1, 60, 2000, 2500])
def test_any_k(check, random, k):
    check(*shapes.draw("gaussian", random, 2000, 14, 24), k=k)


@pytest.mark.parametrize("m", [1, 40])
def test_types_and_strides(check, random, m):
    points, queries = (rows * 20 for rows in shapes.draw("gaussian", random, 1000, m, 42))
    for dtype in (np.float64, np.float16, np.int8, np.int32, np.bool_):
        check(points.astype(dtype), queries.astype(dtype), 3)
        check(points.astype(dtype), queries, 3)
        check(points, queries.astype(dtype), 3)
    check(np.asfortranarray(points), queries[::-1], 3)
    check(points[::-1, 1:], queries[:, :0:-1], 3)
    unaligned = np.frombuffer(b"\0" + points.tobytes(), np.float32, offset=1).reshape(points.shape)
    check(unaligned, unaligned[:m], 3)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_every_value_of_a_short_float(name):
    dtype = np.float16 if name == "float16" else need("ml_dtypes").bfloat16
    points = np.arange(1 << 16, dtype=np.uint16).view(dtype)[:, None]
    queries = np.array([[-1e-7], [3.0]])
    found = nearmost.knn(points, queries, len(points), invalid="skip", device="cpu", method="brute")
    with np.errstate(invalid="ignore"):
        assert_same(found, oracle.knn(points.astype(np.float32), queries, len(points)))


@pytest.mark.parametrize("family", ["gaussian", "duplicate-rows"])
@pytest.mark.parametrize("m", [1, 40])
def test_masks_and_limits(check, random, family, m):
    points, queries = shapes.draw(family, random, 2000, m, 32)
    for share in (0.5, 0.999, 1):
        check(points, queries, 4, mask=random.random(2000) < share)
    for limit in (0, 5.5, 7):
        check(points, queries, 9, max_distance=limit)
    check(points, None, 3, mask=random.random(2000) < 0.3, sample=40)


@pytest.mark.parametrize("m", [2, 40])
@pytest.mark.parametrize(("scale", "bad"), [(np.float32(1), np.nan), (np.float32(1), -np.inf), (1e149, 1.1e150)])
def test_invalid_rows(check, random, scale, bad, m):
    points, queries = (random.random((rows, 33)).astype(np.result_type(scale)) * scale for rows in (1500, m))
    points[::2, 32] = queries[1::2, 5] = bad
    check(points, queries, 6, invalid="skip")
    check(points[:9], queries, 9, invalid="skip")
    check(points[::2], queries, 2, invalid="skip")


def test_memory_limit(check, random):
    with nearmost.limits(memory=700_000):
        check(*shapes.draw("gaussian", random, 3000, 1500, 24), k=10, sample=60)


def test_cancelling(backend, random):
    """The last report comes when all is done, so only an earlier one shows that work was spared."""
    seen = []

    def stop(done, total):
        seen.append(done)
        raise InterruptedError

    points, queries = shapes.draw("gaussian", random, 2100, 12_000, 16)  # too many points for a scan
    with (
        nearmost.limits(2, 4 << 20),
        nearmost.explain() as calls,
        nearmost.progress(stop),
        pytest.raises(InterruptedError),
    ):
        nearmost.knn(points, queries, device=backend, method="brute")
    assert len(seen) == 1
    assert seen[0] < 6000
    assert calls[0]["batches"] == 1


def test_the_filter_rules_out_most_pairs(backend, random):
    points, queries = shapes.draw("gaussian", random, 6000, 100, 32)
    with nearmost.limits(threads=1), nearmost.explain() as calls:
        nearmost.knn(points, queries, 3, device=backend, method="brute")
    assert 3 * 100 <= calls[0]["candidates"] < 6000 * 100 / 20
    assert calls[0]["fallbacks"] == []
    kind = os.environ["NEARMOST_FILTER"].removeprefix("mma-")
    assert calls[0]["arithmetic"] in (kind, "float16") or kind == "auto"


@pytest.mark.parametrize(
    ("isa", "kind"),
    [(isa, kind) for isa, integers in INSTRUCTION_SETS.items() for kind in ("int8", "int16") if kind not in integers],
)
def test_a_kind_that_is_lacking(isa, kind, monkeypatch):
    monkeypatch.setenv("NEARMOST_ISA", isa)
    monkeypatch.setenv("NEARMOST_FILTER", kind)
    with pytest.raises(nearmost.DeviceError, match="does not have"):
        nearmost.knn([[0.0]], device="cpu", method="brute")


@pytest.mark.parametrize(("largest", "gap", "d"), [(90, 32, 100), (127, 64, 100), (32_000, 256, 20_000)])
def test_roundings_that_push_a_pair_apart(on_the_limit, random, largest, gap, d):
    """The first value makes the step 1. The others lie just past a half, and are 1/λ steps apart, where the bound
    is an equality."""
    for width in (0, gap // 2, gap - 2, gap, gap + 2, 2 * gap):
        offsets = random.choice([-1, 1], d) * (width / 2 + 0.501)
        query, point = offsets, -offsets
        if width == 0:
            point = offsets * 0.996
        query[0] = point[0] = largest
        on_the_limit(query, point)


@pytest.mark.parametrize("d", [16, 33, 200])
def test_float16_roundings_that_push_a_pair_apart(on_the_limit, random, d):
    """Between 1 and 2 the step is 2^-10, which is also λ. So values 1 apart, each just past a half, make the bound an
    equality."""
    for size in 2.0 ** np.array([-12, 0, 10]):
        for inset in (1, 2, 100):
            signs = random.choice([-size, size], d)
            on_the_limit(signs * (2 - (inset + 0.499) / 1024), signs * (1 + (inset + 0.499) / 1024))


def test_rows_that_are_rounded_twice(on_the_limit, random):
    """Hopper makes int8 from float16. Here the first rounding pushes a pair apart, and the second is exact."""
    for width in (1, 2, 40):
        signs = random.choice([-1.0, 1.0], 400)
        query, point = signs * (64 + width - 0.499 / 16), signs * (64 + 0.499 / 16)
        query[0] = point[0] = 127
        on_the_limit(query, point)


def test_values_that_float16_flushes(on_the_limit, random):
    for exponent in range(-22, -15):
        row = random.uniform(1, 2, 64) * 2.0**exponent
        on_the_limit(row, row * 0.99)


def test_a_guess_that_is_too_high(check, random):
    """The only near points are where a GPU's shuffle draws its sample from, so too few others pass its guess."""
    n = 40_009
    points = shapes.gaussian(random, n, 16) + np.float32(10)
    points[np.arange(190) * int(n * (5**0.5 - 1) / 2) % n] -= 10
    check(points, shapes.gaussian(random, 5, 16), 200)


def test_some_queries_overflow(check, random):
    points = shapes.gaussian(random, 6000, 20)
    points[random.random(6000) < 0.5] = points[0]
    check(points, None, 3, sample=100)


def test_real_sets(check, data):
    check(read_points(data / "sift/siftsmall_base.bvecs"), read_points(data / "sift/siftsmall_query.fvecs"), 100)
    check(read_points(data / "embeddings/toponymy_object_vectors.npy"), None, 3)
    check(np.fromfile(data / "embeddings/bge_m3_sentences_1024.f32", "<f4").reshape(-1, 1024), None, 10, sample=100)


@pytest.mark.parametrize("d", [40, 1000, 20_000])
def test_float32_sums_that_lose_every_term(on_the_limit, d):
    for share in (0.35, 0.7, 0.9, 0.9999, 1.4):  # tensor cores truncate, each kind at its own place
        row = np.full(d, share * 2.0**-12, np.float32)
        row[0] = 1
        on_the_limit(row, row)


@pytest.mark.parametrize("d", [2, 4, 8, 128, 131, 4096, 1 << 16, (1 << 16) + 1])
def test_integer_sums_at_their_largest(backend, on_the_limit, random, d):
    if backend == "opencl":
        d = min(d, 4096)  # it has no integer filter, and an emulated device is slow
    axes = np.arange(d)
    for row in (np.ones(d), axes // 2 % 2, axes < 2, axes >= d - 64, random.choice([-1, 1], d)):
        for sign in (1, -1):
            on_the_limit(*[row.astype(np.float32) * sign] * 2)


def test_rows_that_round_exactly(on_the_limit, random):
    """With no residual, only the slack for the score's own rounding is left."""
    for largest in (90, 127, 32_000):
        for _ in range(60):
            row = np.append(random.integers(-largest // 2, largest // 2, 3), largest)
            on_the_limit(*[row * float(np.float32(random.uniform(1, 2)))] * 2)


def test_near_pairs_of_any_size(on_the_limit, random):
    """From below the least step to beyond the largest norm, with one row or both out of range."""
    for exponent in (-200, -80, -75, -64, -45, -40, -35, 0, 36, 37, 38, 39, 40, 64, 127, 130, 480):
        for spread in (0, 1e-8, 1e-4, 1e-2, 1):
            query = random.standard_normal(24) * 2.0**exponent
            on_the_limit(query, query * (1 + spread * random.standard_normal(24)))
    for one, other in [(1, 1e30), (0.999 * 2**38, 1.001 * 2**38)]:
        on_the_limit(np.full(16, float(one)), np.full(16, other))
        on_the_limit(np.full(16, other), np.full(16, float(one)))


@pytest.mark.parametrize("scale", [1e-160, 1e-162, 1e-170, 1e-320])
def test_distances_that_underflow(check, random, scale):
    """The frame scales these rows up, so a filter sees distances that the reference has lost."""
    points, queries = (random.standard_normal((rows, 16)) * scale for rows in (3000, 40))
    check(points, queries, 5)
    check(points, queries, 5, max_distance=0)


def test_near_ties(check, random):
    """The same values in other orders, whose distances from a constant row differ only in their last bits."""
    row = random.standard_normal(50)
    points = random.standard_normal((3000, 50)) * 3
    points[::40] = [random.permutation(row) for _ in range(75)]
    check(points, np.linspace(-0.1, 0.1, 30)[:, None] * np.ones(50), 7)


def test_an_unknown_kind(device, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", "fast")
    with pytest.raises(ValueError, match="NEARMOST_FILTER must be"):
        nearmost.knn([[0.0]], device=device, method="brute")
