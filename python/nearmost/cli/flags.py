"""The flags that several commands share."""

import argparse
import glob
import re
import sys
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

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


def add_output_argument(parser: argparse.ArgumentParser, text: str, *, required: bool = False) -> None:
    parser.add_argument("-o", "--output", type=Path, required=required, metavar="FILE", help=text)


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
