"""The public interfaces are those on record, they agree with each other, and the check sees each kind of break."""

import argparse
import inspect
import re
import runpy
import subprocess
import sys
import types

import pytest

import nearmost
from nearmost import geo
from nearmost.cli import make_parser
from tests import interface
from tests.conftest import ROOT, need
from tests.interface import c, command, python
from tests.programs import HEADER, run_c

BROKEN, UNRECORDED = "this breaks them", "record them with `make interface`"


def test_the_interfaces_are_those_on_record():
    if complaint := interface.complaint(interface.read(), interface.describe()):
        pytest.fail(complaint, pytrace=False)


def test_the_record_only_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(interface, "RECORD", tmp_path / "record.txt")
    interface.write({"f": "function (a)"})
    grown = {"f": "function (a, b=1)", "g": "constant 2"}
    monkeypatch.setattr(interface, "describe", lambda: grown)
    runpy.run_module(interface.__name__, run_name="__main__")
    assert interface.read() == grown
    monkeypatch.setattr(interface, "describe", lambda: {"f": "function (a)", "h": "constant 3"})
    with pytest.raises(SystemExit, match="g was constant 2, and is gone"):
        runpy.run_module(interface.__name__, run_name="__main__")
    assert interface.read() == grown


def edited(text, *edits):
    for old, new in edits:
        assert old in text
        text = text.replace(old, new)
    return text


def appended(struct, field):
    """The edits of the header that end a struct with one more field."""
    init = re.search(rf"\{{ sizeof\({struct}\).*(?= \}})", HEADER)
    return [(f"}} {struct};", f"    {field};\n}} {struct};"), *([(init[0], f"{init[0]}, 0")] if init else [])]


HEADER_CHANGES = {
    "no function": (BROKEN, [("NMST_API nmst_status nmst_threads_set(int64_t threads);", "")]),
    "hidden function": (BROKEN, [("NMST_API void nmst_index_destroy", "void nmst_index_destroy")]),
    "parameter type": (BROKEN, [("double gamma", "float gamma")]),
    "parameter order": (BROKEN, [("int64_t rows, int64_t columns", "int64_t columns, int64_t rows")]),
    "result type": (BROKEN, [("void nmst_index_destroy", "int nmst_index_destroy")]),
    "callback": (BROKEN, [("int (*nmst_progress_fn)", "void (*nmst_progress_fn)")]),
    "enum value": (BROKEN, [("NMST_METHOD_BRUTE = 2", "NMST_METHOD_BRUTE = 3")]),
    "no enum member": (BROKEN, [("NMST_METHOD_TREE = 1,", "")]),
    "macro value": (BROKEN, [("6370997.0", "6370997.5")]),
    "no macro": (BROKEN, [("NMST_VERSION", "NMST_RELEASE")]),
    "default": (BROKEN, [("300, 1e-4", "300, 1e-5")]),
    "pointer default": (BROKEN, [("sizeof(nmst_matrix_options), NULL", 'sizeof(nmst_matrix_options), "cpu"')]),
    "size default": (BROKEN, [("sizeof(nmst_matrix_options),", "16,")]),
    "field type": (BROKEN, [("uint64_t seed;", "int64_t seed;")]),
    "field order": (BROKEN, [("int64_t done;\n    int64_t total;", "int64_t total;\n    int64_t done;")]),
    "field name": (BROKEN, [("int64_t n_distinct;", "int64_t distinct;")]),
    "packing": (
        BROKEN,
        [("typedef struct nmst_kmeans_options", "#pragma pack(4)\ntypedef struct nmst_kmeans_options")],
    ),
    "field with no size to tell": (BROKEN, appended("nmst_image", "int64_t extra")),
    "field in padding": (BROKEN, appended("nmst_device_info", "int32_t extra")),
    "field past padding": (UNRECORDED, appended("nmst_device_info", "int64_t extra")),
    "new option": (UNRECORDED, appended("nmst_query_options", "int32_t extra")),
    "new member": (UNRECORDED, [("NMST_METHOD_BRUTE = 2", "NMST_METHOD_BRUTE = 2, NMST_METHOD_GRID = 3")]),
    "new function": (UNRECORDED, [("NMST_API void", "NMST_API int nmst_extra(void);\nNMST_API void")]),
    "new macro": (UNRECORDED, [("#define NMST_HOST", "#define NMST_EXTRA 7\n#define NMST_HOST")]),
    "version and comment": ("", [(nearmost.__version__, "9.9.9"), ("/* metres */", "/* m; see { docs } */")]),
}


def assert_verdict(verdict, before, after):
    complaint = interface.complaint(before, after)
    assert verdict in complaint if verdict else not complaint


@pytest.fixture(scope="module")
def header_facts(tmp_path_factory):
    return c.describe(HEADER, tmp_path_factory.mktemp("header"))


