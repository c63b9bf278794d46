"""Optional packages, imported when they are first needed."""

import importlib
from typing import Any


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = (error.name or module).partition(".")[0]
        raise ModuleNotFoundError(f"{purpose} needs {package}: run  pip install {package}", name=package) from None
