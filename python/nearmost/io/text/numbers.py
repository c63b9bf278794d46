"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

MISSING = frozenset(["", "na", "n/a", "#n/a", "<na>", "null", "none", "\\n", "-", "?"])
_SPACES = " \u00a0\u202f\u2009'’"
_PLAIN = {
    mark: re.compile(rf"[+-]?(?:(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[ed][+-]?[0-9]+)?|nan|inf|infinity)")
    for mark in ".,"
}
# A space also parts two numbers, so only the spaces that nothing else uses are read as grouping.
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9][0-9]{{0,2}}([{other}{_SPACES}])[0-9]{{3}}(?:\1[0-9]{{3}})*(?:[{mark}][0-9]+)?")
    for mark, other in (".,", ",.")
}
_LONGEST_MEASURE = 40
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_MEASURE = re.compile(r"[^\w\s]?\s?[+-]?[0-9]+([.,][0-9]+)?\s?[%°€$£].*|[$€£(]\s?-?[0-9.,]+\)?|-?[0-9.,]+ ?(k|c|m)?m")


def _clean(cell: str) -> str:
    return cell.strip().lower().replace("\u2212", "-")


def parse(cell: str, mark: str, is_stated: bool = False) -> float | None:
    """None for what is no number. A lone 1,234 is read as thousands only if the user stated the decimal mark."""
    text = _clean(cell)
    if not _PLAIN[mark].fullmatch(text):
        grouped = _GROUPED[mark].fullmatch(text)
        if not grouped or (not is_stated and (_EITHER.fullmatch(text) or (grouped[1] == " " and mark == "."))):
            return None
        text = text.replace(grouped[1], "")
    return float(text.replace(",", ".").replace("d", "e"))


def parse_either(cell: str) -> float | None:
    value = parse(cell, ",")
    return parse(cell, ".") if value is None else value


def is_number(cell: str) -> bool:
    return bool(_PLAIN["."].fullmatch(cell)) or parse_either(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_measure(cell: str) -> bool:
    """A number with a unit or stray punctuation, which should not pass for a label."""
    text = cell.strip()
    return len(text) < _LONGEST_MEASURE and (bool(_MEASURE.fullmatch(text)) or is_number(text.strip("[]{}();,|'*")))


def decimal_mark(cells: Iterable[str], delimiter: str | None) -> str:
    """By the first cell that can be read in only one way."""
    doubt = None
    for cell in cells:
        if _EITHER.fullmatch(text := _clean(cell)):
            doubt = doubt or text
        elif ("." in text or "," in text) and len(
            marks := [mark for mark in ".," if parse(cell, mark) is not None]
        ) == 1:
            return marks[0]
    # Semicolons go with decimal commas, and every other delimiter with points.
    usual = "," if delimiter == ";" else "."
    if doubt and usual not in doubt:
        raise ValueError(f"{doubt} could be a fraction or thousands; give --decimal point or --decimal comma")
    return usual if doubt else "."
