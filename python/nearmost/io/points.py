"""The one reader: every command gets its points here, with the columns of two inputs matched to each other."""

import gzip
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from . import columns
from .columns import Choice
from .formats import open_table
from .names import PLACE, SPACE
from .table import AGAIN, Cell, Default, Request, System, Table


class Points(NamedTuple):
    label: str
    values: NDArray[Any]  # (n, d), in the file's own type; float64 from text
    keys: tuple[str, ...] | None  # what the columns are, where they are named
    ids: Sequence[Any] | NDArray[Any] | None = None
    notes: Sequence[str] = ()  # for the user: what was read, and how
    system: System | None = None  # the CRS that its file states
    is_reordered: bool = False  # whether the columns' names, and not the user, put them out of the file's order
    cell: Cell | None = None  # that its file states

    @property
    def is_places(self) -> bool:
        return self.keys == PLACE


class _Input(NamedTuple):
    request: Request
    table: Table
    id_position: int | None


def _with_own_flags(text: str, request: Request) -> str:
    return re.sub("--(header|skip-lines|array|columns)", lambda flag: request.flag(flag[1]), text)


@contextmanager
def _blaming(request: Request) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise ValueError(f"{request.label}: the gzip data is damaged or cut short; {AGAIN}") from None
    except UnicodeError:
        raise ValueError(f"{request.label}: the text is cut short, or not in its encoding; see --encoding") from None
    except ValueError as error:
        raise ValueError(f"{request.label}: {_with_own_flags(str(error), request)}") from None
    except MemoryError as error:
        raise MemoryError(f"{request.label}: {str(error) or 'out of memory'}") from None


def _open(request: Request, stack: ExitStack, first: _Input | None) -> _Input:
    with _blaming(request):
        # The first input's columns serve for the second too, and may be arrays of an archive.
        table = open_table(request._replace(columns=request.columns or (first and first.request.columns)), stack)
        name = request.id
        if name is None and first and first.id_position is not None and first.table.names:
            inherited = first.table.names[first.id_position]
            name = inherited if inherited.casefold() in (each.casefold() for each in table.names or ()) else None
        found = () if name is None else columns.locate(table, name)
        if len(found) > 1:
            raise ValueError(f"{request.flag('id')} takes one column, not {name}")
        return _Input(request, table, found[0] if found else None)


def _choose(source: _Input, prefers_places: bool) -> Choice:
    with _blaming(source.request):
        if source.request.columns is not None:
            return columns.given(source.table, source.request.columns)
        return columns.found(source.table, source.request, source.id_position, prefers_places)


def _follow(first: _Input, choice: Choice, second: _Input) -> Choice:
    """The second input's columns, where the user chose only the first's."""
    given, table = first.request.columns or "", second.table
    try:
        if table.axes and choice.keys and (choice.is_places or set(choice.keys) <= set(SPACE[: len(table.axes)])):
            keys = SPACE[:2] if choice.is_places else choice.keys
            return Choice([table.axes[SPACE.index(key)] for key in keys], keys)
        if table.names and choice.keys:
            axes = PLACE if choice.is_places else SPACE
            found = columns.by_axes(table, [axes], "--query-columns") if set(choice.keys) <= set(axes) else None
            if found and found.keys and set(choice.keys) <= set(found.keys):
                return Choice([found.positions[found.keys.index(key)] for key in choice.keys], choice.keys)
            names = first.table.names
            wanted = [names[at] for at in choice.positions] if names else choice.keys
            if not all(name.casefold() in (each.casefold() for each in table.names or ()) for name in wanted):
                raise ValueError(f"it lacks some of the columns {', '.join(wanted[:10])}")
            return Choice([columns.locate(table, name)[0] for name in wanted], choice.keys)
        found = columns.by_axes(table, [SPACE, PLACE], "--query-columns")
        if found and len(found.positions) == len(choice.positions):
            return found
        if not table.names and columns.is_by_name(given):
            return columns.found(table, second.request, second.id_position, choice.is_places)
        return columns.given(table, given)
    except ValueError as error:
        hint = "" if "--query-columns" in str(error) else "; choose its own with --query-columns"
        raise ValueError(f"{second.request.label}: {error}{hint}") from None


