"""Published values on public scans and descriptors."""

import numpy as np
import pytest

from nearmost.io.points import read_points

_cache = {}


def _read(path):
    if path not in _cache:
        _cache[path] = read_points(path)
    return _cache[path]


@pytest.mark.filterwarnings("error")
def test_posed_bunny(check, is_slow, data):
    pose = next(line for line in (data / "scans/bun.conf").read_text().splitlines() if "bun045" in line)
    *shift, x, y, z, w = map(float, pose.split()[2:])
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    rotation = np.eye(3) + 2 * w * cross + 2 * cross @ cross
    posed = _read(data / "scans/bun045.ply") @ rotation + shift
    distances = check(_read(data / "scans/bun000.ply"), posed[:: 40 if is_slow else 1], sample=200).distances
    if not is_slow:  # the published values are of every point
        assert round(np.median(distances) * 1000, 3) == 0.326
        assert round((distances <= 1e-3).mean(), 3) == 0.914


def test_lidar_pair_with_duplicates(check, data, method):
    target, source = _read(data / "scans/lidar_target.ply"), _read(data / "scans/lidar_source.ply")
    assert (~target.any(axis=1)).sum() == 5032
    queries = source if method == "tree" else source[::16]
    found = check(target, queries, 4, sample=500)
    at_origin = found.indices[~queries.any(axis=1)]
    assert len(at_origin) > 100
    assert (at_origin == np.flatnonzero(~target.any(axis=1))[:4]).all()


def test_siftsmall(check, data):
    points, queries = _read(data / "sift/siftsmall_base.bvecs"), _read(data / "sift/siftsmall_query.fvecs")
    published = _read(data / "sift/siftsmall_groundtruth.ivecs")
    found = check(points, queries, 100, sample=20)
    np.testing.assert_array_equal(np.sort(found.indices), np.sort(published))


@pytest.mark.parametrize("name", ["bge_m3_sentences_1024.f32", "toponymy_object_vectors.npy"])
def test_embeddings(check, data, name):
    path = data / "embeddings" / name
    check(_read(path) if path.suffix == ".npy" else np.fromfile(path, "<f4").reshape(-1, 1024), None, 5, sample=60)
