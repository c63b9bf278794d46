"""SciPy's arguments, in the form that nearmost takes."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearmost

Floats = NDArray[np.float64]

_FLOAT64 = np.dtype(np.float64)


def floats(value: Any, name: str, *, on_complex: type[Exception] = TypeError) -> Floats:
    """As float64, which is what SciPy computes in whatever it is given."""
    if type(value) is np.ndarray and value.dtype.kind == "f":
        return np.asarray(value, _FLOAT64, "C")
    if hasattr(value, "tocsr"):
        raise TypeError(f"{name} is a sparse matrix; make it dense with .toarray()")
    array = np.asarray(value)
    if array.dtype.kind == "c":
        raise on_complex(f"{name} must be real, not {array.dtype}")
    return np.asarray(array, np.float64, order="C")


def squares(radius: Any, name: str = "r") -> Floats:
    """SciPy compares squared distances with r·r, which is not always the same as comparing distances with r."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.square(floats(radius, name)))


def one_square(radius: Any, name: str = "r") -> float:
    if type(radius) is float:
        return radius * radius
    square = squares(radius, name)
    if square.size != 1:
        raise TypeError(f"{name} must be one number, not an array of shape {square.shape}")
    return float(square.item())


def threads(workers: int | None) -> AbstractContextManager[None]:
    if workers is None or workers == -1:
        return nullcontext()
    if workers < 1:
        raise ValueError(f"workers must be -1 or at least 1, not {workers}")
    return nearmost.limits(threads=workers)


def ranks(k: Any) -> tuple[int, int | slice | NDArray[np.intp]]:
    """How many neighbours to find, and which columns of them to return."""
    if type(k) is int and k >= 1:
        return k, 0 if k == 1 else slice(None)
    wanted = np.asarray(k)
    is_numbers = wanted.dtype.kind in "iuf" and wanted.ndim <= 1 and wanted.size > 0
    if not (is_numbers and np.all(np.isfinite(wanted) & (wanted >= 1) & (wanted == np.floor(wanted)))):
        raise ValueError(f"k must be an integer or a sequence of integers, each at least 1, not {k!r}")
    return (int(wanted.max()), wanted.astype(np.intp) - 1) if wanted.ndim else ranks(int(wanted))
