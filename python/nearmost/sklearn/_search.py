"""The searches that the neighbour estimators share.

Each estimator also derives from its original, which does whatever nearmost does not. A fit by nearmost leaves the
private attributes of the original's brute-force fit, so that scikit-learn's own code can take over from it.
"""

import numbers
from contextlib import AbstractContextManager
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

import nearmost

from .._hand_over import hands_over, unserved_input
from ._cosine import CosineIndex
from ._served import points_of, unserved_fit

# These are searched as they are, with the same answers. Anything else becomes the first.
POINT_TYPES = [np.float64, np.float32, np.float16, np.int16, np.uint16, np.int8, np.uint8]


def _check_mode(mode: str) -> None:
    if mode not in ("connectivity", "distance"):
        raise ValueError(f"mode must be 'connectivity' or 'distance', not {mode!r}")


def _ragged(values: NDArray[Any], offsets: NDArray[np.int64]) -> NDArray[np.object_]:
    return np.fromiter((values[start:end] for start, end in pairwise(offsets.tolist())), object, len(offsets) - 1)


class Search(BaseEstimator):
    """Holds the fitted points and their index, which is None if the original did the fit."""

    _index: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_index" or value is None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_fit_X" in state and "_index" not in state:
            self._index_points(self._fit_X)

    def _hands_over(self, unserved: str | None) -> bool:
        original = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("sklearn.neighbors"))
        return hands_over(unserved, f"scikit-learn's {original.__name__}")

    def _fit_by_original(self, X: Any, y: Any) -> bool:
        """Lets the original fit, if nearmost cannot. Its one warning stands for every later search too."""
        self._validate_params()
        if not self._hands_over(unserved_fit(X, self.metric, self.p, self.metric_params)):
            return False
        super().fit(X, y)
        self._index = None
        return True

    def _is_for_original(self, X: Any) -> bool:
        check_is_fitted(self, "n_samples_fit_")
        return self._index is None or self._hands_over(unserved_input(X))

    def _graph_is_for_original(self, X: Any) -> bool:
        """With no warning, since the original makes a graph by calling the search, which gives it."""
        return self._index is None or unserved_input(X) is not None

    def _index_points(self, points: NDArray[Any]) -> None:
        if self.effective_metric_ == "cosine":
            self._index = CosineIndex(points, self.device)
        else:
            self._index = nearmost.Index(points, copy=False, device=self.device)
        self._fit_X: NDArray[Any] = points
        self._fit_method, self._tree = "brute", None

    def _keep(self, points: NDArray[Any]) -> None:
        self.effective_metric_ = "euclidean" if self.metric == "minkowski" else self.metric
        # A copy, since scikit-learn's trees often make one, and so callers go on to reuse their arrays.
        self._index_points(np.array(points, order="C"))
        self.n_samples_fit_ = len(points)
        self.effective_metric_params_: dict[str, Any] = {}

    def _fit_points(self, X: Any) -> None:
        if not self._fit_by_original(X, None):
            self._keep(validate_data(self, points_of(X), dtype=POINT_TYPES))

    def _queries(self, X: Any) -> Any:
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
        if self._is_for_original(X):
            return super().kneighbors(X, n_neighbors, return_distance)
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
            options = {"squared": self.effective_metric_ == "sqeuclidean", "dtype": np.float64}
            distances, indices = self._index.query(
                queries, int(k), **({} if self.effective_metric_ == "cosine" else options)
            )
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity") -> Any:
        """What `kneighbors` finds, as a CSR matrix of ones, or of distances if `mode` is "distance"."""
        _check_mode(mode)
        if self._graph_is_for_original(X):
            return super().kneighbors_graph(X, n_neighbors, mode)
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
        if self._is_for_original(X):
            return super().radius_neighbors(X, radius, return_distance, sort_results)
        offsets, distances, indices = self._within(X, radius)
        found = _ragged(indices, offsets)
        return (_ragged(distances, offsets), found) if return_distance else found

    def radius_neighbors_graph(
        self, X: Any = None, radius: Any = None, mode: str = "connectivity", sort_results: bool = False
    ) -> Any:
        """What `radius_neighbors` finds, as a CSR matrix of ones, or of distances if `mode` is "distance"."""
        _check_mode(mode)
        if self._graph_is_for_original(X):
            return super().radius_neighbors_graph(X, radius, mode, sort_results)
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: Any, radius: Any) -> nearmost.Neighborhoods:
        queries = self._queries(X)
        radius = self.radius if radius is None else radius
        radii = np.asarray(radius, np.float64)
        if not np.all(radii >= 0):
            raise ValueError(f"radius must be 0 or more, not {radius!r}")
        if isinstance(self._index, CosineIndex):
            with self._threads():
                return self._index.within(queries, radii.item() if radii.size == 1 else radii)
        squared = self.effective_metric_ == "sqeuclidean"
        # scikit-learn compares squared distances with r·r, which decides the points that lie on the radius.
        with np.errstate(over="ignore", under="ignore"):
            limits = radii if squared else radii * radii
        with self._threads():
            found: nearmost.Neighborhoods = self._index.within(
                queries, limits.item() if limits.size == 1 else limits, squared=True, dtype=np.float64
            )
        if not squared:
            np.sqrt(found.distances, out=found.distances)
        return found
