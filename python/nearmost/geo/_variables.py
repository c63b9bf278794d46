"""Resampling the variables of a dataset or a file, each in the way that suits it: for `xarray` and the command."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _call, _options
from .._devices import device_name
from ._aggregate import aggregate_steps
from ._cells import STATISTICS, grid_of
from ._geometry import Geometry
from ._groups import Groups
from ._methods import METHODS, NEAREST, USUAL_NEIGHBORS, USUAL_POWER, Method, are_flags, choose_method
from ._spacing import SIGMAS_IN_RADIUS, Spacing
from ._stream import Job, stream_steps

Way = Method | str  # or a statistic
WAYS = (*METHODS, *STATISTICS)


def choose_way(name: Any, k: Any, sigma: Any, power: Any) -> Way:
    if name is not None:
        _options.one_of(name, "method", WAYS)
    if name not in STATISTICS:
        return choose_method(name, USUAL_NEIGHBORS if k is None else k, sigma, power)
    if sigma is not None or k is not None or power != USUAL_POWER:
        raise ValueError(f"k, sigma and power do not go with {name}, which takes all the pixels of a cell")
    return str(name)


def _are_times(attributes: Mapping[str, Any], dtype: Any) -> bool:
    return dtype.kind in "Mm" or " since " in str(attributes.get("units", ""))


def way_for(way: Way, attributes: Mapping[str, Any], dtype: Any) -> Way | None:
    """Flags and decoded times are never interpolated. None for a statistic that would mean nothing."""
    if isinstance(way, Method):
        return NEAREST if are_flags(attributes) or dtype.kind in "Mm" else way
    is_senseless = way in ("sum", "mean") if are_flags(attributes) else way == "sum" and _are_times(attributes, dtype)
    return None if is_senseless else way


def usual_radius(spacing: Spacing, way: Method) -> float:
    return max(spacing.radius, SIGMAS_IN_RADIUS * way.sigma)


def resample_all(job: Job, source: Geometry, images: Sequence[Any], ways: Sequence[Way], mask: Any = None) -> list[Any]:
    """Of host arrays that are laid on the source. Masked ones give masked results, and so tell where there is none."""

    def work_of(way: Way) -> int:
        targets = math.prod(source.shape[: source.step_axes] + job.target.shape)
        return targets if isinstance(way, Method) else targets + math.prod(source.shape)

    groups, done = Groups(source.shape, images, ways), 0
    total = sum(map(work_of, groups.methods))

    def run(data: Any, way: Way) -> Any:
        nonlocal done
        with _call.part_of_work(done, total):
            done += work_of(way)
            if isinstance(way, Method):
                return stream_steps(job, way, source, data, mask, None)
            return aggregate_steps(source, data, grid_of(job.target), way, mask, None, device_name(job.device))

    return groups.map(run)
