"""The records of a LAS header: the CRS that they state, and a header without those that the points do not need."""

import io
import struct
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from .table import System

SIZES = struct.Struct("<94xHII")  # of the header; where the points start; how many records lie between
LASZIP = (b"laszip encoded", 22204)
EXTRA_BYTES = (b"LASF_Spec", 4)
_RECORD = struct.Struct("<2x16sHH32x")  # whose it is, its number and its length
_LATE_RECORD = struct.Struct("<2x16sHQ32x")
_LATE_RECORDS = struct.Struct("<235xQI")  # in LAS 1.4: where they start, and how many there are
_MOST_RECORDS = 1 << 16
_WKT, _GEO_KEYS, _GEO_NUMBERS = ((b"LASF_Projection", number) for number in (2112, 34735, 34736))
_WANTED = {LASZIP, EXTRA_BYTES, _WKT, _GEO_KEYS, _GEO_NUMBERS}
_NAMES_AND_DATE = slice(26, 94)
# GeoTIFF's keys, and their values.
_MODEL, _GEOGRAPHIC, _PROJECTED, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 4096, 4099
_IN_DEGREES = 2
_EPSG_CODES = range(1024, 32767)
_METRES = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_TEXT_RECORD = 34737

Records = dict[tuple[bytes, int], bytes]


def _walk(
    file: IO[bytes], form: struct.Struct, at: int, count: int, end: int
) -> Iterator[tuple[tuple[bytes, int], bytes]]:
    for _ in range(min(count, _MOST_RECORDS)):
        if at + form.size > end:
            return
        file.seek(at)
        owner, number, length = form.unpack(file.read(form.size))
        at += form.size + length
        if (key := (owner.partition(b"\0")[0], number)) in _WANTED and at <= end and length < 1 << 16:
            yield key, file.read(length)


def find_records(file: IO[bytes], head: bytes, size: int) -> Records:
    """As far as they can be followed."""
    header_size, start, count = SIZES.unpack_from(head)
    found = dict(_walk(file, _RECORD, header_size, count, start))
    if header_size >= _LATE_RECORDS.size:
        start, count = _LATE_RECORDS.unpack_from(head)
        found = dict(_walk(file, _LATE_RECORD, start, count, size)) | found
    return found


def stated_system(records: Records) -> System | None:
    if wkt := records.get(_WKT, b"").partition(b"\0")[0].decode(errors="replace").strip(" '\"\n"):
        return System(wkt)
    directory = records.get(_GEO_KEYS, b"")
    entries = np.frombuffer(directory[: len(directory) // 8 * 8], "<u2").reshape(-1, 4)[1:].tolist()
    keys = {key: value for key, place, _, value in entries if key and place != _TEXT_RECORD}
    is_geographic = keys.get(_MODEL, _IN_DEGREES) == _IN_DEGREES and keys.get(_PROJECTED) not in _EPSG_CODES
    code = keys.get(_GEOGRAPHIC if is_geographic else _PROJECTED)
    if code in _EPSG_CODES or keys.get(_MODEL) == _IN_DEGREES:
        text = f"EPSG:{code if code in _EPSG_CODES else 4326}"
    elif _PROJECTED in keys:
        text = f"user-defined {keys} {records.get(_GEO_NUMBERS, b'').hex()}"  # good only for comparing with another
    else:
        return None
    heights = f"EPSG:{keys[_VERTICAL]}" if keys.get(_VERTICAL) in _EPSG_CODES else None
    return System(text, heights, _METRES.get(keys.get(_VERTICAL_UNIT, 0)))


class Mended(io.RawIOBase):
    """The file, as if its header had only these records, and no names or date. The points stay where they are."""

    def __init__(self, file: IO[bytes], head: bytes, records: Records) -> None:
        header_size = SIZES.unpack_from(head)[0]
        self._file, self._head = file, bytearray(head[:header_size])
        self._head[_NAMES_AND_DATE] = bytes(_NAMES_AND_DATE.stop - _NAMES_AND_DATE.start)
        struct.pack_into("<I", self._head, SIZES.size - 4, len(records))
        self._head += b"".join(_RECORD.pack(*key, len(data)) + data for key, data in records.items())
        file.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        patch = self._head[self._file.tell() :][: len(buffer)]
        data = self._file.read(len(buffer))
        buffer[: len(data)] = patch + data[len(patch) :]
        return len(data)
