"""The flags that say how to read points, and the reading, for every command that takes some."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

from ..io.formats import FORMATS
from ..io.inline import typed_points
from ..io.points import Points, aligned, read_inputs
from ..io.systems import reconciled
from ..io.table import Request
from .messages import holding_messages, say

FILE_HELP = "a file of points, or - for standard input"
_DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "blank": " "}
_ANSWERS = {"yes": True, "no": False, None: None}
# In these, fields named lon and lat have always been plain numbers unless --lonlat is given.
_PLAIN_ENDINGS = (".npy", ".ply")


class Inputs(NamedTuple):
    points: Points
    queries: Points | None
    is_globe: bool


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a count")
    return int(text)


def add_input_arguments(parser: argparse.ArgumentParser, *, has_queries: bool, has_ids: bool) -> None:
    group = parser.add_argument_group("reading files")
    each_file: dict[str, dict[str, Any]] = {
        "columns": {"metavar": "LIST", "help": "the coordinates: x,y or 0-2 or lat=6,lon=7; positions are from 0"},
        "id": {"metavar": "COLUMN", "help": "carry this column into the CSV output"},
        "array": {"metavar": "NAME", "help": "which array of an .npz or HDF5 file, or sheet of a workbook"},
        "header": {"choices": ["yes", "no"], "help": "whether a text's first row is names (default: work it out)"},
        "skip-lines": {"type": _count, "default": 0, "metavar": "N", "help": "at the top of a text"},
    }
    for name, settings in each_file.items():
        if has_ids or name != "id":
            group.add_argument(f"--{name}", **settings)
            if has_queries:
                settings["help"] = "the same, for the second file"
                group.add_argument(f"--query-{name}", **settings)
    kind = group.add_mutually_exclusive_group()
    kind.add_argument(
        "--format", choices=FORMATS, metavar="NAME", help=f"if the name does not tell: {', '.join(FORMATS)}"
    )
    kind.add_argument("--raw", nargs=2, metavar=("TYPE", "WIDTH"), help="bare numbers, as in --raw float32 4")
    group.add_argument("--decimal", choices=["point", "comma"], help="a text's decimal mark (default: work it out)")
    group.add_argument("--encoding", metavar="NAME", help="of a text with no byte-order mark (default utf-8)")
    group.add_argument("--delimiter", choices=list(_DELIMITERS), help="of a text's cells (default: work it out)")
    group.add_argument("--comments", choices=["yes", "no"], help="whether #, % and // begin comments in a text")
    group.add_argument("--quotes", choices=["yes", "no"], help='whether " encloses cells in a text')
    group.add_argument("--empty-rows", choices=["skip", "keep"], help="whether a text's empty rows get an index")
    group.add_argument("--ignore-crs", action="store_true", help="take no notice of the CRS that a file states")
    group.add_argument("--planar", action="store_true", help="take columns named lon and lat as plain numbers")


def _request(options: argparse.Namespace, path: Path, prefix: str | None) -> Request:
    """`prefix` begins the names of the file's own options; None if it has none."""
    names = () if prefix is None else ("columns", "id", "array", "header", "skip_lines")
    own: dict[str, Any] = {name: getattr(options, f"{prefix}{name}", None) for name in names}
    return Request(
        path,
        is_queries=bool(prefix),
        columns=own.get("columns"),
        id=own.get("id"),
        array=own.get("array"),
        header=_ANSWERS[own.get("header")],
        skip_lines=own.get("skip_lines", 0),
        format=options.format,
        raw=options.raw,
        decimal=_DECIMAL_MARKS[options.decimal],
        encoding=options.encoding,
        delimiter=_DELIMITERS.get(options.delimiter),
        comments=_ANSWERS[options.comments],
        quotes=_ANSWERS[options.quotes],
        empty_rows=options.empty_rows,
        ignore_crs=options.ignore_crs,
        metric=getattr(options, "metric", "euclidean"),
        allows_missing=options.invalid == "skip" if "invalid" in options else None,
    )


def _report(inputs: Sequence[Points], remarks: Sequence[str] = ()) -> None:
    for each in inputs:
        facts = "; ".join(note for note in each.notes if not note.startswith("warning: "))
        for line in filter(None, [facts, *(note for note in each.notes if note.startswith("warning: "))]):
            say(" ".join(f"{each.label}: {line}".split()))
    for remark in remarks:
        say(remark)


