"""How far `method="auto"` and `device="auto"` are from the best choice."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import nearmost

from .harness import median_seconds, need_gpu, place

_DIMENSIONS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 32, 128, 1024)
# (points, queries, k, the dimensions that the points fill if not all)
_JOBS: dict[str, list[tuple[int, int, int, int | None]]] = {
    "cpu": [(100_000, 3000, 10, None), (100_000, 30, 1, None), (2000, 20_000, 5, None), (100_000, 10_000, 10, 3)],
    "cuda": [
        (300_000, 100_000, 10, None),
        (300_000, 100, 1, None),
        (5000, 100_000, 50, None),
        (1000, 200_000, 10, None),
        (30_000, 1000, 200, None),
        (500_000, 300_000, 5, 3),
    ],
    "opencl": [(100_000, 10_000, 10, None), (300_000, 100, 1, None), (5000, 30_000, 50, None)],
    "any": [(100_000, 10_000, 10, None), (100_000, 10, 1, None), (1000, 1000, 5, None)],
}
_HOPELESS = 4  # a tree this much slower only falls further behind as d grows


def _rows(values: Any, count: int, d: int, filled: int | None) -> Any:
    """Gaussian rows, cut from one long draw. Drawing afresh for each d would take longer than the searches."""
    if filled is None or filled >= d:
        return values[: count * d].reshape(count, d)
    return values[: count * filled].reshape(count, filled) @ np.random.default_rng(0).standard_normal((filled, d), "f4")


def _seconds(search: Callable[[], object]) -> float:
    start = time.perf_counter()
    search()
    return median_seconds(search, 3 if time.perf_counter() - start < 0.05 else 1)


def regret(kind: str) -> None:
    device, put = place(kind) if kind != "any" else ("auto", np.asarray)
    devices = ["cpu", need_gpu("cuda")] if kind == "any" else [device]
    random = np.random.default_rng()
    print(f"  {'time of auto over the best, by d':<36}" + "".join(f"{d:>6}" for d in _DIMENSIONS))
    for n, m, k, filled in _JOBS[kind]:
        values = [random.standard_normal(count * (filled or max(_DIMENSIONS)), "f4") for count in (n, m)]
        methods = ["brute", "tree"]
        line = f"  {f'n={n} m={m} k={k}' + (f' in {filled}-D' if filled else ''):<36}"
        for d in _DIMENSIONS:
            points, queries = put(_rows(values[0], n, d, filled)), put(_rows(values[1], m, d, filled))
            search = partial(nearmost.knn, points, queries, k)
            times = [min(_seconds(partial(search, device=one, method=way)) for one in devices) for way in methods]
            line += f"{_seconds(partial(search, device=device)) / min(times):>6.1f}"
            if d > 4 and times[-1] > (2 if filled else _HOPELESS) * times[0]:
                methods = ["brute"]
        print(line, flush=True)


CASES: dict[str, Callable[[], None]] = {f"auto/{kind}": partial(regret, kind) for kind in _JOBS}
