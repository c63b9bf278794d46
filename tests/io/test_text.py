"""A table of text reads the same however it was saved, or is refused with its line and the cause."""

import tracemalloc

import numpy as np
import pytest

from nearmost.io.points import read_inputs, read_points
from nearmost.io.table import Request

ROWS = [[1.5, -2], [30, 4.25], [5, 6]]
PLAIN = "1.5,-2\n30,4.25\n5,6\n"


def _read(folder, content, name="a.csv", **options):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_inputs([Request(folder / name, **options)])[0]


@pytest.mark.parametrize(
    "content",
    [
        PLAIN,
        PLAIN.rstrip().replace("\n", "\r"),
        PLAIN.replace("\n", ",\r\n"),
        PLAIN.replace(",", " , ") + "\x1a",
        PLAIN.replace(",", "|"),
        PLAIN.replace(",", "\t\t", 1).replace(",", " \t"),
        PLAIN.replace("-", "\u2212"),
        PLAIN.replace("-2", "-2  # checked"),
        ("\ufeffX\tY\n" + PLAIN.replace(",", "\t")).encode("utf-16-be"),
        "Survey of 3 May, 2024\n\nx,y\nm,m\n" + PLAIN,
        "length,width\nmm,-\n" + PLAIN,
        "Survey,\n,\n" + PLAIN + ",\n",
        "Survey 2024\nx y\n" + PLAIN.replace(",", " "),
        "sep=;\nx;y\n1,5;-2\n30;4,25\n5;6\n",
        '"1,5",-2\n30,"4,25"\n5,6\n',
        "A 1,5 -2\nB 30 4,25\nC 5 6\n",
        "# y x\n-2 1.5\n4.25 30\n# 7 8\n6 5\n",
        "//Y,X\n-2,1.5\n4.25,30\n6,5\n",
        "Y (m) X (m)\n-2 1.5\n4.25 30\n6 5\n",
        "stop_id,stop_lat,stop_lon\n1,-2,1.5\n2,4.25,30\n3,6,5\n",
        ",0,1\n0,1.5,-2\n1,30,4.25\n2,5,6\n",
        '"x" "y"\n"a" 1.5 -2\n"b" 30 4.25\n"c d" 5 6\n',
        'name,x,y\n"two\n1,2,3\nlines",1.5,-2\n5" pipe,30,4.25\n"a ""b""" ,5,6\n',
        "ID,a,b,Red,Green,Blue\n7,1.5,-2,1,2,3\n3,30,4.25,1,2,3\n9,5,6,1,2,3\n",
        "3\n1.5 -2\n30 4.25\n5 6\n",
        "name,x,y\nZürich,1.5,-2\nb,30,4.25\nc,5,6\n".encode("cp1252"),
    ],
)
def test_forms_of_one_table(tmp_path, content):
    assert _read(tmp_path, content).values.tolist() == ROWS


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x;y\n1.234,5;2,5\n", {}, [[1234.5, 2.5]]),
        ('x,y\n"1,234.5",2\n', {}, [[1234.5, 2]]),
        ("1,234;5,678\n", {}, [[1.234, 5.678]]),
        ("1.234;5.678\n", {"decimal": ","}, [[1234, 5678]]),
        ("1.234;5.678\n", {"decimal": "."}, [[1.234, 5.678]]),
        ("1,5\n2,5\n", {"decimal": ","}, [[1.5], [2.5]]),
        ("0,1\n2.5,3.5\n", {"header": True}, [[2.5, 3.5]]),
        ("0,1\n2.5,3.5\n", {"header": False}, [[0, 1], [2.5, 3.5]]),
        ("7 8\n1 2\n", {"skip_lines": 1}, [[1, 2]]),
        ("x,y\n1,2\n".encode("utf-16-le"), {"encoding": "utf-16-le"}, [[1, 2]]),
        ("x,y\nNA,1\n2,\n#N/A,3\n4,5\n", {"allows_missing": True}, [[np.nan, 1], [2, np.nan], [np.nan, 3], [4, 5]]),
        ("nan,nan\n1,2\n", {"allows_missing": True}, [[np.nan, np.nan], [1, 2]]),
        ("a,b,c\n1,2,3\n", {"columns": "C,0"}, [[3, 1]]),
        ("lat,lon\n1,2\n", {"columns": "lat,lon"}, [[2, 1]]),
    ],
)
def test_what_the_user_says_holds(tmp_path, content, options, expected):
    np.testing.assert_array_equal(_read(tmp_path, content, **options).values, expected)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("x,y\n", "no rows of numbers"),
        (PLAIN + "7\n", "line 4 has 1 cells"),
        ("1.5\n" + PLAIN, "line 1 has 1 cells"),
        ("1,2,3\n" + PLAIN, "line 1 has 3 cells"),
        ("1.x,2\n" + PLAIN, "line 1, column 0: '1.x' is not a number"),
        ("7\n" + PLAIN, "line 1 is neither"),
        ("x,y\n" + PLAIN + "x,y\n", "line 5, column x: 'x' is not a number"),
        ("x,y\n" + PLAIN + "1,\n", "line 5, column y: the cell is empty"),
        ("x,y\n" + PLAIN + "1e999,2\n", "line 5, column x: '1e999' is not a finite"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "line 1 has 2 names, but the rows have 4"),
        ("x;y\n1,5;2\n3.5;4\n", "line 3, column x: .* decimal comma"),
        ("1.234;5.678\n", "fraction or thousands"),
        ("1,234\t5,678\n", "fraction or thousands"),
        ("0,1\n2.5,3.5\n", "a point or a header"),
        ('n,x,y\na,1,2\n"b,3,4\nc,5,6\n', "line 3: a quote is not closed"),
        ("n,x,y\na,1,2\n#2,3,4\n", "line 3 could be a comment or a row"),
        ("n,x,y\na,1,2\nb,3,5\nTotal,4,7\n", "line 4 is the total"),
        ("n,x,y\na,one,two\nb,3,5\nc,4,7\n", "line 2, column x"),
        ("n,m,x,y\na,b,,\nb,c,3,5\n", "line 2, column x"),
        ("x\n1,5\n2,5\n", "one column or two"),
        ("city,2019,2020\na,1.5,2.5\n", "a point or a header"),
        ("1 100\t2\n3 200\t4\n", "'1 100' is not a number with a decimal point"),
        ("[1, 2, 3]\n[4, 5, 6]\n", "mixes text and numbers"),
        ("Latitude (°N),Longitude (°W)\n1,2\n", "in degrees"),
        ("x,X,y\n1,2,3\n", "could be any of x, X, y"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", "could be any of"),
        ("lat (rad),lon (rad)\n1,2\n", "in degrees"),
        ("a,b\n1 m,2\n3 m,4\n", "mixes text and numbers"),
        ("1,0.5,0.25\n2,0.1,0.7\n3,0.9,0.2\n", "column 0 counts upward"),
        ("0.5 0.2 0.1 255 0 7\n0.1 0.9 0.3 12 40 7\n", "look like a colour"),
        ("9,Goroka,-6.08,145.39\n4,Madang,-5.2,145.78\n", "numbers in columns 0, 2, 3"),
    ],
)
def test_refusals(tmp_path, content, words):
    with pytest.raises(ValueError, match=f"a.csv: .*{words}"):
        _read(tmp_path, content)


