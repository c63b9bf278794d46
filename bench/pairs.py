"""Neighbour lists with shifts: float64 atoms in a periodic cube, with 50 neighbours each."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np

import nearmost
from nearmost._call import thread_count
from tests.pairs import oracle

from .harness import Skip, compare, need, place
from .neighbours import to_host

NEIGHBOURS = 50
CHECKED_ROWS = 6
SIDE = 100.0


def case(kind: str, count: int, half: bool = False) -> None:
    device, put = place(kind)
    atoms, cell = SIDE * np.random.default_rng(0).random((count, 3)), SIDE * np.eye(3)
    radius = SIDE * (NEIGHBOURS / count * 3 / (4 * math.pi)) ** (1 / 3)
    rows = np.argsort(atoms.min(axis=1))[:: count // CHECKED_ROWS]  # from a face to the middle

    def wrong_share(found: Any) -> float:
        """A half list may have a pair either way round."""
        first, second, _, shifts = (to_host(part).astype(np.int64) for part in found)
        wrong = []
        for row in rows:
            listed = np.column_stack([second[first == row], shifts[first == row]]).tolist()
            listed += np.column_stack([first[second == row], -shifts[second == row]]).tolist() * half
            wrong.append(sorted(listed) != expected(row))
        return float(np.mean(wrong))

    @cache
    def expected(row: int) -> list[Any]:
        _, second, _, shifts = oracle.pairs(atoms, radius, cell, rows=[row])
        return sorted(np.column_stack([second, shifts]).tolist())

    points, box = put(atoms), put(cell)

    def vesin() -> Any:
        """Its lists are unsorted, and belong to the object that made them."""
        kept[:] = [need("vesin").NeighborList(cutoff=radius, full_list=not half, n_threads=thread_count())]
        return kept[0].compute(points, box, True, "ijdS", copy=False)

    kept: list[Any] = []
    with suppress(Skip):
        need("vesin")  # which imports much, and is not to be weighed for that
    ours = partial(nearmost.pairs, points, radius, cell=cell, half=half, device=device)
    compare({"nearmost": ours}, {"vesin": vesin}, wrong_share, 5 if count > 100_000 else 21)


CASES: dict[str, Callable[[], None]] = {
    "pairs-1m": partial(case, "cuda", 1_000_000),
    "pairs-10k": partial(case, "cuda", 10_000),
    "pairs-cpu/full": partial(case, "cpu", 32_000),
    "pairs-cpu/half": partial(case, "cpu", 32_000, half=True),
}
