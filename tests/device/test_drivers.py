"""Missing, old and failing NVIDIA drivers: `nearmost devices` explains them, and `auto` goes on without them."""

import pytest

# Once the drivers have started, each of these jobs is worth a GPU to one thread.
JOBS = """
import sys
import numpy as np
import nearmost
from nearmost import geo

random = np.random.default_rng(0)
x = random.random((1500, 400), np.float32)
lon, lat = random.uniform(-80, 80, (2, 40000))
jobs = {
    "search": lambda device: nearmost.knn(x, k=3, device=device).indices,
    "radius": lambda device: nearmost.Index(x, device=device).within(x, 7.5).indices,
    "resample": lambda device: geo.resample((lon, lat), lat, (lat, lon), 1e5, device=device),
    "matrix": lambda device: nearmost.cdist(x, device=device),
    "kmeans": lambda device: nearmost.kmeans(x, 200, init=x[:200], device=device).labels,
}
nearmost.devices()
for name in sys.argv[1:]:
    print("auto begins", file=sys.stderr)
    np.testing.assert_array_equal(jobs[name]("auto"), jobs[name]("cpu"))
    print("auto is done", file=sys.stderr)
    try:
        jobs[name]("cuda")
    except (nearmost.DeviceError, MemoryError) as error:
        print(error)
"""

CAUSES = {
    "unloadable": "libcuda.so.1 cannot be loaded; install the NVIDIA driver",
    "symbol": "too old: it has no cuLaunchKernel",
    "version": "supports CUDA 9, but this build needs",
    "init": "could not start: the mock's failure",
    "count": "no GPU",
    "capability": "no GPU has compute capability",
    "context": "could not create a context: the mock's failure",
    "allocate": "out of memory",
    "load": "could not load the kernels: the mock's failure",
    "find": "could not find a kernel",
}


def tried_by_auto(done, failure):
    """For each job, whether `auto` ran into the failure."""
    return [f"refused {failure}" in part.split("auto is done")[0] for part in done.stderr.split("auto begins")[1:]]


@pytest.mark.parametrize("failure", CAUSES)
def test_devices_gives_the_cause(run, failure):
    lines = run(failure, "-m", "nearmost", "devices").stdout.splitlines()
    assert lines[0].startswith("cpu")
    assert any(line.startswith("cuda") and "not available" in line and CAUSES[failure] in line for line in lines)


@pytest.mark.parametrize("failure", ["version", "context", "allocate", "load"])
def test_auto_goes_on_and_a_named_device_is_an_error(run, failure):
    done = run(failure, "-c", JOBS, "kmeans", "search", "matrix")
    assert [CAUSES[failure] in line for line in done.stdout.splitlines()] == [True] * 3
    # A device that has failed once is left alone.
    assert tried_by_auto(done, failure) == [failure != "version", False, False]


@pytest.mark.parametrize(
    ("failure", "jobs"),
    [("crowded", ["search", "radius", "resample", "matrix"]), ("launch", ["search"]), ("launch", ["matrix"])],
)
def test_the_cpu_takes_over_in_the_middle_of_a_job(run, failure, jobs):
    done = run(failure, "-c", JOBS, *jobs)
    cause = "out of memory" if failure == "crowded" else "could not launch"
    assert [cause in line for line in done.stdout.splitlines()] == [True] * len(jobs)
    assert tried_by_auto(done, failure) == [True] * len(jobs)
