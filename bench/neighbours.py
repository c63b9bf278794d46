"""Fresh data for a search, and the check of an answer against the oracle."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from tests import oracle, shapes

_CHECKED_TERMS = 3e8


def draw(family: str, n: int, m: int, d: int = 3) -> tuple[Any, Any]:
    points, queries = shapes.draw(family, np.random.default_rng(), n, m, d)
    return points, queries


def to_host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def checker(points: Any, queries: Any, k: int, most: int = 200, **options: Any) -> Callable[[Any], float]:
    """A function from (distances, indices) to the share of sampled rows whose indices are not the oracle's."""
    m = len(points if queries is None else queries)
    count = int(min(most, m, max(16, _CHECKED_TERMS / points.size)))
    rows = np.linspace(0, m - 1, count).astype(int)

    metric = options.pop("metric", "euclidean")

    @cache  # and late, so that its threads do not disturb the first weighing of memory
    def expected() -> Any:
        wide, asked = np.asfortranarray(points, np.float64), queries
        if metric == "cosine":  # scaled once, and not for each query
            wide, asked = np.asfortranarray(oracle.unit_rows(wide)), oracle.unit_rows(queries)
        elif metric != "euclidean":
            options["metric"] = metric
        with ThreadPoolExecutor() as pool:
            return np.concatenate(
                list(pool.map(lambda row: oracle.knn(wide, asked, k, rows=[row], **options)[1], rows))
            )

    return lambda found: float((to_host(found[1][rows]).reshape(count, k) != expected()).any(axis=1).mean())
