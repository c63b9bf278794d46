"""Timing, memory and the printed table."""

import ctypes
import importlib
import re
import statistics
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nearmost

RUNS = 5


class Settings:
    peer_runs: int | None = RUNS  # None leaves the peers out
    is_profiled = False  # a case then ends after one call, which a profiler sees


class Skip(Exception):
    """A case or a peer cannot run here."""


class Profiled(Exception):
    """A case has made the call that a profiler waits for."""


class WrongAnswer(Exception):
    """nearmost disagreed with the oracle."""


def need(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise Skip(f"{module.partition('.')[0]} is not installed") from None


def need_gpu(kind: str) -> str:
    for device in nearmost.devices():
        if device.is_gpu and device.name.startswith(kind):
            print(f"  {device.name}: {device.description}")
            return device.name
    raise Skip(f"no {kind} GPU")


def place(kind: str) -> tuple[str, Callable[[Any], Any]]:
    """The device, and a function that puts an array where the device reads it fastest."""
    device = "cpu" if kind == "cpu" else need_gpu(kind)
    return device, need("cupy").asarray if kind == "cuda" else lambda array: array


def _host_bytes(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024 if found else 0


def _free_device_bytes() -> int:
    return int(sys.modules["cupy"].cuda.runtime.memGetInfo()[0]) if "cupy" in sys.modules else 0


@contextmanager
def peak_memory() -> Iterator[list[int]]:
    """Gives [host, device]: the most extra bytes in use inside the block, results included."""
    free = _free_device_bytes()  # first, since it may start CUDA, which takes host memory
    peaks = [0, 0]
    done = threading.Event()

    def watch() -> None:
        while not done.wait(0.001):
            peaks[1] = max(peaks[1], free - _free_device_bytes())

    watcher = threading.Thread(target=watch)
    # Freed memory goes back first, or its reuse would go unseen. Starting a thread may give back some too.
    watcher.start()
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    host = _host_bytes("VmRSS")
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()
        peaks[:] = _host_bytes("VmHWM") - host, max(peaks[1], free - _free_device_bytes())


def _wait_for_gpu() -> None:
    if "cupy" in sys.modules:
        sys.modules["cupy"].cuda.runtime.deviceSynchronize()


def median_seconds(run: Callable[[], object], runs: int = RUNS) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = run()
        _wait_for_gpu()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times)


@dataclass
class Measurement:
    seconds: float
    wrong: float
    host_bytes: int
    device_bytes: int


def measure(run: Callable[[], Any], wrong_share: Callable[[Any], float], runs: int = RUNS) -> Measurement:
    """The first run warms up, and is the one that is checked and weighed."""
    if Settings.is_profiled:
        run()
        with need("cupyx.profiler").profile():
            run()
        raise Profiled
    with peak_memory() as peaks:
        start = time.perf_counter()
        result = run()
        _wait_for_gpu()
        seconds = time.perf_counter() - start
    wrong = wrong_share(result)
    del result
    return Measurement(median_seconds(run, runs) if runs else seconds, wrong, peaks[0], peaks[1])


def compare(
    ours: Mapping[str, Callable[[], Any]],
    peers: Mapping[str, Callable[[], Any]],
    wrong_share: Callable[[Any], float],
    runs: int = RUNS,
) -> None:
    """Print a row for each contender. Ratios are to the first."""
    print(f"  {'':<28}{'ms':>10}{'ratio':>8}{'wrong':>8}{'host MB':>9}{'GPU MB':>8}")
    first = None
    for name, run in {**ours, **({} if Settings.peer_runs is None else peers)}.items():
        try:
            row = measure(run, wrong_share, runs if name in ours else Settings.peer_runs or 0)
        except Skip as reason:
            print(f"  {name:<28}skipped: {reason}")
            continue
        first = first or row.seconds
        print(
            f"  {name:<28}{row.seconds * 1e3:>10.3f}{row.seconds / first:>8.2f}{row.wrong:>8.1%}"
            f"{row.host_bytes / 1e6:>9.0f}{row.device_bytes / 1e6:>8.0f}",
            flush=True,
        )
        if row.wrong and name in ours:
            raise WrongAnswer(name)


def run_case(name: str, case: Callable[[], None]) -> bool:
    print(name, flush=True)
    try:
        with suppress(Profiled):
            case()
    except Skip as reason:
        print(f"  skipped: {reason}")
    except WrongAnswer as error:
        print(f"  WRONG ANSWER from {error}")
        return False
    return True
