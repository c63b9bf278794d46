"""A text's lines: in blocks for speed, or one at a time."""

from collections import deque
from typing import IO

LONGEST_LINE = 1 << 25
_BLOCK_CHARACTERS = 1 << 19


class Lines:
    """`number` is that of the last line taken, from 1."""

    def __init__(self, file: IO[str], number: int = 0) -> None:
        self._file = file
        self._waiting = deque[str]()
        self.number = number

    def _read(self) -> list[str]:
        text = self._file.read(_BLOCK_CHARACTERS)
        if not text:
            return []
        lines = (text + self._file.readline(LONGEST_LINE)).removesuffix("\n").split("\n")
        if len(lines[-1]) >= LONGEST_LINE:
            raise ValueError(
                f"line {self.number + len(lines)} is longer than {LONGEST_LINE:,} characters; see --format"
            )
        return lines

    def block(self) -> list[str]:
        """Empty at the end."""
        lines = list(self._waiting) or self._read()
        self._waiting.clear()
        self.number += len(lines)
        return lines

    def put_back(self, lines: list[str]) -> None:
        self._waiting.extendleft(reversed(lines))
        self.number -= len(lines)

    def skip_to(self, number: int) -> None:
        while self.number + 1 < number and self.take() is not None:
            pass

    def take(self) -> str | None:
        if not self._waiting:
            self._waiting.extend(self._read())
        if not self._waiting:
            return None
        self.number += 1
        return self._waiting.popleft()
