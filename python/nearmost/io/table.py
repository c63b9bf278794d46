"""What a reader is asked, and what it gives: a table whose columns can be chosen before any is loaded."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._room import host_shortfall, size_text
from .names import PLACE, find_axes

MOST_COLUMNS = 1 << 20
SAMPLE_ROWS = 300
AGAIN = "copy, download or export it again"
CUT_SHORT = f"the file is cut short: its header promises more data than it holds; {AGAIN}"
MEND_ROW = "mend or remove the row"
SKIP_ROWS = "--invalid skip leaves such rows out"
_BLOCK_BYTES = 8 << 20  # Python sees Ctrl-C only between two calls to NumPy
_CHECKED_BYTES = 256 << 20


class Request(NamedTuple):
    """One input, and what the user said about it. The fields are named for the command's flags."""

    path: Path
    is_queries: bool = False
    columns: str | None = None
    id: str | None = None
    array: str | None = None
    format: str | None = None
    raw: Sequence[str] | None = None
    header: bool | None = None
    skip_lines: int = 0
    decimal: str | None = None
    encoding: str | None = None
    delimiter: str | None = None  # a space for any run of blanks
    metric: str = "euclidean"
    comments: bool | None = None
    quotes: bool | None = None
    empty_rows: str | None = None
    ignore_crs: bool = False
    allows_missing: bool | None = None  # None in a command that cannot skip rows

    @property
    def label(self) -> str:
        return "standard input" if str(self.path) == "-" else str(self.path)

    def flag(self, name: str) -> str:
        return f"--query-{name}" if self.is_queries else f"--{name}"


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    MIXED = auto()  # text, of which some looks like numbers
    EMPTY = auto()
    VECTOR = auto()


class Default(Enum):
    """Which columns are the coordinates when neither the user nor their names say."""

    ALL = auto()
    NUMBERS = auto()
    FIRST_THREE = auto()
    NONE = auto()


class System(NamedTuple):
    """A coordinate system, as a file states it."""

    text: str  # for pyproj
    heights: str | None = None  # a vertical CRS, and z's unit, where they are stated apart from it
    z_metres: float | None = None


class Cell(NamedTuple):
    """A periodic cell, as a file states it."""

    vectors: NDArray[np.float64]  # one to a row
    periodic: list[bool]


Loaded = tuple[NDArray[Any], Sequence[Any] | NDArray[Any] | None]  # the coordinates, and the ids if they were asked for


@dataclass
class Table:
    width: int
    load: Callable[[Sequence[int], int | None], Loaded]
    default: Default
    names: Sequence[str] | None = None
    kinds: Sequence[Kind] = ()  # with `sample`, only where the default depends on them
    sample: NDArray[np.float64] | None = None  # the first rows, with NaN for what is no number
    notes: list[str] = field(default_factory=list)
    cells: Sequence[Sequence[str]] = ()  # the first rows of a text
    axes: Sequence[int] = ()  # x, y and maybe z, where the file's metadata names them
    labels: Collection[int] = ()  # the columns that its metadata says are not data
    system: System | None = None
    cell: Cell | None = None


def check_fits(size: int) -> None:
    if reason := host_shortfall(size):
        raise MemoryError(f"reading needs {size_text(size)} more, and {reason}")


def blocks(count: int, row_bytes: int) -> Iterator[slice]:
    step = max(1, _BLOCK_BYTES // max(1, row_bytes))
    return (slice(first, first + step) for first in range(0, count, step))


class Rows:
    """Rows whose number is not known, or not to be trusted, before they are read. They grow in place."""

    def __init__(self) -> None:
        self._bytes = bytearray()
        self.count = 0

    def add(self, block: NDArray[Any]) -> None:
        if (len(self._bytes) + block.nbytes) // _CHECKED_BYTES > len(self._bytes) // _CHECKED_BYTES:
            check_fits(2 * _CHECKED_BYTES)
        self._bytes += block.tobytes()
        self.count += len(block)

    def finish(self, dtype: Any, *row_shape: int) -> NDArray[Any]:
        return np.frombuffer(self._bytes, dtype).reshape(self.count, *row_shape)


def side_by_side(columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """One matrix from columns, each of which holds a number or a vector to a row."""
    if any(column.ndim not in (1, 2) or column.dtype.kind not in "biuf" for column in columns):
        raise ValueError("the coordinate columns must each hold one number, or one vector, to a row; see --columns")
    if len({len(column) for column in columns}) > 1:
        raise ValueError(
            f"the columns differ in length: {', '.join(str(len(column)) for column in columns)}; see --columns"
        )
    parts = [column[:, None] if column.ndim == 1 else column for column in columns]
    dtype = np.result_type(*{part.dtype for part in parts})
    count, width = len(parts[0]), sum(part.shape[1] for part in parts)
    check_fits(count * width * dtype.itemsize)
    values = np.empty((count, width), dtype)
    for block in blocks(count, width * dtype.itemsize):
        np.concatenate([part[block] for part in parts], axis=1, out=values[block])
    return values


def named_table(names: Sequence[str], column: Callable[[str], NDArray[Any]]) -> Table:
    def load(positions: Sequence[int], id_position: int | None) -> Loaded:
        ids = None if id_position is None else column(names[id_position])
        columns = [column(names[position]) for position in positions]
        if len(columns) == 2 and find_axes([names[at] for at in positions], PLACE) and columns[0].ndim > 1:
            shape = columns[0].shape  # of a swath, whose places are numbered in row-major order
            if columns[1].shape != shape:
                raise ValueError(f"lon and lat must have one shape, not {shape} and {columns[1].shape}")
            columns, ids = [each.reshape(-1) for each in columns], ids.reshape(-1) if ids is not None else None
        values = side_by_side(columns)
        if ids is not None and ids.shape != (len(values),):
            raise ValueError(f"{len(values)} points cannot have ids of shape {ids.shape}")
        return values, ids

    return Table(len(names), load, Default.NONE, names)


def _load_columns(array: NDArray[Any], positions: Sequence[int], id_position: int | None) -> Loaded:
    ids = None if id_position is None else array[:, id_position]
    if isinstance(positions, range):
        return array[:, positions.start : positions.stop], ids
    first = positions[0]
    if list(positions) == list(range(first, first + len(positions))):
        return array[:, first : first + len(positions)], ids
    return side_by_side([array[:, position] for position in positions]), ids


def array_table(array: NDArray[Any]) -> Table:
    """A matrix, a single column, or records. A mapped one stays mapped if its chosen columns are adjacent."""
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise ValueError(f"expected one point to a row, but the array has shape {array.shape}; reshape it")
    if array.dtype.names:
        return named_table(array.dtype.names, array.__getitem__)
    matrix = array[:, None] if array.ndim == 1 else array
    return Table(matrix.shape[1], partial(_load_columns, matrix), Default.ALL)
