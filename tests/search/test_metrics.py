"""The cosine and the inner product equal the oracle, and their filters lose no pair that sits on a bound."""

import numpy as np
import pytest

import nearmost
from nearmost.io.points import read_points
from tests import oracle, shapes
from tests.conftest import assert_same
from tests.search.test_filters import backend, method  # noqa: F401

METRICS = ["cosine", "inner_product"]
each_metric = pytest.mark.parametrize("metric", METRICS)
WAYS = [("cosine", "tree"), ("cosine", "brute"), ("inner_product", "brute")]
each_way = pytest.mark.parametrize(("metric", "way"), WAYS)


@each_metric
def test_shapes(check, random, metric):
    for family in shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL:
        check(*shapes.draw(family, random, 700, 9, 37), k=5, metric=metric, invalid="skip")


@each_metric
def test_sizes_types_and_strides(check, random, metric):
    for d in (1, 3, 8, 9, 65, 521):
        check(*shapes.draw("gaussian", random, 300, 13, d), k=3, metric=metric)
    points, queries = (rows * 20 for rows in shapes.draw("gaussian", random, 600, 14, 42))
    for dtype in (np.float64, np.float16, np.int8, np.int64):
        check(points.astype(dtype), queries.astype(dtype), 3, metric=metric)
    check(np.asfortranarray(points), queries[::-1].astype(np.float64), 700, metric=metric)
    check(points, None, 2, mask=random.random(600) < 0.3, metric=metric, sample=40)


@each_metric
def test_real_embeddings(check, data, metric):
    sentences = np.fromfile(data / "embeddings/bge_m3_sentences_1024.f32", "<f4").reshape(-1, 1024)
    check(sentences, None, 10, sample=60, metric=metric)
    check(read_points(data / "embeddings/toponymy_object_vectors.npy"), None, 3, metric=metric)


@each_metric
@pytest.mark.parametrize("scale", [1e-170, 1e-161, 1e-30, 1e30, 1e149])
def test_extreme_lengths(check, random, metric, scale):
    points, queries = random.uniform(-1, 1, (400, 20)), random.uniform(-1, 1, (14, 20))
    points[::3] *= scale
    queries[::2] *= scale
    points[7], queries[1], points[8, 3], queries[3, 0] = 0, 0, np.nan, 2e150
    check(points, queries, 4, metric=metric, invalid="skip")
    check(points[::3], queries, 4, metric=metric, invalid="skip")


def lengths_by_orders(random, n, d):
    return (random.standard_normal((n, d)) * 10 ** random.uniform(-3, 3, (n, 1))).astype(np.float32)


@pytest.mark.parametrize("draw", [shapes.gaussian, lengths_by_orders])
@each_metric
def test_the_filter_rules_out_most_pairs(check, random, metric, draw):
    with nearmost.explain() as calls:
        check(draw(random, 12_000, 48), draw(random, 24, 48), 5, metric=metric)
    assert calls[0]["arithmetic"] != "float64"
    assert calls[0]["candidates"] < 12_000 * 24 / 20


@pytest.fixture
def on_the_limit(backend):  # noqa: F811
    """Searches for one row with each query's own distance as its radius. Rows of zeros fix the frame."""

    def run(queries, point):
        points = np.zeros((32, len(point)), np.float32)
        points[0] = point
        queries = np.float32(queries)
        radii, mask = 0 - oracle.inner_products(points[:1], queries)[:, 0], np.arange(32) > 0
        index = nearmost.Index(points, metric="inner_product", device=backend)
        assert (index.count(queries, radii, mask=mask) == 1).all()
        assert index.query(queries[0], max_distance=radii[0], mask=mask).indices.tolist() == [[0]]

    return run


def test_what_rounding_takes_from_a_query(on_the_limit, random):
    on_the_limit(random.standard_normal((200, 16)), random.choice([-1, 1], 16))
    on_the_limit(np.r_[90, np.full(999, 0.3)][None], np.r_[0, np.ones(999)])


def test_what_rounding_takes_from_a_point(on_the_limit):
    on_the_limit(np.r_[0, np.ones(999)][None], np.r_[90, np.full(999, 0.3)])
    on_the_limit(np.ones((1, 40)), np.full(40, 2.0**-20))
    on_the_limit(np.ones((1, 40)), np.full(40, 2.0**-77))


@pytest.mark.parametrize("share", [0.35, 0.7, 0.9999, 1.4])
def test_sums_that_lose_every_term(on_the_limit, share):
    row = np.r_[1, np.full(19_999, share * 2.0**-12)]
    on_the_limit(row[None], row)


def test_a_centre_so_far_that_the_reference_rounds(check, random):
    points = 2.0**50 * random.uniform(1, 2, 24) + random.integers(-1, 2, (600, 24))
    check(points, random.standard_normal((40, 24)), 6, metric="inner_product")


