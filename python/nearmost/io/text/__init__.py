"""Tables of text: CSV, TSV, XYZ and their kin. The first lines decide the layout, and every other line must fit it.

No line, column or part of a cell that could be data is dropped or reinterpreted without a warning that names it and the
flag that decides, wherever in the file it lies.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .. import names as naming
from ..doubts import Doubts
from ..table import MOST_COLUMNS, SAMPLE_ROWS, Default, Kind, Loaded, Request, Rows, Table
from .body import Body
from .cells import COMMENT, Record
from .delimiter import best_split
from .layout import find_layout
from .lines import LONGEST_LINE, Lines
from .numbers import NUMBER_LIKE, parse_either

_TOTAL = re.compile(r'(?i)[" ]*((grand )?totals?|summe|sum|gesamt|mean|average):?[" ]*')
# Such as 3 kg, <0.1, 1/2 or np.float64(3.0). Dates and times are not.
_QUANTITY = re.compile(r"(?!\d+([-/.])\w+\1\d|\d+:\d\d(?![.\d]))(\W{0,3}|[\w.]+\()\d.*")
_SAMPLE_CHARACTERS = 1 << 16
_LEAST_SAMPLE_ROWS = 12


def _sample(lines: Lines) -> list[str]:
    sample: list[str] = []
    rows = size = total = 0
    for line in iter(lines.take, None):
        if "\0" in line:
            raise ValueError(f"line {lines.number} is not text; give --raw for bare numbers, or --encoding for UTF-16")
        sample.append(line)
        total += len(line) + 1
        if line.strip() and not COMMENT.match(line):
            rows, size = rows + 1, size + len(line)
        if rows >= SAMPLE_ROWS or (size >= _SAMPLE_CHARACTERS and rows >= _LEAST_SAMPLE_ROWS) or total >= LONGEST_LINE:
            break
    lines.put_back(sample)
    return sample


def _check_total(last: Record, values: NDArray[np.float64], doubts: Doubts) -> None:
    """A spreadsheet's last row is often its totals."""
    if len(values) > 1 and any(map(_TOTAL.fullmatch, last.cells)):
        with np.errstate(all="ignore"):
            if np.allclose(values[:-1].sum(axis=0), values[-1], rtol=1e-3, atol=0):
                raise ValueError(f"line {last.line} is the total of the rows above it, not a point; remove it")
        doubts.add(None, last.line, "taken for a point, though it looks like a summary; remove it if it is one")


def _doubt_two_columns(cells: Sequence[Sequence[str]], count: int, is_by_commas: bool, doubts: Doubts) -> None:
    """With no header. Fractions are written to one length, or else with no zero at the end."""
    if [cell.strip() for cell in cells[0]] == [str(count - 1), "2"] and "." in "".join(cells[-1]):
        doubts.add("header", None, "its first row is taken for a point, though it could count the rows and columns")
    if is_by_commas and all(re.fullmatch(r" *-?[0-9]+,[0-9]+ *", ",".join(row)) for row in cells):
        ends = [row[1].strip() for row in cells]
        if len(set(map(len, ends))) == 1 or not any(end != "0" and end.endswith("0") for end in ends):
            doubts.add("decimal", None, f"{','.join(cells[0])} is taken for two numbers, not one with a comma")


def _load(body: Body, lines: Lines, id_position: int | None, watched: dict[int, str], doubts: Doubts) -> Loaded:
    """The `watched` columns were left out for holding no numbers in the first rows."""
    rows, ids, texts = Rows(), list[str](), [at for at in (id_position, *watched) if at is not None]
    for values, words in body.blocks(lines, texts):
        rows.add(values)
        ids += [] if id_position is None else map(str.strip, words[0])
        for at, cells in zip(texts, map("\n".join, words), strict=True):
            if at == id_position and re.search("[\udc80-\udcff]", cells):
                raise ValueError("its ids are not UTF-8; give --encoding, such as cp1252")
            if at != id_position and NUMBER_LIKE.search(cells):
                doubts.add("columns", None, f"column {watched[at]} is left out, but holds numbers further down")
    return rows.finish(np.float64, len(body.positions)), None if id_position is None else ids


def read_text(lines: Lines, request: Request, default: Default) -> Table:
    sample, first, doubts = _sample(lines), lines.number + 1, Doubts(request)
    if sample and (stated := re.fullmatch(r"sep=([,;|\t]) *", sample[0])):  # Excel's way to name the delimiter
        request, sample, first = request._replace(delimiter=stated[1]), sample[1:], first + 1
    split = best_split(sample, first, request, doubts)
    rows = [each for each in split.records if not each.is_comment and "".join(each.cells).strip()]
    if not 0 < split.width <= MOST_COLUMNS:
        where = f" (line {rows[-1].line} is {sample[rows[-1].line - first][:60]!r})" if rows else ""
        cause = f"over {MOST_COLUMNS:,} columns" if split.width else f"no rows of numbers{where}"
        raise split.fault or ValueError(f"it holds {cause}; see --skip-lines, --comments no and --format")
    # .pts and some .xyz files begin with the number of points.
    is_count = len(rows[0].cells) == 1 < split.width and rows[0].cells[0].strip().isdecimal() and not request.header
    layout, notes = find_layout(split, rows[is_count:], request.header, doubts), list[str]()
    top = max((row.line for row in [*rows[:is_count], *layout.above]), default=0)
    lines.skip_to(next(each.line for each in split.records if each.line > top))

    def load(positions: Sequence[int], id_position: int | None) -> Loaded:
        body, is_named = Body(layout, request, doubts, positions), naming.has_axes(layout.names or ())
        idle = [at for at, kind in enumerate(layout.kinds) if kind in (Kind.TEXT, Kind.EMPTY) and at != id_position]
        watched = {} if is_named or request.columns else {at: layout.name(at) for at in idle}
        values, ids = _load(body, lines, id_position, watched, doubts)
        for at, name in watched.items():
            if cells and all(_QUANTITY.fullmatch(row[at].strip()) for row in cells):
                doubts.add("columns", None, f"column {name} is left out as text, such as {cells[0][at][:20]!r}")
        if split.width == 2 and cells and not layout.names and not request.columns:
            _doubt_two_columns(cells, len(values), split.dialect.delimiter == "," and not request.delimiter, doubts)
        if is_count and rows[0].cells[0].strip().lstrip("0") != str(len(values)):
            cause = f"line {rows[0].line} is neither a whole row nor the number of rows, {len(values)}"
            if not layout.names:
                raise ValueError(f"{cause}; mend it, or give --skip-lines")
            doubts.add(None, None, f"{cause}; --skip-lines decides")
        _check_total(body.last, values, doubts)
        notes.extend(["decimal commas"] * (body.decimal == ",") + doubts.warnings())
        return values, ids

    cells = [row.cells for row in layout.rows if len(row.cells) == split.width]
    numbers = np.array([list(map(parse_either, row)) for row in cells], np.float64).reshape(len(cells), split.width)
    return Table(split.width, load, default, layout.names, layout.kinds, numbers, notes, cells=cells)
