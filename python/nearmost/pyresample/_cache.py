"""Searches that are kept in Satpy's `cache_dir`, a file for each."""

import hashlib
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyproj

import nearmost
from nearmost import geo

from .._warnings import warn
from ..geo import _plan_file
from ..geo._geometry import Geometry
from ..geo._plan_file import Plan

_POSITIONS = 1  # counts changes to where the library puts a pixel, or to which neighbours it finds
_LOG = logging.getLogger("nearmost.pyresample")


def _describe(places: Geometry) -> list[Any]:
    """A swath goes by its values: the name of a lazy array may stay the same when its file changes."""
    given = places.positions
    if isinstance(given, geo.Grid):
        return [given.crs.to_wkt(), given.extent, given.shape]
    return [_digest(array) for part in given for array in (np.ma.getdata(part), np.ma.getmask(part))]


def _digest(array: Any) -> tuple[Any, ...]:
    return array.dtype.str, array.shape, hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def fingerprint(source: Geometry, target: Geometry, radius: float, k: int, mask: Any) -> str:
    """Of all that decides a search. The device does not. No array may be lazy."""
    versions = nearmost.__version__, _POSITIONS, pyproj.__version__, pyproj.proj_version_str
    facts = versions, _describe(source), _describe(target), radius, k, None if mask is None else _digest(mask)
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def kept_plan(
    folder: str | os.PathLike[str], source: Geometry, target: Geometry, radius: float, k: int, mask: Any, device: Any
) -> Plan:
    """From its file if that is sound, or else searched for now. With one neighbour, it has no distances."""
    key = fingerprint(source, target, radius, k, mask)
    path = Path(folder).expanduser() / f"nearmost-{key[:32]}.npz"
    with suppress(OSError, ValueError):
        plan = _plan_file.read(path, with_distances=k > 1, index_type="int32")
        if (plan.fingerprint, plan.source_shape, plan.indices.shape) == (key, source.shape, (*target.shape, k)):
            return plan
    _LOG.info("Searching for the neighbours to keep in %s", path)
    found = geo.Resampler(source.bare(), target, radius, k=k, mask=mask, device=device)
    plan = Plan(source.shape, found.distances, found.indices.astype(np.int32), key, source.layout.to_text())
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _plan_file.write(path, plan)
    except OSError as error:
        warn(f"the search is not kept, and will be made again next time; give a cache_dir that can be written: {error}")
    return plan if k > 1 else plan._replace(distances=None)
