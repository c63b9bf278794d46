"""A table of text reads the same however it was saved, or is refused with its line and the cause."""

import re
import tracemalloc

import numpy as np
import pytest

from nearmost.io.points import read_inputs, read_points
from nearmost.io.table import Request
from tests.io.point_files import xlsx

ROWS = [[1.5, -2], [30, 4.25], [5, 6]]
PLAIN = "1.5,-2\n30,4.25\n5,6\n"
WHOLE = "".join(f"{row * 7 % 91};{row * 13 % 83}\n" for row in range(400))  # more than decide the layout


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
        '"length\nin mm",width\n' + PLAIN,
        "name,x,y\n-,-,-\na,1.5,-2\nb,30,4.25\nc,5,6\n",
        "name,x,y\n,mean,sd\na,1.5,-2\nb,30,4.25\nc,5,6\n",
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
        ("name,x,y\nA,-,-\nB,1,2\n", {"allows_missing": True}, [[np.nan, np.nan], [1, 2]]),
        ("a;1;b 0.5 0.25\n", {"delimiter": " "}, [[0.5, 0.25]]),
        ("name x y\na;1;b 0.5 0.25\n", {}, [[0.5, 0.25]]),
        ("A,,\nB,1,2\n", {"allows_missing": True}, [[np.nan, np.nan], [1, 2]]),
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
        (PLAIN + "7\n", "line 4 has 1 cell,"),
        ("1.5\n" + PLAIN, "line 1 has 1 cell,"),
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
        ("name,a,b\nA,TBD,unknown\nB,1,2\nC,3,5\n", "line 2, column a: 'TBD' is not a number"),
        ("a,b\nTBD,TBD\n1,2\n3,5\n", "line 2, column a: 'TBD' is not a number"),
        ("A,,\nB,1,2\nC,3,5\n", "line 1, column 1: the cell is empty.*--skip-lines"),
        ("#ff0000,255,0\n#00ff00,0,255\n", "no rows of numbers.*--comments no"),
        pytest.param("x;y\n" + WHOLE + "1.500;2\n", "1.500 could be a fraction or thousands", id="late thousands"),
        pytest.param("x;y\n" + WHOLE + "1,5;2\n1.5;2\n", "line 403, column x: .* decimal comma", id="late marks"),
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


@pytest.mark.parametrize("above", [0, 400])
@pytest.mark.parametrize(
    ("lines", "count", "words", "flag", "counts"),
    [
        ("% Arabica,3,4", 0, "passed over as a comment", "comments", {True: 0, False: 1}),
        ("#7,3,4", 1, "taken for a row", "comments", {True: 0, False: 1}),
        ("//,3,4", 1, "taken for a row", "comments", {True: 0, False: 1}),
        ('#7 "a",3,4', 1, "taken for a row", "comments", {True: 0, False: 1}),
        ("b,3,4 # or 5", 1, "cut at the #", "comments", {True: 1}),
        (",,", 0, "empty, and given no index", "empty_rows", {"skip": 0, "keep": 1}),
        ('"b,3,4\nc",5,6', 1, "joined with the lines below", "quotes", {True: 1, False: 2}),
    ],
)
def test_a_doubtful_line_is_named_wherever_it_lies(tmp_path, above, lines, count, words, flag, counts):
    content = "name,x,y\n" + "a,0.5,1\n" * (above + 1) + lines + "\nz,0.5,1\n" * 3
    points = _read(tmp_path, content)
    assert len(points.values) == above + 4 + count
    assert points.notes[-1].startswith(f"warning: line {above + 3}: {words}")
    assert f"--{flag.replace('_', '-')} " in points.notes[-1]
    for answer, count in counts.items():
        points = _read(tmp_path, content, allows_missing=True, **{flag: answer})
        assert (len(points.values), points.notes) == (above + 4 + count, ["columns x, y (not name)"])


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Wells\nx,y\nm,m\n1,2\n3,4\n", "lines 1, 3: passed over, as a title or units; --skip-lines"),
        ("A,TBD,TBD\nB,1,2\nC,3,5\n", "line 1: taken for names, not a row; --header"),
        ("1,2\n#3,4\n5,7\n", "line 2: passed over as a comment; --comments"),
        ("a;1;b 0.5 0.25\n", "cells are parted at ';', though blanks part numbers too; --delimiter"),
        ("1.5\n\n2.5\n", "line 2: empty, and given no index; --empty-rows"),
        ("1,234;5,678\n", "1,234 is taken for a fraction, not thousands; --decimal"),
        ("a,b,target\n1.5,2.5,7\n", "the numbers in column target are left out; --columns"),
        ("a;b;c\n" + WHOLE.replace("\n", ";\n") + "1;2;3\n", "column c is left out, but holds numbers.*--columns"),
        ("lat_deg,lat_min,lon_deg,lon_min\n48,1,2,1\n", "column lat_min, lon_min seems to hold minutes"),
        ("lat,min,lon,min\n48,1,2,1\n", "column min, min seems to hold minutes"),
        ("lat,a,lon,b\n33.9,S,151.2,E\n", "column a, b seems to hold .* a hemisphere"),
    ],
    ids=lambda value: value[:20],
)
def test_what_could_be_data_is_warned_of(tmp_path, content, words):
    assert re.search(f"warning: {words}", "\n".join(_read(tmp_path, content).notes))


