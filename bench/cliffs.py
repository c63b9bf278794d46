"""No shape of data, and no size, may be far slower than the usual."""

from collections.abc import Callable
from functools import partial
from typing import Any

import nearmost
from tests import shapes

from .harness import WrongAnswer, measure, place
from .neighbours import checker, draw

_SIZES = {"cpu": 500_000, "cuda": 2_000_000, "opencl": 2_000_000}
_DENSE_SIZES = {"cpu": (30_000, 500), "cuda": (100_000, 4000), "opencl": (100_000, 4000)}


def _time(
    name: str, points: Any, queries: Any, k: int, device: str, put: Callable[[Any], Any], method: Any = "tree"
) -> Any:
    search = partial(nearmost.knn, put(points), put(queries), k, device=device, method=method)
    row = measure(search, checker(points, queries, k, most=4))
    if row.wrong:
        raise WrongAnswer(name)
    return row


def tree_shapes(kind: str) -> None:
    device, put = place(kind)
    size = _SIZES[kind]
    print(f"  {size:,} points and queries; ms and ratio to uniform, for k=1, 16 and 64")
    usual: dict[int, float] = {}
    for family in shapes.LOW_DIMENSIONAL:
        points, queries = draw(family, size, size)
        line = f"  {family:<20}"
        for k in (1, 16, 64):
            seconds = _time(family, points, queries, k, device, put).seconds
            line += f"{seconds * 1e3:>10.2f}{seconds / usual.setdefault(k, seconds):>7.2f}"
        print(line, flush=True)


def dense_shapes(kind: str) -> None:
    device, put = place(kind)
    n, m = _DENSE_SIZES[kind]
    print(f"  {n:,} points, {m:,} queries, k=10; ms and ratio to Gaussian data, for d=16 and d=128")
    usual: dict[int, float] = {}
    for family in shapes.HIGH_DIMENSIONAL | shapes.LOW_DIMENSIONAL:
        line = f"  {family:<20}"
        for d in (16, 128):
            points, queries = draw(family, n, m, d)
            seconds = _time(family, points, queries, 10, device, put, "brute").seconds
            line += f"{seconds * 1e3:>10.2f}{seconds / usual.setdefault(d, seconds):>7.2f}"
        print(line, flush=True)


def tree_growth(kind: str) -> None:
    device, put = place(kind)
    small, large = (_time("uniform", *draw("uniform", n, n), 8, device, put) for n in (1_000_000, 10_000_000))
    memory = (large.device_bytes + large.host_bytes) / (small.device_bytes + small.host_bytes)
    print(f"  from 1M to 10M, k=8: {large.seconds / small.seconds:.1f} times the time, {memory:.1f} times the memory")


CASES: dict[str, Callable[[], None]] = {
    f"{name}/{kind}": partial(case, kind)
    for name, case in [("cliffs", tree_shapes), ("dense-cliffs", dense_shapes), ("growth", tree_growth)]
    for kind in _SIZES
}
