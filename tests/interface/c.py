"""The facts of nearmost.h. Declarations come from its text, and every number from the compiler."""

import re

from tests.programs import run_c

_BODY = r"typedef {} (\w+) \{{(.*?)\}} \1;"
_SHOW_FIELD = """
#define SHOW(type, field) printf("%zu %zu %zu ", offsetof(type, field), sizeof ((type *)0)->field, sizeof(type))
#define SHOW_VALUE(value) printf("%.21Lg\\n", (long double)(value))
"""


def _macros(text):
    """Those that stand for a number, and the others."""
    defined = dict(re.findall(r"#define (NMST_\w+)(.*)", text))
    numbers = [name for name, body in defined.items() if re.match(r" [(\d-]", body)]
    return numbers, [name for name in defined if name not in numbers]


def _fields(body):
    return [re.fullmatch(r"(.*?) ?(\w+)", field.strip()).groups() for field in body.split(";")[:-1]]


def _measure(header, constants, structs, folder):
    """A line for each constant, with its value. Then one for each field: its offset, two sizes and its default."""
    steps = [f"SHOW_VALUE({name});" for name in constants]
    for struct, fields in structs.items():
        init = f"{struct.upper()}_INIT"
        for kind, field in fields:
            default = f"({struct}){init}.{field}" if init in header else "0"
            is_pointer = kind.endswith(("*", "_fn"))
            steps += [f"SHOW({struct}, {field});", f"SHOW_VALUE({'!!' * is_pointer}({default}));"]
    source = "\n".join(['#include "nearmost.h"', "#include <stdio.h>", _SHOW_FIELD, "int main(void) {", *steps, "}\n"])
    return iter(run_c(source, folder, header).splitlines())


def _number(text):
    return text if text.lstrip("-").isdecimal() else repr(float(text))


def _struct(name, fields, lines, has_defaults):
    """Only a struct that carries its size may grow, and only past its padding, so that the size tells."""
    facts, end = {}, 0
    for kind, field in fields:
        *places, default = next(lines).split()
        offset, size, whole = map(int, places)
        if offset > end:
            facts[f"C {name} at {end}"] = "padding"
        end = offset + size
        facts[f"C {name}.{field}"] = f"{kind}, {size} bytes at {offset}"
        if has_defaults:
            is_own_size = field == "size" and int(default) == whole
            facts[f"C {name}.{field}"] += f", default {'sizeof' if is_own_size else _number(default)}"
    if whole > end:
        facts[f"C {name} at {end}"] = "padding"
    shape = "that may grow" if fields[0] == ("size_t", "size") else f"of {whole} bytes"
    return {f"C {name}": f"struct {shape}", **facts}


def describe(header, folder):
    text = re.sub(r"/\*.*?\*/|\\\n|#ifdef __cplusplus.*?#endif", " ", header, flags=re.DOTALL)
    numbers, others = _macros(text)
    code = " ".join(re.sub(r"^#.*", "", text, flags=re.MULTILINE).split())
    enums = {name: re.findall(r"(?:^|,) (\w+)", body) for name, body in re.findall(_BODY.format("enum"), code)}
    structs = {name: _fields(body) for name, body in re.findall(_BODY.format("struct"), code)}
    constants = dict.fromkeys(numbers, "macro") | {member: name for name in enums for member in enums[name]}
    lines = _measure(header, constants, structs, folder)

    facts = {f"C {name}": "macro" for name in others} | {f"C {name}": "enum" for name in enums}
    facts |= {f"C {name}": f"{kind} {_number(next(lines))}" for name, kind in constants.items()}
    for name, fields in structs.items():
        facts |= _struct(name, fields, lines, f"{name.upper()}_INIT" in others)
    for declaration in re.sub(_BODY.format("(?:enum|struct)"), "", code).split(";")[:-1]:
        name = re.search(r"(\w+)(?:\)?\(|$)", declaration)[1]
        facts[f"C {name}"] = declaration.strip()
    return facts
