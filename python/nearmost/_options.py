"""Checks of arguments that are not arrays."""

import operator
from collections.abc import Mapping
from typing import Any

_LARGEST = 2**63 - 1


def positive_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return min(number, _LARGEST)


def number(value: Any, name: str) -> float:
    if not hasattr(value, "__float__") or isinstance(value, str | bytes) or getattr(value, "ndim", 0):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def choice(value: Any, name: str, choices: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return choices[value]
