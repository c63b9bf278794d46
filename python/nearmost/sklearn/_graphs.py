"""The estimators that find neighbours, and the graphs of them."""

from typing import Any

from sklearn import neighbors

import nearmost

from ._search import NearestSearch, RadiusSearch


class NearestNeighbors(NearestSearch, RadiusSearch, neighbors.NearestNeighbors):
    """Exact Euclidean or cosine neighbours, by number or by radius. `algorithm` and `leaf_size` have no effect.

    Another metric, or sparse input, goes to scikit-learn.
    """

    __module__ = "nearmost.sklearn"  # the name that pickles keep

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "NearestNeighbors":
        """Keep a copy of the rows of `X` to search. `y` is ignored."""
        self._fit_points(X)
        return self


class KNeighborsTransformer(NearestSearch, neighbors.KNeighborsTransformer):
    """Turns rows into the sparse graph of their nearest fitted points. The arguments are as for `NearestNeighbors`."""

    __module__ = "nearmost.sklearn"

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(
            mode=mode,
            n_neighbors=n_neighbors,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "KNeighborsTransformer":
        """Keep a copy of the rows of `X`, which become the graph's columns. `y` is ignored."""
        self._fit_points(X)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Any) -> Any:
        """A graph of distances has one more neighbour to a row, since a fitted point's first is itself."""
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)


class RadiusNeighborsTransformer(RadiusSearch, neighbors.RadiusNeighborsTransformer):
    """Turns rows into the sparse graph of the fitted points within `radius`. Otherwise as `KNeighborsTransformer`."""

    __module__ = "nearmost.sklearn"

    def __init__(
        self,
        *,
        mode: str = "distance",
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(
            mode=mode,
            radius=radius,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def fit(self, X: Any, y: Any = None) -> "RadiusNeighborsTransformer":
        """Keep a copy of the rows of `X`, which become the graph's columns. `y` is ignored."""
        self._fit_points(X)
        self._n_features_out = self.n_samples_fit_
        return self

    def transform(self, X: Any) -> Any:
        """A CSR matrix whose rows are nearest first."""
        return self.radius_neighbors_graph(X, mode=self.mode, sort_results=True)
