"""The command as a process: its signals, and standard streams that are closed or cannot be written."""

import errno
import io
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn, TextIO

from .._atomic import remove_scratch

SIGNALLED = 128  # plus the signal's number is the exit status
CLOSED_PIPE = SIGNALLED + 13  # SIGPIPE, which Windows lacks
# Those by which a person, a terminal or a batch scheduler ends a job. No system has them all.
_FATAL = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGBREAK")
_DEFAULT_HANDLERS = (signal.SIG_DFL, signal.default_int_handler)
_PATIENCE_SECONDS = 0.2


def prepare_streams() -> None:
    """Fills closed ones, or the next file opened would get one's number, and whatever a library prints there."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    sys.stdout = sys.stdout or os.fdopen(1, "w", closefd=False)
    sys.stderr = sys.stderr or os.fdopen(2, "w", errors="backslashreplace", closefd=False)
    if sys.platform == "win32" and isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe or a file would get a code page that lacks most letters.
        sys.stdout.reconfigure(encoding="utf-8", newline="")


def is_closed_pipe(error: BaseException) -> bool:
    """Windows calls a write to one an invalid argument."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (sys.platform == "win32" and is_invalid)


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


def _watch(arrivals: socket.socket, fatal: set[int]) -> None:
    """Python runs handlers only in the main thread, which may be deep in one long write."""
    with arrivals:
        while number := arrivals.recv(1):
            if number[0] in fatal:
                time.sleep(_PATIENCE_SECONDS)
                _end(number[0])


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """A signal that is ignored, as under nohup, stays so."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    fatal = [each for each in signal.Signals if each.name in _FATAL and signal.getsignal(each) in _DEFAULT_HANDLERS]
    before = {each: signal.signal(each, _end) for each in fatal}
    arrivals, wakeup = socket.socketpair()
    wakeup.setblocking(False)
    earlier_wakeup = signal.set_wakeup_fd(wakeup.fileno())
    watcher = threading.Thread(target=_watch, args=(arrivals, set(fatal)), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        signal.set_wakeup_fd(earlier_wakeup)
        wakeup.close()
        for each, handler in before.items():
            signal.signal(each, handler)
