"""Shows progress and results to people."""

import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any

# This matches control characters, line separators, bidirectional overrides and lone surrogates.
_CONTROL = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# At most this many lines say how the input tables were read.
_MOST_READINGS = 5

_drawn_bars: list[Any] = []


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


def _enabled_logger() -> Any:
    """Return the package's logger if it is set to INFO or lower, and otherwise None."""
    # A program that has not imported logging has not turned it on, and is spared the import.
    if "logging" not in sys.modules:
        return None
    import logging

    logger = logging.getLogger("fastmlp")
    return logger if logger.isEnabledFor(logging.INFO) else None


def log(template: str, *values: object) -> None:
    """Log ``template.format(*values)`` at the INFO level, on a line apart from any progress bar."""
    if logger := _enabled_logger():
        bar = next(iter(_drawn_bars[:]), None)
        with nullcontext() if bar is None else bar.external_write_mode(sys.stderr):
            logger.info("%s", printable(template.format(*values)), stacklevel=2)


@contextmanager
def progress_bar(
    show: bool | None,
    title: str,
    total: int | None = None,
    unit: str = "tokens",
    log_seconds: float | None = None,
) -> Iterator[Callable[[int, str], None]]:
    """Yield ``advance(count, note)``. If `show` is None, only terminals and notebooks get a bar.

    With `log_seconds`, the progress is also logged at that interval, if logging is on.
    """
    with _bar(show, title, total, unit) as draw:
        if log_seconds is None or not _enabled_logger():
            yield draw
            return
        done = 0
        started = time.perf_counter()
        logged = started

        def advance(count: int, note: str) -> None:
            nonlocal done, logged
            draw(count, note)
            done += count
            if (now := time.perf_counter()) - logged > log_seconds:
                logged, rate = now, done / (now - started)
                amount = f"{done / total:.1%}" if total else f"{done:,} {unit}"
                log("{}: {}, {:,.0f} {}/s{}", title, amount, rate, unit, note and f", {note}")

        yield advance


@contextmanager
def _bar(
    show: bool | None, title: str, total: int | None, unit: str
) -> Iterator[Callable[[int, str], None]]:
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

        _drawn_bars.append(bar)
        try:
            yield advance
        finally:
            # tqdm compares bars by their position on the screen, so remove() might take another.
            _drawn_bars[:] = [other for other in _drawn_bars if other is not bar]
