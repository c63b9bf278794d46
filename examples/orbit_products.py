"""A composite from an orbit of SSMIS, an average from a GHRSST granule of AMSR2, and stations matched with ASCAT.

python examples/orbit_products.py ssmis_swath.npz amsr2.nc ascat.nc stations.csv -o pictures
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import xarray
from matplotlib.figure import Figure

import nearmost.xarray
from nearmost import geo

ARCTIC = geo.Grid("EPSG:3413", (-5e6, -2.2e6, 5e6, 3.2e6), (270, 500))
ATLANTIC = geo.Grid("EPSG:4326", (-62, -60, -38, -32), (56, 48))
EUROPE = geo.Grid("EPSG:4326", (-15, 33, 35, 73), (400, 500))
SCAN_PIXELS, GRANULE_SCANS = 90, 150
REPORT = np.datetime64("2015-07-02T09:30")


def panels(count: int, size: tuple[float, float]) -> tuple[Figure, Any]:
    figure = Figure(size, 100, layout="compressed")
    return figure, figure.subplots(1, count, sharey=True, subplot_kw={"facecolor": "0.92"})


def show(axes: Any, image: Any, grid: geo.Grid, title: str, unit: float = 1, **options: Any) -> Any:
    left, bottom, right, top = np.array(grid.extent) / unit
    axes.set_title(title)
    return axes.imshow(image, extent=(left, right, bottom, top), interpolation="nearest", **options)


def granules(orbit: Any) -> Iterator[Any]:
    """Each has two channels: its temperatures, and its own number. Rows of the orbit are (lon, lat, temperature)."""
    scans = orbit.reshape(-1, SCAN_PIXELS, 3)
    for number, first in enumerate(range(0, len(scans), GRANULE_SCANS)):
        lon, lat, kelvin = np.moveaxis(scans[first : first + GRANULE_SCANS], -1, 0)
        yield (lon, lat), np.stack([kelvin, np.full_like(kelvin, number)])


def composite(orbit: Any) -> Figure:
    kelvin, numbers = geo.mosaic(granules(orbit), ARCTIC, 25_000)
    figure, (left, right) = panels(2, (11.5, 2.9))
    figure.colorbar(show(left, kelvin, ARCTIC, "The composite", 1000, cmap="magma"), label="37 GHz brightness (K)")
    figure.colorbar(
        show(right, numbers, ARCTIC, "Where each pixel came from", 1000, cmap="tab10", vmin=-0.5, vmax=9.5),
        label="granule",
    )
    left.set(xlabel="x (km)", ylabel="y (km)")
    right.set(xlabel="x (km)")
    return figure


def average(amsr2: Any) -> Figure:
    good = amsr2.sea_surface_temperature.where(amsr2.quality_level >= 4).squeeze("time")
    mean, count = (nearmost.xarray.resample(good, ATLANTIC, method=how) for how in ("mean", "count"))
    figure, (left, right) = panels(2, (9.5, 4.4))
    figure.colorbar(show(left, mean, ATLANTIC, "Mean, of quality 4 and 5", cmap="inferno"), label="sea surface (K)")
    figure.colorbar(show(right, count.where(count > 0), ATLANTIC, "Count", vmin=0), label="pixels in the cell")
    left.set(xlabel="longitude (°)", ylabel="latitude (°)")
    right.set(xlabel="longitude (°)")
    return figure


def match_up(ascat: Any, stations: Any) -> Figure:
    is_timely = abs(ascat.time - REPORT) <= np.timedelta64(15, "m")
    found = nearmost.xarray.resample(
        ascat[["wind_speed"]], stations, 75_000, mask=ascat.wind_speed.isnull() | ~is_timely
    )
    matched = found.dropna(stations.index.name)
    print(f"{matched.wind_speed.size} of {len(stations)} stations match")
    figure, axes = panels(1, (7.5, 5))
    timely = nearmost.xarray.resample(is_timely.astype(float), EUROPE)
    show(axes, timely, EUROPE, "Winds within 75 km, and 15 minutes of 09:30", cmap="Blues", vmin=-0.7, vmax=3)
    axes.autoscale(False)
    axes.scatter(stations.lon, stations.lat, 1.5, "0.4", linewidths=0)
    drawn = axes.scatter(
        matched.lon, matched.lat, 22, matched.wind_speed, cmap="plasma", edgecolors="black", linewidths=0.3
    )
    axes.set(xlabel="longitude (°)", ylabel="latitude (°)")
    figure.colorbar(drawn, label="wind speed (m/s)")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("ssmis", "amsr2", "ascat", "stations"):
        parser.add_argument(name, type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path(), help="the folder for the three pictures")
    options = parser.parse_args()
    ascat, amsr2 = (xarray.load_dataset(path, decode_timedelta=False) for path in (options.ascat, options.amsr2))
    stations = pandas.read_csv(options.stations, index_col=0)[["lon", "lat"]]
    figures = {
        "composite": composite(np.load(options.ssmis)["data"]),
        "average": average(amsr2),
        "stations": match_up(ascat, stations),
    }
    options.output.mkdir(exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(options.output / f"{name}.png", bbox_inches="tight")


if __name__ == "__main__":
    main()
