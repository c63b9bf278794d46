"""A full disk, a signal or a closed pipe leaves the old output, no draft and no traceback."""

import os
import resource
import signal
import subprocess
import sys

import numpy as np
import pytest

COMMAND = [sys.executable, "-m", "nearmost"]


@pytest.fixture
def folder(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", random.random((2000, 2)))
    return tmp_path


def _assert_untouched(folder, name):
    assert sorted(path.name for path in folder.iterdir()) == [name, "points.npy"]
    assert (folder / name).read_text() == "old"


@pytest.mark.parametrize(
    "arguments",
    [
        "knn points.npy -o out.csv",
        "within points.npy -r 0.1 -o out.npz",
        "distances points.npy -o out.npy",
        "kmeans points.npy -k 2 -o out.csv",
    ],
)
def test_a_write_that_fails_midway(folder, arguments):
    """A limit on the size of files stands in for a full disk."""
    name = arguments.split()[-1]
    (folder / name).write_text("old")
    run = subprocess.run(
        [*COMMAND, *arguments.split(), "--device", "cpu"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert (run.returncode, run.stderr.splitlines()[-1]) == (2, f"nearmost: cannot write {name}: File too large")
    _assert_untouched(folder, name)


def test_a_full_standard_output_is_one_line(folder):
    if not os.path.exists("/dev/full"):
        pytest.skip("this system has no /dev/full")
    with open("/dev/full", "w") as full:
        run = subprocess.run([*COMMAND, "knn", "points.npy", "--at", "0,0"], stdout=full, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in run.stderr


def _start(arguments, **options):
    # A test run in the background inherits an ignored SIGINT.
    return subprocess.Popen(
        [*COMMAND, *arguments.split()],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        stderr=subprocess.PIPE,
        **options,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing(folder, number):
    (folder / "out.csv").write_text("old")
    with _start("knn points.npy -k 2000 --max-distance 0 --device cpu -o out.csv") as process:
        while not any(folder.glob(".nearmost-*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    _assert_untouched(folder, "out.csv")


def test_ctrl_c_while_reading_what_has_no_end(folder):
    with _start("knn -", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"0.5,0.25\n" * 200_000)  # more than a pipe holds, so the reading has begun
        process.send_signal(signal.SIGINT)
        # Python sees a signal that falls between two reads only when the next one returns.
        with pytest.raises(BrokenPipeError):  # noqa: PT012
            while True:
                process.stdin.write(b"0.5,0.25\n" * 100)
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGINT, b"")


@pytest.mark.parametrize("arguments", ["within points.npy -r 0.1", "kmeans points.npy -k 2"])
def test_a_closed_pipe_is_quiet(folder, arguments):
    with _start(f"{arguments} --device cpu", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        said = [line for line in process.stderr if not line.startswith(b"iterations")]
        assert (process.wait(), said) == (128 + signal.SIGPIPE, [])
