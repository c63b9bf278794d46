"""OpenCL devices that flush float32 subnormals serve, and those that cannot serve are listed with the reason."""

import os
import shutil
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import pytest

import nearmost
from tests.conftest import ROOT

# Each program takes seconds to compile, and these need only the scan's.
SAMPLE = "test_neighbours and scan and 3-5"


@pytest.fixture(scope="session")
def layer(tmp_path_factory):
    library = tmp_path_factory.mktemp("layer") / "liblesser.so"
    command = ["cc", "-shared", "-fPIC", Path(__file__).with_name("lesser_opencl.c"), "-o", library]
    if sys.platform != "linux" or not shutil.which("cc") or subprocess.run(command, check=False).returncode:
        pytest.skip("the OpenCL layer needs Linux, a C compiler and CL/cl_layer.h")
    return library


def run_under(layer, mode, *arguments, **variables):
    """What Python prints under one mode of lesser_opencl.c."""
    variables |= {"OPENCL_LAYERS": str(layer), "LESSER_OPENCL": mode}
    command = [sys.executable, *arguments]
    done = subprocess.run(command, env=os.environ | variables, cwd=ROOT, capture_output=True, text=True)
    return done.stdout + done.stderr


@cache
def is_loaded(layer):
    return "has no float64" in run_under(layer, "narrow", "-c", ask_for("opencl"))


@pytest.fixture
def run(opencl, layer):
    if not is_loaded(layer):
        pytest.skip("this OpenCL loader takes no layers")
    return partial(run_under, layer)


def ask_for(device):
    return f"import nearmost; nearmost.knn([[0.0]], device={device!r})"


def run_tests(run, mode, chosen, **variables):
    tests = ["tests/device/test_subnormals.py", "-k", f"opencl and ({chosen})"]
    return run(mode, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *tests, **variables)


def test_a_device_that_flushes_gives_the_same_bits(run, request):
    output = run_tests(run, "flushing", "opencl" if request.config.getoption("--flushing") else SAMPLE)
    assert " passed" in output, output
    assert " failed" not in output, output
    assert " error" not in output, output


def test_the_device_of_that_test_does_flush(run, request, tmp_path):
    if not request.config.getoption("--flushing"):
        pytest.skip("compiles more OpenCL programs; pass --flushing")
    # What is built here must not pass for a sound program later.
    assert " failed" in run_tests(run, "secretly", SAMPLE, XDG_CACHE_HOME=str(tmp_path))


def test_a_device_with_no_float64_is_listed_beside_the_others(run):
    lines = run("twin", "-m", "nearmost", "devices").splitlines()
    names = [device.name for device in nearmost.devices()]
    assert [line.split()[0] for line in lines[: len(names)]] == names
    assert lines[len(names)].startswith("left out  The twin has no float64")
    following = f"opencl:{sum(name.startswith('opencl') for name in names)}"
    assert "left out: The twin has no float64" in run("twin", "-c", ask_for(following))


def test_a_device_with_no_float64_is_listed_alone(run):
    last = run("narrow", "-m", "nearmost", "devices").splitlines()[-1]
    assert last.startswith("opencl is not available: ")
    assert last.endswith(" has no float64")


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("Radeon", "25.0.7-2", "Radeon needs Mesa 26.1.6 or later"),
        ("Radeon", "26.1.5", "Radeon needs Mesa 26.1.6 or later"),
        ("Radeon", "26.1.6-1", "opencl:0  Radeon"),
        ("Radeon", "27.0.0-devel", "opencl:0  Radeon"),
        ("llvmpipe (LLVM 21.1.8, 256 bits)", "26.1.6", "is Mesa's software device"),
    ],
)
def test_mesa(run, name, version, expected):
    listing = "import nearmost as n; print(*(f'{d.name}  {d.description}' for d in n.devices()));"
    output = run("mesa", "-c", listing + ask_for("opencl:99"), LESSER_NAME=name, LESSER_VERSION=version)
    assert expected in output
