"""Resampling with a search that is kept."""

import os
from functools import partial
from typing import Any

import numpy as np

from .. import _arrays, _options, _pickles
from .._binding import HOST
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
from ._methods import NEAREST, USUAL_POWER, Method, choose_method
from ._places import pixel_mask
from ._sides import CURE, Sides
from ._tiles import for_each_tile
from ._values import with_fill


class Resampler:
    """Each target's k nearest source pixels within `radius` metres, found once and applied to any number of images.

    `source` and `target` are as for `resample`. `mask` is True for source pixels to leave out. With `bilinear`, what
    that method needs is found now, and not at its first call.
    """

    __module__ = "nearmost.geo"
    _sides: Sides | None

    @entry
    def __init__(
        self,
        source: Any,
        target: Any,
        radius: float,
        *,
        k: int = 1,
        mask: Any = None,
        device: str | Device = "auto",
        bilinear: bool = False,
    ) -> None:
        source_geometry = geometry(source, "source").without_steps()
        target_geometry = geometry(target, "target")
        limit, k = _options.distance(radius, "radius"), _options.positive_integer(k, "k")
        Method(is_bilinear=bool(bilinear)).check_source(source_geometry.shape)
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
        if len(source_geometry.shape) == 2:
            mask = None if mask is None else source_geometry.layout.arrange_mask(mask)
            self._sides = Sides((source, target), (source_geometry, target_geometry), limit, mask, device)
        if bilinear:
            self._find_quadrilaterals()

    def _keep(self, plan: _plan_file.Plan) -> None:
        for part in (plan.distances, plan.indices):
            if isinstance(part, np.ndarray):
                part.flags.writeable = False
        self._plan = plan
        self._layout = Layout.from_text(plan.layout, plan.source_shape)
        self._sides = None
        # By whether they are corners, and by location.
        self._copies = {(False, _arrays.view(plan.indices, "indices").location): (plan.distances, plan.indices)}

    @property
    def indices(self) -> Any:
        """Flat source positions, of shape (*target shape, k); -1 where there is none."""
        self._loosen()
        return self._plan.indices

    @property
    def distances(self) -> Any:
        """Metres, of shape (*target shape, k); inf where there is no neighbour."""
        self._loosen()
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
        return self._blend(data, NEAREST, fill_value)

    @entry
    def gauss(self, data: Any, sigma: float, *, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by exp(-r² / sigma²). One missing neighbour spoils it."""
        width = _options.distance(sigma, "sigma", positive=True)
        return self._blend(data, choose_method("gauss", self.indices.shape[-1], width, data=data), fill_value)

    @entry
    def inverse_distance(self, data: Any, *, power: float = USUAL_POWER, fill_value: Any = None) -> Any:
        """The mean of each target's neighbours, weighted by 1 / r^power. One missing neighbour spoils it."""
        return self._blend(
            data, choose_method("inverse_distance", self.indices.shape[-1], None, power, data), fill_value
        )

    @entry
    def bilinear(self, data: Any, *, fill_value: Any = None) -> Any:
        """Interpolate in the quadrilateral of source pixels that holds each target. The first call finds those."""
        return self._blend(data, choose_method("bilinear", 1, data=data), fill_value)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the search, and any quadrilaterals that it has found, to a file that appears whole or not at all."""
        _plan_file.write(path, self._host_plan())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Resampler":
        """Read what `save` wrote. Raises ValueError for a file that is damaged, foreign, or from a newer version."""
        loaded = cls.__new__(cls)
        loaded._keep(_plan_file.read(path))
        return loaded

    def __repr__(self) -> str:
        *target, k = self._plan.indices.shape
        return f"<nearmost.geo.Resampler from {self._plan.source_shape} to {tuple(target)}, k={k}>"

    def __getstate__(self) -> dict[str, Any]:
        plan = self._host_plan()._asdict()
        if found := plan.pop("quadrilaterals"):
            return {"version": _pickles.BILINEAR_VERSION, "plan": plan, "quadrilaterals": found._asdict()}
        return {"version": _pickles.VERSION, "plan": plan}

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check(state, _pickles.BILINEAR_VERSION)
        found = _plan_file.Quadrilaterals(**state["quadrilaterals"]) if "quadrilaterals" in state else None
        self._keep(_plan_file.Plan(**state["plan"], quadrilaterals=found))

    def _host_plan(self) -> _plan_file.Plan:
        distances, indices = (home_of(part).to_numpy(part) for part in (self.distances, self.indices))
        return self._plan._replace(distances=distances, indices=indices)

    def _loosen(self) -> None:
        if sides := self._sides:
            sides.loosen()

    def _find_quadrilaterals(self) -> _plan_file.Quadrilaterals:
        sides = self._sides  # read first, since another thread may be finding them
        if found := self._plan.quadrilaterals:
            return found
        if sides is None:
            raise ValueError(f"this resampler was stored before it had found its quadrilaterals; {CURE}")
        found = sides.quadrilaterals(self._plan.indices)
        self._plan = self._plan._replace(quadrilaterals=found)
        self._sides = None
        return found

    def _beside(self, are_corners: bool, image: _arrays.View) -> tuple[Any, Any]:
        """The neighbours or the corners on the image's device, where they stay for the next image."""
        if (are_corners, image.location) not in self._copies:
            reals, indices = self._find_quadrilaterals()[:2] if are_corners else (self.distances, self.indices)
            reals, indices = (image.home.from_numpy(home_of(part).to_numpy(part)) for part in (reals, indices))
            self._copies[are_corners, image.location] = reals, indices
        return self._copies[are_corners, image.location]

    def _blend(self, data: Any, method: Method, fill_value: Any) -> Any:
        shapes = self._plan.source_shape, tuple(self._plan.indices.shape[:-1])
        method.check_source(shapes[0])
        mask = None
        if method.is_bilinear:
            fractions, corners, mask = self._find_quadrilaterals()
            self._copies[True, HOST] = fractions, corners
        self._loosen()

        def run(values: Any, fill_value: Any) -> Any:
            return blend(partial(self._beside, method.is_bilinear), values, *shapes, method, fill_value, mask)

        data = self._layout.arrange(data)
        return with_fill(data, method, fill_value, False, run)[0] if is_labelled(data) else run(data, fill_value)
