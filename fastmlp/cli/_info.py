"""Show the version, the instruction set in use and the usable cores."""

import argparse
import platform

from fastmlp import __version__
from fastmlp.cli._output import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments: there are none."""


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


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    facts = describe()
    lines = (
        f"{name.replace('_', ' '):25}{', '.join(value) if isinstance(value, list) else value}"
        for name, value in facts.items()
    )
    show(args.json, facts, lines)
