"""The source and the target of a resampling, in chunks."""

import itertools
import math
from typing import Any

import numpy as np
from dask.array.core import normalize_chunks, slices_from_chunks

from .. import geo
from ..geo._geometry import Geometry
from ._graph import Chunks, Layer, keys_of
from ._images import Window
from ._inputs import lazy, rechunked, starts
from ._search import Piece

_CHUNK_PIXELS = 1 << 22


def _project(grid: geo.Grid, rows: slice, columns: slice) -> tuple[Any, Any]:
    return grid.lonlat(rows, columns)


class Places:
    """A source or a target in chunks: its own if it has several, or else `hint`, or else ones of a useful size."""

    def __init__(self, geometry: Geometry, name: str, hint: Chunks | None = None) -> None:
        self.geometry, given = geometry, geometry.positions
        pair = [] if isinstance(given, geo.Grid) else [lazy(part, f"the {name}") for part in given]
        self.shape: tuple[int, ...] = geometry.shape
        self.chunks: Chunks = hint or normalize_chunks(
            "auto" if math.prod(self.shape) else -1, self.shape, limit=_CHUNK_PIXELS, dtype=np.uint8
        )
        if isinstance(given, geo.Grid):
            layer = Layer("grid", [], given.crs.to_wkt(), given.extent, self.chunks)
            windows = slices_from_chunks(self.chunks)
            keys = [[layer.add(_project, grid=given, rows=rows, columns=columns)] for rows, columns in windows]
            self.inputs = [layer]
        else:
            self.inputs = self._aligned(pair[0], pair[1], name)
            keys = [list(both) for both in zip(*map(keys_of, self.inputs), strict=True)]
        self.shapes = list(itertools.product(*self.chunks))
        self.pieces = [Piece(own, 0, math.prod(shape)) for own, shape in zip(keys, self.shapes, strict=True)]

    def _aligned(self, lon: Any, lat: Any, name: str) -> list[Any]:
        if lon.shape != lat.shape:
            raise ValueError(f"the {name}'s lon and lat must have the same shape, not {lon.shape} and {lat.shape}")
        self.chunks = lon.chunks if lon.npartitions > 1 else self.chunks
        return [rechunked(part, self.chunks) for part in (lon, lat)]

    def windows(self) -> list[Window]:
        corners = itertools.product(*map(starts, self.chunks))
        return [Window(*pair, self.shape) for pair in zip(corners, self.shapes, strict=True)]


def pixel_chunks(data: Any, source: Geometry) -> Chunks | None:
    """How arranged data's pixels are chunked, if they are, and if it has the source's shape."""
    shape = source.shape
    chunks = tuple(lazy(data, "data").chunks[-len(shape) :]) if shape and getattr(data, "chunks", None) else ()
    return chunks if tuple(map(sum, chunks)) == shape and math.prod(map(len, chunks)) > 1 else None
