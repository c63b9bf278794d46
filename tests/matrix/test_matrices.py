"""Matrices as a caller meets them: types, layouts, `out`, limits, progress and refusals."""

import math
import multiprocessing
from functools import cache

import numpy as np
import pytest

import nearmost
from tests import oracle, shapes
from tests.conftest import need, needs_linux, needs_posix
from tests.matrix.arithmetics import every_arithmetic, set_arithmetic  # noqa: F401
from tests.matrix.errors import assert_within, check_matrices, upper

TYPES = ["f4", "f8", "f2", "?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]


@cache
def _clumps(n, d, dtype="f4"):
    """Some tiles are full of close pairs, some have a few and some none."""
    random = np.random.default_rng(n)
    x = shapes.gaussian(random, n, d)
    x[n // 4 : n // 2] = x[0] + np.float32(1e-3) * x[n // 4 : n // 2]
    x[-7:] = x[1:8]
    return x.astype(dtype), oracle.squared_distances(x, x)


@every_arithmetic
def test_every_type_and_mixed_types(backend, arithmetic, random):
    for d in (3, 27):
        values = random.random((2, 19, d)) * 127 * (random.random((2, 19, d)) < 0.7)
        for dtype, other in zip(TYPES, TYPES[5:] + TYPES[:5], strict=True):
            x, y = values[0].astype(dtype), values[1].astype(other)
            check_matrices(x, None, oracle.squared_distances(x, x), backend, ["plain"])
            check_matrices(x, y, oracle.squared_distances(y, x), backend, ["plain"])
    x = values[0].astype(need("ml_dtypes").bfloat16)
    check_matrices(x, None, oracle.squared_distances(x, x), backend, ["plain"])


@every_arithmetic
def test_nothing_is_narrowed(backend, arithmetic):
    x, y = np.full((9, 30), 2**24, "f4"), np.full((9, 30), 2**24, "i4")
    y[:, 0] += np.arange(9, dtype="i4")
    check_matrices(x, y, oracle.squared_distances(y, x), backend)
    big = 2**53 - np.arange(270).reshape(9, 30)
    check_matrices(big, None, oracle.squared_distances(big, big), backend)


def _unaligned(array):
    moved = np.zeros(array.nbytes + 1, "u1")[1:].view(array.dtype).reshape(array.shape)
    moved[:] = array
    return moved


@every_arithmetic
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_any_layout_of_the_inputs(backend, arithmetic, dtype):
    x, squared = _clumps(70, 35, dtype)
    read_only = x.copy()
    read_only.flags.writeable = False
    views = [
        np.asfortranarray(x),
        np.repeat(x, 2, axis=1)[:, ::2],
        np.repeat(x, 2, axis=0)[::2],
        x[::-1, ::-1].copy()[::-1, ::-1],
        x.astype(x.dtype.newbyteorder(">")),
        _unaligned(x),
        read_only,
    ]
    for view in views:
        assert_within(nearmost.cdist(view, x, device=backend), squared)
        assert_within(nearmost.cdist(view, device=backend), squared)
    repeated = np.broadcast_to(x[3], x.shape)
    assert_within(nearmost.cdist(x, repeated, device=backend), np.repeat(squared[:, 3:4], 70, axis=1))


@every_arithmetic
@pytest.mark.parametrize(("d", "dtype"), [(3, "f4"), (35, "f4"), (35, "f8")])
def test_any_layout_of_out(backend, arithmetic, d, dtype, tmp_path):
    """float32 inputs may have a float64 `out`, and then get its accuracy."""
    x, squared = _clumps(133, d)
    n = len(x)
    cuts = [np.s_[1 : n + 1, 3 : n + 3], np.s_[: 2 * n : 2, 1 : 2 * n + 1 : 2], np.s_[n:0:-1, n:0:-1]]
    for y in (None, x):
        for cut in cuts:
            for order in "CF":
                whole = np.full((2 * n, 2 * n + 1), -1, dtype, order)
                out = whole[cut]
                assert nearmost.cdist(x, y, out=out, device=backend) is out
                assert_within(out, squared)
                assert (whole == -1).sum() == whole.size - out.size
                assert y is not None or (out == out.T).all()
        assert_within(nearmost.cdist(x, y, out=_unaligned(np.full((n, n), -1, dtype)), device=backend), squared)
    for step in (1, 3, -1):
        whole = np.full(math.comb(n, 2) * abs(step) + 2, -1, dtype)
        out = nearmost.pdist(x, out=whole[1:-1][::step], device=backend)
        assert_within(out, upper(squared))
        assert (whole == -1).sum() == whole.size - out.size
    mapped = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", dtype, (50, n))
    assert nearmost.rbf(x[:50], x, out=mapped, device=backend) is mapped
    mapped.flush()
    assert_within(np.load(tmp_path / "out.npy"), squared[:50], "rbf", 1 / d)


@every_arithmetic
@pytest.mark.parametrize(("d", "dtype"), [(3, "f4"), (40, "f4"), (40, "f8")])
def test_threads_and_memory_limits(backend, arithmetic, d, dtype):
    x, squared = _clumps(530, d, dtype)
    for threads, memory in [(1, None), (5, None), (3, 900_000), (2, 300_000)]:
        with nearmost.limits(threads, memory):
            check_matrices(x, None, squared, backend, ["plain"])
            check_matrices(x[:101], x, squared[:101], backend, ["plain"])


def test_the_cpus_bits_do_not_depend_on_its_threads():
    x, _ = _clumps(530, 40)
    for y in (None, np.tile(x, (4, 1))):
        with nearmost.limits(threads=1):
            alone = nearmost.cdist(x, y, device="cpu")
        with nearmost.limits(threads=7):
            assert (nearmost.cdist(x, y, device="cpu") == alone).all()


@pytest.mark.parametrize("memory", [1, 10_000, 30_000])
def test_the_cpu_works_in_any_memory(memory):
    x, squared = _clumps(133, 35)
    with nearmost.limits(memory=memory):
        check_matrices(x, None, squared, "cpu")
        check_matrices(x[:70], x, squared[:70], "cpu")


@pytest.mark.parametrize("d", [2, 30])
def test_thin_matrices(device, random, d):
    many = shapes.gaussian(random, 20_000, d)
    for count in (1, 6):
        squared = oracle.squared_distances(many, many[:count])
        with nearmost.limits(threads=3):
            assert_within(nearmost.cdist(many[:count], many, device=device), squared)
            assert_within(nearmost.cdist(many, many[:count], device=device), squared.T)


def test_empty_and_one_dimensional_inputs(device):
    x = np.ones((4, 3), "f4")
    assert nearmost.cdist(x[:0], x, device=device).shape == (0, 4)
    assert nearmost.rbf(x, x[:0], device=device).shape == (4, 0)
    assert nearmost.cdist(x[:0], device=device).shape == (0, 0)
    assert nearmost.pdist(x[:0], device=device).shape == nearmost.pdist(x[:1], device=device).shape == (0,)
    assert nearmost.cdist([0, 3], [1, 5, 3], device=device).tolist() == [[1, 5, 3], [2, 2, 0]]


def test_the_order_is_scipys(random):
    x = random.random((30, 4))
    np.testing.assert_allclose(nearmost.pdist(x), need("scipy.spatial.distance").pdist(x), rtol=1e-12)


def test_progress_and_cancelling(device):
    x, squared = _clumps(530, 40)
    reports = []

    def stop(done, total):
        if done:
            raise KeyError(done, total)

    for function in (nearmost.cdist, nearmost.pdist, lambda x, **options: nearmost.rbf(x, x, **options)):
        reports.clear()
        with nearmost.limits(memory=300_000):
            with nearmost.progress(lambda *report: reports.append(report)):
                function(x, device=device)
            with nearmost.progress(stop), pytest.raises(KeyError) as stopped:
                function(x, device=device)
        assert reports == sorted(reports)
        assert reports[-1] == (530, 530)
        assert stopped.value.args[0] < 530
    assert_within(nearmost.cdist(x, device=device), squared)


@needs_posix
def test_a_forked_child():
    x, squared = _clumps(530, 40)
    with nearmost.limits(threads=2):
        nearmost.cdist(x, device="cpu")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert_within(pool.apply_async(nearmost.cdist, (x,)).get(60), squared)


def test_out_must_lie_apart():
    both = np.zeros((8, 4))
    for call in (
        lambda: nearmost.cdist(both[:4], out=both[:4]),
        lambda: nearmost.rbf(np.ones((4, 4)), both[3:7], out=both[3::-1]),
        lambda: nearmost.pdist(both[:3], out=both.ravel()[11:14]),
    ):
        with pytest.raises(ValueError, match="out must not share memory with"):
            call()
    assert not both.any()
    assert (nearmost.rbf(both[:4], out=both[4:]) == 1).all()


_X = np.zeros((3, 2))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"x": [[0, 0], [0, np.nan]]}, ValueError, "x: row 1 is invalid: column 1 is NaN"),
        ({"x": _X[:0], "y": [[np.inf, 0]]}, ValueError, "y: row 0 is invalid: column 0 is infinite"),
        ({"y": [[0, 2e150]]}, ValueError, "over 1e150"),
        ({"y": [[0, 2**53 + 1]]}, ValueError, "beyond 2"),
        ({"x": np.ma.masked_equal([[1, 2], [3, 4]], 3)}, ValueError, "x: row 1 is invalid"),
        ({"y": np.zeros((3, 5))}, ValueError, "y has 5 columns, but x has 2"),
        ({"x": np.zeros((3, 0))}, ValueError, "x must have from 1 to"),
        ({"x": np.zeros((3, 2, 2, 2))}, ValueError, "x must have shape"),
        ({"x": 1.0}, ValueError, "x must have shape"),
        ({"y": _X.astype(complex)}, TypeError, "y must hold real numbers"),
        ({"out": np.zeros((3, 4))}, ValueError, r"out must have shape \(3, 3\)"),
        ({"out": np.zeros((3, 3, 1))}, ValueError, "out must have shape"),
        ({"out": np.zeros((3, 3), "f4")}, TypeError, "out must be float64, not float32"),
        ({"out": np.zeros((3, 3), ">f8")}, TypeError, "native byte order"),
        ({"out": np.broadcast_to(0.0, (3, 3))}, TypeError, "writable"),
        ({"out": np.lib.stride_tricks.as_strided(np.zeros(3), (3, 3), (0, 8))}, ValueError, "elements overlap"),
        ({"out": np.lib.stride_tricks.as_strided(np.zeros(5), (3, 3), (8, 8))}, ValueError, "elements overlap"),
        ({"out": np.ma.zeros((3, 3))}, TypeError, "no mask"),
        ({"out": [[0.0] * 3] * 3}, TypeError, "writable"),
        ({"device": "abacus"}, ValueError, "device must be"),
        ({"device": "cuda:99"}, nearmost.DeviceError, "not available"),
        *(({"gamma": gamma}, ValueError, "gamma must be finite") for gamma in (-1, np.nan, np.inf)),
        ({"gamma": "scale"}, TypeError, "gamma must be a number"),
    ],
)
def test_refusals(arguments, error, words):
    with pytest.raises(error, match=words):
        (nearmost.rbf if "gamma" in arguments else nearmost.cdist)(**({"x": _X} | arguments))


