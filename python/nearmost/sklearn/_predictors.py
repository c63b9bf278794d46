"""The estimators that predict from their neighbours' targets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import neighbors
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

import nearmost

from .._warnings import warn
from ._search import POINT_TYPES, NearestSearch
from ._served import points_of

_VOTES_AT_ONCE = 1 << 22


def _tally(labels: NDArray[np.intp], weights: NDArray[Any] | None, class_count: int) -> NDArray[Any]:
    """The votes for each class, from each row of neighbours' labels."""
    if weights is not None and not weights.any(1).all():
        raise ValueError("weights gave zero to all the neighbours of a sample, which leaves no vote")
    cells = labels + class_count * np.arange(len(labels))[:, None]
    votes = np.bincount(cells.ravel(), None if weights is None else weights.ravel(), len(labels) * class_count)
    return votes.reshape(-1, class_count)


class _Predictor(NearestSearch):
    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: Any = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        device: str | nearmost.Device = "auto",
    ) -> None:
        super().__init__(
            n_neighbors=n_neighbors,
            weights=weights,
            algorithm=algorithm,
            leaf_size=leaf_size,
            p=p,
            metric=metric,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.device = device

    def _checked(self, X: Any, y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        points, targets = validate_data(self, points_of(X), y, dtype=POINT_TYPES, multi_output=True)
        return points, targets.toarray() if sparse.issparse(targets) else targets

    def _weighted_neighbors(self, X: Any) -> tuple[NDArray[np.int64], NDArray[Any] | None]:
        """Indices, and their weights unless all are equal."""
        distances, indices = self.kneighbors(X)
        if callable(self.weights):
            return indices, np.broadcast_to(self.weights(distances), indices.shape)
        if self.weights != "distance":
            return indices, None
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1 / distances
        # Points that coincide with the query share all the weight.
        coincide = np.isinf(weights)
        return indices, np.where(coincide[:, :1], coincide, weights)


class KNeighborsClassifier(_Predictor, neighbors.KNeighborsClassifier):
    """A vote among exact neighbours. `algorithm` and `leaf_size` have no effect.

    `weights` is "uniform", "distance" for its inverse, or a function of an array of distances.
    """

    __module__ = "nearmost.sklearn"  # the name that pickles keep

    def fit(self, X: Any, y: Any) -> "KNeighborsClassifier":
        """`y` has a class for each row of `X`, or a column of them for each output."""
        if self._fit_by_original(X, y):
            return self
        points, targets = self._checked(X, y)
        if targets.shape[1:] == (1,):
            # scikit-learn's checks look for these first words.
            message = "A column-vector y was passed when a 1d array was expected, and is taken as y.ravel()"
            warn(message, DataConversionWarning)
            targets = targets.ravel()
        check_classification_targets(targets)
        self._keep(points)
        outputs = [np.unique(column, return_inverse=True) for column in targets.reshape(len(targets), -1).T]
        self.outputs_2d_ = targets.ndim == 2
        self.classes_ = [classes for classes, _ in outputs] if self.outputs_2d_ else outputs[0][0]
        self._keep_labels([labels for _, labels in outputs])
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_labels" in state:  # as release 0.1.0 pickled them
            self._keep_labels(self.__dict__.pop("_labels"))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class with the most votes; the first, in a tie. With None, each fitted point's, from the others."""
        if self._index is None:
            return np.asarray(super().predict(X))
        indices, weights = self._weighted_neighbors(X)
        columns = []
        for classes, labels in self._outputs():
            winners = np.empty(len(indices), np.intp)
            for rows in gen_batches(len(indices), max(_VOTES_AT_ONCE // len(classes), 1)):
                votes = _tally(labels[indices[rows]], None if weights is None else weights[rows], len(classes))
                winners[rows] = votes.argmax(1)
            columns.append(classes[winners])
        return np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def predict_proba(self, X: Any) -> Any:
        """Each class's share of the votes, in the order of `classes_`. For several outputs, a list of those."""
        if self._index is None:
            return super().predict_proba(X)
        indices, weights = self._weighted_neighbors(X)
        tallies = (_tally(labels[indices], weights, len(classes)) for classes, labels in self._outputs())
        shares = [votes / votes.sum(1, keepdims=True) for votes in tallies]
        return shares if self.outputs_2d_ else shares[0]

    def _keep_labels(self, columns: list[NDArray[np.intp]]) -> None:
        self._y = np.column_stack(columns) if self.outputs_2d_ else columns[0]

    def _outputs(self) -> list[tuple[Any, NDArray[np.intp]]]:
        return list(zip(self.classes_, self._y.T, strict=True)) if self.outputs_2d_ else [(self.classes_, self._y)]


class KNeighborsRegressor(_Predictor, neighbors.KNeighborsRegressor):
    """The mean target of exact neighbours. The arguments are as for `KNeighborsClassifier`."""

    __module__ = "nearmost.sklearn"

    def fit(self, X: Any, y: Any) -> "KNeighborsRegressor":
        """`y` has a value for each row of `X`, or a column of them for each output."""
        if self._fit_by_original(X, y):
            return self
        points, targets = self._checked(X, y)
        self._keep(points)
        self._y = targets.astype(np.float64 if targets.dtype == object else targets.dtype)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_targets" in state:  # as release 0.1.0 pickled them
            self._y = self.__dict__.pop("_targets")

    def predict(self, X: Any) -> Any:
        """With None, each fitted point is predicted from the others."""
        if self._index is None:
            return super().predict(X)
        indices, weights = self._weighted_neighbors(X)
        targets = self._y[indices]
        if weights is None:
            return targets.mean(1)
        weights = (weights if targets.ndim == 2 else weights[:, :, None]).astype(np.float64, copy=False)
        return (targets * weights).sum(1) / weights.sum(1)
