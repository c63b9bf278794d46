"""Farthest point sampling, against the oracle."""

import itertools

import numpy as np
import pytest

import nearmost
from nearmost._call import unwaited
from tests import oracle, shapes
from tests.conftest import assert_same, need

SORTED = 4200  # rows that a GPU puts in leaves


def check(points, count, device, start=0, method=None, **options):
    with nearmost.explain() as calls:
        found = nearmost.farthest_points(points, count, start=start, device=device, **options)
    assert_same([found], [oracle.farthest_points(points, count, start)])
    assert method in (None, calls[0]["method"])
    return found


def each_alone(points, offsets, count, start=0):
    found = [oracle.farthest_points(points[a:b], count, start) for a, b in itertools.pairwise(offsets)]
    return np.where(np.array(found) < 0, -1, found + np.array(offsets)[:-1, None])


def test_by_hand(device):
    line = [0, 10, 4, 6, 10, 5]
    assert nearmost.farthest_points(line, 8, device=device).tolist() == [0, 1, 5, 2, 3, 4, -1, -1]
    assert nearmost.farthest_points(line, 3, start=5, device=device).tolist() == [5, 0, 1]


def test_awkward_shapes(backend, random):
    for family, (shape, _) in shapes.LOW_DIMENSIONAL.items():
        if not family.startswith("far"):
            points = shape(random, SORTED, 3)
            check(points, 70, backend, start=17, method="tree")
            check(points[:300], 7, backend, start=17, method="direct")


@pytest.mark.parametrize("d", [1, 2, 4, 8, 9, 16, 44])
def test_dimensions_and_types(backend, random, d):
    for dtype in "float32", "float64", "float16", "uint8", "int64":
        points = (random.random((SORTED, d)) * 200).astype(dtype)
        check(points, 64, backend)
        check(np.asfortranarray(points)[:100][::-1], 7, backend, start=99)


def test_many_dimensions(backend, random):
    """Several threads, or several groups, share each cloud."""
    for shape, _ in shapes.HIGH_DIMENSIONAL.values():
        check(shape(random, 2100, 131), 5, backend, start=2099, method="direct")
    check(shapes.few_levels(random, 20_000, 8), 64, backend, method="tree")


def test_more_leaves_than_threads(device, random):
    clouds = np.stack([shapes.clustered(random, 40_000, 2), shapes.lattice(random, 40_000, 2)])
    assert_same(nearmost.farthest_points(clouds, 80, device=device), [oracle.farthest_points(x, 80) for x in clouds])


def test_gaps_that_float32_cannot_order(backend, random):
    directions = shapes.sphere(random, SORTED, 3)
    directions[0] = 0
    check(directions, 64, backend)
    check(directions[:999], 4, backend)
    for scale in 1e-170, 1e149:
        check(directions.astype(float) * scale, 64, backend)


def test_every_row_is_chosen_once(device, random):
    for n in 1, 33, 257, SORTED if device == "cpu" else 600:
        found = check(shapes.few_levels(random, n, 2), n + 3, device)
        assert sorted(found) == [-1] * 3 + list(range(n))


@pytest.mark.parametrize("n", [40, SORTED])
def test_batches(device, random, n):
    clouds = shapes.few_levels(random, 3 * n, 3).reshape(3, n, 3) + shapes.uniform(random, n, 1)
    expected = np.array([oracle.farthest_points(cloud, 64, 2) for cloud in clouds])
    for given in clouds, np.asfortranarray(clouds):
        assert_same([nearmost.farthest_points(given, 64, start=2, device=device)], [expected])
    offsets = np.cumsum([0, 0, n, 3, 0, 33, 5, n + 9, 0])
    points = shapes.clustered(random, offsets[-1], 3)
    points[[2, 7, n + 1, n + 2, -1]] = np.nan
    points[n + 36 : n + 41] = np.inf
    expected = each_alone(points, offsets, 64, 2)
    for memory in None, 16_000 + 25 * n, 20_000 + 150 * n:
        with nearmost.limits(memory=memory):
            found = nearmost.farthest_points(points, 64, start=2, offsets=offsets, invalid="skip", device=device)
        assert_same([found], [expected])


def test_nothing_to_choose(device):
    for shape, count, wanted in [((0, 3), 2, (2,)), ((5, 3), 0, (0,)), ((0, 5, 3), 2, (0, 2)), ((4, 0, 3), 2, (4, 2))]:
        assert_same([nearmost.farthest_points(np.zeros(shape), count, device=device)], [np.full(wanted, -1)])
    assert (nearmost.farthest_points(np.full((SORTED, 2), np.nan), 64, invalid="skip", device=device) == -1).all()


def test_refusals():
    points = np.zeros((2, 4, 3))
    points[1, 2, 1] = np.nan
    for arguments, options, error, message in [
        ((points, 2), {}, ValueError, "row 2 of cloud 1 is invalid"),
        ((points[1], 0), {}, ValueError, "row 2 is invalid"),
        ((points[0], 2), {"start": 4}, ValueError, "one of the 4 rows"),
        ((points[0], 2), {"start": 1, "offsets": [0, 3, 4]}, ValueError, "cloud 1 has only 1 rows"),
        ((points[0], 2), {"offsets": [0, 3]}, ValueError, "must go from 0"),
        ((points[0], 2), {"start": -1}, ValueError, "start must be"),
        ((points[0], -1), {}, ValueError, "count must be"),
        ((points[0], 0.5), {}, TypeError, "count must be an integer"),
        ((points[0], 2**60), {}, MemoryError, "count is too large"),
        ((points[0], 2), {"invalid": "drop"}, ValueError, "invalid must be"),
        (([0, 2**60], 2), {"invalid": "skip"}, ValueError, "beyond 2\\^53"),
    ]:
        with pytest.raises(error, match=message):
            nearmost.farthest_points(*arguments, **options)


@pytest.mark.parametrize("n", [50, SORTED])
def test_gpu_arrays(library, random, n):
    clouds = shapes.uniform(random, 2 * n, 3).reshape(2, n, 3)
    clouds[1, 0, 2] = np.inf
    with pytest.raises(ValueError, match="row 0 of cloud 1 is invalid"):
        nearmost.farthest_points(library.put(clouds), 64)
    found = nearmost.farthest_points(library.put(clouds), 64, invalid="skip")
    assert isinstance(found, library.kind)
    assert_same(library.get(found), [oracle.farthest_points(cloud, 64) for cloud in clouds])
    assert_same([library.get(nearmost.farthest_points(library.put(clouds[0]), 64))], library.get(found)[:1])


@pytest.mark.parametrize("shape", [(3, 4096, 3), (1, 9000, 3), (2, 900, 128)])
def test_captured_in_a_graph(cuda, random, shape):
    torch = need("torch")
    points, graph = torch.rand(shape, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph), unwaited():
        found = nearmost.farthest_points(points, 70, invalid="skip")
    for _ in range(2):
        clouds = random.random(shape, np.float32)
        points.copy_(torch.from_numpy(clouds))
        graph.replay()
        assert_same(found.cpu().numpy(), [oracle.farthest_points(cloud, 70) for cloud in clouds])
