"""nearmost.explain, and --explain."""

import threading

import numpy as np
import pytest

import nearmost
from nearmost import geo
from nearmost.cli import main

KEYS = {"job", "device", "method", "arithmetic", "candidates", "batches", "memory_limit", "fallbacks"}
KEYS |= {"seconds", "estimated_seconds"}


def test_each_job_is_explained(device, random, monkeypatch):
    monkeypatch.delenv("NEARMOST_FILTER", raising=False)
    points = random.random((300, 3))
    places = tuple(random.uniform(0, 1, (2, 300)))
    with nearmost.explain() as calls:
        index = nearmost.Index(points, device=device, method="tree")
        index.query(k=2)
        index.within(points, 0.1)
        nearmost.cdist(points, device=device)
        nearmost.kmeans(points, 4, device=device)
        geo.resample(places, places[0], places, 1e4, device=device)
    assert [call["job"] for call in calls] == ["query", "count", "within", "matrix", "kmeans", "resample"]
    assert [call["method"] for call in calls[:4]] == ["tree", "tree", "tree", "direct"]
    for call in calls:
        assert call.keys() == KEYS
        assert call["device"].startswith(device)
        is_narrow = call["job"] == "kmeans" if device == "cpu" else call["job"] not in ("matrix", "kmeans")
        assert call["arithmetic"] == ("float32" if is_narrow else "float64")
        assert call["fallbacks"] == []
        assert call["seconds"] > 0


def test_direct_brute_force_measures_every_pair(device, random, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", "off")
    with nearmost.limits(memory=300_000), nearmost.explain() as calls:
        nearmost.knn(random.random((200, 5)), random.random((3000, 5)), 4, device=device, method="brute")
    assert (calls[0]["candidates"], calls[0]["memory_limit"]) == (600_000, 300_000)
    assert calls[0]["batches"] > 1


def test_a_tree_prunes(random):
    with nearmost.explain() as calls:
        nearmost.knn(random.random((50_000, 3)), random.random((1000, 3)), 5, device="cpu", method="tree")
    assert 5 < calls[0]["candidates"] / 1000 < 1000


def test_a_search_in_parts_says_so(opencl, random, monkeypatch):
    monkeypatch.setenv("NEARMOST_INDEX_MEMORY", "20000")
    with nearmost.explain() as calls:
        nearmost.knn(random.random((2000, 3)), random.random((5, 3)), device=opencl, method="brute")
    assert ["in parts" in line for line in calls[0]["fallbacks"]] == [True]


def test_blocks_nest_and_keep_to_their_thread():
    other = threading.Thread(target=nearmost.cdist, args=([[0.0]],))
    with nearmost.explain() as outer:
        with nearmost.explain() as inner:
            nearmost.knn([[0.0]])
            other.start()
            other.join()
        nearmost.pdist([[0.0], [1.0]])
    nearmost.knn([[0.0]])
    assert [[call["job"] for call in calls] for calls in (inner, outer)] == [["query"], ["query", "matrix"]]


def test_a_call_that_fails_is_explained_too():
    with nearmost.limits(memory=10), nearmost.explain() as calls, pytest.raises(MemoryError):
        nearmost.knn([[0.0]])
    assert calls[0]["memory_limit"] == 10


@pytest.mark.parametrize(
    ("words", "start"),
    [
        (["knn"], "query on cpu, scan, float64: 9 candidates, "),
        (["kmeans", "-k", "2"], "kmeans on cpu, product, float32: "),
    ],
)
def test_the_command_explains_on_standard_error(tmp_path, capsys, words, start):
    np.save(tmp_path / "points.npy", np.arange(6.0).reshape(3, 2))
    arguments = [*words, str(tmp_path / "points.npy"), "--device", "cpu"]
    main(arguments)
    plain = capsys.readouterr()
    main([*arguments, "--explain"])
    explained = capsys.readouterr()
    assert explained.out == plain.out
    assert start not in plain.err
    assert start in explained.err
