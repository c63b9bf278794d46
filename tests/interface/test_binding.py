"""The ctypes binding agrees with the compiler, and the library exports just its headers."""

import ctypes
import re
import subprocess

from nearmost import _binding
from tests.conftest import ROOT, need
from tests.programs import HEADER, LIBRARY, tool

PRIVATE_HEADER = (ROOT / "src/chunks/private.h").read_text()


def _layouts(header, prefix, module):
    facts = {}
    for name in re.findall(rf"typedef struct {prefix}(\w+) \{{", header):
        struct = getattr(module, name.title().replace("_", ""))
        facts[f"sizeof({prefix}{name})"] = ctypes.sizeof(struct)
        for field, _ in struct._fields_:
            facts[f"offsetof({prefix}{name}, {field})"] = getattr(struct, field).offset
            facts[f"sizeof((({prefix}{name} *)0)->{field})"] = getattr(struct, field).size
    return facts


def _check(facts, folder):
    source = folder / "layouts.c"
    checks = [f'_Static_assert({fact} == {value}, "{fact}");' for fact, value in facts.items()]
    source.write_text("\n".join(["#include <nearmost.h>", "#include <chunks/private.h>", *checks, ""]))
    command = [
        tool("cc"),
        "-std=c11",
        "-pedantic-errors",
        "-fsyntax-only",
        f"-I{ROOT}/include",
        f"-I{ROOT}/src",
        source,
    ]
    assert subprocess.run(command, capture_output=True, text=True).stderr == ""


def test_layouts_and_constants(tmp_path):
    facts = {"NMST_HOST": _binding.HOST, "NMST_DEFAULT": _binding.DEFAULT}
    for prefix, table in [("", _binding.TYPES), ("METHOD_", _binding.METHODS), ("INVALID_", _binding.INVALID)]:
        facts |= {f"NMST_{prefix}{name.upper()}": value for name, value in table.items()}
    facts |= dict(zip(["NMST_SEEDING_GREEDY", "NMST_SEEDING_RANDOM"], _binding.SEEDINGS.values(), strict=True))
    _check(facts | _layouts(HEADER, "nmst_", _binding), tmp_path)


def test_private_layouts_and_constants(tmp_path):
    private = need("nearmost.dask._private")
    facts = {f"NMST_PRIVATE_{name.upper()}": value for value, name in enumerate(private.DUTIES)}
    _check(facts | _layouts(PRIVATE_HEADER, "nmst_private_", private), tmp_path)


def test_exports():
    listing = subprocess.check_output([tool("nm"), "-D", "--defined-only", LIBRARY], text=True)
    exported = {line.split()[-1] for line in listing.splitlines()}
    assert exported == set(re.findall(r"NMST_API [^(;#]*\b(nmst_\w+)\(", HEADER + PRIVATE_HEADER))
