"""An input's bytes, from a file, a pipe or gzip."""

import gzip
import io
import math
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

from .._atomic import scratch
from .._room import size_text
from .faults import Refusal
from .table import CUT_SHORT

_GZIP = b"\x1f\x8b\x08"
_HEAD_BYTES = 16
_COPY_BYTES = 1 << 20
MOST_DEFLATE_GROWTH = 1032


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek, and `peek` may give a single byte of one."""

    def __init__(self, head: bytes, rest: Any) -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto1(buffer)


def _looked_at(stream: Any, size: int = _HEAD_BYTES) -> tuple[bytes, IO[bytes]]:
    head = stream.read(size)
    return head, io.BufferedReader(_Rejoined(head, stream))


class Stream:
    """`head` is its first bytes, and `file` all of them, unzipped."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        is_stdin = str(path) == "-"
        if is_stdin and sys.stdin is None:
            raise ValueError("it is closed; name a file, or pipe one in")
        if not is_stdin and path.is_dir():
            raise ValueError("this is a folder; name one file in it")
        self._stack = stack
        self._path = path if not is_stdin and path.is_file() else None
        self._most_bytes = self._path.stat().st_size if self._path else math.inf
        self.head, self.file = _looked_at(sys.stdin.buffer if is_stdin else stack.enter_context(path.open("rb")))
        self._is_zipped = self.head.startswith(_GZIP)

    def unzip(self) -> None:
        if self._is_zipped:
            self._path, self._most_bytes = None, self._most_bytes * MOST_DEFLATE_GROWTH
            self.head, self.file = _looked_at(gzip.GzipFile(fileobj=self.file))

    def peek(self, size: int) -> bytes:
        """The first bytes, which `file` still gives."""
        head, self.file = _looked_at(self.file, size)
        return head

    def on_disk(self, least: int = 0, most: float = math.inf) -> Path:
        """Its header promises `least` bytes, which is checked before any are unpacked. No more than `most` need be."""
        if least > self._most_bytes:
            raise Refusal(CUT_SHORT)
        return self._path or spool(self.file, self._stack, least, most)


def spool(source: IO[bytes], stack: ExitStack, least: int = 0, most: float = math.inf) -> Path:
    """A temporary copy, which has a true size to check a header against. A map of it outlives the stack."""
    path = stack.enter_context(scratch(Path(tempfile.gettempdir())))
    if least > (free := shutil.disk_usage(path.parent).free):
        room = f"{path.parent} has room to unpack {size_text(free)}"
        raise Refusal(f"its header promises {size_text(least)}, and {room}; if that is true, set TMPDIR")
    try:
        path.touch(0o600, exist_ok=False)
        with path.open("wb") as copy:
            while copy.tell() <= most and (data := source.read(_COPY_BYTES)):
                copy.write(data)
    except OSError as error:
        if error.errno is None:
            raise
        raise Refusal(f"cannot unpack it in {path.parent}: {error.strerror}; set TMPDIR") from None
    if path.stat().st_size < least:
        raise Refusal(CUT_SHORT)
    return path
