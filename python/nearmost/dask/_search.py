"""The graph that takes queries to the chunks of a source, and brings what they find back.

Each chunk of the source is indexed and surveyed. Each chunk of queries reads the surveys, and sends requests to the
chunks that may matter. A station is the task that answers one source chunk's requests from one wave of query chunks.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._arrays import host_coordinates, on_host
from ._chunks import Array, Chunk, Question, Source
from ._exchange import Bag, Condense, deliver, stretches
from ._graph import Key, Layer, chunk_bytes
from ._inputs import numbered_from, refuse_invalid
from ._routing import route
from ._survey import Directory, Survey, directory, survey

NEIGHBOR_BYTES = 16
_FEWEST_STATION_PLACES = 1 << 19  # on average, which repay the tasks of a further wave
_USUAL_COPIES = 2  # of a chunk of queries, in its requests
_USUAL_SPREAD = 4  # the stations that share a wave of places, at the least


class Piece(NamedTuple):
    """A chunk in the graph."""

    keys: list[Key]  # its rows; or its longitudes and latitudes; or a Chunk
    first: int  # of its rows
    size: int


class Station(NamedTuple):
    number: int  # of its chunk of the source
    source: Key
    inbox: list[Key]


def flat_mask(block: Any) -> Array | None:
    return None if block is None else np.asarray(on_host(block)).reshape(-1)


def _chunk(blocks: list[Any], name: str, question: Question) -> Chunk:
    if not question.of_places:
        return Chunk(host_coordinates(blocks[0], name))
    if isinstance(blocks[0], Chunk):
        return blocks[0]
    lon, lat = blocks
    return Chunk(host_coordinates(lon, "lon"), host_coordinates(lat, "lat"))


def _index(blocks: list[Any], first: int, question: Question) -> Source | ValueError:
    try:
        with numbered_from(first):
            source = Source(_chunk(blocks, "points", question), question)
            source.open()
    except ValueError as error:
        return error
    return source


def _survey(source: Source | ValueError, mask: Any, chunk_count: int) -> Survey | ValueError:
    return source if isinstance(source, ValueError) else survey(source, flat_mask(mask), chunk_count)


def _route(blocks: list[Any], known: Directory, sender: int, first: int, question: Question) -> Bag:
    with numbered_from(first):
        queries = _chunk(blocks, "queries", question)
        if not question.of_places:
            refuse_invalid(queries.values, "queries", question.invalid, question.metric)
    return route(queries, known, sender, question)


def _wave_count(source_count: int, queries: Sequence[Piece], query_bytes: int, question: Question) -> int:
    """Enough to keep as many tasks busy as there are chunks, and to bound what one station may be sent.

    Points in no order send every query to every chunk. Places come in order, and need only a guard against skew.
    """
    fewest = math.ceil(len(queries) / source_count)
    count = sum(piece.size for piece in queries)
    wanted = math.ceil(count * (query_bytes + question.k * NEIGHBOR_BYTES) / chunk_bytes())
    if question.of_places:
        wanted = min(math.ceil(wanted / _USUAL_SPREAD), count // (source_count * _FEWEST_STATION_PLACES))
    return min(max(fewest, wanted), len(queries))


class Search:
    """Adds to `layer` the tasks that fill each station's inbox."""

    def __init__(
        self,
        layer: Layer,
        question: Question,
        points: Sequence[Piece],
        masks: Sequence[Key | None],
        queries: Sequence[Piece],
        query_bytes: int,
    ) -> None:
        sources = [layer.add(_index, piece.keys, first=piece.first, question=question) for piece in points]
        surveys = [layer.add(_survey, *pair, chunk_count=len(points)) for pair in zip(sources, masks, strict=True)]
        known = layer.add(directory, surveys, question=question)
        bags = [
            layer.add(_route, piece.keys, known, sender=sender, first=piece.first, question=question)
            for sender, piece in enumerate(queries)
        ]
        self._source_count, self._question = len(points), question
        self._sizes = [piece.size for piece in queries]
        self._waves = stretches(range(len(queries)), _wave_count(len(points), queries, query_bytes, question))
        # Read once: later layers take their names from this one, so the same names must mean the same shuffle.
        self._task_bytes = chunk_bytes()
        room = self._room(_USUAL_COPIES * max(self._sizes) * query_bytes)
        self.stations = [
            Station(number, sources[number], inbox)
            for wave in self._waves
            for number, inbox in enumerate(deliver(layer, bags[wave.start : wave.stop], range(len(points)), room))
        ]

    def _room(self, bag_bytes: int) -> int:
        return self._task_bytes // max(1, bag_bytes)

    def send_back(
        self, layer: Layer, bags: list[Key], value_bytes: int = 0, condense: Callable[[range], Condense] | None = None
    ) -> list[list[Key]]:
        """From a bag of replies for each station, the inbox of each chunk of queries.

        Each neighbour in a reply brings `value_bytes` with it.
        """
        inboxes = []
        for wave, first in zip(self._waves, range(0, len(bags), self._source_count), strict=True):
            sizes = self._sizes[wave.start : wave.stop]
            answered = _USUAL_COPIES * max(sizes) if self._question.of_places else sum(sizes)
            room = self._room(answered * self._question.k * (NEIGHBOR_BYTES + value_bytes))
            replies = bags[first : first + self._source_count]
            inboxes += deliver(layer, replies, wave, room, condense and condense(wave))
        return inboxes
