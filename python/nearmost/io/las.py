"""LAS and LAZ, through laspy. x, y and z are scaled and offset in float64."""

import struct
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._extras import require
from .faults import Refusal, damaged
from .table import CUT_SHORT, Default, Loaded, Rows, Table, side_by_side

_SIZES = struct.Struct("<94xHII")  # of the header; where the points start; how many records lie between
_LEAST_RECORD_BYTES = 54
_BLOCK_BYTES = 4 << 20
_VARIABLE_CHUNKS = 0xFFFFFFFF


def _number(file: IO[bytes], position: int, code: str) -> int:
    file.seek(position)
    return int(struct.unpack(code, file.read(struct.calcsize(code)))[0])


def _check_chunks(file: IO[bytes], header: Any, size: int) -> None:
    """lazrs allocates its table of chunks as claimed, and aborts the process if it cannot."""
    table = _number(file, header.offset_to_point_data, "<q")
    table = _number(file, size - 8, "<q") if table == -1 else table
    if not header.offset_to_point_data < table <= size - 8:
        raise Refusal(CUT_SHORT)
    chunks = _number(file, table + 4, "<I")
    layout = require("lazrs", "reading LAZ").LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
    if chunks > size or header.point_count > chunks * layout.chunk_size():
        raise Refusal(CUT_SHORT)
    if layout.item_size() != header.point_format.size:
        raise Refusal("the header and the compressed data differ on the size of a point")
    if layout.chunk_size() != _VARIABLE_CHUNKS and header.point_count <= (chunks - 2) * layout.chunk_size():
        raise Refusal(f"the header counts {header.point_count:,} points, but the file holds more")


def _check_points(header: Any, size: int) -> None:
    ends = [header.start_of_first_evlr if header.number_of_evlrs else 0, header.start_of_waveform_data_packet_record]
    held = (min(filter(None, [size, *ends])) - header.offset_to_point_data) // header.point_format.size
    if held != header.point_count:
        raise Refusal(f"the header counts {header.point_count:,} points, but the file holds {max(held, 0):,}")


def _open(path: Path) -> Any:
    laspy = require("laspy", "reading LAS")
    # The parallel reader allocates whole chunks, as large as the file claims.
    return laspy.open(path, read_evlrs=False, laz_backend=laspy.LazBackend.Lazrs)


def _load(path: Path, names: Sequence[str], positions: Sequence[int], id_position: int | None) -> Loaded:
    rows = Rows()
    ids: list[Any] = []
    block = np.empty((0, len(positions)))
    with damaged("LAS"), _open(path) as reader:
        for points in reader.chunk_iterator(_BLOCK_BYTES // reader.header.point_format.size):
            block = side_by_side([np.asarray(points[names[at]]) for at in positions])
            rows.add(block)
            ids += [] if id_position is None else np.asarray(points[names[id_position]]).tolist()
        if rows.count != reader.header.point_count:
            raise Refusal(CUT_SHORT)
    return rows.finish(block.dtype, block.shape[1]), None if id_position is None else ids


def read_las(path: Path) -> Table:
    size = path.stat().st_size
    with damaged("LAS"), path.open("rb") as file:
        head = file.read(_SIZES.size)
        if not head.startswith(b"LASF"):
            raise ValueError("it does not start with LASF")
        header_size, start, records = _SIZES.unpack(head)
        if not header_size + records * _LEAST_RECORD_BYTES <= start <= size:
            raise Refusal(CUT_SHORT)
        with _open(path) as reader:
            header = reader.header
        if header.are_points_compressed:
            _check_chunks(file, header, size)
        else:
            _check_points(header, size)
        if not (np.isfinite([*header.scales, *header.offsets]).all() and header.scales.all()):
            raise Refusal("its scales and offsets are not all finite, or a scale is 0")
        # To laspy, X, Y and Z are the stored integers.
        names = [name.lower() if name in ("X", "Y", "Z") else name for name in header.point_format.dimension_names]
    return Table(len(names), partial(_load, path, names), Default.NONE, names)
