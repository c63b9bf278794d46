"""Fixtures that run one test on every back end present, and skip the others with the reason."""

import gc
import hashlib
import os
import pickle
import platform
import sys
import time
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import nearmost
from nearmost import _binding
from tests import oracle
from tests.device import libraries, located

# This architecture's instruction sets, each with its integer products.
if platform.machine().lower() in ("aarch64", "arm64"):
    INSTRUCTION_SETS = {"generic": [], "neon": [], "dotprod": ["int8"]}
else:
    INSTRUCTION_SETS = {"generic": [], "avx2": ["int16", "int8"], "avx512": ["int16", "int8"]}
BACKENDS = [*INSTRUCTION_SETS, "opencl", "cuda"]
LOCATED = "opencl-located"
ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("NEARMOST_TEST_DATA", ROOT.parent / "shared" / "data"))

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs the forks, signals or shell of POSIX")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's own files or libraries")
needs_windows = pytest.mark.skipif(sys.platform != "win32", reason="concerns only Windows")

# Otherwise PoCL compiles each kernel a second time, which takes longer than the tests.
os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
# Otherwise the idle threads of scikit-learn, torch and BLAS spin, on the cores that other tests need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def pytest_addoption(parser):
    parser.addoption("--require", action="append", default=[], choices=BACKENDS, help="fail rather than skip this")
    parser.addoption("--huge", action="store_true", help="also run the tests that need about 60 GB")
    parser.addoption("--flushing", action="store_true", help="run every job on an OpenCL device that flushes")


def pytest_collection_finish():
    gc.freeze()  # or each full collection would visit all the tests and every module that they import


def pytest_runtest_setup(item):
    if item.get_closest_marker("huge") and not item.config.getoption("--huge"):
        pytest.skip("needs about 60 GB of memory; pass --huge")


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{reason} ({count} tests)")


@pytest.fixture(autouse=True)
def _default_threads():
    """threadpoolctl ends a limit by setting the count that it found, which would then hide NEARMOST_THREADS."""
    _binding.library.nmst_threads_set(_binding.DEFAULT)


@cache
def _problem(device, isa):
    del isa  # read from the environment, but part of the cache's key
    try:
        nearmost.knn([[0.0]], device=device, method="brute")
    except nearmost.DeviceError as error:
        if "not available" not in str(error) and "does not have" not in str(error):
            raise
        return str(error)
    return None


def select(name, request, monkeypatch):
    device = name if name in ("cpu", "opencl", "cuda") else "cpu"
    if device != name:
        monkeypatch.setenv("NEARMOST_ISA", name)
    if problem := _problem(device, name):
        (pytest.fail if name in request.config.getoption("--require") else pytest.skip)(problem)
    return device


@pytest.fixture(params=BACKENDS)
def backend(request, monkeypatch):
    """A device name, once for each instruction set too."""
    return select(request.param, request, monkeypatch)


@pytest.fixture(params=["cpu", "opencl", "cuda"])
def device(request, monkeypatch):
    return select(request.param, request, monkeypatch)


@pytest.fixture
def cuda(request, monkeypatch):
    return select("cuda", request, monkeypatch)


@pytest.fixture
def opencl(request, monkeypatch):
    return select("opencl", request, monkeypatch)


def _gpu_module(name, request, monkeypatch):
    if name != LOCATED:
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        select("cuda", request, monkeypatch)
        return need(name)
    if problem := located.install(monkeypatch):
        (pytest.fail if "opencl" in request.config.getoption("--require") else pytest.skip)(problem)
    return located


@pytest.fixture(params=["cupy", LOCATED])
def cupy(request, monkeypatch):
    """CuPy on a GPU, and then its stand-in on an OpenCL device that passes for `cuda`."""
    return _gpu_module(request.param, request, monkeypatch)


@pytest.fixture(params=[*libraries.ADAPTERS, LOCATED])
def library(request, monkeypatch):
    """Each library of GPU arrays, and the stand-in."""
    return libraries.ADAPTERS.get(request.param, libraries.CuPy)(_gpu_module(request.param, request, monkeypatch))


@pytest.fixture(params=["tree", "brute"])
def method(request):
    return request.param


@pytest.fixture
def is_slow(backend, method):
    """Brute force on an OpenCL CPU device is slow, and so gets little more than the queries that are checked."""
    return backend == "opencl" and method == "brute"


@pytest.fixture
def random(request):
    return np.random.default_rng(zlib.crc32(request.node.originalname.encode()))


def assert_same(found, expected):
    for actual, wanted in zip(found, expected, strict=True):
        assert actual.dtype == wanted.dtype
        assert actual.shape == wanted.shape
        np.testing.assert_array_equal(actual, wanted)


_answers = {}


def _expected(*arguments, **options):
    """Every back end and method asks the oracle the same questions, so it answers each once."""
    question = hashlib.sha256(pickle.dumps((arguments, options))).digest()
    if question not in _answers:
        _answers[question] = oracle.knn(*arguments, **options)
    return _answers[question]


@pytest.fixture
def check(backend, method):
    """Searches, compares with the oracle on all rows or on `sample` of them, and returns the result."""

    def run(points, queries=None, k=1, *, sample=None, invalid="raise", **options):
        found = nearmost.knn(points, queries, k, device=backend, method=method, invalid=invalid, **options)
        rows = np.arange(len(found.indices))
        if sample:
            rows = np.unique(np.linspace(0, len(rows) - 1, sample).astype(int))
        assert_same([part[rows] for part in found], _expected(points, queries, k, rows=rows, **options))
        return found

    return run


@pytest.fixture
def data():
    if not DATA.is_dir():
        pytest.skip("the public test data is absent; set NEARMOST_TEST_DATA to its folder")
    return DATA


class _AnyNumpy(pickle.Unpickler):
    """NumPy 2 pickles arrays under a module name that NumPy before 1.26 does not know."""

    def find_class(self, module, name):
        is_old = np.lib.NumpyVersion(np.__version__) < "1.26.1"
        return super().find_class(module.replace("numpy._core", "numpy.core") if is_old else module, name)


def unpickle(name):
    with (ROOT / "tests/stored" / name).open("rb") as file:
        return _AnyNumpy(file).load()


def wait_for_removal(folder):
    """Windows cannot remove a file that is in use, so there a process's scratch files go just after it."""
    for _ in range(600 if sys.platform == "win32" else 0):
        if any(folder.glob(".nearmost-*")):
            time.sleep(0.1)


def need(module):
    return pytest.importorskip(module, reason=f"{module} is not installed; pip install {module} enables this")
