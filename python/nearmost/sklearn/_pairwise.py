"""sklearn.metrics.pairwise's euclidean_distances and rbf_kernel."""

from typing import Any

from sklearn.metrics import pairwise

import nearmost

from .._hand_over import hands_over, unserved_input


def _operands(X: Any, Y: Any) -> tuple[Any, Any]:
    """In float32 if both are, and otherwise in float64. The second is None for a matrix of `X` with itself."""
    x, y = pairwise.check_pairwise_arrays(X, Y, accept_sparse=False)
    return x, None if y is x else y


def euclidean_distances(
    X: Any,
    Y: Any = None,
    *,
    Y_norm_squared: Any = None,
    squared: bool = False,
    X_norm_squared: Any = None,
    device: str | nearmost.Device = "auto",
) -> Any:
    """The distances from each row of `X` to each row of `Y`, or of `X`. The norms are not needed, and are ignored."""
    if hands_over(unserved_input(X, Y), "scikit-learn's euclidean_distances"):
        norms = {"X_norm_squared": X_norm_squared, "Y_norm_squared": Y_norm_squared}
        return pairwise.euclidean_distances(X, Y, squared=squared, **norms)
    return nearmost.cdist(*_operands(X, Y), squared=squared, device=device)


def rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None, *, device: str | nearmost.Device = "auto") -> Any:
    """exp(-gamma × squared distance) for each row of `X` and each row of `Y`, or of `X`. `gamma` defaults to 1/d."""
    if hands_over(unserved_input(X, Y), "scikit-learn's rbf_kernel"):
        return pairwise.rbf_kernel(X, Y, gamma)
    return nearmost.rbf(*_operands(X, Y), gamma=gamma, device=device)
