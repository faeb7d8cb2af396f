"""Keeps two calls from changing one model at once."""

from collections.abc import Iterator
from contextlib import contextmanager

# Kept apart from the models, so that a copy made in mid-call is free.
_running: dict[int, list[str]] = {}


@contextmanager
def exclusively(model: object, action: str) -> Iterator[None]:
    """Refuse to overlap another change, from a thread or a callback."""
    mine = [action]
    if (running := _running.setdefault(id(model), mine)) is not mine:
        raise RuntimeError(f"cannot call {action} while this model is in {running[0]}")
    try:
        yield
    finally:
        del _running[id(model)]