def test_what_was_passed_over_is_reported(tmp_path):
    points = _read(tmp_path, "Wells\nId;Y;X;depth\n007;1,5;2;9\n;;;\n", id="id")
    assert (points.values.tolist(), points.ids) == ([[2, 1.5]], ["007"])
    assert "; ".join(points.notes) == (
        "columns X, Y (not Id, depth); line 1 is passed over; decimal commas; "
        "rows of empty cells, which are not counted: 1"
    )


def test_a_label_among_fractions_is_remarked_on(tmp_path, random):
    content = "".join(f"{x},{y},{random.integers(3)}\n" for x, y in random.random((20, 2)))
    assert "whole numbers, as ids and labels are, in column 2" in _read(tmp_path, content).notes[-1]


def test_a_long_file_takes_little_more_memory_than_its_points(tmp_path):
    row, count = f"{'well' * 50},0.5,0.25\n", 100_000
    (tmp_path / "a.csv").write_text("name,x,y\n" + row * count)
    tracemalloc.start()
    try:
        assert read_points(tmp_path / "a.csv").shape == (count, 2)
        assert tracemalloc.get_traced_memory()[1] < len(row) * count / 3
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match="line 10003, column y"):
        _read(tmp_path, "name,x,y\n" + row * 10_000 + "\nlast,1,one\n")


def test_a_zero_with_a_decimal_comma_does_not_hide_an_id(tmp_path):
    content = "".join(f"{row % 5},0;{row};0,5\n" for row in range(1, 13))
    with pytest.raises(ValueError, match="column 1 counts upward"):
        _read(tmp_path, content)
