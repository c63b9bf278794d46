"""Optional packages, imported when they are first needed."""

import importlib
from typing import Any

_PACKAGES = {"lzf": "python-neo-lzf"}  # those not named as their module is


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        name = (error.name or module).partition(".")[0]
        package = _PACKAGES.get(name, name)
        raise ModuleNotFoundError(f"{purpose} needs {package}: run  pip install {package}", name=name) from None
