"""The tasks of resampling. Each chunk of the source sends its candidates with their values, and a target picks."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..geo._images import blend
from ._chunks import Array, Found, Question, Source
from ._exchange import Bag, received
from ._inputs import on_host
from ._merging import Offer, Which, distances, merge
from ._search import flat_mask


class Window(NamedTuple):
    """A chunk's place in the source."""

    corner: tuple[int, ...]
    shape: tuple[int, ...]
    whole: tuple[int, ...]

    def offer(self, rows: Which, found: Found) -> Offer:
        """Row-major order within a chunk is that of the whole, so ties fall the same way. Missing stays negative."""
        indices = found.indices
        for axis in range(1, len(self.shape)):
            if gap := (self.whole[axis] - self.shape[axis]) * math.prod(self.whole[axis + 1 :]):
                indices = indices + found.indices // math.prod(self.shape[axis:]) * gap
        first = sum(start * math.prod(self.whole[axis + 1 :]) for axis, start in enumerate(self.corner))
        return Offer(rows, Found(found.squares, indices), first)


class Answer(NamedTuple):
    """To one request, with the chunk's own indices."""

    sender: int
    rows: Which
    found: Found


class Blend(NamedTuple):
    """How neighbours become values."""

    question: Question
    sigma: float  # 0 for the nearest value
    fill_value: Any

    def used(self, found: Found) -> Found:
        return found if self.sigma else Found(found.squares[:, :1], found.indices[:, :1])

    def __call__(self, values: Any, squares: Array, picks: Array, shape: tuple[int, ...]) -> Any:
        """`picks` are positions along the last axis of `values`."""
        metres = distances(squares, self.question, np.float64) if self.sigma else squares
        image = blend(
            lambda _: (metres, picks), values, values.shape[-1:], picks.shape[:1], self.sigma, self.fill_value
        )
        return image.reshape((*values.shape[:-1], *shape))


def search(source: Source, mask: Any, inbox: list[Bag], number: int) -> list[Answer]:
    left_out = flat_mask(mask)
    return [
        Answer(request.sender, request.rows, source.search(request.queries, source.question.k, left_out))
        for request in received(inbox, number)
    ]


def search_again(source: Source, mask: Any, inbox: list[Bag], answers: list[Answer], number: int) -> list[Answer]:
    """Only for the targets that had a masked pixel as a neighbour."""
    left_out = flat_mask(mask)
    if left_out is None or not left_out.any():
        return answers
    revised = []
    for request, answer in zip(received(inbox, number), answers, strict=True):
        found = answer.found
        spoiled = np.flatnonzero((left_out[found.indices] & (found.indices >= 0)).any(axis=1))
        if len(spoiled):
            found = Found(found.squares.copy(), found.indices.copy())
            again = source.search(request.queries.take(spoiled), source.question.k, left_out)
            found.squares[spoiled], found.indices[spoiled] = again
        revised.append(answer._replace(found=found))
    return revised


def offer_neighbors(answers: list[Answer], window: Window) -> Bag:
    return Bag({answer.sender: [window.offer(answer.rows, answer.found)] for answer in answers})


def pick_neighbors(inbox: list[Bag], receiver: int, shape: tuple[int, ...], question: Question) -> Found:
    return merge(received(inbox, receiver), math.prod(shape), question.k).found


def metres_of(found: Found, shape: tuple[int, ...], question: Question) -> Array:
    return distances(found.squares, question, np.float64).reshape(*shape, question.k)


def indices_of(found: Found, shape: tuple[int, ...], question: Question) -> Array:
    return found.indices.reshape(*shape, question.k)


def _pixels_last(block: Any, window: Window) -> Any:
    data = on_host(block)
    return data.reshape(*data.shape[: data.ndim - len(window.shape)], math.prod(window.shape))


def _with_values(answer: Answer, pixels: Any, window: Window, how: Blend) -> tuple[Offer, Any]:
    """A missing neighbour brings some value, which is never picked."""
    found = how.used(answer.found)
    return window.offer(answer.rows, found), pixels.take(found.indices.reshape(-1), axis=-1)


def offer_values(answers: list[Answer], block: Any, window: Window, how: Blend) -> Bag:
    useful = [answer for answer in answers if (answer.found.indices >= 0).any()]
    pixels = _pixels_last(block, window) if useful else None
    return Bag({answer.sender: [_with_values(answer, pixels, window, how)] for answer in useful})


def _pick(parcels: list[tuple[Offer, Any]], nothing: Any, shape: tuple[int, ...], how: Blend) -> Any:
    pools = [nothing, *(values for _, values in parcels)]
    pool = (np.ma if any(map(np.ma.isMaskedArray, pools)) else np).concatenate(pools, axis=-1)
    k = max(1, min(how.question.k if how.sigma else 1, sum(offer.found.indices.shape[1] for offer, _ in parcels)))
    found, slots = merge([offer for offer, _ in parcels], math.prod(shape), k, with_slots=True)
    return how(pool, found.squares, slots, shape)


def pick_values(inbox: list[Bag], receiver: int, nothing: Any, shape: tuple[int, ...], how: Blend) -> Any:
    """`nothing` is the block's channels of no pixels."""
    return _pick(received(inbox, receiver), nothing, shape, how)


def pick_from_whole(answers: list[Answer], block: Any, window: Window, shape: tuple[int, ...], how: Blend) -> Any:
    """For a source of one chunk, which needs no merge."""
    pixels = _pixels_last(block, window)
    return how(pixels, *how.used(answers[0].found), shape) if answers else _pick([], pixels[..., :0], shape, how)


def offer_channels(
    source: Source,
    mask: Any,
    inbox: list[Bag],
    answers: list[Answer],
    block: Any,
    number: int,
    window: Window,
    how: Blend,
) -> Bag:
    """As `offer_values`, but each channel leaves out its own missing pixels, and so makes an offer of its own."""
    if not answers:
        return Bag({})
    pixels, left_out = _pixels_last(block, window), flat_mask(mask)
    parcels: dict[int, list[Any]] = {answer.sender: [] for answer in answers}
    for channel in pixels.reshape(-1, pixels.shape[-1]):
        missing = np.isnan(np.ma.getdata(channel)) | np.ma.getmaskarray(channel)
        for answer in search_again(source, missing if left_out is None else missing | left_out, inbox, answers, number):
            parcels[answer.sender].append(_with_values(answer, channel, window, how))
    return Bag({sender: [channels] for sender, channels in parcels.items()})


def pick_channels(inbox: list[Bag], receiver: int, nothing: Any, shape: tuple[int, ...], how: Blend) -> Any:
    channels = zip(*received(inbox, receiver), strict=True)
    images = [_pick(list(parcels), nothing.reshape(0), shape, how) for parcels in channels]
    if not images:
        return _pick([], nothing, shape, how)
    image = (
        np.ma.array(np.ma.stack(images), fill_value=how.fill_value)
        if np.ma.isMaskedArray(images[0])
        else np.stack(images)
    )
    return image.reshape((*nothing.shape[:-1], *shape))
