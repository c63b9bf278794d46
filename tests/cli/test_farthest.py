"""`nearmost farthest`, as a user runs it."""

from pathlib import Path

import numpy as np
import pytest

from nearmost.cli import main
from tests import oracle


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_outputs(random, capsys):
    points = random.random((200, 3), np.float32)
    np.save("points.npy", points)
    expected = oracle.farthest_points(points, 20, 7)
    for ending in "", "-o out.csv", "-o out.npy", "-o out.npz":
        assert main(f"farthest points.npy -n 20 --start 7 {ending}".split()) == 0
    text = "rank,index\n" + "".join(f"{rank},{row}\n" for rank, row in enumerate(expected))
    assert capsys.readouterr().out == Path("out.csv").read_text() == text
    with np.load("out.npz") as saved:
        assert (saved["indices"] == expected).all()
        assert (saved["points"] == points[expected]).all()
    assert (np.load("out.npy") == points[expected]).all()


def test_places_spread_over_the_globe(capsys):
    Path("towns.csv").write_text("name,lat,lon\nwest,0,-179\neast,0,179\nlost,,\nmiddle,0,10\n")
    assert main(["farthest", "towns.csv", "-n", "9", "--id", "name", "--invalid", "skip"]) == 0
    out, err = capsys.readouterr()
    assert out == "rank,index,id\n0,0,west\n1,3,middle\n2,1,east\n"
    assert "only 3 valid rows" in err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-n 2", "points.npy: row 1 is invalid"),
        ("-n 0", "--count must be at least 1"),
        ("-n 2 --start 3", "one of the 3 rows"),
        ("-n 2 -o points.npy", "also an input"),
    ],
)
def test_refusals(flags, message, capsys):
    np.save("points.npy", [[0, 0], [1, np.nan], [2, 2]])
    assert main(f"farthest points.npy {flags}".split()) == 2
    assert message in capsys.readouterr().err
