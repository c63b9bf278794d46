"""PLY, text or binary, through plyfile: the properties of the vertices."""

import codecs
import io
import re
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .faults import Refusal, damaged
from .records import row_blocks
from .table import Rows, Table, array_table

_HEADER_BYTES = 1 << 20
_END = re.compile(rb"(?<=[\r\n])end_header")
_ELEMENT = re.compile(r"element\s+(\S+)\s+\+?(\d+)")
_COARSE = 1 << 17  # float32 steps by more than 0.01 from here


def _vertices(stream: IO[Any]) -> NDArray[Any]:
    data = require("plyfile", "reading PLY").PlyData.read(stream)
    if "vertex" not in data:
        raise Refusal("the PLY file has no vertex element")
    vertices: NDArray[Any] = data["vertex"].data
    return vertices


def _parse(header: list[str], rows: list[str], first: int) -> NDArray[Any]:
    """Some rows, as a file with only vertices. plyfile takes seconds over the lists in the other elements of a scan."""
    kept, is_kept = [], True
    for line in header:
        if element := _ELEMENT.fullmatch(line):
            is_kept, line = element[1] == "vertex", f"element vertex {len(rows)}"
        kept += [line] * is_kept
    try:
        return _vertices(io.StringIO("\n".join([*kept, "end_header", *rows, ""])))
    except require("plyfile", "reading PLY").PlyElementParseError as error:
        raise ValueError(f"vertex row {first + (error.row or 0)}: {error.message}") from None


def _from_text(header: list[str], counts: list[tuple[str, int]], file: IO[bytes]) -> NDArray[Any]:
    whole = _parse(header, [], 0).dtype
    names = [name for name in whole.names or () if not whole[name].hasobject]
    dtype = np.dtype([(name, whole[name]) for name in names])
    at = [name for name, _ in counts].index("vertex")
    start, seen, vertices = sum(count for _, count in counts[:at]), 0, Rows()
    for block in row_blocks(file):
        rows = block[max(0, start - seen) : max(0, start + counts[at][1] - seen)]
        seen += len(block)
        parsed = None
        if rows and not whole.hasobject:
            with suppress(ValueError):  # NumPy is twenty times as fast; plyfile explains what it refuses
                parsed = np.loadtxt(rows, dtype, comments=None, ndmin=1)
        if parsed is None or len(parsed) != len(rows):
            parsed = _parse(header, rows, vertices.count)[names].astype(dtype)
        vertices.add(parsed)
    if seen != (promised := sum(count for _, count in counts)):
        raise Refusal(f"the header counts {promised} rows, but the file holds {seen}")
    return vertices.finish(dtype)


def _check_claims(header: list[str], size: int) -> None:
    """plyfile allocates what the header claims. Each property takes a byte at the least."""
    element, least = None, 0
    for line in header:
        element = _ELEMENT.fullmatch(line) or element
        if element and line.startswith("property"):
            least += int(element[2])
        if element and max(least, int(element[2])) > size:
            raise Refusal(f"the header promises {element[2]} rows of {element[1]}, more than the file holds")
        if line.startswith("element") and not _ELEMENT.fullmatch(line):
            raise ValueError(f"expected a name and a count in {line!r}")


def read_ply(path: Path) -> Table:
    with damaged("PLY"), path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        end = _END.search(head)
        if not end:
            raise ValueError("it has no end_header line")
        header = [line.decode("latin-1").strip() for line in head[start : end.start()].splitlines()]
        _check_claims(header, path.stat().st_size)
        is_text = any(line.split()[:2] == ["format", "ascii"] for line in header)
        file.seek(end.end() if is_text else start)
        counts = [(each[1], int(each[2])) for each in map(_ELEMENT.fullmatch, header) if each]
        vertices = _from_text(header, counts, file) if is_text else _vertices(file)
    table = array_table(vertices)
    axes = [vertices[name][:1] for name in table.names or () if name.lower() in ("x", "y", "z")]
    if is_text and any(axis.dtype == np.float32 and (abs(axis) > _COARSE).any() for axis in axes):
        table.notes.append("warning: its header says float, which rounds coordinates this large; double keeps them")
    return table
