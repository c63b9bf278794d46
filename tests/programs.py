"""Compiles and runs C programs."""

import shutil
import subprocess
from pathlib import Path

import pytest

from nearmost import _binding
from tests.conftest import ROOT

HEADER = (ROOT / "include/nearmost.h").read_text("utf-8")
LIBRARY = Path(_binding.library._name).resolve()


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed; gcc and binutils enable this")


def run_c(source, folder, header=HEADER):
    """Builds `source` against this text of the header, runs it with the package's library, and gives its output."""
    (folder / "nearmost.h").write_text(header)
    (folder / "main.c").write_text(source)
    flags = ["-std=c11", "-pedantic-errors", "-Wall", "-Werror", "-I.", f"-Wl,-rpath,{LIBRARY.parent}"]
    subprocess.run([tool("cc"), *flags, "main.c", LIBRARY, "-lm", "-o", "main"], cwd=folder, check=True)
    return subprocess.check_output(folder / "main", text=True)
