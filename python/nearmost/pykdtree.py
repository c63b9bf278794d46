"""A drop-in for pykdtree.kdtree.KDTree. docs/drop-ins.md lists the differences."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import nearmost

__all__ = ["KDTree"]

_INDEX_TYPE = np.dtype(np.uint32)
_SURELY_SQUARED = 1e19  # with no overflow, even in float32


def _numbers(value: ArrayLike) -> NDArray[Any]:
    """A pandas frame of mixed or nullable types comes as an array of objects."""
    array = np.asarray(value)
    return array.astype(np.float64) if array.dtype.kind == "O" else array


def _square(distance: float, dtype: np.dtype[Any]) -> float:
    """Rounded to the points' type."""
    if type(distance) is float and distance < _SURELY_SQUARED:
        return float(dtype.type(distance * distance))
    with np.errstate(over="ignore"):
        return float(dtype.type(np.float64(distance) ** 2))


class KDTree:
    """Points of shape (n, dims). `leafsize` is accepted, and has no effect."""

    def __init__(self, data_pts: ArrayLike, leafsize: int = 16, *, device: str | nearmost.Device = "auto") -> None:
        points = _numbers(data_pts)
        if leafsize < 1:
            raise ValueError(f"leafsize must be at least 1, not {leafsize}")
        if points.ndim != 2 or points.size == 0:
            raise ValueError(f"data_pts must have shape (n, dims) and not be empty, but has shape {points.shape}")
        points = points.astype(np.float32 if points.dtype == np.float32 else np.float64, "C", "same_kind", copy=False)
        self.data_pts = self.data = points.reshape(-1)
        self.n, self.ndim = points.shape
        self.leafsize = leafsize
        self._index = nearmost.Index(points, invalid="skip", copy=False, device=device)

    def query(
        self,
        query_pts: ArrayLike,
        k: int = 1,
        eps: float = 0,
        distance_upper_bound: float | None = None,
        sqr_dists: bool = False,
        mask: ArrayLike | None = None,
    ) -> tuple[NDArray[np.floating[Any]], NDArray[np.uint32]]:
        """Distances and uint32 indices, of shape (m,) if k is 1 and (m, k) otherwise. Always exact, whatever `eps`.

        Neighbours lie strictly within `distance_upper_bound`, which is never squared. Under a finite bound, a missing
        one has distance inf and index n. Otherwise it has the largest squared distance and index that the types hold.
        """
        queries = _numbers(query_pts)
        if eps < 0 or (distance_upper_bound is not None and distance_upper_bound < 0):
            raise ValueError("eps and distance_upper_bound must not be negative")
        if queries.ndim == 1 and self.ndim > 1:
            raise ValueError(f"query_pts must have shape (m, {self.ndim}), not {queries.shape}")
        dtype = self.data.dtype
        left_out = None if mask is None else np.asarray(mask, bool).reshape(-1)
        bound = math.inf if distance_upper_bound is None else _square(distance_upper_bound, dtype)
        if bound < math.inf:
            limit = math.nextafter(bound, 0)
            squared, found = self._index.query(
                queries, k, max_distance=limit, mask=left_out, squared=True, dtype=np.float64
            )
            if bound == 0:
                squared[:], found[:] = np.inf, -1
            distances = (squared if sqr_dists else np.sqrt(squared, out=squared)).astype(dtype, copy=False)
            indices = found.astype(_INDEX_TYPE)
            if len(found) != 1 or found.item(-1) < 0:
                np.minimum(indices, self.n, out=indices)
        else:
            if left_out is None and not sqr_dists and queries.dtype is dtype:
                distances, found = self._index.query(queries, k)  # naming the defaults would slow a single query
            else:
                distances, found = self._index.query(queries, k, mask=left_out, squared=sqr_dists, dtype=dtype)
            indices = found.astype(_INDEX_TYPE)
            if len(found) != 1 or found.item(-1) < 0:
                distances[found < 0] = np.finfo(dtype).max if sqr_dists else np.sqrt(np.finfo(dtype).max)
        return (distances.ravel(), indices.ravel()) if k == 1 else (distances, indices)
