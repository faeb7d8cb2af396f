"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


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