@pytest.mark.parametrize(
    ("content", "words", "decided"),
    [
        ("647,9\n12,5\n3,25\n", "647,9 is taken for two numbers.*--decimal", {"decimal": "."}),
        ("1,230\n17,000\n", "1,230 is taken for two numbers", {"delimiter": ","}),
        ("2 2\n1.5 2.5\n3.5 4.5\n", "could count the rows and columns.*--header", {"header": False}),
        ("a,b\n1.5,3 kg\n3.5,5 kg\n", "column b is left out as text, such as '3 kg'", {"columns": "a"}),
        ("a,b\n1.5,<0.1\n3.5,1/2\n", "column b is left out as text", {"id": "b"}),
        ("1.5 2.5-3.5\n2.5 2.5-3.5\n", "column 1 is left out as text", {"columns": "0"}),
        ("1.5,np.float64(3.0)\n", "column 1 is left out as text", {"columns": "0"}),
        ("n;1;m 1.5 2.5\nk;2;m 3.5 4.5\n", "blanks part numbers too.*--delimiter", {"delimiter": " "}),
        ("n;111;m 1 2\nk;222;m 7 4\n", "blanks part numbers too", {"delimiter": " "}),
        ("x (km),y (m)\n1,2\n", "in km and m, and distances mix them", {"columns": "0"}),
    ],
)
def test_a_flag_ends_a_doubt(tmp_path, content, words, decided):
    assert re.search(f"warning: .*{words}", "\n".join(_read(tmp_path, content).notes))
    assert "warning" not in "".join(_read(tmp_path, content, **decided).notes)


def test_one_column_with_decimal_commas(tmp_path):
    assert _read(tmp_path, "647,9\n12,5\n", decimal=",").values.tolist() == [[647.9], [12.5]]


@pytest.mark.parametrize(
    "content",
    [
        "15,20\n3,7\n",
        "a,b,c\n1.5,2020-01-02,12:30\n",
        "# Wells of 2024\nx,y\n1,2\n\n# end\n",
        "lat,lon,temp_min\n1,2,3\n",
        "1 2,5\n",
    ],
)
def test_what_is_beyond_doubt_is_not(tmp_path, content):
    assert "warning" not in "".join(_read(tmp_path, content).notes)


def test_a_decimal_mark_may_first_appear_late(tmp_path):
    for last in ("1.5;2", "1,5;2"):
        assert _read(tmp_path, WHOLE + last).values[-1].tolist() == [1.5, 2]


WORDS = ['"', "#", "the", "2010", "%d", "total", "a\u00a0b", "of"]


@pytest.mark.parametrize(
    ("name", "width", "has_counts"), [("a.vec", 2, True), ("a.txt", 2, False), ("a.txt", 25, False)]
)
def test_word_vectors(tmp_path, random, name, width, has_counts):
    words = [*WORDS * 8, ". . ."][width > 2 :]
    vectors = random.normal(size=(len(words), width))
    rows = "".join(f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, vectors.tolist(), strict=True))
    points = _read(tmp_path, f"{len(words)} {width}\n" * has_counts + rows, name, id="0")
    assert (points.values.tolist(), points.ids, points.notes[1:]) == (vectors.tolist(), words, ["word vectors"])


def test_faulty_word_vectors(tmp_path):
    assert "counts 3 words, but it holds 2" in _read(tmp_path, "3 2\n7 1 2\n9 3 4\n").notes[-1]
    for last in ("b 3", "b 3 4 5", "b 3 nan", "b"):
        with pytest.raises(ValueError, match="line 3 is not a word and 2 finite numbers"):
            _read(tmp_path, f"2 2\na 1 2\n{last}\n")


def test_a_workbook(tmp_path):
    wells = [["Wells"], ["name", "y", "x"], ["007", 0.1, 1.234], ['a, "b"', 2, 3]]
    content = xlsx(cover=[["Made in", 2024]], wells=wells, probes=[["x", "y"], [5, 6], [7, "=1+1"]])
    points = _read(tmp_path, content, "a.xlsx", id="name")
    assert (points.values.tolist(), points.ids) == ([[1.234, 0.1], [3, 2]], ["007", 'a, "b"'])
    assert "warning: only one sheet is read, and not cover, probes; --array chooses it" in points.notes
    assert "line 1" not in "".join(_read(tmp_path, content, "no_ending", skip_lines=1).notes)
    with pytest.raises(ValueError, match="line 3, column y: the cell is empty"):  # a formula that was never worked out
        _read(tmp_path, content, "a.xlsx", array="probes")
    with pytest.raises(ValueError, match="no sheet b; choose from cover, wells, probes"):
        _read(tmp_path, content, "a.xlsx", array="b")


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
