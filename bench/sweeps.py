"""Each workload with one of its sizes changed at a time, to find steps in time that the work does not explain."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import nearmost

from . import kmeans, matrices
from .harness import WrongAnswer, median_seconds, need, place
from .neighbours import to_host

_CHECKED_QUERIES = 8
_ITERATIONS = 5
_RUNS = 3

_Draw = Callable[[int, int], Any]
_Job = tuple[Callable[[], Any], Callable[[Any], float]]  # a call, and the share of its answer that is wrong


def _search(draw: _Draw, device: str, n: int, m: int, d: int, k: int) -> _Job:
    points, queries = draw(n, d), draw(m, d)

    def wrong_share(found: Any) -> float:
        """Beside the direct kernel, since the oracle would take longer than the whole sweep."""
        with mock.patch.dict(os.environ, NEARMOST_FILTER="off"):
            expected = nearmost.knn(points, queries[-_CHECKED_QUERIES:], k, method="brute", device=device)
        return float((found.indices[-_CHECKED_QUERIES:] != expected.indices).any(axis=1).mean())

    return partial(nearmost.knn, points, queries, k, device=device), wrong_share


def _matrix(draw: _Draw, device: str, n: int, m: int, d: int) -> _Job:
    x, y = draw(m, d), draw(n, d)
    return partial(nearmost.cdist, x, y, device=device), matrices.checker(to_host(x), to_host(y), "plain")


def _clustering(draw: _Draw, device: str, n: int, d: int, k: int) -> _Job:
    points = draw(n, d)
    fit = partial(kmeans.fit, points, k, init=points[:k], max_iter=_ITERATIONS, tol=0, device=device)
    return fit, kmeans.checker(points, rows=_CHECKED_QUERIES)


class Sweep(NamedTuple):
    job: Callable[..., _Job]
    is_uniform: bool
    usual: dict[str, tuple[int, int]]  # each size on a GPU, and on the CPU
    values: dict[str, Sequence[int]]  # for d and k; n and m are scaled by _SHARES


_SHARES = (0.01, 0.03, 0.1, 0.3, 0.9997, 1, 1.3)
_COLUMNS = (4, 5, 8, 9, 16, 17, 32, 33, 64, 65, 100, 127, 128, 129, 192, 255, 256, 257, 384, 512, 768, 769, 1024)
_NEIGHBOURS = (1, 2, 4, 8, 16, 17, 32, 40, 41, 64, 100)
_SWEEPS = {
    "tree": Sweep(
        _search,
        True,
        {"n": (4_000_000, 500_000), "m": (4_000_000, 500_000), "d": (3, 3), "k": (8, 8)},
        {"d": range(1, 7), "k": (1, 2, 4, 5, 6, 8, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257)},
    ),
    "dense": Sweep(
        _search,
        False,
        {"n": (1_000_000, 100_000), "m": (10_000, 1000), "d": (128, 128), "k": (10, 10)},
        {"d": _COLUMNS[4:], "k": (*_NEIGHBOURS, 256, 1000, 3000)},
    ),
    "matrix": Sweep(
        _matrix, False, {"n": (32768, 4096), "m": (32768, 4096), "d": (128, 128)}, {"d": (1, 2, 3, *_COLUMNS)}
    ),
    "kmeans": Sweep(
        _clustering,
        False,
        {"n": (1_100_000, 100_000), "d": (128, 128), "k": (1024, 64)},
        {"d": (2, 3, *_COLUMNS), "k": (8, 16, 32, 64, 100, 256, 257, 512, 1024, 1025, 2048, 4096)},
    ),
}


def _steepest(values: Sequence[int], times: Sequence[float]) -> str:
    """The largest rise in time over the rise in size, or the largest fall."""
    steps = [
        (max(after / before * small / large, before / after), small, large)
        for (small, before), (large, after) in pairwise(zip(values, times, strict=True))
    ]
    return "steepest step {:.2f}, from {} to {}".format(*max(steps))


def run(sweep: Sweep, kind: str) -> None:
    device, _ = place(kind)
    random = (np if kind == "cpu" else need("cupy")).random.default_rng()
    source = random.random if sweep.is_uniform else random.standard_normal
    usual = {name: pair[kind == "cpu"] for name, pair in sweep.usual.items()}
    print(f"  {usual}; size:ms")
    for name, size in usual.items():
        values = sweep.values.get(name) or [max(1, int(size * share)) for share in _SHARES]
        times = []
        for value in values:
            call, wrong_share = sweep.job(lambda *shape: source(shape, "float32"), device, **usual | {name: value})
            if wrong_share(call()):
                raise WrongAnswer(f"{name}={value}")
            times.append(median_seconds(call, _RUNS))
        cells = " ".join(f"{value}:{seconds * 1e3:.3g}" for value, seconds in zip(values, times, strict=True))
        print(f"  {name} {cells}\n    {_steepest(values, times)}", flush=True)


CASES: dict[str, Callable[[], None]] = {
    f"sweep-{name}/{kind}": partial(run, sweep, kind) for name, sweep in _SWEEPS.items() for kind in ("cuda", "cpu")
}
