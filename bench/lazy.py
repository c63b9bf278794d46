"""nearmost.dask, on threads unless a case says otherwise. Times cover building the graph and computing it."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nearmost import geo
from nearmost.cli.synthetic import swath

from .harness import WrongAnswer, compare, measure, need
from .swaths import SIZES, Workload

_CHUNK = 1024
_GRANULE = 128, 800  # a chunk of the growing swath
_CHUNK_COUNTS = 10, 100
_RADIUS = 8000
_RUNS = 3


def _lazy(array: Any, chunks: Any) -> Any:
    return need("dask.array").from_array(array, chunks, name=False).persist()


def against_pyresample() -> None:
    xarray, ours, kd_tree = need("xarray"), need("nearmost.dask"), need("pyresample.kd_tree")
    work = Workload(SIZES["cpu"])

    def labelled(array: Any) -> Any:
        return xarray.DataArray(_lazy(array, _CHUNK), dims=("bands", "y", "x")[-array.ndim :])

    source, target = (work.geometry.SwathDefinition(*map(labelled, pair)) for pair in (work.source, work.target))
    data = labelled(work.data)

    def theirs() -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            resampler = kd_tree.XArrayResamplerNN(source, target, work.size.radius)
            resampler.get_neighbour_info()
            return resampler.get_sample_from_neighbour_info(data).values

    compare(
        {"nearmost.dask": lambda: ours.resample(source, data, target, work.size.radius, device="cpu").values},
        {"XArrayResamplerNN": theirs},
        work.wrong_share,
    )


def _growing_swath(count: int) -> float:
    """A swath of `count` chunks onto places between its own, in as many chunks that do not line up with them."""
    ours, (rows, columns) = need("nearmost.dask"), _GRANULE
    source = lon, lat = swath(count * rows, columns)
    target = lon + np.float32(0.003), lat - np.float32(0.002)
    data = np.random.default_rng().random(lon.shape, np.float32)
    expected = geo.resample(source, data, target, _RADIUS, device="cpu")
    places = [_lazy(part, _GRANULE) for part in source], [_lazy(part, (2 * rows, columns // 2)) for part in target]
    build = partial(ours.resample, places[0], _lazy(data, _GRANULE), places[1], _RADIUS, device="cpu")
    row = measure(
        lambda: build().compute(), lambda image: float(not np.array_equal(image, expected, equal_nan=True)), _RUNS
    )
    print(f"  {count:>4} chunks a side{len(build().dask):>8} tasks{row.seconds * 1e3:>10.1f} ms", flush=True)
    if row.wrong:
        raise WrongAnswer("nearmost.dask")
    return row.seconds


def scaling() -> None:
    few, many = map(_growing_swath, _CHUNK_COUNTS)
    print(f"  {_CHUNK_COUNTS[1] // _CHUNK_COUNTS[0]} times the chunks take {many / few:.1f} times the time")


def scaling_on_cluster() -> None:
    distributed = need("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.Client(n_workers=2, threads_per_worker=1, **loopback), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # the inputs, before any timing
        scaling()


CASES: dict[str, Callable[[], None]] = {
    "swath-cpu/dask": against_pyresample,
    "dask-chunks": scaling,
    "dask-chunks/cluster": scaling_on_cluster,
}
