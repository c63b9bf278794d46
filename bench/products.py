"""Bilinear resampling, averages in cells, mosaics and xarray's index, from the swaths of swaths.py."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from nearmost import geo
from nearmost.cli.synthetic import swath
from tests.geo import oracles

from .harness import compare, need
from .swaths import SIZES, Scene, Size

_CHECKED = 20_000
_CHECKED_ROWS = 8  # of the grid, in its middle
_METRES_OFF = 1  # that a linear field may be, where the sphere's curvature allows 0.4
_GRANULES = (10, 100)
_SELECTED = 100_000
_PEER_CHUNK = 1 << 20  # pixels


def _sample(image: Any, *index: Any) -> Any:
    part = image[(0, *index)]
    return part.get() if hasattr(part, "get") else np.asarray(part)


def _ours(work: Scene, function: Callable[..., Any], *arguments: Any, **options: Any) -> dict[str, Callable[[], Any]]:
    runs: dict[str, Callable[[], Any]] = {
        "nearmost": partial(function, work.source, work.data, work.grid, *arguments, device=work.device, **options)
    }
    if work.device != "cpu":
        cupy = need("cupy")
        resident = tuple(map(cupy.asarray, work.source)), cupy.asarray(work.data)
        runs["nearmost, GPU arrays"] = partial(function, *resident, work.grid, *arguments, **options)
    return runs


def bilinear(size: Size) -> None:
    """The first channel is the distance north of the swath's middle, which is linear in space."""
    work = Scene(size)
    north = np.sin(np.radians(work.source[1].astype(float)))
    middle = float(north.mean())
    work.data[0] = (north - middle) * geo.EARTH_RADIUS
    rows, columns = (np.random.default_rng().integers(0, count, _CHECKED) for count in size.target)
    lat = work.area.get_lonlat_from_array_coordinates(columns, rows)[1]
    expected = (np.sin(np.radians(lat)) - middle) * geo.EARTH_RADIUS

    def wrong_share(image: Any) -> float:
        found = _sample(image, rows, columns)
        has_value = np.isfinite(found)
        return float(np.mean(abs(found - expected)[has_value] > _METRES_OFF)) if has_value.mean() > 0.1 else 1.0

    def theirs() -> Any:
        source = work.geometry.SwathDefinition(*work.source)
        resampler = need("pyresample.bilinear").NumpyBilinearResampler(source, work.area, size.radius)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return np.moveaxis(resampler.resample(np.moveaxis(work.data, 0, -1), fill_value=np.nan), -1, 0)

    peers = {"pyresample": theirs} if work.device == "cpu" else {}  # which would not fit the memory
    compare(_ours(work, geo.resample, size.radius, method="bilinear"), peers, wrong_share)


def aggregate(size: Size) -> None:
    work = Scene(size)
    rows, columns = size.target
    cells = oracles.cells(*work.source, work.grid) - rows // 2 * columns
    is_checked = (cells >= 0) & (cells < _CHECKED_ROWS * columns)
    sums, counts = (
        np.bincount(cells[is_checked], weights, _CHECKED_ROWS * columns)
        for weights in (work.data[0].reshape(-1)[is_checked], None)
    )
    with np.errstate(invalid="ignore"):
        expected = (sums / counts).reshape(_CHECKED_ROWS, columns)

    def wrong_share(image: Any) -> float:
        found = _sample(image, slice(rows // 2, rows // 2 + _CHECKED_ROWS))
        return float(np.mean(~np.isclose(found, expected, 1e-6, 0, equal_nan=True)))

    def theirs() -> Any:
        lazy = partial(need("dask.array").from_array, chunks=(_PEER_CHUNK // size.source[1], -1), name=False)
        resampler = need("pyresample.bucket").BucketResampler(work.area, *map(lazy, work.source))
        return np.stack(need("dask").compute(*(resampler.get_average(lazy(image)) for image in work.data)))

    peers = {"pyresample": theirs} if work.device == "cpu" else {}
    compare(_ours(work, geo.aggregate), peers, wrong_share)


def mosaic() -> None:
    """Granules of 0.6M pixels, each over another part of the Arctic. A ratio of 10 is linear."""
    lon, lat = swath(384, 1600, start=70)
    grid = geo.Grid("EPSG:3413", (-3.85e6, -3.85e6, 3.85e6, 3.85e6), (3000, 3000))
    rows, columns = np.random.default_rng().integers(0, 3000, (2, _CHECKED))
    expected = grid.lonlat()[1][rows, columns]

    def granules(count: int) -> Iterator[Any]:
        for number in range(count):
            yield ((lon + number * 360 / count) % 360, lat.copy()), lat[None].copy()

    def wrong_share(image: Any) -> float:
        errors = abs(_sample(image, rows, columns) - expected)
        return float(np.mean(errors[np.isfinite(errors)] > 0.04))  # degrees, which is the radius

    def run(count: int) -> Any:
        return geo.mosaic(granules(count), grid, 4000, device="cpu")

    compare({f"{count} granules": partial(run, count) for count in _GRANULES}, {}, wrong_share, runs=3)


def selection() -> None:
    """xarray's `set_xindex` on a swath of 1M pixels, and then `sel` of 100,000 of them."""
    xarray, adapters = need("xarray"), need("nearmost.xarray")
    index = need("xarray.indexes.nd_point_index").NDPointIndex
    lon, lat = (part.astype(float) for part in swath(768, 1320, start=50))
    places = {"lon": (("y", "x"), lon), "lat": (("y", "x"), lat)}
    pixels = xarray.Dataset({"number": (("y", "x"), np.arange(lon.size).reshape(lon.shape))}, places)
    chosen = np.random.default_rng().integers(0, lon.size, _SELECTED)
    labels = {name: xarray.DataArray(pixels[name].values.flat[chosen] + 1e-9) for name in places}

    def select(names: tuple[str, str], adapter: Any) -> Any:
        return pixels.set_xindex(names, index, tree_adapter_cls=adapter).sel(labels, method="nearest").number.values

    def wrong_share(found: Any) -> float:
        return float(np.mean(np.hypot(*(part.flat[found] - part.flat[chosen] for part in (lon, lat))) > 1e-8))

    def by_xoak() -> Any:
        return select(("lat", "lon"), need("xoak.tree_adapters").SklearnGeoBallTreeAdapter)

    ours = {
        name: partial(select, ("lon", "lat"), getattr(adapters, name)) for name in ("GeoTreeAdapter", "TreeAdapter")
    }
    compare(ours, {"xarray's default": partial(select, ("lon", "lat"), None), "xoak, haversine": by_xoak}, wrong_share)


CASES: dict[str, Callable[[], None]] = {
    f"{case.__name__}-{name}": partial(case, size) for case in (bilinear, aggregate) for name, size in SIZES.items()
} | {"mosaic-cpu": mosaic, "selection-cpu": selection}
