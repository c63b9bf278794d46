"""Cuts parts from an image of places. They stay images, which are searched faster than lists."""

from typing import NamedTuple

import numpy as np

from ._chunks import VECTOR, Array, Chunk

LINES, COLUMNS = 8, 32  # of a patch


class Patches(NamedTuple):
    """Where the places of a part came from. It is far smaller than their positions."""

    corners: Array  # the flat position of each patch
    width: int  # of the whole image

    def positions(self) -> Array:
        """Flat, for each place of the part. Those of places beyond the image's edge mean nothing."""
        within = np.arange(LINES)[:, None, None] * self.width + np.arange(COLUMNS)
        return np.ravel(within + self.corners[:, None])


def has_patches(chunk: Chunk) -> bool:
    return chunk.is_image and chunk.values.shape[0] >= LINES and chunk.values.shape[1] >= COLUMNS


def _patch_lines(angles: Array) -> Array:
    """One to a row. A patch has no position where it overhangs the image."""
    overhang = (0, -angles.shape[0] % LINES), (0, -angles.shape[1] % COLUMNS)
    if np.any(overhang) and angles.dtype == VECTOR:
        angles = np.pad(angles["xyz"], (*overhang, (0, 0)), constant_values=np.nan).view(VECTOR)
    elif np.any(overhang):
        angles = np.pad(angles.astype(np.result_type(angles, np.float32), copy=False), overhang, constant_values=np.nan)
    return np.ascontiguousarray(angles).reshape(-1, COLUMNS)


class Cutter:
    def __init__(self, image: Chunk) -> None:
        self._width = image.values.shape[1]
        self._lines = [_patch_lines(part) for part in image if part is not None]

    def cut(self, numbers: Array) -> tuple[Patches, Chunk]:
        """These patches, counted row by row, side by side."""
        per_line = -(-self._width // COLUMNS)
        down, across = np.divmod(numbers, per_line)
        wanted = (down * LINES + np.arange(LINES)[:, None]) * per_line + across
        parts = (lines.take(wanted, axis=0).reshape(LINES, -1) for lines in self._lines)
        return Patches(down * LINES * self._width + across * COLUMNS, self._width), Chunk(*parts)
