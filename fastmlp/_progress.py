"""Progress bars on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(
    show: bool | None, title: str, total: int | None = None, unit: str = "tokens"
) -> Iterator[Callable[[int, str], None]]:
    """Yield ``advance(count, note)``. With `show` None, a bar appears only on a terminal."""
    if show is None:
        show = sys.stderr is not None and sys.stderr.isatty()
    if not show:
        yield lambda count, note: None
        return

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
