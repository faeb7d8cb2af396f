"""Shows progress and results to people."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

# The control characters, the separators of lines, and what reorders the text after it.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_READINGS = 5


def printable(text: str) -> str:
    """Escape control characters, so that users' text cannot steer the terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def reading_lines(readings: Iterable[str]) -> list[str]:
    """Return the lines that say how the tables were read."""
    lines = [f"Read {reading}" for reading in readings]
    if len(lines) > _MOST_READINGS:
        n_more = len(lines) - _MOST_READINGS + 1
        lines[_MOST_READINGS - 1 :] = [f"Read {n_more:,} more (see --json)"]
    return lines


def can_draw() -> bool:
    """Return whether the plot extra is installed."""
    return find_spec("matplotlib") is not None


def check_drawing(option: str) -> None:
    """Refuse an option that draws if the plot extra is missing, before any long work."""
    if not can_draw():
        raise ModuleNotFoundError(f"{option} needs the plot extra, or pip install matplotlib")


def shows_progress() -> bool:
    """Return whether standard error is a terminal or a notebook's cell, which can redraw a line."""
    if sys.stderr is None:
        return False
    # A Jupyter kernel replaces the stream with one of its own, which is not a terminal.
    jupyter = sys.modules.get("ipykernel.iostream")
    if jupyter is not None and isinstance(sys.stderr, jupyter.OutStream):
        return True
    return sys.stderr.isatty()


@contextmanager
def progress_bar(
    show: bool | None, title: str, total: int | None = None, unit: str = "tokens"
) -> Iterator[Callable[[int, str], None]]:
    """Yield ``advance(count, note)``. If `show` is None, only terminals and notebooks get a bar."""
    if show is None:
        show = shows_progress()
    if not show:
        yield lambda count, note: None
        return

    # The bar is text in notebooks too, since tqdm's widget warns unless ipywidgets is installed.
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # its monitor thread would outlive the call

    with Bar(
        desc=title, total=total, unit=f" {unit}", unit_scale=True, leave=False, dynamic_ncols=True
    ) as bar:

        def advance(count: int, note: str) -> None:
            bar.set_postfix_str(note, refresh=False)
            bar.update(count)

        yield advance
