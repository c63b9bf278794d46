"""The manual's samples run, its references match the interfaces, and its links lead somewhere."""

import contextlib
import re
import shlex
import subprocess
import sys

import pytest

from nearmost.cli import make_parser
from tests.conftest import ROOT, need
from tests.docs.sample_files import FILES
from tests.interface import c, command, python
from tests.programs import HEADER, run_c, tool

PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return [code for named, code in FENCE.findall(PAGES[page]) if named == language]


def samples(language, holding=""):
    """Runs a test with each such block's page, and its number among that page's blocks in the language."""
    found = [(page, n) for page in PAGES for n, code in enumerate(blocks(page, language)) if re.search(holding, code)]
    return pytest.mark.parametrize(("page", "number"), found, ids=[f"{page.name}-{n}" for page, n in found])


def run_python(code, names, request):
    if re.search(r"import cupy|device=.cuda(:\d)?.[,)]", code):
        request.getfixturevalue("cuda")
    for module in re.findall(r"^(?:from|import) ([\w.]+)", code, re.MULTILINE):
        need(module)
    if "Grid(" in code:
        need("pyproj")
    exec(code, names)


@samples("python")
def test_python_sample(page, number, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    names, (*earlier, code) = {}, blocks(page, "python")[: number + 1]
    for each in earlier:  # a sample may use their names
        with contextlib.suppress(pytest.skip.Exception):
            run_python(each, names, request)
    run_python(code, names, request)


def test_the_gradient_recipe_matches_torchs_own(request):
    torch, names = need("torch"), {"nearmost": need("nearmost")}
    torch.manual_seed(0)
    [code] = [code for code in blocks(ROOT / "docs/torch.md", "python") if ".backward()" in code]
    run_python(code, names, request)
    x, y = names["predicted"][:2].detach().double().requires_grad_(), names["target"][:2].double()
    squares = torch.cdist(x, y).square()
    own = torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist").topk(5, largest=False).values[..., 1:]
    spread = (own - names["spacing"].detach().mean()).square().sum() / (names["spacing"].numel() - 1)
    ((squares.amin(1).mean() + squares.amin(2).mean()) * 2 / 8 + 0.1 * spread).backward()
    torch.testing.assert_close(names["predicted"].grad[:2].double(), x.grad, rtol=1e-3, atol=1e-9)


@samples("c")
def test_c_sample(page, number, tmp_path):
    code = blocks(page, "c")[number]
    output = run_c(code, tmp_path)
    assert all(line in output.splitlines() for line in re.findall(r"prints: (.*) \*/", code))


CALLS_NEARMOST = r"(?m)^(?:.*\| )?nearmost [a-z].*"


@samples("sh", CALLS_NEARMOST)
def test_shell_sample(page, number, tmp_path, request):
    script = "\n".join(re.findall(CALLS_NEARMOST, blocks(page, "sh")[number].replace("\\\n", "")))
    if "--device cuda" in script:
        request.getfixturevalue("cuda")
    if "--plot" in script or ".png" in script:
        need("matplotlib")
    for name in FILES.keys() & set(script.split()):
        (tmp_path / name).write_bytes(FILES[name]())
    script = f'nearmost() {{ {shlex.quote(sys.executable)} -m nearmost "$@"; }}\n{script}'
    subprocess.run([tool("bash"), "-e", "-o", "pipefail", "-c", script], cwd=tmp_path, check=True)
    assert all((tmp_path / name).stat().st_size for name in re.findall(r" -o (\S+)", script))


def anchors(text):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"\]\(.*?\)|[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@every_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", PAGES[page])):
        target = (page.parent / path).resolve() if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target.read_text("utf-8"))
    assert page.name == "README.md" or f"(docs/{page.name})" in PAGES[ROOT / "README.md"]


@every_page
def test_no_sample_hides_under_another_name(page):
    assert not {language for language, _ in FENCE.findall(PAGES[page])} & {"py", "pycon", "bash", "shell", "console"}


def quoted(text):
    return set(re.findall(r"`([^`\n]+)`", FENCE.sub("", text)))


def calls(spans):
    return {span for span in spans if re.fullmatch(r"[\w.]+\(.*\)", span)}


PYTHON_REFERENCE = PAGES[ROOT / "docs/python.md"]


@pytest.mark.parametrize("name", ["nearmost", "nearmost.geo", "nearmost.xarray", "nearmost.torch", "nearmost.dask"])
def test_the_python_reference_has_every_name_and_signature(name):
    spans = quoted(PYTHON_REFERENCE.split(f"\n## `{name}`\n")[1].split("\n## ")[0])
    expected = {
        path.removeprefix(f"{name}.") + fact.partition(" ")[2] * fact.endswith(")")
        for path, fact in python.describe(need(name)).items()
        if fact not in ("module", "subclass") and not path.endswith("__enter__")
    }
    assert expected - spans == set()
    assert calls(spans) - expected == set()


def test_the_python_reference_has_every_drop_in():
    for module in python.public_modules():
        if f"\n## `{module.__name__}`\n" not in PYTHON_REFERENCE:
            [names] = re.findall(rf"^\| `{module.__name__}` \|(.*?)\|", PYTHON_REFERENCE, re.MULTILINE)
            assert quoted(names) == set(module.__all__)


def test_the_c_reference_has_every_name_and_signature(tmp_path):
    reference, facts = PAGES[ROOT / "docs/c.md"], c.describe(HEADER, tmp_path)
    names = {re.match(r"C (\w+)", name)[1] for name in facts} - {"NMST_API"}
    assert set(re.findall(r"\b(?:nmst|NMST)_\w+", FENCE.sub("", reference))) == names
    prototypes = [re.search(r"(\w+)\((?:void)?(.*)\)", fact) for fact in facts.values() if "NMST_API" in fact]
    expected = {"{}({})".format(each[1], ", ".join(re.findall(r"(\w+)(?:,|$)", each[2]))) for each in prototypes}
    assert calls(quoted(reference)) == expected
    for struct in (name[2:] for name, fact in facts.items() if fact.startswith("struct")):
        fields = {name.partition(".")[2]: fact for name, fact in facts.items() if name.startswith(f"C {struct}.")}
        shown = {"=".join([name, *re.findall(r"default (?!0$)(.*)", fact)]) for name, fact in fields.items()}
        [cell] = re.findall(rf"^\| `{struct}` \|.*?\|(.*?)\|", reference, re.MULTILINE)
        assert quoted(cell) == shown - {"size=sizeof"}


def test_the_manual_has_every_flag():
    manual = PAGES[ROOT / "docs/command.md"] + PAGES[ROOT / "docs/files.md"]
    flags = set(re.findall(r" (--?[\w-]+)", " ".join(command.describe(make_parser()))))
    assert flags - set(re.findall(r"(?<![\w-])--?[\w-]+", manual)) == set()
