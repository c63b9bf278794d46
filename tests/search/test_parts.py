"""Points that a device cannot hold are searched in parts, with the same bits. So are memory maps of any size."""

import itertools

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import shapes
from tests.conftest import assert_same, need, select

_PART_BYTES = "60000"


@pytest.fixture(params=["opencl", "cuda"])
def gpu(request, monkeypatch):
    name = select(request.param, request, monkeypatch)
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", _PART_BYTES)
    return name


@pytest.fixture
def agrees(gpu, method):
    """Asks an index in parts, and a whole one on the CPU, which other tests hold to the oracle."""

    def run(points, ask, **options):
        found, expected = (ask(nearmost.Index(points, device=one, method=method, **options)) for one in (gpu, "cpu"))
        assert_same(*[part if isinstance(part, tuple) else [part] for part in (found, expected)])

    return run


@pytest.mark.parametrize("family", ["uniform", "few-levels-both", "sorted"])
def test_nearest(agrees, random, family):
    points, queries = shapes.draw(family, random, 3000, 200, 3)
    mask = random.random(3000) < 0.6
    agrees(points, lambda index: index.query(queries, 5))
    agrees(points, lambda index: index.query(None, 5, mask=mask, max_distance=0.1))
    agrees(points, lambda index: index.query(queries[:3], 3100, squared=True))


def test_ties_are_broken_before_rounding(agrees):
    points = np.zeros((3000, 3), np.float32)
    points[:, 0] = 1
    points[:, 1] = np.arange(3000)[::-1] * 1e-7
    agrees(points, lambda index: index.query(np.zeros((1, 3), np.float32), 5))


def test_radius(agrees, random):
    points, queries = shapes.draw("uniform", random, 3000, 100, 3)
    points[::7] = np.nan
    radii = random.random(3000) * 0.1
    agrees(points, lambda index: index.within(queries, 0.2), invalid="skip")
    agrees(points, lambda index: index.within(None, radii), invalid="skip")
    agrees(points, lambda index: index.count(None, radii**2, squared=True), invalid="skip")
    agrees(points, lambda index: index.within(queries, 0), invalid="skip")
    agrees(points, lambda index: index.within(queries + 3, radii[:100]), invalid="skip", period=1)


def test_memory_limit_and_progress(agrees, random):
    points, queries = shapes.draw("uniform", random, 3000, 3000, 3)
    seen = []

    def ask(index):
        seen.append([])
        with nearmost.limits(memory=1_000_000), nearmost.progress(lambda done, total: seen[-1].append(done)):
            return *index.query(queries, 5), *index.within(queries, 0.1)

    agrees(points, ask)
    first_call = seen[0][: seen[0].index(3000)]
    assert len(set(first_call)) > 3
    assert all(a <= b for a, b in itertools.pairwise(first_call))


@pytest.mark.parametrize("shape", [(1500,), (30, 50), (2, 750)])
def test_places(gpu, random, shape):
    source = random.uniform(-20, 20, shape), random.uniform(60, 90, shape)
    target = random.uniform(-20, 20, (10, 20)), random.uniform(60, 90, (10, 20))
    data = np.where(random.random((2, *shape)) < 0.3, np.nan, random.random((2, *shape)))
    found, expected = (
        [
            geo.Index(*source, device=one).query(k=3).indices,
            geo.resample(source, data, target, 1e5, skip_missing=True, device=one),
        ]
        for one in (gpu, "cpu")
    )
    assert_same(found, expected)


def test_queries_on_the_gpu(cupy, random, monkeypatch):
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", _PART_BYTES)
    points, queries = shapes.draw("gaussian", random, 5000, 100, 20)
    index, expected, remote = nearmost.Index(points), nearmost.Index(points, device="cpu"), cupy.asarray(queries)
    assert_same([part.get() for part in index.query(remote, 4)], expected.query(queries, 4))
    assert_same([part.get() for part in index.within(remote, 4.5)], expected.within(queries, 4.5))


def test_memory_maps(device, random, tmp_path, monkeypatch):
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", "2000000")
    points = shapes.gaussian(random, 40_000, 20)
    np.save(tmp_path / "points.npy", points)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, (40_000, 30))
    with nearmost.limits(memory=2_500_000):
        assert_same(nearmost.knn(mapped, points[:30], 3, device=device), nearmost.knn(points, points[:30], 3))
        assert_same(nearmost.knn(points[:30], mapped, 3, device=device), nearmost.knn(points[:30], points, 3))
        nearmost.cdist(mapped, points[:30], out=out, device=device)
        labels = nearmost.kmeans(mapped, 5, init=points[:5], max_iter=2, device=device).labels
    np.testing.assert_allclose(out, nearmost.cdist(points, points[:30]), rtol=2e-5)
    np.testing.assert_array_equal(labels, nearmost.kmeans(points, 5, init=points[:5], max_iter=2).labels)


@pytest.mark.huge
def test_a_gpu_that_is_nearly_full(cuda, random, method):
    cupy = need("cupy")
    points, queries = shapes.draw("uniform", random, 200_000_000, 20, 3)
    expected = nearmost.knn(points, queries, 3, device="cpu", method="brute")
    cupy.get_default_memory_pool().free_all_blocks()
    ballast = cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - (2 << 30))
    with nearmost.limits(memory=200 << 20):
        assert_same(nearmost.knn(points, queries, 3, device=cuda, method=method), expected)
    del ballast


def test_a_bad_setting(gpu, monkeypatch):
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", "much")
    with pytest.raises(ValueError, match="NEARMOST_INDEX_MEMORY"):
        nearmost.knn([[0.0]], device=gpu)
