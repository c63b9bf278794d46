"""Frames, arrays of objects and CUDA arrays of unknown libraries are read as plain arrays are, by their labels."""

import ctypes
import pickle
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

import nearmost
from nearmost import _arrays, _cuda, _homes, geo
from tests import oracle
from tests.conftest import assert_same, need

PLAIN = np.array([[0.5, 0], [3.5, 4], [9, 1]])
FORMS = {
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow": lambda frame: need("pyarrow") and frame.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda frame: frame.astype(object),
    "array of objects": lambda frame: frame.assign(name="a").to_numpy()[:, :2],
    "decimals": lambda frame: frame.assign(x=frame.x.map(Decimal)),
    "categories": lambda frame: frame.astype({"y": "category"}),
    "sparse": lambda frame: frame.astype({"y": "Sparse[int]"}),
    "column of vectors": lambda frame: frame.assign(vector=list(PLAIN)).vector,
}


@pytest.fixture
def frame():
    return need("pandas").DataFrame({"x": PLAIN[:, 0], "y": PLAIN[:, 1].astype(int)}, index=list("abc"))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_call_takes_a_numeric_frame(frame, form):
    def results(points):
        index = nearmost.Index(points)
        matrices = nearmost.cdist(points, points), nearmost.pdist(points), nearmost.rbf(points)
        return [*index.query(points, 2), *index.within(points, 5), *matrices, nearmost.kmeans(points, 2).centers]

    assert_same(results(form(frame)), results(PLAIN))


def test_nullable_columns_as_places_masks_and_weights(frame):
    frame = frame.assign(out=[False, True, False]).convert_dtypes()
    assert_same(geo.Index(frame.x, frame.y).query(mask=frame.out), geo.Index(*PLAIN.T).query(mask=PLAIN[:, 1] == 4))
    assert nearmost.kmeans(frame.x, 1, weights=frame.y).centers.tolist() == [[4.6]]
    assert nearmost.cdist(frame)[0, 1] == pytest.approx(26**0.5)
    assert nearmost.cdist(frame.astype({"x": "Float32", "y": "Int16"})).dtype == np.float32


@pytest.mark.parametrize("dtype", ["Int64", object])
def test_missing_and_inexact_values_are_invalid_rows(frame, dtype):
    pandas = need("pandas")
    frame["y"] = pandas.array([0, pandas.NA, 1], dtype)
    with pytest.raises(ValueError, match="row 1 is invalid: column 1 is NaN"):
        nearmost.knn(frame)
    assert nearmost.knn(frame, invalid="skip").indices.tolist() == [[2], [-1], [0]]
    frame["y"] = pandas.array([0, 1, 2**53 + 1], dtype)
    with pytest.raises(ValueError, match=r"row 2 is invalid: it holds an integer beyond 2\^53"):
        nearmost.knn(frame)


def test_what_is_no_number_is_named(frame):
    for column in (["1", "2", "3"], np.arange(3).astype("M8[D]")):
        with pytest.raises(TypeError, match=r"its column 'extra' is .*select_dtypes"):
            nearmost.knn(frame.assign(extra=column))
    with pytest.raises(TypeError, match="writable"):
        nearmost.cdist(PLAIN, out=np.zeros((3, 3), object))


def test_columns_are_paired_by_name(frame):
    index = pickle.loads(pickle.dumps(nearmost.Index(frame)))
    for swapped in (frame[["y", "x"]], frame[["y", "x"]].rename(columns=str.upper)):
        assert_same(index.query(swapped, 2), oracle.knn(PLAIN, PLAIN, 2))
        assert index.count(swapped, 0).tolist() == [1, 1, 1]
        assert index.query(swapped.loc["b"]).distances.tolist() == [[0]]
        assert not nearmost.cdist(frame, swapped).diagonal().any()
        assert nearmost.rbf(frame, swapped).diagonal().tolist() == [1, 1, 1]
        assert nearmost.kmeans(frame, 3, init=swapped, max_iter=0).centers.tolist() == PLAIN.tolist()
    period = need("pandas").Series({"y": np.inf, "x": 9})
    assert_same(nearmost.knn(frame, period=period), oracle.knn(PLAIN, period=[9, np.inf]))


def test_dask_and_xarray_pair_columns_by_name(frame):
    lazy, labelled = need("nearmost.dask"), need("xarray").DataArray(frame[["y", "x"]])
    assert not nearmost.cdist(frame, labelled).diagonal().any()
    assert not np.asarray(lazy.cdist(frame.convert_dtypes(), frame[["y", "x"]])).diagonal().any()
    assert not np.asarray(lazy.knn(frame, labelled).distances).any()
    assert np.asarray(lazy.kmeans(frame, 3, init=frame[["y", "x"]], max_iter=0).centers).tolist() == PLAIN.tolist()


def test_other_names_are_paired_in_order_only_if_none_contradicts_it(frame):
    with pytest.warns(UserWarning, match="columns of queries are east, north, but those of the points are x, y"):
        assert not nearmost.knn(frame, frame.set_axis(["east", "north"], axis=1)).distances.any()
    with pytest.raises(ValueError, match=r"y are y, z, but those of x are x, y.*to_numpy"):
        nearmost.cdist(frame, frame.set_axis(["y", "z"], axis=1))
    assert not nearmost.knn(frame, need("pandas").DataFrame(PLAIN)).distances.any()


