"""The compiled module, from python/compiled. It makes the commonest calls on plain arrays and tensors in microseconds.

Each of its functions returns None for any other arguments, and the caller then goes the general way.
"""

import ctypes
import importlib
import sys
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _binding, _call, _room, _stream
from ._frames import is_a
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
    """The address, location, width and shape of a tensor that is packed, and of float32 or float64."""
    if not is_a(value, "torch", "Tensor"):
        return None
    torch, home = sys.modules["torch"], home_of(value)
    is_wide = value.dtype is torch.float64
    is_plain = (is_wide or value.dtype is torch.float32) and home.is_plain(value) and 1 < value.ndim < 4
    place = home.locate(value) if is_plain and value.is_contiguous() else None
    return place and (*place, is_wide, *value.shape)


def _empty_like(tensor: Any, replaced: int, columns: int, dtype: str) -> tuple[Any, int] | None:
    try:
        made = tensor.new_empty((*tensor.shape[:-replaced], columns), dtype=getattr(sys.modules["torch"], dtype))
    except RuntimeError:
        return None  # the general way says why
    return made, made.data_ptr()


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
