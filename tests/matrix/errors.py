"""The contract's error for matrices, entry by entry. The benchmarks use it too."""

from functools import partial

import numpy as np

import nearmost
from tests import oracle

FORMS = {"plain": nearmost.cdist, "squared": partial(nearmost.cdist, squared=True), "rbf": nearmost.rbf}


def bound(dtype, form):
    return (1e-5 if np.dtype(dtype) == np.float32 else 1e-12) * (2 if form == "squared" else 1)


def errors(found, squared, form, gamma=None):
    """Relative to the reference's squared distances, or absolute for RBF. Infinite where a promise is broken."""
    limits = np.finfo(found.dtype)
    with np.errstate(all="ignore"):
        if form == "rbf":
            error = np.abs(found - np.exp(-gamma * squared))
            error[(found < 0) | (found > 1) | ((squared == 0) & (found != 1))] = np.inf
        else:
            expected = squared if form == "squared" else np.sqrt(squared)
            # Nothing is promised of a subnormal distance, but that it stays one.
            error = np.abs(found - expected) / np.maximum(expected, limits.smallest_normal)
            error[(expected < limits.smallest_normal) & (found <= limits.smallest_normal)] = 0
            error[np.isinf(expected.astype(found.dtype)) & (found >= limits.max * (1 - bound(found.dtype, form)))] = 0
            error[np.signbit(found) | ((squared == 0) & (found != 0))] = np.inf
    return np.where(np.isnan(error), np.inf, error)


def assert_within(found, squared, form="plain", gamma=None):
    assert found.shape == squared.shape
    error = errors(found, squared, form, gamma)
    if error.size and error.max() > bound(found.dtype, form):
        place = np.unravel_index(error.argmax(), error.shape)
        raise AssertionError(
            f"{form} entry {tuple(map(int, place))} of {found.shape} is {found[place]!r}, off by {error[place]:.2g}, "
            f"where the squared distance is {squared[place]!r}; {(error > bound(found.dtype, form)).sum()} are wrong"
        )


def upper(square):
    return square[np.triu_indices(len(square), 1)]


def check_matrices(x, y, squared, device, forms=tuple(FORMS)):
    """Each form of x against y, or with y=None against itself and condensed too."""
    dtype = oracle.result_type(x, x if y is None else y)
    # A gamma that spreads the values over (0, 1), whatever the scale.
    positive = squared[squared > 1e-300]
    gamma = 1 / np.median(positive) if positive.size else 1.0
    for form in forms:
        found = FORMS[form](x, y, device=device, **({"gamma": gamma} if form == "rbf" else {}))
        assert found.dtype == dtype
        assert_within(found, squared, form, gamma)
        if y is None:
            assert (found == found.T).all()
            if form != "rbf":
                condensed = nearmost.pdist(x, squared=form == "squared", device=device)
                assert condensed.dtype == dtype
                assert_within(condensed, upper(squared), form)
