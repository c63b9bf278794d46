"""How far `method="auto"` and `device="auto"` are from the best choice."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

import nearmost

from .harness import median_seconds, need_gpu, place

_DIMENSIONS = (1, 2, 3, 4, 6, 8, 10, 12, 16, 32, 128, 1024)
_HOPELESS = 3  # a tree this much slower only falls further behind as d grows
_MOST_VALUES = {"cuda": 40_000_000}  # of one array
_USUAL_VALUES = 13_000_000
_RADIUS_PROBES = 16


class Job(NamedTuple):
    n: int
    m: int
    k: int
    shape: str = "gaussian"
    call: str = "query"  # "count" and "within" take the radius that holds k points; "limited" is a query within 1e-3

    def __str__(self) -> str:
        return f"{self.shape} {self.call} n={self.n} m={self.m} k={self.k}"


def _varied(n: int, m: int) -> list[Job]:
    return [
        *(Job(n, m, 10, shape) for shape in ("rank-3", "rank-6", "10-clusters", "1000-clusters", "near-copies")),
        Job(n, m, 10, call="limited"),
        Job(n, m, 0, call="count"),
        Job(n, m, 30, call="within"),
        Job(n, m, 3000, call="count"),
        Job(n, m, 30, "rank-3", "within"),
    ]


_JOBS = {
    "cpu": [Job(100_000, 3000, 10), Job(100_000, 30, 1), Job(2000, 20_000, 5), *_varied(100_000, 5000)],
    "cuda": [
        Job(300_000, 100_000, 10),
        Job(300_000, 100, 1),
        Job(5000, 100_000, 50),
        Job(1000, 200_000, 10),
        Job(30_000, 1000, 200),
        *_varied(300_000, 200_000),
    ],
    "opencl": [Job(100_000, 10_000, 10), Job(300_000, 100, 1), Job(5000, 30_000, 50), *_varied(100_000, 50_000)],
    "any": [Job(100_000, 10_000, 10), Job(100_000, 10, 1), Job(1000, 1000, 5), Job(100_000, 10_000, 10, "rank-3")],
}


@cache
def _noise(side: int, size: int) -> Any:
    """One long draw, from which every set is cut. Drawing afresh would take longer than the searches."""
    return np.random.default_rng(side).standard_normal(size, "f4")


def _rows(noise: Any, count: int, d: int, shape: str, are_queries: bool) -> Any:
    random = np.random.default_rng(2)
    rows = noise[: count * d].reshape(count, d)
    if shape.startswith("rank"):
        rank = min(d, int(shape[5:]))
        return noise[: count * rank].reshape(count, rank) @ random.standard_normal((rank, d), "f4")
    if shape.endswith("clusters"):
        centres = random.standard_normal((int(shape.partition("-")[0]), d), "f4")
        return centres[random.integers(len(centres), size=count)] + rows / 20
    if shape == "near-copies" and not are_queries:
        return random.standard_normal((1000, d), "f4").repeat(count // 1000, axis=0) + rows / 1000
    return rows


def _search(job: Job, points: Any, queries: Any, device: str) -> Callable[..., object]:
    if job.call in ("query", "limited"):
        return partial(nearmost.knn, points, queries, job.k, max_distance=1e-3 if job.call == "limited" else np.inf)
    radius = 1e-3
    if job.k:
        farthest = nearmost.knn(points, queries[:_RADIUS_PROBES], job.k, device=device).distances[:, -1]
        radius = float(np.median(farthest.tolist()))
    return lambda **options: getattr(nearmost.Index(points, copy=False, **options), job.call)(queries, radius)


def searches(
    kind: str, job: Job, device: str, put: Callable[[Any], Any]
) -> Iterator[tuple[int, Callable[..., object]]]:
    """For each d at which the arrays are not too large, the job as a function of `device` and `method`."""
    most = _MOST_VALUES.get(kind, _USUAL_VALUES)
    for d in _DIMENSIONS:
        if max(job.n, job.m) * d <= most:
            points, queries = (
                put(_rows(_noise(side, most), count, d, job.shape, side == 1))
                for side, count in enumerate((job.n, job.m))
            )
            yield d, _search(job, points, queries, device)


def seconds(search: Callable[[], object]) -> float:
    start = time.perf_counter()
    search()
    first = time.perf_counter() - start
    return min(first, median_seconds(search, 5 if first < 0.02 else 3 if first < 0.1 else 1))


def regret(kind: str) -> None:
    device, put = place(kind) if kind != "any" else ("auto", np.asarray)
    devices = ["cpu", need_gpu("cuda")] if kind == "any" else [device]
    print(f"  {'time of auto over the best, by d':<46}" + "".join(f"{d:>5}" for d in _DIMENSIONS))
    for job in _JOBS[kind]:
        methods = ["brute", "tree"]
        line = f"  {job!s:<46}"
        for d, search in searches(kind, job, device, put):
            times = [min(seconds(partial(search, device=one, method=way)) for one in devices) for way in methods]
            line += f"{seconds(partial(search, device=device)) / min(times):>5.1f}"
            if d > 4 and times[-1] > _HOPELESS * times[0]:
                methods = ["brute"]
        print(line, flush=True)


CASES: dict[str, Callable[[], None]] = {f"auto/{kind}": partial(regret, kind) for kind in _JOBS}
