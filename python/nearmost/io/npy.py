"""NumPy's .npy: mapped rather than loaded, and never unpickled."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._npy import read_header
from .faults import Refusal, damaged
from .streams import Stream
from .table import Table, array_table

HEADER_BYTES = 1 << 16


def promised_bytes(head: bytes) -> int:
    """Those of the whole file, by its header."""
    with damaged(".npy"):
        dtype, size = read_header(io.BytesIO(head))
    if dtype.hasobject:
        raise Refusal(
            "it holds pickled Python objects, which are never loaded; save it as numbers, with .astype(float)"
        )
    return size


def map_npy(path: Path) -> NDArray[Any]:
    with damaged(".npy"):
        array: NDArray[Any] = np.lib.format.open_memmap(path, mode="r")
    return array


def read_npy(stream: Stream) -> Table:
    size = promised_bytes(stream.peek(HEADER_BYTES))
    path = stream.on_disk(size, size)
    table = array_table(map_npy(path))
    if path.stat().st_size > size:
        table.notes.append("warning: the bytes after its first array are not read; save each array in its own file")
    return table
