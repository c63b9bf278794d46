"""What a file says of its own columns, and of their coordinate system, is obeyed or reported."""

import csv
import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest

from nearmost.cli import main
from nearmost.geo import EARTH_RADIUS
from nearmost.io.points import read_points
from tests.conftest import need

LON, LAT, HEIGHT = np.array([[-83.5, -83.50001, -83.51], [39, 39, 39], [50, 51.2, 50]])
DEGREE = EARTH_RADIUS * np.pi / 180


@pytest.fixture
def knn(tmp_path, monkeypatch, capsys):
    """The indices, the distances and the messages."""
    monkeypatch.chdir(tmp_path)

    def run(arguments, status=0, command="knn"):
        assert main([command, *arguments.split(), "--device", "cpu"]) == status
        printed = capsys.readouterr()
        rows = list(csv.DictReader(io.StringIO(printed.out))) if command == "knn" else []
        return [int(row["index"]) for row in rows], [float(row["distance"]) for row in rows], printed.err

    return run


def _projected(crs):
    return need("pyproj").Transformer.from_crs(4326, crs, always_xy=True).transform(LON, LAT)


def _las(name, crs, *, z=HEIGHT, version="1.4", stated=None, late=False):
    laspy, crs = need("laspy"), need("pyproj").CRS(crs)
    header = laspy.LasHeader(point_format=6 if version == "1.4" else 1, version=version)
    x, y = _projected(crs.to_2d())
    header.scales, header.offsets = [1e-9 if crs.is_geographic else 1e-4] * 2 + [1e-4], [x[0], y[0], 0]
    header.add_crs(need("pyproj").CRS(stated or crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = x, y, z
    if late:
        cloud.evlrs = laspy.vlrs.vlrlist.VLRList([header.vlrs.pop()])
    cloud.write(name)


@pytest.mark.parametrize(
    "second",
    [
        {"crs": 32617},
        {"crs": 32617, "version": "1.2"},
        {"crs": 32617, "late": True},
        {"crs": 4326},
        {"crs": 4326, "version": "1.2"},
        {"crs": "+proj=utm +zone=16 +datum=WGS84 +units=ft", "z": HEIGHT / 0.3048},
    ],
    ids=str,
)
def test_one_place_in_two_systems(knn, second):
    _las("a.las", 32616)
    _las("b.las", **second)
    for arguments in ("a.las b.las", "b.las a.las", "b.las a.las --columns x,y"):
        indices, distances, said = knn(arguments)
        assert (indices, distances) == ([0, 1, 2], pytest.approx([0, 0, 0], abs=2e-3))
        assert "converted to" in said or "great-circle" in said
    assert min(knn("a.las b.las --ignore-crs")[1]) > 100_000


def test_degrees_with_heights_are_measured_in_metres(knn):
    _las("a.las", 4326)
    ground = need("pyproj").Geod(ellps="WGS84").inv(LON[0], LAT[0], LON[1], LAT[1])[2]
    indices, distances, _ = knn("a.las")
    assert (indices[0], distances[0]) == (1, pytest.approx(np.hypot(ground, 1.2), rel=1e-4))
    assert knn("a.las --at=-83.5,39,53")[1] == pytest.approx([np.hypot(ground, 1.8)], rel=1e-4)
    assert knn("a.las --planar")[0][0] == 2
    assert "warning: its CRS is in degrees" in knn("a.las -k 1", command="kmeans")[2]


def test_places_meet_a_projected_survey(knn):
    _las("a.las", 32616)
    Path("b.csv").write_text("lat,lon\n39.001,-83.51\n")
    for queries in ("b.csv", "--at lat=39.001,lon=-83.51", "--at=-83.51,39.001 --lonlat"):
        assert knn(f"a.las {queries}")[:2] == ([2], pytest.approx([DEGREE / 1000], rel=1e-5))


@pytest.mark.parametrize(
    ("first", "second", "flags", "words"),
    [
        ({"crs": 3857}, None, "", "distorts distances here by up to 29%"),
        ({"crs": "EPSG:26917+6360"}, None, "", "x and y in metre, but z in units of 0.3048 m"),
        ({"crs": 32616, "stated": 4326}, None, "", "in degrees, which its y cannot be"),
        ({"crs": 4326}, None, "--columns x,y,intensity", "in degrees, which are taken as plain numbers"),
        ({"crs": 32616}, {"crs": 32617}, "--columns x,y,intensity", "its CRS is not that of a.las"),
        ({"crs": "EPSG:32617+5703"}, {"crs": "EPSG:32617+5773"}, "", "its heights are EGM96 height"),
    ],
)
def test_what_cannot_be_obeyed_is_reported(knn, first, second, flags, words):
    _las("a.las", **first)
    _las("b.las", **second or first)
    assert [line for line in knn(f"a.las b.las {flags}")[2].splitlines() if "warning" in line and words in line]


def test_a_crs_in_a_ply_comment(knn):
    for name, code in (("a.ply", 32616), ("b.ply", 32617)):
        x, y = _projected(code)
        header = f"ply\nformat ascii 1.0\ncomment crs EPSG:{code}\nelement vertex 1\n"
        Path(name).write_text(f"{header}property double x\nproperty double y\nend_header\n{x[0]} {y[0]}\n")
    assert knn("a.ply b.ply")[1] == pytest.approx([0], abs=1e-6)


def test_real_surveys(knn, data):
    need("laspy")
    need("pyproj")
    _, distances, said = knn(f"{data}/scans/autzen_trim.laz {data}/scans/autzen-utm.las")
    assert "converted to" in said
    assert sum(each < 5 for each in distances) > 10  # feet: the first covers a twentieth of the second


def _geoparquet(name, geometry, columns=None, **described):
    pyarrow = need("pyarrow")
    table = pyarrow.table({"depth": [9.5, 1.5, 9.25], "age": [0.5, 7.5, 0.25], "geometry": geometry, **(columns or {})})
    geo = {"primary_column": "geometry", "columns": {"geometry": {"encoding": "WKB", **described}}}
    need("pyarrow.parquet").write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), name)


