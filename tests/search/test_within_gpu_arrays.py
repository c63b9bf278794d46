"""Searches by radius and periodic boxes, with every array on a GPU."""

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import oracle, shapes
from tests.conftest import assert_same, need
from tests.search.test_gpu_arrays import assert_result


@pytest.mark.parametrize("period", [None, 1, [0.7, np.inf, 0.9]])
def test_own_kind_comes_back(library, method, random, period):
    points, queries = shapes.uniform(random, 3000, 3), shapes.uniform(random, 1500, 3) * 2
    radii, mask = random.random(1500, np.float32) * 0.3, random.random(3000) < 0.3
    index = nearmost.Index(library.put(points), method=method, period=period)
    assert_result(library, index.within(None, 0.1), oracle.within(points, None, 0.1, period=period))
    assert_result(library, index.query(library.put(queries), 3), oracle.knn(points, queries, 3, period=period))
    expected = oracle.within(points, queries, radii, mask=mask, period=period)
    with nearmost.limits(memory=1_000_000):
        assert_result(library, index.within(library.put(queries), library.put(radii), mask=library.put(mask)), expected)
    assert_result(library, [index.count(library.put(queries), radii, mask=mask)], [np.diff(expected[0])])
    assert_same(index.within(queries, library.put(radii), mask=mask), expected)


def test_nothing_to_find(library, random):
    points = shapes.uniform(random, 10, 3)
    index = nearmost.Index(library.put(points), period=1)
    assert_result(library, index.within(None, 0), oracle.within(points, None, 0))
    assert_result(library, index.within(library.put(points[:0]), 1), oracle.within(points, points[:0], 1))


def test_a_bad_radius_is_named(library):
    with pytest.raises(ValueError, match="not -1 in row 2"):
        nearmost.Index(library.put(np.eye(3, dtype=np.float32))).count(None, library.put(np.float32([1, 1, -1])))


def test_places(cupy, random):
    lon, lat, radii = random.uniform(-180, 180, 900), random.uniform(-90, 90, 900), random.uniform(0, 2e6, 900)
    found = geo.Index(cupy.asarray(lon), cupy.asarray(lat)).within(None, None, cupy.asarray(radii))
    offsets, distances, indices = oracle.geo_within(geo.unit_vectors(lon, lat), None, radii)
    assert_same((found.offsets.get(), found.indices.get()), (offsets, indices))
    np.testing.assert_allclose(found.distances.get(), distances, rtol=1e-14)


def test_a_result_that_cannot_fit_is_refused(cuda):
    index = nearmost.Index(need("cupy").zeros(1_000_000, np.float32))
    with pytest.raises(MemoryError, match=r"takes 12\.0 TB, and the GPU has no room"):
        index.within(None, 1)


def test_a_row_of_millions(cuda, method, random):
    points = shapes.uniform(random, 3_000_000, 3)
    found = nearmost.Index(points, device=cuda, method=method).within(points[:3], [0.01, np.inf, 0.5])
    assert_same(found, oracle.within(points, points[:3], [0.01, np.inf, 0.5]))


@pytest.mark.huge
def test_entries_past_2_to_32(cuda, random):
    cupy = need("cupy")
    n = 100
    points, queries = shapes.uniform(random, n, 2), shapes.uniform(random, 2**32 // n + 5, 2)
    offsets, distances, indices = nearmost.Index(points, device=cuda, method="tree").within(cupy.asarray(queries), 2)
    assert bool((offsets == cupy.arange(len(queries) + 1) * n).all())
    for row in [0, 2**31 // n, 2**32 // n, len(queries) - 1]:
        found = [part[row * n : (row + 1) * n].get() for part in (distances, indices)]
        assert_same(found, oracle.within(points, queries[[row]], 2)[1:])
    del distances, indices
    cupy.get_default_memory_pool().free_all_blocks()
