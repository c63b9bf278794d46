"""Distance and RBF matrices."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import _arrays, _binding, _call, _clouds, _labels, _options, _results, _shortcuts
from ._binding import library
from ._clouds import Clouds
from ._devices import Device, device_name
from ._entry import entry
from ._options import Distance, Invalid

_Fill = Callable[[_binding.CallOptions, _binding.Array], int]


class _Sides(NamedTuple):
    x: _arrays.View
    y: _arrays.View | None
    shape: tuple[int, ...]  # of the result


def _matrix_options(
    device: str | Device, squared: bool, invalid: Invalid, sides: _Sides, metric: Distance = "euclidean"
) -> _binding.MatrixOptions:
    rule = _options.choice(invalid, "invalid", _binding.INVALID)
    clouds = sides.shape[0] if len(sides.shape) == 3 else 0
    return _binding.sized(
        _binding.MatrixOptions,
        device_name(device).encode(),
        bool(squared),
        rule,
        clouds,
        _options.choice(metric, "metric", _binding.METRICS),
    )


def _check_pairing(left: Clouds, right: Clouds) -> None:
    if left.shape[:-1] != right.shape[:-1]:
        x, y = (f"a batch of {side.shape[0]} clouds" if side.shape[1:] else "no batch" for side in (left, right))
        raise ValueError(f"x is {x}, but y is {y}; both must have shape (rows, columns), or be 3-D with as many clouds")
    for name, flat, other in (("x", left.rows, right.rows), ("y", right.rows, left.rows)):
        if len(flat.shape) == 1 and math.prod(other.shape[1:]) > 1:
            raise ValueError(
                f"{name} is 1-D, which is so many points on a line, but the others have {other.shape[1]} columns; "
                f"for one point, pass {name}[None]"
            )


def _inputs(x: Any, y: Any) -> _Sides:
    left = _clouds.read(x, "x")
    if y is None:
        return _Sides(left.rows, None, (*left.shape, left.shape[-1]))
    if len(left.shape) == 2:
        _clouds.check_axes(y, _clouds.axes_of(x), "y", "x")
    right = _clouds.read(_labels.in_column_order(y, _labels.column_labels(x), "y", "x"), "y")
    _check_pairing(left, right)
    return _Sides(left.rows, right.rows, (*left.shape, right.shape[-1]))


def _writable(out: Any, shape: tuple[int, ...]) -> _arrays.View:
    found = _results.writable(out)
    if isinstance(out, np.ma.MaskedArray):
        raise TypeError("out must be a writable array with no mask")
    if found.shape != shape:
        raise ValueError(f"out must have shape {shape}, not {found.shape}")
    return found


def _compute(fill: _Fill, sides: _Sides, out: Any) -> Any:
    x, y, shape = sides
    if out is None:
        dtype = _arrays.distance_type(None, x.type, (y or x).type)
        advice = f"pass {'a memory map' if x.home.is_host else 'a host array'} as out"
        [(result, target)] = _results.if_room(x.home, shape, dtype, advice=advice)
    else:
        target = _writable(out, shape)
    is_copied = False
    if len(shape) == 3:
        # Strides alone cannot make rows of some views.
        if is_copied := out is not None and target.folded(2) is None:
            [(result, target)] = _results.if_room(target.home, shape, target.type, advice="pass a packed array as out")
        target = (target.folded(2) or target).stretch(1, 0, shape[2] if shape[0] else 0)
    _call.run(lambda call: fill(call, target.matrix()))
    if is_copied:
        out[...] = result
    return x.home.finish(result) if out is None else out


@entry
def cdist(
    x: Any,
    y: Any = None,
    *,
    squared: bool = False,
    out: Any = None,
    device: str | Device = "auto",
    invalid: Invalid = "raise",
    metric: Distance = "euclidean",
) -> Any:
    """The (m, n) distances from the rows of `x` to those of `y`. A 1-D array is so many points on a line.

    Each is within a relative 1e-5 (float32) or 1e-12 (float64) of the reference, twice that if `squared`. Equal rows
    give exactly 0. With no `y`, the matrix is that of `x` with itself, and exactly symmetric. 3-D arrays are B clouds,
    and give (B, m, n). With `invalid="skip"`, the entries of an invalid row are NaN.

    With `metric="cosine"` the entries are 1 - cos, within an absolute 2e-6 or 1e-13, and a row of length 0 is invalid.

    `out` may be a view, a memory map or a GPU array, of the result's type or float64. It is filled and returned.
    """
    if out is None and metric == "euclidean" and (compiled := _shortcuts.compiled):
        found = compiled.cdist(x, y, squared, device, invalid)
        if found is not None:
            return found
    left, right, _ = sides = _inputs(x, y)
    options = _matrix_options(device, squared, invalid, sides, metric)

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_cdist(left.matrix(), right and right.matrix(), options, call, target))

    return _compute(fill, sides, out)


@entry
def pdist(
    x: Any,
    *,
    squared: bool = False,
    out: Any = None,
    device: str | Device = "auto",
    invalid: Invalid = "raise",
    metric: Distance = "euclidean",
) -> Any:
    """The n(n - 1)/2 distances between the rows of `x`, in SciPy's order: (0, 1), (0, 2), ... Otherwise as `cdist`."""
    rows = _arrays.rows(x, "x")
    sides = _Sides(rows, None, (math.comb(rows.shape[0], 2),))
    options = _matrix_options(device, squared, invalid, sides, metric)

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_pdist(rows.matrix(), options, call, target))

    return _compute(fill, sides, out)


@entry
def rbf(
    x: Any,
    y: Any = None,
    *,
    gamma: float | None = None,
    out: Any = None,
    device: str | Device = "auto",
    invalid: Invalid = "raise",
) -> Any:
    """As `cdist`, but exp(-gamma × squared distance), to an absolute 1e-5 or 1e-12. `gamma` defaults to 1/d."""
    left, right, _ = sides = _inputs(x, y)
    options = _matrix_options(device, False, invalid, sides)
    rate = 1 / max(left.matrix().columns, 1) if gamma is None else _options.number(gamma, "gamma")

    def fill(call: _binding.CallOptions, target: _binding.Array) -> int:
        return int(library.nmst_rbf(left.matrix(), right and right.matrix(), rate, options, call, target))

    return _compute(fill, sides, out)
