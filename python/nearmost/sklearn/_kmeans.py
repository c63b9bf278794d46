"""sklearn.cluster's KMeans."""

import numbers
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import nearmost

from .._hand_over import hands_over, unserved_input
from .._warnings import warn

_POINT_TYPES = [np.float64, np.float32]
_AUTO_RANDOM_RUNS = 10


def _weights(sample_weight: Any, n: int) -> NDArray[np.float64] | None:
    if sample_weight is None:
        return None
    if isinstance(sample_weight, numbers.Number):
        sample_weight = np.full(n, sample_weight)
    weights: NDArray[np.float64] = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (n,):
        raise ValueError(f"sample_weight must have shape {(n,)}, not {weights.shape}")
    if not weights.any():
        raise ValueError("sample_weight must not be all zero")
    return weights


def _is_for_original(X: Any) -> bool:
    return hands_over(unserved_input(X), "scikit-learn's KMeans")


class KMeans(cluster.KMeans):
    """Lloyd's algorithm with exact labels and sums, so that one `random_state` gives the same bits on every device.

    `algorithm` and `copy_x` have no effect: the points are never changed. Sparse input goes to scikit-learn.
    """

    __module__ = "nearmost.sklearn"  # the name that pickles keep
    _n_threads = 1  # the original's fit sets this, and its other methods read it

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(
            n_clusters,
            init=init,
            n_init=n_init,
            max_iter=max_iter,
            tol=tol,
            verbose=verbose,
            random_state=random_state,
            copy_x=copy_x,
            algorithm=algorithm,
        )
        self.device = device

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "KMeans":
        """Cluster the rows of `X`. `y` is ignored."""
        self._validate_params()
        if _is_for_original(X):
            super().fit(X, y, sample_weight)
            return self
        points = validate_data(self, X, dtype=_POINT_TYPES)
        if len(points) < self.n_clusters:
            raise ValueError(f"n_clusters={self.n_clusters} needs as many samples, but n_samples={len(points)}")
        found = self._cluster(points, _weights(sample_weight, len(points)))
        if self.verbose:
            print(f"The best run took {found.n_iter} iterations, to an inertia of {found.inertia}.")
        if found.n_distinct < self.n_clusters:
            # This warning and the next start as scikit-learn's do, since its users filter them by their first words.
            message = (
                f"Number of distinct clusters ({found.n_distinct}) found smaller than n_clusters ({self.n_clusters}), "
                "since X has too few different points"
            )
            warn(message, ConvergenceWarning)
        self.cluster_centers_ = found.centers
        self.labels_ = found.labels.astype(np.int32)
        self.inertia_ = found.inertia
        self.n_iter_ = found.n_iter
        self._n_features_out = self.n_clusters
        return self

    def predict(self, X: Any) -> Any:
        """Each row's nearest centre; the first, in a tie."""
        if _is_for_original(X):
            return super().predict(X)
        return self._nearest(X).indices[:, 0].astype(np.int32)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre."""
        if _is_for_original(X):
            return super().transform(X)
        return nearmost.cdist(self._queries(X), self.cluster_centers_, device=self.device)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """`fit`, then `transform`."""
        self.fit(X, sample_weight=sample_weight)
        return super().transform(X) if unserved_input(X) else self.transform(X)  # `fit` has given the warning

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of the squared distances from the rows to their nearest centres."""
        if _is_for_original(X):
            return float(super().score(X, y, sample_weight))
        squared = self._nearest(X).distances[:, 0]
        weights = _weights(sample_weight, len(squared))
        return -float(np.sum(squared if weights is None else squared * weights))

    def _cluster(self, points: NDArray[Any], weights: NDArray[np.float64] | None) -> nearmost.Clustering:
        run = partial(
            nearmost.kmeans,
            points,
            self.n_clusters,
            weights=weights,
            max_iter=self.max_iter,
            tol=self.tol,
            device=self.device,
        )
        random = check_random_state(self.random_state)
        runs = _AUTO_RANDOM_RUNS if self.n_init == "auto" else self.n_init
        if isinstance(self.init, str):
            if self.init == "k-means++" and self.n_init == "auto":
                runs = 1
            return run(init=self.init, n_init=runs, seed=int(random.randint(2**63, dtype=np.uint64)))
        if callable(self.init):
            starts = (self.init(points, self.n_clusters, random_state=random) for _ in range(runs))
            return min((run(init=self._centers(start, points)) for start in starts), key=lambda found: found.inertia)
        if self.n_init not in ("auto", 1):
            message = f"Explicit initial center position passed: every run would be alike, so n_init={runs} runs once"
            warn(message, RuntimeWarning)
        return run(init=self._centers(self.init, points))

    def _centers(self, given: Any, points: NDArray[Any]) -> Any:
        centers = check_array(given, dtype=points.dtype, input_name="init")
        shape = (self.n_clusters, points.shape[1])
        if centers.shape != shape:
            raise ValueError(
                f"the initial centers must have shape {shape}, one row for each cluster, not {centers.shape}"
            )
        return centers

    def _queries(self, X: Any, **checks: bool) -> Any:
        check_is_fitted(self, "cluster_centers_")
        return validate_data(self, X, dtype=_POINT_TYPES, reset=False, **checks)

    def _nearest(self, X: Any) -> nearmost.Neighbors:
        queries = self._queries(X, ensure_all_finite=False)  # the search does that without another pass
        try:
            return nearmost.knn(self.cluster_centers_, queries, squared=True, dtype=np.float64, device=self.device)
        except ValueError as error:
            refusal = error
        self._queries(X)  # has scikit-learn's words for NaN and infinity
        raise refusal
