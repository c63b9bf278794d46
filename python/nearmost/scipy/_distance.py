"""scipy.spatial.distance's cdist and pdist."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import nearmost

from .._extras import require
from .._hand_over import hands_over, unserved_metric
from ._arguments import Floats, floats

_EUCLIDEAN = ("euclidean", "euclid", "eu", "e")
_SQUARED = ("sqeuclidean", "sqeuclid", "sqe")
_MINKOWSKI = ("minkowski", "mi", "m", "pnorm")


def _name(metric: Any) -> Any:
    """SciPy takes a metric's name in any case, or its own function of that name. Anything else is left as it is."""
    if getattr(metric, "__module__", None) == "scipy.spatial.distance":
        return metric.__name__
    return metric.lower() if isinstance(metric, str) else metric


def _original(function: str, metric: Any, options: dict[str, Any]) -> Callable[..., Floats] | None:
    """SciPy's `function` if the call is for it, and otherwise None."""
    name, others = _name(metric), dict(options)
    p = others.pop("p", 2) if name in _MINKOWSKI else 2
    unserved = unserved_metric(name, _EUCLIDEAN + _SQUARED + _MINKOWSKI, p, others)
    if not hands_over(unserved, f"SciPy's {function}"):
        return None
    original: Callable[..., Floats] = getattr(require("scipy.spatial.distance", str(unserved)), function)
    return original


def _rows(value: ArrayLike, name: str) -> Floats:
    rows = floats(value, name, on_complex=ValueError)
    if rows.ndim != 2:
        raise ValueError(f"{name} must be a 2-dimensional array, not of shape {rows.shape}")
    return rows


def _check_out(out: Any, shape: tuple[int, ...]) -> None:
    if out is None:
        return
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if out.dtype != np.float64 or out.shape != shape or not out.flags.writeable:
        raise ValueError(f"out must be a writable float64 array of shape {shape}, not {out.dtype} of {out.shape}")


def _measurable(rows: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Rows that nearmost takes, and the positions of those that held NaN or infinity, to be put right afterwards."""
    if rows.shape[1] == 0:
        rows = np.zeros((len(rows), 1))
    finite = np.isfinite(rows)
    if finite.all():
        return rows, np.empty(0, np.intp)
    return np.where(finite, rows, 0), np.flatnonzero(~finite.all(1))


class _NonFinite:
    """The distances to `rows` from a row that is not finite: NaN where a difference is NaN, and otherwise inf."""

    def __init__(self, rows: Floats) -> None:
        self._rows = rows
        self._has_nan = np.isnan(rows).any(1)

    def distances(self, row: Floats) -> Floats:
        infinite = np.isinf(row)
        cancels = (self._rows[:, infinite] == row[infinite]).any(1)
        return np.where(self._has_nan | np.isnan(row).any() | cancels, np.nan, np.inf)


def cdist(
    XA: ArrayLike,
    XB: ArrayLike,
    metric: Any = "euclidean",
    *,
    out: Floats | None = None,
    device: str | nearmost.Device = "auto",
    **kwargs: Any,
) -> Floats:
    """The float64 distances from each row of `XA` to each row of `XB`, within a relative 1e-12.

    NaN and infinity spread as they do in SciPy, which gets any call whose `metric` is not "euclidean", "sqeuclidean",
    or "minkowski" with p=2.
    """
    is_usual = metric == "euclidean" and not kwargs
    if not is_usual and (original := _original("cdist", metric, kwargs)):
        return original(XA, XB, metric, out=out, **kwargs)
    squared = not is_usual and _name(metric) in _SQUARED
    left = _rows(XA, "XA")
    right = left if XB is XA else _rows(XB, "XB")
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"XA and XB must have the same number of columns, not {left.shape[1]} and {right.shape[1]}")
    if out is None:
        try:
            whole: Floats = nearmost.cdist(left, None if right is left else right, squared=squared, device=device)
            return whole
        except ValueError:
            pass  # NaN and infinity are rare, and looking for them first would take as long as a small matrix
    _check_out(out, (len(left), len(right)))
    (x, odd_rows), (y, odd_columns) = _measurable(left), _measurable(right)
    result: Floats = nearmost.cdist(x, None if right is left else y, squared=squared, out=out, device=device)
    for view, odd, near, far in ((result, odd_rows, left, right), (result.T, odd_columns, right, left)):
        if len(odd):
            others = _NonFinite(far)
            for row in odd:
                view[row] = others.distances(near[row])
    return result


def pdist(
    X: ArrayLike,
    metric: Any = "euclidean",
    *,
    out: Floats | None = None,
    device: str | nearmost.Device = "auto",
    **kwargs: Any,
) -> Floats:
    """The distances between the rows of `X`, in condensed order: (0, 1), (0, 2), ... Otherwise as `cdist`."""
    if original := _original("pdist", metric, kwargs):
        return original(X, metric, out=out, **kwargs)
    squared = _name(metric) in _SQUARED
    rows = _rows(X, "X")
    n = len(rows)
    _check_out(out, (math.comb(n, 2),))
    x, odd = _measurable(rows)
    result: Floats = nearmost.pdist(x, squared=squared, out=out, device=device)
    if len(odd):
        others, numbers = _NonFinite(rows), np.arange(n)
        origins = numbers * (2 * n - numbers - 3) // 2 - 1  # the pair (i, j) is at origins[i] + j
        for row in odd:
            distances = others.distances(rows[row])
            result[origins[:row] + row] = distances[:row]
            result[origins[row] + numbers[row + 1 :]] = distances[row + 1 :]
    return result
