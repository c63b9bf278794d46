"""Search in many dimensions on the CPU, from raw points to answers."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest import mock

import nearmost
from nearmost._call import thread_count
from tests import shapes

from .harness import WrongAnswer, compare, measure, median_seconds, need
from .neighbours import checker, draw

_POINTS = 200_000
_K = 10


def against_peers(d: int, m: int) -> None:
    points, queries = draw("gaussian", _POINTS, m, d)
    print(f"  {nearmost.devices()[0].description}, {thread_count()} threads")

    def scikit_learn() -> Any:
        return (
            need("sklearn.neighbors")
            .NearestNeighbors(n_neighbors=_K, algorithm="brute")
            .fit(points)
            .kneighbors(queries)
        )

    compare(
        {"nearmost": partial(nearmost.knn, points, queries, _K, device="cpu")},
        {"Faiss": lambda: need("faiss").knn(queries, points, _K), "scikit-learn": scikit_learn},
        checker(points, queries, _K),
    )


def one_query() -> None:
    points, queries = draw("gaussian", _POINTS, 1, 768)
    index = nearmost.Index(points, copy=False, device="cpu")
    flat = need("faiss").IndexFlatL2(768)
    flat.add(points)
    compare(
        {"nearmost, index built": partial(index.query, queries, _K)},
        {"Faiss, index built": partial(flat.search, queries, _K)},
        checker(points, queries, _K),
    )


def cliffs(d: int) -> None:
    n, m = 30_000, 25 * thread_count() + 100
    print(f"  {n:,} points, {m} queries, d={d}; ms, and ratio to the direct kernel")
    for family in shapes.HIGH_DIMENSIONAL | shapes.LOW_DIMENSIONAL:
        points, queries = draw(family, n, m, d)
        search = partial(nearmost.knn, points, queries, _K, device="cpu", method="brute")
        row = measure(search, checker(points, queries, _K, most=4))
        if row.wrong:
            raise WrongAnswer(family)
        with mock.patch.dict(os.environ, NEARMOST_FILTER="off"):
            direct = median_seconds(search)
        print(f"  {family:<20}{row.seconds * 1e3:>10.2f}{row.seconds / direct:>7.2f}", flush=True)


CASES: dict[str, Callable[[], None]] = {
    **{f"dense-cpu/{d}": partial(against_peers, d, 2000) for d in (128, 768)},
    "dense-cpu/one-query": one_query,
    **{f"dense-cliffs/cpu-{d}": partial(cliffs, d) for d in (16, 128)},
}
