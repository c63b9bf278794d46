"""One channel onto a projected area, on the CPU: from a polar orbiter's granule, and from a geostationary disc."""

import math
import tempfile
import warnings
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from nearmost import geo
from nearmost._call import thread_count
from nearmost.cli.synthetic import swath
from tests import oracle

from .harness import compare, need

_CHECKED = 400  # targets with a value, and as many again from anywhere
_GRID_PIXELS = 3_000_000
_ARCTIC = "EPSG:3413", (-3.85e6, -3.85e6, 3.85e6, 3.85e6), (3000, 3000)
_GRANULE_RADIUS, _DISC_RADIUS = 2000, 20_000
_SIGMA, _NEIGHBORS = 1000, 8
_MEAN_TOLERANCE = 2e-3  # pyresample places float32 geolocation to about a metre
_METRES_IN_A_DEGREE = 111_000  # a little under, so that a window of latitudes holds the whole radius


class Workload:
    """`source` and `area` are pyresample's geometries. With `sigma`, the answer is a Gaussian mean by chord."""

    def __init__(self, source: Any, area: Any, radius: float, sigma: float | None = None) -> None:
        self.source, self.area, self.radius, self._sigma = source, area, radius, sigma
        random = np.random.default_rng()
        self.data = random.random(source.shape, np.float32)
        filled = np.flatnonzero(~np.isnan(self.ours()))
        print(f"  {thread_count()} threads; {source.shape} onto {area.shape}, {len(filled) / area.size:.1%} filled")
        self._rows = np.concatenate([random.choice(filled, _CHECKED), random.integers(0, area.size, _CHECKED)])
        lon, lat = (np.ravel(part) for part in source.get_lonlats())
        order = np.argsort(lat)
        self._lon, self._lat, self._by_latitude, self._latitudes = lon, lat, order, lat[order].astype(float)
        places = area.get_lonlat_from_array_coordinates(*np.unravel_index(self._rows, area.shape)[::-1])
        self._expected = np.array([self._value_at(*place) for place in zip(*places, strict=True)])

    def _value_at(self, lon: float, lat: float) -> float:
        reach = self.radius / _METRES_IN_A_DEGREE
        near = np.sort(self._by_latitude[slice(*np.searchsorted(self._latitudes, [lat - reach, lat + reach]))])
        vectors, place = geo.unit_vectors(self._lon[near], self._lat[near]), geo.unit_vectors([lon], [lat])
        arcs, found = oracle.geo_knn(vectors, place, _NEIGHBORS if self._sigma else 1, max_distance=self.radius)
        values = self.data.flat[near[found[found >= 0]]]
        if not self._sigma or not len(values):
            return float(values[0]) if len(values) else math.nan
        chords = 2 * geo.EARTH_RADIUS * np.sin(arcs[found >= 0] / (2 * geo.EARTH_RADIUS))
        return float(np.average(values, weights=np.exp(-np.square(chords / self._sigma))))

    def wrong_share(self, image: Any) -> float:
        found = np.asarray(image).reshape(-1)[self._rows]
        return float(
            np.mean(~np.isclose(found, self._expected, _MEAN_TOLERANCE if self._sigma else 0, 0, equal_nan=True))
        )

    def ours(self) -> Any:
        return geo.resample(self.source, self.data, self.area, self.radius, device="cpu")

    def kd_tree(self, module: str, function: str, *arguments: Any, **options: Any) -> Callable[[], Any]:
        def run() -> Any:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                resample = getattr(need(module), function)
                return resample(
                    self.source, self.data, self.area, self.radius, *arguments, fill_value=np.nan, **options
                )

        return run

    def warped(self) -> Any:
        """GDAL takes the pixel that holds a target's centre, which is not always the nearest."""
        warp, transform = need("rasterio.warp"), need("rasterio.transform")
        image, options = np.full(self.area.shape, np.nan, np.float32), {}
        for side, area in [("src", self.source), ("dst", self.area)]:
            options[f"{side}_crs"] = area.crs.to_wkt()
            options[f"{side}_transform"] = transform.from_bounds(*area.area_extent, area.width, area.height)
        warp.reproject(self.data, image, dst_nodata=np.nan, num_threads=thread_count(), **options)
        return image

    @cached_property
    def _segments(self) -> Any:
        return need("dask.array").from_array(self.data, chunks=(464, -1), name=False)

    def through_a_scene(self, **options: Any) -> Any:
        """A new scene and a new resampler, as for each slot of a service."""
        scene = need("satpy").Scene()
        scene["channel"] = need("xarray").DataArray(self._segments, dims=("y", "x"), attrs={"area": self.source})
        need("satpy.resample.base").resamplers_cache.clear()
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return scene.resample(self.area, radius_of_influence=self.radius, **options)["channel"].values


