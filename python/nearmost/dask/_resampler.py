"""Lazy resampling, with the source and the target in chunks."""

import copy
import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .. import _options, _pickles
from .._devices import Device, device_name
from ..geo._any_type import check_pixels
from ..geo._geometry import Geometry, geometry
from ..geo._methods import NEAREST, USUAL_POWER, Method, choose_method
from . import _images
from ._bilinear import Bands
from ._chunks import Array, Question
from ._graph import Key, Layer, Task, chunk_bytes, keys_of
from ._inputs import empty_like, lazy
from ._labels import Images, on_pixels
from ._places import Places, every_step, pixel_chunks, pixel_mask, source_places
from ._search import NEIGHBOR_BYTES, Search

_PLACE_BYTES = 16


class Resampler(Images):
    """As `nearmost.geo.Resampler`, for Dask and xarray arrays. Nothing is computed until a result is.

    Images that are computed together share the search. It keeps its lazy inputs, so `bilinear=True` only checks that
    the source has rows and columns.
    """

    __module__ = "nearmost.dask"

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
        pixels, onto = geometry(source, "source").without_steps(), Places(geometry(target, "target"), "target")
        Method(is_bilinear=bool(bilinear)).check_source(pixels.shape)
        self._plan(source_places(pixels, onto.geometry, radius), onto, radius, k, mask, device)

    def __getstate__(self) -> dict[str, Any]:
        """What it was given, and not its tasks, which run only under the release that made them."""
        k, radius, device, *_ = self._question
        options = {"radius": radius, "k": k, "mask": self._whole_mask, "device": device}
        return {"version": _pickles.LAZY_VERSION, "sides": self._geometries, "options": options}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "version" not in state:  # release 0.1 pickled everything
            k, radius, device, *_ = state["_question"]
            options = {"radius": radius, "k": k, "mask": state["_mask"], "device": device}
            sides = state["_source"].geometry, state["_target"].geometry
            state = {"version": _pickles.LAZY_VERSION, "sides": sides, "options": options}
        _pickles.check(state, _pickles.LAZY_VERSION)
        Resampler.__init__(self, *state["sides"], **state["options"])

    def __copy__(self) -> "Resampler":
        """It shares this one's search."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def _plan(self, source: Places, target: Places, radius: float, k: int, mask: Any, device: str | Device) -> None:
        self._source, self._target = source, target
        radius, k = _options.distance(radius, "radius"), _options.positive_integer(k, "k")
        self._geometries, self._k = (source.geometry, target.geometry), k
        self._question = question = Question(k, radius, device_name(device), of_places=True)
        self._leave_out(None if mask is None else pixel_mask(mask, source.geometry))
        inputs = [*source.inputs, self._mask, *self._target.inputs]
        self._layer = Layer("search", inputs, tuple(question), len(source.inputs), chunk_bytes())
        # Boxes ignore the mask, and so do not wait for it.
        unmasked = [None] * len(source.pieces)
        self._search = Search(self._layer, question, source.pieces, unmasked, self._target.pieces, _PLACE_BYTES)
        masks = self._mask_keys()
        self._answers = [
            self._layer.add(_images.search, index, masks[number], inbox, number=number)
            for number, index, inbox in self._search.stations
        ]
        # These stay the same in the resamplers that `without` makes.
        self._first_layer, self._first_answers = self._layer, self._answers
        self._choices: dict[bool, tuple[Layer, list[Key]]] = {}

    def without(self, mask: Any) -> "Resampler":
        """A resampler that leaves out these source pixels too.

        It shares this one's search: only the targets that had such a pixel as a neighbour are searched again.
        """
        narrowed = copy.copy(self)
        mask = pixel_mask(mask, self._source.geometry)
        narrowed._leave_out(mask if self._mask is None else mask | self._whole_mask)
        narrowed._layer = layer = Layer("without", [self._layer, narrowed._mask])
        masks = narrowed._mask_keys()
        narrowed._answers = [
            layer.add(_images.search_again, index, masks[number], inbox, answers, number=number)
            for (number, index, inbox), answers in zip(self._search.stations, self._answers, strict=True)
        ]
        return narrowed

    def bilinear(self, data: Any, *, fill_value: Any = None) -> Any:
        """Interpolate in the quadrilateral of source pixels that holds each target."""
        return self._apply(data, choose_method("bilinear", 1, data=data), fill_value)

    @property
    def indices(self) -> Any:
        """Flat source positions, as a Dask array of shape (*target shape, k); -1 where there is none."""
        return self._neighbors("indices", _images.indices_of, np.int64)

    @property
    def distances(self) -> Any:
        """Metres, as a Dask array of shape (*target shape, k); inf where there is no neighbour."""
        return self._neighbors("distances", _images.metres_of, np.float64)

    @property
    def valid(self) -> Any:
        """True for the targets that have a neighbour."""
        return self.indices[..., 0] >= 0

    def _leave_out(self, mask: Any) -> None:
        self._whole_mask, self._mask = mask, None if mask is None else self._source.in_chunks(mask)
        self._bands: Bands | None = None

    def _mask_keys(self) -> list[Any]:
        return [None] * len(self._source.pieces) if self._mask is None else keys_of(self._mask)

    def _neighbors(self, label: str, part: Callable[..., Array], dtype: Any) -> Any:
        layer, windows, question = Layer("neighbors", [self._layer]), self._source.windows(), self._question
        offers = [
            layer.add(_images.offer_neighbors, answers, window=windows[station.number])
            for station, answers in zip(self._search.stations, self._answers, strict=True)
        ]
        last, tasks = Layer(label, [layer]), []
        for receiver, inbox in enumerate(self._search.send_back(layer, offers)):
            constants = {"shape": self._target.shapes[receiver], "question": question}
            found = layer.add(_images.pick_neighbors, inbox, receiver=receiver, **constants)
            tasks.append(last.task(part, found, **constants))
        return last.array(tasks, (*self._target.chunks, (question.k,)), np.empty(0, dtype))

    def _chosen(self, is_mean: bool) -> tuple[Layer, list[Key]]:
        """For each chunk of the target, which of the first search's candidates win."""
        if is_mean not in self._choices:
            layer, windows = Layer("choice", [self._first_layer], is_mean), self._source.windows()
            how = _images.Blend(self._question, Method(sigma=float(is_mean)), None)
            offers = [
                layer.add(_images.offer_candidates, answers, window=windows[station.number], how=how)
                for station, answers in zip(self._search.stations, self._first_answers, strict=True)
            ]
            choices = [
                layer.add(_images.choose, inbox, receiver=receiver, shape=self._target.shapes[receiver], how=how)
                for receiver, inbox in enumerate(self._search.send_back(layer, offers))
            ]
            self._choices[is_mean] = layer, choices
        return self._choices[is_mean]

    def _resample(self, data: Any, method: Method, fill_value: Any, skip_missing: bool = False) -> Any:
        if method.is_bilinear:
            return self._interpolate(data, method, fill_value, skip_missing)
        image, shape = lazy(data, "data"), self._source.shape
        split = check_pixels(image.shape, shape)
        how = _images.Blend(self._question, method, fill_value)
        # Resampling nothing checks the arguments now, and gives the type and kind of the result.
        sample = _images.pick_nothing(empty_like(image, (0,)), (0,), how)

        leading = image.chunks[:split]
        image = self._source.in_chunks(image)
        shared = None if skip_missing or len(self._source.pieces) == 1 else self._chosen(method.is_weighted)[0]
        layer = Layer("resample", [self._layer, shared, image, self._mask], tuple(method), fill_value, skip_missing)
        keys, count, tasks = keys_of(image), len(self._source.pieces), []
        for first, channels in zip(range(0, len(keys), count), itertools.product(*leading), strict=True):
            nothing = empty_like(image, (*channels, 0))
            tasks += self._block_tasks(layer, keys[first : first + count], nothing, how, skip_missing)
        return layer.array(tasks, leading + self._target.chunks, sample)

    def _interpolate(self, data: Any, method: Method, fill_value: Any, skip_missing: bool) -> Any:
        """Each station interpolates from its own nearest pixel, and a target takes that of the nearest of all."""
        image = lazy(data, "data")
        method.check_source(self._source.shape)
        check_pixels(image.shape, self._source.shape)
        if self._bands is None:
            self._bands = Bands(
                self._source, self._whole_mask, self._layer, self._search, self._answers, self._question
            )
        how, (shared, choices) = _images.Blend(self._question, NEAREST, fill_value), self._chosen(False)
        sample = _images.pick_nothing(empty_like(image, (0,)), (0,), how._replace(method=Method(sigma=1)))
        banded = self._bands.cut(image)
        layer = Layer("bilinear", [self._bands.layer, shared, banded], fill_value, skip_missing)
        keys, count, tasks = keys_of(banded), banded.numblocks[-2], []
        for first, channels in zip(range(0, len(keys), count), itertools.product(*image.chunks[:-2]), strict=True):
            may_differ = self._answers is not self._first_answers
            offers = self._bands.offers(layer, keys[first : first + count], fill_value, skip_missing, may_differ)
            nothing = sample.reshape(*channels, 0)
            for receiver, inbox in enumerate(
                self._search.send_back(layer, offers, math.prod(channels) * sample.itemsize)
            ):
                own = {"receiver": receiver, "nothing": nothing, "shape": self._target.shapes[receiver], "how": how}
                tasks.append(layer.task(_images.pick_values, inbox, choices[receiver], **own))
        return layer.array(tasks, image.chunks[:-2] + self._target.chunks, sample)

    def _block_tasks(
        self, layer: Layer, blocks: list[Key], nothing: Any, how: _images.Blend, skip_missing: bool
    ) -> list[Task]:
        """A task for each chunk of the target, from one block of channels in each chunk of the source."""
        windows, shapes, masks = self._source.windows(), self._target.shapes, self._mask_keys()
        if len(blocks) == 1 and not skip_missing:
            return [
                layer.task(_images.pick_from_whole, answers, blocks[0], window=windows[0], shape=shape, how=how)
                for answers, shape in zip(self._answers, shapes, strict=True)
            ]
        offers, may_differ = [], self._answers is not self._first_answers
        for (number, index, inbox), answers in zip(self._search.stations, self._answers, strict=True):
            keys, constants = (answers, blocks[number]), {"window": windows[number], "how": how}
            offers.append(
                layer.add(_images.offer_channels, index, masks[number], inbox, *keys, number=number, **constants)
                if skip_missing
                else layer.add(_images.offer_values, *keys, may_differ=may_differ, **constants)
            )
        value_bytes = math.prod(nothing.shape[:-1]) * (nothing.itemsize + skip_missing * NEIGHBOR_BYTES)
        tasks = []
        for receiver, inbox in enumerate(self._search.send_back(layer, offers, value_bytes)):
            own = {"receiver": receiver, "nothing": nothing, "shape": shapes[receiver], "how": how}
            tasks.append(
                layer.task(_images.pick_channels, inbox, **own)
                if skip_missing
                else layer.task(_images.pick_values, inbox, self._chosen(how.method.is_weighted)[1][receiver], **own)
            )
        return tasks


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
    device: str | Device = "auto",
    method: str | None = None,
    power: float = USUAL_POWER,
) -> Any:
    """As `nearmost.geo.resample`, with the same bits: a lazy DataArray for a DataArray, or else a Dask array."""
    pixels, chosen = geometry(source, "source", data), choose_method(method, k, sigma, power, data)
    onto = Places(geometry(target, "target"), "target")
    left_out = None if mask is None else pixels.layout.arrange_mask(mask, stays_lazy=True)

    def one_step(step: Geometry, values: Any, mask: Any, fill_value: Any) -> Any:
        resampler = Resampler.__new__(Resampler)
        bare = source_places(step.bare(), onto.geometry, radius, pixel_chunks(values, step))
        resampler._plan(bare, onto, radius, chosen.k, mask, device)
        return resampler._resample(values, chosen, fill_value, bool(skip_missing))

    def run(values: Any, fill_value: Any) -> Any:
        return every_step(pixels, values, left_out, onto.shape, partial(one_step, fill_value=fill_value))

    return on_pixels(data, pixels, onto.geometry, chosen, fill_value, bool(skip_missing), run)
