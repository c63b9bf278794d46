"""Files read to the right values, or are refused for the true reason."""

import numpy as np
import pytest

from nearmost._atomic import replacing
from nearmost.io.points import read_points

ROWS = [[1, 2, 3], [4, 5, 6]]
PLY = "ply\nformat ascii 1.0\nelement vertex 2\n{}end_header\n1 2 3\n4 5 6\n".format(
    "".join(f"property float {axis}\n" for axis in "xyz")
)


def _vecs(rows, dtype):
    return b"".join(np.int32(len(row)).tobytes() + np.array(row, dtype).tobytes() for row in rows)


def _read(folder, name, content):
    path = folder / name
    if isinstance(content, np.ndarray):
        np.save(path, content)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_points(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.npy", np.array(ROWS, ">f4", order="F")),
        ("a.npy", np.array([(9, 3, 1, 2), (9, 6, 4, 5)], [("id", "i8"), ("Z", "f8"), ("X", "f4"), ("Y", "f4")])),
        ("a.fvecs", _vecs(ROWS, "f4")),
        ("A.BVECS", _vecs(ROWS, "u1")),
        ("a.ivecs", _vecs(ROWS, "i4")),
        ("a.ply", PLY),
        ("a.ply", PLY.replace("\n", "\r\n")),
        ("a.ply", "\ufeff" + PLY),
        ("a.ply", PLY.replace("\n", "  \n")),
        ("a.ply", PLY.replace("element", "element camera 1\nproperty float f\nelement").replace("1 2", "35\n1 2")),
        ("a.ply", PLY.replace(" x\n", " X\n").rstrip()),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_forms_of_one_table(tmp_path, name, content):
    assert _read(tmp_path, name, content).tolist() == ROWS


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.obj", "v 1 2 3", "unknown format"),
        ("a.npy", b"", "empty"),
        ("a.npy", b"1,2,3\n4,5,6\n", "not a readable .npy"),
        ("a.npy", np.array([{}]), "never loaded"),
        ("a.npy", np.zeros((2, 2, 2)), r"shape \(2, 2, 2\)"),
        ("a.npy", np.zeros(2, [("a", "f4"), ("b", "f4")]), "found a, b"),
        ("a.fvecs", _vecs(ROWS, "f4")[:-1], "cut short in row 1"),
        ("a.fvecs", _vecs([[1, 2], [3], [4, 5, 6]], "f4"), "row 1 claims 1 values"),
        ("a.fvecs", b"\xff\xff\xff\x7f" * 3, "claims 2147483647 values"),
        ("a.ply", PLY.replace("vertex 2", "vertex 99999999999"), "counts 99,999,999,999 rows"),
        ("a.ply", PLY.replace("vertex 2", "vertex 3"), "counts 3 rows, but the file holds 2"),
        ("a.ply", PLY.replace("vertex 2", "vertex 1"), "counts 1 rows, but the file holds 2"),
        ("a.ply", PLY.replace("4 5", "4,0 5"), "row 1"),
        ("a.ply", PLY.replace("vertex", "point"), "no vertex"),
        ("a.ply", b"\x89PNG\r\n", "not a readable PLY"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(tmp_path, name, content, words):
    with pytest.raises(ValueError, match=f"{name}: .*{words}"):
        _read(tmp_path, name, content)


def test_a_field_that_only_resembles_z(tmp_path):
    assert _read(tmp_path, "a.npy", np.array([(1, 2, 3)], [(name, "f4") for name in ("x", "y", "z_m")])).shape == (1, 2)


def test_a_cut_npy(tmp_path):
    _read(tmp_path, "a.npy", np.zeros((100, 3)))
    with pytest.raises(ValueError, match="cut short"):
        _read(tmp_path, "b.npy", (tmp_path / "a.npy").read_bytes()[:-8])


@pytest.mark.parametrize(
    ("pattern", "shape", "low", "high"),
    [
        ("*/bun_zipper_res4*", (453, 3), -0.093, 0.182),
        ("formats/crlf_metadata.ply", (4, 3), -4, 4),
        ("formats/cube_blender_uv.ply", (24, 3), -0.5, 0.5),
        ("formats/fuze.ply", (502, 3), -0.037, 0.219),
        ("formats/pdal_simple_binary.ply", (3, 3), -1, 1),
        ("formats/points_ascii_with_lists.ply", (5, 3), -0.065, 0.043),
        ("sift/siftsmall_query.fvecs", (100, 128), 0, 169),
    ],
)
def test_public_samples(data, pattern, shape, low, high):
    paths = list(data.glob(pattern))
    assert paths
    for points in map(read_points, paths):
        assert points.shape == shape
        assert (points.min(), points.max()) == pytest.approx((low, high), abs=1e-3)


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "kept.csv"
    path.write_text("old")
    path.chmod(0o640)
    mode = path.stat().st_mode

    def write(error):
        with replacing(path) as draft:
            draft.write_text("new")
            if error:
                raise error

    with pytest.raises(KeyboardInterrupt):
        write(KeyboardInterrupt)
    assert ([*tmp_path.iterdir()], path.read_text()) == ([path], "old")
    write(None)
    assert (path.read_text(), path.stat().st_mode) == ("new", mode)
