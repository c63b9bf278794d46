"""The searches that the neighbour estimators share.

Each estimator also derives from its original, for its tags, its checks of parameters and `isinstance`. Every method
that would reach the original's search is replaced.
"""

import numbers
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config, neighbors
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

import nearmost

# These are searched as they are, with the same answers. Anything else becomes the first.
POINT_TYPES = [np.float64, np.float32, np.float16, np.int16, np.uint16, np.int8, np.uint8]


def points_of(X: Any) -> Any:
    """In place of an array, `fit` takes one of scikit-learn's trees, or another fitted neighbour estimator."""
    return np.asarray(X.data) if isinstance(X, neighbors.KDTree | neighbors.BallTree) else getattr(X, "_fit_X", X)


def _effective_metric(metric: Any, p: float | None, parameters: dict[str, Any] | None) -> str:
    extra = {name: value for name, value in (parameters or {}).items() if value is not None}
    p = extra.pop("p", p)
    if metric not in ("minkowski", "p", "euclidean", "l2", "sqeuclidean"):
        problem = f"metric={metric!r}"
    elif metric in ("minkowski", "p") and p != 2:
        problem = f"p={p!r}"
    elif extra:
        problem = f"metric_params with {', '.join(map(repr, extra))}"
    else:
        return "euclidean" if metric == "minkowski" else str(metric)
    raise ValueError(f"nearmost measures only Euclidean distance; for {problem}, use scikit-learn's own estimator")


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")


def _ragged(values: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(offsets.tolist())), object, len(offsets) - 1)


class Search(BaseEstimator):
    """Holds the fitted points, and their index."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit_X" in state:
            self._index = nearmost.Index(self._fit_X, copy=False, device=self.device)

    def _check_parameters(self) -> None:
        self._validate_params()
        _effective_metric(self.metric, self.p, self.metric_params)

    def _keep(self, points: NDArray[Any]) -> None:
        # A copy, since scikit-learn's trees often make one, and so callers go on to reuse their arrays.
        points = np.array(points, order="C")
        self._index = nearmost.Index(points, copy=False, device=self.device)
        self._fit_X: NDArray[Any] = points  # scikit-learn's name, which other packages read
        self.n_samples_fit_ = len(points)
        self.effective_metric_ = _effective_metric(self.metric, self.p, self.metric_params)
        self.effective_metric_params_: dict[str, Any] = {}

    def _fit_points(self, X: Any) -> None:
        self._check_parameters()
        self._keep(validate_data(self, points_of(X), dtype=POINT_TYPES))

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self, "n_samples_fit_")
        return None if X is None else validate_data(self, X, dtype=POINT_TYPES, reset=False)

    def _threads(self) -> AbstractContextManager[None]:
        return nearmost.limits(threads=None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs))

    def _graph(self, found: nearmost.Neighborhoods, mode: str) -> Any:
        """Rows stay nearest first, with their zeros, as the estimators that take precomputed graphs need."""
        container = sparse.csr_array if get_config().get("sparse_interface") == "sparray" else sparse.csr_matrix
        values = found.distances if mode == "distance" else np.ones(len(found.indices))
        return container((values, found.indices, found.offsets), shape=(len(found.offsets) - 1, self.n_samples_fit_))


class NearestSearch(Search):
    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """Float64 distances and indices of each row's nearest fitted points, or the indices alone.

        With no `X`, each fitted point is searched among the others.
        """
        queries = self._queries(X)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        if not isinstance(k, numbers.Integral):
            raise TypeError(f"n_neighbors must be an integer, not {k!r}")
        if k < 1:
            raise ValueError(f"n_neighbors must be at least 1, not {k}")
        if int(k) > self.n_samples_fit_ - (X is None):
            raise ValueError(
                f"n_neighbors must be {'less than' if X is None else 'at most'} the number of points fitted, "
                f"but n_neighbors = {k} and n_samples = {self.n_samples_fit_}"
            )
        with self._threads():
            squared = self.effective_metric_ == "sqeuclidean"
            distances, indices = self._index.query(queries, int(k), squared=squared, dtype=np.float64)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """What `kneighbors` finds, as a CSR matrix of ones, or of distances if `mode` is "distance"."""
        _check_mode(mode)
        distances, indices = self.kneighbors(X, n_neighbors)
        offsets = np.arange(0, indices.size + 1, indices.shape[1])
        return self._graph(nearmost.Neighborhoods(offsets, distances.ravel(), indices.ravel()), mode)


class RadiusSearch(Search):
    def radius_neighbors(
        self, X: Any = None, radius: Any = None, return_distance: bool = True, sort_results: bool = False
    ) -> Any:
        """Distances and indices of the fitted points within `radius` of each row, inclusive, or the indices alone.

        Each is an array of arrays, nearest first whatever `sort_results` is. With no `X`, each fitted point is
        searched among the others.
        """
        offsets, distances, indices = self._within(X, radius)
        found = _ragged(indices, offsets)
        return (_ragged(distances, offsets), found) if return_distance else found

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """What `radius_neighbors` finds, as a CSR matrix of ones, or of distances if `mode` is "distance"."""
        _check_mode(mode)
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: Any, radius: Any) -> nearmost.Neighborhoods:
        queries = self._queries(X)
        radius = self.radius if radius is None else radius
        radii = np.asarray(radius, np.float64)
        if not np.all(radii >= 0):
            raise ValueError(f"radius must be 0 or more, not {radius!r}")
        squared = self.effective_metric_ == "sqeuclidean"
        # scikit-learn compares squared distances with r·r, which decides the points that lie on the radius.
        with np.errstate(over="ignore", under="ignore"):
            limits = radii if squared else radii * radii
        with self._threads():
            found = self._index.within(
                queries, limits.item() if limits.size == 1 else limits, squared=True, dtype=np.float64
            )
        if not squared:
            np.sqrt(found.distances, out=found.distances)
        return found
