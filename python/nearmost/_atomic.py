"""The one way that a file is written: it appears whole, or the old one stays."""

import atexit
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_scratch: set[Path] = set()
_DENIED_ON_WINDOWS = "permission denied, or another program has it open"
_SWEEPER = """
import os, sys, time
for _ in range(600):
    time.sleep(0.1)
    for path in filter(os.path.exists, sys.argv[1:]):
        try:
            os.unlink(path)
        except OSError:
            break
    else:
        break
"""


def _remove(path: Path) -> None:
    """Windows refuses while the file is open or mapped. It then stays on the list."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if sys.platform != "win32":
            raise
    else:
        _scratch.discard(path)


@contextmanager
def scratch(folder: Path, suffix: str = "") -> Iterator[Path]:
    """A new name in `folder`, whose file is removed when the block ends, or if it is still in use, with the process."""
    path = folder / f".nearmost-{secrets.token_hex(8)}{suffix}"
    _scratch.add(path)
    try:
        yield path
    finally:
        _remove(path)


def remove_scratch() -> None:
    """For a process that is about to end, though it may not have left its blocks."""
    for path in list(_scratch):
        _remove(path)
    if sys.platform == "win32" and _scratch:
        import subprocess

        # Only another process can wait until this one has let go of them.
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _SWEEPER, *_scratch],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=Path(sys.executable).parent,
            creationflags=subprocess.CREATE_NO_WINDOW,
        )


if sys.platform == "win32":
    atexit.register(remove_scratch)


def check_writable(path: str | os.PathLike[str]) -> Path:
    """The file that `path` names, links followed. Fails now if it could not be replaced later."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: its folder does not exist")
    if target.exists() and not target.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise PermissionError(f"cannot write {path}: permission denied")
    if sys.platform == "win32" and target.exists():
        try:
            target.open("r+b").close()
        except PermissionError:  # as while a spreadsheet shows it
            raise PermissionError(f"cannot write {path}: {_DENIED_ON_WINDOWS}") from None
    return target


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a draft path beside `path`, which takes its place if the block succeeds."""
    target = check_writable(path)
    try:
        with scratch(target.parent, Path(path).suffix) as draft:
            yield draft
            with draft.open("r+b") as file:  # Windows flushes only what it may write
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        may_be_open = sys.platform == "win32" and isinstance(error, PermissionError)
        cause = _DENIED_ON_WINDOWS if may_be_open else error.strerror or error
        raise OSError(f"cannot write {path}: {cause}") from error
