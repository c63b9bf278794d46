"""What a command says on standard error: remarks, complaints and progress."""

import argparse
import io
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr
from typing import Any

import nearmost

from ..io.table import MEND_ROW
from .explanation import summarise
from .process import silence

_QUIET_SECONDS = 0.5
_BAR_WIDTH = 30


@contextmanager
def naming_files(options: argparse.Namespace, roles: Sequence[str], cure_for_invalid: str = MEND_ROW) -> Iterator[None]:
    """Put its file's name in front of a complaint about an array. `roles` name both the arrays and their options."""
    try:
        yield
    except (ValueError, TypeError) as error:
        role = str(error).partition(" ")[0].rstrip(":")
        if role in roles:
            cure = f"; {cure_for_invalid}" * (" is invalid" in str(error))
            raise ValueError(f"{getattr(options, role)}: {str(error).removeprefix(f'{role}: ')}{cure}") from None
        raise


def say(message: str, end: str = "\n") -> None:
    """The work goes on even if nobody can hear."""
    try:
        print(message, end=end, file=sys.stderr, flush=True)
    except OSError:
        silence(sys.stderr)


@contextmanager
def holding_messages() -> Iterator[None]:
    """A person sees them at once. A script sees them once the block succeeds, so that a failure is one line."""
    held = io.StringIO()
    with redirect_stderr(sys.stderr if sys.stderr.isatty() else held):
        yield
    say(held.getvalue(), end="")


@contextmanager
def working(options: argparse.Namespace, label: str) -> Iterator[None]:
    """Apply the limits, and show progress on a terminal once the work has taken a moment."""
    start = time.monotonic()
    shown = False

    def show(done: int, total: int) -> None:
        nonlocal shown
        if total and time.monotonic() - start > _QUIET_SECONDS:
            shown = True
            bar = "#" * (_BAR_WIDTH * done // total)
            say(f"\r{label}: {done / total:4.0%} [{bar:<{_BAR_WIDTH}}]", end="")

    explaining: AbstractContextManager[list[Any]] = nearmost.explain() if options.explain else nullcontext([])
    with (
        nearmost.limits(options.threads, options.memory),
        nearmost.progress(show if sys.stderr.isatty() else None),
        explaining as calls,
    ):
        try:
            yield
        finally:
            if shown:
                say("")
    for line in summarise(calls):
        say(line)
