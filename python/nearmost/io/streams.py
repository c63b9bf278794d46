"""An input's bytes, from a file, a pipe or gzip."""

import gzip
import io
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from .._atomic import scratch

_GZIP = b"\x1f\x8b\x08"
_HEAD_BYTES = 16


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek, and `peek` may give a single byte of one."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def _looked_at(stream: Any) -> tuple[bytes, IO[bytes]]:
    head = stream.read(_HEAD_BYTES)
    return head, io.BufferedReader(_Rejoined(head, stream))


class Stream:
    """`head` is its first bytes, and `file` all of them, unzipped."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        is_stdin = str(path) == "-"
        if is_stdin and sys.stdin is None:
            raise ValueError("it is closed")
        if not is_stdin and path.is_dir():
            raise ValueError("this is a folder, not a file")
        self._stack = stack
        self._path = path if not is_stdin and path.is_file() else None
        self.head, self.file = _looked_at(sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb")))
        self._is_zipped = self.head.startswith(_GZIP)

    def unzip(self) -> None:
        if self._is_zipped:
            self._path = None
            self.head, self.file = _looked_at(gzip.GzipFile(fileobj=self.file))

    def on_disk(self) -> Path:
        return self._path or spool(self.file, self._stack)


def spool(source: IO[bytes], stack: ExitStack) -> Path:
    """A temporary copy, which has a true size to check a header against. A map of it outlives the stack."""
    path = stack.enter_context(scratch(Path(tempfile.gettempdir())))
    try:
        path.touch(0o600, exist_ok=False)
        with path.open("wb") as copy:
            shutil.copyfileobj(source, copy)
    except OSError as error:
        if error.errno is None:
            raise
        raise ValueError(f"cannot unpack it in {path.parent}: {error.strerror}; set TMPDIR") from None
    return path
