"""What each chunk of the source tells the queries about itself: boxes round its points, and a sample of them."""

import math
from typing import Any, NamedTuple

import numpy as np

from ._chunks import Array, Chunk, Question, Source

_MOST_TILES = 64
_MOST_BOX_VALUES = 512  # for one chunk
_FEWEST_TILE_POINTS = 64
_MOST_SAMPLED = 1024  # from one chunk, unless k is more
_ROWS_PER_SAMPLE = 32
_SAMPLE_VALUES = 1 << 22  # from all chunks


class Survey(NamedTuple):
    boxes: Array
    sample: Array | None


class Directory(NamedTuple):
    """What every chunk of queries needs to know of the source."""

    boxes: Array
    owners: Array  # each box's chunk
    sample: Source | None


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
    wanted = max(k + 1, min(len(rows) // _ROWS_PER_SAMPLE, _MOST_SAMPLED))
    count = min(wanted, len(rows) // 2, _SAMPLE_VALUES // (chunk_count * chunk.d))
    return chunk.take(np.random.default_rng(0).choice(rows, count, replace=False)).values


def survey(source: Source, mask: Array | None, chunk_count: int) -> Survey:
    """Places have no sample: a resampler may yet leave out more of them, so only its radius can be trusted."""
    chunk, question = source.chunk, source.question
    if (chunk_count == 1 or not question.has_boxes) and chunk.size:  # there is nothing to choose between
        return Survey(np.repeat([[-math.inf, math.inf]], chunk.d, axis=1), None)
    sample = None if question.of_places or not question.has_boxes else _sample(chunk, mask, question.k, chunk_count)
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
