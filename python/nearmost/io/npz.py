"""NumPy's .npz. A member is unpacked to disk and mapped, so no claim of its header is ever allocated."""

import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .archive import choose_array
from .faults import Refusal, damaged
from .npy import HEADER_BYTES, map_npy, promised_bytes
from .streams import MOST_DEFLATE_GROWTH, spool
from .table import CUT_SHORT, Request, Table
from .xlsx import read_xlsx

_MOST_GROWTH = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: MOST_DEFLATE_GROWTH}


def read_npz(path: Path, request: Request, stack: ExitStack) -> Table:
    with damaged(".npz"):
        archive = stack.enter_context(zipfile.ZipFile(path))
    members = {
        each.filename.removesuffix(".npy"): each for each in archive.infolist() if each.filename.endswith(".npy")
    }

    def load(name: str) -> NDArray[Any]:
        member = members[name]
        if member.compress_type not in _MOST_GROWTH:
            raise Refusal(f"{name} is compressed in a way that NumPy does not write; unzip it first")
        most = min(member.compress_size, path.stat().st_size) * _MOST_GROWTH[member.compress_type]
        with damaged(".npz"), archive.open(member) as source:
            size = promised_bytes(source.read(HEADER_BYTES))
            if not size <= member.file_size <= most:
                raise Refusal(CUT_SHORT)
            source.seek(0)
            return map_npy(spool(source, stack, size, size))

    if "xl/workbook.xml" in archive.namelist():
        return read_xlsx(path, request, stack)
    if not members and archive.namelist():
        raise Refusal(f"it is a zip of {archive.namelist()[0][:60]}, not of arrays; unzip it, or save it as CSV")
    return choose_array(list(members), load, request)
