"""Decides which chunks of the source each query must visit. What it skips cannot hold a neighbour."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from . import _patches, _private
from ._chunks import Array, Chunk, Question, Source
from ._exchange import Bag
from ._merging import Which
from ._private import address

_QUERY_RUN = 128  # consecutive queries that are first tested as one box
_MOST_TILES = 64
_MOST_BOX_VALUES = 512  # for one chunk
_FEWEST_TILE_POINTS = 64
_MOST_SAMPLED = 1024  # from one chunk, unless k is more
_SAMPLED_SHARE = 32
_SAMPLE_VALUES = 1 << 22  # from all chunks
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
    rows: Which
    queries: Chunk


def _boxes(chunk: Chunk, period: tuple[float, ...] | None) -> Array:
    """Several, since one box round a strip of a swath would cover many other strips."""
    count = max(1, min(_MOST_TILES, _MOST_BOX_VALUES // chunk.d, chunk.size // _FEWEST_TILE_POINTS))
    area = max(1, math.ceil(chunk.size / count))
    if not chunk.is_image:
        return chunk.boxes(area, period)
    height, width = chunk.values.shape
    down = min(max(1, round(height / math.sqrt(area))), count)
    return chunk.boxes(math.ceil(width / (count // down)), lines=math.ceil(height / down))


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
    """How far a chunk of queries looks, and the parts of it that reach some boxes."""

    run, lines = _QUERY_RUN, 0
    unit = 1  # the queries that `near` counts as one

    def __init__(self, queries: Chunk, question: Question) -> None:
        self._queries, self._question = queries, question
        self._struct = queries.struct(question.period)
        self._runs = queries.boxes(self.run, question.period, self.lines)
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
            self._struct,
            _private.Boxes(address(self._runs), len(self._runs), self.run, self.lines),
            _private.Limit(self._question.max_distance, self._question.squared, address(self._bounds)),
            _private.Boxes(address(boxes), len(boxes)),
            address(flags),
        )
        return np.flatnonzero(flags)

    def boxes_near(self, boxes: Array) -> Array:
        return self._flagged("flag_boxes", boxes, len(boxes))

    def near(self, boxes: Array) -> Array:
        return self._flagged("flag_queries", boxes, self._queries.size)

    @cached_property
    def _contiguous(self) -> Chunk:
        """Or each part that is cut from a strided chunk would copy all of it."""
        return self._queries.contiguous()

    def cut(self, near: Array) -> tuple[Which, Chunk]:
        return near, self._contiguous.take(near)


class _ImageReach(_Reach):
    """It tests and sends whole patches, which spares the sines of their places."""

    run, lines = _patches.COLUMNS, _patches.LINES
    unit = run * lines

    def near(self, boxes: Array) -> Array:
        return self._flagged("flag_runs", boxes, len(self._runs))

    @cached_property
    def _cutter(self) -> _patches.Cutter:
        return _patches.Cutter(self._queries)

    def cut(self, near: Array) -> tuple[Which, Chunk]:
        return self._cutter.cut(near)


def route(queries: Chunk, known: Directory, sender: int, question: Question) -> Bag:
    """A request for each chunk of the source that may matter to these queries."""
    whole = Request(sender, None, queries)
    if queries.size == 0 or len(known.boxes) == 0:
        return Bag({})
    if known.owners[0] == known.owners[-1]:
        return Bag({int(known.owners[0]): [whole]})
    reach = (_ImageReach if _patches.has_patches(queries) else _Reach)(queries, question)
    near = reach.boxes_near(known.boxes)
    if known.sample and len(np.unique(known.owners[near])) > 1:
        reach.tighten(known.sample)
        near = reach.boxes_near(known.boxes)
    requests = {}
    room = _MOST_COPIES * queries.size
    owners, firsts = np.unique(known.owners[near], return_index=True)
    for owner, own in zip(owners.tolist(), np.split(near, firsts)[1:], strict=True):
        part = reach.near(known.boxes[own])
        count = len(part) * reach.unit
        if count > min(room, _WHOLE_SHARE * queries.size):
            requests[owner] = [whole]
        elif count:
            requests[owner] = [Request(sender, *reach.cut(part))]
            room -= count
    return Bag(requests)
