"""nearmost.dask on clusters of separate processes. Each takes seconds to start, so the tests are few and long."""

import os
import signal
from contextlib import ExitStack, contextmanager, suppress
from unittest import mock

import numpy as np
import pytest

import nearmost
from nearmost import _call, geo

from . import swaths
from .conftest import assert_same, need
from .swaths import assert_image

dask, distributed, ours = need("dask"), need("distributed"), need("nearmost.dask")
arrays, worker = need("dask.array"), need("nearmost.dask._worker")
lazy = arrays.from_array

UNEVEN = (1, 0, 700, 299, 500, 500)
MEMORY_LIMIT = 400 << 20
PATIENCE = 120  # seconds, on a loaded machine


@contextmanager
def cluster(folder, **options):
    settings = {
        "distributed.nanny.pre-spawn-environ.OMP_NUM_THREADS": 4,  # the default of 1 would hide oversubscription
        "distributed.worker.profile.enabled": False,
        "temporary-directory": str(folder),
    }
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, NEARMOST_DEVICE="cpu"))  # which undoes a nanny's changes too
        os.environ.pop("NEARMOST_THREADS", None)
        stack.enter_context(dask.config.set(settings))
        started = stack.enter_context(distributed.LocalCluster(n_workers=2, processes=True, **loopback, **options))
        yield stack.enter_context(distributed.Client(started, timeout=PATIENCE))


@pytest.fixture(scope="class")
def client(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("workers"), threads_per_worker=2, memory_limit=0) as shared:
        yield shared


def check_neighbours(random):
    points = np.sort(random.integers(0, 40, (2000, 3)).astype(np.float32), axis=0)
    queries, mask = random.random((300, 3)) * 40, random.random(2000) < 0.2
    chunked = lazy(points, (UNEVEN, 2))
    found = dask.compute(ours.knn(chunked, lazy(queries, 70), 5, mask=mask), ours.knn(chunked, k=3, period=30))
    assert_same(found[0], nearmost.knn(points, queries, 5, mask=mask))
    assert_same(found[1], nearmost.knn(points, k=3, period=30))


def check_images(random):
    source, target = swaths.over_the_pole(), swaths.polar_mesh()
    data, grid = (
        np.ma.masked_less(random.random((2, 40, 50)), 0.2),
        geo.Grid("EPSG:3995", (-2e6, -2e6, 2e6, 2e6), (9, 9)),
    )
    chunked = [lazy(part, ((17, 0, 23), 25)) for part in source]
    cases = [(target, {}), (grid, {"k": 4, "sigma": 5e4, "skip_missing": True})]
    targets = [lazy(part, ((20, 0, 3), 40)) for part in target], grid
    images = [
        ours.resample(chunked, lazy(data, 30), places, 1.5e5, **options)
        for places, (_, options) in zip(targets, cases, strict=True)
    ]
    for image, (places, options) in zip(dask.compute(*images), cases, strict=True):
        assert_image(image, geo.resample(source, data, places, 1.5e5, **options))


def check_clustering(random):
    points, options = random.random((2000, 6), np.float32), {"weights": random.random(2000), "max_iter": 4}
    found, expected = ours.kmeans(lazy(points, (UNEVEN, 4)), 9, **options), nearmost.kmeans(points, 9, **options)
    assert_same([found.centers, found.labels.compute()], [expected.centers, expected.labels])
    assert (found.inertia, found.n_iter) == (expected.inertia, expected.n_iter)


class Killer(distributed.WorkerPlugin):
    """The first worker to finish `count` tasks of a kind dies, with all that it holds."""

    def __init__(self, kind, count, marker):
        self.kind, self.count, self.marker = kind, count, marker

    def transition(self, key, start, finish, **_):
        self.count -= (start, finish) == ("executing", "memory") and self.kind in str(key)
        if self.count == 0:
            with suppress(FileExistsError):
                self.marker.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)


class TestSharedCluster:
    def test_same_bits(self, client, random):
        assert os.getpid() not in client.run(os.getpid).values()
        for check in (check_neighbours, check_images, check_clustering):
            check(random)
        x = random.random((2000, 4))[::10]
        distances, kernel = dask.compute(ours.cdist(lazy(x, ((120, 0, 80), 3))), ours.rbf(lazy(x, 90), lazy(x[:9], 5)))
        squares = ((x[:, None] - x) ** 2).sum(axis=2)
        np.testing.assert_allclose(distances, np.sqrt(squares), rtol=1e-12)
        np.testing.assert_allclose(kernel, np.exp(-squares[:, :9] / 4), rtol=0, atol=1e-12)

    def test_workers_follow_their_own_settings(self, client, random):
        terms, points = worker.Terms.here(), lazy(random.random((40, 2)), 10)
        assert client.submit(_call.thread_count).result() == 4
        assert client.submit(worker.run_task, terms, _call.thread_count).result() == 1
        with pytest.raises(RuntimeError, match=r"the client has nearmost 0\.0\.0"):
            client.submit(worker.run_task, terms._replace(version="0.0.0"), int).result()
        client.run(os.putenv, "NEARMOST_DEVICE", "cuda:99")
        try:
            with pytest.raises(nearmost.DeviceError, match="cuda:99"):
                ours.knn(points).indices.compute()
        finally:
            client.run(os.putenv, "NEARMOST_DEVICE", "cpu")

    def test_a_worker_is_killed_halfway(self, client, random, tmp_path):
        for check, kind, count in [
            (check_neighbours, "search-nearmost", 3),
            (check_images, "offer-values", 2),
            (check_clustering, "run-pass", 20),
        ]:
            client.register_plugin(Killer(kind, count, tmp_path / kind), name="killer")
            check(random)
            assert (tmp_path / kind).exists()
            client.wait_for_workers(2, timeout=PATIENCE)


def _strip(block_id, shape):
    """Random points, in a slab of their own."""
    points = np.random.default_rng(block_id[0]).random(shape)
    points[:, 0] += block_id[0]
    return points


def test_a_source_four_times_the_memory_limit(tmp_path):
    shape, count = (1 << 15, 32), 200
    points = arrays.map_blocks(_strip, shape=shape, chunks=((shape[0],) * count, shape[1:]), meta=np.empty((0, 0)))
    assert points.nbytes >= 4 * MEMORY_LIMIT
    slabs = range(0, count, 20)
    queries = np.stack([_strip((slab,), shape)[slab] for slab in slabs])
    with cluster(tmp_path, threads_per_worker=1, memory_limit=MEMORY_LIMIT) as client:
        before = client.run(os.getpid)
        distances, indices = dask.compute(*ours.knn(points, lazy(queries, (5, -1))))
        assert client.run(os.getpid) == before
    assert indices[:, 0].tolist() == [slab * shape[0] + slab for slab in slabs]
    assert not distances.any()
