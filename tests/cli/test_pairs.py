"""The `pairs` subcommand."""

import numpy as np
import pytest

import nearmost
from nearmost.cli import main
from tests.conftest import assert_same

ATOMS = np.array([[0, 0, 0], [0.5, 0.25, 0.125]])
SKEWED = np.array([[-1, 0, 0], [0.5, 1, 0], [0, 0.25, 2]])


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("atoms.npy", ATOMS)
    np.save("wide.npy", np.eye(4))
    np.savetxt("cell.txt", SKEWED)
    (tmp_path / "named.csv").write_text("name,x,y\nNa,0,0\nCl,3,4\n")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--cell", "1", "--half"], {"cell": np.eye(3), "half": True}),
        (["--cell", "1,2,0", "--periodic", "yes,yes,no"], {"cell": np.diag([1, 2, 0]), "periodic": [1, 1, 0]}),
        (["--cell", "-1,0,0,0.5,1,0,0,0.25,2"], {"cell": SKEWED}),
        (["--cell", "-1 0 0  0.5 1 0  0 0.25 2", "--periodic", "T F T"], {"cell": SKEWED, "periodic": [1, 0, 1]}),
        (["--cell-file", "cell.txt"], {"cell": SKEWED}),
    ],
)
def test_both_outputs(flags, options, capsys):
    expected = nearmost.pairs(ATOMS, 1.5, **options)
    assert main(["pairs", "atoms.npy", "-r", "1.5", *flags]) == 0
    header, *lines = capsys.readouterr().out.splitlines()
    assert header == "first,second,distance,shift_a,shift_b,shift_c"
    np.testing.assert_array_equal(np.loadtxt(lines, delimiter=",", ndmin=2), np.column_stack(expected))
    assert main(["pairs", "atoms.npy", "-r", "1.5", *flags, "-o", "out.npz"]) == 0
    with np.load("out.npz") as saved:
        assert_same([saved[name] for name in expected._fields], expected)


def test_ids(tmp_path):
    assert main(["pairs", "named.csv", "--id", "name", "-r", "5", "--half", "-o", "out.csv"]) == 0
    assert (
        tmp_path / "out.csv"
    ).read_text() == "first,second,distance,shift_a,shift_b,first_id,second_id\n0,1,5.0,0,0,Na,Cl\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wide.npy", "wide.npy: pairs takes 2 or 3 columns, not 4"),
        ("atoms.npy --cell 1,1,1,90,90,90", "not lengths and angles"),
        ("atoms.npy --cell 1,1,0", "singular"),
        ("atoms.npy --cell 1,1,inf", "--cell: row 2 is invalid"),
        ("atoms.npy --cell 1e-4", "more images"),
        ("atoms.npy --cell-file atoms.npy", "a cell is 3 rows of 3 numbers, not 2 of 3"),
        ("atoms.npy --periodic yes", "--periodic needs --cell"),
        ("atoms.npy --cell 1 --periodic yes,no", "1 or 3 answers"),
    ],
)
def test_refusals(arguments, message, capsys):
    assert main(["pairs", "-r", "1", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
