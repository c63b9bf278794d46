"""Tables of text: CSV, TSV, XYZ and their kin. The first lines decide the layout, and every other line must fit it."""

import codecs
import io
import re
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from ..streams import Stream
from ..table import SAMPLE_ROWS, Default, Loaded, Request, Table
from . import numbers
from .body import Body
from .cells import is_comment
from .delimiter import split_sample
from .layout import Layout, find_layout
from .lines import LONGEST_LINE, Lines

_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32", codecs.BOM_UTF8: "utf-8-sig"} | dict.fromkeys(
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"
)
_TOTAL = re.compile(r'(?i)(^|[,;|\t"])((grand )?totals?|summe|sum|gesamt|mean|average):?([,;|\t"]| +[-0-9]|$)')
_SAMPLE_CHARACTERS = 1 << 16
_LEAST_SAMPLE_ROWS = 12


def _decoded(stream: Stream, encoding: str | None) -> IO[str]:
    marked = next((name for mark, name in _MARKS.items() if stream.head.startswith(mark)), None)
    try:
        # Bytes that are not UTF-8 do no harm in a column that is not used.
        return io.TextIOWrapper(stream.file, marked or encoding or "utf-8", "surrogateescape")
    except LookupError:
        raise ValueError(f"no text encoding is named {encoding}") from None


def _sample(lines: Lines) -> list[str]:
    sample: list[str] = []
    rows = size = total = 0
    while rows < SAMPLE_ROWS and (size < _SAMPLE_CHARACTERS or rows < _LEAST_SAMPLE_ROWS) and total < LONGEST_LINE:
        line = lines.take()
        if line is None:
            break
        if "\0" in line:
            raise ValueError(f"line {lines.number} is not text; give --raw for bare numbers, or --encoding for UTF-16")
        sample.append(line)
        total += len(line) + 1
        if line.strip() and not is_comment(line):
            rows, size = rows + 1, size + len(line)
    lines.put_back(sample)
    return sample


def _numbers(layout: Layout) -> NDArray[np.float64]:
    """Good enough to tell an id or a colour by, whichever the decimal mark."""
    rows = [row.cells for row in layout.rows if len(row.cells) == layout.width]
    values = [list(map(numbers.parse_either, cells)) for cells in rows]
    return np.array(values, np.float64).reshape(len(rows), layout.width)


def _check_count(layout: Layout, count: int) -> None:
    """.pts and some .xyz files begin with the number of points."""
    for title in layout.titles[:1]:
        word = title.cells[0].strip()
        if len(title.cells) == 1 and word.isdecimal() and word.lstrip("0") != str(count) and not layout.names:
            raise ValueError(f"line {title.line} is neither a whole row nor the number of rows, which is {count}")


def _check_total(number: int, line: str, values: NDArray[np.float64]) -> list[str]:
    """A spreadsheet's last row is often its totals."""
    if len(values) < 2 or not _TOTAL.search(line):
        return []
    with np.errstate(all="ignore"):
        if np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3, atol=0):
            raise ValueError(f"line {number} is the total of the rows above it, not a point; remove it")
    return [f"warning: line {number} looks like a summary, but is taken for a point"]


def read_text(stream: Stream, request: Request, default: Default) -> Table:
    lines = Lines(_decoded(stream, request.encoding))
    while lines.number < request.skip_lines and lines.take() is not None:
        pass
    split = split_sample(_sample(lines), lines.number + 1, request.decimal)
    layout = find_layout(split, request.header)
    notes = [f"line {title.line} is passed over" for title in layout.titles[:1]]
    if len(layout.titles) > 1:
        notes = [f"{len(layout.titles)} lines above the first row, line {layout.rows[0].line}, are passed over"]

    def load(positions: Sequence[int], id_position: int | None) -> Loaded:
        while lines.number + 1 < layout.rows[0].line:
            lines.take()
        body = Body(layout, request, positions, id_position)
        values, ids = body.read(
            lines, [each for each in split.records if each.is_comment and each.line <= lines.number]
        )
        _check_count(layout, len(values))
        notes.extend(_check_total(*body.last, values))
        notes.extend(["decimal commas"] * (body.decimal == ","))
        notes.extend([f"rows of empty cells, which are not counted: {body.empty_rows:,}"] * bool(body.empty_rows))
        return values, ids

    return Table(layout.width, load, default, layout.names, layout.kinds, _numbers(layout), notes)
