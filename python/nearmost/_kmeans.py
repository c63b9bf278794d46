"""k-means."""

from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from . import _arrays, _binding, _call, _clouds, _labels, _options, _results
from ._binding import library
from ._devices import Device, device_name
from ._entry import entry
from ._handle import optional_matrix
from ._options import Distance

_METRICS = {name: _binding.METRICS[name] for name in get_args(Distance)}
_FACTS = ("inertia", "n_iter", "n_distinct")


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `kmeans` found. Read it by attribute, since it may gain fields.

    For a batch, each field gains an axis of B, and the last three are NumPy arrays.
    """

    __module__ = "nearmost"

    centers: Any  # (k, d)
    labels: Any  # (n,): each point's nearest centre, and the first of those that tie
    inertia: Any  # the weighted sum of squared distances to those centres
    n_iter: Any
    n_distinct: Any  # centres that differ


def _weights(value: Any, points: Any, shape: tuple[int, ...]) -> _arrays.View:
    value = _labels.in_row_order(value, _labels.row_labels(points), "weights")
    _clouds.check_axes(value, _clouds.axes_of(points), "weights", "the points", ndim=2)
    found = _arrays.coordinates(value, "weights")
    if found.shape != shape:
        raise ValueError(f"weights must have shape {shape}, not {found.shape}")
    return found if len(shape) == 1 else _arrays.fold(value, found, 2, "weights")


def _first_centers(value: Any, points: Any, shape: tuple[int, ...]) -> _arrays.View:
    if len(shape) == 2:
        return _arrays.rows(_labels.in_column_order(value, _labels.column_labels(points), "init", "the points"), "init")
    _clouds.check_axes(value, _clouds.axes_of(points), "init", "the points")
    found = _arrays.coordinates(value, "init")
    if found.shape != shape:
        raise ValueError(f"init must have shape {shape}, with k centres for each cloud, not {found.shape}")
    return _arrays.fold(value, found, 2, "init")


def cluster_count(value: Any, n: int) -> int:
    k = _options.positive_integer(value, "k")
    if k > n:
        raise ValueError(f"k must be from 1 to the number of points, {n}, not {k}")
    return k


def kmeans_options(
    init: _arrays.View | str,
    weights: _arrays.View | None,
    n_init: int,
    max_iter: int,
    tol: float,
    seed: int,
    refine: bool,
    metric: Distance,
    device: str | Device,
) -> _binding.KmeansOptions:
    """The caller keeps the views alive."""
    if not isinstance(refine, bool | np.bool_):
        raise TypeError(f"refine must be True or False, not {refine!r}")
    return _binding.sized(
        _binding.KmeansOptions,
        device=device_name(device).encode(),
        weights=optional_matrix(weights),
        init=None if isinstance(init, str) else optional_matrix(init),
        seeding=_options.choice(init, "init", _binding.SEEDINGS) if isinstance(init, str) else 0,
        n_init=_options.positive_integer(n_init, "n_init"),
        max_iter=_options.unsigned(max_iter, "max_iter", 63),
        tol=_options.number(tol, "tol"),
        seed=_options.unsigned(seed, "seed", 64),
        refine=bool(refine),
        metric=_options.choice(metric, "metric", _METRICS),
    )


@entry
def kmeans(
    points: Any,
    k: int,
    *,
    init: Any = "k-means++",
    weights: Any = None,
    n_init: int = 1,
    max_iter: int = 300,
    tol: float = 1e-4,
    seed: int = 0,
    refine: bool = False,
    metric: Distance = "euclidean",
    device: str | Device = "auto",
) -> Clustering:
    """Cluster the rows of `points` by Lloyd's algorithm. One seed gives the same bits on every device.

    `init` is "k-means++", "random", or k centres. The best of `n_init` runs is kept. A run stops when no point moves,
    after `max_iter` iterations, or when the centres' squared shifts sum to at most `tol` times the mean variance of
    the columns. With `max_iter=0`, the points are only labelled.

    `refine=True` then moves centres from where they are least needed to where they are most, while the inertia falls.
    With `metric="cosine"` rows count by their direction alone, centres have length 1, and the inertia sums 1 - cos.
    A 3-D array is B clouds, and each is clustered as it would be alone.
    """
    given = _clouds.read(points, "points")
    rows, batch = given.rows, given.shape[:-1]
    shape = (*batch, cluster_count(k, given.shape[-1]), rows.matrix().columns)
    start = None if isinstance(init, str) else _first_centers(init, points, shape)
    weighing = None if weights is None else _weights(weights, points, given.shape)
    options = kmeans_options(start or init, weighing, n_init, max_iter, tol, seed, refine, metric, device)
    options.clouds = given.even_count
    home = rows.home
    centers = _results.new(home, shape, _arrays.distance_type(None, rows.type, (start or rows).type))
    labels = _results.new(home, given.shape, home.index_type)
    outputs = [_results.folded(each, 2) if batch else each[1] for each in (centers, labels)]
    found = (_binding.KmeansResult * max(options.clouds, 1))(_binding.sized(_binding.KmeansResult))
    if batch != (0,):
        _call.run(
            lambda call: library.nmst_kmeans(rows.matrix(), options, call, *(each.matrix() for each in outputs), found)
        )
    table = np.ctypeslib.as_array(found)[: options.clouds] if batch else None
    facts = [getattr(found[0], name) if table is None else table[name].copy() for name in _FACTS]
    return Clustering(home.finish(centers[0]), home.finish(labels[0]), *facts)
