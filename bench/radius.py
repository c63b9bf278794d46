"""The neighbour list of particles in a periodic box, from raw points to answers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

import nearmost
from nearmost._call import thread_count
from tests import oracle

from .harness import compare, need, need_gpu
from .neighbours import draw, to_host

GPU_SIZE = 10_000_000
CPU_SIZE = 2_000_000
NEIGHBOURS = 50
CHECKED_ROWS = 12

Lookup = Callable[[int], Any]  # from a particle's number to its neighbours, in any order


def _particles(count: int) -> tuple[Any, float, Callable[[Lookup], float]]:
    """Points in the unit box, the radius that holds about NEIGHBOURS of them, and the check of an answer."""
    points, _ = draw("uniform", count, 0)
    radius = (NEIGHBOURS / count * 3 / (4 * math.pi)) ** (1 / 3)
    # Half of the rows are the nearest to a face.
    rows = [
        *np.argsort(points.min(axis=1))[: CHECKED_ROWS // 2],
        *np.linspace(0, count - 1, CHECKED_ROWS // 2, dtype=int),
    ]

    @cache
    def expected() -> list[Any]:
        offsets, _, indices = oracle.within(points, None, radius, period=1, rows=rows)
        return np.split(indices, offsets[1:-1])

    def wrong_share(lookup: Lookup) -> float:
        pairs = zip(rows, expected(), strict=True)
        return float(np.mean([sorted(lookup(int(row))) != sorted(wanted) for row, wanted in pairs]))

    return points, radius, wrong_share


def _ours(points: Any, radius: float, device: str) -> Lookup:
    with nearmost.Index(points, period=1, copy=False, device=device) as index:
        found = index.within(None, radius)
    return lambda row: to_host(found.indices[int(found.offsets[row]) : int(found.offsets[row + 1])])


def on_device() -> None:
    device, cupy = need_gpu("cuda"), need("cupy")
    points, radius, wrong_share = _particles(GPU_SIZE)
    points = cupy.asarray(points)
    compare({"nearmost": lambda: _ours(points, radius, device)}, {}, wrong_share)


def on_cpu() -> None:
    points, radius, wrong_share = _particles(CPU_SIZE)
    threads = thread_count()
    print(f"  {nearmost.devices()[0].description}, {threads} threads")

    def tree() -> Any:
        # Its fastest build.
        return need("scipy.spatial").KDTree(points, boxsize=1, balanced_tree=False, compact_nodes=False)

    def balls() -> Lookup:
        lists = tree().query_ball_point(points, radius, workers=threads, return_sorted=False)
        return lambda row: set(lists[row]) - {row}

    def pairs() -> Lookup:
        """It gives each pair once, unsorted and with no distance, and has only one thread."""
        first, second = tree().query_pairs(radius, output_type="ndarray").T
        return lambda row: [*second[first == row], *first[second == row]]

    compare(
        {"nearmost": lambda: _ours(points, radius, "cpu")},
        {"SciPy query_ball_point": balls, "SciPy query_pairs": pairs},
        wrong_share,
    )


CASES: dict[str, Callable[[], None]] = {"periodic-list": on_device, "periodic-list-cpu": on_cpu}
