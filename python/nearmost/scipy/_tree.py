"""scipy.spatial's KDTree and cKDTree."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import nearmost

from .._extras import require
from .._hand_over import hands_over, unserved_power
from . import _balls
from ._arguments import Floats, floats, one_square, ranks, squares, threads

_LARGEST_COORDINATE = 1e150


def _box(boxsize: ArrayLike, mins: Floats, maxes: Floats) -> Floats:
    lengths = floats(boxsize, "boxsize")
    if lengths.shape not in ((), (1,), mins.shape) or not np.all(lengths >= 0):
        raise ValueError(f"boxsize must be one length or {len(mins)}, each 0 or more, not {boxsize!r}")
    lengths = np.full(mins.shape, lengths)
    if np.any((lengths > 0) & ((mins < 0) | (maxes >= lengths))):
        raise ValueError("data must lie in the periodic box, from 0 to just under boxsize")
    return lengths


def _weights(weights: ArrayLike | None, n: int) -> Floats | None:
    found = None if weights is None else floats(weights, "weights")
    if found is not None and found.shape != (n,):
        raise ValueError(f"weights must have one entry for each of the {n} points, not shape {found.shape}")
    return found


def _is_for_scipy(p: float) -> bool:
    return hands_over(unserved_power(p), "SciPy's tree")


def _as_scipys(tree: Any) -> Any:
    return tree._scipy_tree if isinstance(tree, cKDTree) else tree


class cKDTree:
    """Points of shape (n, m), searched exactly whatever `eps` is. A call whose p is not 2 goes to SciPy.

    `boxsize` is one period or one for each axis, with 0 for an open one. Unless `copy_data` is set, a float64 array is
    read in place, and must stay unchanged. The other arguments shape only SciPy's tree.
    """

    __module__ = "nearmost.scipy"  # the name that pickles keep
    _lone_index: type = int

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 16,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: str | nearmost.Device = "auto",
    ) -> None:
        points = floats(data, "data")
        if points.ndim != 2 or points.shape[1] == 0:
            raise ValueError(f"data must have shape (n, m), for n points in m dimensions, not {points.shape}")
        if leafsize < 1:
            raise ValueError(f"leafsize must be at least 1, not {leafsize}")
        self.data = points.copy() if copy_data else points
        self.n, self.m = points.shape
        self.leafsize = int(leafsize)
        self.mins: Floats = points.min(0) if self.n else np.zeros(self.m)
        self.maxes: Floats = points.max(0) if self.n else np.zeros(self.m)
        if not np.all(np.abs([self.mins, self.maxes]) <= _LARGEST_COORDINATE):
            raise ValueError("data must be finite, with no NaN, and at most 1e150 in magnitude")
        self.boxsize = None if boxsize is None else _box(boxsize, self.mins, self.maxes)
        self._layout = {"compact_nodes": compact_nodes, "balanced_tree": balanced_tree}
        self._device = getattr(device, "name", device)
        self._index = self._index_of(self.data)

    def query(
        self,
        x: ArrayLike,
        k: ArrayLike = 1,
        eps: float = 0.0,
        p: float = 2.0,
        distance_upper_bound: float = math.inf,
        workers: int | None = None,
    ) -> tuple[Any, Any]:
        """Distances and indices of the k nearest points, or of those whose ranks, from 1, are listed in k.

        They have the leading shape of `x`, and then an axis of neighbours unless k is the number 1. Neighbours lie
        strictly within `distance_upper_bound`. A missing one has distance inf and index n.
        """
        if _is_for_scipy(p):
            workers = 1 if workers is None else workers
            distances, indices = self._scipy_tree.query(x, k, eps, p, distance_upper_bound, workers=workers)
            return distances, indices
        queries, shape = self._queries(x)
        most, columns = ranks(k)
        if isinstance(columns, np.ndarray):
            # Every rank past n is missing, so one column serves them all.
            most, columns = min(most, self.n + 1), np.minimum(columns, self.n)
        bound = one_square(distance_upper_bound, "distance_upper_bound")
        with threads(workers):
            if bound == math.inf:
                distances, indices = self._index.query(queries, most)
            elif bound > 0:
                squared, indices = self._index.query(queries, most, max_distance=math.nextafter(bound, 0), squared=True)
                distances = np.sqrt(squared, out=squared)
            else:
                distances, indices = np.full((len(queries), most), np.inf), np.full((len(queries), most), -1)
        if shape or indices.item(-1) < 0:
            indices[indices < 0] = self.n
        if not shape and isinstance(columns, int):
            return distances.item(), self._lone_index(indices.item())
        return distances.reshape(*shape, most)[..., columns], indices.reshape(*shape, most)[..., columns]

    def query_ball_point(
        self,
        x: ArrayLike,
        r: ArrayLike,
        p: float = 2.0,
        eps: float = 0.0,
        workers: int | None = None,
        return_sorted: bool | None = None,
        return_length: bool = False,
    ) -> Any:
        """The points within `r` of `x`, inclusive: a list of indices, or an array of lists in x's leading shape.

        `r` is broadcast to that shape. Lists ascend by index, or by distance if `return_sorted` is False. With
        `return_length`, each is replaced by its length.
        """
        if _is_for_scipy(p):
            workers = 1 if workers is None else workers
            return self._scipy_tree.query_ball_point(
                x, r, p, eps, workers=workers, return_sorted=return_sorted, return_length=return_length
            )
        queries, shape = self._queries(x)
        by_index = return_sorted is None or return_sorted
        if not shape and workers is None and isinstance(r, float | int) and r >= 0:
            limit = float(r) * float(r)
            if return_length:
                return self._index.count(queries, limit, squared=True)[0]
            indices = self._index.within(queries, limit, squared=True).indices
            if by_index:
                indices.sort()
            return indices.tolist()
        limits = squares(r)
        if limits.size == 1:
            limits = limits.reshape(())
        else:
            try:
                limits = np.broadcast_to(limits, shape).reshape(-1)
            except ValueError:
                raise ValueError(f"r must broadcast to the queries' shape, {shape}, but has {limits.shape}") from None
        with threads(workers):
            if return_length:
                return _balls.count(self._index, queries, limits).reshape(shape)[()]
            found = _balls.lists(self._index, queries, limits, by_index=by_index)
        return np.fromiter(found, object, len(found)).reshape(shape)[()]

    def query_ball_tree(self, other: Any, r: float, p: float = 2.0, eps: float = 0.0) -> list[list[int]]:
        """For each point here, the ascending indices of the points of `other` within `r`."""
        if _is_for_scipy(p):
            return list(self._scipy_tree.query_ball_tree(_as_scipys(other), r, p, eps))
        return _balls.lists(self._index_of_tree(other), self.data, one_square(r), by_index=True)

    def query_pairs(self, r: float, p: float = 2.0, eps: float = 0.0, output_type: str = "set") -> Any:
        """The pairs (i, j) within `r` of each other, with i < j, as a "set" or as the rows of an "ndarray"."""
        if _is_for_scipy(p):
            return self._scipy_tree.query_pairs(r, p, eps, output_type)
        if output_type not in ("set", "ndarray"):
            raise ValueError(f"output_type must be 'set' or 'ndarray', not {output_type!r}")
        pairs = _balls.pairs(self._index, self.data, self.boxsize, one_square(r), self._device)
        return pairs if output_type == "ndarray" else set(zip(*pairs.T.tolist(), strict=True))

    def count_neighbors(
        self, other: Any, r: ArrayLike, p: float = 2.0, weights: Any = None, cumulative: bool = True
    ) -> Any:
        """How many pairs of a point here and a point of `other` lie within `r`, which is one radius or several.

        `weights` is a tuple with an array or None for each tree, or one array if `other` is this tree. A pair then
        counts as the product of its weights. Unless `cumulative`, it counts only for the first radius that holds it.
        """
        if _is_for_scipy(p):
            return self._scipy_tree.count_neighbors(_as_scipys(other), r, p, weights, cumulative)
        index, queries = self._index_of_tree(other), self.data
        limits = squares(r)
        if limits.ndim > 1:
            raise ValueError(f"r must be one number or a 1-D array, not of shape {limits.shape}")
        flat = limits.reshape(-1)
        if not cumulative and np.any(flat[1:] < flat[:-1]):
            raise ValueError("with cumulative=False, r must be non-decreasing, and not negative")
        if not isinstance(weights, tuple):
            if weights is not None and other is not self:
                raise ValueError("for two different trees, weights must be a tuple with an array or None for each")
            weights = (weights, weights)
        if len(weights) != 2:
            raise ValueError(f"a tuple of weights must have one entry for each of the 2 trees, not {len(weights)}")
        own, others = _weights(weights[0], self.n), _weights(weights[1], index.n)
        if own is None and others is not None:
            # Weights on the queries alone need only counts, not lists.
            index, queries, own, others = self._index, other.data, others, None
        order = np.argsort(flat, kind="stable")[: np.count_nonzero(~np.isnan(flat))]
        shells = _balls.histogram(index, queries, flat[order], own, others)
        totals = np.zeros(len(flat), shells.dtype)
        totals[order] = np.cumsum(shells) if cumulative else shells
        if limits.ndim:
            return totals
        return int(totals[0]) if own is None else totals[0]

    def sparse_distance_matrix(
        self, other: Any, max_distance: float, p: float = 2.0, output_type: str = "dok_matrix"
    ) -> Any:
        """The distances of at most `max_distance` from the points here to those of `other`. Zeros are stored.

        `output_type` is "dok_matrix", "coo_matrix", "dok_array", "coo_array", "dict", or "ndarray" for records with
        the fields i, j and v.
        """
        if _is_for_scipy(p):
            return self._scipy_tree.sparse_distance_matrix(_as_scipys(other), max_distance, p, output_type)
        limit = one_square(max_distance, "max_distance")
        return _balls.distance_matrix(self._index_of_tree(other), self.data, limit, output_type)

    @property
    def tree(self) -> Any:
        """The root node of SciPy's tree of these points, which is built when it is first needed."""
        return self._scipy_tree.tree

    @property
    def size(self) -> int:
        """The number of nodes under `tree`."""
        return int(self._scipy_tree.size)

    @property
    def indices(self) -> Any:
        """The order of the points in the leaves of `tree`."""
        return self._scipy_tree.indices

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_index", "_scipy_tree")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._index = self._index_of(self.data)

    @cached_property
    def _scipy_tree(self) -> Any:
        spatial = require("scipy.spatial", "a tree's nodes, or a p other than 2,")
        original = spatial.KDTree if isinstance(self, KDTree) else spatial.cKDTree
        boxsize = None if self.boxsize is None else np.where(self.boxsize < np.inf, self.boxsize, 0)
        return original(self.data, self.leafsize, boxsize=boxsize, **self._layout)

    def _index_of(self, points: Floats) -> nearmost.Index:
        period = None if self.boxsize is None else np.where(self.boxsize > 0, self.boxsize, np.inf)
        # The points are valid. Skipping is for queries so far out that SciPy's distances overflow, and find nothing.
        return nearmost.Index(points, period=period, invalid="skip", copy=False, device=self._device)

    def _index_of_tree(self, other: Any) -> nearmost.Index:
        """The points of `other`, which may be SciPy's tree, in the box of this one."""
        if not hasattr(other, "query_ball_tree"):
            raise TypeError(f"other must be a KDTree, not {type(other).__name__}")
        if other.m != self.m:
            raise ValueError(f"the trees must have the same dimensionality, not {self.m} and {other.m}")
        if not isinstance(other, cKDTree):
            return self._index_of(cKDTree(other.data, device=self._device).data)
        if other._device == self._device and np.array_equal(other.boxsize, self.boxsize):  # type: ignore[arg-type]
            return other._index
        return self._index_of(other.data)

    def _queries(self, x: ArrayLike) -> tuple[Floats, tuple[int, ...]]:
        """As rows, with the leading shape to restore."""
        queries = floats(x, "x")
        if queries.shape == (self.m,) and math.isfinite(sum(queries.tolist())):  # far quicker, for one query
            return queries[None], ()
        queries = np.atleast_1d(queries)
        if queries.shape[-1] != self.m:
            raise ValueError(f"x must consist of vectors of length {self.m}, but has shape {queries.shape}")
        if not np.isfinite(queries).all():
            raise ValueError("x must be finite, with no NaN")
        return queries.reshape(-1, self.m), queries.shape[:-1]


class _NodeClass:
    """One of the classes of the nodes under `tree`, which are SciPy's. SciPy is imported when it is read."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        return getattr(require("scipy.spatial", f"KDTree.{self._name}").KDTree, self._name)


class KDTree(cKDTree):
    """As `cKDTree`, but as in SciPy, `leafsize` has another default, and a lone index is a NumPy integer."""

    __module__ = "nearmost.scipy"
    _lone_index = np.intp
    node, leafnode, innernode = _NodeClass(), _NodeClass(), _NodeClass()

    def __init__(
        self,
        data: ArrayLike,
        leafsize: int = 10,
        compact_nodes: bool = True,
        copy_data: bool = False,
        balanced_tree: bool = True,
        boxsize: ArrayLike | None = None,
        *,
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(data, leafsize, compact_nodes, copy_data, balanced_tree, boxsize, device=device)
