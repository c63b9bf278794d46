"""Rows of bare numbers: with a stated type and width, or after two counts, as in .fbin."""

import struct
from pathlib import Path

import numpy as np

from .streams import Stream
from .table import AGAIN, CUT_SHORT, MOST_COLUMNS, Table, array_table

_COUNTS = struct.Struct("<II")


def _mapped(path: Path, offset: int, dtype: np.dtype[np.generic], shape: tuple[int, int]) -> Table:
    if not 0 < shape[1] <= MOST_COLUMNS:
        raise ValueError(f"a row must have from 1 to {MOST_COLUMNS:,} values, not {shape[1]:,}; see --format and --raw")
    return array_table(np.memmap(path, np.uint8, "r")[offset:].view(dtype).reshape(shape))


def read_raw(stream: Stream, type_name: str, width: str) -> Table:
    try:
        dtype = np.dtype(type_name)
    except (TypeError, ValueError, SyntaxError):
        dtype = np.dtype(object)
    # NumPy's "float" and "int" have eight bytes, and C's four.
    if dtype.kind not in "iuf" or not type_name[-1].isdigit() or not width.isdecimal() or not int(width):
        raise ValueError(f"--raw takes a type with its size, and a width, as in float32 4; not {type_name} {width}")
    path = stream.on_disk()
    size = path.stat().st_size
    count, rest = divmod(size, int(width) * dtype.itemsize)
    if rest:
        raise ValueError(f"its {size:,} bytes are not a whole number of rows of {width} {type_name}; check --raw")
    table = _mapped(path, 0, dtype, (count, int(width)))
    table.notes.append(f"rows of {width} {type_name}")
    return table


def read_counted(stream: Stream, dtype: str) -> Table:
    if len(stream.head) < _COUNTS.size:
        raise ValueError(CUT_SHORT)
    n, d = _COUNTS.unpack_from(stream.head)
    size = _COUNTS.size + n * d * np.dtype(dtype).itemsize
    path = stream.on_disk(size, size)
    if path.stat().st_size > size:
        raise ValueError(
            f"the header promises {n:,} rows of {d:,}, but the file holds more; check its ending, or {AGAIN}"
        )
    return _mapped(path, _COUNTS.size, np.dtype(dtype), (n, d))