def _match(first: _Input, second: _Input, prefers_places: bool, by_position: bool) -> list[Choice]:
    one = _choose(first, prefers_places)
    if first.request.columns is not None and second.request.columns is None:
        return [one, _follow(first, one, second)]
    other = _choose(second, prefers_places or one.is_places)
    if other.is_places and not prefers_places:
        again = _choose(first, prefers_places=True) if first.table.default is not Default.ALL and one.keys else one
        one = again if (again.is_places and not by_position) or first.table.system else one
    if not (one.keys and other.keys) or one.keys == other.keys:
        return [one, other]
    are_given = first.request.columns is not None and second.request.columns is not None
    if not are_given and sorted(one.keys) == sorted(other.keys) and len(set(one.keys)) == len(one.keys):
        return [one, Choice([other.positions[other.keys.index(key)] for key in one.keys], one.keys)]
    can_be_places = prefers_places or (second if one.is_places else first).table.system
    if (
        second.request.columns is not None
        or by_position
        or (can_be_places and {one.keys, other.keys} <= {PLACE, SPACE[:2]})
    ):
        return [one, other]
    raise ValueError(
        f"{first.request.label} has the columns {columns.listing(first.table, one.positions)}, but "
        f"{second.request.label} has {columns.listing(second.table, other.positions)}; "
        "pair them with --columns and --query-columns"
    )


def _load(source: _Input, choice: Choice) -> Points:
    request, table, id_position = source
    with _blaming(request):
        if not choice.positions and table.width:
            raise ValueError("no column is left for the coordinates; see --id and --columns")
        values, ids = table.load(choice.positions, id_position)
        if request.columns is None and choice.keys in (SPACE, SPACE[:2]) and values.shape[1] != len(choice.positions):
            raise ValueError("its x or y holds more than one number to a point; choose with --array or --columns")
    is_plain = table.default is Default.ALL and request.columns is None and id_position is None
    notes = [*([] if is_plain else columns.describe(table, choice, request, id_position)), *table.notes]
    return Points(
        request.label,
        values,
        choice.keys,
        ids,
        list(dict.fromkeys(_with_own_flags(note, request) for note in notes)),
        table.system if table.system and columns.has_axes(table, choice) else None,
        request.columns is None and list(choice.positions) != sorted(choice.positions),
        table.cell,
    )


def read_inputs(
    requests: Sequence[Request], *, prefers_places: bool = False, by_position: bool = False
) -> list[Points]:
    """One input or two. With `by_position`, columns of different names are paired in order rather than refused."""
    if [str(request.path) for request in requests] == ["-", "-"]:
        raise ValueError("only one input can be standard input; save the other as a file")
    with ExitStack() as stack:
        sources = [_open(requests[0], stack, None)]
        sources += [_open(request, stack, sources[0]) for request in requests[1:]]
        if len(sources) == 1:
            choices = [_choose(sources[0], prefers_places)]
        else:
            choices = _match(sources[0], sources[1], prefers_places, by_position)
        return [_load(source, choice) for source, choice in zip(sources, choices, strict=True)]


def aligned(points: Points, like: Points) -> Points:
    """With its columns in the order of `like`'s, if both have names."""
    if points.keys and like.keys and points.keys != like.keys:
        if sorted(points.keys) != sorted(like.keys):
            raise ValueError(
                f"{points.label} has {', '.join(points.keys)}, but {like.label} has {', '.join(like.keys)}; "
                "name them alike, as with --columns NAME=COLUMN"
            )
        return points._replace(values=points.values[:, [points.keys.index(key) for key in like.keys]], keys=like.keys)
    return points


def read_points(path: Path, **options: Any) -> NDArray[Any]:
    """The (n, d) array of one file. The options are the fields of `Request`."""
    return read_inputs([Request(path, **options)])[0].values
