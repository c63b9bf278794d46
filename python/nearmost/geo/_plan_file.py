"""A resampler's file, as docs/resampling.md describes it: a zip of .npy arrays, whose checksums reveal damage."""

import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._atomic import replacing, write_arrays
from ._geometry import Layout

_MARK = "nearmost_resampler"  # this member holds the version
_VERSION = 1
_REAL = "float32 float64"
_SIDES = {"radius": "float64", "mask": "bool"} | {
    f"{side}_{part}": types
    for side in ("source", "target")
    for part, types in (("grid", "uint8"), ("lon", _REAL), ("lat", _REAL))
}
_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, KeyError, OSError, RuntimeError, SyntaxError)


class Plan(NamedTuple):
    source_shape: tuple[int, ...]
    distances: Any
    indices: Any
    fingerprint: str = ""  # of what was searched; the command and Satpy's cache set it
    layout: str = ""  # the source's, for labelled data
    sides: Mapping[str, NDArray[Any]] = {}  # the positions that bilinear needs, by their members' names


class _Refusal(Exception):
    pass


def write(path: str | os.PathLike[str], plan: Plan) -> None:
    members = {
        _MARK: np.int64(_VERSION),
        "source_shape": np.array(plan.source_shape, np.int64),
        "distances": plan.distances,
        "indices": plan.indices.astype(np.int32, copy=False),
        "fingerprint": np.frombuffer(plan.fingerprint.encode(), np.uint8),
        "layout": np.frombuffer(plan.layout.encode(), np.uint8),
        **plan.sides,
    }
    with replacing(path) as draft, draft.open("wb") as file:
        write_arrays(file, members)


def _member(archive: zipfile.ZipFile, name: str, types: str, file_size: int) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        is_first_format = np.lib.format.read_magic(file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if is_first_format else np.lib.format.read_array_header_2_0
        shape, _, stored = read_header(file)
        size = file.tell() + math.prod(shape) * stored.itemsize
        dtype = stored.name
        # Members are not compressed, and the checksum is verified only on reading to a member's end.
        if dtype not in types.split() or size != archive.getinfo(f"{name}.npy").file_size or size > file_size:
            raise ValueError(f"{name} has the wrong type or size")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False).astype(dtype, copy=False)


def _read(archive: zipfile.ZipFile, size: int, with_distances: bool, index_type: str) -> Plan:
    if f"{_MARK}.npy" not in archive.namelist():
        raise _Refusal("this is not a nearmost resampler file")
    version = _member(archive, _MARK, "int64", size).item()
    if version > _VERSION:
        raise _Refusal(f"it has format version {version}, from a newer nearmost; upgrade to read it")
    shape = tuple(_member(archive, "source_shape", "int64", size).tolist())
    indices = _member(archive, "indices", "int32", size)
    distances = _member(archive, "distances", "float64", size) if with_distances else None
    if (
        version < 1
        or not indices.ndim
        or indices.shape[-1] < 1
        or (distances is not None and distances.shape != indices.shape)
    ):
        raise ValueError("its arrays do not agree")
    if indices.size and not (
        indices.min() >= -1 and indices.max() < math.prod(shape) and (distances is None or distances.min() >= 0)
    ):
        raise ValueError("its neighbours are out of range")
    fingerprint = _member(archive, "fingerprint", "uint8", size).tobytes().decode()
    layout = _member(archive, "layout", "uint8", size).tobytes().decode() if "layout.npy" in archive.namelist() else ""
    Layout.from_text(layout, shape)
    held = [name for name in _SIDES if f"{name}.npy" in archive.namelist()]
    sides = {name: _member(archive, name, _SIDES[name], size) for name in held}
    return Plan(shape, distances, indices.astype(index_type, copy=False), fingerprint, layout, sides)


def read(path: str | os.PathLike[str], *, with_distances: bool = True, index_type: str = "int64") -> Plan:
    """The distances are two thirds of the file, and nearest values do not need them."""
    with open(path, "rb") as file:
        if file.read(2) not in (b"PK", b"P", b""):
            raise ValueError(f"{path}: this is not a nearmost resampler file")
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive, os.fstat(file.fileno()).st_size, with_distances, index_type)
        except _Refusal as reason:
            raise ValueError(f"{path}: {reason}") from None
        except (*_DAMAGE, TypeError, ValueError) as error:
            raise ValueError(f"{path}: the file is damaged: {error}") from None
