"""src/chunks/private.h in ctypes. The tests compare these layouts with the compiler's."""

import ctypes
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _binding, _call
from .._binding import Array

DUTIES = ("check", "rows", "pass", "labels")
PLACES_OF_VECTORS = 0x58595A00  # see src/base/points.h


class Chunk(Structure):
    _fields_ = (("values", Array), ("latitudes", POINTER(Array)), ("period", c_void_p))


class Boxes(Structure):
    _fields_ = (("edges", c_void_p), ("count", c_int64), ("run", c_int64), ("lines", c_int64))


class Limit(Structure):
    _fields_ = (("max_distance", c_double), ("squared", c_int64), ("bounds", c_void_p))


class Neighbors(Structure):
    _fields_ = (("squares", c_void_p), ("indices", c_void_p), ("count", c_int64), ("k", c_int64))


class Offer(Structure):
    _fields_ = (
        ("found", Neighbors),
        ("rows", c_void_p),
        ("first_index", c_int64),
        ("first_own", c_int64),
        ("first_slot", c_int64),
    )


class Request(Structure):
    _fields_ = (
        ("duty", c_int),
        ("is_served", c_int32),
        ("header", c_void_p),
        ("header_bytes", c_int64),
        ("payload", c_void_p),
        ("payload_bytes", c_int64),
        ("result", c_void_p),
        ("result_bytes", c_int64),
    )


class Portion(Structure):
    _fields_ = (
        ("points", Array),
        ("weights", POINTER(Array)),
        ("labels", POINTER(Array)),
        ("first_row", c_int64),
        ("device", c_char_p),
    )


ServeFunction = ctypes.CFUNCTYPE(None, POINTER(Request))

_FLAG = [POINTER(Chunk), POINTER(Boxes), POINTER(Limit), POINTER(Boxes)], [c_void_p]
# The inputs and the outputs of each. The call's options go between them.
_SIGNATURES: dict[str, tuple[list[Any], list[Any]]] = {
    "bound": ([POINTER(Chunk)], [POINTER(Boxes)]),
    "flag_boxes": _FLAG,
    "flag_runs": _FLAG,
    "flag_queries": _FLAG,
    "search": ([c_void_p, POINTER(Chunk), POINTER(_binding.QueryOptions)], [POINTER(Neighbors)]),
    "merge": ([POINTER(Offer)], [POINTER(Neighbors), c_void_p]),
    "report": ([c_void_p, c_int64, c_int64, c_int64], [POINTER(Array)]),
    "kmeans": (
        [POINTER(Array), POINTER(_binding.KmeansOptions), ServeFunction],
        [POINTER(Array), POINTER(_binding.KmeansResult)],
    ),
    "kmeans_check": ([POINTER(Portion), c_int64], [POINTER(c_int64)]),
    "kmeans_pass": ([POINTER(Portion), c_char_p, c_void_p], [c_void_p]),
    "kmeans_merge": ([c_char_p], [c_void_p, c_void_p]),
}


def _declare(name: str) -> Any:
    inputs, outputs = _SIGNATURES[name]
    function = getattr(_binding.library, f"nmst_private_{name}")
    function.argtypes = [*inputs, POINTER(_binding.CallOptions), *outputs]
    return function


_FUNCTIONS = {name: _declare(name) for name in _SIGNATURES}


def run(name: str, *arguments: Any) -> None:
    """Call nmst_private_`name`, with this thread's limits."""
    split = len(_SIGNATURES[name][0])
    _call.run(lambda call: _FUNCTIONS[name](*arguments[:split], call, *arguments[split:]))


def packed(array: Any) -> Any:
    """The array, or a copy, that a bare pointer can read. What has crossed a network may not be aligned."""
    return None if array is None else np.require(array, requirements=["C", "A"])


def address(array: NDArray[Any] | None) -> int | None:
    """Of a packed array, which the caller keeps alive."""
    return None if array is None else array.ctypes.data
