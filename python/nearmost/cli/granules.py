"""The files of `nearmost resample`, read one at a time."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..io.conditions import parse_conditions
from ..io.swath import Request, Swath, read_swath
from .footprint import Footprint, Outline
from .messages import say


class Granules:
    """A bad one is named. It stops the run, unless the user has asked to pass over such files."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.paths: list[Path] = [options.swath, *options.more]
        self.bad: set[Path] = set()
        self._options = options
        conditions = [each for text in options.where or () for each in parse_conditions(text)]
        places = options.lon, options.lat, options.geolocation
        self._request = Request(options.var, *places, not options.ignore_valid_range, conditions, options.score)

    def _use(self, path: Path, use: Callable[[Swath], object], has_values: bool) -> bool:
        is_one = len(self.paths) == 1
        try:
            use(read_swath(path, self._request, has_values=has_values))
        except (ValueError, OSError) as error:
            if is_one:
                raise
            cause = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
            complaint = f"{path}: {cause.removeprefix(f'{path}: ')}"
            if not self._options.skip_bad:
                raise ValueError(f"{complaint}; --skip-bad passes over such files") from None
            self.bad.add(path)
            if self.bad == set(self.paths):
                raise ValueError(f"none of the {len(self.paths)} files can be used; the last is {complaint}") from None
            say(f"warning: passed over {complaint}")
            return False
        return True

    def each(self, use: Callable[[Swath], object], *, has_values: bool = True, only_first: bool = False) -> None:
        for path in self.paths:
            if path not in self.bad and self._use(path, use, has_values) and only_first:
                return


class Footprints:
    """As a Footprint, for many files, which are read only if a default needs it. The first sets the scale."""

    def __init__(self, granules: Granules, device: str) -> None:
        self._granules, self._device = granules, device

    def _of_each(self, ask: Callable[[Footprint], Any], *, only_first: bool = False) -> list[Any]:
        answers: list[Any] = []

        def use(swath: Swath) -> None:
            answers.append(ask(Footprint(swath.geometry, self._device)))

        self._granules.each(use, has_values=False, only_first=only_first)
        return answers

    @property
    def spacing(self) -> float:
        return float(self._of_each(lambda each: each.spacing, only_first=True)[0])

    @property
    def radius(self) -> float:
        return float(self._of_each(lambda each: each.radius, only_first=True)[0])

    def outlines(self, crs: Any) -> list[Outline]:
        return self._of_each(lambda each: each.outlines(crs)[0])

    def as_swath(self) -> Any:
        raise ValueError("a dynamic area fits one file; for several, give --crs or a fixed area")
