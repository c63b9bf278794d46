"""The command as a process: its signals, and standard streams that are closed or cannot be written."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

from .._atomic import remove_scratch

SIGNALLED = 128  # plus the signal's number is the exit status
# Those by which a person, a terminal or a batch scheduler ends a job.
_FATAL = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU")
_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)
_PATIENCE_SECONDS = 0.2


def fill_closed_streams() -> None:
    """Otherwise the next file opened would get a closed stream's number, and whatever a library prints there."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="backslashreplace", closefd=False)


def silence(stream: TextIO) -> None:
    """Python flushes once more at exit, and would complain, or wait on a full pipe, then."""
    if stream in (sys.__stdout__, sys.__stderr__):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _end(number: int, *_: object) -> NoReturn:
    """Nothing is unwound: an exception in the middle of a library's write can leave it waiting for its own lock."""
    try:
        remove_scratch()
        if os.isatty(2):
            os.write(2, b"\n")
    finally:
        os._exit(SIGNALLED + number)


def _watch(arrivals: int, fatal: set[int]) -> None:
    """Python runs handlers only in the main thread, which may be deep in one long write."""
    with open(arrivals, "rb", buffering=0) as pipe:
        while number := pipe.read(1):
            if number[0] in fatal:
                time.sleep(_PATIENCE_SECONDS)
                _end(number[0])


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    fatal = [each for each in map(signal.Signals.__getitem__, _FATAL) if signal.getsignal(each) in _DEFAULT_HANDLERS]
    before = {each: signal.signal(each, _end) for each in fatal}
    arrivals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    earlier_wakeup = signal.set_wakeup_fd(wakeup)
    watcher = threading.Thread(target=_watch, args=(arrivals, set(fatal)), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier_wakeup)
        os.close(wakeup)
        for each, handler in before.items():
            signal.signal(each, handler)
