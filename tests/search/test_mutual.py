"""The points against themselves by brute force, where each product serves both of its rows."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import INSTRUCTION_SETS, assert_same, select

KINDS = [
    "generic-float32",
    *(["neon-float32", "dotprod-int8"] if "neon" in INSTRUCTION_SETS else ["avx2-int8", "avx512-int16"]),
    "cpu-auto",
    "opencl-float32",
    "cuda-mma",
    "cuda-wgmma",
    "cuda-int8",
    "cuda-mma-int8",
]


@pytest.fixture(params=KINDS)
def backend(request, monkeypatch):
    name, kind = request.param.split("-", 1)
    monkeypatch.setenv("NEARMOST_FILTER", kind)
    return select(name, request, monkeypatch)


@pytest.fixture
def check(backend, monkeypatch):
    """Compares every row with the direct kernel's, and some with the oracle's. Returns how the call ran."""

    def run(points, queries=None, k=4, **options):
        with nearmost.explain() as calls:
            try:
                found = nearmost.knn(points, queries, k, method="brute", device=backend, invalid="skip", **options)
            except nearmost.DeviceError as error:
                pytest.skip(str(error)) if "does not have" in str(error) else pytest.fail(str(error))
        with monkeypatch.context() as patch:
            patch.setenv("NEARMOST_FILTER", "off")
            assert_same(
                found, nearmost.knn(points, queries, k, method="brute", device="cpu", invalid="skip", **options)
            )
        rows = np.arange(0, len(points), 200)
        assert_same([part[rows] for part in found], oracle.knn(points, queries, k, rows=rows, **options))
        return calls[0]

    return run


@pytest.mark.parametrize("family", shapes.HIGH_DIMENSIONAL)
def test_shapes(check, random, family):
    check(shapes.draw(family, random, 1101, 1, 29)[0])


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_rows_whose_limits_differ_widely(check, random, metric):
    points = random.standard_normal((1300, 24)) * 10 ** random.uniform(-2, 1, (1300, 1)) + 1
    points[::97] = np.nan
    points[5::211] *= 1e9
    check(points, metric=metric)
    check(points.astype(np.float32), None, 2, metric=metric, max_distance=0.05)


def test_the_same_array_twice(backend, check, random):
    points = shapes.gaussian(random, 1100, 24)
    assert check(points, points)["batches"] == (1 if backend == "cpu" else 5)  # a GPU's steps


def test_rows_in_a_crowd_are_still_found_by_the_others(check, random):
    """Their lists overflow on a GPU, and on the CPU they leave for the direct kernel."""
    points = shapes.gaussian(random, 2600, 24)
    points[:1500] = 3 + 1e-6 * points[:1500]
    points[1500:1600] = 3 + 0.1 * points[1500:1600]
    check(random.permutation(points))


def test_each_pair_is_measured_once_on_the_cpu(monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", "float32")
    points = np.eye(400, dtype=np.float32)  # all tie, so that the filter rules none out
    with nearmost.explain() as calls:
        found = nearmost.knn(points, None, 1, method="brute", device="cpu")
    assert found.indices[:, 0].tolist() == [1] + [0] * 399
    assert calls[0]["candidates"] < 0.7 * 400**2
