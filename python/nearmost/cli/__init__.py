"""The `nearmost` command. Each subcommand is a module with `add_arguments` and `run`. Internal: not for import."""

import argparse
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import nearmost

from . import demo, devices, distances, farthest, kmeans, knn, pairs, resample, within
from .messages import say
from .process import CLOSED_PIPE, SIGNALLED, ending_on_signals, is_closed_pipe, prepare_streams, silence

_COMMANDS = {
    "knn": knn,
    "within": within,
    "pairs": pairs,
    "farthest": farthest,
    "distances": distances,
    "kmeans": kmeans,
    "resample": resample,
    "devices": devices,
    "demo": demo,
}
_BAD_INPUT = 2
_FAILED = 1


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


def _complain(error: BaseException, status: int) -> int:
    text = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else str(error)
    say(f"nearmost: {' '.join(text.split()) or type(error).__name__}")
    try:
        sys.stdout.flush()
    except OSError:
        silence(sys.stdout)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    can_print = sys.stdout is not None
    prepare_streams()
    options = make_parser().parse_args(arguments)
    try:
        if not can_print and options.command != "distances" and not getattr(options, "output", None):
            raise OSError(f"standard output is closed{'; give -o FILE' * ('output' in options)}")
        with ending_on_signals():
            _COMMANDS[options.command].run(options)
            sys.stdout.flush()
    except KeyboardInterrupt:
        return SIGNALLED + signal.SIGINT
    except (ValueError, TypeError, OSError, ImportError) as error:
        if is_closed_pipe(error):
            silence(sys.stdout)
            return CLOSED_PIPE
        return _complain(error, _BAD_INPUT)
    except (MemoryError, nearmost.DeviceError) as error:
        return _complain(error, _FAILED)
    return 0
