"""Searches by radius equal the oracle, on every back end and method."""

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import oracle, shapes
from tests.conftest import INSTRUCTION_SETS, assert_same
from tests.search import balls
from tests.search.balls import radii_on_points

check_balls = balls.check_balls


def test_every_shape_with_points_on_the_radius(check_balls, random):
    for family in shapes.LOW_DIMENSIONAL:
        points, queries = shapes.draw(family, random, 700, 45, 3)
        squared = len(family) % 2 == 0
        check_balls(
            points, queries, radii_on_points(random, points, queries, most=300, squared=squared), squared=squared
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_one_radius_on_a_lattice(check_balls, random, dtype):
    points = shapes.lattice(random, 512, 3).astype(dtype)
    sizes = [
        len(check_balls(points, points[:40], radius).indices)
        for radius in (np.nextafter(3, 0), np.float32(3), np.nextafter(3, 4), 0, np.inf)
    ]
    assert sizes[0] < sizes[1] == sizes[2]
    assert sizes[3:] == [40, 40 * 512]
    check_balls(points, None, 2, squared=True, dtype=np.float32)


@pytest.mark.parametrize("d", [1, 2, 4, 9])
def test_shells_that_float32_cannot_resolve(check_balls, random, d):
    """A count that trusted its first test, or a whole box, too far would be wrong here."""
    centre = shapes.uniform(random, 1, d)
    points = centre + shapes.sphere(random, 900, d)
    queries = np.repeat(centre, 60, axis=0)
    check_balls(points, queries, radii_on_points(random, points, queries, most=900))


@pytest.mark.parametrize("method", ["tree"])
def test_neighbouring_queries_with_radii_of_their_own(check_balls, random):
    """Such queries share a walk, which must serve the widest of their balls."""
    points = shapes.already_sorted(random, 1500, 2)
    check_balls(points, None, radii_on_points(random, points, None, most=40))


def test_self_search_masks_and_invalid_rows(check_balls, random):
    points = shapes.half_equal(random, 1100, 3)
    points[[0, 500]] = np.nan, 1, 1
    points[7, 2] = np.inf
    radii = random.choice(np.float16([0, 0.1, 0.3]), 1100)
    check_balls(points, None, radii, invalid="skip")
    check_balls(points, None, 0.2, invalid="skip", mask=random.random(1100) < 0.7)
    check_balls(points, points[:9], np.inf, invalid="skip", mask=points[:, 0] < 0.5, dtype=np.float64)
    assert len(check_balls(points, points[:9], np.inf, invalid="skip", mask=np.ones(1100, bool)).indices) == 0


def test_nothing_to_find(check_balls, random):
    points = shapes.uniform(random, 5, 3)
    assert check_balls(points[:0], points, np.inf).offsets.tolist() == [0] * 6
    assert check_balls(points, points[:0], 1).offsets.tolist() == [0]
    assert check_balls(points, points[:0], np.empty(0)).offsets.tolist() == [0]
    assert check_balls(points[:1], None, 1).offsets.tolist() == [0, 0]
    assert check_balls(points * np.nan, points, np.inf, invalid="skip").offsets.tolist() == [0] * 6


def test_rows_of_every_length(check_balls, random):
    lengths = random.permutation([*range(1, 140), 255, 256, 257, 384, 511, 512, 513, 895, 896, 897, 1025, 2500])
    points = random.permutation(2500).astype(np.float32)[:, None]
    found = check_balls(points, np.zeros((len(lengths), 1), np.float32), lengths - 1)
    assert np.array_equal(np.diff(found.offsets), lengths)


def test_one_very_long_row(device, random):
    points = shapes.few_levels(random, 150_000, 2) + shapes.half_equal(random, 150_000, 2)
    arguments = points[:3], [0, np.inf, 0.01]
    assert_same(nearmost.Index(points, device=device).within(*arguments), oracle.within(points, *arguments))


def test_types_and_strides(check_balls, random):
    points = random.integers(0, 20, (300, 6), np.uint8)[::-1, ::2]
    radii = random.integers(0, 9, 40)[::2]
    assert check_balls(points, points[:20].astype(np.float16), radii).distances.dtype == np.float32
    assert check_balls(points, points[:20] + 0.1, radii.astype(">f8")).distances.dtype == np.float64


FILTERS = [
    *[(isa, kind) for isa, integers in INSTRUCTION_SETS.items() for kind in ("auto", "float32", *integers)],
    *[("opencl", "float32"), *[("cuda", kind) for kind in ("auto", "float32", "mma", "wgmma")]],
]


@pytest.mark.parametrize("method", ["brute"])
@pytest.mark.parametrize(("backend", "kind"), FILTERS, indirect=["backend"])
def test_filters(check_balls, random, monkeypatch, kind):
    monkeypatch.setenv("NEARMOST_FILTER", kind)
    for family in shapes.HIGH_DIMENSIONAL:
        points, queries = shapes.draw(family, random, 1300, 24, 40)
        radii = radii_on_points(random, points, queries, most=30)
        radii[:3] = np.inf, 0, radii[2] * 1.6  # the first has too many candidates for a filter
        check_balls(points, queries, radii)
    points = shapes.gaussian(random, 300, 17)
    points[5], points[6] = np.nan, 1e30
    check_balls(points, None, 20, squared=True, invalid="skip", mask=random.random(300) < 0.3)


def test_places(device, random):
    lon, lat = random.uniform(-360, 360, (20, 30)), np.degrees(np.arcsin(random.uniform(-1, 1, (20, 30))))
    lon[0, :3], lat[0, :3] = [180, -180, 999], [90, 90, 0]
    index, vectors = geo.Index(lon, lat, device=device), geo.unit_vectors(lon, lat).reshape(-1, 3)
    radii, mask = random.choice([0, 5e5, 3e6, 2.1e7], (4, 30)), random.random((20, 30)) < 0.3
    for queries, query_vectors, radius, shape, left_out in [
        ((None, None), None, 1e6, (20, 30), None),
        ((lon[:4], lat[:4]), vectors[:120], radii, (4, 30), mask),
    ]:
        flat_mask = None if left_out is None else left_out.ravel()
        offsets, distances, indices = oracle.geo_within(vectors, query_vectors, radius, mask=flat_mask)
        found = index.within(*queries, radius, mask=left_out)
        assert_same((found.offsets, found.indices), (offsets, indices))
        np.testing.assert_allclose(found.distances, distances, rtol=1e-14)
        assert_same([index.count(*queries, radius, mask=left_out)], [np.diff(offsets).reshape(shape)])
    assert index.count(0, 90, 1) == 2


def test_small_memory_limits_and_progress(device, method, random):
    points, queries = shapes.uniform(random, 600, 3), shapes.uniform(random, 400, 3) * 3 - 1
    radii = np.where(np.arange(400) < 40, 2, 0.1)
    index = nearmost.Index(points, device=device, method=method, period=1)
    reports = []
    with nearmost.limits(threads=3, memory=200_000), nearmost.progress(lambda *report: reports.append(report)):
        found = index.within(queries, radii)
    assert_same(found, oracle.within(points, queries, radii, period=1))
    assert len(reports) > 3
    assert reports == sorted(reports)
    assert reports[-1] == (800, 800)


def test_a_row_too_long_for_the_limit(device):
    index = nearmost.Index(np.zeros(50_000, np.float32), device=device, method="tree")
    with nearmost.limits(memory=300_000):
        assert index.count([0], 1).tolist() == [50_000]
        with pytest.raises(MemoryError, match="limit is too low"):
            index.within([0], 1)


@pytest.mark.parametrize("period", [None, 1])
def test_a_result_that_cannot_fit_is_refused(device, random, period):
    """Counting these pairs one by one would take hours."""
    index = nearmost.Index(shapes.uniform(random, 400_000, 1), device=device, method="tree", period=period)
    with pytest.raises(MemoryError, match=r"159,999,600,000 neighbours takes 1\.9 TB"):
        index.within(None, 1)


def test_cancelling(device, random):
    def stop(done, total):
        if done > total / 2:
            raise KeyboardInterrupt

    index = nearmost.Index(shapes.uniform(random, 600, 3), device=device, method="tree")
    with nearmost.limits(memory=200_000), nearmost.progress(stop), pytest.raises(KeyboardInterrupt):
        index.within(None, 0.4)
    assert index.count([0, 0, 0], 2).tolist() == [600]


@pytest.mark.parametrize(
    ("radius", "error", "message"),
    [
        (-1, ValueError, "radius must be 0 or more, not -1"),
        (np.nan, ValueError, "radius must be 0 or more"),
        ([1, -2, np.nan], ValueError, "not -2 in row 1"),
        (np.array([1, 1, -(2**60)]), ValueError, "in row 2"),
        (np.ma.array([1, 1, 1], mask=[0, 0, 1]), ValueError, "in row 2"),
        ([1, 2], ValueError, "one for each query"),
        (np.ones((3, 1)), ValueError, "one for each query"),
        ("1", TypeError, "radius must be a number"),
        (None, TypeError, "radius must be a number"),
        ([1j, 1, 1], TypeError, "radius must hold real numbers"),
    ],
)
def test_bad_radii(radius, error, message):
    index = nearmost.Index(np.eye(3))
    for search in (index.within, index.count):
        with pytest.raises(error, match=message):
            search(None, radius)


def test_other_bad_arguments():
    index = nearmost.Index(np.eye(3))
    with pytest.raises(ValueError, match="queries: row 1 is invalid"):
        index.count([[0, 0, 0], [0, np.nan, 0]], 1)
    with pytest.raises(ValueError, match="queries have 2 columns"):
        index.within([[0, 0]], 1)
    with pytest.raises(ValueError, match="mask must have one entry"):
        index.within(None, 1, mask=[True])
    with pytest.raises(TypeError, match="both lon and lat"):
        geo.Index([0], [0]).count([0], None, 1)
    index.close()
    with pytest.raises(ValueError, match="closed"):
        index.count(None, 1)
