"""torch and JAX arrays on the host give their own kind back. This needs no GPU."""

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import shapes
from tests.conftest import need


@pytest.fixture(params=["torch", "jax"])
def put(request):
    module = need(request.param)
    return module.as_tensor if request.param == "torch" else lambda x: module.device_put(x, module.devices("cpu")[0])


def test_every_job_gives_the_same_kind_back(put, random):
    points = shapes.uniform(random, 300, 3)
    places = (points[:, 0], points[:, 1])

    def results(x):
        index, clustering = nearmost.Index(x), nearmost.kmeans(x, 4)
        searches = [*index.query(k=3), *index.within(x[:9], 0.2), index.count(None, 0.2)]
        images = [geo.resample(places, image, places, 1e4, fill_value=0) for image in (x.T, x.T * 1j)]
        return [*searches, nearmost.cdist(x), clustering.centers, clustering.labels, *images]

    for found, expected in zip(results(put(points)), results(points), strict=True):
        assert type(found) is type(put(points))
        np.testing.assert_array_equal(np.asarray(found), expected)


def test_a_result_that_cannot_fit(put):
    with pytest.raises(MemoryError, match="too large"):
        nearmost.knn(put(np.zeros((2, 2), np.float32)), k=10**15)
