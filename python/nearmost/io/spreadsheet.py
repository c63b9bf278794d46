"""Ids as CSV cells that a spreadsheet leaves as they are."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

_SAME_AS_A_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")  # longer ones are shown as 1.2E+11
_ACTIVE = re.compile(r"\s*[=+\-@'#＝＋－＠]|[\t\r\n]|\s*(true|false)\s*$", re.IGNORECASE)
_MONTH = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep|(sept|nov|dec)(ember)?|oct(ober)?"
_VALUE_WORD = re.compile(f"[etz]|[ap]m?|{_MONTH}")  # the only letters in a number, a date or a time


def _is_converted(text: str) -> bool:
    if _SAME_AS_A_NUMBER.fullmatch(text) or not re.search(r"\d", text):
        return False
    words = re.findall(r"[^\W\d_]+", text.lower())
    is_code = len(words) == 1 and len(words[0]) == 1 and text[0].isalpha()  # A1, P7
    return not is_code and all(map(_VALUE_WORD.fullmatch, words))


def text_cell(value: Any) -> str:
    """An apostrophe goes before what would be run or converted, and before an apostrophe, so that it can be undone."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    elif isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    text = "" if value is None else str(value)
    if _ACTIVE.match(text) or _is_converted(text):
        text = f"'{text}"
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text


def id_cells(ids: Any, rows: Iterable[int]) -> list[str]:
    """Row -1, a missing neighbour, has an empty cell."""
    wanted = list(map(int, rows))
    cells = {row: text_cell(ids[row]) if row >= 0 else "" for row in set(wanted)}
    return [cells[row] for row in wanted]


def create_csv(path: Path, *columns: Any) -> IO[Any]:
    """For these columns of ids. Excel reads UTF-8 only after a byte-order mark, which others would rather not meet."""
    texts = (each for ids in columns if ids is not None for each in ids if isinstance(each, str | bytes))
    return path.open("w", encoding="utf-8" if all(text.isascii() for text in texts) else "utf-8-sig", newline="")
