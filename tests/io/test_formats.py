"""Every format gives the same cloud, and a header's false claim is refused before it is allocated."""

import gzip
import struct
import sys
import tracemalloc

import numpy as np
import pytest

from nearmost.io.points import read_inputs, read_points
from nearmost.io.table import Request
from tests.conftest import need
from tests.io import point_files as files
from tests.io.point_files import CLOUD, WRITERS

MANY = 200_000_000


def _write(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


@pytest.mark.parametrize("name", WRITERS)
def test_survey_coordinates_survive(tmp_path, name):
    content = WRITERS[name](CLOUD)
    for path in (_write(tmp_path, name.upper(), content), _write(tmp_path, "no_ending", gzip.compress(content))):
        if not (name.endswith(".gz") and path.name == "no_ending"):
            points = read_points(path)
            assert (points.dtype.itemsize, points.tolist()) == (8, CLOUD.tolist())


@pytest.mark.parametrize("name", [name for name in WRITERS if name not in ("a.csv", "binary.ply")])
def test_a_cut_file_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match=name):
        read_points(_write(tmp_path, name, WRITERS[name](CLOUD)[:-12]))


def _patched(content, position, code, value):
    patched = bytearray(content)
    struct.pack_into(code, patched, position, value)
    return bytes(patched)


def _boastful_npy():
    return files.npy(CLOUD).replace(b"(3, 3), }" + b" " * 8, b"(%d, 3), }" % MANY)


def _boastful_zip():
    content = files.npz(cloud=CLOUD)
    return _patched(content, content.index(b"PK\1\2") + 24, "<I", MANY)


def _boastful_parquet():
    """Thrift writes a count n as the varint of 2n."""
    content = files.parquet({"x": np.arange(77.0), "y": np.arange(77.0)})
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    footer = content[start:-8].replace(b"\x16\x9a\x01", b"\x16\x80\x88\xde\xbe\x01")
    return content[:start] + footer + struct.pack("<I", len(footer)) + b"PAR1"


def _boastful_pcd(encoding):
    return files.pcd(CLOUD, encoding).replace(b"WIDTH 3", b"WIDTH %d" % MANY).replace(b"NTS 3", b"NTS %d" % MANY)


CLAIMS = {
    "a.npy": _boastful_npy,
    "a.npy.gz": lambda: gzip.compress(_boastful_npy()),
    "a.npz": _boastful_zip,
    "a.fbin": lambda: struct.pack("<II", MANY, 3) + bytes(24),
    "whole.h5": lambda: files.hdf5(lambda file: file.create_dataset("a", (MANY, 3), "f4")),
    "chunks.h5": lambda: files.hdf5(lambda file: file.create_dataset("a", (MANY, 3), "f4", chunks=(9999, 3))),
    "a.parquet": _boastful_parquet,
    "a.las": lambda: _patched(files.las(CLOUD), 107, "<I", MANY),
    "fewer.las": lambda: _patched(files.las(CLOUD), 107, "<I", 2),
    "records.las": lambda: _patched(files.las(CLOUD), 100, "<I", MANY),
    "a.laz": lambda: _patched(files.las(CLOUD, compressed=True), 107, "<I", MANY),
    "a.ply": lambda: files.ply(CLOUD).replace(b"vertex 3", b"vertex %d" % MANY),
    "text.pcd": lambda: _boastful_pcd("ascii"),
    "binary.pcd": lambda: _boastful_pcd("binary"),
    "packed.pcd": lambda: _boastful_pcd("binary_compressed"),
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_false_claim_allocates_nothing(tmp_path, name):
    path = _write(tmp_path, name, CLAIMS[name]())
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"promises|counts"):
            read_points(path)
        assert tracemalloc.get_traced_memory()[1] < MANY // 10
    finally:
        tracemalloc.stop()


def test_the_two_sets_of_ann_benchmarks(tmp_path):
    def fill(file):
        file.update(train=CLOUD, test=CLOUD[:1], neighbors=[[0]])
        file.attrs["distance"] = "angular"

    path = _write(tmp_path, "glove.hdf5", files.hdf5(fill))
    points, queries = read_inputs([Request(path), Request(path, is_queries=True)])
    assert (points.values.tolist(), queries.values.tolist()) == (CLOUD.tolist(), CLOUD[:1].tolist())
    assert "angular" in points.notes[-1]
    assert read_points(path, array="neighbors").tolist() == [[0]]


def test_parquet_nulls_decimals_and_ids(tmp_path, monkeypatch):
    monkeypatch.setattr("nearmost.io.parquet._BATCH_ROWS", 2)
    tenths = need("pyarrow").array(["0.1", "1.1", "2.3"]).cast(need("pyarrow").decimal128(9, 1))
    content = files.parquet({"id": [5, 3, 9], "a": [1, 2, None], "b": tenths}, row_group_size=2)
    [points] = read_inputs([Request(_write(tmp_path, "a.parquet", content), id="id")])
    np.testing.assert_array_equal(points.values, [[1, 0.1], [2, 1.1], [np.nan, 2.3]])
    assert (points.ids, points.notes) == ([5, 3, 9], ["columns a, b (not id)"])
    np.testing.assert_array_equal(read_points(tmp_path / "a.parquet", columns="a"), [[1], [2], [np.nan]])


