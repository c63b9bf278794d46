"""`nearmost within`, and periods on the command line."""

import numpy as np
import pytest

from nearmost.cli import main
from tests import oracle
from tests.conftest import assert_same

POINTS = np.float32([[0, 0], [50, 50], [3, 4], [9, 0]])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("points.npy", POINTS)
    np.save("queries.npy", POINTS[:1])


def printed_lines(command, capsys):
    assert main(command.split()) == 0
    header, *lines = capsys.readouterr().out.split()
    assert header == "query,rank,index,distance"
    return lines


def test_csv(capsys):
    assert printed_lines("within points.npy -r 5", capsys) == ["0,0,2,5.0", "2,0,0,5.0"]
    assert printed_lines("within points.npy -r 1", capsys) == []
    periodic = ["0,0,0,0.0", "0,1,3,1.0", "0,2,2,25.0"]
    assert printed_lines("within points.npy queries.npy --radius 25 --squared --period 10,inf", capsys) == periodic
    assert printed_lines("knn points.npy queries.npy -k 3 --squared --period 10,inf", capsys) == periodic


def test_npz(device):
    assert main(f"within points.npy -r 5 --period 10 --dtype float64 --device {device} -o out.npz".split()) == 0
    with np.load("out.npz") as saved:
        found = [saved[name] for name in ("offsets", "distances", "indices")]
    assert_same(found, oracle.within(POINTS, None, 5, period=10, dtype=np.float64))


def test_places(capsys):
    rows = [line.split(",") for line in printed_lines("within points.npy queries.npy --lonlat -r 1.1e6", capsys)]
    assert [row[2] for row in rows] == ["0", "2", "3"]
    assert float(rows[2][3]) == pytest.approx(np.radians(9) * oracle.EARTH_RADIUS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "--radius"),
        ("-r -1", "radius must be 0 or more"),
        ("-r 1 --period 1,2,3", "one for each of the 2 axes"),
        ("-r 1 --period 0", "period must be more than 0"),
        ("-r 1 --period box", "'box' is not a number"),
        ("-r 1 --period 1 --lonlat", "--lonlat does not go with --period"),
    ],
)
def test_bad_input(capsys, arguments, cause):
    try:
        status = main(f"within points.npy {arguments}".split())
    except SystemExit as stop:
        status = stop.code
    [line] = capsys.readouterr().err.splitlines()
    assert status == 2
    assert cause in line
