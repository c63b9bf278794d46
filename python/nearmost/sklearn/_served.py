"""What the neighbour estimators serve themselves. Any other fit goes to scikit-learn."""

from typing import Any

import numpy as np
from sklearn import neighbors

from .._hand_over import unserved_input, unserved_metric

_MINKOWSKI = ("minkowski", "p")
_METRICS = (*_MINKOWSKI, "euclidean", "l2", "sqeuclidean", "cosine")

_Tree = neighbors.KDTree | neighbors.BallTree


def points_of(X: Any) -> Any:
    """In place of an array, `fit` takes one of scikit-learn's trees, or another fitted neighbour estimator."""
    return np.asarray(X.data) if isinstance(X, _Tree) else getattr(X, "_fit_X", X)


def _unserved_tree(X: Any) -> str | None:
    """scikit-learn searches a given tree by the tree's own metric, which shows only in its pickled state."""
    tree = getattr(X, "_tree", X)
    if not isinstance(tree, _Tree):
        return None
    is_euclidean = any(type(part).__name__.startswith("EuclideanDistance") for part in tree.__getstate__())
    return None if is_euclidean else "a tree of another metric"


def unserved_fit(X: Any, metric: Any, p: float | None, metric_params: dict[str, Any] | None) -> str | None:
    options = dict(metric_params or {})
    given = options.pop("p", None)
    power = (p if given is None else given) if metric in _MINKOWSKI else 2
    return unserved_metric(metric, _METRICS, power, options) or unserved_input(points_of(X)) or _unserved_tree(X)
