"""The compiled module, from python/compiled. It makes the commonest calls on plain arrays and tensors in microseconds.

Each of its functions returns None for any other arguments, and the caller then goes the general way.
"""

import ctypes
import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _binding, _call, _room, _stream
from ._homes import home_of

compiled: Any = None  # stays so in a build that had no Python headers

_FUNCTIONS = (
    "nmst_index_query",
    "nmst_index_count",
    "nmst_index_within",
    "nmst_offsets",
    "nmst_knn",
    "nmst_cdist",
    "nmst_farthest_points",
)


def _packed(value: Any) -> tuple[int, ...] | None:
    """The address, location, width and shape of torch's or CuPy's array, if it is packed and of float32 or float64."""
    home = home_of(value)
    width = home.packed_width(value)
    place = home.locate(value) if width and 1 < value.ndim < 4 else None
    return place and (*place, width == 8, *value.shape)


def _empty_like(array: Any, replaced: int, columns: int, dtype: str) -> tuple[Any, int] | None:
    home = home_of(array)
    try:
        made = home.empty((*array.shape[:-replaced], columns), dtype)
    except (MemoryError, RuntimeError, ValueError):
        return None  # the general way says why
    place = home.locate(made)
    return place and (made, place[0])


def load(neighbors: type, neighborhoods: type) -> None:
    """Takes the classes of the results, whose modules use this one."""
    global compiled
    try:
        module = importlib.import_module("nearmost._compiled")
    except ModuleNotFoundError:
        return
    module.bind(
        SimpleNamespace(
            **{name: ctypes.cast(getattr(_binding.library, name), ctypes.c_void_p).value for name in _FUNCTIONS},
            **{name: np.dtype(name) for name in ("int64", "float32", "float64")},
            float32_type=np.float32,
            float64_type=np.float64,
            ndarray=np.ndarray,
            empty=np.empty,
            settings=_call._settings,
            check=_binding.check,
            methods=_binding.METHODS,
            invalid=_binding.INVALID,
            streams=_stream.state,
            packed=_packed,
            empty_like=_empty_like,
            lend=_stream.lend,
            release=ctypes.cast(_stream.RELEASE, ctypes.c_void_p).value,
            most_bytes=_room.CERTAIN_BYTES,
            neighbors=neighbors,
            neighborhoods=neighborhoods,
        )
    )
    compiled = module
