"""What every task does first, wherever it runs: check the version, and divide the cores among the tasks."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from .. import _binding, _call
from .._binding import VERSION

_busy_threads: set[int] = set()


class Terms(NamedTuple):
    """Those of the thread that built the graph."""

    version: str
    threads: int | None
    memory: int | None

    @classmethod
    def here(cls) -> "Terms":
        limits = _call._settings.threads, _call._settings.memory
        return cls(VERSION, *(None if limit == _binding.DEFAULT else limit for limit in limits))


def _has_siblings() -> bool:
    """Whether other processes, which this one cannot see, may be running tasks on the same cores."""
    with suppress(KeyError, ValueError):
        return sys.modules["distributed"].get_worker() is not None
    return multiprocessing.parent_process() is not None


@contextmanager
def _threads_for_task() -> Iterator[int]:
    own = threading.get_ident()
    _busy_threads.add(own)
    try:
        cores = 1 if _has_siblings() and not os.environ.get("NEARMOST_THREADS") else _call.thread_count()
        yield max(1, cores // len(_busy_threads))
    finally:
        _busy_threads.discard(own)


def run_task(terms: Terms, function: Callable[..., Any], /, *arguments: Any, **constants: Any) -> Any:
    if terms.version != VERSION:
        raise RuntimeError(f"the client has nearmost {terms.version}, but a worker has {VERSION}; install one version")
    with _threads_for_task() as threads, _call.limits(terms.threads or threads, terms.memory), _call.progress(None):
        return function(*arguments, **constants)
