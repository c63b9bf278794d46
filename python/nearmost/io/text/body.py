"""Reads a text table's rows. NumPy takes each plain block; any other is read, or refused, a record at a time."""

import math
import re
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from ..table import Kind, Loaded, Request, Rows
from . import numbers
from .cells import COMMENT_MARKS, Record, is_comment, next_record
from .layout import Layout
from .lines import Lines

_SWAP_MARKS = str.maketrans(".,", ",.")
# Quotes that enclose a whole cell, on one line, mean the same to NumPy and to the csv module.
_PLAIN_QUOTES = r'"(?<![^\n{0}]")[^"\n]*(?:""[^"\n]*)*"(?![^\n{0}])'
_UNDECODED = re.compile("[\udc80-\udcff]")


class Body:
    def __init__(self, layout: Layout, request: Request, positions: Sequence[int], id_position: int | None) -> None:
        self._layout = layout
        self._request = request
        self._positions = list(positions)
        self._id = id_position
        sample = (row.cells[at] for row in layout.rows if len(row.cells) == layout.width for at in positions)
        self.decimal = request.decimal or numbers.decimal_mark(sample, layout.delimiter)
        self._least_width = 1 + max(at for at, kind in enumerate(layout.kinds) if kind is not Kind.EMPTY or not at)
        self.empty_rows = 0
        self.last = 0, ""  # the number and the text of the last line that is a row
        types = dict.fromkeys(range(layout.width), "U1") | dict.fromkeys(positions, "f8")
        self._is_all_numbers = len(positions) == layout.width
        types |= {} if id_position is None else {id_position: "O"}
        self._dtype: np.dtype[Any] = np.dtype(
            "f8" if self._is_all_numbers else [(str(at), each) for at, each in types.items()]
        )

    def _is_plain(self, block: list[str], text: str) -> bool:
        if self._id in self._positions or "\0" in text:
            return False
        if any(mark in text for mark in COMMENT_MARKS) and any(is_comment(line) or " # " in line for line in block):
            return False
        if self._layout.delimiter is None:
            return '"' not in text and text.isascii()
        return '"' not in text or '"' not in re.sub(_PLAIN_QUOTES.format(self._layout.delimiter), "", text)

    def _read_quickly(self, block: list[str]) -> tuple[NDArray[Any], list[str]] | None:
        text, delimiter = "\n".join(block), self._layout.delimiter
        if not text.strip() or not self._is_plain(block, text):
            return None
        swap = _SWAP_MARKS if self.decimal == "," else {}
        if swap:
            block, delimiter = text.translate(swap).split("\n"), delimiter and delimiter.translate(swap)
        try:
            read = np.loadtxt(block, self._dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=2)
        except ValueError:
            return None
        if self._is_all_numbers and read.shape[1] != self._layout.width:
            return None
        if self._is_all_numbers:
            values = read[:, self._positions]
        else:
            values = np.hstack([read[str(at)] for at in self._positions])
        ids = [] if self._id is None else [cell.strip() for cell in read[str(self._id)].flat]
        if not (self._request.allows_missing or np.isfinite(values).all()) or _UNDECODED.search("".join(ids)):
            return None
        return values, [cell.translate(swap) for cell in ids] if swap else ids

    def _refuse(self, record: Record, at: int, cause: str) -> NoReturn:
        names = self._layout.names
        raise ValueError(f"line {record.line}, column {names[at] if names and names[at] else at}: {cause}")

    def _number(self, record: Record, at: int) -> float:
        cell = record.cells[at].strip()
        value = numbers.parse(cell, self.decimal, is_stated=bool(self._request.decimal))
        if value is None and not numbers.is_missing(cell):
            mark = "point" if self.decimal == "." else "comma"
            hint = f" with a decimal {mark}; see --decimal" if numbers.is_number(cell) else ""
            self._refuse(record, at, f"{cell[:40]!r} is not a number{hint}")
        value = math.nan if value is None else value
        if not math.isfinite(value) and not self._request.allows_missing:
            self._refuse(record, at, f"{cell[:40]!r} is not a finite number" if cell else "the cell is empty")
        return value

    def _check_comment(self, record: Record) -> None:
        """Where rows begin with a name, one that begins with # may be a row too."""
        kinds, cells = self._layout.kinds, record.cells
        is_row = len(cells) == len(kinds) and kinds[0] is not Kind.NUMBER and not re.match(r"\W+ ", cells[0] + " ")
        if is_row and all(numbers.is_number(cells[at]) for at in self._positions):
            raise ValueError(f"line {record.line} could be a comment or a row; quote its name, or put a space after #")

    def _row(self, record: Record) -> list[float]:
        cells, width = record.cells, self._layout.width
        if len(cells) != width:
            if len(cells) < self._least_width or any(cell.strip() for cell in cells[width:]):
                raise ValueError(f"line {record.line} has {len(cells)} cells, but the other rows have {width}")
            cells += [""] * (width - len(cells))
        if self._id is not None and _UNDECODED.search(cells[self._id]):
            self._refuse(record, self._id, "this is not UTF-8; give --encoding, such as cp1252")
        return [self._number(record, at) for at in self._positions]

    def _read_carefully(self, lines: Lines, last: int) -> tuple[NDArray[Any], list[str]]:
        rows, ids = [], []
        while lines.number < last and (record := next_record(lines, self._layout.delimiter)):
            if record.is_comment:
                self._check_comment(record)
            elif "".join(record.cells).strip():
                rows.append(self._row(record))
                ids += [] if self._id is None else [record.cells[self._id].strip()]
            else:
                self.empty_rows += bool(record.cells)
        return np.array(rows, np.float64), ids

    def read(self, lines: Lines, comments_above: Sequence[Record]) -> Loaded:
        for comment in comments_above:
            self._check_comment(comment)
        rows, ids = Rows(), []
        while block := lines.block():
            for back, line in enumerate(reversed(block)):
                if line.strip(" \t,;|") and not is_comment(line):
                    self.last = lines.number - back, line
                    break
            read = self._read_quickly(block)
            if read is None:
                lines.put_back(block)
                read = self._read_carefully(lines, lines.number + len(block))
            rows.add(read[0])
            ids += read[1]
        return rows.finish(np.float64, len(self._positions)), None if self._id is None else ids
