"""Optional packages, which are imported only when they are needed."""

import importlib
import sys
from typing import Any

_PACKAGES = {"lzf": "python-neo-lzf"}  # those not named as their module is


def require(module: str, purpose: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        name = (error.name or module).partition(".")[0]
        package = _PACKAGES.get(name, name)
        raise ModuleNotFoundError(f"{purpose} needs {package}: run  pip install {package}", name=name) from None


def is_a(value: Any, module: str, name: str) -> bool:
    """Without importing the module, if the caller did not."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))
