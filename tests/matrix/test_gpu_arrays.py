"""Matrices of torch, CuPy and JAX arrays, and GPU arrays as `out`."""

import math

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import need
from tests.device.libraries import Jax
from tests.matrix.errors import assert_within, upper


@pytest.mark.parametrize(("d", "dtype"), [(3, "float32"), (70, "float32"), (70, "float16"), (70, "uint8")])
def test_own_kind_comes_back(library, random, d, dtype):
    x, y = ((random.random((n, d)) * 20 + 200).astype(dtype) for n in (300, 517))
    squared, own = oracle.squared_distances(y, x), oracle.squared_distances(x, x)
    on_gpu = library.put(x)
    for found, expected, form in [
        (nearmost.cdist(on_gpu, library.put(y)), squared, "plain"),
        (nearmost.cdist(on_gpu, y, squared=True), squared, "squared"),
        (nearmost.rbf(on_gpu, gamma=1e-3), own, "rbf"),
        (nearmost.pdist(on_gpu), upper(own), "plain"),
    ]:
        assert isinstance(found, library.kind)
        assert library.get(found).dtype == np.float32
        assert_within(library.get(found), expected, form, 1e-3)
    assert isinstance(nearmost.cdist(x, library.put(y)), np.ndarray)
    assert_within(nearmost.cdist(x, library.put(y)), squared)
    assert nearmost.cdist(on_gpu[:0], on_gpu).shape == (0, 300)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("d", [3, 70])
def test_views_and_out(library, random, d, dtype):
    x = shapes.gaussian(random, 261, d)
    squared = oracle.squared_distances(x, x)
    strided = library.put(np.repeat(x.T, 2, axis=1)).T[::2]
    if isinstance(library, Jax):
        with pytest.raises(TypeError, match="writable"):
            nearmost.cdist(strided, out=library.put(squared))
        return
    for points in (x, strided):
        for y in (None, points):
            for cut in (lambda a: a[1:262, 1:262], lambda a: a[:522:2, :522:2], lambda a: a[:261, 4:265].T):
                whole = library.put(np.full((523, 524), -1, dtype))
                out = cut(whole)
                assert nearmost.cdist(points, y, out=out) is out
                assert_within(library.get(out), squared)
                assert (library.get(whole) == -1).sum() == 523 * 524 - 261 * 261
        out = library.put(np.full(2 * math.comb(261, 2), -1, dtype))[1::2]
        assert_within(library.get(nearmost.pdist(points, out=out)), upper(squared))
    with nearmost.limits(memory=500_000):
        assert_within(nearmost.cdist(strided, out=np.empty((261, 261), dtype)), squared)


def test_refusals_on_the_gpu(cupy):
    x = cupy.zeros((4, 4), "f4")
    with pytest.raises(ValueError, match="out must not share memory with x"):
        nearmost.cdist(x, out=x)
    with pytest.raises(nearmost.DeviceError, match="out: the array is on cuda:0, which cpu cannot reach"):
        nearmost.cdist(x.get(), out=x, device="cpu")
    x[2, 1] = np.nan
    with pytest.raises(ValueError, match="x: row 2 is invalid"):
        nearmost.pdist(x)


def test_a_result_too_large_for_the_gpu(library):
    with pytest.raises(MemoryError, match=r"takes 4.0 TB, and the GPU has no room"):
        nearmost.cdist(library.put(np.zeros((1_000_000, 1), "f4")))


def test_torch_bfloat16_with_gradients(device):
    torch = need("torch")
    x = torch.randn(200, 40, device="cuda" if device == "cuda" else "cpu").bfloat16().requires_grad_()
    exact = x.detach().float().cpu().numpy()
    found = nearmost.cdist(x, device=device)
    assert (found.device, found.dtype) == (x.device, torch.float32)
    assert_within(found.cpu().numpy(), oracle.squared_distances(exact, exact))


def test_work_pending_on_a_side_stream(cuda):
    torch = need("torch")
    x = torch.zeros(100, 1, device="cuda")
    nearmost.cdist(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x[1:] = 2
        assert nearmost.cdist(x)[0].tolist() == pytest.approx([0] + [2] * 99, rel=1e-5)
