"""Writes a matrix to .npy a block at a time, in any order."""

import errno
import math
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._atomic import check_writable, replacing
from .._room import size_text

_MIRROR_ROWS = 64  # transposed at a time, within the cache


def _write_at(descriptor: int, data: memoryview, offset: int) -> int:
    if sys.platform == "win32":
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.write(descriptor, data)
    return os.pwrite(descriptor, data, offset)


class MatrixFile:
    """Plain writes, not a memory map: mapped pages count as the process's memory, and a full disk would kill it."""

    def __init__(self, file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        file.flush()
        self._descriptor = file.fileno()
        self._start = file.tell()
        self._shape = shape

    def _write(self, position: int, values: NDArray[Any]) -> None:
        """Adjacent entries, from the flat `position` on."""
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        done = 0
        while done < len(data):
            done += _write_at(self._descriptor, data[done:].data, self._start + position * values.itemsize + done)

    def write_block(self, row: int, column: int, block: NDArray[Any]) -> None:
        width = self._shape[1]
        for i, line in enumerate([block] if block.shape[1] == width else block):
            self._write((row + i) * width + column, line)

    def write_mirror(self, row: int, column: int, block: NDArray[Any]) -> None:
        """The block's image across the diagonal."""
        for first in range(0, block.shape[1], _MIRROR_ROWS):
            self.write_block(column + first, row, block[:, first : first + _MIRROR_ROWS].copy().T.copy())

    def write_condensed(self, n: int, row: int, column: int, block: NDArray[Any]) -> None:
        """The block's entries above the diagonal, where the file holds each pair of n points once."""
        for i, line in enumerate(block, row):
            first = max(column, i + 1)
            self._write(i * (2 * n - i - 1) // 2 + first - i - 1, line[first - column :])


def check_room(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    size = math.prod(shape) * dtype.itemsize
    free = shutil.disk_usage(check_writable(path).parent).free
    if size > free:
        raise OSError(
            errno.ENOSPC,
            f"a {dtype} result of shape {shape} takes {size_text(size)}, and the disk has room for {size_text(free)}",
            str(path),
        )


@contextmanager
def writing_matrix(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Iterator[MatrixFile]:
    """The caller writes every entry."""
    with replacing(path) as draft, draft.open("wb") as file:
        yield MatrixFile(file, shape, dtype)
