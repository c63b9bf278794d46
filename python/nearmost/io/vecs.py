""".fvecs, .bvecs and .ivecs: each row is its length, as a little-endian int32, and then its values."""

from pathlib import Path

import numpy as np

from .table import Table, array_table, blocks

_LENGTH_BYTES = 4


def read_vecs(path: Path, dtype: str) -> Table:
    raw = np.memmap(path, np.uint8, "r")
    d = int.from_bytes(raw[:_LENGTH_BYTES].tobytes(), "little", signed=True)
    row_bytes = _LENGTH_BYTES + d * np.dtype(dtype).itemsize
    if d < 1 or row_bytes > raw.size:
        raise ValueError(f"row 0 claims {d} values, which a file of {raw.size} bytes cannot hold")
    count, rest = divmod(raw.size, row_bytes)
    rows = raw[: count * row_bytes].reshape(count, row_bytes)
    lengths = rows[:, :_LENGTH_BYTES].view("<i4")[:, 0]
    for block in blocks(count, row_bytes):
        for odd in block.start + np.flatnonzero(lengths[block] != d)[:1]:
            raise ValueError(f"row {odd} claims {lengths[odd]} values, but row 0 has {d}")
    if rest:
        raise ValueError(f"the file is cut short in row {count}")
    return array_table(rows[:, _LENGTH_BYTES:].view(dtype))