@pytest.mark.parametrize(("verdict", "edits"), HEADER_CHANGES.values(), ids=HEADER_CHANGES)
def test_a_change_to_the_header(header_facts, tmp_path, verdict, edits):
    assert_verdict(verdict, header_facts, c.describe(edited(HEADER, *edits), tmp_path))


MODULE = """
import dataclasses, typing
__all__ = ["LIMIT", "Fit", "Pair", "Tree", "Trouble", "find"]
LIMIT = 1.0
def find(points, k=1, *, squared=False, device="auto"): ...
class Trouble(RuntimeError): ...
class Pair(typing.NamedTuple):
    distances: int
    indices: int
@dataclasses.dataclass
class Fit:
    labels: int
class Tree:
    def __init__(self, data, leafsize=16):
        self.data = data
    def __call__(self, x, **options): ...
    @property
    def n(self): ...
    @classmethod
    def load(cls, path): ...
"""


def module_facts(source, path):
    path.write_text(source)
    module = types.ModuleType("sample")
    vars(module).update(runpy.run_path(str(path), run_name="sample"))
    return python.describe(module)


@pytest.mark.parametrize(
    ("verdict", "old", "new"),
    [
        (BROKEN, ', "find"]', "]"),
        (BROKEN, "LIMIT = 1.0", "LIMIT = 2.0"),
        (BROKEN, "(points,", "(rows,"),
        (BROKEN, "k=1", "k=2"),
        (BROKEN, "k=1", "k"),
        (BROKEN, "k=1, *", "*, k=1"),
        (BROKEN, "points, k=1", "points, /, k=1"),
        (BROKEN, "k=1", "queries=None, k=1"),
        (BROKEN, "squared=False, ", ""),
        (BROKEN, "squared=False", "squared=False, radius"),
        (BROKEN, "leafsize=16", "leafsize=10"),
        (BROKEN, ", **options", ""),
        (BROKEN, "def __call__", "def _call"),
        (BROKEN, "self.data =", "self._data ="),
        (BROKEN, "    @property\n", ""),
        (BROKEN, "    @classmethod\n", ""),
        (BROKEN, "RuntimeError", "OSError"),
        (BROKEN, "labels: int", "clusters: int"),
        (BROKEN, "indices: int", "indices: int\n    ranks: int = 0"),
        (UNRECORDED, "k=1", "k=1, radius=None"),
        (UNRECORDED, "squared=False", "mask=None, squared=False"),
        (UNRECORDED, "labels: int", "labels: int\n    inertia: float"),
        (UNRECORDED, '"find"]', '"find", "more"]\ndef more(x): ...'),
        (UNRECORDED, "    @property", "    def close(self): ...\n    @property"),
        ("", "(points, k=1", "(points: list, k: int = 1"),
        ("", "    @property", "    def _close(self): ...\n    @property"),
    ],
)
def test_a_change_to_a_module(tmp_path, verdict, old, new):
    before = module_facts(MODULE, tmp_path / "before.py")
    assert_verdict(verdict, before, module_facts(edited(MODULE, (old, new)), tmp_path / "after.py"))


PARSER = """
knn = parser.add_subparsers(dest="command").add_parser("knn")
knn.add_argument("points"); knn.add_argument("queries", nargs="?")
knn.add_argument("-k", type=int, default=1, help="neighbours")
knn.add_argument("-o", "--output")
knn.add_argument("--at", action="append")
knn.add_argument("--squared", action="store_true")
knn.add_argument("--method", choices=["auto", "tree"])
"""


def command_facts(source):
    parser = argparse.ArgumentParser("command")
    exec(source, {"parser": parser})
    return command.describe(parser)


@pytest.mark.parametrize(
    ("verdict", "old", "new"),
    [
        (BROKEN, '"knn"', '"search"'),
        (BROKEN, '"-o", ', ""),
        (BROKEN, "--squared", "--square"),
        (BROKEN, "default=1", "default=2"),
        (BROKEN, "type=int", "type=float"),
        (BROKEN, ', nargs="?"', ""),
        (BROKEN, '"points")', '"first", nargs="?"); knn.add_argument("points")'),
        (BROKEN, ', action="append"', ""),
        (BROKEN, ', action="store_true"', ""),
        (BROKEN, ', "tree"', ""),
        (BROKEN, '"--output"', '"--output", choices=["a"]'),
        (BROKEN, '"--output"', '"--output", required=True'),
        (BROKEN, '"points")', '"points"); knn.add_argument("--new", required=True)'),
        (UNRECORDED, '"points")', '"points"); knn.add_argument("--new", default=3)'),
        (UNRECORDED, '"tree"', '"tree", "brute"'),
        ("", "neighbours", "how many"),
    ],
)
def test_a_change_to_the_command(verdict, old, new):
    assert_verdict(verdict, command_facts(PARSER), command_facts(edited(PARSER, (old, new))))


