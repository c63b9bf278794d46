"""The facts of the Python modules: what `__all__` lists, and the members of those classes."""

import ast
import dataclasses
import inspect
import re
import textwrap
from pathlib import Path

import nearmost
from tests.conftest import need

_INTERNAL = ("cli", "io")
_PROTOCOLS = ("__call__", "__enter__")


def public_modules():
    """Any other module whose name looks public is taken to be so."""
    paths = Path(nearmost.__file__).parent.iterdir()
    names = sorted(path.stem for path in paths if path.suffix == ".py" or (path / "__init__.py").exists())
    return [nearmost, *(need(f"nearmost.{name}") for name in names if name[0] != "_" and name not in _INTERNAL)]


def signature(function, *, is_method=False):
    """With no annotations, and no `self`."""
    parameters = list(inspect.signature(function).parameters.values())[is_method:]
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def _parameters(text):
    """Each one's position or kind, and its default."""
    given = ast.parse(f"def f{text}: pass").body[0].args
    ordered = given.posonlyargs + given.args
    defaults = [None] * (len(ordered) - len(given.defaults)) + given.defaults
    places = [(position, position < len(given.posonlyargs)) for position in range(len(ordered))]
    found = zip(
        ordered + given.kwonlyargs,
        places + ["keyword"] * len(given.kwonlyargs),
        defaults + given.kw_defaults,
        strict=True,
    )
    rest = {"*": (len(ordered), "()")} if given.vararg else {}
    rest |= {"**": ("keyword", "{}")} if given.kwarg else {}
    return {each.arg: (place, default and ast.unparse(default)) for each, place, default in found} | rest


def signature_grew(old, new):
    """Whether both are signatures, and the new one only adds parameters with defaults, behind the old ones."""
    (old_kind, *old_rest), (new_kind, *new_rest) = old.split(" ", 1), new.split(" ", 1)
    if old_kind != new_kind or old_kind not in ("function", "class", "method", "classmethod"):
        return False
    before, after = _parameters(*old_rest), _parameters(*new_rest)
    return before.items() <= after.items() and all(after[name][1] for name in after.keys() - before.keys())


def _assigned(function):
    """The public attributes that a method sets."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    stores = [node for node in ast.walk(tree) if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    return sorted(node.attr for node in stores if re.fullmatch(r"self\.[^_]\w*", ast.unparse(node)))


def _members(kind, package):
    """What a drop-in inherits from its original follows that package's version, and is left out."""
    facts = {}
    for base in reversed([base for base in kind.__mro__ if base.__module__.startswith(package)]):
        for name, member in vars(base).items():
            if inspect.isfunction(member):
                facts |= dict.fromkeys(_assigned(member), "attribute")
            if (name[0] == "_" and name not in _PROTOCOLS) or type(member).__module__.startswith("sklearn"):
                continue
            if isinstance(member, classmethod):
                facts[name] = f"classmethod {signature(getattr(kind, name))}"
            else:
                facts[name] = f"method {signature(member, is_method=True)}" if callable(member) else "attribute"
    return facts


def _class(name, kind, package):
    if dataclasses.is_dataclass(kind):
        return {name: "result", **{f"{name}.{field.name}": "attribute" for field in dataclasses.fields(kind)}}
    if issubclass(kind, tuple):
        return {name: f"tuple ({', '.join(kind._fields)})"}
    facts = {name: "exception" if issubclass(kind, Exception) else f"class {signature(kind)}"}
    for base in kind.__bases__:
        if base is not object and not re.match(rf"{package}.*\._", base.__module__):
            facts[f"{name} < {base.__name__}"] = "subclass"
    return facts | {f"{name}.{member}": fact for member, fact in _members(kind, package).items()}


def describe(module):
    facts = {f"{module.__name__}.__version__": "attribute"} if hasattr(module, "__version__") else {}
    for short in module.__all__:
        name, value = f"{module.__name__}.{short}", getattr(module, short)
        if inspect.isclass(value):
            facts |= _class(name, value, module.__name__.partition(".")[0])
        elif callable(value):
            facts[name] = f"function {signature(value)}"
        else:
            facts[name] = "module" if inspect.ismodule(value) else f"constant {value!r}"
    return facts
