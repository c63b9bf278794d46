"""The registry of readers. A reader raises ValueError with the cause, and leaves naming the file to its caller."""

import codecs
import io
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .atoms import holds_atoms, read_atoms
from .hdf5 import read_hdf5
from .las import read_las
from .npy import read_npy
from .npz import read_npz
from .parquet import read_parquet
from .pcd import read_pcd
from .ply import read_ply
from .raw import read_counted, read_raw
from .streams import Stream
from .table import AGAIN, Default, Request, Table
from .text import read_text
from .text.lines import Lines
from .variables import read_netcdf
from .vecs import read_vecs
from .words import holds_words, read_words
from .xlsx import read_xlsx

_ALONE: dict[str, Callable[[Stream], Table]] = {
    "npy": read_npy,
    "ply": read_ply,
    "pcd": read_pcd,
    "las": read_las,
    "laz": read_las,
    "parquet": read_parquet,
    "fvecs": partial(read_vecs, dtype="<f4"),
    "bvecs": partial(read_vecs, dtype="u1"),
    "ivecs": partial(read_vecs, dtype="<i4"),
    "fbin": partial(read_counted, dtype="<f4"),
    "u8bin": partial(read_counted, dtype="u1"),
    "i8bin": partial(read_counted, dtype="i1"),
    "ibin": partial(read_counted, dtype="<i4"),
}
_ARCHIVES: dict[str, Callable[[Path, Request, ExitStack], Table]] = {
    "npz": read_npz,
    "hdf5": read_hdf5,
    "netcdf": read_netcdf,
    "xlsx": read_xlsx,
}
_TEXTS = {"text": Default.NUMBERS, "xyz": Default.FIRST_THREE, "words": Default.NUMBERS}
FORMATS = [*_TEXTS, *_ARCHIVES, *_ALONE]

_ENDINGS = (
    {name: name for name in FORMATS}
    | dict.fromkeys(("csv", "tsv", "tab", "txt", "asc"), "text")
    | dict.fromkeys(("pts", "xyzn", "xyzrgb", "extxyz"), "xyz")
    | {"h5": "hdf5", "pq": "parquet", "geoparquet": "parquet", "xlsm": "xlsx"}
)
_VAGUE_ENDINGS = ("", "dat", "data", "vec")
_SIGNATURES = {
    b"\x93NUMPY": "npy",
    b"PK\x03\x04": "npz",
    b"\x89HDF\r\n": "hdf5",
    b"CDF\x01": "netcdf",
    b"CDF\x02": "netcdf",
    b"CDF\x05": "netcdf",
    b"PAR1\x15": "parquet",
    b"LASF": "las",
    b"ply\n": "ply",
    b"ply\r": "ply",
    b"# .PCD": "pcd",
    b"VERSION 0.": "pcd",
    b"VERSION .": "pcd",
}
_MOST_USER_BLOCK_BYTES = 16 << 20  # which HDF5 allows before its header
_CURES = {
    b"\xd0\xcf\x11\xe0": "it is an old or a locked Excel workbook; save it as .xlsx with no password, or as CSV",
    b"BZh91AY": "it is packed with bzip2; pipe it in, as in  bzcat FILE | nearmost knn -",
    b"\xfd7zXZ\0": "it is packed with xz; pipe it in, as in  xzcat FILE | nearmost knn -",
    b"\x28\xb5\x2f\xfd": "it is packed with zstd; pipe it in, as in  zstdcat FILE | nearmost knn -",
}
_BYTE_ORDER_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}


def _format(request: Request, stream: Stream) -> str:
    """By the name's ending, else as the user says, else by the first bytes."""
    name = request.path.name.lower()
    ending = Path(name.removesuffix(".gz")).suffix[1:]
    known = _ENDINGS.get(ending) or ("raw" if request.raw else request.format)
    # Bare numbers may begin as gzip does.
    if name.endswith(".gz") or known is None or known in _TEXTS:
        stream.unzip()
    if not stream.head:
        raise ValueError("the file is empty; check the step that made it")
    for start, cure in _CURES.items():
        if stream.head.startswith(start) and known in (None, "xlsx", *_TEXTS):
            raise ValueError(cure)
    if known in ("npz", "xlsx") and not stream.head.startswith(b"PK"):
        raise ValueError(f"not a readable .{known} file: it is not a zip; give it its true ending, or save it again")
    if known == "hdf5" and name.endswith(".gz") and b"\x89HDF" not in stream.peek(_MOST_USER_BLOCK_BYTES):
        raise ValueError(f"not a readable HDF5 file: it has no HDF5 header; {AGAIN}")
    known = "words" if known == "text" and request.format == "words" else known
    known = known or next((each for start, each in _SIGNATURES.items() if stream.head.startswith(start)), None)
    if known is None and ending not in _VAGUE_ENDINGS:
        raise ValueError(f"unknown format; give --raw TYPE WIDTH, or --format with one of {', '.join(FORMATS)}")
    return known or "text"


def _read_text(name: str, stream: Stream, request: Request) -> Table:
    marked = next((name for name, marks in _BYTE_ORDER_MARKS.items() if stream.head.startswith(marks)), None)
    try:
        # Bytes that are not UTF-8 do no harm in a column that is not used.
        lines = Lines(io.TextIOWrapper(stream.file, marked or request.encoding or "utf-8", "surrogateescape"))
    except LookupError:
        raise ValueError(f"no text encoding is named {request.encoding}; give one such as utf-8 or cp1252") from None
    lines.skip_to(request.skip_lines + 1)
    if name != "words" and not (request.skip_lines or request.header) and holds_atoms(lines, name == "xyz"):
        return read_atoms(lines, request)
    is_table = (
        name == "xyz" or request.format == "text" or request.header or request.delimiter or request.decimal == ","
    )
    if name == "words" or (not is_table and holds_words(lines)):
        return read_words(lines, request)
    return read_text(lines, request, _TEXTS[name])


def _read(name: str, stream: Stream, request: Request, stack: ExitStack) -> Table:
    if name in _TEXTS:
        return _read_text(name, stream, request)
    if name in _ARCHIVES:
        return _ARCHIVES[name](stream.on_disk(), request, stack)
    return read_raw(stream, *request.raw or ()) if name == "raw" else _ALONE[name](stream)


def open_table(request: Request, stack: ExitStack) -> Table:
    """The table may be loaded once, while the stack is open."""
    stream = Stream(request.path, stack)
    name = _format(request, stream)
    table = _read(name, stream, request, stack)
    table.system = None if request.ignore_crs else table.system
    is_idle = {
        "array": request.array is not None and name not in _ARCHIVES,
        "header": request.header is not None and name not in (*_TEXTS, "xlsx"),
        "skip-lines": request.skip_lines > 0 and name not in (*_TEXTS, "xlsx"),
    }
    table.notes += [f"warning: {request.flag(flag)} has no effect on {name} input" for flag in is_idle if is_idle[flag]]
    return table
