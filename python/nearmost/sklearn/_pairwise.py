"""sklearn.metrics.pairwise's euclidean_distances and rbf_kernel."""

from typing import Any

from sklearn.metrics.pairwise import check_pairwise_arrays

import nearmost


def _operands(X: Any, Y: Any) -> tuple[Any, Any]:
    """In float32 if both are, and otherwise in float64. The second is None for a matrix of `X` with itself."""
    x, y = check_pairwise_arrays(X, Y, accept_sparse=False)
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
    return nearmost.cdist(*_operands(X, Y), squared=squared, device=device)


def rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None, *, device: str | nearmost.Device = "auto") -> Any:
    """exp(-gamma × squared distance) for each row of `X` and each row of `Y`, or of `X`. `gamma` defaults to 1/d."""
    return nearmost.rbf(*_operands(X, Y), gamma=gamma, device=device)
