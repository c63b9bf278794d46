"""Delivers messages between tasks, when only the data can say who writes to whom.

A graph is fixed before any data is read, and a task for each pair of chunks would make it quadratic. So messages pass
through stages, as in a shuffle: each splits a bag of them a few ways by receiver, and joins a few such parts. That
takes n log n tasks, moves no array unless two tasks run on different workers, and is rerun like any other graph.
"""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np

from ._graph import Key, Layer

WAYS = 4

Condense = Callable[[int, list[Any]], list[Any]]


def _sizes(value: Any) -> Iterable[tuple[int, int]]:
    if isinstance(value, np.ndarray):
        yield id(value), value.nbytes
    elif isinstance(value, tuple | list):
        for part in value:
            yield from _sizes(part)


class Bag:
    """Messages by receiver. It is one object to Dask, so an array that many messages share is sent and weighed once."""

    def __init__(self, messages: dict[int, list[Any]]) -> None:
        self.messages = messages

    def __sizeof__(self) -> int:
        return sum(dict(_sizes(list(self.messages.values()))).values())


def received(bags: list[Bag], receiver: int) -> list[Any]:
    """In an order that depends on the graph alone."""
    return [message for bag in bags for message in bag.messages.get(receiver, ())]


def _split(bag: Bag, receivers: range) -> Bag:
    return Bag({receiver: messages for receiver, messages in bag.messages.items() if receiver in receivers})


def _join(bags: list[Bag], condense: Condense | None) -> Bag:
    joined = {receiver: received(bags, receiver) for bag in bags for receiver in bag.messages}
    return Bag({receiver: condense(receiver, some) for receiver, some in joined.items()} if condense else joined)


def stretches(whole: range, count: int) -> list[range]:
    """So many parts of nearly equal length."""
    return [whole[first:end] for first, end in pairwise(len(whole) * part // count for part in range(count + 1))]


def _ways(count: int) -> int:
    """The fewest that need no more stages than WAYS would."""
    stages = next(stages for stages in range(1, count + 1) if WAYS**stages >= count)
    return next(ways for ways in range(2, WAYS + 1) if ways**stages >= count)


def _join_each(layer: Layer, bags: list[Key], most: int, condense: Condense | None) -> list[Key]:
    groups = (bags[part.start : part.stop] for part in stretches(range(len(bags)), math.ceil(len(bags) / most)))
    return [layer.add(_join, group, condense=condense) if len(group) > 1 else group[0] for group in groups]


def deliver(layer: Layer, bags: list[Key], receivers: range, condense: Condense | None = None) -> list[list[Key]]:
    """For each receiver, at most WAYS bags that hold its messages and no others.

    `condense(receiver, messages)` may replace messages that meet on the way by fewer.
    """
    while len(bags) > WAYS * len(receivers):
        bags = _join_each(layer, bags, WAYS, condense)
    if len(receivers) == 1:
        return [bags]
    ways = len(receivers) if len(bags) == 1 else _ways(len(receivers))
    inboxes = []
    for some in stretches(receivers, ways):
        parts = [layer.add(_split, bag, receivers=some) for bag in bags]
        inboxes += deliver(layer, parts if len(some) == 1 else _join_each(layer, parts, ways, condense), some, condense)
    return inboxes
