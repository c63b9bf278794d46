"""Works out, from the first records, what each column holds and what stands above the first row."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from .. import names as naming
from ..doubts import Doubts
from ..table import Kind
from .cells import Dialect, Record
from .delimiter import Split
from .numbers import NUMBER_LIKE, is_missing, is_number, is_value

_WIDEST_LABEL_STEP = 10  # between years or wavelengths that head columns
_UNIT = re.compile(r"(?i)|-|%|°.?|[(\[].*[)\]]|[kcmnuµ]?[mgs](/s)?|ft|feet|in|px|met(er|re)s?|deg\w*( \w+)?|rad|units?")


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str] | None
    kinds: list[Kind]
    above: list[Record]  # the header, titles and units
    rows: list[Record]  # the first of the data

    def name(self, at: int) -> str:
        return (self.names and self.names[at]) or str(at)


def _kind(cells: Sequence[str]) -> Kind:
    filled = [cell for cell in cells if not is_missing(cell)]
    numbers = sum(map(is_number, filled))
    if 2 * numbers >= len(filled):
        return Kind.NUMBER if filled else Kind.EMPTY
    return Kind.MIXED if numbers or NUMBER_LIKE.search("\n".join(filled)) else Kind.TEXT


def _kinds(rows: Sequence[Record], width: int) -> list[Kind]:
    return [_kind([row.cells[at] for row in rows if len(row.cells) == width]) for at in range(width)]


def _over(cells: Sequence[str], kinds: Sequence[Kind], kind: Kind = Kind.NUMBER) -> list[str]:
    return [cell.strip() for cell, each in zip(cells, kinds, strict=False) if each is kind]


def _fits(row: Record, kinds: Sequence[Kind]) -> bool:
    return len(row.cells) == len(kinds) and all(map(is_value, _over(row.cells, kinds)))


def _is_units(row: Record, kinds: Sequence[Kind]) -> bool:
    """Or the second row of a header, which has no name where each row of data has one."""
    cells, is_nameless = _over(row.cells, kinds), {"", "-"} >= set(_over(row.cells, kinds, Kind.TEXT)) > set()
    if _fits(row, kinds):
        return is_nameless and set(cells) == {"-"}
    return all(map(_UNIT.fullmatch, cells)) or (is_nameless and not any(map(is_number, cells)))


def _as_names(cells: Sequence[str], kinds: Sequence[Kind], delimiter: str | None) -> list[str] | None:
    # Among blanks, a unit in brackets belongs to the name before it.
    names = [cell.strip() for cell in cells] if delimiter else re.sub(r"\0(?=[(\[])", " ", "\0".join(cells)).split("\0")
    if len(names) == len(kinds) - 1 and delimiter is None and kinds[0] is Kind.TEXT and naming.has_axes(names):
        names.insert(0, "")  # R gives its row names no heading
    if any(names[len(kinds) :]) or set(kinds[len(names) :]) - {Kind.EMPTY}:
        return None
    names = (names + [""] * len(kinds))[: len(kinds)]
    is_title = len(names) > 1 and not any(names[1:])
    are_words = any(_over(names, kinds)) and not any(map(is_number, _over(names, kinds)))
    return names if naming.has_axes(names) or (are_words and not is_title) else None


def _commented_names(split: Split, first: Record, kinds: Sequence[Kind]) -> list[str] | None:
    """NumPy and CloudCompare write the header as a comment. It is taken for one only if it names coordinates."""
    for comment in reversed([each for each in split.records if each.is_comment and each.line < first.line]):
        text = re.sub(r'(?i)^[\s#/%]+((columns|fields):)?|"', "", (split.dialect.delimiter or " ").join(comment.cells))
        for delimiter in (split.dialect.delimiter, ",", None):
            if (names := _as_names(text.split(delimiter), kinds, delimiter)) and naming.has_axes(names):
                return names
    return None


def _is_numbered_header(first: Record, second: Record, kinds: Sequence[Kind]) -> bool:
    """Whether a first row of numbers is a header: pandas' 0, 1, 2 for columns with no names, or years."""
    cells, labels = [cell.strip() for cell in first.cells], _over(first.cells, kinds)
    counts = cells[not cells[0] :] == list(map(str, range(len(cells) - (not cells[0]))))
    if (counts and not cells[0]) or (kinds[0] is Kind.TEXT and cells[0].lower() in ("id", "name", "label")):
        return True
    has_fractions = not any(cell.strip().lstrip("-").isdigit() for cell in second.cells)
    are_years = has_fractions and all(re.fullmatch("[1-9][0-9]{2,3}", cell) for cell in labels)
    steps = {int(after) - int(before) for before, after in pairwise(labels)} if are_years else set()
    if (counts and (len(cells) > 3 or has_fractions)) or (len(steps) == 1 and 0 < min(steps) <= _WIDEST_LABEL_STEP):
        raise ValueError(f"line {first.line} could be a point or a header; give --header yes or --header no")
    return False


