"""Matrices of batches of clouds, and of rows that are invalid."""

import numpy as np
import pytest

import nearmost
from nearmost._call import unwaited
from nearmost.cli import main
from tests import oracle, shapes
from tests.conftest import need
from tests.matrix.errors import FORMS, assert_within, upper


def reference(x, y):
    """NaN for the pairs that have an invalid row."""
    x, y = (np.where((np.abs(rows) <= 1e150).all(-1, keepdims=True), rows, np.nan) for rows in map(np.float64, (x, y)))
    return oracle.squared_distances(y, x) if x.ndim == 2 else np.array(list(map(reference, x, y)))


def assert_matches(found, squared, form="plain", gamma=None):
    assert found.shape == squared.shape
    assert (np.isnan(found) == np.isnan(squared)).all()
    assert_within(found[~np.isnan(squared)], squared[~np.isnan(squared)], form, gamma)


@pytest.mark.parametrize(("b", "m", "n", "d"), [(3, 130, 70, 3), (40, 5, 1, 2), (2, 70, 129, 40), (1, 9, 9, 1)])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_each_cloud_is_as_alone(device, random, b, m, n, d, dtype):
    x, y = (random.random((b, rows, d)).astype(dtype) + 100 for rows in (m, n))
    squared = reference(x, y)
    for form, compute in FORMS.items():
        assert_matches(compute(x, y, device=device), squared, form, 1 / d)
    own = nearmost.cdist(np.asfortranarray(x), device=device)
    assert_matches(own, reference(x, x))
    assert (own == own.transpose(0, 2, 1)).all()
    for memory in 30_000, 150_000:
        with nearmost.limits(memory=memory):
            assert_matches(nearmost.cdist(x, y, device=device), squared)


def test_out_of_any_layout(device, random):
    x, y = random.random((3, 5, 2), np.float32), random.random((3, 4, 2), np.float32)
    for out in np.zeros((3, 5, 4), np.float32), np.zeros((3, 5, 9))[..., 1::2], np.zeros((4, 5, 3), np.float32).T:
        assert nearmost.cdist(x, y, out=out, device=device) is out
        assert_matches(out, reference(x, y))


def test_empty_batches():
    for b, m, n in (0, 3, 4), (2, 0, 4), (2, 3, 0):
        assert nearmost.cdist(np.zeros((b, m, 2)), np.zeros((b, n, 2))).shape == (b, m, n)


@pytest.mark.parametrize(
    ("d", "dtype", "bad"), [(3, "float32", np.inf), (40, "float32", np.nan), (40, "float64", 2e150)]
)
def test_skipped_rows_are_nan(backend, random, d, dtype, bad):
    x, y = (random.random((2, rows, d)).astype(dtype) for rows in (70, 131))
    x[1, [0, 69], -1] = y[1, 130, 0] = bad
    for form, compute in FORMS.items():
        assert_matches(compute(x, y, invalid="skip", device=backend), reference(x, y), form, 1 / d)
    assert_matches(nearmost.cdist(x[1], invalid="skip", device=backend), reference(x[1], x[1]))
    assert_matches(nearmost.pdist(x[1], invalid="skip", device=backend), upper(reference(x[1], x[1])))


def test_refusals():
    x = np.zeros((2, 4, 3))
    for other, message in (x[0], "y is no batch"), (x[:1], "y is a batch of 1"), (x[..., :2], "2 columns"):
        with pytest.raises(ValueError, match=message):
            nearmost.cdist(x, other)
    with pytest.raises(ValueError, match="must have shape"):
        nearmost.pdist(x)
    with pytest.raises(ValueError, match="invalid must be"):
        nearmost.rbf(x, invalid="drop")
    with pytest.raises(ValueError, match="beyond 2"):
        nearmost.cdist([0, 2**60], invalid="skip")
    with pytest.raises(ValueError, match="y: row 2 of cloud 1 is invalid"):
        nearmost.cdist(x, np.where(np.arange(24).reshape(x.shape) == 19, np.nan, x))


def test_labels_are_obeyed():
    x = need("xarray").DataArray(np.zeros((2, 2, 2)), {"scan": ["a", "b"]}, ("scan", "point", "axis"))
    assert nearmost.cdist(x, x).shape == (2, 2, 2)
    for other in x[::-1], x.transpose("point", "scan", "axis"):
        with pytest.raises(ValueError, match="align them"):
            nearmost.cdist(x, other)


def test_gpu_arrays_need_no_survey(cupy, random):
    """Their scale is then unknown, and the kernel finds their invalid rows."""
    for family in shapes.LOW_DIMENSIONAL:
        y, x = (rows.reshape(2, -1, 3) for rows in shapes.draw(family, random, 60, 80, 3))
        squared = reference(x, y)
        gamma = 1 / max(np.median(squared), 1e-300)
        assert_matches(nearmost.cdist(cupy.asarray(x), cupy.asarray(y), squared=True).get(), squared, "squared")
        assert_matches(nearmost.cdist(cupy.asarray(x), cupy.asarray(y), invalid="skip").get(), squared)
        assert_matches(
            nearmost.rbf(cupy.asarray(x[0]), cupy.asarray(y[0]), gamma=gamma).get(), squared[0], "rbf", gamma
        )
    for dtype in "float32", "float64":
        x = random.random((2, 140, 5)).astype(dtype)
        x[1, 139, 4] = -np.inf
        assert_matches(nearmost.cdist(cupy.asarray(x), invalid="skip").get(), reference(x, x))
        with pytest.raises(ValueError, match="x: row 139 of cloud 1 is invalid"):
            nearmost.cdist(cupy.asarray(x))
        with pytest.raises(ValueError, match="x: row 139 is invalid"):
            nearmost.pdist(cupy.asarray(x[1]))


@pytest.mark.parametrize("shape", [(3, 200, 3), (300, 70)])
def test_captured_in_a_graph(cuda, random, shape):
    torch = need("torch")
    points, graph = torch.rand(shape, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), unwaited():
        found = nearmost.cdist(points, invalid="skip")
    for scale in 1, 1e-30, 1e30:
        x = random.random(shape, np.float32) * np.float32(scale)
        x[..., 5, 1] = np.nan
        points.copy_(torch.from_numpy(x))
        graph.replay()
        assert_matches(found.cpu().numpy(), reference(x, x))


def test_dask_and_the_command_skip_too(tmp_path, monkeypatch):
    x = np.array([[0, 0], [np.nan, 1], [3, 4]])
    lazy = need("dask.array").from_array(x, (2, 2))
    assert_matches(need("nearmost.dask").cdist(lazy, invalid="skip").compute(), reference(x, x))
    monkeypatch.chdir(tmp_path)
    np.savetxt("x.txt", x)
    assert main(["distances", "x.txt", "--invalid", "skip", "-o", "out.npy"]) == 0
    assert_matches(np.load("out.npy"), reference(x, x))
