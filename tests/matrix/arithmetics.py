"""Runs a test of matrices on every back end, with each value of NEARMOST_FILTER that means something there."""

import pytest

from tests.conftest import BACKENDS

_SETTINGS = ["auto", "off", "float32"]
_CUDA_SETTINGS = [*_SETTINGS, "mma", "wgmma"]

every_arithmetic = pytest.mark.parametrize(
    ("backend", "arithmetic"),
    [(name, setting) for name in BACKENDS for setting in (_CUDA_SETTINGS if name == "cuda" else _SETTINGS)],
    indirect=["backend"],
)


@pytest.fixture(autouse=True)
def set_arithmetic(request, monkeypatch):
    if "arithmetic" in request.fixturenames:
        monkeypatch.setenv("NEARMOST_FILTER", request.getfixturevalue("arithmetic"))
