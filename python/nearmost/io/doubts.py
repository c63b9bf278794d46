"""What a reader decided about lines that could have been read in another way: one warning for each kind."""

from collections import Counter

from .table import Request

_MOST_LISTED = 5
_ANSWERS = dict.fromkeys(("comments", "quotes", "header"), " yes or no")
_ANSWERS |= {"empty-rows": " skip or keep", "decimal": " point or comma"}


class Doubts:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._lines: dict[str, list[int]] = {}
        self._counts = Counter[str]()

    def add(self, flag: str | None, line: int | None, what: str) -> None:
        """There is no doubt if the user gave the `flag` that decides."""
        if flag is None or getattr(self._request, flag.replace("-", "_")) is None:
            what += f"; --{flag}{_ANSWERS.get(flag, '')} decides" if flag else ""
            self._counts[what] += 1
            lines = self._lines.setdefault(what, [])
            lines += [] if line is None or len(lines) == _MOST_LISTED else [line]

    def warnings(self) -> list[str]:
        found = []
        for what, lines in self._lines.items():
            more = self._counts[what] - len(lines)
            where = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}{f' and {more:,} more' * bool(more)}: "
            found.append(f"warning: {where * bool(lines)}{what}")
        return found
