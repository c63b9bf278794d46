"""The CUDA stream in which this thread's call runs, and the library of arrays that lends it memory."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _binding

# Unless a library lends its own, producers make this stream wait for an array's pending work, and calls wait for it.
DEFAULT_STREAM = 1


class Lender(NamedTuple):
    library: str
    stream: int
    location: int
    allocate: Callable[[int], tuple[Any, int]]  # gives an array of so many bytes, and its address


class _State(threading.local):
    lender: Lender | None = None
    no_wait = False


state = _State()
_lent: dict[int, Any] = {}
# A function in Python could be interrupted by Ctrl-C, and keep the block.
RELEASE = _binding.ReleaseFunction(_lent.pop)


def current() -> int:
    return (state.lender and state.lender.stream) or DEFAULT_STREAM


def is_lent_by(library: str, location: int) -> bool:
    lender = state.lender
    return lender is not None and lender.library == library and lender.location == location


def lend(size: int, location: int) -> int:
    """The address of a block from this thread's lender, or 0 if there is no room."""
    lender = state.lender
    try:
        array, address = lender.allocate(size) if lender and location == lender.location else (None, 0)
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        return 0
    if address:
        _lent[address] = array
    return address


def lend_block(block: _binding.Block) -> None:
    block.memory = lend(block.bytes, block.location)


def is_out_of_memory(error: Exception) -> bool:
    """Each library has its own exception."""
    return isinstance(error, MemoryError) or "memory" in str(error).lower()
