"""Resampling in one streaming pass."""

from typing import Any

from .. import _options
from .._devices import Device
from .._entry import entry
from ._any_type import copy_out
from ._geometry import geometry, is_labelled
from ._methods import USUAL_POWER, choose_method
from ._stream import Job, stream_image, stream_steps
from ._values import in_data_order, with_fill


@entry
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
    method: str | None = None,
    power: float = USUAL_POWER,
) -> Any:
    """Resample `data`, of shape (..., *source shape), to shape (..., *target shape), keeping no neighbours.

    `source` and `target` are (lon, lat) pairs, Grids, pyresample areas or swaths, or DataArrays or Datasets that hold
    their geolocation. Each target takes its nearest source pixel within `radius` metres or, with `sigma`, the Gaussian
    mean of its k nearest. `mask` is True for source pixels to leave out. With `skip_missing`, each channel also leaves
    out its own NaN and masked pixels. A DataArray is laid on the source by its dimensions and coordinates.

    `method` is "nearest", "gauss", "inverse_distance", which weighs the k nearest by 1 / r^`power`, or "bilinear".

    A target with no neighbour gets `fill_value`: by default NaN, or the type's largest value. Masked data gives a
    masked result.
    """
    pixels, chosen = geometry(source, "source", data), choose_method(method, k, sigma, power, data)
    job = Job(geometry(target, "target"), _options.distance(radius, "radius"), bool(skip_missing), device)
    arranged, mask = pixels.layout.arrange(data), None if mask is None else pixels.layout.arrange_mask(mask)
    if not pixels.step_axes and not (is_labelled(data) and "_FillValue" in data.attrs):
        return stream_image(
            job, chosen, pixels, arranged.data if is_labelled(data) else arranged, mask, fill_value, out
        )

    def run(values: Any, fill_value: Any) -> Any:
        return stream_steps(job, chosen, pixels, values, mask, fill_value)

    if is_labelled(data):
        image = with_fill(arranged, chosen, fill_value, job.skip_missing, run)[0]
        image = in_data_order(image, data.dims, arranged.dims[: image.ndim - len(job.target.shape)])
    else:
        image = run(arranged, fill_value)
    return image if out is None else copy_out(image, out)
