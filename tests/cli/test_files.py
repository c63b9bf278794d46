"""Every command reads the same files, pairs their columns by name, and knows places from points."""

import csv
import gzip
import io
import shlex
import subprocess
import sys

import numpy as np
import pytest

from nearmost.cli import main
from nearmost.geo import EARTH_RADIUS
from nearmost.io.spreadsheet import text_cell

FILES = {
    "wells.csv": "name,x,y,depth\n007,0,0,5\n=A1,3,4,6\nÅsa,10,0,7\n",
    "probes.csv": "Y;Name;X\n0,0;p;9\n",
    "other.csv": "east,north\n9,0\n",
    "places.csv": "lat,lon\n0,179\n0,-170\n",
    "bare.txt": "-179 0\n",
    "gap.csv": "x,y\n0,0\nNA,1\n2,0\n",
}


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")

    def run(arguments, status=0):
        assert main(shlex.split(arguments)) == status
        printed = capsys.readouterr()
        return list(csv.reader(io.StringIO(printed.out))), printed.err

    return run


@pytest.mark.parametrize(
    "queries",
    [
        "probes.csv",
        "probes.csv --columns 1,2",
        "probes.csv --columns y,x",
        "other.csv --query-columns east,north",
        "--at 9,0",
        "--at y=0,x=9",
    ],
)
@pytest.mark.parametrize("search", ["knn", "within -r 2"])
def test_columns_are_paired_by_name(command, search, queries):
    rows, said = command(f"{search} wells.csv {queries}")
    assert rows[1:] == [["0", "0", "2", "1.0"]]
    assert "wells.csv: columns" in said
    assert "(not name, depth)" in said


def test_positions_in_one_file_do_not_override_names_in_the_other(command):
    np.save("wide.npy", [[7, 0, 0, 9], [7, 9, 1, 0]])
    assert command("knn wide.npy probes.csv --columns 1,2")[0][1:] == [["0", "0", "1", "1.0"]]


def test_distances_and_kmeans_read_alike(command):
    command("distances wells.csv probes.csv --squared -o out.npy")
    assert np.load("out.npy").tolist() == [[81], [52], [1]]
    rows, _ = command("kmeans wells.csv -k 1 --init probes.csv --max-iter 0 --id name")
    assert rows == [["point", "label", "id"], ["0", "0", "'007"], ["1", "0", "'=A1"], ["2", "0", "Åsa"]]
    command("kmeans wells.csv -k 1 --init probes.csv --max-iter 0 --columns y,x -o out.npy")
    assert np.load("out.npy").tolist() == [[0, 9]]


def test_ids_reach_the_file(command, tmp_path):
    command("knn wells.csv probes.csv -k 3 --max-distance 8 --id name -o out.csv")
    assert (tmp_path / "out.csv").read_text("utf-8").splitlines() == [
        "\ufeffquery,rank,index,distance,query_id,id",
        "0,0,2,1.0,p,Åsa",
        f"0,1,1,{52**0.5},p,'=A1",
        "0,2,-1,inf,p,",
    ]


def test_whole_ids_in_an_array_of_floats(command):
    np.save("tagged.npy", np.array([[7, 0.5], [12, 2.5]], np.float32))
    assert command("knn tagged.npy --id 0")[0][1] == ["0", "0", "1", "2.0", "7", "12"]


@pytest.mark.parametrize("columns", ["east,north", "EAST,North", "x=east,y=north"])
def test_columns_name_the_arrays_of_both_archives(command, columns):
    np.savez("a.npz", east=[0, 9], north=[0, 1], depth=[5, 5])
    np.savez("b.npz", north=[0], east=[9])
    assert command(f"knn a.npz b.npz --columns {columns}")[0][1:] == [["0", "0", "1", "1.0"]]


def test_a_flag_that_has_no_effect_is_pointed_out(command):
    np.save("plain.npy", [[9, 0]])
    _, said = command("knn wells.csv plain.npy --array x --header yes --query-skip-lines 1")
    assert [line for line in said.splitlines() if "warning" in line] == [
        "wells.csv: warning: --array has no effect on text input",
        "plain.npy: warning: --query-skip-lines has no effect on npy input",
    ]


def test_a_fault_in_a_file_beside_the_points_is_one_line(command):
    _, said = command("kmeans wells.csv -k 2 --init probes.csv", 2)
    assert said == "nearmost: probes.csv: init must have shape (2, 2), not (1, 2)\n"


def test_ids_stay_text():
    converted = [
        "=1+1",
        " @x",
        "-5",
        "007",
        "1E5",
        "123456789012",
        "1.10",
        "3/4",
        "MAR1",
        "2-Sep",
        "5 PM",
        "true",
        "'a",
    ]
    assert [text_cell(text) for text in converted] == [f"'{text}" for text in converted]
    kept = ["0", "1234", "00M", "A1", "May", "Gate 5", "NA"]
    assert [text_cell(text) for text in kept] == kept
    assert [text_cell(value) for value in ('a,"b"', 7.0, b"x", None)] == ['"a,""b"""', "7", "x", ""]


@pytest.mark.parametrize(
    "queries", ["--at lat=0,lon=-179", "bare.txt --lonlat", "bare.txt --query-columns lon=0,lat=1"]
)
def test_places_meet_across_the_date_line(command, queries):
    [_, row], _ = command(f"knn places.csv {queries}")
    assert (row[2], float(row[3])) == ("0", pytest.approx(EARTH_RADIUS * np.radians(2)))


