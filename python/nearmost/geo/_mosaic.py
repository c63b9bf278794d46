"""One image from many granules, as users give them."""

import datetime
import math
import operator
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .. import _arrays, _call, _options
from .._devices import Device
from .._entry import entry
from .._homes import NUMPY, Home, home_of
from .._warnings import warn
from ._composite import RULES, Mosaic
from ._fill import default_fill, fill_element
from ._geometry import Geometry, geometry, is_labelled, marks
from ._methods import NEAREST, USUAL_POWER, Method, choose_method, holds_flags
from ._values import bare_values, in_data_order, result_fill


def _on_host(data: Any, name: str) -> Any:
    data = _arrays.on_host(bare_values(data))
    if data.dtype.kind != "c":
        _arrays.view(data, name)
    return data


def _in_seconds(score: Any) -> Any:
    """Times and durations as floats. Anything else stays as it is."""
    if isinstance(score, datetime.datetime):
        is_naive = score.tzinfo is None  # and then in UTC, as NumPy's are
        return (
            math.nan
            if score != score
            else (score.replace(tzinfo=datetime.timezone.utc) if is_naive else score).timestamp()
        )
    if isinstance(score, datetime.timedelta):
        return score.total_seconds()
    kind = getattr(getattr(score, "dtype", None), "kind", "")
    if kind not in ("M", "m"):
        return score
    return (score - np.datetime64(0, "s") if kind == "M" else score) / np.timedelta64(1, "s")


def _score(given: Any, source: Geometry, data: Any, image: Any) -> Any:
    """`data` is arranged, and `image` is its values."""
    given = _in_seconds(given)
    if np.ndim(given) == 0:
        return _options.number(given, "score")
    if is_labelled(given) and is_labelled(data) and set(given.dims) <= set(data.dims):
        pixels = data.dims[data.ndim - len(source.shape) :]
        given = given.expand_dims({dim: data.sizes[dim] for dim in pixels if dim not in given.dims})
        given = (
            _in_order_of(data.isel(dict.fromkeys(pixels, 0), drop=True), given) if given.ndim == data.ndim else given
        )
    score = np.ma.filled(_on_host(source.layout.arrange(given, "score"), "score").astype(float), np.nan)
    if score.shape not in (source.shape, image.shape):
        raise ValueError(f"score must be a number, or have the shape of the source or of the data, not {score.shape}")
    return score


def _in_order_of(first: Any, data: Any) -> Any:
    """Channels are matched by their labels. An axis of one step, such as a granule's own time, need not be."""
    if set(first.dims) <= set(data.dims):
        data = data.transpose(*first.dims, ...)
    for dim in (dim for dim in first.indexes if dim in data.indexes and data.sizes[dim] > 1):
        wanted, found = first.indexes[dim], data.indexes[dim]
        if not wanted.equals(found):
            if not (found.is_unique and len(wanted) == len(found) and wanted.isin(found).all()):
                raise ValueError(
                    f"its labels along {dim} are not those of the first granule; select the same, or drop them"
                )
            data = data.sel({dim: wanted})
    return data


@contextmanager
def _naming(number: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"granule {number}: {error}") from None


class _Reader:
    """Adds granules as users give them. The first settles what kind of array the result is."""

    def __init__(self, canvas: Mosaic, method: Method, rule: str, radius: float, fill_value: Any) -> None:
        self._canvas, self._method, self._rule, self._radius = canvas, method, rule, radius
        self._fill_value, self._is_masked = fill_value, False
        self._home: Home | None = None
        self._first: Any = None  # of a DataArray: its channels alone, as given and as arranged

    def _start(self, source: Geometry, data: Any, arranged: Any) -> None:
        self._home = home_of(data)
        if holds_flags(data) and (self._method.is_mean or self._rule == "mean"):
            warn("data holds flags, which are never averaged: each target takes the nearest, of one granule")
            self._method, self._rule = NEAREST, self._rule.replace("mean", "last")
        if is_labelled(data):
            pixels = arranged.dims[arranged.ndim - len(source.shape) :]
            channels = arranged.drop_vars(
                [name for name in arranged.coords if name not in arranged.dims or name in pixels]
            )
            self._first = channels.isel(dict.fromkeys(pixels, slice(0))).sum(pixels, keep_attrs=True).astype(data.dtype)
            self._dims = data.dims

    def add(self, granule: Any) -> None:
        if not isinstance(granule, tuple | list) or len(granule) not in (2, 3):
            hint = "; for a Dataset, give (dataset, dataset[name])" * (
                marks.is_dataset(granule) or is_labelled(granule)
            )
            raise TypeError(f"a granule must be (source, data) or (source, data, score){hint}")
        if self._rule == "lowest" and len(granule) < 3:
            raise ValueError('rule="lowest" needs (source, data, score)')
        data = granule[1]
        source = geometry(granule[0], "source", data)
        arranged = source.layout.arrange(data)
        if self._first is not None and is_labelled(arranged):
            arranged = _in_order_of(self._first, arranged)
        image = _on_host(arranged, "data")
        if self._home is None:
            self._start(source, data, arranged)
        self._is_masked |= np.ma.isMaskedArray(image) and not is_labelled(data)
        self._fill(image.dtype if self._rule != "mean" and not self._method.is_mean else np.dtype(complex))
        score = _score(granule[2], source, arranged, image) if self._rule == "lowest" else None
        self._canvas.add(source, [image], [self._method], [self._rule], self._radius, score)

    def _fill(self, dtype: np.dtype[Any]) -> Any:
        if self._first is not None:
            return result_fill(self._first, dtype, self._fill_value)
        return default_fill(dtype) if self._fill_value is None else fill_element(self._fill_value, dtype.name)

    def finish(self) -> Any:
        if self._home is None:
            raise ValueError("granules is empty: a mosaic needs at least one")
        [image] = self._canvas.finish()
        np.copyto(image.data, self._fill(image.dtype), where=image.mask)
        if self._first is not None:
            image = in_data_order(image, self._dims, self._first.dims)
        if self._is_masked:
            return np.ma.MaskedArray(image, fill_value=self._fill_value)
        return image.data if self._home is NUMPY else self._home.from_numpy(image.data)


@entry
def mosaic(
    granules: Iterable[Any],
    target: Any,
    radius: float,
    *,
    rule: str = "last",
    method: str | None = None,
    k: int = 1,
    sigma: float | None = None,
    power: float = USUAL_POWER,
    skip_missing: bool = False,
    fill_value: Any = None,
    device: str | Device = "auto",
) -> Any:
    """Resample many granules onto one target, holding one of them at a time.

    Each is (source, data) or (source, data, score), and is resampled as by `resample`. Among those that have data at a
    target, `rule` takes the "first", the "last", their "mean", or the one with the "lowest" score. A score is a number,
    a time, or an image of those on the source. A target with no data gets `fill_value`.
    """
    _options.one_of(rule, "rule", RULES)
    chosen, limit = choose_method(method, k, sigma, power), _options.distance(radius, "radius")
    reader = _Reader(Mosaic(geometry(target, "target"), bool(skip_missing), device), chosen, rule, limit, fill_value)
    number, total = 0, operator.length_hint(granules)
    for granule in granules:  # enumerate would hold the last one while the next is read
        with _naming(number), _call.progress(None):
            reader.add(granule)
        number += 1  # noqa: SIM113
        del granule
        _call.report(number, max(number, total))
    return reader.finish()
