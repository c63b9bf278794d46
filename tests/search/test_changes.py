"""An index that changes answers as a fresh one over all its rows would, with the removed ones masked."""

import pickle
import threading

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import nearmost
from tests import oracle, shapes
from tests.conftest import assert_same, need, unpickle

SEEDS = st.integers(0, 999).map(np.random.default_rng)
OPTIONS = [
    {"method": "tree"},
    {"method": "brute"},
    {"period": 3.0},
    {"metric": "cosine", "method": "tree"},
    {"metric": "cosine"},
    {"metric": "inner_product"},
]


def machine_on(device):
    class Machine(RuleBasedStateMachine):
        def draw(self, random, count, dtype=np.float32):
            """With many ties, and some invalid rows."""
            rows = random.integers(-4, 5, (count, self.d)).astype(dtype)
            rows[random.random(count) < 0.02] = np.nan if rows.dtype.kind == "f" else 0
            return rows

        @initialize(
            random=SEEDS,
            count=st.sampled_from([0, 3, 9000]),
            d=st.sampled_from([3, 40]),
            options=st.sampled_from(OPTIONS),
        )
        def start(self, random, count, d, options):
            self.d, self.asked = d, {name: options[name] for name in options.keys() - {"method"}}
            self.rows, self.removed = self.draw(random, count * 3 // d), np.zeros(count * 3 // d, bool)
            self.index = nearmost.Index(self.rows, invalid="skip", device=device, **options)

        @rule(
            random=SEEDS, count=st.sampled_from([0, 1, 7, 600]), dtype=st.sampled_from(["f4", "f4", "f4", "i1", "f8"])
        )
        def add(self, random, count, dtype):
            rows = self.draw(random, count, dtype)
            assert self.index.add(rows) == range(len(self.rows), len(self.rows) + count)
            joined = self.rows.dtype if count == 0 or rows.dtype == self.rows.dtype else np.float64
            self.rows, self.removed = (
                np.concatenate([self.rows, rows], dtype=joined),
                np.r_[self.removed, np.zeros(count, bool)],
            )
            assert (self.index.n, self.index.dtype) == (len(self.rows), joined)

        @rule(random=SEEDS, share=st.sampled_from([0.001, 0.3, 0.99]))
        def remove(self, random, share):
            chosen = random.random(len(self.rows)) < share
            self.index.remove(np.flatnonzero(chosen))
            self.removed = self.removed | chosen

        @rule(random=SEEDS)
        def fail(self, random):
            with pytest.raises(ValueError, match="columns"):
                self.index.add(np.ones((2, self.d + 1)))
            with pytest.raises(ValueError, match="cannot be removed"):
                self.index.remove([*random.permutation(len(self.rows))[:99], len(self.rows)])

        @rule()
        def store(self):
            self.index = pickle.loads(pickle.dumps(self.index))

        @rule(random=SEEDS, count=st.sampled_from([1, 9]), k=st.sampled_from([1, 12]), is_masked=st.booleans())
        def search(self, random, count, k, is_masked):
            queries, mask = self.draw(random, count), random.random(len(self.rows)) < 0.5 if is_masked else None
            options = {"mask": self.removed | (mask if is_masked else False), **self.asked}
            wanted = oracle.knn(self.rows, queries, k, **options)
            assert_same(self.index.query(queries, k, mask=mask), wanted)
            radii = np.minimum(wanted[0][:, -1], 50)
            assert_same(
                self.index.within(queries, radii, mask=mask), oracle.within(self.rows, queries, radii, **options)
            )

        @rule()
        def search_itself(self):
            if len(self.rows) < 1500:
                rows = np.arange(len(self.rows))[::29]
                wanted = oracle.knn(self.rows, None, 2, mask=self.removed, rows=rows, **self.asked)
                assert_same([part[rows] for part in self.index.query(None, 2)], wanted)

    return Machine


def test_any_sequence_of_changes(device):
    examples = 8 if device == "opencl" else 60
    chosen = settings(
        max_examples=examples,
        stateful_step_count=14,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(machine_on(device), settings=chosen)


def test_gpu_arrays(cupy, random):
    rows, queries = shapes.draw("gaussian", random, 9000, 5, 4)
    index = nearmost.Index(cupy.asarray(rows[:8000]))
    index.add(rows[8000:8900])
    index.add(cupy.asarray(rows[8900:].astype(np.float64)))
    nearest = oracle.knn(rows, queries)[1]
    index.remove(cupy.asarray(nearest))
    mask = random.random(9000) < 0.5
    wanted = oracle.knn(rows.astype(np.float64), queries, 3, mask=mask | np.isin(np.arange(9000), nearest))
    assert_same([part.get() for part in index.query(cupy.asarray(queries), 3, mask=cupy.asarray(mask))], wanted)
    assert_same(pickle.loads(pickle.dumps(index)).query(queries, 3, mask=mask), wanted)


def test_an_addition_keeps_the_tree(random):
    rows = shapes.uniform(random, 200_000, 3)
    index = nearmost.Index(rows[:-50], method="tree", device="cpu")
    with nearmost.explain() as calls:
        index.query(rows[0])
        for row in rows[-50:]:
            index.add(row)
        found = index.query(rows[-1])
    assert found.indices.tolist() == [[199_999]]
    assert calls[-1]["estimated_seconds"] < calls[0]["estimated_seconds"] / 100


def test_other_threads_see_a_whole_change():
    """Rows come ten at a time, all at the origin, and go ten at a time."""
    index, seen, is_done = nearmost.Index(np.ones((20_000, 2)), device="cpu"), set(), threading.Event()

    def look():
        while not is_done.is_set():
            seen.add(len(index.within(np.zeros(2), 0.5).indices) % 10)
            seen.add(len(index.within([0, 0], 0.5).indices) % 10)

    def change():
        for turn in range(150):
            added = index.add(np.zeros((10, 2)))
            if turn % 3:
                index.remove(added)

    lookers, changers = ([threading.Thread(target=work) for _ in range(2)] for work in (look, change))
    for thread in lookers + changers:
        thread.start()
    for thread in changers:
        thread.join()
    is_done.set()
    for thread in lookers:
        thread.join()
    assert (seen, index.n, index.count(np.zeros(2), 0.5)[0]) == ({0}, 23_000, 1000)


def test_points_that_are_not_copied_stay_alive(random):
    rows = random.random((30_000, 2))
    index, wanted = nearmost.Index(rows.copy(), copy=False), oracle.knn(rows, rows[:5], 2)
    index.add([9.0, 9.0])
    np.full_like(rows, 7)
    assert_same(index.query(rows[:5], 2), wanted)


def test_labels_are_obeyed():
    pandas = need("pandas")
    index = nearmost.Index(pandas.DataFrame({"x": [0.0], "y": [1.0]}, index=["a"]))
    index.add(pandas.DataFrame({"y": [5.0], "x": [2.0]}, index=["b"]))
    found = index.query([2, 5], 2, mask=pandas.Series([False, True], ["b", "a"]))
    assert (found.distances.tolist(), found.indices.tolist()) == ([[0, np.inf]], [[1, -1]])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda index: index.add([[1, 2], [3, np.nan]]), ValueError, "points: row 1 is invalid"),
        (lambda index: index.add(np.ones((2, 2, 2))), ValueError, "must have shape"),
        (lambda index: index.remove([0, -1]), ValueError, "row -1 cannot be removed, since the index has 2 rows"),
        (lambda index: index.remove([True, False]), TypeError, "not a mask"),
        (lambda index: index.remove(0.0), TypeError, "must be integers"),
        (lambda _: nearmost.Index(np.ones((2, 2, 2))).add([1, 1]), ValueError, "a batch of clouds cannot be changed"),
    ],
)
def test_a_refusal_changes_nothing(change, error, message):
    index = nearmost.Index(np.eye(2, dtype=np.float32))
    with pytest.raises(error, match=message):
        change(index)
    assert (index.n, index.dtype, index.query([1, 0], 3).indices.tolist()) == (2, np.float32, [[0, 1, -1]])


def test_a_stored_index():
    """By inner product, of the rows 1, 2 and 3 on a line, to which 4 and -5 were added. Row 3 is removed."""
    index = unpickle("changed-4.pickle")
    found = index.query([2.0], 5)
    assert (found.distances.tolist(), found.indices.tolist()) == ([[-6, -4, -2, 10, np.inf]], [[2, 1, 0, 4, -1]])