def test_degrees_as_plain_numbers(command):
    assert command("knn places.csv bare.txt --planar")[0][1][2:] == ["1", "9.0"]
    np.save("places.npy", np.array([(0, 179), (0, -170)], [("lat", "f8"), ("lon", "f8")]))
    rows, said = command("knn places.npy")
    assert rows[1][3] == "349.0"
    assert "warning: places.npy: lon and lat are taken as plain numbers" in said


def test_a_skipped_row_keeps_its_index(command):
    assert [row[2] for row in command("knn gap.csv --invalid skip")[0][1:]] == ["2", "-1", "0"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("knn wells.csv other.csv", "wells.csv has the columns x, y, but other.csv has east, north"),
        ("knn wells.csv other.csv --columns x,y", "other.csv: it lacks some of the columns x, y"),
        ("knn wells.csv --columns x,z", "wells.csv: it has no column z"),
        ("knn wells.csv --columns x,x", "twice"),
        ("knn wells.csv --at lat=1,lon=2", "--at has lon, lat, but wells.csv has x, y"),
        ("knn wells.csv --at 1,2,3", "--at: queries have 3 columns"),
        ("knn wells.csv --at 1,b", "--at takes a point"),
        ("knn wells.csv --id name -o out.npz", "only into CSV"),
        ("knn wells.csv --query-id name", "needs a second file"),
        ("knn wells.csv -k 0", "k must be at least 1"),
        ("knn places.csv --at 0,-179", "write it as lat=LAT,lon=LON"),
        ("knn places.csv bare.txt", "bare.txt does not say which number is the longitude"),
        ("knn places.csv --squared", "does not go with --squared"),
        ("kmeans places.csv -k 1", "kmeans cannot work on the globe"),
        ("distances places.csv -o out.npy", "distances cannot work on the globe"),
        ("knn gap.csv", "gap.csv: line 3, column x"),
        ("knn - -", "only one input"),
    ],
)
def test_refusals_are_one_line(command, arguments, words):
    rows, said = command(arguments, status=2)
    assert (rows, said.count("\n")) == ([], 1)
    assert words in said


def test_gzip_on_standard_input():
    content = gzip.compress(FILES["wells.csv"].encode("utf-16"))
    arguments = [sys.executable, "-m", "nearmost", "knn", "-", "--at", "3,3"]
    run = subprocess.run(arguments, input=content, capture_output=True, check=True)
    assert run.stdout.splitlines()[1:] == [b"0,0,1,1.0"]
    assert run.stderr.splitlines() == [b"standard input: columns x, y (not name, depth); --columns chooses others"]


@pytest.mark.parametrize(
    ("name", "flags", "columns"),
    [
        ("us_airports.csv", "--id name", (1, 5, 6)),
        ("world_airports.csv", "--id name", (2, 7, 8)),
        ("openflights_airports.dat", "--id 1 --columns lat=6,lon=7", (1, 6, 7)),
    ],
)
def test_the_nearest_airport(command, data, name, flags, columns):
    """Against the haversine formula: in San Francisco, by the date line, and where meridians draw together."""
    places = [(37.6, -122.4), (52.0, 179.9), (80.0, -150.0)]
    with (data / "points" / name).open(encoding="utf-8", newline="") as file:
        table = list(csv.reader(file))[name.endswith(".csv") :]
    lat, lon = np.radians([[float(row[at]) for row in table] for at in columns[1:]])
    queries = " ".join(f"--at lat={north},lon={east}" for north, east in places)
    rows, _ = command(f"knn {shlex.quote(str(data / 'points' / name))} {flags} {queries}")
    for row, (north, east) in zip(rows[1:], np.radians(places), strict=True):
        haversines = np.sin((lat - north) / 2) ** 2 + np.cos(lat) * np.cos(north) * np.sin((lon - east) / 2) ** 2
        assert row[4] == table[haversines.argmin()][columns[0]]
        assert float(row[3]) == pytest.approx(2 * EARTH_RADIUS * np.arcsin(haversines.min() ** 0.5))
    assert "San Francisco Int" in rows[1][4]


@pytest.mark.parametrize("other", ["knn turned.csv bare.txt", "knn bare.txt turned.csv", "knn turned.csv --at 1,2"])
def test_reordered_columns_beside_unnamed_ones_are_warned_of(command, tmp_path, other):
    (tmp_path / "turned.csv").write_text("y,x\n0,-179\n")
    assert "warning: the columns of turned.csv are taken in the order x, y" in command(other)[1]
    assert "warning" not in command(other.replace("turned", "wells"))[1]


def test_two_dimensional_places_and_arrays_that_only_share_their_names(command):
    lon, lat = np.meshgrid([10, 11, 12], [50, 51])
    np.savez("swath.npz", lon=lon, lat=lat)
    assert command("knn swath.npz --at lat=51,lon=11")[0][1][2:] == ["4", "0.0"]
    np.savez("learning.npz", X=lon, y=[0, 1])
    assert "more than one number to a point; choose with --array" in command("knn learning.npz", 2)[1]


def test_an_invalid_row_names_the_cure_that_the_command_has(command):
    np.save("gap.npy", [[0, 0], [np.nan, 1]])
    for name in ("gap.npy", "gap.csv"):
        assert "; --invalid skip leaves" in command(f"knn {name}", 2)[1]
        assert "; mend or remove the row" in command(f"kmeans {name} -k 1", 2)[1]
