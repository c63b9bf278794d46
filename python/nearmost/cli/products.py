"""One set of images from many files: a mosaic, or statistics of all their pixels."""

import argparse
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _call, geo
from ..geo._cells import find_cells
from ..geo._composite import Mosaic
from ..geo._geometry import geometry
from ..geo._methods import Method, are_flags
from ..geo._totals import Part, Totals
from ..geo._variables import Way, usual_radius, way_for
from ..io.images import Layer
from ..io.swath import Swath
from ..io.times import counted_as
from .footprint import Footprint
from .granules import Granules
from .messages import say


def ways_of(way: Way, layers: Sequence[Layer], *, is_quiet: bool = False) -> list[Way]:
    ways = []
    for layer in layers:
        if (own := way_for(way, layer.attributes, layer.values.dtype)) is None:
            raise ValueError(f"{layer.name} holds flags or times, which have no {way}; leave it out, or take its max")
        ways.append(own)
    names = [layer.name for layer, own in zip(layers, ways, strict=True) if own != way]
    if names and not is_quiet:
        say(f"flags are never averaged, so each pixel takes the nearest of {', '.join(names)}")
    return ways


def _channels(layer: Layer) -> dict[Any, int]:
    return dict(zip(layer.dims, layer.values.shape, strict=False))


def _in_units_of(first: Layer, layer: Layer) -> Layer:
    """Each granule may count its times from its own start. Any other difference is refused."""
    wanted, units = (each.attributes.get("units") for each in (first, layer))
    if units == wanted:
        return layer
    if (values := counted_as(layer.values, layer.attributes, first.attributes)) is None:
        raise ValueError(f"{layer.name} is in {units}, but in {wanted} in the files before it")
    return layer._replace(values=values)


def _in_common(first: Layer, layer: Layer) -> Layer:
    """The first, with only the coordinates that both share. Channels that are not the same things are refused."""
    if first.name != layer.name or list(_channels(first).values()) != list(_channels(layer).values()):
        found, wanted = (f"{each.name}{_channels(each) or ''}" for each in (layer, first))
        raise ValueError(f"it has {found}, where the files before it have {wanted}")
    kept = {}
    for name, own in first.coordinates.items():
        other = layer.coordinates.get(name)
        if other is not None and own.equals(other) and own.attrs.get("units") == other.attrs.get("units"):
            kept[name] = own
        elif other is not None and name in first.dims and own.size > 1:
            raise ValueError(f"its {name} is not that of the files before it, so their channels cannot be merged")
    return first._replace(coordinates=kept)


class _Product:
    """`model` is the first file, with no pixels."""

    def __init__(self, options: argparse.Namespace, grid: geo.Grid, way: Way) -> None:
        self._options, self._grid, self._way = options, grid, way
        self.model: Swath | None = None

    def add(self, swath: Swath) -> None:
        if swath.geometry.step_axes:
            raise ValueError(f"its positions change with {swath.geometry.dims[0]}, so it cannot be merged with others")
        ways = ways_of(self._way, swath.layers, is_quiet=self.model is not None)
        model = self.model or swath.without_pixels()
        if len(swath.layers) != len(model.layers):
            raise ValueError(f"it has {len(swath.layers)} variables, and the files before it have {len(model.layers)}")
        model = model._replace(layers=list(map(_in_common, model.layers, swath.layers)))
        score = swath.score and model.score and _in_units_of(model.score, swath.score)
        self._add(swath._replace(layers=list(map(_in_units_of, model.layers, swath.layers)), score=score), ways)
        self.model = model

    def _add(self, swath: Swath, ways: list[Any]) -> None:
        raise NotImplementedError

    def finish(self) -> list[Any]:
        raise NotImplementedError


class _Composite(_Product):
    def __init__(self, options: argparse.Namespace, grid: geo.Grid, way: Way) -> None:
        super().__init__(options, grid, way)
        self._mosaic = Mosaic(geometry(grid, "target"), options.skip_missing, options.device)
        self._radii: set[float] = set()

    def _add(self, swath: Swath, ways: list[Any]) -> None:
        assert isinstance(self._way, Method)
        footprint, radius = Footprint(swath.geometry, self._options.device), self._options.radius
        if radius is None:
            self._radii.add(radius := usual_radius(footprint, self._way))
        rule = self._options.rule
        rules = ["last" if rule == "mean" and are_flags(layer.attributes) else rule for layer in swath.layers]
        if self.model is None and set(rules) != {rule}:
            say("flags are never averaged, so each pixel takes those of the last file")
        images = [layer.values for layer in swath.layers]
        score = swath.score and swath.score.values.filled(np.nan)
        self._mosaic.add(swath.geometry.bare(), images, ways, rules, radius, score)

    def finish(self) -> list[Any]:
        if self._radii:
            say(f"radius: {' to '.join(f'{end:g}' for end in sorted({min(self._radii), max(self._radii)}))} m")
        return self._mosaic.finish()


class _Pool(_Product):
    def __init__(self, options: argparse.Namespace, grid: geo.Grid, way: Way) -> None:
        super().__init__(options, grid, way)
        self._totals = Totals(str(way), options.device)
        self._parts: dict[int, list[Part]] = {}
        self._types: dict[int, Any] = {}

    def _add(self, swath: Swath, ways: list[Any]) -> None:
        Footprint(swath.geometry, self._options.device)  # which refuses positions that are not degrees
        cells = find_cells(*swath.geometry.lonlat(), self._grid, self._options.device)
        for number, layer in enumerate(swath.layers):
            part = self._totals.part(cells, layer.values.reshape(-1, len(cells)))
            self._parts[number] = self._totals.condensed([*self._parts.get(number, ()), part])
            self._types[number] = np.promote_types(self._types.get(number, bool), layer.values.dtype)

    def finish(self) -> list[Any]:
        assert self.model is not None
        shape = self._grid.shape
        return [
            self._totals.image(self._parts.pop(number), math.prod(shape), self._types[number].name, None).reshape(
                *_channels(layer).values(), *shape
            )
            for number, layer in enumerate(self.model.layers)
        ]


def combine(options: argparse.Namespace, granules: Granules, grid: geo.Grid, way: Way) -> list[Layer]:
    product, done = (_Composite if isinstance(way, Method) else _Pool)(options, grid, way), 0

    def add(swath: Swath) -> None:
        nonlocal done
        with _call.progress(None):
            product.add(swath)
        _call.report(done := done + 1, len(granules.paths) - len(granules.bad))

    granules.each(add)
    if granules.bad:
        say(f"used {done} of {len(granules.paths)} files")
    assert product.model is not None
    return product.model.resampled(product.finish())
