"""Guards a long call against signals that would lose its work, and against a second call."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

# By default these end the process at once. Windows has no SIGHUP.
_TERMINATING = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Make SIGTERM and SIGHUP raise SystemExit, so that temporary files are removed.

    A signal that is ignored, as under nohup, or that has a handler already, is left alone.
    """
    is_exiting = False

    def exit_once(number: int, frame: object) -> None:
        nonlocal is_exiting
        # The signal often comes twice, and the second must not interrupt the cleaning up.
        if not is_exiting:
            is_exiting = True
            raise SystemExit(128 + number)

    is_main = threading.current_thread() is threading.main_thread()
    taken = [sig for sig in _TERMINATING if is_main and signal.getsignal(sig) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, exit_once)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


class HeldSignals:
    """A context that defers signals until `deliver` or its end. A second Ctrl-C is not deferred."""

    def __init__(self, active: bool) -> None:
        self.caught: int | None = None
        self._active = active and threading.current_thread() is threading.main_thread()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, *_TERMINATING) if self._active else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._catch)
        return self

    def _catch(self, number: int, frame: object) -> None:
        is_second_interrupt = self.caught == number == signal.SIGINT
        self.caught = number
        if is_second_interrupt:
            self.deliver()

    def deliver(self) -> None:
        """Do what the signal that was caught, if any, would have done."""
        number = self.caught
        self.caught = None
        if number is None:
            return
        if not callable(self._handlers[number]):
            raise SystemExit(128 + number)
        self._handlers[number](number, None)

    def __exit__(self, kind: object, *details: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
        if kind is None:
            self.deliver()


# The call that each model is running, by the model's id. An attribute would be copied with the
# model, and a copy made during the call would then be locked for good.
_running: dict[int, list[str]] = {}


@contextmanager
def exclusively(model: object, action: str) -> Iterator[None]:
    """Raise if another thread or a callback is already changing this model."""
    # `setdefault` is atomic, and a new list has an identity that shows which caller won.
    mine = [action]
    if (running := _running.setdefault(id(model), mine)) is not mine:
        raise RuntimeError(f"cannot call {action} while this model is in {running[0]}")
    try:
        yield
    finally:
        del _running[id(model)]
