"""Delivers messages between tasks, when only the data can say who writes to whom.

A graph is fixed before any data is read, and a task for each pair of chunks would make it quadratic. So messages pass
through a shuffle: n bags of them are joined √n at a time, split by groups of √n receivers, joined for each group, and
split for each receiver. That takes about 2n tasks, moves no array unless two tasks run on different workers, and is
rerun like any other graph. Where one task could not hold √n bags, there are more stages of fewer.
"""

import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ._graph import Key, Layer

_FEWEST_WAYS = 4  # however large the bags
_MOST_UNJOINED = 2  # bags, which are split for each receiver as they are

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
    return [whole[len(whole) * part // count : len(whole) * (part + 1) // count] for part in range(count)]


def _ways(count: int, room: int) -> int:
    """How many of `count` bags one task joins: the fewest that need no more stages than memory does."""
    most = max(_FEWEST_WAYS, room)
    stages = next(stages for stages in itertools.count(2) if most**stages >= count)
    return next(ways for ways in itertools.count(2) if ways**stages >= count)


def deliver(
    layer: Layer, bags: list[Key], receivers: range, room: int, condense: Condense | None = None
) -> list[list[Key]]:
    """For each receiver, a few bags that hold its messages and no others.

    One task has `room` for the messages of so many senders, or receivers. `condense(receiver, messages)` may replace
    messages that meet on the way by fewer.
    """
    ways = _ways(max(len(bags), len(receivers)), room)

    def joined(bags: list[Key]) -> list[Key]:
        # Neighbours write to the same receivers, so joining them would gather more in one task at every stage.
        count = math.ceil(len(bags) / ways)
        groups = (bags[first::count] for first in range(count))
        return [layer.add(_join, group, condense=condense) if len(group) > 1 else group[0] for group in groups]

    def inboxes(bags: list[Key], receivers: range) -> list[list[Key]]:
        if len(receivers) == 1:
            return [bags] if len(bags) <= ways else inboxes(joined(bags), receivers)
        bags = bags if len(bags) <= _MOST_UNJOINED else joined(bags)
        count = len(receivers) if len(bags) <= _MOST_UNJOINED else min(ways, math.ceil(len(receivers) / ways))
        return [
            inbox
            for some in stretches(receivers, count)
            for inbox in inboxes([layer.add(_split, bag, receivers=some) for bag in bags] if count > 1 else bags, some)
        ]

    return inboxes(bags, receivers)
