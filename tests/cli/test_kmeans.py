"""`nearmost kmeans`, as a user runs it."""

from types import SimpleNamespace

import numpy as np
import pytest

import nearmost
from nearmost.cli import main
from tests.conftest import need
from tests.kmeans.oracle import assert_same_clustering


@pytest.fixture
def points(tmp_path, monkeypatch, random):
    monkeypatch.chdir(tmp_path)
    rows = random.random((200, 5), np.float32)
    arrays = {"points": rows, "weights": rows[:, 0], "start": rows[:4], "negative": -rows[:, 0], "nan": rows * np.nan}
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    return rows


def test_every_flag_reaches_the_call(points, device, capsys):
    flags = "--init random --weights weights.npy --n-init 3 --max-iter 4 --tol 0.01 --seed 7 --threads 2"
    assert main(f"kmeans points.npy -k 6 -o out.npz --device {device} {flags}".split()) == 0
    expected = nearmost.kmeans(points, 6, init="random", weights=points[:, 0], n_init=3, max_iter=4, tol=0.01, seed=7)
    with np.load("out.npz") as saved:
        assert_same_clustering(SimpleNamespace(**saved), expected)
    assert capsys.readouterr() == ("", f"iterations: {expected.n_iter}; inertia: {expected.inertia:.10g}\n")


def test_refinement_and_the_cosine(points):
    assert main(["kmeans", "points.npy", "-k", "9", "-o", "out.npz", "--refine", "--metric", "cosine"]) == 0
    with np.load("out.npz") as saved:
        assert_same_clustering(SimpleNamespace(**saved), nearmost.kmeans(points, 9, refine=True, metric="cosine"))
        assert saved["inertia"] < nearmost.kmeans(points, 9, metric="cosine").inertia


def test_centres_label_the_points_again(points, tmp_path, capsys):
    expected = nearmost.kmeans(points, 4, init=points[:4])
    assert main(["kmeans", "points.npy", "-k", "4", "--init", "start.npy", "-o", "centres.npy"]) == 0
    np.testing.assert_array_equal(np.load("centres.npy"), expected.centers, strict=True)
    label = ["kmeans", "points.npy", "-k", "4", "--init", "centres.npy", "--max-iter", "0"]
    assert main(label) == main([*label, "-o", "labels.csv"]) == 0
    text = "point,label\n" + "".join(f"{point},{label}\n" for point, label in enumerate(expected.labels))
    assert capsys.readouterr().out == (tmp_path / "labels.csv").read_text() == text


@pytest.mark.parametrize(("n", "d", "k"), [(200, 1, 3), (200, 2, 30), (200, 5, 4), (1, 5, 1)])
def test_plot(points, n, d, k):
    image = need("matplotlib.image")
    np.save("some.npy", points[:n, :d])
    assert main(f"kmeans some.npy -k {k} -o out.npz --plot".split()) == 0
    assert np.ptp(image.imread("out.png")[..., :3], axis=2).max() > 0.3  # something is in colour


def test_says_when_centres_repeat(points, capsys):
    np.save("same.npy", points[[0, 1] * 5])
    assert main(["kmeans", "same.npy", "-k", "4", "-o", "out.npz"]) == 0
    assert "only 2 of the 4 centres differ" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("points.npy -k 201", "k must be from 1 to the number of points, 200"),
        ("nan.npy -k 2", "nan.npy: row 0 is invalid"),
        ("points.npy -k 2 --weights negative.npy", "negative.npy: row 0 is invalid"),
        ("points.npy -k 2 --weights points.npy", "points.npy: weights must have shape"),
        ("points.npy -k 2 --init start.npy", "start.npy: init must have"),
        ("points.npy -k 2 --init kmeans++", "--init must be k-means++, random or a file"),
        ("points.npy -k 2 -o out.txt", "must end in .npz"),
        ("points.npy -k 4 --init start.npy -o start.npy", "also an input"),
        ("points.npy -k 2 --plot", "--plot needs a name"),
    ],
)
def test_bad_input(points, capsys, arguments, cause):
    assert main(["kmeans", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
