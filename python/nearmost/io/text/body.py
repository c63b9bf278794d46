"""Reads a text table's rows. NumPy takes each plain block; any other is read, or refused, a record at a time."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..doubts import Doubts
from ..table import MEND_ROW, SKIP_ROWS, Kind, Request
from . import numbers
from .cells import COMMENT, Block, Record, is_plain, next_record, parse_block
from .layout import Layout
from .lines import Lines

_SWAP_MARKS = str.maketrans(".,", ",.")


class Body:
    def __init__(self, layout: Layout, request: Request, doubts: Doubts, positions: Sequence[int]) -> None:
        self._layout, self._request, self._doubts, self.positions = layout, request, doubts, positions
        self._width = len(layout.kinds)
        self._least_width = 1 + max(at for at, kind in enumerate(layout.kinds) if kind is not Kind.EMPTY or not at)
        self.last = Record(0, [])  # the last row
        self.decimal = request.decimal
        self._find_decimal(layout.rows)

    def _find_decimal(self, rows: Iterable[Record]) -> None:
        """Between semicolons it stays unknown for as long as the numbers are whole."""
        cells = (row.cells[at] for row in rows if len(row.cells) == self._width for at in self.positions)
        self.decimal = self.decimal or numbers.decimal_mark(cells, self._layout.dialect.delimiter, self._doubts)

    def _read_quickly(self, block: list[str], last_line: int, texts: Sequence[int]) -> Block | None:
        text, delimiter = "\n".join(block), self._layout.dialect.delimiter
        if not is_plain(block, text, self._layout.dialect) or (not self.decimal and re.search("[.,][0-9]", text)):
            return None
        swap, last = _SWAP_MARKS if self.decimal == "," else {}, Record(last_line, block[-1].split(delimiter))
        if swap:
            block, delimiter = text.translate(swap).split("\n"), delimiter and delimiter.translate(swap)
        try:
            values, words = parse_block(block, self._width, self.positions, texts, delimiter=delimiter, quotechar='"')
        except ValueError:
            return None
        has_gaps = self._width == 1 and len(values) < len(block)
        if has_gaps or not (self._request.allows_missing or np.isfinite(values).all()):
            return None
        self.last = last
        return values, [[cell.translate(swap) for cell in cells] for cells in words] if swap else words

    def _number(self, record: Record, at: int) -> float:
        cell, may_skip = record.cells[at].strip(), self._request.allows_missing
        value = numbers.parse(cell, self.decimal or ".", is_stated=bool(self._request.decimal))
        value = math.nan if numbers.is_missing(cell) else value
        if value is not None and (may_skip or math.isfinite(value)):
            return value
        cause = f"{cell[:40]!r} is not a {'finite ' * (value is not None)}number" if cell else "the cell is empty"
        cure = MEND_ROW if value is None or may_skip is None else SKIP_ROWS
        if value is None and numbers.is_number(cell):
            cause, cure = f"{cause} with a decimal {'comma' if self.decimal == ',' else 'point'}", "see --decimal"
        if record.line == self._layout.rows[0].line and not self._layout.names:
            cure += "; if it is a title, give --skip-lines"
        raise ValueError(f"line {record.line}, column {self._layout.name(at)}: {cause}; {cure}")

    def _is_row(self, marked: Record) -> bool:
        """Of a line that begins as a comment does. `# name,1,2` is how a row is put aside, and `#7,1,2` is a row."""
        cells, name = marked.cells, COMMENT.sub("", marked.cells[0], 1)
        fits = len(cells) == self._width and all(numbers.is_value(cells[at]) for at in self.positions)
        is_below = marked.line > self._layout.rows[0].line or bool(self._layout.above)
        is_row = fits and not self._request.comments and bool(name[:1].strip() or (is_below and not name))
        if fits or sum(map(numbers.is_number, [name, *cells[1:]])) >= len(self.positions):
            self._doubts.add("comments", marked.line, "taken for a row" if is_row else "passed over as a comment")
        return is_row

    def _rows(self, lines: Lines, last_line: int) -> Iterator[Record]:
        while lines.number < last_line and (record := next_record(lines, self._layout.dialect)):
            number, cells, width = record.line, record.cells, self._width
            if (record.is_comment and not self._is_row(record)) or (not cells and width > 1):
                continue
            if not "".join(cells).strip():
                self._doubts.add("empty-rows", number, "empty, and given no index")
                if self._request.empty_rows != "keep":
                    continue
            elif len(cells) < self._least_width or "".join(cells[width:]).strip():
                held = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
                raise ValueError(f"line {number} has {held}, but the other rows have {width}; {MEND_ROW}")
            if record.had_remark:
                self._doubts.add("comments", number, "cut at the #, as a comment")
            if lines.number > number and re.search(r"[0-9][,;|\t ].*\n|[,;|\t ]-?[0-9.]+\n", "".join(cells)):
                self._doubts.add("quotes", number, "joined with the lines below by a quote")
            self.last = Record(number, (cells + [""] * width)[:width])
            yield self.last

    def blocks(self, lines: Lines, texts: Sequence[int]) -> Iterator[Block]:
        while block := lines.block():
            if not (read := self._read_quickly(block, lines.number, texts)):
                lines.put_back(block)
                rows = list(self._rows(lines, lines.number + len(block)))
                self._find_decimal(rows)
                values = np.array([[self._number(row, at) for at in self.positions] for row in rows], np.float64)
                read = values, [[row.cells[at] for row in rows] for at in texts]
            yield read
