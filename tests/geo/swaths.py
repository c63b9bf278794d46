"""Small swaths, and resampling by brute force."""

import numpy as np

from nearmost import geo
from nearmost.cli.synthetic import swath
from tests import oracle


def over_the_pole(rows=40):
    """About 60 km between pixels. It covers the North Pole and the date line."""
    lon, lat = swath(2 * 5 * rows, 400, start=80)
    return lon[::10, ::8].astype(float), lat[::10, ::8].astype(float)


def mesh(lon, lat):
    return tuple(np.meshgrid(np.asarray(lon, float), np.asarray(lat, float)))


def polar_mesh():
    return mesh(np.linspace(-180, 178, 70), np.linspace(90, 65, 23))


def neighbours(source, target, k=1, radius=np.inf, mask=None, rows=None):
    """The oracle's (distances, indices), with a row for each flat target."""
    vectors = [None if pair is None else geo.unit_vectors(*pair).reshape(-1, 3) for pair in (source, target)]
    return oracle.geo_knn(*vectors, k, max_distance=radius, mask=None if mask is None else mask.ravel(), rows=rows)


def nearest(source, image, target, radius, fill=np.nan, mask=None):
    indices = neighbours(source, target, 1, radius, mask)[1].reshape(target[0].shape)
    flat = image.reshape(*image.shape[: image.ndim - source[0].ndim], -1)
    return np.where(indices >= 0, flat[..., indices], np.array(fill, image.dtype))


def gauss(source, image, target, radius, k, sigma, mask=None):
    distances, indices = neighbours(source, target, k, radius, mask)
    weights = np.exp(-((distances / sigma) ** 2))
    values = np.where(indices >= 0, image.reshape(-1)[indices], 0)
    with np.errstate(invalid="ignore"):
        return ((weights * values).sum(axis=1) / weights.sum(axis=1)).reshape(target[0].shape)


def assert_neighbours(found, expected):
    k = expected[1].shape[-1]
    np.testing.assert_array_equal(found.indices.reshape(-1, k), expected[1])
    np.testing.assert_allclose(found.distances.reshape(-1, k), expected[0], rtol=1e-14)


def assert_image(found, expected):
    assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(found, 0), np.ma.filled(expected, 0))
