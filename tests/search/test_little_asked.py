"""A mask costs what it keeps, and a kept index answers a few queries from a short copy."""

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import INSTRUCTION_SETS, assert_same


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"metric": "inner_product"}, {"period": 2.0}])
@pytest.mark.parametrize("kept", [0, 1, 150])
def test_few_kept_rows_are_searched_alone(device, random, monkeypatch, options, kept):
    monkeypatch.setenv("NEARMOST_FILTER", "off")
    points, queries = shapes.draw("few-levels-both", random, 6000, 70, 9)
    mask = random.permutation(6000) >= kept
    index = nearmost.Index(points, method="brute", invalid="skip", device=device, **options)
    with nearmost.explain() as calls:
        assert_same(index.query(queries, 5, mask=mask), oracle.knn(points, queries, 5, mask=mask, **options))
    assert calls[0]["candidates"] <= 70 * kept
    strided = np.repeat(mask, 2)[::2]
    assert_same(index.within(queries, 0.9, mask=strided), oracle.within(points, queries, 0.9, mask=mask, **options))


def test_gathering_on_a_gpu(cupy, random, monkeypatch):
    monkeypatch.setenv("NEARMOST_FILTER", "off")
    points, queries = shapes.draw("gaussian", random, 20_000, 200, 32)
    mask = random.random(20_000) > 0.01
    index, asked = nearmost.Index(cupy.asarray(points)[::-1], method="brute"), cupy.asarray(queries)
    for given in mask, cupy.asarray(mask):
        with nearmost.explain() as calls:
            found = index.query(asked, 300, mask=given)
        assert calls[0]["candidates"] < 200 * 1000
        assert_same([part.get() for part in found], oracle.knn(points[::-1], queries, 300, mask=mask))
    found = index.within(asked, 7.0, mask=mask)
    assert_same([part.get() for part in found], oracle.within(points[::-1], queries, 7.0, mask=mask))


def test_a_masked_row_is_still_checked(cupy, random):
    points, queries = shapes.draw("gaussian", random, 5000, 70, 9)
    points[4000] = np.nan
    with pytest.raises(ValueError, match="row 4000 is invalid"):
        nearmost.knn(cupy.asarray(points), cupy.asarray(queries), mask=np.arange(5000) > 9)


def test_a_mask_that_fools_the_sample(random):
    points, queries = shapes.draw("gaussian", random, 256 * 21, 70, 9)
    mask = np.arange(len(points)) % 21 == 0
    assert_same(nearmost.knn(points, queries, 3, mask=mask), oracle.knn(points, queries, 3, mask=mask))


def test_one_query_passes_over_masked_rows(random):
    points, queries = shapes.draw("gaussian", random, 9000, 1, 64)
    mask = random.random(9000) > 0.01
    with nearmost.explain() as calls:
        assert_same(
            nearmost.knn(points, queries, 3, mask=mask, device="cpu"), oracle.knn(points, queries, 3, mask=mask)
        )
    assert calls[0]["candidates"] == (~mask).sum()


@pytest.mark.parametrize("k", [1, 7])
@pytest.mark.parametrize("count", [1, 8, 9])
def test_a_few_walks_look_at_the_mask_as_they_go(random, count, k):
    points, queries = shapes.draw("clustered", random, 9000, count, 3)
    index = nearmost.Index(points, method="tree", device="cpu")
    for mask in random.random(9000) < 0.6, points[:, 0] < np.quantile(points[:, 0], 0.9):
        assert_same(index.query(queries, k, mask=mask), oracle.knn(points, queries, k, mask=mask))
        assert_same(index.within(queries, 0.3, mask=mask), oracle.within(points, queries, 0.3, mask=mask))


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "inner_product"])
@pytest.mark.parametrize("backend", [isa for isa, integers in INSTRUCTION_SETS.items() if integers], indirect=True)
def test_a_short_copy_is_made_once_it_repays(backend, random, metric):
    points, queries = shapes.draw("gaussian", random, 4001, 100, 300)
    points[5], points[6] = np.nan, 1e30
    index, mask = nearmost.Index(points, metric=metric, invalid="skip", device=backend), random.random(4001) < 0.3
    with nearmost.limits(threads=16), nearmost.explain() as calls:
        found = [index.query(query, 3) for query in queries]
    assert (calls[0]["arithmetic"], calls[-1]["arithmetic"]) == ("float64", "int8")
    assert calls[-1]["candidates"] < 1000
    assert_same(found[-1], oracle.knn(points, queries[-1:], 3, metric=metric))
    wanted = oracle.knn(points, queries[:13], 9, mask=mask, metric=metric)
    assert_same(index.query(queries[:13], 9, mask=mask), wanted)
    radius = wanted[0][0, -1]
    assert_same(
        index.within(queries[:2], radius, mask=mask),
        oracle.within(points, queries[:2], radius, mask=mask, metric=metric),
    )
