"""PCD, of versions 0.5 to 0.7: text, binary or compressed."""

import codecs
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from .._extras import require
from .faults import damaged
from .records import HEADER_BYTES, Field, binary_table, record_type, row_blocks, text_table
from .streams import Stream
from .table import AGAIN, CUT_SHORT, MOST_COLUMNS, Table, check_fits

_LENGTHS = struct.Struct("<II")  # compressed, and not
_MOST_LZF_GROWTH = 88  # three bytes can repeat 264
_PADDING_BYTES = 4096  # PCL fills its last page with zeros
_TYPES = {"f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"}
_MOST_FIELD_BYTES = 64

_Header = dict[str, list[str]]


def _header(head: bytes) -> tuple[_Header, int]:
    """And its length."""
    header: _Header = {}
    size = 0
    for line in head.splitlines(keepends=True):
        size += len(line)
        key, *words = line.removeprefix(codecs.BOM_UTF8).decode("latin-1").split() or [""]
        header[key.upper()] = words
        if key.upper() == "DATA":
            return header, size
    raise ValueError(f"not a readable PCD file: it has no DATA line; {AGAIN}")


def _counts(header: _Header, key: str, default: list[int]) -> list[int]:
    words = header.get(key)
    if words and not (len(words) == len(default) and all(word.isdecimal() and len(word) < 19 for word in words)):
        raise ValueError(
            f"its {key} line should hold {len(default)} whole numbers, not {' '.join(words)[:60]!r}; mend it"
        )
    return list(map(int, words)) if words else default


def _fields(header: _Header) -> list[Field]:
    """The earliest version has COLUMNS for FIELDS, and every one is a float."""
    names = header.get("FIELDS") or header.get("COLUMNS") or []
    sizes, counts = _counts(header, "SIZE", [4] * len(names)), _counts(header, "COUNT", [1] * len(names))
    kinds = header.get("TYPE") or ["F"] * len(names)
    if not names or len(kinds) != len(names):
        raise ValueError("its FIELDS and TYPE lines should each hold a word for every field; mend them")
    if not 0 < sum(counts) <= MOST_COLUMNS or not all(0 < size <= _MOST_FIELD_BYTES for size in sizes):
        raise ValueError(
            f"a point may have 1 to {MOST_COLUMNS:,} values of 1 to {_MOST_FIELD_BYTES} bytes; mend COUNT and SIZE"
        )
    codes = [f"{kind.lower()}{size}" for kind, size in zip(kinds, sizes, strict=True)]
    types = [np.dtype(f"<{code}" if code in _TYPES else f"V{size}") for code, size in zip(codes, sizes, strict=True)]
    return [Field(*parts) for parts in zip(names, types, counts, strict=True) if parts[2]]


def _miscounted(count: int, held: str) -> ValueError:
    return ValueError(f"the header counts {count:,} points, but the file holds {held}; mend POINTS, or {AGAIN}")


def _text_rows(file: IO[bytes], count: int) -> Iterator[list[str]]:
    seen = 0
    for block in row_blocks(file):
        seen += len(block)
        yield block
    if seen != count:
        raise _miscounted(count, f"{seen:,}")


def _from_binary(stream: Stream, start: int, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    end = start + count * dtype.itemsize
    data = np.memmap(stream.on_disk(end, end + _PADDING_BYTES + 1), np.uint8, "r")
    if len(data) - end > _PADDING_BYTES or data[end:].tobytes().strip(b"\0\r\n"):
        raise _miscounted(count, "more")
    return data[start:end].view(dtype)


def _from_compressed(stream: Stream, start: int, dtype: np.dtype[Any], count: int) -> dict[str, NDArray[Any]]:
    lengths = stream.peek(start + _LENGTHS.size)[start:]
    if len(lengths) < _LENGTHS.size:
        raise ValueError(CUT_SHORT)
    packed, size = _LENGTHS.unpack(lengths)
    if size != count * dtype.itemsize:
        raise _miscounted(count, f"{size // dtype.itemsize:,}")
    if size > packed * _MOST_LZF_GROWTH:
        raise ValueError(CUT_SHORT)
    start += _LENGTHS.size
    body = np.memmap(stream.on_disk(start + packed, start + packed), np.uint8, "r")[start:][:packed]
    check_fits(packed + size)
    with damaged("PCD"):
        data = require("lzf", "reading compressed PCD").decompress(body.tobytes(), size) if size else b""
        if data is None or len(data) != size:
            raise ValueError
    # One field after another, each for all of the points.
    return {name: np.frombuffer(data, part, count, count * at) for name, (part, at, *_) in (dtype.fields or {}).items()}


def read_pcd(stream: Stream) -> Table:
    header, start = _header(stream.peek(HEADER_BYTES))
    fields, encoding = _fields(header), " ".join(header["DATA"]).lower()
    [count] = _counts(header, "POINTS", [0])
    if not header.get("POINTS"):
        count = _counts(header, "WIDTH", [0])[0] * _counts(header, "HEIGHT", [1])[0]
    if encoding == "ascii":
        stream.file.read(start)
        return text_table(fields, _text_rows(stream.file, count), [])
    if encoding not in ("binary", "binary_compressed"):
        raise ValueError(f"its DATA is {encoding[:40]!r}; save it as ascii, binary or binary_compressed")
    read = _from_binary if encoding == "binary" else _from_compressed
    return binary_table(fields, read(stream, start, record_type(fields), count))
