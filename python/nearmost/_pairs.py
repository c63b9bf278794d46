"""Neighbour lists with their periodic images: count, allocate, then write."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _binding, _call, _clouds, _options, _results
from ._arrays import View
from ._binding import library
from ._devices import Device, device_name
from ._entry import entry
from ._handle import optional_matrix
from ._homes import home_of


class Pairs(NamedTuple):
    """Pair i goes from `points[first[i]]` to `points[second[i]] + shifts[i] @ cell`."""

    first: Any
    second: Any
    distances: Any
    shifts: Any


Pairs.__module__ = "nearmost"  # the name that pickles keep


def _cell(cell: Any, d: int, clouds: int | None) -> View | None:
    if cell is None:
        return None
    found = _arrays.coordinates(cell, "cell")
    if found.shape == (d, d):
        return found
    if found.shape == (1 if clouds is None else clouds, d, d):
        return _arrays.fold(cell, found, 2, "cell")
    each = "" if clouds is None else f", or {(clouds, d, d)} for one to a cloud"
    cures = {(): f"; for a cube, pass length * np.eye({d})", (d,): "; for the sides of a box, pass np.diag(sides)"}
    cure = (
        "; a cell for each cloud needs offsets"
        if clouds is None and len(found.shape) == 3
        else cures.get(found.shape, "")
    )
    raise ValueError(f"cell must have shape {(d, d)}, with a vector to a row{each}, not {found.shape}{cure}")


def _periodic(periodic: Any, d: int, clouds: int | None) -> View | None:
    if periodic is True:
        return None
    flags = np.asarray(home_of(periodic).to_numpy(periodic) if hasattr(periodic, "ndim") else periodic)
    if flags.dtype.kind not in "biu" or ((flags != 0) & (flags != 1)).any():
        raise TypeError(f"periodic must be True or False, or one of those for each vector, not {periodic!r}")
    if flags.shape not in ((), (d,), (1 if clouds is None else clouds, d)):
        each = "" if clouds is None else f", or have shape {(clouds, d)}"
        raise ValueError(f"periodic must be one truth value or {d}{each}, not of shape {flags.shape}")
    return _arrays.view(np.atleast_2d(flags.astype(bool)), "periodic")


class Counted:
    """Pairs that the library has counted, and can write."""

    def __init__(self, rows: View) -> None:
        self.rows = rows
        self.pointer = ctypes.c_void_p()
        self.count = 0

    def results(self, *kinds: tuple[str, int]) -> list[_results.Result]:
        """An array of each type and number of columns, where 0 makes it 1-D."""
        return _results.all_if_room(
            self.rows.home,
            [((self.count, columns) if columns else (self.count,), dtype) for dtype, columns in kinds],
            what=f"a result of {self.count:,} pairs",
            advice="use a smaller radius, or half=True",
        )

    def write(self, *outputs: View | None) -> None:
        matrices = [output and output.matrix() for output in outputs]
        with _call.part_of_work(self.rows.shape[0], 2 * self.rows.shape[0]):
            _call.run(lambda call: library.nmst_pairs_write(self.pointer, call, *matrices))


@contextmanager
def counted(rows: View, options: _binding.PairsOptions) -> Iterator[Counted]:
    found, count = Counted(rows), ctypes.c_int64()
    try:
        with _call.part_of_work(0, 2 * rows.shape[0]):
            _call.run(lambda call: library.nmst_pairs_create(rows.matrix(), options, call, found.pointer, count))
        found.count = count.value
        yield found
    finally:
        library.nmst_pairs_destroy(found.pointer)


@entry
def pairs(
    points: Any,
    radius: float,
    *,
    cell: Any = None,
    periodic: Any = True,
    half: bool = False,
    offsets: Any = None,
    device: str | Device = "auto",
) -> Pairs:
    """All pairs of points, in 2 or 3 dimensions, within `radius` of each other, with every periodic image.

    `cell` has a vector to a row, and `periodic` is one truth value or one for each vector. With no cell, space is open.
    Points may lie outside the cell, which may be skewed, and smaller than the radius. A point's own images are listed,
    but not the point itself. The order is (first, distance, second, shift).

    With `half`, each pair comes once: first < second, or for an own image the first shift that is not 0 is positive.

    With B + 1 `offsets`, or a 3-D array, the rows are B clouds, and `cell` and `periodic` may have a leading axis of B.
    `first` and `second` then count the rows of all the clouds.
    """
    given = _clouds.read(points, "points", offsets)
    rows, home = given.rows, given.rows.home
    d = rows.shape[1] if len(rows.shape) == 2 else 1
    starts = given.starts()
    clouds = starts.shape[0] - 1 if starts else given.even_count or None
    vectors, flags = (_cell(cell, d, clouds), _periodic(periodic, d, clouds)) if d in (2, 3) else (None, None)
    options = _binding.sized(
        _binding.PairsOptions,
        device_name(device).encode(),
        _options.number(radius, "radius"),
        False,
        optional_matrix(vectors),
        optional_matrix(flags),
        bool(half),
        given.even_count,
        optional_matrix(starts),
    )
    distance_type = _arrays.distance_type(None, rows.type, (vectors or rows).type)
    with counted(rows, options) as found:
        results = found.results((home.index_type, 0), (home.index_type, 0), (distance_type, 0), ("int32", d))
        found.write(*[view for _, view in results])
    return Pairs(*[home.finish(array) for array, _ in results])
