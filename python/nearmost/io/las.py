"""LAS and LAZ, through laspy. x, y and z are scaled and offset in float64."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._extras import require
from .faults import Refusal, damaged
from .las_header import EXTRA_BYTES, LASZIP, SIZES, Mended, Records, find_records, stated_system
from .streams import Stream
from .table import AGAIN, CUT_SHORT, Default, Loaded, Rows, Table, side_by_side

_BLOCK_BYTES = 4 << 20
_VARIABLE_CHUNKS = 0xFFFFFFFF
_UNCHUNKED = b"\1\0"  # LASzip's first compressor
_HEAD_BYTES = 1 << 16
_POINTS = struct.Struct("<104xBHI")  # their format, the size of one, and their number in the field of LAS 1.0 to 1.3
_COMPRESSED = 0x80


def _number(file: IO[bytes], position: int, code: str) -> int:
    file.seek(position)
    return int(struct.unpack(code, file.read(struct.calcsize(code)))[0])


def _miscounted(header: Any, held: str) -> Refusal:
    return Refusal(
        f"the header counts {header.point_count:,} points, but the file holds {held}; mend the count, or {AGAIN}"
    )


def _check_chunks(file: IO[bytes], header: Any, record: bytes, size: int) -> None:
    """lazrs allocates its table of chunks as claimed, and aborts the process if it cannot."""
    layout = require("lazrs", "reading LAZ").LazVlr(record)
    if layout.item_size() != header.point_format.size:
        raise Refusal(f"the header and the compressed data differ on the size of a point; {AGAIN}")
    if record.startswith(_UNCHUNKED):
        return
    table = _number(file, header.offset_to_point_data, "<q")
    table = _number(file, size - 8, "<q") if table == -1 else table
    if not header.offset_to_point_data < table <= size - 8:
        raise Refusal(CUT_SHORT)
    chunks = _number(file, table + 4, "<I")
    if chunks > size or header.point_count > chunks * layout.chunk_size():
        raise Refusal(CUT_SHORT)
    if layout.chunk_size() != _VARIABLE_CHUNKS and header.point_count <= (chunks - 2) * layout.chunk_size():
        raise _miscounted(header, "more")


def _check_points(header: Any, size: int) -> None:
    """They end at the file's end, or where it says that something else begins."""
    ends = [header.start_of_first_evlr if header.number_of_evlrs else 0, header.start_of_waveform_data_packet_record]
    start = header.offset_to_point_data
    held = [(end - start) // header.point_format.size for end in (size, *ends) if start <= end <= size]
    if header.point_count not in held:
        raise _miscounted(header, f"{min(held):,}")


def _open(file: IO[bytes], head: bytes, records: Records) -> Any:
    """With the names of the extra bytes, unless their record is faulty."""
    laspy = require("laspy", "reading LAS")
    needed = {key: data for key, data in records.items() if key == LASZIP}
    if (record := needed.get(LASZIP, b"")).startswith(_UNCHUNKED):
        # Its chunk size means nothing, but lazrs acts on it.
        needed[LASZIP] = record[:12] + struct.pack("<I", _VARIABLE_CHUNKS - 1) + record[16:]
    # The parallel reader allocates whole chunks, as large as the file claims.
    opened = partial(laspy.open, closefd=False, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)
    if EXTRA_BYTES in records:
        with suppress(Exception):
            reader = opened(Mended(file, head, needed | {EXTRA_BYTES: records[EXTRA_BYTES]}))
            reader.header.point_format.dtype()
            return reader
    return opened(Mended(file, head, needed))


def _load(
    path: Path, head: bytes, records: Records, names: Sequence[str], positions: Sequence[int], id_position: int | None
) -> Loaded:
    rows = Rows()
    ids: list[Any] = []
    block = np.empty((0, len(positions)))
    with damaged("LAS"), path.open("rb") as file, _open(file, head, records) as reader:
        for points in reader.chunk_iterator(_BLOCK_BYTES // reader.header.point_format.size):
            block = side_by_side([np.asarray(points[names[at]]) for at in positions])
            rows.add(block)
            ids += [] if id_position is None else np.asarray(points[names[id_position]]).tolist()
        if rows.count != reader.header.point_count:
            raise Refusal(CUT_SHORT)
    return rows.finish(block.dtype, block.shape[1]), None if id_position is None else ids


def read_las(stream: Stream) -> Table:
    head = stream.peek(_HEAD_BYTES)
    if not head.startswith(b"LASF") or len(head) < _POINTS.size:
        raise Refusal(f"not a readable LAS file: it has no LASF header; {AGAIN}")
    (header_size, start, record_count), (form, point_bytes, count) = SIZES.unpack_from(head), _POINTS.unpack_from(head)
    if max(header_size, record_count) > start:
        raise Refusal(CUT_SHORT)
    path = stream.on_disk(start + (0 if form & _COMPRESSED else count * point_bytes))
    size = path.stat().st_size
    with damaged("LAS"), path.open("rb") as file:
        records = find_records(file, head, size)
        header = _open(file, head, records).header
        if header.are_points_compressed:
            _check_chunks(file, header, records[LASZIP], size)
        else:
            _check_points(header, size)
    if not (np.isfinite([*header.scales, *header.offsets]).all() and header.scales.all()):
        raise Refusal(f"its scales and offsets are not all finite, or a scale is 0; {AGAIN}")
    # To laspy, X, Y and Z are the stored integers.
    names = [name.lower() if name in ("X", "Y", "Z") else name for name in header.point_format.dimension_names]
    load = partial(_load, path, head, records, names)
    return Table(len(names), load, Default.NONE, names, axes=range(3), system=stated_system(records))
