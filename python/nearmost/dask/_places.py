"""The source and the target of a resampling, in chunks."""

import itertools
import math
from typing import Any

import numpy as np
from dask.array.core import normalize_chunks

from .. import _options, geo
from ..geo._culling import cull
from ..geo._geometry import Geometry
from ._chunks import VECTOR, Chunk
from ._graph import Chunks, Layer, keys_of
from ._images import Window
from ._inputs import lazy, rechunked, starts
from ._search import Piece

_CHUNK_PIXELS = 1 << 22


def _project(grid: geo.Grid, corner: tuple[int, int], shape: tuple[int, int]) -> Chunk:
    rows, columns = (slice(first, first + size) for first, size in zip(corner, shape, strict=True))
    if grid._is_fitted:
        return Chunk(grid.unit_vectors(rows, columns).view(VECTOR)[..., 0])
    return Chunk(*grid.lonlat(rows, columns))


def _within(sizes: tuple[int, ...], part: slice) -> tuple[int, ...]:
    cut = (
        min(start + size, part.stop) - max(start, part.start) for start, size in zip(starts(sizes), sizes, strict=True)
    )
    return tuple(size for size in cut if size > 0) or (0,)


class Places:
    """A source or a target in chunks: its own if it has several, or else `hint`, or else ones of a useful size.

    The chunks cover only `window`, so the rest of an image is never read.
    """

    def __init__(
        self, geometry: Geometry, name: str, hint: Chunks | None = None, window: tuple[slice, ...] | None = None
    ) -> None:
        self.geometry, given = geometry, geometry.positions
        pair = [] if isinstance(given, geo.Grid) else [lazy(part, f"the {name}") for part in given]
        if pair and pair[0].shape != pair[1].shape:
            raise ValueError(
                f"the {name}'s lon and lat must have the same shape, not {pair[0].shape} and {pair[1].shape}"
            )
        self.shape: tuple[int, ...] = geometry.shape
        self._window = window
        self._corner = [part.start for part in window] if window else [0] * len(self.shape)
        chunks = pair[0].chunks if pair and pair[0].npartitions > 1 else hint
        if chunks:
            self.chunks: Chunks = tuple(map(_within, chunks, window)) if window else chunks
        else:
            shape = tuple(part.stop - part.start for part in window) if window else self.shape
            self.chunks = normalize_chunks(
                "auto" if math.prod(shape) else -1, shape, limit=_CHUNK_PIXELS, dtype=np.uint8
            )
        self.shapes = list(itertools.product(*self.chunks))
        if isinstance(given, geo.Grid):
            layer = Layer("grid", [], given.crs.to_wkt(), given.extent, given.shape, self._corner, self.chunks)
            keys = [[layer.add(_project, grid=given, corner=each.corner, shape=each.shape)] for each in self.windows()]
            self.inputs = [layer]
        else:
            self.inputs = [self.in_chunks(part) for part in pair]
            keys = [list(both) for both in zip(*map(keys_of, self.inputs), strict=True)]
        self.pieces = [Piece(own, 0, math.prod(shape)) for own, shape in zip(keys, self.shapes, strict=True)]

    def in_chunks(self, image: Any) -> Any:
        """A Dask array whose last axes are the pixels', cut as the places are."""
        image = image[(..., *self._window)] if self._window else image
        return rechunked(image, image.chunks[: image.ndim - len(self.shape)] + self.chunks)

    def windows(self) -> list[Window]:
        firsts = (
            [offset + start for start in starts(sizes)] for offset, sizes in zip(self._corner, self.chunks, strict=True)
        )
        return [Window(*pair, self.shape) for pair in zip(itertools.product(*firsts), self.shapes, strict=True)]


def source_places(source: Geometry, target: Geometry, radius: float, hint: Chunks | None = None) -> Places:
    """Only the part that some target is near, if that can be told without computing anything."""
    given = [each.positions for each in (source, target) if not isinstance(each.positions, geo.Grid)]
    is_known = all(isinstance(part, np.ndarray) for pair in given for part in pair)
    window = cull(source, target, _options.distance(radius, "radius"), may_crop=True).window if is_known else None
    return Places(source, "source", hint, window)


def pixel_chunks(data: Any, source: Geometry) -> Chunks | None:
    """How arranged data's pixels are chunked, if they are, and if it has the source's shape."""
    shape = source.shape
    chunks = tuple(lazy(data, "data").chunks[-len(shape) :]) if shape and getattr(data, "chunks", None) else ()
    return chunks if tuple(map(sum, chunks)) == shape and math.prod(map(len, chunks)) > 1 else None
