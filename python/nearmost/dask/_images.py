"""The tasks of resampling. Each chunk of the source sends its candidates' values, and a target picks among them.

Which candidates win is worked out once, for all images. An image with a mask of its own merges again only for the
targets that the mask touched.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from .._arrays import on_host
from ..geo._images import blend
from ..geo._methods import Method
from ._chunks import Array, Found, Question, Source
from ._exchange import Bag, received
from ._merging import Offer, Which, distances, merge
from ._patches import Patches
from ._routing import Request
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
    is_useful: bool  # whether the first search found anything
    changed: Array | None = None  # the rows of `found` that were searched again since


class Parcel(NamedTuple):
    """The values of one answer's neighbours. A missing neighbour brings some value, which is never picked."""

    window: Window
    values: Any
    answer: Answer | None  # if some answer may have changed


class Choice(NamedTuple):
    """Each target's neighbours, as places among its parcels' values, laid end to end in the source's order."""

    metres: Array
    slots: Array


class Blend(NamedTuple):
    """How neighbours become values."""

    question: Question
    method: Method
    fill_value: Any

    def used(self, found: Found) -> Found:
        return found if self.method.is_weighted else Found(found.squares[:, :1], found.indices[:, :1])

    def metres(self, squares: Array) -> Array:
        """Nearest values need none."""
        return (
            distances(squares, self.question, np.float64)
            if self.method.is_weighted
            else np.broadcast_to(0.0, squares.shape)
        )

    def __call__(self, values: Any, choice: Choice, shape: tuple[int, ...]) -> Any:
        """The choice is along the last axis of `values`."""
        image = blend(lambda _: choice, values, values.shape[-1:], choice.slots.shape[:1], self.method, self.fill_value)
        return image.reshape((*values.shape[:-1], *shape))


def search(source: Source, mask: Any, inbox: list[Bag], number: int) -> list[Answer]:
    left_out, answers = flat_mask(mask), []
    for request in received(inbox, number):
        found = source.search(request.queries, source.question.k, left_out)
        answers.append(Answer(request.sender, request.rows, found, bool(found.indices.max(initial=-1) >= 0)))
    return answers


