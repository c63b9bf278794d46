""".fvecs, .bvecs and .ivecs: each row is its length, as a little-endian int32, and then its values."""

import numpy as np

from .streams import Stream
from .table import AGAIN, Table, array_table, blocks

_LENGTH_BYTES = 4
_MOST_VALUES = 1 << 24
_CURE = "check that its ending names the right type"


def read_vecs(stream: Stream, dtype: str) -> Table:
    d = int.from_bytes(stream.head[:_LENGTH_BYTES], "little", signed=True)
    row_bytes = _LENGTH_BYTES + d * np.dtype(dtype).itemsize
    if not 0 < d <= _MOST_VALUES:
        raise ValueError(f"row 0 claims {d} values; {_CURE}")
    second = stream.peek(row_bytes + _LENGTH_BYTES)[row_bytes:]
    if len(second) == _LENGTH_BYTES and (claimed := int.from_bytes(second, "little", signed=True)) != d:
        raise ValueError(f"row 1 claims {claimed} values, but row 0 has {d}; {_CURE}")
    raw = np.memmap(stream.on_disk(row_bytes), np.uint8, "r")
    count, rest = divmod(raw.size, row_bytes)
    rows = raw[: count * row_bytes].reshape(count, row_bytes)
    lengths = rows[:, :_LENGTH_BYTES].view("<i4")[:, 0]
    for block in blocks(count, row_bytes):
        for odd in block.start + np.flatnonzero(lengths[block] != d)[:1]:
            raise ValueError(f"row {odd} claims {lengths[odd]} values, but row 0 has {d}; {_CURE}")
    if rest:
        raise ValueError(f"the file is cut short in row {count}; {AGAIN}")
    return array_table(rows[:, _LENGTH_BYTES:].view(dtype))
