"""Importing this lets Satpy find `scene.resample(area, resampler="nearmost")`."""

from ._extras import require
from .pyresample import SatpyResampler

__all__ = ["get_resampler_classes"]


def get_resampler_classes() -> dict[str, type[SatpyResampler]]:
    """Satpy asks each module on its list for this."""
    return {"nearmost": SatpyResampler}


require("satpy.resample.base", "nearmost.satpy").RESAMPLER_MODULES.append(__name__)