def test_a_series_follows_the_rows_labels(frame):
    backwards = frame[::-1]
    assert not geo.Index(frame.x, backwards.y).query(frame.x, frame.y).distances.any()
    assert nearmost.knn(frame, frame, mask=backwards.x > 5).indices.tolist() == [[0], [1], [1]]
    assert nearmost.Index(frame).count(frame, backwards.x).tolist() == [1, 1, 3]
    assert nearmost.kmeans(frame.x, 1, weights=backwards.y).centers.tolist() == [[4.6]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nearmost.knn(PLAIN, period=True), TypeError, "give the box's lengths"),
        (lambda: nearmost.knn(PLAIN, period=[True, False]), TypeError, "give the box's lengths"),
        (lambda: nearmost.knn(PLAIN, period=np.ones(2, bool)), TypeError, "give the box's lengths"),
        (lambda: nearmost.knn(np.eye(3), period=np.eye(3)), TypeError, "pass its diagonal"),
        (lambda: nearmost.knn(np.eye(3), period=np.eye(3).tolist()), TypeError, "pass its diagonal"),
        (lambda: nearmost.knn(PLAIN, 5), ValueError, "pass k=5"),
        (lambda: nearmost.cdist(PLAIN[0], PLAIN), ValueError, r"x is 1-D.*pass x\[None\]"),
        (lambda: nearmost.rbf(PLAIN, PLAIN[0]), ValueError, r"y is 1-D.*pass y\[None\]"),
    ],
)
def test_a_slip_is_told_its_cure(call, error, words):
    with pytest.raises(error, match=words):
        call()


class Bare:
    """Shows nothing of an array but its CUDA interface."""

    def __init__(self, array, described):
        self._array, self.__cuda_array_interface__ = array, described


def test_an_array_with_only_the_cuda_interface(cuda, random):
    cupy = need("cupy")
    points = random.random((3000, 6), np.float32)
    stream = cupy.cuda.Stream(non_blocking=True)  # it must outlive the array that names it
    with stream:
        on_gpu = (cupy.asarray(points) * 2)[::-1, ::2]
        bare = Bare(on_gpu, on_gpu.__cuda_array_interface__)
    expected = (points * 2)[::-1, ::2]
    assert _arrays.view(bare, "points")[1:4] == (on_gpu.data.ptr, "float32", on_gpu.device.id)
    assert_same(nearmost.knn(bare, bare, 3), oracle.knn(expected, expected, 3))
    np.testing.assert_array_equal(_homes.NUMPY.to_numpy(bare), expected)
    with pytest.raises(nearmost.DeviceError, match="cpu cannot reach"):
        nearmost.Index(bare, device="cpu")


@pytest.mark.parametrize("part", [np.s_[:], np.s_[::-1, ::2]])
def test_the_cuda_interface_against_a_driver_in_host_memory(monkeypatch, part):
    waited = []

    def find_device(ordinal, *_):
        ordinal._obj.value = 3

    def copy(target, source, size):
        ctypes.memmove(target, source.value, size.value)

    idle = ["cuDeviceGet", "cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease_v2"]
    functions = dict.fromkeys([*idle, "cuCtxPushCurrent_v2", "cuCtxPopCurrent_v2"], lambda *_: 0)
    functions |= {"cuPointerGetAttribute": find_device, "cuMemcpyDtoH_v2": copy, "cuStreamSynchronize": waited.append}
    monkeypatch.setattr(_cuda, "_driver", lambda: SimpleNamespace(**functions))
    array = np.arange(20, dtype="i2").reshape(4, 5)[part]
    bare = Bare(array, array.__array_interface__ | {"stream": 77})
    assert _arrays.view(bare, "points")[1:6] == (array.ctypes.data, "int16", 3, array.shape, array.strides)
    assert [stream.value for stream in waited] == [77]
    np.testing.assert_array_equal(_homes.NUMPY.to_numpy(bare), array)


def test_columns_named_latitude_and_longitude_are_not_swapped():
    towns = need("pandas").DataFrame({"Latitude": [48.9, 59.9], "Longitude": [2.4, 10.8]})
    index, swapped = geo.Index(towns.Longitude, towns.Latitude), (towns.Latitude, towns.Longitude)
    assert index.query(10, 60).indices.tolist() == [1]
    calls = geo.Index, geo.unit_vectors, index.query, lambda *pair: geo.resample(pair, [1, 2], ([0], [0]), 1)
    for call in calls:
        with pytest.raises(ValueError, match=r"labelled as latitudes .* give \(lon, lat\)"):
            call(*swapped)


def test_a_warning_names_the_callers_line(frame):
    with pytest.warns(UserWarning, match="paired in order") as heard:
        nearmost.knn(frame, frame.add_prefix("other_"))
    assert [each.filename for each in heard] == [__file__]


def test_a_series_with_only_some_of_the_labels_is_warned_of():
    pandas = need("pandas")
    with pytest.warns(UserWarning, match="mask has only some of the rows' labels"):
        nearmost.knn(pandas.DataFrame(PLAIN, [5, 2, 7]), mask=pandas.Series([True, False, False], [7, 2, 9]))


def test_transposed_queries_are_told_by_their_labels():
    points = need("xarray").DataArray(PLAIN[:2], {"axis": ["x", "y"]}, ("point", "axis"))
    assert nearmost.knn(points, points.T).distances.tolist() == [[0], [0]]
