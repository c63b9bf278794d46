"""Checks of arguments that are not arrays."""

import operator
from collections.abc import Mapping
from typing import Any

_LARGEST = 2**63 - 1
PICKLE_VERSION = 1
# Only an index with a period is written as this, so that a release that would ignore the period refuses the pickle.
PERIODIC_PICKLE_VERSION = 2


def check_pickle(state: Mapping[str, Any], newest: int = PICKLE_VERSION) -> None:
    if state["version"] > newest:
        raise ValueError("this was pickled by a newer nearmost; upgrade to read it")


def positive_integer(value: Any, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    number = operator.index(value)
    if number < 1:
        raise ValueError(f"{name} must be at least 1, not {number}")
    return min(number, _LARGEST)


def number(value: Any, name: str) -> float:
    if not hasattr(value, "__float__") or isinstance(value, str | bytes) or getattr(value, "ndim", 0) > 0:
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def distance(value: Any, name: str, *, positive: bool = False) -> float:
    result = number(value, name)
    if not (result > 0 or (result == 0 and not positive)):
        raise ValueError(f"{name} must be {'more than 0' if positive else '0 or more'}, not {result:g}")
    return result


def choice(value: Any, name: str, choices: Mapping[str, int]) -> int:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return choices[value]
