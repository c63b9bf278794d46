"""NumPy's .npz. A member is unpacked to disk and mapped, so no claim of its header is ever allocated."""

import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .archive import choose_array
from .faults import Refusal, damaged
from .npy import map_npy
from .streams import spool
from .table import CUT_SHORT, Request, Table

_MOST_GROWTH = {zipfile.ZIP_STORED: 1, zipfile.ZIP_DEFLATED: 1032}


def read_npz(path: Path, request: Request, stack: ExitStack) -> Table:
    with damaged(".npz"):
        archive = stack.enter_context(zipfile.ZipFile(path))
    members = {
        each.filename.removesuffix(".npy"): each for each in archive.infolist() if each.filename.endswith(".npy")
    }

    def load(name: str) -> NDArray[Any]:
        member = members[name]
        if member.compress_type not in _MOST_GROWTH:
            raise Refusal(f"{name} is compressed in a way that NumPy does not write")
        most = min(member.compress_size, path.stat().st_size) * _MOST_GROWTH[member.compress_type]
        if member.file_size > most:
            raise Refusal(CUT_SHORT)
        with damaged(".npz"), archive.open(member) as source:
            return map_npy(spool(source, stack))

    return choose_array(list(members), load, request)
