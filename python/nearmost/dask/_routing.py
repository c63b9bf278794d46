"""Decides which chunks of the source each query must visit. What it skips cannot hold a neighbour."""

import itertools
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import _private
from ._chunks import Array, Chunk, Question, Source
from ._exchange import Bag
from ._private import address

_QUERY_RUN = 128  # consecutive queries that are first tested as one box
_MOST_TILES = 64
_MOST_BOX_VALUES = 512  # for one chunk
_FEWEST_TILE_POINTS = 64
_MOST_SAMPLED = 1024  # from one chunk, unless k is more
_SAMPLED_SHARE = 32
_SAMPLE_VALUES = 1 << 22  # from all chunks
_PATCH = 4, 128  # the tree takes 4 rows of an image at once, but would not know a narrower one for an image
_WHOLE_SHARE = 0.75  # beyond which cutting queries out costs more than searching the rest
_MOST_COPIES = 3  # of a chunk of queries, in the parts that are cut from it


class Survey(NamedTuple):
    boxes: Array
    sample: Array | None


class Directory(NamedTuple):
    """What every chunk of queries needs to know of the source."""

    boxes: Array
    owners: Array  # each box's chunk
    sample: Source | None


class Request(NamedTuple):
    sender: int
    rows: Array | None  # of the sender's queries; None for all
    queries: Chunk


