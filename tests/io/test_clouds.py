"""Sound points are read whatever the rest of a PLY, PCD or LAS file holds, and a header is checked before unpacking."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pytest

from nearmost.io import streams
from nearmost.io.points import read_inputs
from nearmost.io.table import Request
from tests.conftest import need
from tests.io import point_files as files
from tests.io.point_files import CLOUD

POINTS = np.array([[10, 2, -3], [4.5, 5, 6]], "<f4")
FIRST, SECOND = (row.tobytes() for row in POINTS)
XYZ = "property float x\nproperty float y\nproperty float z\n"


def _read(folder, name, content):
    (folder / name).write_bytes(content)
    return read_inputs([Request(folder / name)])[0]


def _ply(body, before="", among="", after="", end="\n"):
    form = "ascii" if isinstance(body, str) else "binary_little_endian"
    header = f"ply\nformat {form} 1.0\n{before}element vertex 2\n{among}{XYZ}{after}end_header{end}"
    return header.encode() + (body.encode() if isinstance(body, str) else body)


def _pcd(header, body):
    text = isinstance(body, str)
    return f"{header}\nDATA {'ascii' if text else 'binary'}\n".encode() + (body.encode() if text else body)


PLAIN = "10 2 -3\n4.5 5 6\n"
ODD = {
    "comments.ply": _ply(FIRST + SECOND, "comment São João\nMade by a scanner\n\ncomment end_header\n"),
    "crlf.ply": _ply(FIRST + SECOND, end=" \r\n"),
    "types.ply": _ply(bytes(9) + FIRST + bytes(9) + SECOND, among="property bool a\nproperty int64 a\n"),
    "lists.ply": _ply(b"\2ab" + FIRST + b"\0" + SECOND, among="property list uchar uchar views\n"),
    "faces_first.ply": _ply(b"\1abcd" + FIRST + SECOND, "element face 1\nproperty list uchar int corners\n"),
    "odd_faces.ply": _ply(FIRST + SECOND + b"\xff" * 3, after="element face 1\nproperty quad q\nproperty ?\n"),
    "values.ply": _ply("300.5 1.#QNAN 10 2 -3\n-1 ? 4.5 5 6\n", among="property uchar red\nproperty text n x\n"),
    "text_lists.ply": _ply("2 7 7 10 2 -3\n0 4.5 5 6\n", among="property list uchar int views\n"),
    "five.pcd": _pcd("# .PCD v.5\nCOLUMNS x y z\nPOINTS 2", PLAIN),
    "six.pcd": _pcd("VERSION .6\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nWIDTH 1\nHEIGHT 2", FIRST + SECOND),
    "shape.pcd": _pcd("FIELDS x y z\nWIDTH 0\nHEIGHT 0\nVIEWPOINT nan\nPOINTS 2", PLAIN).replace(b"\n", b"\r"),
    "colour.pcd": _pcd("FIELDS rgb x y z\nTYPE U F F F\nPOINTS 2", "4.2e-39 10 2 -3\n-1 4.5 5 6\n"),
    "padding.pcd": _pcd(
        "FIELDS _ _ x y z\nSIZE 3 1 4 4 4\nTYPE U U F F F\nCOUNT 1 0 1 1 1\nPOINTS 2", b"abc" + FIRST + b"abc" + SECOND
    ),
}


@pytest.mark.parametrize("name", ODD)
def test_odd_parts_that_are_not_used(tmp_path, name):
    points = _read(tmp_path, name, ODD[name])
    assert (points.values.dtype, points.values.tolist()) == (np.float32, POINTS.tolist())
    assert "warning" not in "".join(points.notes)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (_ply(PLAIN, after="element face 2\nproperty list uchar int corners\n"), "counts 4 rows"),
        (_ply(FIRST + SECOND, after="element face 2\nproperty list uchar int corners\n"), "cut short after"),
        (_ply(FIRST + SECOND * 2), "12 bytes after the vertices"),
    ],
    ids=["text faces", "binary faces", "more"],
)
def test_a_ply_whose_end_does_not_match_its_header(tmp_path, content, words):
    points = _read(tmp_path, "a.ply", content)
    assert points.values.tolist() == POINTS.tolist()
    assert words in points.notes[-1]
    with pytest.raises(ValueError, match="cut short"):
        _read(tmp_path, "a.ply", _ply(FIRST + SECOND[:-1]))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("fault", ["extra bytes", "record count", "record length", "names and date", "geo keys"])
def test_a_las_header_with_faults_that_do_not_touch_the_points(tmp_path, fault, compressed):
    laspy = need("laspy")
    cloud = laspy.read(io.BytesIO(files.las(CLOUD)))
    if fault in ("extra bytes", "geo keys"):
        owner, number = ("LASF_Spec", 4) if fault == "extra bytes" else ("LASF_Projection", 34735)
        cloud.add_extra_dim(laspy.ExtraBytesParams("gain", "u2"))
        cloud.vlrs.append(laspy.VLR(owner[::-1], number, "", b"\xff" * 195))
    content = io.BytesIO()
    cloud.write(content, do_compress=compressed)
    content = bytearray(content.getvalue().replace(b"cepS_FSAL", b"LASF_Spec"))
    content = content.replace(b"noitcejorP_FSAL", b"LASF_Projection")
    if fault == "record count":
        content[100] += 3
    elif fault == "record length" and not compressed:
        content[227:227] = struct.pack("<2x16sHH32x", b"\xff\xfe", 1, 9999)
        struct.pack_into("<II", content, 96, 227 + 54, 1)
    elif fault == "names and date":
        content[26:94] = b"\xff" * 64 + struct.pack("<HH", 0, 1)
    assert _read(tmp_path, "a.las", content).values.tolist() == CLOUD.tolist()


def test_laz_without_chunks(tmp_path):
    """It is the one chunk of a later file, with no table of chunks and no pointer to that."""
    content = files.las(CLOUD, compressed=True)
    start = int.from_bytes(content[96:100], "little")
    old = bytearray(content[:start] + content[start + 8 : int.from_bytes(content[start : start + 8], "little")])
    struct.pack_into("<H10xI", old, 227 + 54, 1, 0)
    assert _read(tmp_path, "a.laz", old).values.tolist() == CLOUD.tolist()


def _npy_header(rows):
    head = io.BytesIO()
    np.lib.format.write_array_header_1_0(head, {"descr": "<f4", "fortran_order": False, "shape": (rows, 3)})
    return head.getvalue()


HEADS = {
    "a.npy": lambda: _npy_header(10**12),
    "a.fbin": lambda: struct.pack("<II", 2**31, 99),
    "a.fvecs": lambda: struct.pack("<I", 3),
    "a.ply": lambda: _ply(b"").replace(b"vertex 2", b"vertex %d" % 10**12),
    "a.pcd": lambda: _pcd(f"FIELDS x y z\nPOINTS {10**12}", b""),
    "a.las": lambda: files.las(CLOUD)[:107] + b"\xff" * 4,
    **dict.fromkeys(["b.npy", "b.las", "b.ply", "b.pcd", "b.npz", "b.xlsx", "b.parquet", "b.h5"], lambda: b"other"),
}


@pytest.mark.parametrize("name", HEADS)
def test_a_false_header_is_refused_before_anything_is_unpacked(tmp_path, monkeypatch, name):
    monkeypatch.setattr(streams, "spool", lambda *_: pytest.fail("it was unpacked"))
    with pytest.raises(ValueError, match=r"promises|claims|not a readable"):
        _read(tmp_path, f"{name}.gz", gzip.compress(HEADS[name]() + bytes(1000)))


def test_no_more_is_unpacked_than_the_header_promises(tmp_path):
    endless = gzip.compress(_npy_header(2) + bytes(8 << 20))[:-8]  # its end is damaged, and is never reached
    assert "after its first array are not read" in _read(tmp_path, "a.npy.gz", endless).notes[-1]
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", _npy_header(10**12) + bytes(1000))
    with pytest.raises(ValueError, match="cut short"):
        _read(tmp_path, "a.npz", content.getvalue())


@pytest.mark.parametrize(
    ("name", "content", "cure"),
    [
        ("a.xlsx", b"PK\3\4 cut", "save it as CSV"),
        ("a.xls", b"\xd0\xcf\x11\xe0\xa1\xb1", "save it as .xlsx"),
        ("a.csv.xz", b"\xfd7zXZ\0\0", "xzcat"),
        ("a.csv.gz", gzip.compress(b"1,2\n" * 9)[:-5], "download"),
        ("a.parquet", b"PAR1 and no more", "download"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_ends_with_its_cure(tmp_path, name, content, cure):
    need("pyarrow" if name == "a.parquet" else "openpyxl")
    with pytest.raises(ValueError, match=f"; .*{cure}"):
        _read(tmp_path, name, content)
