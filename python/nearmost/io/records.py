"""The points of PLY and PCD, as text or binary. Only the fields that are used have to make sense."""

import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .table import Default, Loaded, Rows, Table, named_table, side_by_side
from .text.cells import parse_block
from .text.lines import Lines

HEADER_BYTES = 1 << 20
_COARSE = 1 << 17  # float32 steps by more than 0.01 from here


class Field(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    values: int = 1


def row_blocks(file: IO[bytes]) -> Iterator[list[str]]:
    """The rest of the file, without its blank lines."""
    lines = Lines(io.TextIOWrapper(file, "latin-1"))
    while block := lines.block():
        yield [row for row in block if row.strip(" \t\0\x1a")]


def record_type(fields: Sequence[Field]) -> np.dtype[Any]:
    """Its fields are named by position, since a file's own names may repeat."""
    return np.dtype([(str(at), each.dtype, (each.values,) * (each.values != 1)) for at, each in enumerate(fields)])


def binary_table(fields: Sequence[Field], columns: Any) -> Table:
    """`columns` is indexed as an array of `record_type(fields)` is."""
    table = named_table([str(at) for at in range(len(fields))], columns.__getitem__)
    table.names = [field.name for field in fields]
    return table


def _parsed(rows: list[str], first: int, width: int, cells: list[int]) -> NDArray[np.float64]:
    try:
        return parse_block(rows, width, cells)[0]
    except ValueError:
        if len(rows) == 1:
            cause = f"row {first} does not fit the header's {width} values: {rows[0][:60]!r}"
            raise ValueError(f"{cause}; mend that row, or the header") from None
    half = len(rows) // 2
    return np.vstack([_parsed(rows[:half], first, width, cells), _parsed(rows[half:], first + half, width, cells)])


def _as_declared(values: NDArray[np.float64], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Unless an integer type cannot hold what was written."""
    with np.errstate(all="ignore"):
        cast = values.astype(dtype) if dtype.kind in "iuf" else values
    return cast if dtype.kind == "f" or np.array_equal(cast, values) else values


def text_table(fields: Sequence[Field], blocks: Iterable[list[str]], notes: list[str]) -> Table:
    """`blocks` holds a row to a line, and is read when the table is loaded."""
    starts = [0, *itertools.accumulate(field.values for field in fields)]

    def load(positions: Sequence[int], id_position: int | None) -> Loaded:
        wanted = list(dict.fromkeys(at for at in (*positions, id_position) if at is not None))
        cells = [cell for at in wanted for cell in range(starts[at], starts[at + 1])]
        rows = Rows()
        for block in filter(None, blocks):
            rows.add(_parsed(block, rows.count, starts[-1], cells))
        ends = list(itertools.accumulate(fields[at].values for at in wanted))
        parts = dict(zip(wanted, np.split(rows.finish(np.float64, len(cells)), ends[:-1], axis=1), strict=True))
        columns = {at: _as_declared(part, fields[at].dtype) for at, part in parts.items()}
        if any(columns[at].dtype == np.float32 and (abs(parts[at][:1]) > _COARSE).any() for at in positions):
            notes.append("warning: its header says float, which rounds coordinates this large; double keeps them")
        ids = None if id_position is None else columns[id_position][:, 0]
        return side_by_side([columns[at] for at in positions]), ids

    return Table(len(fields), load, Default.NONE, [field.name for field in fields], notes=notes)
