"""The compiled module gives what the general way gives, and leaves to it whatever is not plain."""

import signal
import sys
import threading

import numpy as np
import pytest

import nearmost
from nearmost import _call, _shortcuts
from nearmost._homes import home_of
from tests import oracle
from tests.conftest import assert_same, need, select

pytestmark = pytest.mark.skipif(not _shortcuts.compiled, reason="the compiled module is not built")

POINTS = np.random.default_rng(0).random((3000, 3), np.float32)
ROW = np.float32([0.5, 0.25, 0.75])
PLAIN = [ROW, ROW[None], ROW.astype("f8"), POINTS[:9:2, ::-1], np.asfortranarray(POINTS[:5], "f8")]
BAD = [ROW[:2], POINTS[:4, :2], ROW * np.nan, np.zeros((2, 0))]
ODD = [ROW.tolist(), ROW.astype(">f4"), ROW.astype("i4"), ROW[:1], POINTS[:0], np.ma.masked_less(ROW, 0.3), ROW[0], 3]


def calls(index, rows):
    matrix = rows[None] if getattr(rows, "ndim", 0) == 1 else rows
    return [
        lambda: index.query(rows),
        lambda: index.query(rows, 7, max_distance=0.005, squared=True, dtype=np.float64),
        lambda: index.within(rows, 0.1),
        lambda: index.within(rows, 0, squared=True, dtype=np.dtype("f4")),
        lambda: index.count(rows, np.float64(0.1)),
        lambda: nearmost.knn(POINTS[:20], rows, 25, invalid="skip", method="tree"),
        lambda: nearmost.knn(matrix, None, 2, device="cpu"),
        lambda: nearmost.cdist(matrix, POINTS[:9], squared=True),
        lambda: nearmost.cdist(matrix, invalid="skip"),
        lambda: nearmost.farthest_points(matrix, 7),
    ]


def outcome(call):
    try:
        found = call()
    except (ValueError, TypeError, MemoryError, nearmost.DeviceError) as error:
        return type(error), str(error)
    parts = found if isinstance(found, tuple) else [found]
    return type(found), [(type(part), part.dtype, part.shape, home_of(part).to_numpy(part).tobytes()) for part in parts]


def assert_as_in_general(some, monkeypatch):
    quick = [outcome(call) for call in some]
    monkeypatch.setattr(_shortcuts, "compiled", None)
    assert quick == [outcome(call) for call in some]


@pytest.mark.parametrize("rows", PLAIN + BAD + ODD)
@pytest.mark.parametrize("dtype", ["f4", "f8", "u1"])
def test_arrays(rows, dtype, monkeypatch):
    assert_as_in_general(calls(nearmost.Index(POINTS.astype(dtype)), rows), monkeypatch)


@pytest.mark.parametrize("value", [0, -1, True, 2.0, np.nan, np.int64(2), 10**30, 10**400, "2", "cuda:99", "a\0", None])
def test_options(value, monkeypatch):
    index = nearmost.Index(POINTS)
    names = "k", "max_distance", "squared", "dtype", "method", "invalid", "device"
    some = [lambda name=name: nearmost.knn(POINTS, ROW, **{name: value}) for name in names]
    some += [lambda: nearmost.farthest_points(POINTS, value), lambda: nearmost.farthest_points(POINTS, 2, start=value)]
    assert_as_in_general([*some, lambda: index.within(ROW, value), lambda: index.count(ROW, value)], monkeypatch)


@pytest.mark.parametrize("rows", PLAIN)
def test_plain_calls_take_no_other_way_and_keep_nothing(rows, monkeypatch):
    some = calls(nearmost.Index(POINTS), rows)
    monkeypatch.setattr(_call, "run", None)
    held = sys.getrefcount(rows), sys.getrefcount(np.dtype("int64"))
    for call in some:
        found = call()
        parts = list(found) if isinstance(found, tuple) else [found]
        del found
        assert {sys.getrefcount(part) for part in parts} == {sys.getrefcount(part) for part in [np.zeros(1)]}
    del parts
    assert (sys.getrefcount(rows), sys.getrefcount(np.dtype("int64"))) == held


@pytest.fixture(params=["cpu", "cuda"])
def tensor(request, monkeypatch):
    return need("torch").tensor(POINTS[:60], device=select(request.param, request, monkeypatch))


def pair_calls(x, y):
    return [
        lambda: nearmost.knn(x, y, 4),
        lambda: nearmost.cdist(x, y),
        lambda: nearmost.farthest_points(x, 20, start=2),
    ]


def test_packed_tensors_take_no_other_way(tensor, monkeypatch):
    clouds = tensor.view(4, 15, 3)
    pairs = (tensor, None), (tensor, tensor[:7].double()), (clouds, None), (clouds, tensor[8:16].view(4, 2, 3))
    some = [call for pair in (*pairs, (tensor.clone().requires_grad_(), tensor)) for call in pair_calls(*pair)]
    with monkeypatch.context() as barred:
        barred.setattr(_call, "run", None)
        for call in some:
            call()
    assert_as_in_general(some, monkeypatch)


def test_other_tensors(tensor, monkeypatch):
    clouds = tensor.view(4, 15, 3)
    odd = tensor[::2], tensor.half(), tensor[0], tensor[:0], tensor.view(-1, 2), tensor / 0, clouds / 0, clouds[:2]
    others = (*odd, clouds[:, :0], clouds[None], tensor.cpu(), tensor._neg_view(), POINTS[:9], tensor, clouds)
    pairs = [pair for one in (tensor, clouds) for other in others for pair in ((one, other), (other, one))]
    assert_as_in_general([call for pair in pairs for call in pair_calls(*pair)], monkeypatch)


def test_limits_progress_and_explain_reach_a_settled_index():
    index, reports = nearmost.Index(POINTS, method="tree"), []
    for k in 5, 5, 3, 9:
        assert_same(index.query(ROW, k), oracle.knn(POINTS, ROW[None], k))
    with nearmost.limits(memory=10), pytest.raises(MemoryError, match="it leaves 10 bytes"):
        index.query(ROW)
    with pytest.raises(ValueError, match="row 0 is invalid"):
        index.query(ROW * np.nan)
    with nearmost.progress(lambda *report: reports.append(report)):
        index.query(ROW)
    with nearmost.explain() as explained:
        index.query(ROW)
    assert (reports, explained[0]["method"]) == ([(1, 1)], "tree")
    index.close()
    for call in calls(index, ROW)[:5]:
        assert outcome(call) == (ValueError, "the index is closed")


def test_another_thread_closes_the_index_and_interrupts(random, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    points = random.random((1_000_000, 2), np.float32)
    index = nearmost.Index(points, device="cpu", method="brute")
    threading.Timer(0.1, lambda: (index.close(), signal.raise_signal(signal.SIGINT))).start()
    with pytest.raises(KeyboardInterrupt):
        index.query(points)
