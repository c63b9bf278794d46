"""Excel workbooks, through openpyxl. A sheet is read as the CSV that it would be saved as, with every digit kept."""

import csv
import io
from contextlib import ExitStack, closing
from itertools import chain
from pathlib import Path
from typing import Any

from .._extras import require
from .faults import Refusal, damaged
from .table import Default, Request, Table
from .text import read_text
from .text.lines import Lines
from .text.numbers import is_number


def read_xlsx(path: Path, request: Request, stack: ExitStack) -> Table:
    openpyxl = require("openpyxl", "reading .xlsx")
    with damaged(".xlsx", "save it again, or save it as CSV"), path.open("rb") as file:
        book = stack.enter_context(closing(openpyxl.load_workbook(file, read_only=True, data_only=True)))
        sheets = {
            sheet.title: sheet for sheet in sorted(book.worksheets, key=lambda each: each.sheet_state != "visible")
        }
        if request.array is not None and request.array not in sheets:
            raise Refusal(f"it has no sheet {request.array}; choose from {', '.join(sheets)} with --array")
        # A cover sheet has no table: no two rows that hold a number.
        found = ((name, _rows(sheets[name])) for name in (sheets if request.array is None else [request.array]))
        first = next(found)
        tables = (each for each in chain([first], found) if sum(map(_has_number, each[1])) > 1)
        name, rows = next(tables, first)
    width, text = max(map(len, rows), default=0), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        row + [None] * (width - len(row)) for row in rows[request.skip_lines :]
    )
    text.seek(0)
    lines = Lines(text, request.skip_lines)
    table = read_text(lines, request._replace(delimiter=",", quotes=True), Default.NUMBERS)
    table.notes.append(f"sheet {name}")
    if request.array is None and len(sheets) > 1:
        others = ", ".join(each for each in sheets if each != name)
        table.notes.append(f"warning: only one sheet is read, and not {others}; --array chooses it")
    return table


def _has_number(row: list[object]) -> bool:
    return any(is_number(str(cell)) for cell in row)


def _rows(sheet: Any) -> list[list[object]]:
    """Without the empty cells and rows at the end, which only have a format."""
    sheet.reset_dimensions()  # some programs state them wrongly
    rows = []
    for cells in map(list, sheet.iter_rows(values_only=True)):
        while cells and cells[-1] is None:
            cells.pop()
        rows.append(cells)
    while rows and not rows[-1]:
        rows.pop()
    return rows
