"""What every call shares: the environment, room for its result, forks, progress and drivers."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import nearmost
from tests import shapes
from tests.conftest import INSTRUCTION_SETS, assert_same, need, needs_linux, needs_posix

POINTS = np.float32([[0, 0], [3, 4], [6, 8]])


@pytest.mark.parametrize(
    ("name", "value"),
    [("NEARMOST_THREADS", "0"), ("NEARMOST_MEMORY", "1G"), ("NEARMOST_ISA", "mmx"), ("NEARMOST_DEVICE", "tpu")],
)
def test_bad_environment(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=name):
        nearmost.knn(POINTS)


@pytest.mark.parametrize("name", sorted({"avx2", "avx512", "neon", "dotprod"} - set(INSTRUCTION_SETS)))
def test_an_instruction_set_of_another_architecture(monkeypatch, name):
    monkeypatch.setenv("NEARMOST_ISA", name)
    with pytest.raises(nearmost.DeviceError, match=f"{name}, which this processor does not have"):
        nearmost.knn(POINTS, device="cpu")


def test_environment_yields_to_arguments(monkeypatch):
    monkeypatch.setenv("NEARMOST_DEVICE", "cuda:99")
    monkeypatch.setenv("NEARMOST_MEMORY", "10")
    with pytest.raises(nearmost.DeviceError):
        nearmost.knn(POINTS)
    with pytest.raises(MemoryError, match="limit is too low: it leaves 10 bytes"):
        nearmost.knn(POINTS, device="cpu")
    with nearmost.limits(memory=10**6), nearmost.limits(threads=1):
        assert nearmost.knn(POINTS, device=nearmost.devices()[0]).indices.tolist() == [[1], [0], [1]]


@pytest.mark.parametrize(
    "call",
    [
        lambda: nearmost.knn(POINTS, k=10_000_000),
        lambda: nearmost.geo.Index(*POINTS.T).query(k=10_000_000),
        lambda: nearmost.geo.Resampler(tuple(POINTS.T), tuple(POINTS.T), 1, k=10_000_000),
        lambda: nearmost.geo.resample(tuple(POINTS.T), np.broadcast_to(0.0, (15_000_000, 3)), tuple(POINTS.T), 1),
    ],
)
@needs_linux
def test_results_that_the_system_would_grant_and_then_kill_for(tmp_path, monkeypatch, call):
    (tmp_path / "meminfo").write_text("MemAvailable: 300000 kB\nSwapFree: 0 kB\n")
    monkeypatch.setattr(nearmost._room, "_MEMINFO", tmp_path / "meminfo")
    with pytest.raises(MemoryError, match=r"takes (360|480)\.0 MB, and the host has room for 307\.2 MB"):
        call()


def test_the_system_says_how_much_room_it_has():
    assert nearmost._room.host_shortfall(nearmost._room.CERTAIN_BYTES + 1) is None
    assert "the host has room for" in nearmost._room.host_shortfall(1 << 60)


def _in_forked_child(function):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child():
        try:
            sender.send(function())
        except Exception as error:
            sender.send(error)

    process = context.Process(target=child, daemon=True)
    process.start()
    assert receiver.poll(120), "the child hung"
    result = receiver.recv()
    process.join()
    return result


@pytest.mark.filterwarnings("ignore:.*fork")
@needs_posix
def test_forked_child(device, random):
    points = shapes.uniform(random, 50_000, 3)
    index = nearmost.Index(points, device=device, method="tree")
    with nearmost.limits(threads=4):
        expected = index.query(k=2)
        assert_same(_in_forked_child(lambda: tuple(nearmost.knn(points, None, 2))), expected)
        inherited = _in_forked_child(lambda: tuple(index.query(k=2)))
    if device == "cpu":
        assert_same(inherited, expected)
    else:
        assert isinstance(inherited, nearmost.DeviceError)
        assert "does not survive fork" in str(inherited)


def test_progress_and_cancelling(device, method, random):
    index = nearmost.Index(shapes.uniform(random, 6000, 3), device=device, method=method)
    reports = []
    with nearmost.limits(memory=200_000):
        with nearmost.progress(lambda *report: reports.append(report)):
            expected = index.query()
        with nearmost.progress(lambda done, total: 1 / 0), pytest.raises(ZeroDivisionError):
            index.query()
    assert len(reports) > 1
    assert reports == sorted(reports)
    assert reports[-1] == (6000, 6000)
    assert_same(index.query(), expected)


def test_a_callback_may_call_the_library():
    seen = []
    with nearmost.progress(lambda done, total: seen.append((total, nearmost.knn([0, 2]).distances[0, 0]))):
        nearmost.knn(POINTS)
        nearmost.knn(POINTS, POINTS[0])
    assert {(3, 2), (1, 2)} <= set(seen)
    assert (2, 2) not in seen


def test_ctrl_c_stops_a_call_that_would_take_hours(random, request):
    # A process started in the background ignores the signal, and the call would then run to its end.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    index = nearmost.Index(shapes.uniform(random, 3_000_000, 8), device="cpu", method="brute")
    threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        index.query()
    assert index.query(np.zeros(8)).indices[0, 0] >= 0


def test_threadpoolctl(monkeypatch):
    threadpoolctl = need("threadpoolctl")
    with threadpoolctl.threadpool_limits(3):
        [pool] = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "nearmost"]
    assert (pool["num_threads"], pool["version"]) == (3, nearmost.__version__)
    monkeypatch.setenv("NEARMOST_THREADS", "7")  # which counts again once the limit has ended
    assert [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "nearmost"] == [7]


@needs_linux
def test_small_work_starts_no_driver():
    script = "import nearmost; nearmost.knn([[0.0], [1.0]]); print(open('/proc/self/maps').read())"
    maps = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "libnearmost" in maps
    assert "libcuda" not in maps
    assert "libOpenCL" not in maps


def test_a_damaged_program_cache_is_rebuilt(opencl, tmp_path):
    script = "import nearmost; print(nearmost.knn([0, 1, 3], device='opencl', method='brute').indices.ravel())"
    # PoCL keeps its own cache where it was, and so need not compile.
    pocl = os.path.expanduser(os.environ.get("XDG_CACHE_HOME", "~/.cache") + "/pocl/kcache")
    environment = {"POCL_CACHE_DIR": pocl, **os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    for _ in range(2):
        assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[1 0 1]\n"
        (entry,) = (tmp_path / "nearmost").iterdir()
        assert entry.stat().st_size > 1000
        entry.write_bytes(entry.read_bytes()[:500])
