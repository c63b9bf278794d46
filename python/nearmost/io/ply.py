"""PLY, text or binary, through plyfile: the x, y and z of the vertices."""

import codecs
import re
from pathlib import Path
from typing import Any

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
        try:
            data = plyfile.PlyData.read(file)
        except (plyfile.PlyParseError, ValueError, OverflowError) as error:
            raise ValueError(f"not a readable PLY file: {error}") from None
    if "vertex" not in data:
        raise ValueError("the PLY file has no vertex element")
    return coordinate_fields(data["vertex"].data)
