"""Programs written against a release keep working: no name, argument, default or flag may go.

``python tests/test_public_names.py > tests/saved/names-N.json`` lists them for a new release.
"""

import argparse
import copy
import inspect
import json
from importlib import import_module
from pathlib import Path

import pytest

from fastmlp import cli

MODULES = ("fastmlp", "fastmlp.fasttext", "fastmlp.io", "fastmlp.reference", "fastmlp.sparse")
# Methods that syntax calls, which the names with one underscore are not.
OPERATORS = {
    f"__{name}__"
    for name in (
        *("call", "contains", "enter", "exit", "getitem", "iter", "len", "setitem", "neg", "pow"),
        *(f"{r}{name}" for name in ("add", "sub", "mul", "matmul", "truediv") for r in ("", "r")),
    )
}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def shown(value):
    if isinstance(value, frozenset):
        return repr(sorted(value))
    return getattr(value, "__name__", None) or repr(value)


def signature(function):
    """Return each argument's place if it has one, and its default if it has one."""
    return {
        name: {
            "place": place if parameter.kind.name in POSITIONAL else None,
            "default": None if parameter.default is parameter.empty else shown(parameter.default),
        }
        for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items())
        if not parameter.kind.name.startswith("VAR_")
    }


def members(cls):
    """Yield what the package gives a class. What scikit-learn adds varies with its version."""
    for name in dir(cls):
        home = next(base for base in cls.__mro__ if name in vars(base))
        ours = home.__module__.startswith("fastmlp") and not name.startswith("set_")
        if (ours or name == "set_vecattr") and (name[0] != "_" or name in OPERATORS):
            yield name, getattr(cls, name)


def flags(parser):
    places = [action for action in parser._actions if not action.option_strings]
    for action in parser._actions:
        facts = {"default": shown(action.default), "nargs": action.nargs}
        facts |= {"required": action.required, "type": shown(action.type)}
        for name in action.option_strings or [f"argument {places.index(action)}"]:
            yield name, facts
            for choice in action.choices or ():
                yield f"{name} {choice}", {}


def public_names():
    """Return what is known of each name: a dict of arguments, or of facts."""
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = signature(value) if callable(value) else {"value": shown(value)}
            for member, own in members(value) if isinstance(value, type) else ():
                found[f"{path}.{member}"] = signature(own) if inspect.isroutine(own) else {}
    commands = next(a for a in cli._parser()._actions if isinstance(a, argparse._SubParsersAction))
    for command, parser in {"": cli._parser(), **commands.choices}.items():
        found |= {f"command {command} {flag}": facts for flag, facts in flags(parser)}
    return found


def breaks(then, now):
    """Yield each change that a program could notice."""
    for name, facts in then.items():
        if name not in now:
            yield f"{name} is gone"
            continue
        for key, old in facts.items():
            new = now[name].get(key, "gone")
            if isinstance(old, dict) and isinstance(new, dict):
                # An argument may gain a place or a default that it lacked.
                new = {fact: None if value is None else new[fact] for fact, value in old.items()}
            takes_several = (key, old, new) == ("nargs", None, "+")
            if new != old and not takes_several:
                yield f"{name}: {key} was {old}, and is {new}"
        for key, new in now[name].items():
            if facts and key not in facts and isinstance(new, dict) and new["default"] is None:
                yield f"{name} needs the new argument {key}"


RELEASES = sorted((Path(__file__).parent / "saved").glob("names-*.json"))


def test_every_released_name_stands():
    assert RELEASES
    for release in RELEASES:
        assert not list(breaks(json.loads(release.read_text()), public_names()))


@pytest.mark.parametrize(
    "change",
    [
        lambda now: now.pop("fastmlp.KeyedVectors.most_similar"),
        lambda now: now.pop("command embed --sg"),
        lambda now: now["command train --seed"].update(default="1"),
        lambda now: now["fastmlp.Word2Vec"].pop("window"),
        lambda now: now["fastmlp.Word2Vec"]["window"].update(default="6"),
        lambda now: now["fastmlp.Word2Vec"]["window"].update(place=None),
        lambda now: now["fastmlp.load"].update(kind={"place": 2, "default": None}),
    ],
)
def test_each_kind_of_break_is_noticed(change):
    then = public_names()
    now = copy.deepcopy(then)
    change(now)
    assert len(list(breaks(then, now))) == 1


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in public_names().items())
    print("{\n" + ",\n".join(lines) + "\n}")
