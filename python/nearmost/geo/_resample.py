"""Resampling in one streaming pass."""

from typing import Any

from .. import _arrays, _binding, _call, _options
from .._devices import Device
from .._handle import optional_matrix
from ._any_type import any_type
from ._geometry import for_each_tile, geometry, lonlat_of, shape_of
from ._grid import Grid
from ._images import Transfer
from ._index import create_handle
from ._places import Places, pixel_mask, places


def resample(
    source: Any,
    data: Any,
    target: Any,
    radius: float,
    *,
    k: int = 1,
    sigma: float | None = None,
    mask: Any = None,
    skip_missing: bool = False,
    fill_value: Any = None,
    out: Any = None,
    device: str | Device = "auto",
) -> Any:
    """Resample `data`, of shape (..., *source shape), to shape (..., *target shape), keeping no neighbours.

    `source` and `target` are (lon, lat) pairs, Grids, or pyresample areas or swaths. Each target takes its nearest
    source pixel within `radius` metres or, with `sigma`, the Gaussian mean of its k nearest. `mask` is True for source
    pixels to leave out. With `skip_missing`, each channel also leaves out its own NaN and masked pixels.

    A target with no neighbour gets `fill_value`: by default NaN, or the type's largest value. Masked data gives a
    masked result.
    """
    source_places = places(*lonlat_of(geometry(source, "source")))
    target_geometry = geometry(target, "target")
    left_out = pixel_mask(mask, source_places.shape)
    width = 0.0 if sigma is None else _options.distance(sigma, "sigma", positive=True)
    options = _binding.sized(
        _binding.ResampleOptions,
        _options.distance(radius, "radius"),
        _options.positive_integer(k, "k"),
        optional_matrix(left_out),
        bool(skip_missing),
    )
    handle = create_handle(source_places, device, copy=False)

    def run(data: Any, fill_value: Any, out: Any) -> Any:
        if out is not None:
            targets = () if isinstance(target_geometry, Grid) else places(*target_geometry)[:2]
            if any(map(_arrays.view(out, "out").overlaps, filter(None, [*source_places[:2], *targets, left_out]))):
                raise ValueError("out must not share memory with the longitudes, the latitudes or the mask")
        transfer = Transfer(data, source_places.shape, shape_of(target_geometry), width, fill_value, out)

        def run_tile(first: int, count: int, tile: Places) -> None:
            images = transfer.source_struct(), transfer.target_struct(first, count)
            _call.run(
                lambda call: _binding.library.nmst_geo_resample(
                    handle.pointer, images[0], tile.struct(), options, transfer.options, call, images[1]
                )
            )

        for_each_tile(target_geometry, run_tile)
        return transfer.result()

    return any_type(data, source_places.shape, fill_value, out, run)
