"""Matrices of cosine distances."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes

TOLERANCES = {np.dtype("f4"): 2e-6, np.dtype("f8"): 1e-13}


def assert_near(found, x, y):
    wanted = oracle.squared_distances(oracle.unit_rows(y), oracle.unit_rows(x)) / 2
    assert found.dtype == oracle.result_type(x, y)
    np.testing.assert_allclose(found, wanted, 0, TOLERANCES[found.dtype])
    assert (found[wanted == 0] == 0).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_shapes(backend, random, dtype):
    for family in shapes.LOW_DIMENSIONAL | shapes.HIGH_DIMENSIONAL:
        with np.errstate(over="ignore"):
            y, x = (rows.astype(dtype) for rows in shapes.draw(family, random, 130, 70, 37))
        x[:3] = y[:3]
        assert_near(nearmost.cdist(x, y, metric="cosine", invalid="skip", device=backend), x, y)


@pytest.mark.parametrize(("n", "d"), [(3, 2), (150, 3), (150, 700)])
def test_against_themselves(device, random, n, d):
    x = shapes.gaussian(random, n, d)
    x[1], x[2] = x[0], -x[0]
    found = nearmost.cdist(x, metric="cosine", device=device)
    assert_near(found, x, x)
    np.testing.assert_array_equal(found, found.T)
    np.testing.assert_allclose(nearmost.pdist(x, metric="cosine", device=device), found[np.triu_indices(n, 1)], 0, 2e-6)
    out = np.zeros((n, 2 * n), np.float32)[:, ::2]
    assert_near(nearmost.cdist(x, x, metric="cosine", device=device, out=out), x, x)


def test_batches_and_memory_limits(device, random):
    x, y = shapes.draw("gaussian", random, 900, 600, 40)
    reports = []
    with nearmost.limits(memory=400_000), nearmost.progress(lambda done, _: reports.append(done)):
        assert_near(nearmost.cdist(x, y, metric="cosine", device=device), x, y)
    assert reports == sorted(reports)
    x, y = x.reshape(6, -1, 40), y.reshape(6, -1, 40)
    with nearmost.limits(memory=400_000):
        for parts in zip(nearmost.cdist(x, y, metric="cosine", device=device), x, y, strict=True):
            assert_near(*parts)
        with pytest.raises(MemoryError, match="the memory limit is too low"):
            nearmost.cdist(x.reshape(-1, 40), metric="cosine", device=device)


def test_gpu_arrays(cupy, random):
    x, y = shapes.draw("gaussian", random, 200, 131, 70)
    assert_near(nearmost.cdist(cupy.asarray(x), cupy.asarray(y), metric="cosine").get(), x, y)
    y[4] = 0
    assert_near(nearmost.cdist(cupy.asarray(x), cupy.asarray(y), metric="cosine", invalid="skip").get(), x, y)
    with pytest.raises(ValueError, match="y: row 4 is invalid: its length is 0"):
        nearmost.cdist(cupy.asarray(x), cupy.asarray(y), metric="cosine")


def test_refusals():
    with pytest.raises(ValueError, match="cannot be squared"):
        nearmost.cdist(np.eye(2), metric="cosine", squared=True)
    with pytest.raises(ValueError, match="serves only searches"):
        nearmost.pdist(np.eye(2), metric="inner_product")
