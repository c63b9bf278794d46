"""Splits lines into cells, and passes over comments."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from .lines import Lines

COMMENT_MARKS = ("#", "//", "%")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!|#{3,}[,;\t])")
_REMARK = re.compile(r"(?<=[0-9])\s+#\s[^,;|\t\"]*$")
_BLANK = " \t\x1a\ufeff\u00a0"


class Record(NamedTuple):
    line: int
    cells: list[str]
    is_comment: bool = False


def is_comment(line: str) -> bool:
    return line.lstrip(_BLANK).startswith(COMMENT_MARKS) and not _SPREADSHEET_ERROR.match(line)


def _tidied(line: str, delimiter: str | None) -> str:
    """The csv module takes neither blanks after a closing quote nor two kinds of delimiter."""
    if delimiter is None:
        line = re.sub(r'("[^"]*(?:"|$))|\t', lambda found: found[1] or " ", line)
        return line if line.count('"') % 2 else line.strip()
    cell = rf'(?<![^{delimiter}]) *("[^"]*(?:""[^"]*)*") *(?![^{delimiter}])'
    return re.sub(cell, r"\1", line) if '" ' in line else line


def _quoted(line: str, lines: Lines, delimiter: str | None) -> list[str]:
    first = lines.number

    def continued() -> Iterator[str]:
        text: str | None = _tidied(line, delimiter)
        while text is not None:
            yield text + "\n"
            text = lines.take()

    try:
        return next(csv.reader(continued(), delimiter=delimiter or " ", skipinitialspace=True, strict=True))
    except csv.Error:
        raise ValueError(f"line {first}: a quote is not closed where its cell ends") from None


def next_record(lines: Lines, delimiter: str | None) -> Record | None:
    """With no delimiter, any run of blanks is one. A record with no cells is a blank line."""
    line = lines.take()
    if line is None:
        return None
    number = lines.number
    if not line.strip(_BLANK):
        return Record(number, [])
    if is_comment(line):
        return Record(number, line.split(delimiter), is_comment=True)
    if "#" in line:
        line = _REMARK.sub("", line)
    if '"' in line:
        return Record(number, _quoted(line, lines, delimiter))
    return Record(number, line.split(delimiter) if delimiter or line.isascii() else re.findall(r"[^ \t]+", line))
