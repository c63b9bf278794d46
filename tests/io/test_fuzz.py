"""Seeded properties of the parsers, and damage at random. NEARMOST_FUZZ_SCALE=100 makes it a run of minutes."""

import gzip
import os
import re
from unittest import mock

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from nearmost.io.points import read_inputs, read_points
from nearmost.io.table import Request
from nearmost.io.text import lines, numbers
from nearmost.io.text.body import Body
from tests.io import point_files as files

SCALE = int(os.environ.get("NEARMOST_FUZZ_SCALE", "1"))
FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(10**7), 10**7).map(lambda n: n / 100)
NAMES = (st.text("ab 1.,;\t\"#é'\n", max_size=6) | st.sampled_from([";1;", ";1111;"])).map(lambda text: f"n{text}m")


def seeded(examples):
    return settings(
        max_examples=examples * SCALE,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


def _outcome(path, content, **options):
    """The points and their ids, or the refusal. Any other exception fails the test."""
    path.write_bytes(content)
    try:
        [points] = read_inputs([Request(path, **options)])
    except ValueError as error:
        return str(error)
    assert points.values.ndim == 2
    return points.values.shape, points.values.tobytes(), points.ids


@seeded(80)
@given(rows=st.lists(st.tuples(NAMES, FLOATS, FLOATS), min_size=1, max_size=6), data=st.data())
def test_a_saved_table_reads_back(tmp_path, rows, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    delimiter, mark = one_of(",", ";", "\t", "|", " "), one_of(".", ",")
    has_header, has_names, quotes_all = one_of(True, False), one_of(True, False), one_of(False, True)
    order = one_of([0, 1, 2], [2, 0, 1], [2, 1, 0]) if has_header else one_of([0, 1, 2], [1, 2, 0])

    def line(cells):
        kept = [cells[at] for at in order if at or has_names]
        needs = [quotes_all or any(each in cell for each in (delimiter, '"', "\n", "\t")) for cell in kept]
        return delimiter.join('"{}"'.format(c.replace('"', '""')) if q else c for c, q in zip(kept, needs, strict=True))

    text = [one_of("", "Wells of the north field", "# made by hand, 2024", "% 1 2")]
    text += [line(one_of(("name", "x", "y"), ("Name", "X", "Y")))] * has_header
    for name, *point in rows:
        text += [line([name, *(repr(value).replace(".", mark) for value in point)]), *one_of([], [""], ["# note"])]
    content = ("\n".join(text) + one_of("\n", "")).replace("\n", one_of("\n", "\r\n", "\r"))
    content = one_of(bytes, gzip.compress)(content.encode(one_of("utf-8", "utf-8-sig", "utf-16")))
    with mock.patch.object(lines, "_BLOCK_CHARACTERS", one_of(1, 30, 4096)):
        # Among blanks, a name such as n;1;m can be told from three cells only by a header.
        stated = (
            " "
            if delimiter == " " and not has_header and re.search("[;,\t]", "".join(row[0] for row in rows))
            else None
        )
        found = _outcome(tmp_path / "a.csv", content, id=str(order.index(0)) if has_names else None, delimiter=stated)
    points = np.array([row[1:] for row in rows])
    if isinstance(found, str):
        assert "thousands" in found or (not has_header and ("counts upward" in found or "--header" in found))
    else:
        assert found == (points.shape, points.tobytes(), [row[0] for row in rows] if has_names else None)


@seeded(80)
@given(
    start=st.sampled_from(["n,x,y\na,1.5,2\n", "x;n;y\n1,5;a;2\n", "n x y\na 1 2\n", "x\ty\tn\n1\t2\ta\n"]),
    ids=st.sampled_from([None, "n"]),
    allows_missing=st.booleans(),
    seed=st.integers(0, 2**32),
)
def test_the_quick_and_the_careful_readings_agree(tmp_path, start, ids, allows_missing, seed):
    header, row = start.splitlines(keepends=True)
    random = np.random.default_rng(seed)
    pieces = [*'012.,;\t "#%-+e_\n\x0c\x1f\xa0\u0663\u2028', '""', "nan", "inf", "//", " # ", "0x", "1e400"]
    for _ in range(3):
        tail = list(row * 2)
        for _ in range(random.integers(1, 4)):
            tail.insert(random.integers(len(tail)), pieces[random.integers(len(pieces))])
        content = (header + row * 3 + "".join(tail)).encode()
        quick = _outcome(tmp_path / "a.csv", content, id=ids, allows_missing=allows_missing)
        with mock.patch.object(Body, "_read_quickly", return_value=None):
            assert _outcome(tmp_path / "a.csv", content, id=ids, allows_missing=allows_missing) == quick, content


@seeded(50)
@given(value=FLOATS, style=st.sampled_from(["{!r}", "{:+.17E}", "{:,.2f}"]))
def test_a_number_in_either_notation(value, style):
    text = style.format(value)
    expected = float(text.replace(",", ""))
    assert numbers.parse(text, ".") == numbers.parse(text.translate(str.maketrans(".,", ",.")), ",") == expected


@seeded(20)
@given(points=arrays("<f4", array_shapes(min_dims=2, max_dims=2)), cut=st.integers(1, 3))
def test_bare_rows_read_back_and_a_cut_is_seen(tmp_path, points, cut):
    raw = {"raw": ["float32", str(points.shape[1])]}
    for name, content in [
        ("a.fvecs", files.vecs(points)),
        ("a.fbin", files.counted(points)),
        ("a.f", points.tobytes()),
    ]:
        assert _outcome(tmp_path / name, content, **raw) == (points.shape, points.tobytes(), None)
        assert name in _outcome(tmp_path / name, content[:-cut], **raw)


@seeded(20)
@given(
    points=arrays("f8", st.tuples(st.integers(1, 9), st.just(3)), elements=FLOATS),
    name=st.sampled_from(["text.pcd", "binary.pcd", "packed.pcd", "text.ply"]),
)
def test_a_cloud_reads_back(tmp_path, points, name):
    (tmp_path / name).write_bytes(files.WRITERS[name](points))
    with mock.patch.object(lines, "_BLOCK_CHARACTERS", 40):
        assert read_points(tmp_path / name).tolist() == points.tolist()


SEEDS = files.WRITERS | {
    "a.fvecs": lambda points: files.vecs(points.astype("<f4")),
    "a.fbin": lambda points: files.counted(points.astype("<f4")),
    "a.xyz": lambda points: b"3\n# a scan\n1,5 2 3 9\n4 5,5 6 9\n7 0 1 9\n",
    "wide.csv": lambda points: "Title;;\n;0;1\n0;1,5;2\n1;3;4\n".encode("utf-16"),
}
INSERTS = [b"\xff" * 4, b"\0" * 4, b"\xff\xff\xff\x7f", b"99999999999", b"-", b"\n", b'"', b" ", b",", b"#"]


@pytest.mark.parametrize("name", SEEDS)
def test_damage_is_read_or_refused(tmp_path, name, random):
    whole = SEEDS[name](files.CLOUD)
    refusals = 0
    for _ in range(25 * SCALE):
        content = bytearray(whole)
        for _ in range(random.integers(1, 4)):
            at = random.integers(len(content) + 1)
            piece = random.choice(
                [random.bytes(1), b"", INSERTS[random.integers(len(INSERTS))], None], p=[0.4, 0.1, 0.45, 0.05]
            )
            end = len(content) if piece is None else at + (len(piece) or 5) * (random.random() < 0.8)
            content[at:end] = piece or b""
        found = _outcome(tmp_path / name, bytes(content))
        if isinstance(found, str):
            assert found.startswith(f"{tmp_path / name}: ")
            refusals += 1
    assert refusals
