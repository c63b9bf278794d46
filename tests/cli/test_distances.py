"""`nearmost distances`, as a user runs it."""

import errno
import shutil
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from nearmost.cli import main, messages
from nearmost.io import matrices
from tests import oracle, shapes
from tests.conftest import need
from tests.matrix.errors import assert_within, upper


@pytest.fixture
def folder(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", shapes.gaussian(random, 301, 30) + np.float32(1000))
    np.save("y.npy", shapes.gaussian(random, 450, 30).astype("f8") + 1000)
    np.save("nan.npy", np.where(np.arange(450)[:, None] == 400, np.nan, np.load("y.npy")))
    np.save("narrow.npy", np.zeros((2, 3)))
    np.save("none.npy", np.zeros((0, 30)))
    np.save("complex.npy", np.zeros((2, 30), complex))
    return tmp_path


def run(arguments):
    return main(["distances", *arguments.split()])


@pytest.mark.parametrize("limit", ["--device cpu", "--device cpu --memory 160000", "--device cpu --memory 9000"])
def test_every_form_in_one_block_and_in_many(folder, capsys, limit):
    x, y = np.load("x.npy"), np.load("y.npy")
    own, across = oracle.squared_distances(x, x), oracle.squared_distances(y, x)
    for arguments, squared, form in [
        ("x.npy", own, "plain"),
        ("x.npy --rbf 0.02", own, "rbf"),
        ("x.npy --condensed", upper(own), "plain"),
        ("x.npy --condensed --squared", upper(own), "squared"),
        ("x.npy y.npy --squared", across, "squared"),
        ("y.npy x.npy", across.T, "plain"),
    ]:
        assert run(f"{arguments} {limit} -o out.npy") == 0
        found = np.load("out.npy")
        assert found.dtype == (np.float64 if "y.npy" in arguments else np.float32)
        assert (folder / "out.npy").stat().st_size == 128 + found.nbytes
        assert_within(found, squared, form, 0.02)
        assert squared is not own or (found == found.T).all()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(("flags", "gamma"), [("--rbf", 1 / 30), ("--gamma 0.5", 0.5), ("--gamma 0.5 --rbf", 0.5)])
def test_gamma_is_named_and_defaults_as_in_python(folder, flags, gamma):
    assert run(f"x.npy {flags} -o out.npy") == 0
    x = np.load("x.npy")
    assert_within(np.load("out.npy"), oracle.squared_distances(x, x), "rbf", gamma)


def test_real_descriptors(folder, data, device):
    queries = data / "sift/siftsmall_query.fvecs"
    assert run(f"{queries} {data / 'sift/siftsmall_base.bvecs'} --device {device} -o out.npy") == 0
    published = np.fromfile(data / "sift/siftsmall_groundtruth.ivecs", "<i4").reshape(100, 101)[:, 1]
    np.testing.assert_array_equal(np.load("out.npy").argmin(axis=1), published)


def test_no_points(folder):
    assert run("none.npy x.npy -o out.npy") == 0
    assert np.load("out.npy").shape == (0, 301)
    assert run("none.npy --condensed -o out.npy") == 0
    assert np.load("out.npy").shape == (0,)


def test_memory_is_bounded(folder):
    np.save("line.npy", np.arange(2000, dtype="f4"))
    tracemalloc.start()
    try:
        assert run("line.npy --memory 1000000 --device cpu -o out.npy") == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1_500_000
    np.testing.assert_array_equal(np.load("out.npy"), abs(np.arange(2000) - np.arange(2000)[:, None]))


def test_progress_bar(folder, capsys, monkeypatch):
    monkeypatch.setattr(messages, "_QUIET_SECONDS", -1)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert run("x.npy --memory 160000 --device cpu -o out.npy") == 0
    frames = capsys.readouterr().err.split("\r")[1:]
    shares = [int(frame.split()[1].rstrip("%")) for frame in frames]
    assert len(set(shares)) > 3
    assert shares == sorted(shares)
    assert frames[-1] == f"measuring: 100% [{'#' * 30}]\n"


@pytest.mark.parametrize("arguments", ["x.npy --condensed -o map.npy --plot", "many.npy --plot map.png"])
def test_plot(folder, arguments):
    image = need("matplotlib.image")
    np.save("many.npy", np.linspace(0, 1, 1_000_000, dtype="f4"))
    assert run(arguments) == 0
    pixels = image.imread("map.png")[..., :3]
    assert (np.ptp(pixels, axis=2) > 0.1).mean() > 0.5
    assert (folder / "map.npy").exists() == ("-o" in arguments)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.npy -o out.npy", "absent.npy: No such file"),
        ("x.npy nan.npy --memory 9000 -o out.npy", "nan.npy: row 400 is invalid"),
        ("nan.npy --plot out.png", "nan.npy: row 400 is invalid"),
        ("x.npy narrow.npy -o out.npy", "narrow.npy: y has 3 columns"),
        ("x.npy complex.npy -o out.npy", "complex.npy: y must hold real numbers"),
        ("x.npy", "name an output"),
        ("x.npy --plot", "name an output"),
        ("x.npy y.npy --condensed -o out.npy", "one file of points"),
        ("x.npy --rbf 1 --squared -o out.npy", "does not go with"),
        ("x.npy --rbf 0 --condensed -o out.npy", "does not go with"),
        ("x.npy --rbf 1 --gamma 2 -o out.npy", "give gamma once"),
        ("x.npy --rbf -1 -o out.npy", "gamma must be"),
        ("x.npy --device abacus -o out.npy", "device must be"),
        ("x.npy -o out.csv", "must end in .npy"),
        ("x.npy -o x.npy", "also an input"),
        ("x.npy -o out.npy --plot out.jpg", "must end in .png"),
        ("x.npy none.npy -o out.npy --plot", "none.npy: there are no points"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(folder, capsys, arguments, words):
    if ".png" in arguments or arguments.endswith("out.npy --plot"):
        need("matplotlib")
    before = sorted(folder.iterdir())
    assert run(arguments) == 2
    printed = capsys.readouterr()
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert words in printed.err
    assert sorted(folder.iterdir()) == before


def test_too_large_for_the_disk(folder, capsys, monkeypatch):
    np.save("many.npy", np.zeros(1_000_000, "u1"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    assert run("many.npy -o out.npy") == 2
    assert "takes 4.0 TB, and the disk has room for 1.0 GB" in capsys.readouterr().err


@pytest.mark.parametrize(("failure", "status"), [(OSError(errno.ENOSPC, "No space"), 2), (KeyboardInterrupt(), 130)])
def test_a_failed_write_keeps_the_old_file(folder, monkeypatch, failure, status):
    (folder / "out.npy").write_bytes(b"old")
    before = sorted(folder.iterdir())
    write = matrices._write_at

    def write_until_full(descriptor, data, offset):
        if offset > 100_000:
            raise failure
        return write(descriptor, data[:50_000], offset)

    monkeypatch.setattr(matrices, "_write_at", write_until_full)
    assert run("x.npy -o out.npy") == status
    assert (folder / "out.npy").read_bytes() == b"old"
    assert sorted(folder.iterdir()) == before
