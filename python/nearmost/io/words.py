"""Word vectors as text, from word2vec, fastText or GloVe. A word may be anything: a quote, a #, or a number."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .doubts import Doubts
from .table import Default, Kind, Loaded, Request, Rows, Table
from .text.cells import COMMENT
from .text.lines import Lines
from .text.numbers import is_number

_COUNTS = re.compile(r"([0-9]{1,18}) ([0-9]{1,7}) ?")
_ROW = re.compile(r"([^ \t]+)((?: -?[0-9][0-9.eE+-]*){2,}) ?")
_SURE_WIDTH = 16
_SAMPLE_LINES = 50


def holds_words(lines: Lines) -> bool:
    """A word and its numbers to a line: under word2vec's two counts, or with many numbers, or a quote for a word."""
    sample = lines.block()
    lines.put_back(sample)
    first, *rest = map(_ROW.fullmatch, sample[:_SAMPLE_LINES] or [""])
    if not first:
        counts = _COUNTS.fullmatch(sample[0]) if rest else None
        return bool(counts and rest[0] and rest[0][2].count(" ") == int(counts[2]))
    if not all(row and row[2].count(" ") == first[2].count(" ") for row in rest) or "." not in first[2]:
        return False
    words = [row[1] for row in (first, *rest) if row and not is_number(row[1]) and not re.fullmatch('".*"', row[1])]
    is_sure = first[2].count(" ") >= _SURE_WIDTH or any(word.count('"') % 2 for word in words)
    return is_sure and 2 * len(words) > 1 + len(rest)


def _numbers(rows: list[tuple[int, str, str]], width: int, request: Request) -> NDArray[np.float64]:
    try:
        values = np.loadtxt([text or "?" for _, _, text in rows], comments=None, ndmin=2)
        if values.shape == (len(rows), width) and (request.allows_missing or np.isfinite(values).all()):
            return values
    except ValueError:
        pass
    if len(rows) > 1:
        return np.vstack([_numbers([row], width, request) for row in rows])
    raise ValueError(
        f"line {rows[0][0]} is not a word and {width} finite numbers; mend or remove it, or see --format text"
    )


def _split(line: str, width: int) -> tuple[str, str]:
    """Some of GloVe's words hold spaces. A number after the first space is one too many, not part of a word."""
    word, _, numbers = line.partition(" ")
    while numbers.count(" ") >= width and not is_number(part := numbers.partition(" ")[0]):
        word, numbers = f"{word} {part}", numbers[len(part) + 1 :]
    return word, numbers


def read_words(lines: Lines, request: Request) -> Table:
    first = lines.take() or ""
    counts = _COUNTS.fullmatch(first)
    lines.put_back([] if counts else [first])
    width, notes = int(counts[2]) if counts else first.rstrip().count(" "), ["word vectors"]

    def load(positions: Sequence[int], id_position: int | None) -> Loaded:
        if 0 in positions or id_position:
            raise ValueError(f"column 0 holds the words, and columns 1-{width} their vectors")
        vectors, words, doubts = Rows(), list[str](), Doubts(request)
        while block := lines.block():
            rows = []
            for number, line in enumerate(map(str.rstrip, block), lines.number - len(block) + 1):
                if request.comments is not False and COMMENT.match(line) and line.count(" ") < width:
                    doubts.add("comments", number, "passed over as a comment")
                elif line:
                    rows.append((number, *_split(line, width)))
            if rows:
                vectors.add(_numbers(rows, width, request)[:, np.subtract(positions, 1)])
            words += [] if id_position is None else [word for _, word, _ in rows]
        if counts and vectors.count != int(counts[1]):
            doubts.add(None, None, f"its first line counts {int(counts[1]):,} words, but it holds {vectors.count:,}")
        notes.extend(doubts.warnings())
        # word2vec cuts long words in the middle of a character.
        ids = [word.encode(errors="surrogateescape").decode(errors="backslashreplace") for word in words]
        return vectors.finish(np.float64, len(positions)), None if id_position is None else ids

    kinds = [Kind.TEXT] + [Kind.NUMBER] * width
    return Table(1 + width, load, Default.NUMBERS, None, kinds, np.empty((0, 1 + width)), notes)
