"""The arrays that the library fills: new ones, or the caller's `out`."""

import math
from typing import Any

from . import _arrays, _dlpack, _room, _stream
from ._arrays import View
from ._homes import NUMPY, Home

Result = tuple[Any, View]

FEWER_NEIGHBORS = "k, or the number of queries, is too large"


def new(home: Home, shape: tuple[int, ...], dtype: str) -> Result:
    array = home.empty(shape, dtype)
    if place := home.locate(array):
        strides = tuple(_dlpack.packed_strides(shape, _arrays.ITEM_BYTES[dtype]))
        return array, View(array, place[0], dtype, place[1], shape, strides, home)
    return array, _arrays.view(array, "the result", home)


def if_room(home: Home, shape: tuple[int, ...], *dtypes: str, advice: str, what: str = "") -> list[Result]:
    """One of each type, for results that may be far larger than the inputs. `advice` ends the MemoryError."""
    return all_if_room(home, [(shape, dtype) for dtype in dtypes], advice=advice, what=what)


def all_if_room(home: Home, kinds: list[tuple[tuple[int, ...], str]], *, advice: str, what: str = "") -> list[Result]:
    """The same, for results with a shape each."""
    size = sum([math.prod(shape) * _arrays.ITEM_BYTES[dtype] for shape, dtype in kinds])
    reason = _room.host_shortfall(size) if home.is_host else None
    if reason is None:
        try:
            return [new(home, shape, dtype) for shape, dtype in kinds]
        except (MemoryError, RuntimeError, ValueError) as error:
            if not _stream.is_out_of_memory(error):
                raise
            reason = f"the {'host' if home.is_host else 'GPU'} has no room for it"
    what = what or f"a {' and '.join(dtype for _, dtype in kinds)} result of shape {kinds[0][0]}"
    raise MemoryError(f"{what} takes {_room.size_text(size)}, and {reason}; {advice}")


def folded(result: Result, split: int) -> View:
    """As a matrix, with the axes before `split` as rows."""
    return _arrays.fold(*result, split, "the result")


def as_rows(packed: View) -> View:
    """A new result as a matrix, with its last axis as the columns."""
    if len(packed.shape) == 2:
        return packed
    size, columns = _arrays.ITEM_BYTES[packed.type], packed.shape[-1]
    return packed._replace(shape=(math.prod(packed.shape[:-1]), columns), strides=(columns * size, size))


def storable(shape: tuple[int, ...], dtype: str) -> Result:
    """An array that NumPy alone can unpickle: bfloat16 is held as its bits."""
    array, found = new(NUMPY, shape, dtype.replace("bfloat16", "uint16"))
    return array, found._replace(type=dtype)


def writable(out: Any) -> View:
    found = _arrays.view(out, "out")
    if not found.home.can_write(out):
        raise TypeError("out must be a writable NumPy, torch or CuPy array, in native byte order")
    return found
