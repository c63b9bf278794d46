"""Searches by radius that go to a cell list, and those that must not."""

import numpy as np
import pytest

import nearmost
from tests import oracle
from tests.conftest import assert_same

COUNT = 9000


def search(device, points, queries, radius, period=None, **options):
    """The methods of a count and a fill, whose answers are the tree's and the oracle's."""
    with nearmost.explain() as calls:
        found = nearmost.Index(points, period=period, device=device).within(queries, radius, **options)
    tree = nearmost.Index(points, period=period, device="cpu", method="tree")
    assert_same(found, tree.within(queries, radius, **options))
    rows = np.arange(0, len(found.offsets) - 1, 900)
    assert_same(
        oracle.some_rows(found, rows), oracle.within(points, queries, radius, period=period, rows=rows, **options)
    )
    return [call["method"] for call in calls]


@pytest.mark.parametrize("period", [None, 1, (1, np.inf, 0.7)])
def test_even_density(device, random, period):
    points = random.random((COUNT, 3), np.float32)
    assert search(device, points, None, 0.07, period) == ["cells", "cells"]
    assert search(device, points, 0.7 * random.random((3000, 3)), 0.005, period, squared=True) == ["cells", "cells"]


def test_a_lattice_with_points_on_the_radius(device):
    points = np.stack(np.mgrid[:100, :100], axis=-1).reshape(-1, 2) * 0.1
    assert search(device, points, None, 0.2, 10) == ["cells", "cells"]
    assert search(device, points + 1e6, points + 1e6, 0.2) == ["cells", "cells"]


def test_other_queries_among_many_points(random):
    assert search("cpu", random.random((70_000, 2)), random.normal(size=(20_000, 2)), 0.007) == ["cells", "cells"]


def test_what_is_left_to_the_tree(random):
    points = random.random((COUNT, 3))
    crowded = np.concatenate([points, np.full((400, 3), 0.5)])
    assert "cells" in search("cpu", points, None, 0.07)
    assert "cells" not in search("cpu", points, None, 0.02)
    assert "cells" not in search("cpu", crowded, None, 0.07)
    assert "cells" not in search("cpu", points, None, 0.07, (1, 1, 0.14))  # two images of a point could be in reach
    assert "cells" not in search("cpu", points, points + 1, 0.07, 1)
    assert "cells" not in search("cpu", points, points[:1000], 0.07)
    assert "cells" not in search("cpu", points, None, 0.07, mask=points[:, 0] < 0.1)
    with nearmost.explain() as calls:  # rows that are too long for a GPU's shared memory
        assert np.diff(nearmost.Index(points, period=1).within(points[: COUNT // 4], 0.34).offsets).max() > 1536
    assert "cells" not in [call["method"] for call in calls]
    with nearmost.limits(memory=400_000):
        assert "cells" not in search("cpu", points, None, 0.07)


def test_invalid_and_removed_rows(random):
    points = random.random((COUNT, 2))
    spoilt = np.where(np.arange(COUNT)[:, None] == 7, np.nan, points)
    with pytest.raises(ValueError, match="queries: row 7 is invalid"):
        nearmost.Index(points).count(spoilt, 0.02)
    for given, queries in [(spoilt, None), (points, spoilt)]:
        auto, tree = (nearmost.Index(given, invalid="skip", method=method) for method in ("auto", "tree"))
        assert_same(auto.within(queries, 0.02), tree.within(queries, 0.02))
    auto, tree = (nearmost.Index(points, method=method) for method in ("auto", "tree"))
    for change, argument in [("add", points[:50] + 0.001), ("remove", [3, 4])]:
        for index in auto, tree:
            getattr(index, change)(argument)
        for queries in None, points:
            assert_same(auto.within(queries, 0.02), tree.within(queries, 0.02))


def test_gpu_arrays(library, random):
    points = random.random((COUNT, 3), np.float32)
    with nearmost.explain() as calls:
        found = nearmost.Index(library.put(points), period=1).within(None, 0.07)
    assert [call["method"] for call in calls] == ["cells", "cells"]
    for part, wanted in zip(found, nearmost.Index(points, period=1, method="tree").within(None, 0.07), strict=True):
        np.testing.assert_array_equal(library.get(part), wanted)
