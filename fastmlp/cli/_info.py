"""Describe a saved model, or without one, show the version, instruction set and usable cores."""

import argparse

from fastmlp import workflows
from fastmlp.cli._output import show

_LISTED = 12


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add this command's arguments."""
    parser.add_argument(
        "model", nargs="?", metavar="MODEL", help="a file that fastmlp or fastText saved"
    )


def _as_text(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name}={item!r:.60}" for name, item in value.items())
    if isinstance(value, list):
        more = f", and {len(value) - _LISTED:,} more" if len(value) > _LISTED else ""
        return ", ".join(f"{item!s:.60}" for item in value[:_LISTED]) + more
    return f"{value:,}" if type(value) is int else str(value)


def run(args: argparse.Namespace) -> None:
    """Run this command."""
    facts = (
        workflows.describe_machine() if args.model is None else workflows.describe_model(args.model)
    )
    lines = (f"{name.replace('_', ' '):24} {_as_text(value)}" for name, value in facts.items())
    show(args.json, facts, lines)