def _wkb(*axes, form="<BI", code=1):
    return [struct.pack(form + "d" * len(axes), form[0] == "<", code, *point) for point in zip(*axes, strict=True)]


@pytest.mark.parametrize(
    "geometry",
    [
        _wkb(LON, LAT),
        _wkb(LON, LAT, form=">BI"),
        _wkb(LON, LAT, HEIGHT, code=2001),
        [{"x": lon, "y": lat} for lon, lat in zip(LON, LAT, strict=True)],
    ],
    ids=["little", "big", "measured", "struct"],
)
def test_geoparquet_points_are_places(knn, geometry):
    need("pyproj")
    _geoparquet("a.parquet", geometry, {"x": [1, 2, 3], "y": [4, 5, 7]})
    indices, distances, _ = knn("a.parquet")
    assert (indices, distances[0]) == ([1, 0, 1], pytest.approx(1e-5 * DEGREE * np.cos(np.radians(39)), rel=1e-6))
    assert knn("a.parquet --columns depth,age")[0] == [2, 2, 0]


def test_geoparquet_with_a_crs_heights_gaps_and_shapes(knn):
    _las("a.las", 32616)
    crs = need("pyproj").CRS(32617).to_json_dict()
    _geoparquet("b.parquet", [*_wkb(*_projected(32617), HEIGHT, code=1001)[:2], None], crs=crs)
    assert knn("a.las b.parquet --invalid skip")[:2] == ([0, 1, -1], pytest.approx([0, 0, np.inf], abs=2e-3))
    _geoparquet("c.parquet", _wkb([0, 3, 30], [0, 4, 40]), crs=None)
    assert knn("c.parquet")[1] == [5, 5, 45]
    _geoparquet("d.parquet", _wkb(LON, LAT, code=3))
    assert "warning: geometry holds shapes, not points" in knn("d.parquet")[2]
    _geoparquet("e.parquet", _wkb(LON, LAT)[:2] + _wkb(LON, LAT, code=3)[:1])
    assert "the geometry of row 2 is not a point" in knn("e.parquet", 2)[2]


def test_parquet_indexes_and_tensors(tmp_path):
    pandas, pyarrow, path = need("pandas"), need("pyarrow"), tmp_path / "a.parquet"
    values = np.array([[0.5, 1.5, 2, 7], [3.5, 4.5, 5, 1]])
    frame = pandas.DataFrame(values, [70.5, 3.25], list("abcd"))
    for labelled in (frame, frame.rename_axis("time"), frame.assign(kind=pandas.Categorical([4, 9]))):
        labelled.to_parquet(path)
        assert read_points(path).tolist() == values.tolist()
    tensors = pyarrow.FixedShapeTensorArray.from_numpy_ndarray(values.reshape(2, 2, 2))
    need("pyarrow.parquet").write_table(pyarrow.table({"score": [0.5, 0.25], "embedding": tensors}), path)
    assert read_points(path).tolist() == values.tolist()
