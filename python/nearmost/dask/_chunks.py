"""One chunk of points or places inside a task: its boxes, its index, and a search of it."""

import ctypes
import math
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _arrays, _binding
from .._handle import Handle, query_options
from .._homes import NUMPY
from .._index import Index
from ..geo._fitted import AnyPlaces
from ..geo._index import create_handle
from ..geo._places import places
from . import _private
from ._private import address

Array = NDArray[Any]

VECTOR = np.dtype([("xyz", np.float64, 3)])  # a unit vector, as one element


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
    metric: Any = "euclidean"

    @property
    def has_boxes(self) -> bool:
        """Whether a box round some rows, as they are given, bounds their distances."""
        return bool(self.metric == "euclidean")


class _Vectors(NamedTuple):
    """Places that are packed unit vectors already."""

    values: Array
    shape: tuple[int, ...]
    home: Any = NUMPY

    def struct(self) -> _binding.Places:
        columns = self.shape[-1]
        rows = math.prod(self.shape[:-1])
        marked = _binding.Array(self.values.ctypes.data, _private.PLACES_OF_VECTORS, _binding.HOST, rows, columns)
        return _binding.Places(marked, marked)


class Chunk(NamedTuple):
    """Points in rows; or places of any shape, as longitudes and latitudes or as elements of the type VECTOR."""

    values: Array
    latitudes: Array | None = None

    @property
    def are_places(self) -> bool:
        return self.latitudes is not None or self.values.dtype == VECTOR

    @property
    def size(self) -> int:
        return self.values.size if self.are_places else len(self.values)

    @property
    def d(self) -> int:
        return 3 if self.are_places else self.values.shape[1]

    @property
    def is_image(self) -> bool:
        return self.are_places and self.values.ndim == 2 and self.size > 0

    def contiguous(self) -> "Chunk":
        return Chunk(_private.packed(self.values), _private.packed(self.latitudes))

    def take(self, rows: Array) -> "Chunk":
        if not self.are_places:
            return Chunk(self.values.take(rows, axis=0))
        return Chunk(*(part.take(rows) for part in self if part is not None))

    def places(self) -> AnyPlaces:
        if self.latitudes is None:
            return _Vectors(_private.packed(self.values), self.values.shape)
        return places(self.values, self.latitudes)

    def struct(self, period: tuple[float, ...] | None = None) -> _private.Chunk:
        lengths = None if period is None else np.array(period)
        borrowed: Any = self.places() if self.are_places else _arrays.view(self.values, "points")
        if self.are_places:
            both = borrowed.struct()
            made = _private.Chunk(both.lon, ctypes.pointer(both.lat), address(lengths))
        else:
            made = _private.Chunk(borrowed.matrix(), None, address(lengths))
        made.borrowed = borrowed, lengths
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
            return create_handle(self.chunk.places(), asked.device, copy=False)
        options = {"method": asked.method, "period": asked.period, "invalid": asked.invalid, "device": asked.device}
        return Index(self.chunk.values, copy=False, metric=asked.metric, **options)._open_handle()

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
