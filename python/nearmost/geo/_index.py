"""Nearest places."""

import math
from typing import Any

from .. import _call, _options, _pickles, _results
from .._arrays import View
from .._binding import library
from .._devices import Device, device_name
from .._entry import entry
from .._handle import Handle, Owner, index_options, query_options
from .._homes import Home
from .._index import Neighbors
from .._radius import Neighborhoods, RadiusSearch
from ._fitted import AnyPlaces
from ._geometry import Layout, is_labelled
from ._places import Places, layout_of, pixel_mask, places


def create_handle(given: AnyPlaces, device: str | Device, *, copy: bool) -> Handle:
    options = index_options(device_name(device), copy=copy)
    handle = Handle()
    handle.borrowed = None if copy else given
    _call.run(lambda call: library.nmst_geo_index_create(given.struct(), options, call, handle.pointer))
    return handle


def new_neighbors(home: Home, shape: tuple[int, ...], k: int) -> tuple[Neighbors, View, View]:
    """Arrays of shape (*shape, k) for `search` to fill, and their views as matrices."""
    distances, indices = _results.if_room(
        home, (*shape, k), "float64", home.index_type, advice=_results.FEWER_NEIGHBORS
    )
    split = len(shape)
    return Neighbors(distances[0], indices[0]), _results.folded(distances, split), _results.folded(indices, split)


def search(
    handle: Handle, queries: AnyPlaces | None, max_distance: float, mask: View | None, distances: View, indices: View
) -> None:
    options = query_options(max_distance, mask)
    _call.run(
        lambda call: library.nmst_geo_index_query(
            handle.pointer, queries and queries.struct(), options, call, distances.matrix(), indices.matrix()
        )
    )


def _query_places(lon: Any, lat: Any) -> Places | None:
    if (lon is None) != (lat is None):
        raise TypeError("give both lon and lat, or neither")
    return None if lon is None else places(lon, lat)


class Index(Owner):
    """Places to search, given as two arrays of one shape, and numbered in row-major order.

    A place with no position is never found, and as a query finds nothing. Many threads may query one index at once.
    """

    __module__ = "nearmost.geo"

    @entry
    def __init__(self, lon: Any, lat: Any, *, device: str | Device = "auto") -> None:
        self._create(places(lon, lat), device_name(device))
        self._layout = layout_of(lon, lat)

    def _create(self, given: Places, device: str) -> None:
        self._handle = create_handle(given, device, copy=True)
        self._device = device
        self._shape = given.shape
        self._matrix_shape = given.lon.shape
        self._types = given.lon.type, given.lat.type
        self._home = given.home

    @property
    def n(self) -> int:
        """The number of places, those with no position included."""
        return math.prod(self._shape)

    @entry
    def query(
        self, lon: Any = None, lat: Any = None, k: int = 1, *, max_distance: float = math.inf, mask: Any = None
    ) -> Neighbors:
        """The k nearest places to each query, as arrays of shape (*lon.shape, k): metres, and flat positions.

        With no queries, each place is searched among the others. `max_distance` is inclusive. `mask` is True for
        places to leave out.
        """
        handle = self._open_handle()
        queries = _query_places(lon, lat)
        shape, home = (queries.shape, queries.home) if queries else (self._shape, self._home)
        k = _options.positive_integer(k, "k")
        left_out = pixel_mask(mask, self._layout)
        found, distances, indices = new_neighbors(home, shape, k)
        search(handle, queries, max_distance, left_out, distances, indices)
        return Neighbors(*map(home.finish, found))

    @entry
    def within(self, lon: Any, lat: Any, radius: Any, *, mask: Any = None) -> Neighborhoods:
        """All the places within `radius` metres of each query, as compressed rows, nearest first.

        There is a row for each query, in row-major order. `radius` is inclusive: one number, or an array of the
        queries' shape. If `lon` and `lat` are None, each place is searched among the others.
        """
        queries = _query_places(lon, lat)  # alive until the search ends
        return self._radius_search(queries, self._radii(radius, lon, lat), mask).within("float64")

    @entry
    def count(self, lon: Any, lat: Any, radius: Any, *, mask: Any = None) -> Any:
        """How many places `within` would find for each query, as int64 of the queries' shape."""
        queries = _query_places(lon, lat)
        return self._radius_search(queries, self._radii(radius, lon, lat), mask).count()

    def _radii(self, radius: Any, lon: Any, lat: Any) -> Any:
        if not (is_labelled(radius) and radius.ndim):
            return radius
        return (self._layout if lon is None else layout_of(lon, lat)).arrange_mask(radius, "radius")

    def _radius_search(self, queries: Places | None, radius: Any, mask: Any) -> RadiusSearch:
        shape, home = (queries.shape, queries.home) if queries else (self._shape, self._home)
        given = queries.struct() if queries else None
        left_out = pixel_mask(mask, self._layout)
        return RadiusSearch(self._open_handle(), given, shape, home, radius, left_out, of_places=True)

    def __repr__(self) -> str:
        return f"<nearmost.geo.Index of {self.n} places{'' if self._handle else ', closed'}>"

    def __getstate__(self) -> dict[str, Any]:
        handle = self._open_handle()
        (lon, lon_view), (lat, lat_view) = (_results.storable(self._matrix_shape, name) for name in self._types)
        target = Places(lon_view, lat_view, self._shape)
        _call.run(lambda call: library.nmst_geo_index_places(handle.pointer, call, target.struct()))
        return {
            "version": _pickles.VERSION,
            "lon": lon.reshape(self._shape),
            "lat": lat.reshape(self._shape),
            "types": self._types,
            "device": self._device,
            "layout": self._layout.to_text(),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        _pickles.check(state)
        lon, lat, shape = places(state["lon"], state["lat"])
        lon_type, lat_type = state["types"]
        self._create(Places(lon._replace(type=lon_type), lat._replace(type=lat_type), shape), state["device"])
        self._layout = Layout.from_text(state.get("layout", ""), shape)
