"""The command, as a user runs it."""

import subprocess
import sys

import numpy as np
import pytest

from nearmost.cli import main
from tests import oracle
from tests.conftest import assert_same, need, needs_posix


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", np.float32([[0, 0], [3, 4], [0.1, 0]]))
    np.save("queries.npy", np.float32([[0, 0]]))
    np.save("nan.npy", np.float32([[0, 0], [np.nan, 0]]))
    np.save("wide.npy", np.zeros((2, 3)))
    return tmp_path


def test_csv(folder, capsys):
    assert main(["knn", "points.npy", "queries.npy", "-k", "3", "--max-distance", "4"]) == 0
    printed = capsys.readouterr()
    assert (printed.out, printed.err) == ("query,rank,index,distance\n0,0,0,0.0\n0,1,2,0.1\n0,2,-1,inf\n", "")
    assert main(["knn", "points.npy", "queries.npy", "-k", "3", "--max-distance", "4", "-o", "out.csv"]) == 0
    assert (folder / "out.csv").read_text() == printed.out


def test_npz(folder, device):
    assert main(f"knn nan.npy -k 2 --invalid skip --squared --device {device} -o out.npz".split()) == 0
    with np.load("out.npz") as saved:
        assert_same([saved["distances"], saved["indices"]], oracle.knn(np.load("nan.npy"), None, 2, squared=True))


def test_lonlat(folder, capsys):
    np.save("places.npy", np.array([(0, 179), (0, 0), (95, 0)], [("Latitude", "f8"), ("Longitude", "f8")]))
    np.save("here.npy", [[-179, 0]])
    assert main(["knn", "places.npy", "here.npy", "--lonlat"]) == 2
    assert "places.npy: row 2 is invalid" in capsys.readouterr().err
    assert main(["knn", "places.npy", "here.npy", "--lonlat", "--invalid", "skip"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("0,0,0,222389.7")


def test_two_real_scans(folder, data):
    scans = [str(data / f"scans/lidar_{name}.ply") for name in ("target", "source")]
    assert main(["knn", *scans, "--device", "cpu", "--method", "tree", "-o", "out.npz"]) == 0
    distances = np.load("out.npz")["distances"]
    assert np.median(distances[distances > 0]) == pytest.approx(0.0688, abs=2e-4)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("knn absent.npy", "absent.npy: No such file"),
        ("knn .", "folder"),
        ("knn points.npy nan.npy", "nan.npy: row 1 is invalid"),
        ("knn points.npy wide.npy", "wide.npy: queries have 3 columns"),
        ("knn points.npy -k 0", "k must be at least 1"),
        ("knn points.npy -k many", "invalid int value"),
        ("knn points.npy --threads 0", "threads must be at least 1"),
        ("knn points.npy --device abacus", "device must be"),
        ("knn points.npy -o out.txt", "must end in .npz or .csv"),
        ("knn points.npy -o absent/out.npz", "folder does not exist"),
        ("", "required"),
    ],
)
def test_bad_input_is_one_line(folder, capsys, arguments, words):
    with pytest.raises(SystemExit) as stop:
        sys.exit(main(arguments.split()))
    printed = capsys.readouterr()
    assert (stop.value.code, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert words in printed.err


@needs_posix
def test_a_closed_pipe_is_quiet(folder):
    command = f"{sys.executable} -m nearmost knn points.npy -k 100000 | head -1"
    run = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("query,rank,index,distance\n", "")


def test_devices_accounts_for_every_kind(capsys):
    assert main(["devices"]) == 0
    kinds = {line.split()[0].split(":")[0] for line in capsys.readouterr().out.splitlines()}
    assert kinds == {"cpu", "cuda", "opencl"}


def test_demo(folder, capsys):
    need("pyproj")
    assert main(["demo", "-o", "demo.png"]) == 0
    assert "nearmost: 20 right" in capsys.readouterr().out
    assert need("matplotlib.image").imread("demo.png").std() > 0.1
