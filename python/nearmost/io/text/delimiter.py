"""Works out what parts the cells, from the first lines: whatever leaves the most of them as numbers."""

from collections import Counter
from typing import NamedTuple

from .cells import Record, next_record
from .lines import Lines
from .numbers import is_number

_DELIMITERS = ("\t", ";", ",", "|")


class Split(NamedTuple):
    delimiter: str | None
    records: list[Record]
    width: int
    score: int
    is_ragged: bool
    fault: ValueError | None  # what ended the records early


def _split(sample: list[str], delimiter: str | None, first_line: int) -> Split:
    lines, records, fault = Lines(None, sample), [], None
    lines.number = first_line - 1
    try:
        while record := next_record(lines, delimiter):
            records.append(record)
    except ValueError as error:
        fault = error
    rows, scores = Counter[int](), Counter[int]()
    for record in records:
        if not record.is_comment and (score := sum(len(cell.strip()) for cell in record.cells if is_number(cell))):
            rows[len(record.cells)] += 1
            scores[len(record.cells)] += score
    width = max(rows, key=lambda each: (rows[each], each), default=0)
    # Rows of other widths count for a delimiter, since they are then refused rather than misread.
    score = scores[width] if delimiter is None else sum(scores[each] for each in scores if each > 1)
    return Split(delimiter, records, width, score, len(rows) > 1, fault)


def _blanks_win(blanks: Split, rival: Split, decimal: str | None) -> bool:
    """Blanks also stand within names, so they win only if they explain every one of the rival's delimiters."""
    is_aligned = blanks.score == rival.score and rival.is_ragged and not blanks.is_ragged  # by runs of tabs
    if (blanks.score <= rival.score and not is_aligned) or (blanks.width == 1 and decimal != ","):
        return False
    rows = [each.cells for each in blanks.records if len(each.cells) == blanks.width and not each.is_comment]
    counted = [[cell for cell in cells if is_number(cell)] for cells in rows]
    if rival.delimiter == "," and any(len(cells) > 1 and "," in "".join(cells) for cells in counted):
        return not blanks.is_ragged or rival.is_ragged  # the commas are decimal ones
    texts = [cell for cells in rows[len(rows) // 2 :] for cell in cells if not is_number(cell)]
    return not any(rival.delimiter == "\t" or str(rival.delimiter) in cell for cell in texts)


def split_sample(sample: list[str], first_line: int, decimal: str | None) -> Split:
    blanks = _split(sample, None, first_line)
    splits = [_split(sample, each, first_line) for each in _DELIMITERS if any(each in line for line in sample)]
    best = max(splits, key=lambda each: each.score, default=blanks)
    if best is blanks or (best.score and not _blanks_win(blanks, best, decimal)):
        return best
    return blanks if blanks.score or best.fault else best
