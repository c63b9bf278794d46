"""Inverse distance, bilinear, aggregates and mosaics in plain NumPy."""

import math

import numpy as np

from nearmost import geo
from tests.conftest import need
from tests.geo import swaths

SLOPE = np.array([300.0, -200.0, 500.0])


def linear(lon, lat):
    """A field that is linear in space."""
    return geo.unit_vectors(lon, lat) @ SLOPE


def inverse_distance(source, image, target, radius, k, power):
    distances, indices = swaths.neighbours(source, target, k, radius)
    with np.errstate(all="ignore"):
        weights = np.where(distances[:, :1] == 0, distances == 0, distances ** -float(power))
        values = np.where(indices >= 0, image.reshape(-1)[indices], 0)
        return ((weights * values).sum(axis=1) / weights.sum(axis=1)).reshape(target[0].shape)


def _solve(corners, target):
    """Newton's method, for the fractions down and across at which a blend of the corners points at the target."""
    (a, b, c, d), down, across = corners, *np.full((2, len(corners[0]), 1), 0.5)
    for _ in range(8):
        top, bottom = a + across * (b - a), c + across * (d - c)
        slopes = np.stack([bottom - top, b - a + down * (d - c - b + a), np.broadcast_to(target, a.shape)], axis=-1)
        step = np.linalg.solve(slopes, (target - top - down * (bottom - top))[..., None])
        down, across = down + step[:, 0], across + step[:, 1]
    return down[:, 0], across[:, 0]


def corner_weights(source, target, radius):
    """Each flat target's four pixels and their weights, or weights of 0, from a trial of every quadrilateral.

    The source must not cover itself, or close round the globe.
    """
    vectors, numbers = geo.unit_vectors(*source).reshape(-1, 3), np.arange(source[0].size).reshape(source[0].shape)
    quads = np.stack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, :-1], numbers[1:, 1:]]).reshape(4, -1)
    pixels, weights = np.zeros((target[0].size, 4), int), np.zeros((target[0].size, 4))
    for row, place in enumerate(geo.unit_vectors(*target).reshape(-1, 3)):
        metres = 2 * geo.EARTH_RADIUS * np.arcsin(np.minimum(np.linalg.norm(vectors - place, axis=1) / 2, 1))
        if not (metres <= radius).any():
            continue
        near = quads[:, (metres[quads] <= 2 * radius).all(axis=0)]
        for quad, down, across in zip(near.T, *_solve(vectors[near], place), strict=True):
            if 0 <= down <= 1 and 0 <= across <= 1:
                pixels[row], weights[row] = quad, np.outer([1 - down, down], [1 - across, across]).ravel()
    return pixels, weights


def bilinear(corners, image, shape, *, skip_missing=False):
    pixels, weights = corners
    values = image.reshape(-1)[pixels]
    weights = np.where(np.isnan(values) & skip_missing, 0, weights)
    with np.errstate(all="ignore"):
        return (np.where(weights > 0, weights * values, 0).sum(axis=1) / weights.sum(axis=1)).reshape(shape)


def cells(lon, lat, grid):
    """Flat, and -1 for none."""
    transformer = need("pyproj").Transformer.from_crs(grid.crs.geodetic_crs, grid.crs, always_xy=True)
    lon, lat = (np.ravel(part).astype(float) for part in (lon, lat))
    (x, y), (left, bottom, right, top), (rows, columns) = transformer.transform(lon, lat), grid.extent, grid.shape
    with np.errstate(invalid="ignore"):
        x = (x - left) % 360 + left if grid.crs.is_geographic else x
        column, row = np.floor((x - left) / ((right - left) / columns)), np.floor((top - y) / ((top - bottom) / rows))
        is_inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return np.where(is_inside & (abs(lon) <= 360) & (abs(lat) <= 90), row * columns + column, -1).astype(int)


def aggregate(source, image, grid, how, dtype, fill=np.nan):
    """Of one channel, which may be masked."""
    exact = sum if image.dtype.kind in "biu" else math.fsum
    reduce = {"count": len, "sum": exact, "mean": lambda some: float(exact(some)) / len(some), "min": min, "max": max}
    members = {}
    for cell, value in zip(cells(*source, grid).tolist(), image.ravel().tolist(), strict=True):
        if cell >= 0 and value is not None and value == value:
            members.setdefault(cell, []).append(value)
    result = np.full(grid.shape, 0 if how == "count" else fill, dtype)
    for cell, some in members.items():
        result.flat[cell] = reduce[how](some)
    return result


def mosaic(images, rule, scores=None):
    """Of whole images, with NaN for no data."""
    images = np.array(images)
    has_data = ~np.isnan(images)
    if rule == "mean":
        with np.errstate(invalid="ignore"):
            return (sum(np.where(has_data, images, 0).astype(float)) / has_data.sum(axis=0)).astype(images.dtype)
    order = np.arange(len(images)).reshape(-1, *[1] * (images.ndim - 1))
    ranks = np.where(has_data, {"first": order, "last": -order, "lowest": scores}[rule], np.nan)
    best = np.take_along_axis(images, np.nan_to_num(ranks, nan=np.inf).argmin(axis=0)[None], 0)[0]
    return np.where(np.isnan(ranks).all(axis=0), np.nan, best).astype(images.dtype)
