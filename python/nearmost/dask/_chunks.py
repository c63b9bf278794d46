"""One chunk of points or places inside a task: its boxes, its index, and a search of it."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays
from .._handle import Handle, optional_matrix, query_options
from .._index import Index
from ..geo._index import create_handle
from ..geo._places import places
from . import _private
from ._private import address

Array = NDArray[Any]


class Question(NamedTuple):
    """All that the tasks of one search must agree on."""

    k: int
    max_distance: float
    device: str
    squared: bool = False
    of_places: bool = False
    of_self: bool = False  # each query leaves out the point of its own number
    period: tuple[float, ...] | None = None  # for each axis
    method: Any = "auto"
    invalid: Any = "raise"


class Chunk(NamedTuple):
    """Points in rows, or longitudes and latitudes of any one shape."""

    values: Array
    latitudes: Array | None = None

    @property
    def size(self) -> int:
        return len(self.values) if self.latitudes is None else self.values.size

    @property
    def d(self) -> int:
        return self.values.shape[1] if self.latitudes is None else 3

    @property
    def is_image(self) -> bool:
        return self.latitudes is not None and self.values.ndim == 2 and self.size > 0

    def contiguous(self) -> "Chunk":
        return Chunk(_private.packed(self.values), _private.packed(self.latitudes))

    def take(self, rows: Array) -> "Chunk":
        if self.latitudes is None:
            return Chunk(self.values.take(rows, axis=0))
        return Chunk(self.values.take(rows), self.latitudes.take(rows))

    def struct(self, period: tuple[float, ...] | None = None) -> _private.Chunk:
        if self.latitudes is None:
            values, latitudes = _arrays.view(self.values, "points"), None
        else:
            values, latitudes, _ = places(self.values, self.latitudes)
        lengths = None if period is None else np.array(period)
        made = _private.Chunk(values.matrix(), optional_matrix(latitudes), address(lengths))
        made.borrowed = values, latitudes, lengths
        return made

    def boxes(self, run: int, period: tuple[float, ...] | None = None, lines: int = 0) -> Array:
        """The lows and the highs of each `run` consecutive points, or of an image's tiles of `lines` by `run`."""
        count = -(-len(self.values) // lines) * -(-self.values.shape[1] // run) if lines else -(-self.size // run)
        edges = np.empty((count, 2 * self.d))
        _private.run("bound", self.struct(period), _private.Boxes(address(edges), count, run, lines))
        return edges


class Found(NamedTuple):
    """Each query's neighbours before any rounding. A missing one has an infinite square and a negative index."""

    squares: Array
    indices: Array

    def struct(self) -> _private.Neighbors:
        squares, indices = map(_private.packed, self)
        made = _private.Neighbors(address(squares), address(indices), *indices.shape)
        made.borrowed = squares, indices
        return made


class Source:
    """A chunk and its index, whose tree is built by the first search. It travels and spills as the chunk alone."""

    def __init__(self, chunk: Chunk, question: Question) -> None:
        self.chunk, self.question = chunk, question
        self._lock = threading.Lock()
        self._handle: Handle | None = None

    def open(self) -> Handle:
        """Checks the points and the device."""
        with self._lock:
            if self._handle is None:
                self._handle = self._create()
            return self._handle

    def _create(self) -> Handle:
        asked = self.question
        if asked.of_places:
            return create_handle(places(*self.chunk), asked.device, copy=False)
        options = {"method": asked.method, "period": asked.period, "invalid": asked.invalid, "device": asked.device}
        return Index(self.chunk.values, copy=False, **options)._open_handle()

    def search(self, queries: Chunk, k: int, mask: Array | None = None) -> Found:
        shape = queries.size, max(1, min(k, self.chunk.size))
        found = Found(np.empty(shape), np.empty(shape, np.int64))
        left_out = None if mask is None else _arrays.view(mask, "mask")
        options = query_options(self.question.max_distance, left_out, self.question.squared)
        _private.run("search", self.open().pointer, queries.struct(), options, found.struct())
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return Source, (self.chunk, self.question)

    def __sizeof__(self) -> int:
        """Dask asks once, before there is a tree, and spills by the answer."""
        own = sum(part.nbytes for part in self.chunk if part is not None)
        return own + self.chunk.size * (
            self.chunk.d * (8 if self.question.of_places else self.chunk.values.itemsize) + 16
        )
