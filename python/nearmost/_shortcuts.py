"""The compiled module, from python/compiled. It makes the commonest calls on plain NumPy arrays in microseconds.

Each of its functions returns None for any other arguments, and the caller then goes the general way.
"""

import ctypes
import importlib
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _binding, _call, _room

compiled: Any = None  # stays so in a build that had no Python headers

_FUNCTIONS = ("nmst_index_query", "nmst_index_count", "nmst_index_within", "nmst_offsets", "nmst_knn", "nmst_cdist")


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
            most_bytes=_room.CERTAIN_BYTES,
            neighbors=neighbors,
            neighborhoods=neighborhoods,
        )
    )
    compiled = module
