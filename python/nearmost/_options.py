"""Checks of arguments that are not arrays."""

import operator
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal

import numpy as np

Invalid = Literal["raise", "skip"]
Distance = Literal["euclidean", "cosine"]  # the metrics of matrices and k-means

_LARGEST = 2**63 - 1
_NOT_REAL = (str, bytes, np.complexfloating)  # NumPy's have __float__


def _integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    return operator.index(value)


def positive_integer(value: Any, name: str) -> int:
    result = _integer(value, name)
    if result < 1:
        raise ValueError(f"{name} must be at least 1, not {result}")
    return min(result, _LARGEST)


def unsigned(value: Any, name: str, bits: int) -> int:
    result = _integer(value, name)
    if not 0 <= result < 2**bits:
        raise ValueError(f"{name} must be from 0 to 2^{bits} - 1, not {result}")
    return result


def is_many(value: Any) -> bool:
    """Whether an argument that is one number, or one for each of something, is the latter."""
    return bool(getattr(value, "ndim", 0)) or (isinstance(value, Sequence) and not isinstance(value, str | bytes))


def number(value: Any, name: str) -> float:
    if not hasattr(value, "__float__") or isinstance(value, _NOT_REAL) or getattr(value, "ndim", 0) > 0:
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large for a float64") from None


def distance(value: Any, name: str, *, positive: bool = False) -> float:
    result = number(value, name)
    if not (result > 0 or (result == 0 and not positive)):
        raise ValueError(f"{name} must be {'more than 0' if positive else '0 or more'}, not {result:g}")
    return result


def one_of(value: Any, name: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        *others, last = map(repr, choices)
        raise ValueError(f"{name} must be {', '.join(others)} or {last}, not {value!r}")
    return value


def choice(value: Any, name: str, choices: Mapping[str, int]) -> int:
    """The library's code for it."""
    return choices[one_of(value, name, choices)]