SIZED = re.findall(r"sizeof\((nmst_\w+)\)", HEADER)
PROGRAM = (ROOT / "tests/interface/sized_structs.c").read_text()


def test_a_program_from_before_each_struct_last_grew(tmp_path):
    older = HEADER
    for struct in SIZED:
        assert f"DEFAULTS({struct}," in PROGRAM
        older, fields = re.subn(rf"\n.*;.*(\n\}} {struct};)", r"\1", older)
        older, defaults = re.subn(rf"(sizeof\({struct}\).*), \S+ \}}", r"\1 }", older)
        assert fields == defaults == 1
    expected = "nearest 3\ncount 1\npair 4\nfarthest 2\npairs 2\ninertia 0.5\n"
    expected += "image 4 nan\nbetween 0.5\nmean 0\ndevice cpu\n"
    assert run_c(PROGRAM, tmp_path, older) == run_c(PROGRAM, tmp_path) == expected


@pytest.mark.parametrize("struct", SIZED)
def test_a_program_that_is_newer_than_the_library(tmp_path, struct):
    output = run_c(PROGRAM, tmp_path, edited(HEADER, *appended(struct, "int64_t extra")))
    assert re.search(rf"status 1: {struct} has size \d+, .* a library as new as the header", output)
    assert "overrun" not in output


def defaults(*functions):
    parameters = [each for function in functions for each in inspect.signature(function).parameters.values()]
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def test_knn_has_the_options_of_an_index_and_its_query():
    both = defaults(nearmost.Index, nearmost.Index.query)
    assert defaults(nearmost.knn) | {"copy": True} == both | {"query_offsets": None}


@pytest.mark.parametrize("method", ["query", "within", "count"])
def test_places_are_searched_as_points_are(method):
    plain = python.signature(getattr(nearmost.Index, method))
    edits = {
        ", offsets=None": "",
        "queries=None": "lon=None, lat=None",
        "queries": "lon, lat",
        ", squared=False": "",
        ", dtype=None": "",
    }
    assert python.signature(getattr(geo.Index, method)) == re.sub("|".join(edits), lambda old: edits[old[0]], plain)


def own_facts(module):
    return {name.removeprefix(f"{module.__name__}."): fact for name, fact in python.describe(module).items()}


def test_dask_takes_the_plain_arguments_but_out_and_offsets():
    plain, lazy = own_facts(geo) | own_facts(nearmost), own_facts(need("nearmost.dask"))
    assert lazy.keys() - plain.keys() == {"Resampler.without"}
    for name in lazy.keys() & plain.keys():
        expected = re.sub(r"out=None, |, (query_)?offsets=None", "", plain[name])
        assert lazy[name] == expected or python.signature_grew(expected, lazy[name]), name


@pytest.mark.parametrize(
    ("line", "functions", "own"),
    [
        ("knn p", [nearmost.knn], {}),
        ("within p -r 1", [nearmost.Index, nearmost.Index.within], {}),
        ("distances x", [nearmost.cdist, nearmost.rbf], {}),
        ("farthest p -n 2", [nearmost.farthest_points], {}),
        ("kmeans p -k 2", [nearmost.kmeans], {}),
        ("resample s --var v --crs c -o o", [geo.resample, geo.mosaic], {"k": None}),  # it follows --sigma
    ],
)
def test_flags_have_pythons_names_and_defaults(line, functions, own):
    flags = vars(make_parser().parse_args(line.split()))
    expected = defaults(*functions, nearmost.limits) | own
    assert expected.keys() - flags.keys() <= {"mask", "out", "copy", "offsets", "query_offsets"}
    assert all(flags[name] == value for name, value in expected.items() if name in flags)


@pytest.mark.parametrize(
    ("struct", "functions"),
    [
        ("index", [nearmost.Index]),
        ("query", [nearmost.Index.query]),
        ("radius", [nearmost.Index.within]),
        ("matrix", [nearmost.cdist]),
        ("farthest", [nearmost.farthest_points]),
        ("kmeans", [nearmost.kmeans]),
        ("resample", [geo.resample]),
        ("blend", [geo.resample]),
    ],
)
def test_options_in_c_have_pythons_names_and_defaults(header_facts, struct, functions):
    prefix = f"C nmst_{struct}_options."
    fields = {name.removeprefix(prefix): fact.split()[-1] for name, fact in header_facts.items() if prefix in name}
    given = {name: float(fields[name]) for name in fields.keys() - {"size", "radius", "radii", "seeding", "clouds"}}
    zeros = (None, "auto", "raise", "k-means++", "euclidean")
    expected = {name: 0 if value in zeros else value for name, value in defaults(*functions).items()}
    assert given
    assert given.items() <= expected.items()


def test_importing_brings_only_public_names():
    script = "import nearmost; print(*sorted(name for name in vars(nearmost) if name[0] != '_'))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == sorted(nearmost.__all__)
