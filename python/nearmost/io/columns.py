"""Chooses a table's coordinates: as the user says, else by their names, else by what they hold."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from . import names as naming
from .table import Default, Kind, Request, Table

_POSITIONS = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_MOST_LISTED = 14
_LEAST_ID_ROWS = 3
_SURE_ID_ROWS = 10
_HEMISPHERES = ({"N", "S", "NORTH", "SOUTH"}, {"E", "W", "EAST", "WEST"})


class Choice(NamedTuple):
    positions: Sequence[int]
    keys: tuple[str, ...] | None  # what each one is, where all are named

    @property
    def is_places(self) -> bool:
        return self.keys == naming.PLACE


def listing(table: Table, positions: Sequence[int]) -> str:
    shown = [table.names[at][:40] if table.names and table.names[at] else str(at) for at in positions[:_MOST_LISTED]]
    return ", ".join(shown) + (f", ... ({len(positions):,} in all)" if len(positions) > len(shown) else "")


def locate(table: Table, word: str) -> Sequence[int]:
    """The columns that a name, a position or a range of positions stands for. A name comes first."""
    for same in (str, str.casefold, naming.key):
        found = [at for at, name in enumerate(table.names or ()) if same(name.strip()) == same(word)]
        if len(found) > 1:
            raise ValueError(f"columns {found[0]} and {found[1]} are both named {word}; choose by position")
        if found:
            return found
    span = _POSITIONS.fullmatch(word)
    if span and int(span[1]) <= int(span[2] or span[1]) < table.width:
        return range(int(span[1]), int(span[2] or span[1]) + 1)
    known = f"are {listing(table, range(table.width))}" if table.names else f"are numbered 0 to {table.width - 1}"
    raise ValueError(f"it has no column {word}: its columns {known}; choose among those")


def words_of(columns: str) -> list[str]:
    words = [word.strip() for word in next(csv.reader([" ".join(columns.splitlines())], skipinitialspace=True), [])]
    if not words or not all(words):
        raise ValueError(f"expected columns such as x,y or 0-2 or lat=6,lon=7, not {columns!r}")
    return words


def _source(word: str) -> str:
    """The COLUMN of NAME=COLUMN."""
    return word.rpartition("=")[2].strip()


def is_by_name(columns: str) -> bool:
    return not any(_POSITIONS.fullmatch(_source(word)) for word in words_of(columns))


def are_among(columns: str, names: Sequence[str]) -> bool:
    keys = set(map(naming.key, names))
    return all(word in names or naming.key(_source(word)) in keys for word in words_of(columns))


def _ordered(positions: Sequence[int], names: Sequence[str]) -> Choice:
    """Longitude comes before latitude, however they were given."""
    place = naming.find_axes(names, naming.PLACE) if len(names) == 2 else None
    if place:
        return Choice([positions[found[0]] for found in place], naming.PLACE)
    keys = [naming.key(name) for name in names]
    for axis, found in zip(naming.SPACE, naming.find_axes(names, naming.SPACE) or (), strict=False):
        keys[found[0]] = axis
    return Choice(positions, tuple(keys) if all(keys) else None)


def given(table: Table, columns: str) -> Choice:
    own = dict(enumerate(table.names or ())) | dict(zip(table.axes, naming.SPACE, strict=False))
    positions: list[int] = []
    names: list[str] = []
    for word in words_of(columns):
        alias, _, source = ("", "", word) if word in (table.names or ()) else word.rpartition("=")
        found = locate(table, source.strip())
        positions += found
        names += [alias.strip() or own.get(at, "") for at in found]
    if len(set(positions)) < len(positions):
        raise ValueError(f"{columns} takes a column twice; name each once")
    return _ordered(positions, names)


def by_axes(table: Table, families: Iterable[tuple[str, ...]], flag: str) -> Choice | None:
    doubt = None
    for axes in families:
        found = naming.find_axes(table.names or (), axes)
        if found and table.names and table.default is Default.NONE:
            # Records name their fields by program, not by hand: beside a plain x, z_m is some other quantity.
            is_plain = [naming.key(table.names[claims[0]]) in axes for claims in found]
            found = found[:2] if is_plain == [True, True, False] else found
        if found and all(len(claims) == 1 for claims in found):
            return Choice([claims[0] for claims in found], axes[: len(found)])
        doubt = doubt or found
    if doubt:
        rivals = listing(table, sorted(at for claims in doubt for at in claims))
        raise ValueError(f"the coordinates could be any of {rivals}; choose with {flag}")
    return None


def _check_content(table: Table, positions: Sequence[int], flag: str) -> None:
    """Refuse columns that look like an id or a colour, and remark on those that might be one."""
    assert table.sample is not None
    sample = table.sample[:, positions]
    sample = sample[np.isfinite(sample).all(axis=1)]
    is_whole = (sample == np.round(sample)).all(axis=0)
    is_mixed = not is_whole.all()
    if len(sample) >= _LEAST_ID_ROWS and len(positions) > 1:
        counts = is_whole & (sample[1:] == sample[:-1] + 1).all(axis=0)
        counts[0] |= is_whole[0] and is_mixed and (sample[1:, 0] > sample[:-1, 0]).all()
        for suspect in map(int, np.flatnonzero(counts)[:1]):
            doubt = f"column {listing(table, [positions[suspect]])} counts upward, as an id does"
            if len(sample) >= _SURE_ID_ROWS or (is_mixed and len(positions) > 2):
                raise ValueError(f"{doubt}; say which columns are the coordinates with {flag}")
            table.notes.append(f"warning: {doubt}, but is used; {flag} can leave it out")
            return
    is_byte = is_whole & ((sample >= 0) & (sample <= 255)).all(axis=0)
    if len(positions) in (6, 7) and is_byte[-3:].all() and not is_byte[:3].all() and not table.names:
        raise ValueError(f"the last columns look like a colour; say which are the coordinates, as in {flag} 0-2")
    if is_mixed and is_whole.any() and len(sample) >= _LEAST_ID_ROWS:
        whole = listing(table, [positions[at] for at, is_one in enumerate(is_whole) if is_one])
        table.notes.append(f"warning: whole numbers, as ids and labels are, in column {whole}; {flag} can leave it out")


def _by_content(table: Table, id_position: int | None, flag: str) -> Choice:
    left_out = naming.attributes(table.names or ()) | {id_position, *table.labels}
    kinds = {at: kind for at, kind in enumerate(table.kinds) if at not in left_out}
    vectors, numbers, mixed = (
        [at for at in kinds if kinds[at] is kind] for kind in (Kind.VECTOR, Kind.NUMBER, Kind.MIXED)
    )
    if len(vectors) == 1:
        return Choice(vectors, None)
    if vectors or not numbers:
        raise ValueError(f"cannot tell the coordinates among {listing(table, range(table.width))}; choose with {flag}")
    between = [at for at in range(numbers[0], numbers[-1]) if kinds.get(at) is Kind.TEXT]
    if between and not table.names:
        raise ValueError(
            f"it has no header, and numbers in columns {listing(table, numbers)}; say which are the coordinates, "
            f"as in {flag} 1,2 or {flag} lat=1,lon=2"
        )
    if mixed:
        raise ValueError(f"column {listing(table, mixed[:1])} mixes text and numbers; choose the columns with {flag}")
    for at in islice((at for at in kinds if table.names and naming.hints_at_place(table.names[at])), 1):
        raise ValueError(
            f"{listing(table, [at])} is not one of a longitude and a latitude in degrees east and north; use {flag}"
        )
    if table.default is Default.FIRST_THREE:
        numbers = numbers[:3]
    _check_content(table, numbers, flag)
    return _ordered(numbers, [table.names[at] if table.names else "" for at in numbers])


def _could_be_data(table: Table, used: set[int | None]) -> list[int]:
    rest = (at for at in range(table.width) if at not in used and at not in table.labels)
    return [at for at in rest if not table.kinds or table.kinds[at] not in (Kind.TEXT, Kind.EMPTY)]


def found(table: Table, request: Request, id_position: int | None, prefers_places: bool) -> Choice:
    """The coordinates of a table about which the user said nothing."""
    flag = request.flag("columns")
    if table.default is Default.ALL:
        everything = range(table.width)
        return Choice(everything if id_position is None else [at for at in everything if at != id_position], None)
    if table.axes:
        axes = table.axes[:2] if prefers_places and table.system else table.axes
        return Choice(axes, naming.SPACE[: len(axes)])
    families = (naming.PLACE, naming.SPACE) if prefers_places else (naming.SPACE, naming.PLACE)
    if choice := by_axes(table, families, flag):
        return (
            Choice(choice.positions[:2], naming.SPACE[:2])
            if prefers_places and table.system and not choice.is_places
            else choice
        )
    if table.default is Default.NONE:
        raise ValueError(
            "expected columns named x, y and maybe z, or lon and lat, "
            f"but found {listing(table, range(table.width)) or 'none'}; choose with {flag}"
        )
    choice = _by_content(table, id_position, flag)
    if lost := _could_be_data(table, {*choice.positions, id_position}):
        table.notes.append(f"warning: the numbers in column {listing(table, lost)} are left out; {flag} decides")
    return choice


def _parts_of_angles(table: Table, choice: Choice, rest: Sequence[int]) -> list[int]:
    """The columns that seem to hold the minutes, the seconds or the hemisphere of a place."""

    def is_part(at: int) -> bool:
        cells = {row[at].strip().upper() for row in table.cells} - {""}
        is_beside = at - 1 in choice.positions
        if cells and (is_beside or at + 1 in choice.positions) and any(cells <= each for each in _HEMISPHERES):
            return True
        return bool(table.names and naming.is_part_of_angle(table.names[at], is_beside))

    return list(filter(is_part, rest))


def describe(table: Table, choice: Choice, request: Request, id_position: int | None) -> list[str]:
    chosen, flag = set(choice.positions), request.flag("columns")
    rest = [at for at in range(table.width) if at not in chosen]
    used = f"column{'s' * (len(chosen) > 1)} {listing(table, choice.positions)}"
    notes = [f"{used} (not {listing(table, rest)})" if rest else used]
    if request.columns is None and _could_be_data(table, {*chosen, id_position}):
        notes.append(f"{flag} chooses others")
    units = {naming.unit(table.names[at]) for at in choice.positions} - {""} if table.names else set()
    if len(units) > 1 and choice.keys in (naming.SPACE, naming.SPACE[:2]):
        notes.append(f"warning: the columns are in {' and '.join(sorted(units))}, and distances mix them; convert them")
    if choice.is_places and (parts := _parts_of_angles(table, choice, rest)):
        notes.append(
            f"warning: column {listing(table, parts)} seems to hold minutes, seconds or a hemisphere, which are not "
            f"applied; work out signed decimal degrees, and choose them with {flag}"
        )
    return notes


def has_axes(table: Table, choice: Choice) -> bool:
    """Whether x or y, to which the table's CRS applies, is among the chosen."""
    axes = table.axes[:2] or [claims[0] for claims in naming.find_axes(table.names or (), naming.SPACE[:2]) or ()]
    return not set(axes).isdisjoint(choice.positions)