@pytest.mark.parametrize(
    ("name", "write", "options", "words"),
    [
        ("a.npz", lambda: files.npz(a=CLOUD, b=CLOUD), {}, "several arrays; choose from a, b with --array"),
        ("a.npz", lambda: files.npz(a=np.array([{}])), {}, "never loaded"),
        ("a.npz", lambda: files.npz(x=[1, 2], y=[1]), {}, "differ in length"),
        ("a.parquet", lambda: files.parquet({"v": [[1.0, 2.0], [3.0]]}), {}, "row 1 has 1 values"),
        ("a.parquet", lambda: files.parquet({"x": ["1"], "y": [2]}), {}, "x holds string"),
        ("a.bin", lambda: bytes(24), {}, "--raw TYPE WIDTH"),
        ("a.dat", lambda: bytes(24), {}, "not text; give --raw"),
        ("a.bin", lambda: bytes(24), {"raw": ["float32", "4"]}, "not a whole number of rows"),
        ("a.bin", lambda: bytes(24), {"raw": ["float", "3"]}, "a type with its size"),
        ("a.fbin", lambda: struct.pack("<II", 0, 2**21), {}, "from 1 to 1,048,576 values"),
    ],
)
def test_refusals(tmp_path, name, write, options, words):
    with pytest.raises(ValueError, match=f"{name}: .*{words}"):
        read_points(_write(tmp_path, name, write()), **options)


@pytest.mark.parametrize(
    ("name", "module"),
    [("a.h5", "h5py"), ("a.las", "laspy"), ("a.laz", "lazrs"), ("a.xlsx", "openpyxl"), ("packed.pcd", "lzf")],
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, module):
    path = _write(tmp_path, name, WRITERS[name](CLOUD))
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install .*{module}"):
        read_points(path)


AUTZEN = [(493995, 494994), (4877430, 4878817), (124, 179)]
PUBLIC = [
    ("clustering/a1.txt", {}, (3000, 2), [(0, 65535)], 0),
    ("clustering/s3-gt.txt", {}, (15, 2), [(192400, 792663)], 0),
    ("clustering/unbalance.txt", {}, (6500, 2), [(139779, 575805)], 0),
    ("clustering/birch1-gt.txt", {}, (100, 2), [(80824, 911049)], 0),
    ("clustering/birch1.data.gz", {}, (100000, 2), [(0, 1000000)], 0),
    ("embeddings/bge_m3_sentences_1024.f32", {"raw": ["float32", "1024"]}, (500, 1024), [(-0.133, 0.769)], 1e-3),
    ("embeddings/toponymy_object_vectors.npy", {}, (125, 384), [(-0.224, 0.209)], 1e-3),
    ("formats/autzen-utm.pcd", {}, (1065, 3), AUTZEN, 1),
    ("formats/bun0.pcd", {}, (397, 3), [(-0.094, 0.185)], 1e-3),
    ("formats/colored_cloud.pcd", {}, (1000, 3), [(-0.887, 1.532)], 1e-3),
    ("formats/milk.pcd", {}, (13704, 3), [(-0.264, 0.891)], 1e-3),
    ("formats/pdal_crlf_test.txt", {}, (10, 3), [(289814, 289819), (4320979, 4320981)], 1),
    ("formats/pdal_text_extradim.ply", {}, (1, 3), [(-13.1, 0.006)], 0.05),
    ("formats/points_agisoft.xyz", {}, (100, 3), [(665171, 665188), (5648340, 5648382)], 1),
    ("formats/points_cloudcompare.xyz", {}, (101, 3), [(665171, 665188), (5648298, 5648382)], 1),
    ("formats/scipy_breitwigner_ROOT.npy", {}, (1203, 4), [(0, 96292)], 1),
    ("formats/scipy_stable_loc_scale.npy", {"columns": "0-8"}, (126, 9), [(-4.8e11, 9.3e12)], 5e10),
    ("points/openflights_airports.dat", {"columns": "lat=6,lon=7"}, (7698, 2), [(-179.88, 179.95), (-90, 89.5)], 0.05),
    ("points/us_airports.csv", {}, (3376, 2), [(-176.6, 145.8), (-14.3, 71.3)], 0.05),
    ("points/world_airports.csv", {}, (28291, 2), [(-179.88, 179.95), (-90, 82.5)], 0.05),
    ("scans/autzen-utm.las", {}, (1065, 3), AUTZEN, 1),
    ("scans/autzen_trim.laz", {}, (110000, 3), [(636002, 637179), (848935, 849498), (406, 521)], 1),
    ("scans/bun045.ply", {}, (40097, 3), [(-0.063, 0.188)], 1e-3),
    ("scans/kitti_000008.bin", {"raw": ["f4", "4"], "columns": "0-2"}, (17238, 3), [(2.9, 76.8), (-26.4, 10.3)], 0.1),
    ("scans/lidar_source.ply", {}, (69792, 3), [(-52.0, 18.5)], 0.05),
    ("scans/test1_4.las", {}, (1000, 3), [(1694038, 1694540), (1816493, 1816498), (5593, 5599)], 1),
    ("scans/utm42_hexbin-crop.las", {}, (38367, 3), [(393776, 394069), (3689072, 3689273), (3108, 3209)], 1),
    ("scans/warsaw_small.las", {}, (3000, 3), [(639913, 639947), (485143, 485176), (85, 105)], 1),
    ("sift/siftsmall_base.bvecs", {}, (10000, 128), [(0, 180)], 0),
    ("sift/siftsmall_groundtruth.ivecs", {}, (100, 100), [(0, 9999)], 0),
    ("sift/siftsmall_learn_256pts.fbin", {}, (256, 128), [(0, 143)], 0),
]


@pytest.mark.parametrize(("name", "options", "shape", "ranges", "slack"), PUBLIC, ids=[each[0] for each in PUBLIC])
def test_public_samples(data, name, options, shape, ranges, slack):
    """One range is for all of the values; several are for the first columns."""
    try:
        points = read_points(data / name, **options)
    except ImportError as error:
        pytest.skip(str(error))
    assert points.shape == shape
    for values, expected in zip([points] if len(ranges) == 1 else points.T, ranges, strict=False):
        assert (values.min(), values.max()) == pytest.approx(expected, abs=slack)
