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


def _check_counts(head: bytes, size: int) -> None:
    """plyfile allocates what the header claims, so a false claim must be caught first."""
    for name, count in re.findall(rb"element[ \t]+(\S+)[ \t]+(\d+)", head.partition(b"end_header")[0]):
        if int(count) > size:
            raise ValueError(f"the header promises {int(count)} rows of {name.decode()}, more than the file holds")


def read_ply(path: Path) -> NDArray[Any]:
    plyfile = require("plyfile", "reading PLY")
    with path.open("rb") as file:
        head = file.read(_HEADER_BYTES)
        _check_counts(head, path.stat().st_size)
        file.seek(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
        is_text = re.search(rb"format\s+ascii", head.partition(b"end_header")[0])
        # plyfile would wrap a text file itself, and hide what it had left unread.
        stream: IO[Any] = io.TextIOWrapper(file, "latin-1") if is_text else file
        try:
            data = plyfile.PlyData.read(stream)
        except (plyfile.PlyParseError, ValueError, OverflowError) as error:
            raise ValueError(f"not a readable PLY file: {error}") from None
        if is_text and stream.read().strip(" \t\n\0\x1a"):
            raise ValueError("the PLY file holds more data than its header counts")
    if "vertex" not in data:
        raise ValueError("the PLY file has no vertex element")
    return coordinate_fields(data["vertex"].data)
