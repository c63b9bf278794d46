"""One small cloud, written in every format by that format's own library where it has one."""

import gzip
import io
import struct

import numpy as np

from tests.conftest import need

CLOUD = np.array([[636001.25, 4877430.5, 124.75], [636010.5, 4877401.125, 90.0], [635990.0, 4877444.25, -3.5]])


def _saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def records(points):
    fields = [("id", "<i4"), ("x", "<f8"), ("y", "<f8"), ("z", "<f8")]
    return np.array([(7 * row, *point) for row, point in enumerate(points)], fields)


def npy(array):
    return _saved(lambda file: np.save(file, array))


def npz(**arrays):
    return _saved(lambda file: np.savez_compressed(file, **arrays))


def hdf5(fill):
    def write(buffer):
        with need("h5py").File(buffer, "w") as file:
            fill(file)

    return _saved(write)


def parquet(columns, **options):
    return _saved(lambda file: need("pyarrow.parquet").write_table(need("pyarrow").table(columns), file, **options))


def las(points, *, compressed=False):
    laspy = need("laspy")
    header = laspy.LasHeader(point_format=3, version="1.2")
    header.scales, header.offsets = np.full(3, 0.125), np.floor(points[0])
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points.T
    return _saved(lambda file: cloud.write(file, do_compress=compressed and bool(need("lazrs"))))


def ply(points, **options):
    plyfile = need("plyfile")
    faces = np.array([([0, 0, 0],)], [("vertex_indices", "i4", (3,))])
    elements = [plyfile.PlyElement.describe(records(points), "vertex"), plyfile.PlyElement.describe(faces, "face")]
    return _saved(plyfile.PlyData(elements, **options).write)


def pcd(points, encoding):
    """With padding and a field of two values before the coordinates."""
    rows = np.zeros(len(points), [("_", "u1", 3), ("pair", "<f4", 2), ("x", "<f8"), ("y", "<f8"), ("z", "<f8")])
    rows["x"], rows["y"], rows["z"] = points.T
    header = (
        "# .PCD v0.7\nVERSION 0.7\nFIELDS _ pair x y z\nSIZE 1 4 8 8 8\nTYPE U F F F F\nCOUNT 3 2 1 1 1\n"
        f"WIDTH {len(rows)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(rows)}\nDATA {encoding}\n"
    ).encode()
    if encoding == "ascii":
        return header + "".join(f"0 0 0 0 0 {x!r} {y!r} {z!r} \n" for x, y, z in points.tolist()).encode()
    if encoding == "binary":
        return header + rows.tobytes()
    fields = b"".join(rows[name].tobytes() for name in rows.dtype.names)
    packed = need("lzf").compress(fields, 2 * len(fields) + 16)
    return header + struct.pack("<II", len(packed), len(fields)) + packed


def csv(points):
    rows = "".join(f'"p, {row}",{x!r},{y!r},{z!r}\n' for row, (x, y, z) in enumerate(points.tolist()))
    return f"name,x,y,z\n{rows}".encode()


def xlsx(**sheets):
    book = need("openpyxl").Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return _saved(book.save)


def counted(points):
    return struct.pack("<II", *points.shape) + points.tobytes()


def vecs(points):
    return b"".join(struct.pack("<i", len(row)) + row.tobytes() for row in points)


# Those that keep float64.
WRITERS = {
    "a.npy": npy,
    "records.npy": lambda points: npy(records(points)),
    "a.npy.gz": lambda points: gzip.compress(npy(points), mtime=0),
    "a.npz": lambda points: npz(cloud=np.asfortranarray(points.astype(">f8"))),
    "columns.npz": lambda points: npz(**dict(zip("zyx", points.T[::-1], strict=True))),
    "a.h5": lambda points: hdf5(lambda file: file.create_dataset("scan/a", data=points, chunks=(1, 2), compression=1)),
    "a.parquet": lambda points: parquet(dict(zip("ZYX", points.T[::-1], strict=True)), row_group_size=2),
    "vectors.parquet": lambda points: parquet({"n": range(len(points)), "embedding": points.tolist()}),
    "a.las": las,
    "a.laz": lambda points: las(points, compressed=True),
    "text.ply": lambda points: ply(points, text=True),
    "binary.ply": lambda points: ply(points, byte_order=">"),
    "text.pcd": lambda points: pcd(points, "ascii"),
    "binary.pcd": lambda points: pcd(points, "binary"),
    "packed.pcd": lambda points: pcd(points, "binary_compressed"),
    "a.xlsx": lambda points: xlsx(wells=[["x", "y", "z"], *points.tolist()]),
    "a.csv": csv,
    "a.csv.gz": lambda points: gzip.compress(csv(points), mtime=0),
}
