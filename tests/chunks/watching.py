"""Ways to watch nearmost.dask at work."""

import pytest

from tests.conftest import need


def nothing_is_computed():
    return need("dask").config.set(scheduler=lambda *_, **__: pytest.fail("computed too early"))


def _record(monkeypatch, method, size):
    source = need("nearmost.dask._chunks").Source
    sizes, original = [], getattr(source, method)
    monkeypatch.setattr(source, method, lambda *arguments: sizes.append(size(*arguments)) or original(*arguments))
    return sizes


def count_searches(monkeypatch):
    """A list that gains the number of queries in each search."""
    return _record(monkeypatch, "search", lambda _, queries, *__: queries.size)


def count_indexes(monkeypatch):
    """A list that gains the number of points in each index that is made."""
    return _record(monkeypatch, "_create", lambda source: source.chunk.size)


def largest_input(array, kind="nearmost"):
    """The computed array, and the most bytes that a task of some kind was given."""
    sizeof, sizes = need("dask.sizeof").sizeof, []

    def weigh(key, graph, state):
        if kind in str(key):
            sizes.append(sum(sizeof(state["cache"][needed]) for needed in state["dependencies"][key]))

    with need("dask.callbacks").Callback(pretask=weigh):
        return array.compute(scheduler="sync"), max(sizes)
