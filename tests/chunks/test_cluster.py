"""nearmost.dask on clusters of separate processes. Each takes seconds to start, so the tests are few and long."""

import os
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import nearmost
from nearmost import _call, geo
from tests.chunks.watching import nothing_is_computed
from tests.conftest import assert_same, need, needs_linux
from tests.geo import swaths
from tests.geo.swaths import assert_image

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
        "distributed.deploy.lost-worker-timeout": "1h",  # or a worker that is killed twice is not restarted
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


def _set_variable(name, value):
    """Gives the value before. None is no value."""
    before = os.environ.pop(name, None)
    if value is not None:
        os.environ[name] = value
    return before


@contextmanager
def setting(client, address, name, value):
    """An environment variable, on one worker."""
    before = client.run(_set_variable, name, value, workers=[address])[address]
    try:
        yield
    finally:
        client.run(_set_variable, name, before, workers=[address])


def check_neighbours(random):
    points = np.sort(random.integers(0, 40, (2000, 3)).astype(np.float32), axis=0)
    queries, mask = random.random((300, 3)) * 40, random.random(2000) < 0.2
    chunked = lazy(points, (UNEVEN, 2))
    with nothing_is_computed():
        asked = lazy(queries, ((70, 0, 229, 1), -1))
        searches = ours.knn(chunked, asked, 5, mask=mask), ours.knn(chunked, k=3, period=30)
    found = dask.compute(*searches)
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
    with nothing_is_computed():
        images = [
            ours.resample(chunked, lazy(data, 30), places, 1.5e5, **options)
            for places, (_, options) in zip(targets, cases, strict=True)
        ]
        kept = ours.Resampler(chunked, targets[0], 1.5e5, k=3)
        images += [kept.gauss(data, 5e4), kept.indices]
    plain = geo.Resampler(source, target, 1.5e5, k=3)
    expected = [geo.resample(source, data, places, 1.5e5, **options) for places, options in cases]
    for image, wanted in zip(dask.compute(*images), [*expected, plain.gauss(data, 5e4), plain.indices], strict=True):
        assert_image(image, wanted)


def check_matrices(random):
    x = random.random((200, 4))
    with nothing_is_computed():
        matrices = ours.cdist(lazy(x, ((120, 0, 50, 30), 3))), ours.rbf(lazy(x, 90), lazy(x[:9], 5))
    distances, kernel = dask.compute(*matrices)
    squares = ((x[:, None] - x) ** 2).sum(axis=2)
    np.testing.assert_allclose(distances, np.sqrt(squares), rtol=1e-12)
    np.testing.assert_allclose(kernel, np.exp(-squares[:, :9] / 4), rtol=0, atol=1e-12)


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
                os._exit(1)


class TestSharedCluster:
    def test_same_bits(self, client, random):
        assert os.getpid() not in client.run(os.getpid).values()
        for check in (check_neighbours, check_images, check_matrices, check_clustering):
            check(random)

    def test_a_task_takes_one_thread_unless_its_worker_says_otherwise(self, client):
        def share(address):
            return client.submit(worker.run_task, worker.Terms.here(), _call.thread_count, workers=address, pure=False)

        one, other = client.nthreads()
        assert client.submit(_call.thread_count).result() == 4
        with setting(client, one, "NEARMOST_THREADS", "3"):
            assert (share(one).result(), share(other).result()) == (3, 1)

    def test_another_version_is_refused(self, client):
        with pytest.raises(RuntimeError, match=r"the client has nearmost 0\.0\.0"):
            client.submit(worker.run_task, worker.Terms.here()._replace(version="0.0.0"), int).result()

    def test_each_worker_resolves_its_own_device(self, client, random):
        def search_on(address):
            return client.compute(ours.knn(points).indices, workers=address).result()

        points, (one, other) = random.random((40, 2)), client.nthreads()
        with setting(client, one, "NEARMOST_DEVICE", "cuda:99"):
            np.testing.assert_array_equal(search_on(other), nearmost.knn(points).indices)
            with pytest.raises(nearmost.DeviceError, match="cuda:99"):
                search_on(one)

    @needs_linux
    def test_workers_with_different_devices_agree(self, client, random, opencl):
        one, other = client.nthreads()
        with setting(client, one, "NEARMOST_DEVICE", opencl):
            for check in (check_neighbours, check_images, check_matrices, check_clustering):
                check(random)
        mapped = client.run(Path("/proc/self/maps").read_text)
        assert ("libOpenCL" in mapped[one], "libOpenCL" in mapped[other]) == (True, False)

    def test_a_worker_is_killed_halfway(self, client, random, tmp_path):
        for check, kind, count in [
            (check_neighbours, "search-nearmost", 3),
            (check_images, "offer-values", 2),
            (check_matrices, "nearmost-cdist", 4),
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


def _granule(block_id, shape, axis):
    """The latitudes (axis 0) or the longitudes of a stretch of a swath along the equator."""
    lines, pixels = np.indices(shape, sparse=True)
    return np.broadcast_to((lines + block_id[0] * shape[0] if axis else pixels) / 1000, shape).copy()


@contextmanager
def small_workers(folder):
    """None may be restarted for want of memory."""
    with cluster(folder, threads_per_worker=1, memory_limit=MEMORY_LIMIT) as client:
        before = client.run(os.getpid)
        yield
        assert client.run(os.getpid) == before


def test_points_four_times_the_memory_limit(tmp_path):
    shape, count = (1 << 15, 32), 200
    points = arrays.map_blocks(_strip, shape=shape, chunks=((shape[0],) * count, shape[1:]), meta=np.empty((0, 0)))
    assert points.nbytes >= 4 * MEMORY_LIMIT
    slabs = range(0, count, 20)
    queries = np.stack([_strip((slab,), shape)[slab] for slab in slabs])
    with small_workers(tmp_path):
        distances, indices = dask.compute(*ours.knn(points, lazy(queries, (5, -1))))
    assert indices[:, 0].tolist() == [slab * shape[0] + slab for slab in slabs]
    assert not distances.any()


def test_a_swath_four_times_the_memory_limit(tmp_path):
    shape, count = (512, 1024), 200
    lat, lon = (
        arrays.map_blocks(
            _granule, shape=shape, axis=axis, chunks=((shape[0],) * count, shape[1:]), meta=np.empty((0, 0))
        )
        for axis in (0, 1)
    )
    assert lon.nbytes + lat.nbytes >= 4 * MEMORY_LIMIT
    lines = arrays.broadcast_to(arrays.arange(len(lon), chunks=shape[0])[:, None], lon.shape)
    wanted = swaths.mesh(np.arange(0, len(lon), 5000), np.arange(0, shape[1], 16))
    with small_workers(tmp_path):
        image = ours.resample((lon, lat), lines, [lazy(part / 1000, 16) for part in wanted], 50).compute()
    np.testing.assert_array_equal(image, wanted[0])
