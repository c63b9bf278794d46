"""The lines of a point cloud's text, a block at a time."""

import io
from collections.abc import Iterator
from typing import IO

from .text.lines import Lines


def row_blocks(file: IO[bytes]) -> Iterator[list[str]]:
    """The rest of the file, without its blank lines."""
    lines = Lines(io.TextIOWrapper(file, "latin-1"))
    while block := lines.block():
        yield [row for row in block if row.strip(" \t\0\x1a")]
