"""Splits lines into cells: a record at a time, or a plain block at once."""

import csv
import re
from collections.abc import Sequence
from io import StringIO
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .lines import Lines

_BLANK = " \t\x1a\ufeff\u00a0"
# A spreadsheet's errors begin with # too.
COMMENT = re.compile(rf"(?!#(N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?|NULL!|#{{3,}}[,;\t]))[{_BLANK}]*(#|%|//)[#%/]*")
_REMARK = re.compile(r"(?<=[0-9])\s+# [^,;|\t\"]*$")
# Quotes that enclose a whole cell, on one line, mean the same to NumPy and to the csv module.
_PLAIN_QUOTES = r'"(?<![^\n{0}]")[^"\n]*(?:""[^"\n]*)*"(?![^\n{0}])'

Block = tuple[NDArray[np.float64], list[list[str]]]  # some columns as numbers, and others as text


class Dialect(NamedTuple):
    delimiter: str | None  # None for any run of blanks
    has_comments: bool
    has_quotes: bool


class Record(NamedTuple):
    line: int
    cells: list[str]  # none for a blank line
    is_comment: bool = False  # or a row whose name begins as a comment does
    had_remark: bool = False


def _quoted(line: str, lines: Lines, delimiter: str | None) -> list[str]:
    # The csv module takes neither blanks after a closing quote nor two kinds of delimiter.
    if delimiter is None:
        line = re.sub(r'("[^"]*(?:"|$))|\t', lambda found: found[1] or " ", line)
        line = line if line.count('"') % 2 else line.strip()
    elif '" ' in line:
        line = re.sub(rf'(?<![^{delimiter}]) *("[^"]*(?:""[^"]*)*") *(?![^{delimiter}])', r"\1", line)
    continued = (text + "\n" for text in chain([line], iter(lines.take, None)))
    return next(csv.reader(continued, delimiter=delimiter or " ", skipinitialspace=True, strict=True))


def next_record(lines: Lines, dialect: Dialect) -> Record | None:
    line = lines.take()
    if line is None or not line.strip(_BLANK):
        return None if line is None else Record(lines.number, [])
    number, delimiter = lines.number, dialect.delimiter
    is_comment = dialect.has_comments and bool(COMMENT.match(line))
    kept = _REMARK.sub("", line) if dialect.has_comments and "#" in line else line
    cells = kept.split(delimiter) if delimiter or kept.isascii() else re.findall(r"[^ \t]+", kept)
    try:
        if dialect.has_quotes and '"' in kept:
            cells = _quoted(kept, Lines(StringIO()) if is_comment else lines, delimiter)
    except csv.Error:
        if not is_comment:
            raise ValueError(f"line {number}: a quote is not closed where its cell ends; see --quotes no") from None
    return Record(number, cells, is_comment, kept != line)


def is_plain(block: list[str], text: str, dialect: Dialect) -> bool:
    """Whether NumPy would split these lines, which `text` joins, as `next_record` does."""
    if any(mark in text for mark in ("#", "%", "//")) and any(COMMENT.match(each) or "# " in each for each in block):
        return False
    if dialect.delimiter and dialect.has_quotes and '"' in text:
        text = re.sub(_PLAIN_QUOTES.format(dialect.delimiter), "", text)
    has_odd_blanks = not dialect.delimiter and not text.isascii() and re.search(r"[^\S \t\n]", text)
    return not (has_odd_blanks or '"' in text or "\0" in text or not block[-1].strip())


def parse_block(block: list[str], width: int, numbers: Sequence[int], texts: Sequence[int] = (), **how: Any) -> Block:
    """By NumPy, which raises ValueError if a line does not fit."""
    if len(numbers) == width and not texts:
        return np.loadtxt(block, [("all", "f8", (width,))], comments=None, ndmin=1, **how)["all"][:, numbers], []
    if set(numbers) & set(texts):
        raise ValueError("NumPy reads a column in only one way")
    types = dict.fromkeys(range(width), "U1") | dict.fromkeys(numbers, "f8") | dict.fromkeys(texts, "O")
    read = np.loadtxt(block, [(str(at), each) for at, each in types.items()], comments=None, ndmin=1, **how)
    return np.column_stack([read[str(at)] for at in numbers]), [read[str(at)].tolist() for at in texts]
