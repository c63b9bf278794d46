"""Writes a matrix to .npy a block at a time, in any order, and draws one."""

import errno
import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from .._atomic import check_writable, replacing
from .._extras import require
from .._room import size_text


class MatrixFile:
    """Plain writes, not a memory map: mapped pages count as the process's memory, and a full disk would kill it."""

    def __init__(self, file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        np.lib.format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
        file.flush()
        self._descriptor = file.fileno()
        self._start = file.tell()
        self._shape = shape

    def write(self, position: int, values: NDArray[Any]) -> None:
        """Adjacent entries, from the flat `position` on."""
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        done = 0
        while done < len(data):
            done += os.pwrite(self._descriptor, data[done:].data, self._start + position * values.itemsize + done)

    def write_block(self, row: int, column: int, block: NDArray[Any]) -> None:
        width = self._shape[1]
        for i, line in enumerate([block] if block.shape[1] == width else block):
            self.write((row + i) * width + column, line)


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


def draw_matrix(
    path: Path, sample: NDArray[Any], shape: tuple[int, int], names: tuple[str, str], quantity: str
) -> None:
    """A heat map of a matrix of this shape, from evenly spaced rows and columns of it."""
    figure = require("matplotlib.figure", "drawing a PNG").Figure((8, 6.8), 150, layout="constrained")
    axes = figure.subplots()
    finite = sample[np.isfinite(sample)].astype(float)
    # A few outliers, or the diagonal, would otherwise take all the colours.
    low, high = np.percentile(finite, [0.5, 99.5]) if finite.size else (0, 1)
    if finite.size and low == high:
        low, high = finite.min(), finite.max()
    image = axes.imshow(
        np.minimum(sample.astype(float), 2 * high),
        extent=(-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5),
        vmin=low,
        vmax=high,
        aspect="auto",
    )
    title = f"{shape[0]:,} × {shape[1]:,}"
    if sample.shape != shape:
        title += f", sampled at {sample.shape[0]:,} × {sample.shape[1]:,}"
    axes.set_title(title)
    axes.set_ylabel(f"row of {names[0]}", parse_math=False)
    axes.set_xlabel(f"row of {names[1]}", parse_math=False)
    axes.locator_params(integer=True, min_n_ticks=1, nbins=7)
    clipped = bool((sample < low).any()) + 2 * bool((sample > high).any())
    figure.colorbar(image, ax=axes, label=quantity, extend=("neither", "min", "max", "both")[clipped])
    with replacing(path) as draft:
        figure.savefig(draft, format="png")
