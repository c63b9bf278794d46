"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable

from ..doubts import Doubts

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
_EITHER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# A line that is a number, or one with a unit or stray punctuation, which should not pass for a label.
NUMBER_LIKE = re.compile(
    r"(?m)^ *[\[{($€£;,|'*]{0,2} ?[+-]?[0-9.,]{0,30}[0-9]([eE][+-]?[0-9]+)?( ?[%°€$£].{0,30}| ?[kcm]?m|[\]});,|'*]*) *$"
)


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


def is_value(cell: str) -> bool:
    return is_number(cell) or is_missing(cell)


def decimal_mark(cells: Iterable[str], delimiter: str | None, doubts: Doubts) -> str | None:
    """By the first cell that can be read in only one way. Semicolons go with commas, and the rest with points."""
    doubt = None
    for text in map(_clean, cells):
        if _EITHER.fullmatch(text):
            doubt = doubt or text
        elif (parse(text, ".") is None) != (parse(text, ",") is None) and ("." in text or "," in text):
            return "." if parse(text, ",") is None else ","
    if doubt and ("," in doubt) != (delimiter == ";"):
        raise ValueError(f"{doubt} could be a fraction or thousands; give --decimal point or --decimal comma")
    if doubt and delimiter == ";":
        doubts.add("decimal", None, f"{doubt} is taken for a fraction, not thousands")
    return "." if delimiter != ";" else doubt and ","