def search_again(source: Source, mask: Any, inbox: list[Bag], answers: list[Answer], number: int) -> list[Answer]:
    """Only for the targets that had a masked pixel as a neighbour."""
    left_out = flat_mask(mask)
    if left_out is None or not left_out.any():
        return answers
    left_out_or_none = np.append(left_out, False)  # which the index -1 picks

    def revised(request: Request, answer: Answer) -> Answer:
        indices = answer.found.indices
        if not answer.is_useful or not len(entries := np.flatnonzero(left_out_or_none.take(indices))):
            return answer
        spoiled = np.unique(entries // indices.shape[1]) if indices.shape[1] > 1 else entries
        found = Found(answer.found.squares.copy(), indices.copy())
        again = source.search(request.queries.take(spoiled), source.question.k, left_out)
        found.squares[spoiled], found.indices[spoiled] = again
        changed = spoiled if answer.changed is None else np.concatenate([answer.changed, spoiled])
        return answer._replace(found=found, changed=changed)

    return [revised(*pair) for pair in zip(received(inbox, number), answers, strict=True)]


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


def _values_of(answer: Answer, pixels: Any, how: Blend) -> Any:
    return pixels.take(how.used(answer.found).indices.reshape(-1), axis=-1)


def _with_values(answer: Answer, pixels: Any, window: Window, how: Blend) -> tuple[Offer, Any]:
    return window.offer(answer.rows, how.used(answer.found)), _values_of(answer, pixels, how)


def offer_candidates(answers: list[Answer], window: Window, how: Blend) -> Bag:
    useful = (answer for answer in answers if answer.is_useful)
    return Bag({answer.sender: [window.offer(answer.rows, how.used(answer.found))] for answer in useful})


def _choose(offers: list[Offer], count: int, how: Blend) -> Choice:
    k = max(
        1, min(how.question.k if how.method.is_weighted else 1, sum(offer.found.indices.shape[1] for offer in offers))
    )
    found, slots = merge(offers, count, k, with_slots=True)
    return Choice(how.metres(found.squares), slots)


def choose(inbox: list[Bag], receiver: int, shape: tuple[int, ...], how: Blend) -> Choice:
    return _choose(sorted(received(inbox, receiver), key=lambda offer: offer.first_index), math.prod(shape), how)


def offer_values(answers: list[Answer], block: Any, window: Window, how: Blend, may_differ: bool) -> Bag:
    """`may_differ` says that the answers may not be those that were chosen among."""
    useful = [answer for answer in answers if answer.is_useful]
    pixels = _pixels_last(block, window) if useful else None
    return Bag(
        {each.sender: [Parcel(window, _values_of(each, pixels, how), each if may_differ else None)] for each in useful}
    )


def _pool(nothing: Any, values: list[Any]) -> Any:
    pools = [nothing, *values]
    return (np.ma if any(map(np.ma.isMaskedArray, pools)) else np).concatenate(pools, axis=-1)


def _pick(parcels: list[tuple[Offer, Any]], nothing: Any, shape: tuple[int, ...], how: Blend) -> Any:
    choice = _choose([offer for offer, _ in parcels], math.prod(shape), how)
    return how(_pool(nothing, [values for _, values in parcels]), choice, shape)


def _positions(rows: Which, count: int) -> Array:
    return np.arange(count) if rows is None else rows.positions() if isinstance(rows, Patches) else rows


def _pick_again(image: Any, parcels: list[Parcel], nothing: Any, how: Blend) -> None:
    """Mend the targets of which some answer has changed. `image` has its pixels flat."""
    count = image.shape[-1]
    answers = [parcel.answer for parcel in parcels if parcel.answer is not None]
    if all(answer.changed is None for answer in answers):
        return
    positions = [_positions(answer.rows, count) for answer in answers]
    is_stale = np.zeros(count, bool)
    for answer, own in zip(answers, positions, strict=True):
        if answer.changed is not None:
            is_stale[own[answer.changed]] = True
    stale, parts = np.flatnonzero(is_stale), []
    for parcel, answer, own in zip(parcels, answers, positions, strict=True):
        squares, indices = how.used(answer.found)
        rows = np.flatnonzero(is_stale.take(own, mode="clip"))
        rows = rows[indices[rows, 0] >= 0]  # which also drops the places where a patch overhangs
        entries = np.ravel(rows[:, None] * indices.shape[1] + np.arange(indices.shape[1]))
        offer = parcel.window.offer(np.searchsorted(stale, own[rows]), Found(squares[rows], indices[rows]))
        parts.append((offer, parcel.values.take(entries, axis=-1)))
    image[..., stale] = _pick(parts, nothing, stale.shape, how)


def pick_values(
    inbox: list[Bag], choice: Choice, receiver: int, nothing: Any, shape: tuple[int, ...], how: Blend
) -> Any:
    """`nothing` is the block's channels of no pixels."""
    parcels = sorted(received(inbox, receiver), key=lambda parcel: parcel.window.corner)
    image = how(_pool(nothing, [parcel.values for parcel in parcels]), choice, (math.prod(shape),))
    _pick_again(image, parcels, nothing, how)
    return image.reshape((*nothing.shape[:-1], *shape))


def pick_nothing(nothing: Any, shape: tuple[int, ...], how: Blend) -> Any:
    return _pick([], nothing, shape, how)


def pick_from_whole(answers: list[Answer], block: Any, window: Window, shape: tuple[int, ...], how: Blend) -> Any:
    """For a source of one chunk, which needs no merge."""
    pixels = _pixels_last(block, window)
    if not answers:
        return pick_nothing(pixels[..., :0], shape, how)
    squares, indices = how.used(answers[0].found)
    return how(pixels, Choice(how.metres(squares), indices), shape)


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
        return pick_nothing(nothing, shape, how)
    image = (
        np.ma.array(np.ma.stack(images), fill_value=how.fill_value)
        if np.ma.isMaskedArray(images[0])
        else np.stack(images)
    )
    return image.reshape((*nothing.shape[:-1], *shape))