def _area(crs: str, extent: Any, shape: tuple[int, int]) -> Any:
    return need("pyresample").AreaDefinition("area", "area", "area", crs, shape[1], shape[0], extent)


def _granule(start: float) -> Any:
    """The middle of a scan, whose pixels are about 750 m apart."""
    return need("pyresample").SwathDefinition(*(part[:, 940:2260].copy() for part in swath(768, 3200, start)))


def _onto_its_bounds(crs: str, start: float, sigma: float | None = None) -> Workload:
    granule = _granule(start)
    x, y = need("pyproj").Proj(crs)(granule.lons, granule.lats)
    columns = round(math.sqrt(_GRID_PIXELS * np.ptp(x) / np.ptp(y)))
    area = _area(crs, (x.min(), y.min(), x.max(), y.max()), (_GRID_PIXELS // columns, columns))
    return Workload(granule, area, _GRANULE_RADIUS, sigma)


def _disc() -> Workload:
    named = need("satpy.area").get_area_def
    return Workload(named("msg_seviri_fes_3km"), named("euro4"), _DISC_RADIUS)


def _nearest(work: Workload, **more_peers: Callable[[], Any]) -> None:
    drop_in = work.kd_tree("nearmost.pyresample", "resample_nearest", device="cpu")
    peers = {"pyresample": work.kd_tree("pyresample.kd_tree", "resample_nearest"), **more_peers}
    compare({"nearmost": work.ours, "nearmost.pyresample": drop_in}, peers, work.wrong_share)


def onto_grid(crs: str, start: float) -> None:
    _nearest(_onto_its_bounds(crs, start))


def onto_the_arctic() -> None:
    _nearest(Workload(_granule(70), _area(*_ARCTIC), _GRANULE_RADIUS))


def disc() -> None:
    work = _disc()
    _nearest(work, **{"GDAL's warp, inexact": work.warped})


def cached_disc() -> None:
    work, resampler = _disc(), need("nearmost.pyresample").SatpyResampler
    with tempfile.TemporaryDirectory() as folder:  # each contender's first run, which is not timed, fills it
        ours = partial(work.through_a_scene, resampler=resampler, cache_dir=folder, device="cpu")
        theirs = partial(work.through_a_scene, resampler="nearest", cache_dir=folder)
        # By default, Satpy first works out how to crop the disc, whichever the resampler. That takes most of the time.
        compare(
            {"nearmost, reduce_data=False": partial(ours, reduce_data=False), "nearmost": ours},
            {"Satpy, reduce_data=False": partial(theirs, reduce_data=False), "Satpy's nearest": theirs},
            work.wrong_share,
        )


def gauss() -> None:
    work = _onto_its_bounds("EPSG:3413", 70, _SIGMA)
    ours = work.kd_tree("nearmost.pyresample", "resample_gauss", _SIGMA, _NEIGHBORS, device="cpu")
    theirs = work.kd_tree("pyresample.kd_tree", "resample_gauss", _SIGMA, _NEIGHBORS)
    compare({"nearmost.pyresample": ours}, {"pyresample": theirs}, work.wrong_share)


CASES: dict[str, Callable[[], None]] = {
    "grid-cpu/polar": partial(onto_grid, "EPSG:3413", 70),
    "grid-cpu/utm": partial(onto_grid, "EPSG:32633", 38),
    "grid-sparse-cpu": onto_the_arctic,
    "disc-cpu": disc,
    "disc-cached-cpu": cached_disc,
    "gauss-cpu": gauss,
}