def _tiles(chunk: Chunk, count: int) -> list[Chunk]:
    """About so many squares of an image."""
    assert chunk.latitudes is not None
    side = math.ceil(math.sqrt(chunk.size / count))
    height = min(side, chunk.values.shape[0])
    width = min(math.ceil(side * side / height), chunk.values.shape[1])
    height = max(height, side * side // width)
    corners = itertools.product(range(0, chunk.values.shape[0], height), range(0, chunk.values.shape[1], width))
    windows = (np.s_[top : top + height, left : left + width] for top, left in corners)
    return [Chunk(chunk.values[window], chunk.latitudes[window]) for window in windows]


def _boxes(chunk: Chunk, period: tuple[float, ...] | None) -> Array:
    """Several, since one box round a strip of a swath would cover many other strips."""
    count = max(1, min(_MOST_TILES, _MOST_BOX_VALUES // chunk.d, chunk.size // _FEWEST_TILE_POINTS))
    if chunk.latitudes is not None and chunk.latitudes.ndim == 2 and chunk.size:
        return np.concatenate([tile.boxes(tile.size, period) for tile in _tiles(chunk, count)])
    return chunk.boxes(max(1, math.ceil(chunk.size / count)), period)


def _sample(chunk: Chunk, mask: Array | None, k: int, chunk_count: int) -> Array:
    rows = np.arange(chunk.size) if mask is None else np.flatnonzero(~mask)
    wanted = max(k + 1, min(len(rows) // _SAMPLED_SHARE, _MOST_SAMPLED))
    count = min(wanted, len(rows) // 2, _SAMPLE_VALUES // (chunk_count * chunk.d))
    return chunk.take(np.random.default_rng(0).choice(rows, count, replace=False)).values


def survey(source: Source, mask: Array | None, chunk_count: int) -> Survey:
    """Places have no sample: a resampler may yet leave out more of them, so only its radius can be trusted."""
    chunk, question = source.chunk, source.question
    if chunk_count == 1 and chunk.size:  # there is nothing to choose between
        return Survey(np.repeat([[-math.inf, math.inf]], chunk.d, axis=1), None)
    sample = None if question.of_places else _sample(chunk, mask, question.k, chunk_count)
    return Survey(_boxes(chunk, question.period), sample)


def directory(surveys: list[Any], question: Question) -> Directory:
    """In place of a survey may stand the error of its chunk. Raising it here names the first bad row of all."""
    for error in surveys:
        if isinstance(error, ValueError):
            raise ValueError(*error.args)
    boxes, samples = zip(*surveys, strict=True)
    owners = np.repeat(np.arange(len(boxes)), [len(some) for some in boxes])
    sample = None if samples[0] is None else Source(Chunk(np.concatenate(samples)), question)
    return Directory(np.concatenate(boxes), owners, sample)


class _Reach:
    """How far a chunk of queries looks."""

    def __init__(self, queries: Chunk, question: Question) -> None:
        self._queries, self._question = queries, question
        self._runs = queries.boxes(_QUERY_RUN, question.period)
        self._bounds: Array | None = None

    def tighten(self, sample: Source) -> None:
        """The k-th neighbour among some of the points is no nearer than the k-th among all."""
        k = self._question.k + self._question.of_self
        if k <= sample.chunk.size:
            self._bounds = sample.search(self._queries, k).squares[:, -1].copy()

    def _flagged(self, function: str, boxes: Array, count: int) -> Array:
        flags, boxes = np.zeros(count, bool), _private.packed(boxes)
        _private.run(
            function,
            self._queries.struct(self._question.period),
            _private.Boxes(address(self._runs), len(self._runs), _QUERY_RUN),
            _private.Limit(self._question.max_distance, self._question.squared, address(self._bounds)),
            _private.Boxes(address(boxes), len(boxes)),
            address(flags),
        )
        return flags

    def boxes_near(self, boxes: Array) -> Array:
        return np.flatnonzero(self._flagged("flag_boxes", boxes, len(boxes)))

    def queries_near(self, boxes: Array) -> Array:
        """A flag for each."""
        return self._flagged("flag_queries", boxes, self._queries.size)


def _patches(queries: Chunk, flags: Array) -> tuple[Array, Chunk]:
    """The patches of an image that hold a flag, one below another, since an image is searched faster than a list.

    Where a patch overhangs the image it repeats the edge with no position, and so finds nothing there.
    """
    (height, width), (tall, wide) = queries.values.shape, _PATCH
    padded = np.pad(flags.reshape(height, width), [(0, -height % tall), (0, -width % wide)])
    down, across = np.nonzero(
        padded.reshape(-1, tall, padded.shape[1]).any(axis=1).reshape(len(padded) // tall, -1, wide).any(axis=2)
    )
    rows = (down[:, None] * tall + np.arange(tall))[:, :, None]
    columns = (across[:, None] * wide + np.arange(wide))[:, None, :]
    positions = (np.minimum(rows, height - 1) * width + np.minimum(columns, width - 1)).reshape(-1, wide)
    lon, lat = queries.take(positions)
    assert lat is not None
    if padded.size > flags.size:
        lat = lat.astype(np.result_type(lat, np.float32), copy=False)
        lat[((rows >= height) | (columns >= width)).reshape(-1, wide)] = np.nan
    return positions.reshape(-1), Chunk(lon, lat)


def _cut(queries: Chunk, flags: Array) -> tuple[Array, Chunk]:
    is_image = queries.latitudes is not None and queries.values.ndim == 2
    if is_image and all(size >= 2 * side for size, side in zip(queries.values.shape, _PATCH, strict=True)):
        return _patches(queries, flags)
    rows = np.flatnonzero(flags)
    return rows, queries.take(rows)


def route(queries: Chunk, known: Directory, sender: int, question: Question) -> Bag:
    """A request for each chunk of the source that may matter to these queries."""
    whole = Request(sender, None, queries)
    if queries.size == 0 or len(known.boxes) == 0:
        return Bag({})
    if known.owners[0] == known.owners[-1]:
        return Bag({int(known.owners[0]): [whole]})
    reach = _Reach(queries, question)
    near = reach.boxes_near(known.boxes)
    if known.sample and len(np.unique(known.owners[near])) > 1:
        reach.tighten(known.sample)
        near = reach.boxes_near(known.boxes)
    requests = {}
    contiguous = cache(queries.contiguous)  # or each part that is cut from a strided chunk would copy all of it
    room = _MOST_COPIES * queries.size
    owners, firsts = np.unique(known.owners[near], return_index=True)
    for owner, own in zip(owners.tolist(), np.split(near, firsts)[1:], strict=True):
        flags = reach.queries_near(known.boxes[own])
        count = np.count_nonzero(flags)
        if count > min(room, _WHOLE_SHARE * queries.size):
            requests[owner] = [whole]
        elif count:
            requests[owner] = [Request(sender, *_cut(contiguous(), flags))]
            room -= requests[owner][0].queries.size
    return Bag(requests)
