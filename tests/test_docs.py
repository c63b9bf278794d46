"""The manual's Python samples run, and its links lead somewhere."""

import re

import pytest

from .conftest import ROOT, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    text = page.read_text()
    assert all((page.parent / link).exists() for link in re.findall(r"\]\(([^)#]+)", text))
    samples = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    if "geo" in samples:
        for module in ("pyproj", "xarray", "dask"):
            need(module)
    for module in ("scipy", "sklearn", "distributed"):
        if module in samples:
            need(module)
    monkeypatch.chdir(tmp_path)
    exec(compile(samples, str(page), "exec"), {})
