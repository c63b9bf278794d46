"""PLY, text or binary, through plyfile: the x, y and z of the vertices."""

import codecs
import io
import re
from pathlib import Path
from typing import IO, Any

from numpy.typing import NDArray

from .._extras import require
from .fields import coordinate_fields

_HEADER_BYTES = 1 << 20
_END = re.compile(rb"(?<=[\r\n])end_header")
_ELEMENT = re.compile(r"element\s+(\S+)\s+(\d+)")


def _vertex_text(header: list[str], body: bytes) -> IO[str]:
    """The same file with only its vertices. plyfile takes seconds over the lists in the other elements of a scan."""
    rows = [row for row in body.splitlines() if row.strip(b" \t\0\x1a")]
    kept_header, kept_rows = [], []
    first, is_kept = 0, True
    for line in header:
        if element := _ELEMENT.fullmatch(line):
            is_kept, count = element[1] == "vertex", int(element[2])
            kept_rows += rows[first : first + count] if is_kept else []
            first += count
        kept_header += [line] * is_kept
    if first != len(rows):
        raise ValueError(f"the header counts {first} rows, but the file holds {len(rows)}")
    return io.StringIO("\n".join([*kept_header, "end_header", b"\n".join(kept_rows).decode("latin-1")]))


def read_ply(path: Path) -> NDArray[Any]:
    plyfile = require("plyfile", "reading PLY")
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        end = _END.search(head)
        if not end:
            raise ValueError("not a readable PLY file: it has no end_header line")
        header = [line.strip().decode("latin-1") for line in head[start : end.start()].splitlines()]
        # plyfile allocates what the header claims, so a false claim must be caught first.
        for element in filter(None, map(_ELEMENT.fullmatch, header)):
            if int(element[2]) > path.stat().st_size:
                raise ValueError(f"the header promises {element[2]} rows of {element[1]}, more than the file holds")
        is_text = any(line.split()[:2] == ["format", "ascii"] for line in header)
        file.seek(end.end() if is_text else start)
        stream = _vertex_text(header, file.read()) if is_text else file
        try:
            data = plyfile.PlyData.read(stream)
        except (plyfile.PlyParseError, ValueError, OverflowError) as error:
            raise ValueError(f"not a readable PLY file: {error}") from None
    if "vertex" not in data:
        raise ValueError("the PLY file has no vertex element")
    return coordinate_fields(data["vertex"].data)
