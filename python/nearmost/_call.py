"""The calling thread's limits, progress callback and explanations, and the one way into a long library call."""

import ctypes
import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from . import _binding, _explanation, _options, _stream
from ._explanation import Explanation

Callback = Callable[[int, int], object]


class _Settings(threading.local):
    threads = _binding.DEFAULT
    memory = _binding.DEFAULT
    callback: Callback | None = None
    listeners: tuple[list[Explanation], ...] = ()


_settings = _Settings()


@contextmanager
def _changed(**values: Any) -> Iterator[None]:
    before = {name: getattr(_settings, name) for name in values}
    vars(_settings).update(values)
    try:
        yield
    finally:
        vars(_settings).update(before)


def limits(threads: int | None = None, memory: int | None = None) -> AbstractContextManager[None]:
    """Limit the CPU threads, and the bytes of temporaries, of this thread's calls inside a `with` block.

    None keeps the limit that is already in force. Answers never depend on either.
    """
    given = {"threads": threads, "memory": memory}
    return _changed(**{name: _options.positive_integer(v, name) for name, v in given.items() if v is not None})


def progress(callback: Callback | None) -> AbstractContextManager[None]:
    """Have this thread's calls inside a `with` block run `callback(done, total)` as they go, and when they end.

    An exception from the callback cancels the call, and is raised from it.
    """
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable, not {callback!r}")
    return _changed(callback=callback)


@contextmanager
def explain() -> Iterator[list[Explanation]]:
    """Collect how this thread's calls inside a `with` block ran: a list, which gains a dict for each.

    The dicts are for people and tests, and any release may change their keys.
    """
    calls: list[Explanation] = []
    with _changed(listeners=(*_settings.listeners, calls)):
        yield calls


@contextmanager
def unwaited() -> Iterator[None]:
    """Let the calls inside return once their work is in their arrays' stream."""
    before, _stream.state.no_wait = _stream.state.no_wait, True
    try:
        yield
    finally:
        _stream.state.no_wait = before


def part_of_work(before: int, total: int) -> AbstractContextManager[None]:
    """Report the calls inside as the part of a larger job that starts at `before`."""
    callback = _settings.callback
    return _changed(callback=callback and (lambda done, size: size and callback(before + done, total)))


def report(done: int, total: int) -> None:
    """Tell the callback of work that is no call of the library."""
    if callback := _settings.callback:
        with progress(None):
            callback(done, total)


def memory_limit() -> int | None:
    if _settings.memory != _binding.DEFAULT:
        return _settings.memory
    text = os.environ.get("NEARMOST_MEMORY", "")
    return int(text) if text.isdecimal() else None


def default_thread_count() -> int:
    threads = ctypes.c_int64()
    _binding.check(_binding.library.nmst_threads_get(threads))
    return threads.value


def thread_count() -> int:
    return default_thread_count() if _settings.threads == _binding.DEFAULT else _settings.threads


def _serve(function: Callable[[Any], object] | None, raised: list[BaseException]) -> Generator[int, Any, None]:
    # Python handles Ctrl-C as soon as it runs again. A function would get it before reaching its `try`, and ctypes
    # would drop it. A generator resumes inside the `try`.
    while True:
        try:
            while True:
                state = yield len(raised)
                if function is not None:
                    function(state.contents)
        except GeneratorExit:
            return
        except BaseException as error:
            raised.append(error)


def c_callback(kind: Any, function: Callable[[Any], object] | None, raised: list[BaseException]) -> Any:
    """A C function of this kind that gives `function` its struct. An exception goes to `raised`, and cancels."""
    server = _serve(function, raised)
    next(server)
    return kind(server.send)


def run(function: Callable[[_binding.CallOptions], int], raised: list[BaseException] | None = None) -> None:
    """Call `function` with this thread's options, and raise whatever stopped it."""
    raised = [] if raised is None else raised
    callback = _settings.callback
    report = c_callback(_binding.ProgressFunction, callback and (lambda at: callback(at.done, at.total)), raised)
    options = _binding.sized(_binding.CallOptions, _settings.threads, _settings.memory, report)
    if lender := _stream.state.lender:
        options.allocate = c_callback(_binding.AllocateFunction, _stream.lend_block, raised)
        options.cuda_stream, options.release, options.no_wait = lender.stream, _stream.RELEASE, _stream.state.no_wait
    if listeners := _settings.listeners:
        text = ctypes.create_string_buffer(_explanation.TEXT_BYTES)
        options.explanation, options.explanation_size = ctypes.addressof(text), len(text)
    try:
        _settings.callback = None  # or a callback that calls the library would report to itself without end
        status = function(options)
    finally:
        _settings.callback = callback
    if listeners and text.value:
        for calls in listeners:
            calls.append(_explanation.parse(text.value))
    if raised:
        raise raised.pop()
    _binding.check(status)
