"""Describe a saved model, or else show the version, instruction set and usable cores."""

import argparse
import platform

from fastmlp import __version__
from fastmlp.cli._model_facts import facts_of
from fastmlp.cli._output import show

_LISTED = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a file that fastmlp or fastText saved"
    )


def _cpu_name() -> str:
    try:
        with open("/proc/cpuinfo") as file:
            names = [line.partition(":")[2] for line in file if line.startswith("model name")]
    except OSError:
        names = []
    return names[0].strip() if names else platform.processor() or platform.machine()


def describe() -> dict[str, object]:
    """Return the facts about this installation and machine."""
    import numpy as np

    from fastmlp._cores import usable_cores
    from fastmlp._native.dispatch import active_target, usable_targets

    return {
        "fastmlp": __version__,
        "instruction_set": active_target(),
        "usable_instruction_sets": usable_targets(),
        "usable_cores": usable_cores(),
        "cpu": _cpu_name(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={own!r:.60}" for name, own in value.items())
    if isinstance(value, list):
        more = f", and {len(value) - _LISTED:,} more" if len(value) > _LISTED else ""
        return ", ".join(f"{item!s:.60}" for item in value[:_LISTED]) + more
    return f"{value:,}" if type(value) is int else str(value)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    facts = describe() if args.model is None else facts_of(args.model)
    lines = (f"{name.replace('_', ' '):24} {_as_text(value)}" for name, value in facts.items())
    show(args.json, facts, lines)
