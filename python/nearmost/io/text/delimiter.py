"""Works out what parts the cells, from the first lines: whatever leaves the most of them as numbers."""

from collections import Counter
from io import StringIO
from typing import NamedTuple

from ..doubts import Doubts
from ..names import has_axes
from ..table import Request
from .cells import Dialect, Record, next_record
from .lines import Lines
from .numbers import is_number

_TOP_LINES = 20


class Split(NamedTuple):
    dialect: Dialect
    records: list[Record]
    width: int
    score: int
    is_ragged: bool
    fault: ValueError | None  # what ended the records early


def _split(sample: list[str], first_line: int, dialect: Dialect) -> Split:
    lines, records, fault = Lines(StringIO("\n".join(sample)), first_line - 1), [], None
    try:
        while record := next_record(lines, dialect):
            records.append(record)
    except ValueError as error:
        fault = error
    rows, scores = Counter[int](), Counter[int]()
    for record in records:
        if not record.is_comment and (score := sum(len(cell.strip(" ,")) for cell in record.cells if is_number(cell))):
            rows[len(record.cells)] += 1
            scores[len(record.cells)] += score
    width = max(rows, key=lambda each: (rows[each], each), default=0)
    # Rows of other widths count for a delimiter, since they are then refused rather than misread.
    score = sum(scores[each] for each in scores if each > 1) if dialect.delimiter else scores[width]
    return Split(dialect, records, width, score, len(rows) > 1, fault)


def _blanks_win(blanks: Split, rival: Split, decimal: str | None) -> bool:
    """Blanks also stand within names, so they win only if they explain every one of the rival's delimiters."""
    is_aligned = blanks.score == rival.score and rival.is_ragged and not blanks.is_ragged  # by runs of tabs
    if (blanks.score <= rival.score and not is_aligned) or (blanks.width == 1 and decimal != ","):
        return False
    delimiter = str(rival.dialect.delimiter)
    rows = [each.cells for each in blanks.records if len(each.cells) == blanks.width and not each.is_comment]
    counted = [[cell for cell in cells if is_number(cell)] for cells in rows]
    if delimiter == "," and any(len(cells) > 1 and "," in "".join(cells) for cells in counted):
        return not blanks.is_ragged or rival.is_ragged  # the commas are decimal ones
    texts = [cell for cells in rows[len(rows) // 2 :] for cell in cells if not is_number(cell)]
    return not any(delimiter == "\t" or delimiter in cell for cell in texts)


def _names_axes(split: Split) -> bool:
    return any(len(each.cells) == split.width and has_axes(each.cells) for each in split.records[:_TOP_LINES])


def _ends_in_numbers(blanks: Split, rival: Split) -> bool:
    """Whether each row begins or ends with two numbers that only blanks part, as in `n;100;m 1 2`."""

    def are_numbers(cells: list[str]) -> bool:
        return all(is_number(cell) and str(rival.dialect.delimiter) not in cell for cell in cells)

    rows = [each.cells for each in blanks.records if each.cells and not each.is_comment]
    ends = (are_numbers(cells[:2]) or are_numbers(cells[-2:]) for cells in rows[len(rows) // 2 :])
    return rival.dialect.delimiter != "\t" and all(ends)


def best_split(sample: list[str], first_line: int, request: Request, doubts: Doubts) -> Split:
    present = request.delimiter or " " + "".join(each for each in "\t;,|" if each in "".join(sample))
    rest = request.comments is not False, request.quotes is not False
    blanks, *splits = (_split(sample, first_line, Dialect(each.strip(" ") or None, *rest)) for each in present)
    best = max(splits, key=lambda each: each.score, default=blanks)
    if best is blanks or not best.score or _blanks_win(blanks, best, request.decimal):
        return blanks if blanks.score or best.fault else best
    has_claim = blanks.score > best.score or _ends_in_numbers(blanks, best)
    if has_claim and blanks.width > 1 and not blanks.is_ragged and not _names_axes(best):
        if _names_axes(blanks):
            return blanks
        doubts.add("delimiter", None, f"cells are parted at {best.dialect.delimiter!r}, though blanks part numbers too")
    return best
