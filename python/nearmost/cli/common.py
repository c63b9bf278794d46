"""Flags, checks, messages and the progress bar that the computing commands share."""

import argparse
import glob
import io
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr
from fractions import Fraction
from pathlib import Path
from typing import Any

import nearmost

from .._atomic import check_writable
from ..io.plots import require_drawing
from ..io.table import MEND_ROW
from .explanation import summarise
from .process import silence

_QUIET_SECONDS = 0.5
_BAR_WIDTH = 30
_SIZE = re.compile(r"\+?([0-9]*\.?[0-9]+(?:e[0-9]{1,2})?) ?(?:([kmgt])(ib?|b)?|b)?")


def _size(text: str) -> int:
    """As in the GNU tools, G and GiB are powers of 1024, and GB of 1000."""
    found = _SIZE.fullmatch(text.strip().lower().replace("_", ""))
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 500000, 512M, 1.5GB or 2GiB")
    power = " kmgt".index(found[2] or " ")
    return int(Fraction(found[1]) * (1000 if found[3] == "b" else 1024) ** power)


def number_list(text: str) -> list[float]:
    try:
        return [float(part) for part in (text.split(",") if "," in text else text.split() or [text])]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or numbers with commas between") from None


def add_device_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda[:N] or opencl[:N]")
    parser.add_argument("--threads", type=int, metavar="N", help="the most CPU threads to use")
    parser.add_argument("--memory", type=_size, metavar="SIZE", help="the most memory for temporaries, such as 512M")
    parser.add_argument("--explain", action="store_true", help="say how the work ran: device, method and time")


def add_invalid_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--invalid", choices=["raise", "skip"], default="raise", help="rows with NaN or infinity")


def add_plot_argument(parser: argparse.ArgumentParser, subject: str) -> None:
    parser.add_argument(
        "--plot", type=Path, nargs="?", const=True, metavar="FILE", help=f"draw {subject} in this .png, or beside -o"
    )


def expanded(paths: Sequence[Path]) -> list[Path]:
    """The shells of Windows leave wildcards to the program. A name that matches nothing stays, to be reported."""
    if sys.platform != "win32":
        return list(paths)
    return [Path(name) for path in paths for name in sorted(glob.glob(str(path).replace("[", "[[]"))) or [str(path)]]


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Path | None]) -> None:
    """Refuse an output before the work, rather than after it."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {path}: the name must end in {' or '.join(suffixes)}")
    target = check_writable(path)
    if target.exists() and any(source and source.exists() and target.samefile(source) for source in inputs):
        raise ValueError(f"cannot write {path}: it is also an input; choose another name")


def check_plot(options: argparse.Namespace, inputs: Sequence[Path | None]) -> None:
    """Also gives its name to a plot that has none."""
    if options.plot is True:
        if not options.output:
            raise ValueError("--plot needs a name, or -o to go beside")
        options.plot = options.output.with_suffix(".png")
    if options.plot:
        check_output(options.plot, [".png"], inputs)
        require_drawing()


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