def _is_title(row: Record, split: Split) -> bool:
    numbers = list(map(is_number, row.cells))
    if split.dialect.delimiter is None and len(row.cells) != split.width and not numbers[0]:
        return 2 * sum(numbers) <= len(numbers)
    return not any(numbers)


def _check_last_title(title: Record, below: Sequence[Record], split: Split) -> None:
    """With no header below it, it may be a header that shows the rows to be split wrongly."""
    names, delimiter = [cell for cell in title.cells if cell.strip()], split.dialect.delimiter
    if naming.has_axes(names) or (delimiter and " " not in "".join(names)):
        if len(names) > 1:
            cause = f"line {title.line} has {len(names)} names, but the rows have {split.width} cells"
            raise ValueError(f"{cause}; if it is a title, give --skip-lines")
        if title.cells == names and all(re.fullmatch(r"-?\d+,\d+", str(delimiter).join(row.cells)) for row in below):
            raise ValueError(f"line {title.line} could head one column or two; give --decimal comma or --skip-lines")


def _find_header(split: Split, rows: list[Record], may_have_header: bool) -> tuple[list[str] | None, int | None, int]:
    """The names, which of the rows holds them, and which is the first of the data."""
    with_numbers = [row for row in rows if len(row.cells) == split.width and any(map(is_number, row.cells))]
    kinds = _kinds(with_numbers[len(with_numbers) // 3 :], split.width)
    start = rows.index(next((row for row in with_numbers if _fits(row, kinds)), rows[-1]))
    while start and _fits(rows[start - 1], kinds) and rows[start - 1].line + 1 == rows[start].line:
        start -= 1  # a row whose numbers are all missing
    found = enumerate(_as_names(row.cells, kinds, split.dialect.delimiter) for row in rows[:start] if may_have_header)
    if headers := {at: names for at, names in found if names}:

        def likeness(at: int) -> tuple[int, ...]:
            """A title, a row of units or a broken row may have as many cells as the header."""
            names, labels = _over(headers[at], kinds), _over(headers[at], kinds, Kind.TEXT)
            is_apt = len(set(names)) == len(names) and not (at == start - 1 and _is_units(rows[at], kinds))
            return naming.has_axes(headers[at]), is_apt, any(map(naming.is_id, labels)), at

        at = max(headers, key=likeness)
        return headers[at], at, at + 1 + (at + 2 < len(rows) and _is_units(rows[at + 1], kinds))
    titles = next((at for at, row in enumerate(rows[:start]) if not _is_title(row, split)), start)
    if may_have_header and titles:
        _check_last_title(rows[titles - 1], rows[titles:], split)
    if may_have_header and titles == start < len(rows) - 1 and _is_numbered_header(rows[start], rows[start + 1], kinds):
        return [cell.strip() for cell in rows[start].cells], start, start + 1
    return _commented_names(split, rows[titles], kinds) if may_have_header else None, None, titles


def find_layout(split: Split, rows: list[Record], has_header: bool | None, doubts: Doubts) -> Layout:
    if has_header and (len(rows[0].cells) != split.width or len(rows) < 2):
        raise ValueError(f"line {rows[0].line} is not {split.width} names with rows below; see --skip-lines")
    stated = [cell.strip() for cell in rows[0].cells], 0, 1
    names, header, start = stated if has_header else _find_header(split, rows, has_header is None)
    kinds = _kinds(rows[start:], split.width)
    for at, row in enumerate(rows[:start]):
        cells = _over(row.cells, kinds)
        is_odd = len(set(cells)) < len(cells) or any(re.match("[-+.]?[0-9]", cell) for cell in cells)
        if at != header:
            doubts.add(None, row.line, "passed over, as a title or units; --skip-lines and --header decide")
        elif is_odd and not naming.has_axes(row.cells):
            doubts.add("header", row.line, "taken for names, not a row")
    return Layout(split.dialect, names, kinds, rows[:start], rows[start:])
