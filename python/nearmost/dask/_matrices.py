"""Distance and RBF matrices, a block at a time."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from .. import _matrices
from .._arrays import host_coordinates
from .._devices import Device, device_name
from .._labels import column_labels, in_column_order
from .._options import Distance, Invalid
from ._chunks import Array
from ._graph import Layer, chunk_bytes, keys_of
from ._inputs import numbered_from, rechunked, refuse_invalid, starts
from ._labels import label_matrix
from ._rows import Rows, rows

_Plain = Callable[..., Any]


def _check(block: Any, name: str, first: int, invalid: Invalid, metric: Distance) -> Array:
    with numbered_from(first):
        points = host_coordinates(block, name)
        refuse_invalid(points, name, invalid, metric)
    return points


def _block(x: Array, y: Array | None, plain: _Plain) -> Any:
    return plain(x, y)


def _transpose(block: Array) -> Array:
    return block.T


def _split(sizes: tuple[int, ...], most: int) -> tuple[int, ...]:
    counts = [max(1, math.ceil(size / most)) for size in sizes]
    return tuple((size + part) // count for size, count in zip(sizes, counts, strict=True) for part in range(count))


def _block_sizes(x: Rows, y: Rows, itemsize: int) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Chunks that suit points can make a block of terabytes."""
    entries = max(1, chunk_bytes() // itemsize)
    side = math.isqrt(entries)
    return (
        _split(x.sizes, max(side, entries // max(1, *y.sizes))),
        _split(y.sizes, max(side, entries // max(1, *x.sizes))),
    )


def _matrix(function: _Plain, x: Any, y: Any, device: str | Device, **options: Any) -> Any:
    left = rows(x, "x")
    right = left if y is None else rows(in_column_order(y, column_labels(x), "y", "x"), "y")
    # A matrix of nothing checks the arguments now. The workers' device need not exist here.
    sample = function(left.nothing, right.nothing, device="cpu", **options)
    plain = partial(function, device=device_name(device), **options)
    chunks = _block_sizes(left, right, sample.itemsize)
    arrays = [
        rechunked(side.array, (sizes, side.array.shape[1:])) for side, sizes in zip((left, right), chunks, strict=True)
    ]
    layer = Layer(function.__name__, arrays, plain.keywords, y is None)

    def checked(side: int) -> list[Any]:
        pairs = zip(keys_of(arrays[side]), starts(chunks[side]), strict=True)
        return [
            layer.add(
                _check,
                key,
                name="xy"[side],
                first=first,
                invalid=options["invalid"],
                metric=options.get("metric", "euclidean"),
            )
            for key, first in pairs
        ]

    down = checked(0)
    across = down if y is None else checked(1)

    def task(row: int, column: int) -> Any:
        if y is None and row > column:  # computing it again on another worker's device could give other bits
            return layer.task(_transpose, (layer.name, column, row))
        return layer.task(_block, down[row], None if y is None and row == column else across[column], plain=plain)

    tasks = itertools.starmap(task, itertools.product(range(len(down)), range(len(across))))
    likes = (side.like if len(side.shape) == 1 else None for side in (left, right))
    return label_matrix(layer.array(tasks, chunks, sample), *likes)


def cdist(
    x: Any,
    y: Any = None,
    *,
    squared: bool = False,
    device: str | Device = "auto",
    invalid: Invalid = "raise",
    metric: Distance = "euclidean",
) -> Any:
    """As `nearmost.cdist`, as a lazy array. `x` and `y` are (n, d) arrays, or tuples of an array for each axis."""
    return _matrix(_matrices.cdist, x, y, device, squared=squared, invalid=invalid, metric=metric)


def rbf(
    x: Any, y: Any = None, *, gamma: float | None = None, device: str | Device = "auto", invalid: Invalid = "raise"
) -> Any:
    """As `nearmost.rbf`, as a lazy array. `x` and `y` are as for `cdist`."""
    return _matrix(_matrices.rbf, x, y, device, gamma=gamma, invalid=invalid)