def _is_globe(options: argparse.Namespace, inputs: Sequence[Points], was_planar: bool, remarks: list[str]) -> bool:
    places = [each for each in inputs if each.is_places]
    if getattr(options, "lonlat", False) or options.planar or not places:
        return bool(getattr(options, "lonlat", False))
    if was_planar:
        advice = "; --lonlat measures on the globe" * ("lonlat" in options)
        remarks.append(f"warning: {places[0].label}: lon and lat are taken as plain numbers{advice}")
        return False
    if "lonlat" not in options:
        raise ValueError(
            f"{places[0].label}: it holds places, and {options.command} cannot work on the globe; "
            "project them first, or give --planar to take degrees as plain numbers"
        )
    for other in (each for each in inputs if not each.is_places):
        fix = "write it as lat=LAT,lon=LON" if other.label == "--at" else "name its columns, as in {} lat=0,lon=1"
        fix = fix.format("--columns" if other is inputs[0] else "--query-columns")
        raise ValueError(
            f"{places[0].label} holds places, but {other.label} does not say which number is the longitude; "
            f"{fix}, or give --lonlat if the longitude comes first"
        )
    remarks.append("distances are great-circle metres")
    return True


def _doubt_order(inputs: Sequence[Points]) -> list[str]:
    return [
        f"warning: the columns of {named.label} are taken in the order {', '.join(named.keys or ())}, which is not the "
        f"file's, and those of {other.label} have no names to follow; name them, or give the order with --columns"
        for named, other in permutations(inputs, 2)
        if named.is_reordered and not other.keys
    ]


def _check_flags(options: argparse.Namespace, second: Path | None) -> None:
    if options.planar and getattr(options, "lonlat", False):
        raise ValueError("--lonlat does not go with --planar; give one")
    has_ids = getattr(options, "id", None) or getattr(options, "query_id", None)
    if has_ids and options.output and options.output.suffix.lower() != ".csv":
        raise ValueError(f"ids go only into CSV output, not into {options.output}; name a .csv, or drop --id")
    if second and getattr(options, "at", None):
        raise ValueError("give a file of queries or --at, not both")
    for name, value in vars(options).items():
        if name.startswith("query_") and value and not second:
            raise ValueError(f"--{name.replace('_', '-')} needs a second file")


@contextmanager
def reading(options: argparse.Namespace, first: Path, second: Path | None = None) -> Iterator[Inputs]:
    """Says what was read, and holds the block's messages."""
    _check_flags(options, second)
    requests = [_request(options, path, prefix) for path, prefix in ((first, ""), (second, "query_")) if path]
    typed = typed_points(options.at) if getattr(options, "at", None) else None
    is_lonlat = getattr(options, "lonlat", False)
    was_planar = not typed and all(each.path.suffix.lower() in _PLAIN_ENDINGS and not each.columns for each in requests)
    inputs = read_inputs(requests, prefers_places=is_lonlat or bool(typed and typed.is_places), by_position=was_planar)
    if typed:
        is_free = is_lonlat or (typed.is_places and inputs[0].system)
        inputs.append(typed if is_free else aligned(typed, inputs[0]))
    was_planar = was_planar and not any(each.system for each in inputs)
    # Centres, cells and periods are in the file's own coordinates.
    can_move = options.command not in ("kmeans", "pairs") and not getattr(options, "period", None)
    inputs = reconciled(inputs, is_lonlat=is_lonlat, is_planar=options.planar, can_move=can_move)
    remarks = [] if is_lonlat else _doubt_order(inputs)
    if options.command != "pairs" and not getattr(options, "period", None):
        remarks += [
            f"warning: {each.label}: its Lattice is not used, so space is open; nearmost pairs uses it"
            for each in inputs
            if each.cell and any(each.cell.periodic)
        ]
    found = Inputs(inputs[0], inputs[1] if inputs[1:] else None, _is_globe(options, inputs, was_planar, remarks))
    with holding_messages():
        _report(inputs, remarks)
        yield found


def read_beside(options: argparse.Namespace, path: Path, like: Points | None = None) -> Points:
    """A file to which the flags for columns do not apply, such as weights, or centres `like` the points."""
    [found] = read_inputs([_request(options, path, None)], prefers_places=bool(like and like.is_places))
    if like and found.system:
        found = reconciled([like, found], is_lonlat=False, is_planar=True, can_move=False)[1]
    _report([found], _doubt_order([like, found]) if like else ())
    return aligned(found, like) if like else found
