"""Works out, from the first records, which are the title, the header and the data, and what each column holds."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .. import names as naming
from ..table import MOST_COLUMNS, Kind
from .cells import Record
from .delimiter import Split
from .numbers import is_measure, is_missing, is_number

_WIDEST_LABEL_STEP = 10  # between years or wavelengths that head columns
_UNIT = re.compile(r"(?i)|-|%|°.?|[(\[].*[)\]]|[kcmnuµ]?[mgs](/s)?|ft|feet|in|px|met(er|re)s?|deg\w*( \w+)?|rad|units?")


class Layout(NamedTuple):
    delimiter: str | None
    width: int
    names: list[str] | None
    kinds: list[Kind]
    rows: list[Record]  # the first of the data
    titles: list[Record]


def _kind(cells: Sequence[str]) -> Kind:
    filled = [cell for cell in cells if not is_missing(cell)]
    numbers = sum(map(is_number, filled))
    if not filled:
        return Kind.EMPTY
    if 2 * numbers >= len(filled):
        return Kind.NUMBER
    return Kind.MIXED if numbers or any(map(is_measure, filled)) else Kind.TEXT


def _kinds(rows: Sequence[Record], width: int) -> list[Kind]:
    whole = [row.cells for row in rows if len(row.cells) == width]
    return [_kind([cells[at] for cells in whole]) for at in range(width)]


def _is_data(row: Record, kinds: Sequence[Kind]) -> bool:
    cells = [cell for cell, kind in zip(row.cells, kinds, strict=False) if kind is Kind.NUMBER]
    are_numbers = all(is_number(cell) or is_missing(cell) for cell in cells)
    return len(row.cells) == len(kinds) and are_numbers and any(cell.strip(" -") for cell in cells)


def _is_units(row: Record, kinds: Sequence[Kind]) -> bool:
    cells = [cell.strip() for cell, kind in zip(row.cells, kinds, strict=False) if kind is Kind.NUMBER]
    return any(cells) and all(_UNIT.fullmatch(cell) for cell in cells)


def _spelled(cells: Sequence[str], delimiter: str | None) -> list[str]:
    """Without empty names at the end. Among blanks, a unit in brackets belongs to the name before it."""
    names = [cell.strip() for cell in cells]
    if delimiter is None:
        for at in reversed(range(1, len(names))):
            if names[at].startswith(("(", "[")):
                names[at - 1 : at + 1] = [f"{names[at - 1]} {names[at]}"]
    while names and not names[-1]:
        names.pop()
    return names


def _as_names(row: Record, kinds: Sequence[Kind], delimiter: str | None) -> list[str] | None:
    names = _spelled(row.cells, delimiter)
    if len(names) == len(kinds) - 1 and delimiter is None and kinds[0] is Kind.TEXT and naming.has_axes(names):
        names.insert(0, "")  # R gives its row names no heading
    if len(names) > len(kinds) or (len(row.cells) != len(kinds) and set(kinds[len(names) :]) - {Kind.EMPTY}):
        return None
    names += [""] * (len(kinds) - len(names))
    over_numbers = [name for name, kind in zip(names, kinds, strict=True) if kind is Kind.NUMBER]
    if naming.has_axes(names):
        return names
    is_title = len(names) > 1 and not any(names[1:])
    return None if is_title or not any(over_numbers) or any(map(is_number, over_numbers)) else names


def _commented_names(comment: Record, split: Split, kinds: Sequence[Kind]) -> list[str] | None:
    """NumPy and CloudCompare write the header as a comment. It is taken for one only if it names coordinates."""
    text = re.sub(r"(?i)^[\s#/%]+((columns|fields):)?", "", (split.delimiter or " ").join(comment.cells))
    for delimiter in (split.delimiter, ",", None):
        names = _as_names(Record(comment.line, text.replace('"', "").split(delimiter)), kinds, delimiter)
        if names and naming.has_axes(names):
            return names
    return None


def _is_numbered_header(rows: Sequence[Record], kinds: Sequence[Kind]) -> bool:
    """Whether a first row of numbers is a header, as pandas writes for columns that have no names."""
    first = [cell.strip() for cell in rows[0].cells]
    if len(rows) > 1 and kinds[0] is Kind.TEXT and first[0].lower() in ("id", "name", "label"):
        return True
    has_fractions = len(rows) > 1 and not any(cell.strip().lstrip("-").isdigit() for cell in rows[1].cells)
    doubt = ValueError(f"line {rows[0].line} could be a point or a header; give --header yes or --header no")
    labels = [cell for cell, kind in zip(first, kinds, strict=False) if kind is Kind.NUMBER]
    if has_fractions and len(labels) > 1 and all(re.fullmatch("[1-9][0-9]{2,3}", cell) for cell in labels):
        steps = {int(after) - int(before) for before, after in pairwise(labels)}
        if len(steps) == 1 and 0 < steps.pop() <= _WIDEST_LABEL_STEP:
            raise doubt
    has_index = not first[0]
    counted = first[has_index:]
    if len(rows) < 2 or counted != [str(at) for at in range(len(counted))]:
        return False
    if not has_index and (len(counted) > 3 or has_fractions):
        raise doubt
    return has_index


def _check_title(row: Record, split: Split, is_last: bool) -> None:
    """With no header below it, a line that might be a broken header or a broken row is not passed over."""
    names = _spelled(row.cells, split.delimiter)
    is_header = naming.has_axes(names) or (split.delimiter and not any(" " in cell for cell in row.cells))
    if is_last and len(names) == 1 and is_header and (split.delimiter, split.width) == (",", 2):
        below = [each for each in split.records if each.line > row.line and each.cells and not each.is_comment]
        if not names[0].isdecimal() and all(re.fullmatch("-?[0-9]+,[0-9]+", ",".join(each.cells)) for each in below):
            raise ValueError(f"line {row.line} could head one column or two; give --decimal comma or --skip-lines")
    if is_last and len(names) > 1 and is_header:
        raise ValueError(
            f"line {row.line} has {len(names)} names, but the rows have {split.width} cells; "
            "if it is a title, give --skip-lines"
        )


def _is_title(row: Record, split: Split) -> bool:
    cells = _spelled(row.cells, split.delimiter)
    if len(row.cells) == 1 and split.width > 1 and cells[0].isdecimal():
        return True  # the number of points, which is checked once they are read
    if split.delimiter is None and len(cells) != split.width:
        return not is_number(cells[0]) and 2 * sum(map(is_number, cells)) <= len(cells)
    return not any(map(is_number, cells))


def _find_header(split: Split, rows: list[Record], may_have_header: bool) -> tuple[list[str] | None, int, int]:
    """The names, how many rows come before the data, and which of those is the header."""
    with_numbers = [row for row in rows if len(row.cells) == split.width and any(map(is_number, row.cells))]
    kinds = _kinds(with_numbers[len(with_numbers) // 3 :], split.width)
    start = next((at for at, row in enumerate(rows) if _is_data(row, kinds)), len(rows) - 1)
    found = {at: _as_names(row, kinds, split.delimiter) for at, row in enumerate(rows[:start]) if may_have_header}
    headers = {at: names for at, names in found.items() if names}
    if headers:
        # A row of units may follow the names, and a title may have as many cells.
        named = [at for at in headers if not (at - 1 in headers and _is_units(rows[at], kinds))]
        at = next((at for at in reversed(named) if naming.has_axes(headers[at])), named[-1])
        return headers[at], at + 1 + (at + 1 < start and _is_units(rows[at + 1], kinds)), at
    titles = next((at for at, row in enumerate(rows[:start]) if not _is_title(row, split)), start)
    for at, row in enumerate(rows[:titles]):
        _check_title(row, split, may_have_header and at == titles - 1)
    if may_have_header and titles == start and _is_numbered_header(rows[start:], kinds):
        return [cell.strip() for cell in rows[start].cells], start + 1, start
    comments = [each for each in split.records if each.is_comment and each.line < rows[titles].line and may_have_header]
    return next(filter(None, (_commented_names(each, split, kinds) for each in reversed(comments))), None), titles, -1


def find_layout(split: Split, has_header: bool | None) -> Layout:
    rows = [each for each in split.records if not each.is_comment and any(cell.strip() for cell in each.cells)]
    if not split.width:
        where = f"; line {rows[-1].line} is {(split.delimiter or ' ').join(rows[-1].cells)[:60]!r}" if rows else ""
        raise split.fault or ValueError(f"it holds no rows of numbers{where}")
    if split.width > MOST_COLUMNS:
        raise ValueError(f"it has {split.width:,} columns, and the limit is {MOST_COLUMNS:,}")
    names: list[str] | None
    if has_header:
        names, start, header = [cell.strip() for cell in rows[0].cells], 1, 0
        if len(names) != split.width or len(rows) < 2:
            raise ValueError(f"line {rows[0].line} is not a header of {split.width} names with rows below it")
    else:
        names, start, header = _find_header(split, rows, has_header is None)
    titles = [row for at, row in enumerate(rows[:start]) if at != header]
    return Layout(split.delimiter, split.width, names, _kinds(rows[start:], split.width), rows[start:], titles)
