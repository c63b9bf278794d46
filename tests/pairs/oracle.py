"""The contract of pairs in plain NumPy. It shares no code with the library."""

import itertools

import numpy as np

from tests.oracle import result_type


def _shifts_to_try(differences, radius, cell, periodic):
    """For each difference, a box of shifts round the one that brings it nearest: (points, tries, d)."""
    inverse = np.linalg.pinv(cell * periodic[:, None])
    reach = [int(radius * np.linalg.norm(inverse[:, k]) + 0.51) if on else 0 for k, on in enumerate(periodic)]
    box = np.array(list(itertools.product(*(range(-most, most + 1) for most in reach))))
    return np.rint(-differences @ inverse * periodic).astype(np.int64)[:, None] + box


def pairs(points, radius, cell=None, periodic=True, half=False, rows=None):
    """(first, second, distances, shifts) of one cloud, or of some of its rows."""
    dtype = result_type(points, points if cell is None else np.asarray(cell))
    points = np.asarray(points, np.float64)
    d = points.shape[1]
    periodic = np.broadcast_to(periodic, d) & (cell is not None)
    cell = np.zeros((d, d)) if cell is None else np.asarray(cell, np.float64)
    parts = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, dtype), np.empty((0, d), np.int32))]
    for first in range(len(points)) if rows is None else rows:
        differences = points - points[first]
        shifts = _shifts_to_try(differences, radius, cell, periodic)
        vectors = differences[:, None] + sum(shifts[..., k, None] * cell[k] for k in range(d))
        squared = sum(vectors[..., axis] * vectors[..., axis] for axis in range(d))
        second, tried = np.nonzero(np.sqrt(squared) <= radius)
        squared, shifts = squared[second, tried], shifts[second, tried]
        leading = shifts[np.arange(len(shifts)), (shifts != 0).argmax(axis=1)]
        kept = np.where(second == first, leading > 0 if half else leading != 0, (second > first) | (not half))
        order = np.lexsort((*shifts.T[::-1], second, squared))
        order = order[kept[order]]
        distances = np.sqrt(squared[order]).astype(dtype)
        parts.append((np.full(len(order), first), second[order], distances, shifts[order].astype(np.int32)))
    return tuple(np.concatenate(column) for column in zip(*parts, strict=True))
