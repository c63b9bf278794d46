"""Sizes past 2^31 and 2^32 are right in the last row too."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same


def test_rows_more_than_4_gib_apart(device, method, random, tmp_path):
    sparse = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(40, 2**26))
    points = sparse[:, :3]
    points[:] = shapes.uniform(random, 40, 3)
    assert_same(nearmost.knn(points, None, 2, device=device, method=method), oracle.knn(np.array(points), None, 2))


@pytest.mark.huge
def test_m_times_k_past_2_to_32(device, random):
    k = 32
    points, queries = shapes.uniform(random, 100, 2), random.random((2**32 // k + 5, 2), np.float32)
    found = nearmost.knn(points, queries, k, device=device, method="tree")
    rows = [0, 2**31 // k - 1, 2**31 // k, 2**32 // k, len(queries) - 1]
    assert_same([part[rows] for part in found], oracle.knn(points, queries[rows], k))


@pytest.mark.huge
def test_n_times_d_past_2_to_32(device, random):
    d = 512
    points = np.zeros((2**32 // d + 3, d), np.uint8)
    points[-3:] = shapes.byte_rows(random, 3, d)
    found = nearmost.knn(points, points[-1:], 2, device=device, method="brute")
    distances, indices = oracle.knn(points[-3:], points[-1:], 2)
    assert_same(found, (distances, indices + len(points) - 3))
