"""How neighbours become a value."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from .. import _arrays, _options
from .._warnings import warn
from ._geometry import is_labelled

METHODS = ("nearest", "gauss", "inverse_distance", "bilinear")
USUAL_POWER = 2
USUAL_NEIGHBORS = 8  # of a weighted mean, where k has no released default


class Method(NamedTuple):
    """At most one of the last three is set."""

    k: int = 1
    sigma: float = 0.0
    power: float = 0.0
    is_bilinear: bool = False

    @property
    def is_weighted(self) -> bool:
        """By the distances of k neighbours."""
        return bool(self.sigma or self.power)

    @property
    def is_mean(self) -> bool:
        return self.is_weighted or self.is_bilinear

    def result_type(self, data_type: str) -> str:
        return _arrays.distance_type(None, data_type) if self.is_mean else data_type

    def as_arguments(self) -> dict[str, Any]:
        """Those of `resample` that choose it."""
        if self.power:
            return {"method": "inverse_distance", "k": self.k, "power": self.power}
        return {"method": "bilinear"} if self.is_bilinear else {"k": self.k, "sigma": self.sigma or None}

    def check_source(self, shape: tuple[int, ...]) -> None:
        if self.is_bilinear and len(shape) != 2:
            raise ValueError(
                f"bilinear needs a source of rows and columns, not one of shape {shape}; "
                'reshape it, or use method="inverse_distance"'
            )


NEAREST = Method()


def are_flags(attributes: Mapping[str, Any]) -> bool:
    """Their mean would be another flag, or none."""
    return "flag_masks" in attributes or ("flag_values" in attributes and "scale_factor" not in attributes)


def holds_flags(data: Any) -> bool:
    return is_labelled(data) and are_flags(data.attrs)


def _named(name: Any, k: int, sigma: Any, power: Any) -> Method:
    name = ("nearest" if sigma is None else "gauss") if name is None else name
    _options.one_of(name, "method", METHODS)
    if (sigma is None) == (name == "gauss"):
        raise ValueError('method="gauss" needs sigma, in metres' if sigma is None else f"sigma does not go with {name}")
    exponent = _options.distance(power, "power", positive=True)
    if exponent == math.inf:
        raise ValueError("power must be finite")
    if name == "inverse_distance":
        return Method(k, power=exponent)
    if exponent != USUAL_POWER:
        raise ValueError('power goes only with method="inverse_distance"')
    if name == "gauss":
        return Method(k, _options.distance(sigma, "sigma", positive=True))
    return Method(is_bilinear=name == "bilinear")


def choose_method(name: Any, k: Any, sigma: Any = None, power: Any = USUAL_POWER, data: Any = None) -> Method:
    """Checks the arguments. Flags take the nearest value, whatever was asked."""
    method = _named(name, _options.positive_integer(k, "k"), sigma, power)
    if method.is_mean and holds_flags(data):
        warn("data holds flags, which are never averaged: each target takes the nearest")
        return NEAREST
    if method.is_weighted and method.k == 1:
        what = "sigma" if method.sigma else "inverse distance"
        warn(f"with k=1, {what} gives just the nearest value; ask for more neighbours, such as k=8")
    return method
