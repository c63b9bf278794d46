"""torch, CuPy and JAX arrays are read in place, and give their own kind back."""

import pickle

import numpy as np
import pytest

import nearmost
from nearmost import geo
from tests import oracle, shapes
from tests.conftest import assert_same, need
from tests.geo import swaths


def assert_result(library, found, expected):
    assert all(isinstance(part, library.kind) for part in found)
    assert_same([library.get(part) for part in found], expected)


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8", "bool"])
def test_own_kind_comes_back(library, method, random, dtype):
    points, queries = ((random.random((n, 3)) * 200 - 20).clip(0).astype(dtype) for n in (3000, 1500))
    mask = random.random(3000) < 0.3
    found = nearmost.knn(library.put(points), library.put(queries), 4, method=method, mask=library.put(mask))
    assert_result(library, found, oracle.knn(points, queries, 4, mask=mask))


def test_results_follow_the_queries_else_the_points(library, random):
    points, queries = shapes.draw("uniform", random, 500, 40, 3)
    index = nearmost.Index(library.put(points))
    assert_same(index.query(queries, 2), oracle.knn(points, queries, 2))
    assert_result(library, index.query(k=2), oracle.knn(points, None, 2))
    assert_result(library, nearmost.knn(points, library.put(queries), 2), oracle.knn(points, queries, 2))
    assert_same(pickle.loads(pickle.dumps(index)).query(queries, 2), oracle.knn(points, queries, 2))


def test_views_and_empty_arrays(library, method, random):
    wide = shapes.uniform(random, 6, 800)
    on_gpu = library.put(wide)
    for copy in (False, True):
        index = nearmost.Index(on_gpu.T[1::2, :5:2], method=method, copy=copy)
        assert_result(library, index.query(on_gpu.T[:9, 3:], 2), oracle.knn(wide.T[1::2, :5:2], wide.T[:9, 3:], 2))
    assert index.query(on_gpu.T[:0, :3], 2).indices.shape == (0, 2)
    assert (library.get(nearmost.knn(on_gpu[:0], on_gpu, method=method).indices) == -1).all()


def test_bad_rows_are_named(library, random):
    points = shapes.uniform(random, 300_000, 3)
    points[[123_456, 200_000], 2] = np.nan
    with pytest.raises(ValueError, match="points: row 123456 is invalid: column 2 is NaN"):
        nearmost.Index(library.put(points))
    with pytest.raises(nearmost.DeviceError, match="on cuda:0, which cpu cannot reach"):
        nearmost.Index(library.put(points[:5]), device="cpu")


def test_work_pending_on_a_side_stream(cuda):
    torch = need("torch")
    points = torch.rand(5000, 3, device="cuda")
    queries = torch.zeros(100, 3, device="cuda")
    index = nearmost.Index(points)
    index.query(queries)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        queries.copy_(points[:100])
        assert index.query(queries).indices[:, 0].tolist() == list(range(100))


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_torch_bfloat16_with_gradients(request, place):
    torch = need("torch")
    if place == "cuda":
        request.getfixturevalue("cuda")
    points = torch.randn(300, 5, device=place).bfloat16().requires_grad_()
    index = nearmost.Index(points)
    found = index.query(k=3)
    expected = oracle.knn(points.detach().float().cpu().numpy(), None, 3)
    assert found.distances.device == points.device
    assert_same([part.cpu().numpy() for part in found], expected)
    assert_same(pickle.loads(pickle.dumps(index)).query(k=3), expected)
    assert index.query(dtype=torch.float64).distances.dtype == torch.float64


def test_reversed_cupy_view(cupy, random):
    points = random.random((400, 3))
    found = nearmost.knn(cupy.asarray(points)[::-1, ::-1], None, 2)
    assert_same([part.get() for part in found], oracle.knn(points[::-1, ::-1], None, 2))


def test_an_index_keeps_its_own_copy(cupy):
    points = cupy.asarray(np.float32([[0], [1]]))
    index = nearmost.Index(points)
    points[0] = 5
    assert index.query([[0.0]]).indices.item() == 0


def test_an_image_with_no_pixels_gives_the_fill_value(library):
    nowhere, target = (np.zeros(0), np.zeros(0)), (np.zeros(5), np.zeros(5))
    for dtype in ("uint8", "int16"):
        found = geo.resample(nowhere, library.put(np.zeros((2, 0), dtype)), target, 1e3, fill_value=7)
        assert library.get(found).tolist() == [[7] * 5] * 2


def test_jax_without_x64(monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    points = need("jax").numpy.asarray([[0, 0], [3, 4]])
    with pytest.raises(TypeError, match="jax_enable_x64"):
        nearmost.knn(points)
    found = nearmost.knn(points, dtype="float32")
    assert (found.indices.dtype, found.distances.tolist()) == (np.int32, [[5], [5]])


def test_unit_vectors_have_the_same_bits(cupy, random):
    lon, lat = random.uniform(-361, 361, (2, 400, 500)), random.uniform(-91, 91, (2, 400, 500)).astype("f4")
    found = geo.unit_vectors(cupy.asarray(lon)[:, ::2, 1:], cupy.asarray(lat)[:, ::2, 1:]).get()
    np.testing.assert_array_equal(found, geo.unit_vectors(lon[:, ::2, 1:], lat[:, ::2, 1:]))


@pytest.mark.parametrize("places_on_gpu", [False, True])
def test_resampling_gpu_images(library, random, places_on_gpu):
    source, target = ([part.astype("f4") for part in pair] for pair in (swaths.over_the_pole(), swaths.polar_mesh()))
    data = random.random((9, *source[0].shape), np.float32)
    data[random.random(data.shape) < 0.2] = np.nan
    mask = random.random(source[0].shape) < 0.2
    places = [tuple(map(library.put, pair)) if places_on_gpu else pair for pair in (source, target)]
    for options in ({}, {"skip_missing": True, "mask": mask}, {"skip_missing": True, "k": 3, "sigma": 5e4}):
        with nearmost.limits(memory=300_000):
            found = geo.resample(places[0], library.put(data), places[1], 2e5, **options)
        assert isinstance(found, library.kind)
        expected = geo.resample(source, data, target, 2e5, device="cpu", **options)
        np.testing.assert_allclose(library.get(found), expected, rtol=1e-6 * ("sigma" in options))
    resampler = geo.Resampler(*places, 2e5, k=3)
    for each in (resampler, pickle.loads(pickle.dumps(resampler))):
        for image in (data, (mask * 255).astype("u1"), data.astype("c8")):
            expected = geo.resample(source, image, target, 2e5, device="cpu")
            swaths.assert_image(library.get(each(library.put(image))), expected)
            swaths.assert_image(each(image), expected)
