"""The one way that a file is written: it appears whole, or the old one stays."""

import os
import secrets
import shutil
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

_scratch: set[Path] = set()


@contextmanager
def scratch(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A new name in `folder`, whose file is removed when the block ends."""
    path = folder / f".nearmost-{secrets.token_hex(8)}{suffix}"
    _scratch.add(path)
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)
        _scratch.discard(path)


def remove_scratch() -> None:
    """For a process that is about to end without leaving its blocks."""
    for path in list(_scratch):
        path.unlink(missing_ok=True)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, links followed. Fails now if it could not be replaced later."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: permission denied")
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft path beside `path`, which takes its place if the block succeeds."""
    target = check_writable(path)
    try:
        with scratch(target.parent, Path(path).suffix) as draft:
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def write_arrays(file: IO[bytes], arrays: Mapping[str, Any]) -> None:
    """As `np.savez`, which in NumPy 1.24 leaves its archive open after a failed write, and prints a traceback later."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
