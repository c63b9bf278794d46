"""A resampler's file, as docs/resampling.md describes it: a zip of .npy arrays, whose checksums reveal damage."""

import math
import os
import tokenize
import zipfile
import zlib
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._atomic import replacing
from .._npy import read_header, write_arrays
from ._geometry import Layout

_MARK = "nearmost_resampler"  # this member holds the version
_VERSION = 1
_BILINEAR_VERSION = 2  # only a file with quadrilaterals is written as this
_DAMAGE = (zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, KeyError, OSError, RuntimeError, SyntaxError)


class Quadrilaterals(NamedTuple):
    """What bilinear resampling needs, on the host."""

    fractions: NDArray[Any]  # (*target shape, 2)
    corners: NDArray[Any]  # (*target shape, 1)
    mask: NDArray[Any] | None = None  # flat


class Plan(NamedTuple):
    source_shape: tuple[int, ...]
    distances: Any
    indices: Any
    fingerprint: str = ""  # of what was searched; the command and Satpy's cache set it
    layout: str = ""  # the source's, for labelled data
    quadrilaterals: Quadrilaterals | None = None


class _Refusal(Exception):
    pass


def write(path: str | os.PathLike[str], plan: Plan) -> None:
    members = {
        _MARK: np.int64(_BILINEAR_VERSION if plan.quadrilaterals else _VERSION),
        "source_shape": np.array(plan.source_shape, np.int64),
        "distances": plan.distances,
        "indices": plan.indices.astype(np.int32, copy=False),
        "fingerprint": np.frombuffer(plan.fingerprint.encode(), np.uint8),
        "layout": np.frombuffer(plan.layout.encode(), np.uint8),
    }
    if plan.quadrilaterals:
        fractions, corners, mask = plan.quadrilaterals
        members |= {"fractions": fractions, "corners": corners, "mask": np.zeros(0, bool) if mask is None else mask}
    with replacing(path) as draft, draft.open("wb") as file:
        write_arrays(file, members)


def _member(archive: zipfile.ZipFile, name: str, dtype: str, file_size: int) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as file:
        stored, size = read_header(file)
        # Members are not compressed, and the checksum is verified only on reading to a member's end.
        if stored.newbyteorder("=") != dtype or size != archive.getinfo(f"{name}.npy").file_size or size > file_size:
            raise ValueError(f"{name} has the wrong type or size")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False).astype(dtype, copy=False)


def _quadrilaterals(archive: zipfile.ZipFile, size: int, pixels: int, shape: tuple[int, ...]) -> Quadrilaterals:
    fractions, corners = _member(archive, "fractions", "float64", size), _member(archive, "corners", "int32", size)
    mask = _member(archive, "mask", "bool", size)
    if (fractions.shape, corners.shape) != ((*shape, 2), (*shape, 1)) or mask.shape not in ((0,), (pixels,)):
        raise ValueError("its arrays do not agree")
    if corners.size and not (corners.min() >= -1 and corners.max() < pixels):
        raise ValueError("its corners are out of range")
    return Quadrilaterals(fractions, corners, mask if mask.size else None)


def _read(archive: zipfile.ZipFile, size: int, with_distances: bool, index_type: str) -> Plan:
    if f"{_MARK}.npy" not in archive.namelist():
        raise _Refusal("this is not a nearmost resampler file")
    version = _member(archive, _MARK, "int64", size).item()
    if version > _BILINEAR_VERSION:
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
    found = None if version == _VERSION else _quadrilaterals(archive, size, math.prod(shape), indices.shape[:-1])
    return Plan(shape, distances, indices.astype(index_type, copy=False), fingerprint, layout, found)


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
