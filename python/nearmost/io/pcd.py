"""PCD. pypcd4 reads the header; it would take a body that is cut short for a smaller cloud, so NumPy reads that."""

import codecs
import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .faults import Refusal, damaged
from .records import row_blocks
from .table import CUT_SHORT, MOST_COLUMNS, Rows, Table, check_fits, named_table

_HEADER_BYTES = 1 << 20
_LENGTHS = struct.Struct("<II")  # compressed, and not
_MOST_LZF_GROWTH = 88  # three bytes can repeat 264
_PADDING_BYTES = 4096  # PCL fills its last page with zeros


def _header(file: IO[bytes]) -> tuple[Any, list[str]]:
    lines: list[str] = []
    while not lines or not lines[-1].upper().startswith("DATA"):
        line = file.readline(_HEADER_BYTES)
        if not line or file.tell() > _HEADER_BYTES:
            raise ValueError("it has no DATA line")
        lines.append(" ".join(line.removeprefix(codecs.BOM_UTF8).decode("latin-1").split()))
    names = next((line.split()[1:] for line in lines if line.upper().startswith("FIELDS ")), [])
    # COUNT may be left out.
    header = require("pypcd4", "reading PCD").MetaData.parse_header([f"COUNT{' 1' * len(names)}", *lines])
    if not len(names) == len(header.size) == len(header.type) == len(header.count):
        raise ValueError("FIELDS, SIZE, TYPE and COUNT differ in length")
    if header.points != header.width * header.height:
        raise ValueError(f"POINTS is {header.points}, but WIDTH is {header.width} and HEIGHT {header.height}")
    if sum(header.count) > MOST_COLUMNS:
        raise ValueError(f"a point has more than {MOST_COLUMNS:,} values")
    return header, [f"_{at}" if name == "_" else name for at, name in enumerate(names)]


def _from_text(file: IO[bytes], dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    rows = Rows()
    for block in filter(None, row_blocks(file)):
        try:
            rows.add(np.loadtxt(block, dtype, comments=None, ndmin=1))
        except ValueError:
            for number, row in enumerate(block, rows.count):
                try:
                    np.loadtxt([row], dtype, comments=None)
                except ValueError:
                    raise Refusal(f"row {number} does not fit the header's fields: {row[:60]!r}") from None
            raise
    if rows.count != count:
        raise Refusal(f"the header counts {count:,} points, but the file holds {rows.count:,}")
    return rows.finish(dtype)


def _from_binary(body: NDArray[np.uint8], dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    size = count * dtype.itemsize
    if size > len(body):
        raise Refusal(CUT_SHORT)
    if len(body) - size > _PADDING_BYTES or body[size:].tobytes().strip(b"\0\r\n"):
        raise Refusal(f"the header counts {count:,} points, but the file holds more")
    return body[:size].view(dtype)


def _from_compressed(body: NDArray[np.uint8], dtype: np.dtype[Any], count: int) -> dict[str, NDArray[Any]]:
    packed, size = _LENGTHS.unpack(body[: _LENGTHS.size].tobytes())
    if size != count * dtype.itemsize:
        raise Refusal(f"the header counts {count:,} points, but the file holds {size // dtype.itemsize:,}")
    if packed > len(body) - _LENGTHS.size or size > packed * _MOST_LZF_GROWTH:
        raise Refusal(CUT_SHORT)
    check_fits(packed + size)
    data = require("lzf", "reading PCD").decompress(body[_LENGTHS.size :][:packed].tobytes(), size) if size else b""
    if data is None or len(data) != size:
        raise ValueError("its compressed data is damaged")
    # One field after another, each for all of the points.
    return {name: np.frombuffer(data, part, count, count * at) for name, (part, at, *_) in (dtype.fields or {}).items()}


def read_pcd(path: Path) -> Table:
    fields: Any
    with damaged("PCD"), path.open("rb") as file:
        header, names = _header(file)
        parts = zip(names, header.type, header.size, header.count, strict=True)
        dtype = np.dtype(
            [(name, f"<{kind.lower()}{size}", (count,) * (count > 1)) for name, kind, size, count in parts]
        )
        if header.data.value == "ascii":
            fields = _from_text(file, dtype, header.points)
        else:
            read = _from_binary if header.data.value == "binary" else _from_compressed
            fields = read(np.memmap(path, np.uint8, "r")[file.tell() :], dtype, header.points)
    return named_table(names, fields.__getitem__)
