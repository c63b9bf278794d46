"""k-means."""

from dataclasses import dataclass
from typing import Any

from . import _arrays, _binding, _call, _frames, _options, _results
from ._binding import library
from ._devices import Device, device_name
from ._entry import entry
from ._handle import optional_matrix


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `kmeans` found. Read it by attribute, since it may gain fields."""

    __module__ = "nearmost"

    centers: Any  # (k, d)
    labels: Any  # (n,): each point's nearest centre, and the first of those that tie
    inertia: float  # the weighted sum of squared distances to those centres
    n_iter: int
    n_distinct: int  # centres that differ


def _weights(value: Any, n: int) -> _arrays.View:
    found = _arrays.coordinates(value, "weights")
    if found.shape != (n,):
        raise ValueError(f"weights must have shape {(n,)}, not {found.shape}")
    return found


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
    device: str | Device,
) -> _binding.KmeansOptions:
    """The caller keeps the views alive."""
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
    device: str | Device = "auto",
) -> Clustering:
    """Cluster the rows of `points` by Lloyd's algorithm. One seed gives the same bits on every device.

    `init` is "k-means++", "random", or k centres. The best of `n_init` runs is kept. A run stops when no point moves,
    after `max_iter` iterations, or when the centres' squared shifts sum to at most `tol` times the mean variance of
    the columns. With `max_iter=0`, the points are only labelled.
    """
    rows = _arrays.rows(points, "points")
    n = rows.shape[0]
    k = cluster_count(k, n)
    init = _frames.in_column_order(init, _frames.column_labels(points), "init", "the points")
    weights = _frames.in_row_order(weights, _frames.row_labels(points), "weights")
    given = None if isinstance(init, str) else _arrays.rows(init, "init")
    weighing = None if weights is None else _weights(weights, n)
    options = kmeans_options(given or init, weighing, n_init, max_iter, tol, seed, device)
    home = rows.home
    dtype = _arrays.distance_type(None, rows.type, (given or rows).type)
    centers, center_view = _results.new(home, (k, rows.matrix().columns), dtype)
    labels, label_view = _results.new(home, (n,), home.index_type)
    found = _binding.sized(_binding.KmeansResult)
    _call.run(
        lambda call: library.nmst_kmeans(rows.matrix(), options, call, center_view.matrix(), label_view.matrix(), found)
    )
    return Clustering(home.finish(centers), home.finish(labels), found.inertia, found.n_iter, found.n_distinct)
