"""What `auto` chooses on a real device, where the data decides."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nearmost
from tests import oracle
from tests.conftest import assert_same


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """The rates of an OpenCL CPU device are too rough to hold it to a choice."""
    return request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"


def method_of(search):
    """The search is cancelled as soon as it can be."""

    def stop(done, total):
        if done:
            raise InterruptedError

    with nearmost.explain() as calls, nearmost.progress(stop), pytest.raises(InterruptedError):
        search()
    return calls[-1]["method"]


def test_the_radius_decides(device, random):
    points = random.standard_normal((200_000, 16), "f4")
    index = nearmost.Index(points, device=device)
    assert method_of(lambda: index.count(None, 1e-3)) == "tree"
    assert method_of(lambda: index.query(k=5, max_distance=1e-3)) == "tree"
    assert method_of(lambda: index.count(None, 2.0)) == "brute"
    assert method_of(lambda: index.count(None, np.full(len(points), 1e-3))) == "tree"
    assert method_of(lambda: index.query(k=5)) == "brute"


def test_a_surface_in_many_columns_is_a_job_for_the_tree(device, random):
    points = random.standard_normal((300_000, 2), "f4") @ random.standard_normal((2, 16), "f4")
    assert method_of(lambda: nearmost.knn(points, k=5, device=device)) == "tree"


def test_a_volume_in_32_columns_is_too(cuda, random):
    """Its tree is a little larger than the cache, which slows few of its visits."""
    rows = random.standard_normal((500_000, 3), "f4") @ random.standard_normal((3, 32), "f4")
    assert method_of(lambda: nearmost.knn(rows[:300_000], rows[300_000:], 10, device=cuda)) == "tree"


def test_near_copies_do_not_help_unrelated_queries(device, random):
    points = random.standard_normal((1000, 128), "f4").repeat(100, axis=0)
    points += random.standard_normal(points.shape, "f4") / 1000
    queries = random.standard_normal((3000, 128), "f4")
    assert method_of(lambda: nearmost.knn(points, queries, 5, device=device)) == "brute"


def test_a_kept_index_of_many_dimensions_builds_no_tree(random):
    points = random.standard_normal((10_000, 256), "f4")
    index = nearmost.Index(points, device="cpu")
    with nearmost.explain() as calls:
        for query in random.standard_normal((150, 1, 256), "f4"):
            index.query(query)
    assert {call["method"] for call in calls} == {"brute"}


def test_a_kept_index_leaves_a_tree_that_no_longer_prunes(random):
    points = random.standard_normal((200, 64), "f4").repeat(100, axis=0)
    points += random.standard_normal(points.shape, "f4") / 1000
    index = nearmost.Index(points, device="cpu")
    # With fewer queries or more threads, the two methods are too close on some processors.
    with nearmost.limits(threads=1), nearmost.explain() as calls:
        index.query(points)
        for _ in range(4):
            index.query(random.standard_normal((500, 64), "f4"))
    assert [calls[0]["method"], calls[-1]["method"]] == ["tree", "brute"]


@pytest.mark.parametrize("is_threaded", [False, True])
def test_a_progress_callback_may_query_the_index_being_built(random, is_threaded):
    """The callback has its first turn after a tenth of a second, so the build must be longer than that."""
    points = random.random((3_000_000, 3))
    index = nearmost.Index(points, device="cpu", method="tree", copy=False)
    answers = []

    def ask(done, total):
        if done == 0 and not answers:
            with ThreadPoolExecutor(1) as pool:
                answers.append(
                    pool.submit(index.query, points[:2]).result() if is_threaded else index.query(points[:2])
                )

    with nearmost.limits(threads=1), nearmost.progress(ask):
        answers.append(index.query(points[:2]))
    assert [answer.indices.tolist() for answer in answers] == [[[0], [1]]] * 2


@pytest.mark.parametrize("period", [None, 9.0])
@pytest.mark.parametrize("call", ["query", "count"])
def test_probing_changes_no_answer(opencl, random, period, call):
    """Eight columns leave the choice in doubt, so a GPU's engine counts the visits on its own tree."""
    points = random.standard_normal((8192, 8), "f4")
    queries = random.standard_normal((1500, 8), "f4")
    ask = {"query": lambda index: index.query(queries, 3).indices, "count": lambda index: index.count(queries, 1.0)}[
        call
    ]
    expected = ask(nearmost.Index(points, device="cpu", method="brute", period=period))
    np.testing.assert_array_equal(ask(nearmost.Index(points, device=opencl, period=period)), expected)


@pytest.mark.huge
def test_a_gpu_that_is_nearly_full_takes_smaller_batches(cuda, random):
    cupy = pytest.importorskip("cupy")
    points = random.standard_normal((100_000, 128), "f4")
    nearmost.knn(points[:2000], k=10, device=cuda)
    cupy.get_default_memory_pool().free_all_blocks()
    ballast = cupy.cuda.Memory(cupy.cuda.runtime.memGetInfo()[0] - (300 << 20))
    found = nearmost.knn(points, k=10, device=cuda)
    del ballast
    rows = np.arange(0, 100_000, 5000)
    assert_same([part[rows] for part in found], oracle.knn(points, None, 10, rows=rows))
