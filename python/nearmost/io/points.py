"""The registry of readers: every command gets its points through `read_points`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from .npy import read_npy
from .ply import read_ply
from .vecs import read_vecs

# A reader raises ValueError with the cause, and leaves naming the file to `read_points`.
READERS: dict[str, Callable[[Path], NDArray[Any]]] = {
    ".npy": read_npy,
    ".ply": read_ply,
    ".fvecs": partial(read_vecs, dtype="<f4"),
    ".bvecs": partial(read_vecs, dtype="u1"),
    ".ivecs": partial(read_vecs, dtype="<i4"),
}


def read_points(path: Path) -> NDArray[Any]:
    """An (n, d) array in the file's own type."""
    if path.is_dir():
        raise ValueError(f"{path}: this is a folder, not a file")
    size = path.stat().st_size
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise ValueError(f"{path}: unknown format; the name must end in one of {', '.join(READERS)}")
    if size == 0:
        raise ValueError(f"{path}: the file is empty")
    try:
        points = reader(path)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    if points.ndim not in (1, 2):
        raise ValueError(f"{path}: expected one point to a row, but the array has shape {points.shape}")
    return points[:, None] if points.ndim == 1 else points
