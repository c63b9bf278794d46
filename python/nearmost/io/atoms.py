"""Chemists' XYZ: a count, a comment, and a row for each atom. Extended XYZ puts columns and cell in the comment."""

import io
import re

import numpy as np

from .names import SPACE, has_axes
from .table import CUT_SHORT, Cell, Default, Request, Table
from .text import read_text
from .text.lines import Lines

_ENTRY = re.compile(r"""(\w+)\s*=\s*("(?:\\.|[^"\\])*"|'[^']*'|\{[^}]*\}|\[(?:\[[^]]*\]|[^][])*\]|\S+)""")
_EXTENDED = re.compile(r"(?i)\b(lattice\s*=\s*[\"'{\[]|properties\s*=\s*\"?\w+:)")
_ATOM = re.compile(r"\s*[A-Za-z]\S*(\s+[-+]?\.?\d\S*){3}.*")
_PROPERTY = re.compile(r"([^:]+):[SRIL]:(\d{1,6})(?::|$)")
_TRUTHS = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}


class _Structure(Lines):
    """The rows of so many atoms, after which the file must end."""

    def __init__(self, source: Lines, count: int) -> None:
        super().__init__(io.StringIO(), source.number)
        self._source, self._count, self._left = source, count, count

    def _read(self) -> list[str]:
        block = self._source.block()
        if self._left and not block:
            raise ValueError(f"line 1 counts {self._count} atoms, but {CUT_SHORT}")
        for number, line in enumerate(block, self._source.number - len(block) + 1):
            if not line.strip():
                continue
            if not self._left:
                cause = "begins another structure" if line.strip().isdecimal() else "is past the last atom"
                raise ValueError(
                    f"line 1 counts {self._count} atoms, so line {number} {cause}; "
                    f"keep one structure to a file, as with  head -n {number - 1}"
                )
            self._left -= 1
        return block


def holds_atoms(lines: Lines, is_xyz: bool) -> bool:
    """Scanners' XYZ may begin with a count too, but then come rows, or their header."""
    top = [line for _ in range(3) if (line := lines.take()) is not None]
    lines.put_back(top)
    if len(top) < 3 or not re.fullmatch(r"\s*[0-9]{1,18}\s*", top[0]):
        return False
    is_comment = is_xyz and len(top[1].split()) != len(top[2].split()) and not has_axes(top[1].split())
    return bool(_EXTENDED.search(top[1]) or (is_comment and _ATOM.fullmatch(top[2])))


def _words(value: str) -> list[str]:
    return re.findall(r"""[^\s,"'{}\[\]]+""", value)


def _cell(entries: dict[str, str]) -> Cell | None:
    """As ASE has it, every vector repeats unless `pbc` says otherwise."""
    if "lattice" not in entries:
        return None
    try:
        vectors = np.array(_words(entries["lattice"]), np.float64).reshape(3, 3)
        periodic = np.broadcast_to([_TRUTHS[word.lower()] for word in _words(entries.get("pbc", "T"))], 3)
    except (KeyError, ValueError):
        raise ValueError(
            'line 2 must give Lattice as 9 numbers in quotes, and pbc as in "T T F"; mend it, or give --skip-lines 2'
        ) from None
    return Cell(vectors, periodic.tolist())


def _names(properties: str, width: int) -> list[str]:
    found = [(name, int(count)) for name, count in _PROPERTY.findall(properties.strip("\"'"))]
    if sum(count for _, count in found) != width or ("pos", 3) not in found:
        raise ValueError(
            f"the Properties of line 2 must name the rows' {width} columns, with pos:R:3 among them; "
            "mend it, or give --skip-lines 2"
        )
    return [
        "xyz"[at] if name == "pos" else f"{name}_{at}" if count > 1 or name.lower() in SPACE else name
        for name, count in found
        for at in range(count)
    ]


def read_atoms(lines: Lines, request: Request) -> Table:
    count, comment = int(lines.take() or ""), lines.take() or ""
    entries = {key.lower(): value for key, value in _ENTRY.findall(comment)} if _EXTENDED.search(comment) else {}
    cell = _cell(entries)
    table = read_text(_Structure(lines, count), request._replace(header=False, delimiter=" "), Default.FIRST_THREE)
    table.cell = cell
    if "properties" in entries:
        table.names = _names(entries["properties"], table.width)
    return table