@each_way
def test_radii(device, random, metric, way):
    points, queries = shapes.draw("gaussian", random, 1500, 30, 5)
    points[100:300] = points[:200]
    index = nearmost.Index(points, metric=metric, method=way, device=device)
    radii = oracle.knn(points, queries, 9, metric=metric, dtype=np.float64)[0][:, -1]
    assert (radii < 0).all() == (metric == "inner_product")
    for asked, radius in (queries, radii), (queries, radii[0]), (queries[:2], np.inf), (None, radii[1]):
        assert_same(index.within(asked, radius), oracle.within(points, asked, radius, metric=metric))
    assert_same(
        index.query(queries, 20, max_distance=radii[0]),
        oracle.knn(points, queries, 20, max_distance=radii[0], metric=metric),
    )


def test_a_cosine_radius_among_the_subnormal_numbers(device):
    points = np.stack([np.ones(40), np.sqrt(np.arange(40) * 5e-324)], axis=1)
    index = nearmost.Index(points, metric="cosine", device=device)
    for radius in np.arange(5) * 5e-324:
        assert_same(index.within(points[:1], radius), oracle.within(points, points[:1], radius, metric="cosine"))


@each_way
def test_trees_batches_and_parts(device, random, monkeypatch, metric, way):
    options = {"metric": metric, "method": way, "device": device}
    points, queries = shapes.draw("gaussian", random, 3000, 600, 3)
    with nearmost.limits(memory=300_000):
        assert_same(nearmost.knn(points, queries, 4, **options), oracle.knn(points, queries, 4, metric=metric))
    clouds, asking = points[:300].reshape(3, 100, 3), queries[:30].reshape(3, 10, 3)
    for cloud, asked, *found in zip(clouds, asking, *nearmost.knn(clouds, asking, 4, **options), strict=True):
        assert_same(found, oracle.knn(cloud, asked, 4, metric=metric))
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", "9000")
    for asked in queries[:20], None:
        assert_same(nearmost.knn(points[:200], asked, 4, **options), oracle.knn(points[:200], asked, 4, metric=metric))


@each_way
def test_gpu_arrays(cupy, random, metric, way):
    points, queries = shapes.draw("gaussian", random, 2500, 70, 6)
    points[11] = 0
    for asked in queries, None:
        given = cupy.asarray(points), None if asked is None else cupy.asarray(asked)
        found = nearmost.knn(*given, 3, metric=metric, method=way, invalid="skip")
        assert_same([part.get() for part in found], oracle.knn(points, asked, 3, metric=metric))
    with pytest.raises(ValueError, match="queries: row 11 is invalid: its length is 0"):
        nearmost.knn(cupy.asarray(queries), cupy.asarray(points), metric="cosine")


def test_auto_tries_a_sample_of_unit_rows(random):
    points = random.standard_normal((60_000, 3)) @ random.standard_normal((3, 12)) * random.uniform(1, 99, (60_000, 1))
    with nearmost.explain() as calls:
        found = nearmost.knn(points, points[:30_000], 2, metric="cosine", device="cpu")
    assert calls[0]["method"] == "tree"
    assert_same([part[:20] for part in found], oracle.knn(points, points[:20], 2, metric="cosine"))


ROWS = np.eye(3)
REFUSALS = {
    "metric must be 'euclidean', 'cosine' or 'inner_product'": lambda: nearmost.knn(ROWS, metric="dot"),
    "cosine distances cannot be squared": lambda: nearmost.knn(ROWS, metric="cosine", squared=True),
    "inner products cannot be squared": lambda: nearmost.Index(ROWS, metric="inner_product").count(
        ROWS, 1, squared=True
    ),
    "a period goes only with the Euclidean": lambda: nearmost.Index(ROWS, metric="cosine", period=1),
    "a tree cannot search by inner product": lambda: nearmost.Index(ROWS, metric="inner_product", method="tree"),
    "points: row 1 is invalid: its length is 0": lambda: nearmost.Index([[1, 2], [0, 0]], metric="cosine"),
    "row 0 is invalid: column 1 is NaN": lambda: nearmost.knn(ROWS, [0, np.nan, 0], metric="cosine"),
    "row 0 of cloud 1 is invalid: its length": lambda: nearmost.knn(np.array([[[1.0]], [[0]]]), metric="cosine"),
    "beyond 2": lambda: nearmost.Index([[2**60, 1]], metric="cosine", invalid="skip"),
    "max_distance must be 0 or more": lambda: nearmost.knn(ROWS, metric="cosine", max_distance=-1),
    "radius must be a number, not nan": lambda: nearmost.Index(ROWS, metric="inner_product").count(ROWS, np.nan),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises(ValueError, match=message):
        REFUSALS[message]()
