"""The registry of readers. A reader raises ValueError with the cause, and leaves naming the file to its caller."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from .hdf5 import read_hdf5
from .las import read_las
from .npy import read_npy
from .npz import read_npz
from .parquet import read_parquet
from .pcd import read_pcd
from .ply import read_ply
from .raw import read_counted, read_raw
from .streams import Stream
from .table import Default, Request, Table
from .text import read_text
from .variables import read_netcdf
from .vecs import read_vecs

_ALONE: dict[str, Callable[[Path], Table]] = {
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
}
_TEXTS = {"text": Default.NUMBERS, "xyz": Default.FIRST_THREE}
FORMATS = [*_TEXTS, *_ARCHIVES, *_ALONE]

_ENDINGS = (
    {name: name for name in FORMATS}
    | dict.fromkeys(("csv", "tsv", "tab", "txt", "asc"), "text")
    | dict.fromkeys(("pts", "xyzn", "xyzrgb"), "xyz")
    | {"h5": "hdf5", "pq": "parquet"}
)
_VAGUE_ENDINGS = ("", "dat", "data")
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


def _format(request: Request, stream: Stream) -> str:
    """By the name's ending, else as the user says, else by the first bytes."""
    name = request.path.name.lower()
    ending = Path(name.removesuffix(".gz")).suffix[1:]
    known = _ENDINGS.get(ending) or ("raw" if request.raw else request.format)
    # Bare numbers may begin as gzip does.
    if name.endswith(".gz") or known is None or known in _TEXTS:
        stream.unzip()
    if not stream.head:
        raise ValueError("the file is empty")
    known = known or next((each for start, each in _SIGNATURES.items() if stream.head.startswith(start)), None)
    if known is None and ending not in _VAGUE_ENDINGS:
        raise ValueError(f"unknown format; give --raw TYPE WIDTH, or --format with one of {', '.join(FORMATS)}")
    return known or "text"


def _read(name: str, stream: Stream, request: Request, stack: ExitStack) -> Table:
    if name in _TEXTS:
        return read_text(stream, request, _TEXTS[name])
    if name in _ARCHIVES:
        return _ARCHIVES[name](stream.on_disk(), request, stack)
    return read_raw(stream.on_disk(), *request.raw or ()) if name == "raw" else _ALONE[name](stream.on_disk())


def open_table(request: Request, stack: ExitStack) -> Table:
    """The table may be loaded once, while the stack is open."""
    stream = Stream(request.path, stack)
    name = _format(request, stream)
    table = _read(name, stream, request, stack)
    is_idle = {
        "array": request.array is not None and name not in _ARCHIVES,
        "header": request.header is not None and name not in _TEXTS,
        "skip-lines": request.skip_lines > 0 and name not in _TEXTS,
    }
    table.notes += [f"warning: {request.flag(flag)} has no effect on {name} input" for flag in is_idle if is_idle[flag]]
    return table
