"""Distance and RBF matrices."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import _arrays, _binding, _call, _frames, _options, _results
from ._binding import library
from ._devices import Device, device_name
from ._entry import entry

_Fill = Callable[[_binding.CallOptions, _binding.Array], int]


def _matrix_options(device: str | Device, squared: bool) -> _binding.MatrixOptions:
    return _binding.sized(_binding.MatrixOptions, device_name(device).encode(), bool(squared))


def _inputs(x: Any, y: Any) -> tuple[_arrays.View, _arrays.View | None]:
    left = _arrays.rows(x, "x")
    if y is None:
        return left, None
    right = _arrays.rows(_frames.in_column_order(y, _frames.column_labels(x), "y", "x"), "y")
    for name, flat, other in (("x", left, right), ("y", right, left)):
        if len(flat.shape) == 1 and math.prod(other.shape[1:]) > 1:
            raise ValueError(
                f"{name} is 1-D, which is so many points on a line, but the others have {other.shape[1]} columns; "
                f"for one point, pass {name}[None]"
            )
    return left, right


def _writable(out: Any, shape: tuple[int, ...]) -> _arrays.View:
    found = _results.writable(out)
    if isinstance(out, np.ma.MaskedArray):
        raise TypeError("out must be a writable array with no mask")
    if found.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {found.shape}")
    return found


def _compute(fill: _Fill, x: _arrays.View, y: _arrays.View | None, shape: tuple[int, ...], out: Any) -> Any:
    if out is None:
        dtype = _arrays.distance_type(None, x.type, (y or x).type)
        advice = f"pass {'a memory map' if x.home.is_host else 'a host array'} as out"
        [(result, target)] = _results.if_room(x.home, shape, dtype, advice=advice)
    else:
        target = _writable(out, shape)
    _call.run(lambda call: fill(call, target.matrix()))
    return x.home.finish(result) if out is None else out


@entry
def cdist(x: Any, y: Any = None, *, squared: bool = False, out: Any = None, device: str | Device = "auto") -> Any:
    """The (m, n) distances from the rows of `x` to those of `y`. A 1-D array is so many points on a line.

    Each is within a relative 1e-5 (float32) or 1e-12 (float64) of the reference, twice that if `squared`. Equal rows
    give exactly 0. With no `y`, the matrix is that of `x` with itself, and exactly symmetric.

    `out` may be a view, a memory map or a GPU array, of the result's type or float64. It is filled and returned.
    """
    left, right = _inputs(x, y)
    options = _matrix_options(device, squared)

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_cdist(left.matrix(), right and right.matrix(), options, call, target))

    return _compute(fill, left, right, (left.shape[0], (right or left).shape[0]), out)


@entry
def pdist(x: Any, *, squared: bool = False, out: Any = None, device: str | Device = "auto") -> Any:
    """The n(n - 1)/2 distances between the rows of `x`, in SciPy's order: (0, 1), (0, 2), ... Otherwise as `cdist`."""
    rows = _arrays.rows(x, "x")
    options = _matrix_options(device, squared)

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_pdist(rows.matrix(), options, call, target))

    return _compute(fill, rows, None, (math.comb(rows.shape[0], 2),), out)


@entry
def rbf(x: Any, y: Any = None, *, gamma: float | None = None, out: Any = None, device: str | Device = "auto") -> Any:
    """As `cdist`, but exp(-gamma × squared distance), to an absolute 1e-5 or 1e-12. `gamma` defaults to 1/d."""
    left, right = _inputs(x, y)
    options = _matrix_options(device, squared=False)
    rate = 1 / max(left.matrix().columns, 1) if gamma is None else _options.number(gamma, "gamma")

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_rbf(left.matrix(), right and right.matrix(), rate, options, call, target))

    return _compute(fill, left, right, (left.shape[0], (right or left).shape[0]), out)
