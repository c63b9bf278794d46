"""pyresample's Gaussian mean, summed by the library."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import nearmost
from nearmost import geo

from ..geo._images import blend
from ..geo._methods import Method
from ..geo._projection import in_threads
from ._conventions import chords, finish


def _reach(sigma: float, weight_type: Any) -> float:
    """The chord beyond which pyresample's weight is 0. The library's are relative, and so never all vanish."""
    return sigma * math.sqrt(math.log(2) - math.log(np.finfo(weight_type).smallest_subnormal))


def gaussian_mean(
    search: geo.Resampler, rows: Any, sigmas: Sequence[float], weight_type: Any, is_masked: bool, fill_value: Any
) -> Any:
    """`rows` is (pixels,) or (pixels, channels), and there is a sigma for each channel."""
    *shape, k = search.indices.shape
    arcs, indices = search.distances.reshape(-1, k), search.indices.reshape(-1, k)
    dtype = np.result_type(weight_type if rows.ndim == 1 and not is_masked else np.float64, rows.dtype)
    image = rows.reshape(len(rows), len(sigmas))
    groups = []
    for sigma in set(sigmas):
        channels = [channel for channel, own in enumerate(sigmas) if own == sigma]
        pixels = np.ma.getdata(image).take(channels, axis=1).astype(dtype, copy=False)
        groups.append((sigma, channels, pixels.T))
    values, found = (np.zeros((len(indices), len(sigmas)), each) for each in (dtype, bool))
    hidden = np.zeros_like(found) if is_masked else None

    def weigh(block: slice) -> None:
        picks = indices[block]
        if picks[:, 0].max() < 0:
            return
        metres = chords(arcs[block])
        for sigma, channels, pixels in groups:
            with nearmost.limits(threads=1):
                mean = blend(lambda _: (metres, picks), pixels, (len(rows),), (len(picks),), Method(k, sigma), None)
            values[block, channels] = mean.T
            reach = _reach(sigma, weight_type)
            found[block, channels] = metres[:, :1] < reach
            if hidden is not None:
                counts = metres < reach
                for channel in channels:
                    hidden[block, channel] = (image.mask[picks, channel] & counts).any(axis=1)

    in_threads(weigh, len(indices), math.isqrt(k))
    whole = (*shape, *rows.shape[1:])
    return finish(
        values.reshape(whole), found.reshape(whole), None if hidden is None else hidden.reshape(whole), fill_value
    )
