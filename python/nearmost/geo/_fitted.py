"""A projected grid's pixels as the library fits them, from the few that it asks PROJ for."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import _binding, _call, _results
from .._homes import NUMPY, Home
from ._projection import threads

Window = tuple[slice, slice]
Project = Callable[[NDArray[np.float64], NDArray[np.float64]], None]

_SAMPLES_AT_ONCE = 1 << 14


class AnyPlaces(Protocol):
    """Places in any form that the library reads."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def home(self) -> Home: ...

    def struct(self) -> _binding.Places: ...


class Near(NamedTuple):
    """The other side of a resampling, on the host."""

    places: AnyPlaces
    radius: float


def slices_of(window: _binding.Window) -> Window:
    top, left = window.first_row, window.first_column
    return slice(top, top + window.rows), slice(left, left + window.columns)


@contextmanager
def projecting(project: Project) -> Iterator[tuple[Any, list[BaseException]]]:
    """The library's callback for a projection, which it runs in threads, and the list that gets its exception."""
    raised: list[BaseException] = []
    with threads() as in_threads:

        def serve(asked: _binding.Projection) -> None:
            x, y = (np.frombuffer((ctypes.c_double * asked.count).from_address(at)) for at in (asked.x, asked.y))
            in_threads(lambda block: project(x[block], y[block]), asked.count, _SAMPLES_AT_ONCE)

        yield _call.c_callback(_binding.ProjectFunction, serve, raised), raised


class Fitted:
    """A window of a grid. `project` turns columns and rows into longitudes and latitudes, in place.

    Pixels that are far from `near` may have no position, and with `crop` the window shrinks round the rest.
    """

    home = NUMPY

    def __init__(
        self, project: Project, shape: tuple[int, int], window: Window, near: Near | None = None, *, crop: bool = False
    ) -> None:
        self._pointer = ctypes.c_void_p()
        rows, columns = window
        held = _binding.Window(rows.start, columns.start, rows.stop - rows.start, columns.stop - columns.start)
        others, radius = (ctypes.pointer(near.places.struct()), near.radius) if near else (None, math.inf)
        with projecting(project) as (callback, raised):
            options = _binding.sized(
                _binding.GridOptions, *shape, callback, None, ctypes.pointer(held), others, radius, crop
            )
            _call.run(lambda call: _binding.library.nmst_geo_grid_create(options, call, self._pointer, held), raised)
        self.window = slices_of(held)
        self.shape: tuple[int, ...] = held.rows, held.columns

    def struct(self) -> _binding.Places:
        made = _binding.Places()
        _binding.check(_binding.library.nmst_geo_grid_places(self._pointer, made))
        return made

    def __del__(self, destroy: Callable[[ctypes.c_void_p], None] = _binding.library.nmst_geo_grid_destroy) -> None:
        destroy(self._pointer)


def vectors_of(given: AnyPlaces) -> Any:
    vectors, whole = _results.new(given.home, (*given.shape, 3), "float64")
    view = _results.folded((vectors, whole), len(given.shape))
    _call.run(lambda call: _binding.library.nmst_geo_unit_vectors(given.struct(), call, view.matrix()))
    return given.home.finish(vectors)
