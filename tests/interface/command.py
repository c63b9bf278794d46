"""The facts of the command, from its parser."""

import argparse


def _value(action):
    if action.nargs == 0:
        return "switch"
    gives = int if action.metavar == "SIZE" else action.type  # a size is an integer that may have a unit
    kind = "choice" if action.choices else gives.__name__ if gives in (int, float) else "text"
    count = {None: "", "?": "optional "}.get(action.nargs, f"{action.nargs} of ")
    repeats = ", repeated" * isinstance(action, argparse._AppendAction)
    return f"{count}{kind}{repeats}" + f", default {action.default}" * (action.default is not None)


def _name(action):
    return action.option_strings[-1] if action.option_strings else action.metavar or action.dest


def needs_less(old, new):
    """Whether both say what a command needs, and the new one only leaves out some flags."""
    before, after = (set(fact.removeprefix("needs ").split(", ")) for fact in (old, new))
    are_needs = old.startswith("needs ") and new.startswith("needs ")
    return are_needs and after <= before and all(name.startswith("-") for name in before - after)


def describe(parser):
    needs = [_name(action) for action in parser._actions if action.required]
    needs += ["|".join(map(_name, each._group_actions)) for each in parser._mutually_exclusive_groups if each.required]
    facts = {parser.prog: f"needs {', '.join(sorted(needs)) or 'nothing'}"}
    positions = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action.choices.values():
                facts |= describe(each)
        elif not isinstance(action, argparse._HelpAction):
            for flag in action.option_strings or [f"{_name(action)} (argument {positions.index(action) + 1})"]:
                facts[f"{parser.prog} {flag}"] = _value(action)
                facts |= {f"{parser.prog} {flag} {choice}": "allowed" for choice in action.choices or ()}
    return facts
