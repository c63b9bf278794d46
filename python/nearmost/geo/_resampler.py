"""Resampling with a search that is kept."""

import os
from typing import Any

import numpy as np

from .. import _arrays, _options, _pickles
from .._devices import Device
from .._entry import entry
from .._homes import NUMPY, home_of
from . import _plan_file
from ._culling import cull
from ._fitted import AnyPlaces
from ._geometry import Layout, geometry, is_labelled
from ._grid import Grid
from ._images import blend
from ._index import create_handle, new_neighbors, search
from ._places import pixel_mask
from ._tiles import for_each_tile
from ._values import gaussian_width, with_fill


class Resampler:
    """Each target's k nearest source pixels within `radius` metres, found once and applied to any number of images.

    `source` and `target` are as for `resample`. `mask` is True for source pixels to leave out.
    """

    __module__ = "nearmost.geo"

    @entry
    def __init__(
        self, source: Any, target: Any, radius: float, *, k: int = 1, mask: Any = None, device: str | Device = "auto"
    ) -> None:
        source_geometry = geometry(source, "source").without_steps()
        target_geometry = geometry(target, "target")
        limit, k = _options.distance(radius, "radius"), _options.positive_integer(k, "k")
        left_out = pixel_mask(mask, source_geometry.layout)
        positions = target_geometry.positions
        home = NUMPY if isinstance(positions, Grid) else home_of(positions[0])
        # JAX without x64 cannot hold the distances, which a resampler needs only for itself.
        home = home if home.index_type == "int64" else NUMPY
        culled = cull(source_geometry, target_geometry, limit, may_crop=home is NUMPY and left_out is None)
        handle = create_handle(culled.places, device, copy=False)
        found, distances, indices = new_neighbors(home, target_geometry.shape, k)

        def search_tile(first: int, count: int, tile: AnyPlaces) -> None:
            search(handle, tile, limit, left_out, distances.stretch(0, first, count), indices.stretch(0, first, count))

        for_each_tile(target_geometry, culled.places, limit, search_tile)
        culled.renumber(found.indices, source_geometry.shape[-1] if source_geometry.shape else 1)
        kept_distances, kept_indices = map(home.finish, found)
        layout = source_geometry.layout.to_text()
        self._keep(_plan_file.Plan(source_geometry.shape, kept_distances, kept_indices, layout=layout))

    def _keep(self, plan: _plan_file.Plan) -> None:
        for part in (plan.distances, plan.indices):
            if isinstance(part, np.ndarray):
                part.flags.writeable = False
        self._plan = plan
        self._layout = Layout.from_text(plan.layout, plan.source_shape)
        self._copies = {_arrays.view(plan.indices, "indices").location: (plan.distances, plan.indices)}

    @property
    def indices(self) -> Any:
        """Flat source positions, of shape (*target shape, k); -1 where there is none."""
        return self._plan.indices

    @property
    def distances(self) -> Any:
        """Metres, of shape (*target shape, k); inf where there is no neighbour."""
        return self._plan.distances

    @property
    def valid(self) -> Any:
        """True for the targets that have a neighbour."""
        return self.indices[..., 0] >= 0

    @entry
    def __call__(self, data: Any, *, fill_value: Any = None) -> Any:
        """Each target's nearest value: shape (..., *source shape) to (..., *target shape), in the same type.

        A target with no neighbour gets `fill_value`: by default NaN, or the type's largest value. Masked data gives a
        masked result.
        """
        return self._blend(data, 0.0, fill_value)

    @entry
    def gauss(self, data: Any, sigma: float, *, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by exp(-r² / sigma²). One missing neighbour spoils it."""
        width = _options.distance(sigma, "sigma", positive=True)
        return self._blend(data, gaussian_width(width, self.indices.shape[-1], data), fill_value)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the search to a file, which appears whole or not at all."""
        _plan_file.write(path, self._host_plan())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Resampler":
        """Read what `save` wrote. Raises ValueError for a file that is damaged, foreign, or from a newer version."""
        loaded = cls.__new__(cls)
        loaded._keep(_plan_file.read(path))
        return loaded

    def __repr__(self) -> str:
        *target, k = self.indices.shape
        return f"<nearmost.geo.Resampler from {self._plan.source_shape} to {tuple(target)}, k={k}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"version": _pickles.VERSION, "plan": self._host_plan()._asdict()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check(state)
        self._keep(_plan_file.Plan(**state["plan"]))

    def _host_plan(self) -> _plan_file.Plan:
        distances, indices = (home_of(part).to_numpy(part) for part in (self.distances, self.indices))
        return self._plan._replace(distances=distances, indices=indices)

    def _beside(self, image: _arrays.View) -> tuple[Any, Any]:
        """The neighbours on the image's device, where they stay for the next image."""
        if image.location not in self._copies:
            plan = self._host_plan()
            self._copies[image.location] = image.home.from_numpy(plan.distances), image.home.from_numpy(plan.indices)
        return self._copies[image.location]

    def _blend(self, data: Any, sigma: float, fill_value: Any) -> Any:
        def run(values: Any, fill_value: Any) -> Any:
            shapes = self._plan.source_shape, tuple(self.indices.shape[:-1])
            return blend(self._beside, values, *shapes, sigma, fill_value)

        data = self._layout.arrange(data)
        return with_fill(data, sigma, fill_value, False, run)[0] if is_labelled(data) else run(data, fill_value)
