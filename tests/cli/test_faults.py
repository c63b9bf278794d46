"""A full disk, a signal or a closed pipe leaves the old output, no draft and no traceback."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from nearmost.cli import main, make_parser
from tests.conftest import needs_linux, needs_posix, wait_for_removal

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
@needs_posix
def test_a_write_that_fails_midway(folder, arguments):
    """A limit on the size of files stands in for a full disk."""
    import resource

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


@needs_linux
def test_a_full_standard_output_is_one_line(folder):
    with open("/dev/full", "w") as full:
        run = subprocess.run([*COMMAND, "knn", "points.npy", "--at", "0,0"], stdout=full, stderr=subprocess.PIPE)
    assert (run.returncode, run.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in run.stderr


def _start(arguments, **options):
    # A test run in the background inherits an ignored SIGINT.
    return subprocess.Popen(
        [*COMMAND, *arguments.split()],
        preexec_fn=(lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) if os.name == "posix" else None,
        stderr=subprocess.PIPE,
        **options,
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@needs_posix
def test_a_signal_while_writing(folder, number):
    (folder / "out.csv").write_text("old")
    with _start("knn points.npy -k 2000 --max-distance 0 --device cpu -o out.csv") as process:
        while not any(folder.glob(".nearmost-*")):
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.01)
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (128 + number, b"")
    _assert_untouched(folder, "out.csv")


def test_a_signal_while_the_draft_is_open(folder):
    script = (
        "import signal, numpy\nfrom nearmost.cli import main\n"
        "numpy.lib.format.write_array = lambda *_, **__: signal.raise_signal(signal.SIGTERM)\n"
        "main('knn points.npy --device cpu -o out.npz'.split())"
    )
    (folder / "out.npz").write_text("old")
    run = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (run.returncode, run.stderr) == (128 + signal.SIGTERM, b"")
    wait_for_removal(folder)
    _assert_untouched(folder, "out.npz")


STUCK_WRITERS = {
    "in its own clean-up": "lock.acquire()\n    try: ready(); lock.acquire()\n    finally: lock.acquire()",
    "in one long call": "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1]); ready(); threading.Event().wait()",
}


@pytest.mark.parametrize("body", STUCK_WRITERS.values(), ids=STUCK_WRITERS)
@needs_posix
def test_a_signal_ends_a_library_that_would_never_return(folder, body):
    script = (
        "import signal, threading, numpy\nfrom nearmost.cli import main\n"
        "lock, ready = threading.Lock(), lambda: print(flush=True)\n"
        f"def write(*_, **__):\n    {body}\n"
        "numpy.lib.format.write_array = write\nmain('knn - --device cpu -o out.npz'.split())"
    )
    (folder / "out.npz").write_text("old")
    settings = {"stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(folder)}}
    with (
        open("points.npy") as points,
        subprocess.Popen([sys.executable, "-c", script], stdin=points, **settings) as run,
    ):
        try:
            run.stdout.readline()
            assert any(folder.glob(".nearmost-*"))
            run.send_signal(signal.SIGUSR1)
            assert run.wait(60) == 128 + signal.SIGUSR1
        finally:
            run.kill()
    _assert_untouched(folder, "out.npz")


@pytest.mark.parametrize("streams", ["<&- >&- 2>&-", "2>/dev/full"])
@needs_posix
def test_a_file_is_written_whatever_the_standard_streams(folder, streams):
    subprocess.run(f"{sys.executable} -m nearmost kmeans points.npy -k 2 -o out.npy {streams}", shell=True, check=True)
    assert np.load("out.npy").shape == (2, 2)


def test_a_result_with_nowhere_to_go_is_refused(folder, monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdout", None)
    assert main(["knn", "points.npy"]) == 2
    assert "standard output is closed; give -o FILE" in capsys.readouterr().err


def test_memory_takes_units(capsys):
    sizes = {"4096": 4096, "512M": 512 << 20, "2g": 2 << 30, "2 GiB": 2 << 30, "1.5GB": 1_500_000_000, "1e6": 10**6}
    parser = make_parser()
    assert {text: parser.parse_args(["knn", "p", "--memory", text]).memory for text in sizes} == sizes
    with pytest.raises(SystemExit):
        parser.parse_args(["knn", "p", "--memory", "1,5G"])
    assert "not a size such as" in capsys.readouterr().err


@needs_posix
def test_ctrl_c_while_reading_what_has_no_end(folder):
    with _start("knn -", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b"0.5,0.25\n" * 200_000)  # more than a pipe holds, so the reading has begun
        process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (128 + signal.SIGINT, b"")


@pytest.mark.parametrize("arguments", ["within points.npy -r 0.1", "kmeans points.npy -k 2"])
def test_a_closed_pipe_is_quiet(folder, arguments):
    with _start(f"{arguments} --device cpu", stdout=subprocess.PIPE) as process:
        process.stdout.close()
        said = [line for line in process.stderr if not line.startswith(b"iterations")]
        assert (process.wait(), said) == (141, [])
