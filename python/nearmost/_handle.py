"""What the indexes of points and of places share: the library's handle, and its option structs."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

from . import _arrays, _binding, _options

_Self = TypeVar("_Self", bound="Owner")


class Handle:
    """Owns a library index. A running query holds a reference, so closing never frees an index in use."""

    def __init__(self) -> None:
        self.pointer = ctypes.c_void_p()
        self.borrowed: object = None
        # An index that changes takes a new handle, and with it these, all at once.
        self.points: Any = None
        self.plain: tuple[int | None, bool] | None = None  # what the compiled module takes

    def __del__(self, destroy: Callable[[ctypes.c_void_p], None] = _binding.library.nmst_index_destroy) -> None:
        destroy(self.pointer)


class Owner:
    _handle: Handle | None

    def close(self) -> None:
        """Free the index's memory, once running queries end. Later queries raise ValueError."""
        self._handle = None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_handle(self) -> Handle:
        handle = self._handle
        if handle is None:
            raise ValueError("the index is closed")
        return handle


def index_options(
    device: str, method: str = "auto", invalid: str = "raise", copy: bool = True
) -> _binding.IndexOptions:
    return _binding.sized(
        _binding.IndexOptions,
        device.encode(),
        _options.choice(method, "method", _binding.METHODS),
        _options.choice(invalid, "invalid", _binding.INVALID),
        bool(copy),
    )


def optional_matrix(view: _arrays.View | None) -> Any:
    """A pointer for an option struct. The caller keeps the view alive."""
    return view and ctypes.pointer(view.matrix())


def query_options(max_distance: float, mask: _arrays.View | None, squared: bool = False) -> _binding.QueryOptions:
    distance = _options.number(max_distance, "max_distance")
    return _binding.sized(_binding.QueryOptions, distance, optional_matrix(mask), bool(squared))
