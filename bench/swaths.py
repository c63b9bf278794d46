"""Five channels of a VIIRS-like swath onto a Lambert azimuthal equal-area grid, host arrays in and out."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearmost import geo
from nearmost._call import thread_count
from nearmost.cli.synthetic import swath
from tests import oracle

from .harness import compare, need, need_gpu

CHANNELS = 5
_CHECKED = 2000
_WINDOW_DEGREES = 0.03  # of latitude, which is more than either radius


class Size(NamedTuple):
    source: tuple[int, int]
    target: tuple[int, int]
    pixel: float
    radius: float
    device: str


SIZES = {
    "gpu": Size((6464, 6400), (8000, 8000), 375, 1000, "cuda"),
    "cpu": Size((768, 3200), (1600, 4200), 750, 2000, "cpu"),
}


class Scene:
    def __init__(self, size: Size) -> None:
        self.size = size
        self.device = "cpu" if size.device == "cpu" else need_gpu(size.device)
        self.geometry = need("pyresample.geometry")
        print(f"  {thread_count()} threads")
        self.source = lon, lat = swath(*size.source)
        self.data = np.random.default_rng().random((CHANNELS, *size.source), np.float32)
        middle = size.source[0] // 2, size.source[1] // 2
        crs = f"+proj=laea +lon_0={lon[middle]} +lat_0={lat[middle]} +ellps=WGS84"
        height, width = (count * size.pixel / 2 for count in size.target)
        self.grid = geo.Grid(crs, (-width, -height, width, height), size.target)
        self.area = self.geometry.AreaDefinition("a", "a", "a", crs, *size.target[::-1], self.grid.extent)


class Workload(Scene):
    def __init__(self, size: Size) -> None:
        super().__init__(size)
        self.target = self.grid.lonlat()
        self._rows = np.random.default_rng().integers(
            0, self.target[0].size, _CHECKED // (8 if size.pixel < 500 else 1)
        )
        with ThreadPoolExecutor() as pool:
            self._expected = np.array(list(pool.map(self._nearest_value, self._rows)))

    def _nearest_value(self, row: int) -> float:
        lon, lat = (part.reshape(-1) for part in self.source)
        place = self.target[0].flat[row : row + 1], self.target[1].flat[row : row + 1]
        low, high = (float(place[1][0]) + side * _WINDOW_DEGREES for side in (-1, 1))
        near = np.flatnonzero((lat > low) & (lat < high))
        _, found = oracle.geo_knn(
            geo.unit_vectors(lon[near], lat[near]), geo.unit_vectors(*place), 1, max_distance=self.size.radius
        )
        return float(self.data[0].flat[near[found[0, 0]]]) if found[0, 0] >= 0 else np.nan

    def wrong_share(self, image: Any) -> float:
        """`image` has its channels first."""
        found = np.asarray(image[0])[np.unravel_index(self._rows, self.size.target)]
        return float(np.mean((found != self._expected) & ~(np.isnan(found) & np.isnan(self._expected))))

    def ours(self, target: Any) -> Callable[[], Any]:
        return partial(geo.resample, self.source, self.data, target, self.size.radius, device=self.device)

    def theirs(self, function: Callable[..., Any], target: Any, **options: Any) -> Callable[[], Any]:
        source = self.geometry.SwathDefinition(*self.source)
        data = np.ascontiguousarray(np.moveaxis(self.data, 0, -1))
        return lambda: np.moveaxis(
            function(source, data, target, self.size.radius, fill_value=np.nan, **options), -1, 0
        )


def onto_arrays(work: Workload) -> None:
    target = work.geometry.SwathDefinition(*work.target)
    drop_in = work.theirs(need("nearmost.pyresample").resample_nearest, target, device=work.device)
    compare(
        {"nearmost": work.ours(work.target), "nearmost.pyresample": drop_in},
        {"pyresample": work.theirs(need("pyresample.kd_tree").resample_nearest, target)},
        work.wrong_share,
    )


def onto_grid(work: Workload) -> None:
    peer = work.theirs(need("pyresample.kd_tree").resample_nearest, work.area)
    compare({"nearmost": work.ours(work.grid)}, {"pyresample": peer}, work.wrong_share)


def from_the_gpu(work: Workload) -> None:
    """The source, its data and the result stay on the GPU."""
    cupy = need("cupy")
    source, data = tuple(map(cupy.asarray, work.source)), cupy.asarray(work.data)
    ours = partial(geo.resample, source, data, work.grid, work.size.radius)
    compare({"nearmost": ours}, {}, lambda image: work.wrong_share(image[:1].get()))


def kept_plan(work: Workload) -> None:
    resampler = geo.Resampler(work.source, work.target, work.size.radius, device=work.device)
    # The peer's plan comes from the drop-in, which gives the same arrays sooner.
    geometries = (work.geometry.SwathDefinition(*places) for places in (work.source, work.target))
    plan = need("nearmost.pyresample").get_neighbour_info(*geometries, work.size.radius, 1, device=work.device)
    sample = need("pyresample.kd_tree").get_sample_from_neighbour_info
    peer = work.theirs(
        lambda _, data, shape, __, **fill: sample("nn", shape, data, *plan[:3], **fill), work.size.target
    )
    compare({"nearmost": partial(resampler, work.data)}, {"pyresample": peer}, work.wrong_share)


def through_satpy(work: Workload) -> None:
    satpy, xarray, dask = need("satpy"), need("xarray"), need("dask")

    def lazy(array: Any) -> Any:
        return xarray.DataArray(need("dask.array").from_array(array, chunks=4096, name=False), dims=("y", "x"))

    def resample(**options: Any) -> Any:
        scene = satpy.Scene()
        source = work.geometry.SwathDefinition(*map(lazy, work.source))
        for channel, image in enumerate(work.data):
            scene[str(channel)] = lazy(image).assign_attrs(area=source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            done = scene.resample(work.area, radius_of_influence=work.size.radius, **options)
            return dask.compute(*(done[str(channel)].data for channel in range(CHANNELS)))

    ours = partial(resample, resampler=need("nearmost.pyresample").SatpyResampler, device=work.device)
    compare({"nearmost": ours}, {"Satpy's nearest": partial(resample, resampler="nearest")}, work.wrong_share)


def _run(case: Callable[[Workload], None], size: Size) -> None:
    case(Workload(size))


CASES: dict[str, Callable[[], None]] = {
    f"swath-{name}/{variant}": partial(_run, case, size)
    for name, size in SIZES.items()
    for variant, case in [("arrays", onto_arrays), ("grid", onto_grid), ("plan", kept_plan), ("satpy", through_satpy)]
} | {"swath-gpu/resident": partial(_run, from_the_gpu, SIZES["gpu"])}
