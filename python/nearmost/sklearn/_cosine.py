"""scikit-learn's cosine distance, in which a row of zeros is valid, and is at 1 from every other row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost


def _without_zeros(rows: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The rows, with ones standing in for those of length 0; and which those are."""
    is_zero = np.einsum("ij,ij->i", rows, rows, dtype=np.float64) == 0
    return np.where(is_zero[:, None], rows.dtype.type(1), rows) if is_zero.any() else rows, is_zero


class CosineIndex:
    """Searches the other rows, and then merges in the pairs that have a row of zeros."""

    def __init__(self, points: NDArray[Any], device: Any) -> None:
        points, self._is_zero = _without_zeros(points)
        self._index = nearmost.Index(points, copy=False, device=device, metric="cosine")
        self._mask = self._is_zero if self._is_zero.any() else None

    def _asked(self, queries: NDArray[Any] | None) -> tuple[NDArray[Any] | None, NDArray[np.bool_]]:
        return (None, self._is_zero) if queries is None else _without_zeros(queries)

    def _merged(
        self, found: nearmost.Neighborhoods, is_zero: NDArray[np.bool_], reaches: Any, most: int, is_own: bool
    ) -> nearmost.Neighborhoods:
        """`reaches` tells which queries take points at 1. A row keeps at most `most` entries."""
        owners = np.repeat(np.arange(len(is_zero)), np.diff(found.offsets))
        kept = ~is_zero[owners] & (found.indices >= 0)
        parts = [(owners[kept], found.distances[kept], found.indices[kept])]
        for asking, at_one in (is_zero, np.arange(len(self._is_zero))), (~is_zero, np.flatnonzero(self._is_zero)):
            rows, columns = np.meshgrid(np.flatnonzero(asking & reaches), at_one[: most + 1], indexing="ij")
            kept = (rows != columns) | (not is_own)
            parts.append((rows[kept], np.ones(kept.sum()), columns[kept]))
        owners, distances, indices = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((indices, distances, owners))
        ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
        order = order[ranks < most]
        offsets = np.searchsorted(owners[order], np.arange(len(is_zero) + 1))
        return nearmost.Neighborhoods(offsets, distances[order], indices[order])

    def query(self, queries: NDArray[Any] | None, k: int) -> nearmost.Neighbors:
        queries, is_zero = self._asked(queries)
        found = self._index.query(queries, k, mask=self._mask, dtype=np.float64)
        if self._mask is None and not is_zero.any():
            return found
        flat = nearmost.Neighborhoods(np.arange(len(is_zero) + 1) * k, found.distances.ravel(), found.indices.ravel())
        _, distances, indices = self._merged(flat, is_zero, found.distances[:, -1] >= 1 - is_zero, k, queries is None)
        return nearmost.Neighbors(distances.reshape(-1, k), indices.reshape(-1, k))

    def within(self, queries: NDArray[Any] | None, radius: Any) -> nearmost.Neighborhoods:
        queries, is_zero = self._asked(queries)
        found = self._index.within(queries, radius, mask=self._mask, dtype=np.float64)
        if self._mask is None and not is_zero.any():
            return found
        return self._merged(found, is_zero, np.asarray(radius) >= 1, len(self._is_zero), queries is None)
