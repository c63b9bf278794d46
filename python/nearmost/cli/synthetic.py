"""A synthetic swath for the demo and the benchmarks: a VIIRS-like scanner, with bow-tie overlap toward the edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geo import unit_vectors

EARTH_KM = 6371.0
ALTITUDE_KM = 829.0
SCAN_ADVANCE_KM = 11.87
INCLINATION = np.radians(98.7)
HALF_SCAN = np.radians(56.28)


def scan_angles(columns: int) -> NDArray[Any]:
    """Angles across the track; samples are aggregated 3:2:1 from nadir to the edge."""
    half = columns // 2
    inner, middle = int(half * 0.37), int(half * 0.23)
    widths = np.repeat([3.0, 2.0, 1.0], [inner, middle, half - inner - middle])
    angles = (np.cumsum(widths) - widths / 2) / widths.sum() * HALF_SCAN
    return np.concatenate([-angles[::-1], angles])


def swath(rows: int, columns: int, start: float = 38.0, node: float = 25.0) -> tuple[NDArray[Any], NDArray[Any]]:
    """float32 (lon, lat), starting `start` degrees past an ascending node at longitude `node`."""
    detectors = columns // 200
    across = scan_angles(columns)[None, :, None]
    along = ((np.arange(detectors) - (detectors - 1) / 2) * SCAN_ADVANCE_KM / detectors / ALTITUDE_KM)[:, None, None]
    cos_node, sin_node = np.cos(np.radians(node)), np.sin(np.radians(node))
    to_node = np.array([cos_node, sin_node, 0.0])
    to_apex = np.array([-sin_node * np.cos(INCLINATION), cos_node * np.cos(INCLINATION), np.sin(INCLINATION)])
    side = np.cross(to_node, to_apex)
    orbit_km = EARTH_KM + ALTITUDE_KM

    lon, lat = [], []
    for scan in range(-(-rows // detectors)):
        phase = np.radians(start) + scan * SCAN_ADVANCE_KM / EARTH_KM
        up = np.cos(phase) * to_node + np.sin(phase) * to_apex
        ray = np.cos(along) * (np.sin(across) * side - np.cos(across) * up) + np.sin(along) * np.cross(side, up)
        reach = ray @ (orbit_km * up)
        ground = orbit_km * up + ray * (-reach - np.sqrt(reach**2 - orbit_km**2 + EARTH_KM**2))[..., None]
        lon.append(np.degrees(np.arctan2(ground[..., 1], ground[..., 0])).astype(np.float32))
        lat.append(np.degrees(np.arcsin(ground[..., 2] / EARTH_KM)).astype(np.float32))
    return np.concatenate(lon)[:rows], np.concatenate(lat)[:rows]


def clouds(lon: NDArray[Any], lat: NDArray[Any]) -> NDArray[Any]:
    """A cloudy brightness temperature, in kelvin, that depends only on the place."""
    places = unit_vectors(lon, lat).astype(np.float32)
    random = np.random.default_rng(7)
    field = np.zeros(lon.shape, np.float32)
    for frequency in np.geomspace(8, 400, 24).tolist():
        wave = places @ random.standard_normal(3).astype(np.float32) * frequency
        field += np.sin(wave + 2.5 * field) * (8 / frequency) ** 0.7 / 2
    return np.asarray(250 + 20 * np.tanh(field), np.float32)
