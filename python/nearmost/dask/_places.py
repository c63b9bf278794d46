"""The source and the target of a resampling, in chunks."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import dask.array
import numpy as np
from dask.array.core import normalize_chunks

from .. import _options, geo
from ..geo._any_type import check_pixels
from ..geo._culling import cull
from ..geo._geometry import Geometry
from ._chunks import VECTOR, Chunk
from ._graph import Chunks, Layer, keys_of
from ._images import Window
from ._inputs import lazy, rechunked, starts
from ._search import Piece

_CHUNK_PIXELS = 1 << 22


def project_chunk(grid: geo.Grid, corner: tuple[int, int], shape: tuple[int, int]) -> Chunk:
    rows, columns = (slice(first, first + size) for first, size in zip(corner, shape, strict=True))
    if grid._is_fitted:
        return Chunk(grid.unit_vectors(rows, columns).view(VECTOR)[..., 0])
    return Chunk(*grid.lonlat(rows, columns))


_project = project_chunk  # as the pickles of release 0.1 name it; their tasks are never run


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
            keys = [
                [layer.add(project_chunk, grid=given, corner=each.corner, shape=each.shape)] for each in self.windows()
            ]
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


def every_step(
    source: Geometry, data: Any, mask: Any, shape: tuple[int, ...], run: Callable[[Geometry, Any, Any], Any]
) -> Any:
    """`run(step, data, mask)` gives a lazy image of this shape. Those of a source that moves are stacked."""
    if not source.step_axes:
        return run(source, data, mask)
    values, masks = lazy(data, "data"), None if mask is None else lazy(mask, "mask").reshape(source.shape)
    split = check_pixels(values.shape, source.shape)
    images = [run(step, values[at], None if masks is None else masks[at]) for at, step in source.steps()]
    return dask.array.stack(images, split).reshape(values.shape[: split + source.step_axes] + shape)


def pixel_mask(mask: Any, source: Geometry) -> Any:
    """Checked, and as a Dask array of the source's shape."""
    array, shape = lazy(source.layout.arrange_mask(mask, stays_lazy=True), "mask"), source.shape
    if array.dtype != bool:
        raise TypeError(f"mask must be bool, not {array.dtype}")
    if array.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"mask must have the source's shape {shape}, not {array.shape}")
    return array.reshape(shape)
