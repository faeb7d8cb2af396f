"""Holds Ctrl-C and SIGTERM back until the work has been saved."""

import signal
import threading
from typing import Any, Self


class HeldSignals:
    """A context in which a signal is only noted. A second Ctrl-C is delivered at once."""

    def __init__(self, active: bool) -> None:
        self.caught: int | None = None
        self._active = active and threading.current_thread() is threading.main_thread()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> Self:
        for number in (signal.SIGINT, signal.SIGTERM) if self._active else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._catch)
        return self

    def _catch(self, number: int, frame: object) -> None:
        again, self.caught = self.caught == number == signal.SIGINT, number
        if again:
            self.deliver()

    def deliver(self) -> None:
        """Do what the signal that was caught, if any, would have done."""
        number, self.caught = self.caught, None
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
