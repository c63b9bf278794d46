"""The `nearmost` command. Each subcommand is a module with `add_arguments` and `run`. Internal: not for import."""

import argparse
import os
import re
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import nearmost

from . import demo, devices, distances, kmeans, knn, resample, within

_COMMANDS = {
    "knn": knn,
    "within": within,
    "distances": distances,
    "kmeans": kmeans,
    "resample": resample,
    "devices": devices,
    "demo": demo,
}
_BAD_INPUT = 2
_FAILED = 1
_SIGNALLED = 128


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # Before Python 3.14, argparse takes a value such as -3e6 for a flag.
        self._negative_number_matcher = re.compile(r"-\.?\d")

    def error(self, message: str) -> NoReturn:
        self.exit(_BAD_INPUT, f"{self.prog}: {message} (see {self.prog} --help)\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="nearmost", description=nearmost.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"nearmost {nearmost.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        )
    return parser


def _drop_output() -> None:
    """Python flushes once more at exit, and would complain, or wait on a full pipe, then."""
    if sys.__stdout__ and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _complain(error: BaseException, status: int) -> int:
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    print(f"nearmost: {' '.join(text.split()) or type(error).__name__}", file=sys.stderr)
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    return status


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """By default these end the process at once, and would leave a draft of the output behind."""
    is_main = threading.current_thread() is threading.main_thread()
    fatal = [each for each in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(each) is signal.SIG_DFL]
    for each in fatal:
        signal.signal(each, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        _drop_output()
        raise
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> int:
    options = make_parser().parse_args(arguments)
    try:
        with _unwinding_on_signals():
            _COMMANDS[options.command].run(options)
            sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        return _SIGNALLED + signal.SIGPIPE
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT
    except (ValueError, TypeError, OSError, ImportError) as error:
        return _complain(error, _BAD_INPUT)
    except (MemoryError, nearmost.DeviceError) as error:
        return _complain(error, _FAILED)
    return 0