def test_a_result_that_cannot_fit_is_refused_with_its_size():
    x = np.broadcast_to(np.float32(0), (5_000_000, 3))
    with pytest.raises(MemoryError, match=r"shape \(5000000, 5000000\) takes 100.0 TB"):
        nearmost.cdist(x)
    with pytest.raises(MemoryError, match=r"takes 50.0 TB"):
        nearmost.pdist(x)
    with pytest.raises(MemoryError, match="PB"):
        nearmost.rbf(np.broadcast_to(0.0, (2**40, 1)))


@pytest.mark.parametrize(
    ("line", "folder", "name", "endless"),
    [
        ("0::/job/step", ".", "memory.max", "max"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", 2**63 - 4096),
    ],
)
@needs_linux
def test_a_result_is_refused_even_if_the_system_would_grant_it(tmp_path, monkeypatch, line, folder, name, endless):
    (tmp_path / "meminfo").write_text("MemAvailable: 8000000 kB\nSwapFree: 0 kB\n")
    (tmp_path / "cgroup").write_text(f"7:pids:/other\n{line}\n")
    (tmp_path / folder / "job/step").mkdir(parents=True)
    (tmp_path / folder / "job/step" / name).write_text(f"{endless}\n")
    (tmp_path / folder / "job" / name).write_text("200000000\n")
    for constant, path in {"_MEMINFO": "meminfo", "_OWN_GROUPS": "cgroup", "_GROUPS": "."}.items():
        monkeypatch.setattr(nearmost._room, constant, tmp_path / path)
    with pytest.raises(MemoryError, match=r"takes 800.0 MB, and the host has room for 200.0 MB"):
        nearmost.cdist(np.zeros(10_000))


def test_rows_of_out_more_than_4_gib_apart(device, tmp_path):
    x, squared = _clumps(70, 35)
    out = np.memmap(tmp_path / "sparse", np.float32, "w+", shape=(70, 2**25))[:, :70]
    assert_within(np.array(nearmost.cdist(x, out=out, device=device)), squared)


def assert_far_rows(found, x, get):
    """`found` is cdist or pdist of `x`, with more than 2^32 entries."""
    n = len(x)
    assert math.prod(found.shape) > 2**32
    for row in (0, 2**31 // n, 2**32 // n, n - 200, n - 2, n - 1):
        squared = oracle.squared_distances(x, x[row : row + 1])[0]
        if found.ndim == 2:
            assert_within(get(found[row]), squared)
            assert (get(found[:, row]) == get(found[row])).all()
        else:
            end = len(found) - math.comb(n - 1 - row, 2)
            assert_within(get(found[end - (n - 1 - row) : end]), squared[row + 1 :])


_HUGE = pytest.mark.parametrize(
    ("function", "n", "d"), [(nearmost.cdist, 65_601, 3), (nearmost.cdist, 65_601, 64), (nearmost.pdist, 92_801, 64)]
)


@pytest.mark.huge
@_HUGE
def test_past_2_to_32_entries_on_the_host(device, random, function, n, d):
    x = shapes.gaussian(random, n, d)
    assert_far_rows(function(x, device=device), x, np.asarray)


@pytest.mark.huge
@_HUGE
def test_past_2_to_32_entries_on_cuda(cuda, random, function, n, d):
    cupy = need("cupy")
    x = shapes.gaussian(random, n, d)
    assert_far_rows(function(cupy.asarray(x)), x, cupy.asnumpy)
    cupy.get_default_memory_pool().free_all_blocks()
