"""Builds Dask graphs, a layer at a time."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import dask
import dask.array
import numpy as np
from dask.base import tokenize
from dask.core import flatten
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.utils import parse_bytes

from ._worker import Terms, run_task

Key = tuple[Any, ...]
Chunks = tuple[tuple[int, ...], ...]
Task = tuple[Any, ...]


def chunk_bytes() -> int:
    """What the user thinks that a task can hold with ease."""
    return int(parse_bytes(dask.config.get("array.chunk-size")))


def keys_of(array: Any) -> list[Key]:
    """In row-major order."""
    return list(flatten(array.__dask_keys__()))


class Layer:
    """Tasks over some Dask arrays and other layers. Those and `options` must decide every task's result."""

    def __init__(self, label: str, inputs: Iterable[Any], *options: Any) -> None:
        self._inputs = [given for given in inputs if given is not None]
        self._terms = Terms.here()
        token = tokenize([given.name for given in self._inputs], options, tuple(self._terms))
        self.name = f"nearmost-{label}-{token}"
        self._tasks: dict[Key, Task] = {}

    def task(self, function: Callable[..., Any], *keys: Any, **constants: Any) -> Task:
        """Dask replaces each key, or list of them, by results. It never looks inside the constants."""
        return (partial(run_task, self._terms, function, **constants), *keys)

    def add(self, function: Callable[..., Any], *keys: Any, **constants: Any) -> Key:
        key = f"{function.__name__.replace('_', '-').strip('-')}-{self.name}", len(self._tasks)
        self._tasks[key] = self.task(function, *keys, **constants)
        return key

    def __dask_graph__(self) -> Any:
        graphs = [given.__dask_graph__() for given in self._inputs]
        below = {name for given in self._inputs for name in given.__dask_layers__()}
        return HighLevelGraph.merge(*graphs, HighLevelGraph({self.name: self._tasks}, {self.name: below}))

    def __dask_layers__(self) -> tuple[str]:
        return (self.name,)

    def array(self, tasks: Iterable[Task], chunks: Chunks, meta: Any) -> Any:
        """Finish the layer with a task for each block of an array, in row-major order."""
        for block, task in zip(np.ndindex(*map(len, chunks)), tasks, strict=True):
            self._tasks[(self.name, *block)] = task
        return dask.array.Array(self.__dask_graph__(), self.name, chunks, meta=meta)

    def compute(self, task: Task) -> Any:
        """Finish the layer with one task, and run it on the current scheduler."""
        self._tasks[self.name, 0] = task
        return Delayed((self.name, 0), self.__dask_graph__(), layer=self.name).compute()
