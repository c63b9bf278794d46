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


ROWS = "Na 0 0 0\nCl 0.5 0.25 0.125\n"
LATTICE = 'Lattice="-1 0 0 0.5 1 0 0 0.25 2"'


@pytest.mark.parametrize(
    ("text", "flags", "options"),
    [
        (f"2\n{LATTICE}\n{ROWS}\n", "", {"cell": SKEWED}),
        (f'2\nnote="pbc=F" {LATTICE} pbc="T F T"\n{ROWS}', "", {"cell": SKEWED, "periodic": [1, 0, 1]}),
        (
            "2\r\nlattice = [[-1, 0, 0], [0.5, 1, 0], [0, 0.25, 2]] pbc=[False, True, True] "
            "Properties=Z:I:1:forces:R:3:pos:R:3\r\n11 7 8 9 0 0 0\r\n17 9 7 8 0.5 0.25 0.125",
            "",
            {"cell": SKEWED, "periodic": [0, 1, 1]},
        ),
        (f'2\n{LATTICE} pbc="T T F"\n{ROWS}', "--cell 1", {"cell": np.eye(3), "periodic": [1, 1, 0]}),
        (f'2\n{LATTICE} pbc="F F F"\n{ROWS}', "", {}),
        (f'2\n{LATTICE} pbc="F F F"\n{ROWS}', "--cell 1", {"cell": np.eye(3)}),
        (f'2\n{LATTICE} pbc="F F F"\n{ROWS}', "--periodic yes", {"cell": SKEWED}),
        (f"2\n{LATTICE}\n{ROWS}", "--skip-lines 2", {}),
        (f'2\nProperties=species:S:1:pos:R:3 pbc="F F F"\n{ROWS}', "", {}),
        (f"  2\n i = 0, time = 0.000, E = -17.2\n{ROWS}", "--cell 1", {"cell": np.eye(3)}),
        (f"2\n\n{ROWS}", "", {}),
    ],
)
def test_xyz_files(text, flags, options, tmp_path):
    (tmp_path / "salt.xyz").write_bytes(text.encode())
    assert main(["pairs", "salt.xyz", "-r", "1.5", *flags.split(), "-o", "out.npz"]) == 0
    with np.load("out.npz") as saved:
        assert_same([saved[name] for name in nearmost.Pairs._fields], nearmost.pairs(ATOMS, 1.5, **options))


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (f"2\n{LATTICE}\n{ROWS}" * 2, "", "line 5 begins another structure"),
        (f"1\n{LATTICE}\n{ROWS}", "", "line 4 is past the last atom"),
        (f"3\n{LATTICE}\n{ROWS}", "", "cut short"),
        (f'2\nLattice="1 1 1"\n{ROWS}', "", "Lattice as 9 numbers"),
        (f'2\n{LATTICE} pbc="T F"\n{ROWS}', "", "pbc as in"),
        (f'2\nLattice="nan 0 0 0 1 0 0 0 1"\n{ROWS}', "", "Lattice: row 0 is invalid"),
        (f"2\nProperties=species:S:1:pos:R:3:tags:I:1\n{ROWS}", "", "name the rows' 4 columns"),
        (f"2\n{LATTICE}\n{ROWS}", "--columns 1,2", "its Lattice is for x, y and z"),
    ],
)
def test_wrong_xyz_files(text, flags, message, tmp_path, capsys):
    (tmp_path / "salt.extxyz").write_text(text)
    assert main(["pairs", "salt.extxyz", "-r", "1", *flags.split()]) == 2
    assert message in capsys.readouterr().err


def test_other_commands_say_that_they_ignore_a_lattice(tmp_path, capsys):
    (tmp_path / "salt.xyz").write_text(f"2\n{LATTICE} Properties=species:S:1:pos:R:3\n{ROWS}")
    assert main(["knn", "salt.xyz", "-k", "1", "--id", "species"]) == 0
    said = capsys.readouterr()
    assert said.out.endswith(",Cl,Na\n")
    assert "its Lattice is not used" in said.err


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
