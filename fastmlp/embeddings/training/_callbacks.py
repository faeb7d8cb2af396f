"""Code that runs between epochs."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeAlias

from fastmlp._util.public import public

_EVENTS = ("on_train_begin", "on_epoch_begin", "on_epoch_end", "on_train_end")
# Word2Vec, which imports this module, or a subclass that the user's own methods name.
Model: TypeAlias = Any


@public
class CallbackAny2Vec:
    """A base for the objects in `callbacks`. Override any of its methods.

    Each is given the model, whose vectors are up to date. It may read, score, save or edit them,
    and change `alpha`, `min_alpha` or ``wv.vectors_lockf``. An exception that it raises ends the
    training, and the model keeps what it has learnt.
    """

    def on_train_begin(self, model: Model) -> None:
        """Run before the first epoch."""

    def on_epoch_begin(self, model: Model) -> None:
        """Run before each epoch."""

    def on_epoch_end(self, model: Model) -> None:
        """Run after each epoch."""

    def on_train_end(self, model: Model) -> None:
        """Run after the last epoch."""


def check_callbacks(callbacks: Any) -> list[Any]:
    """Return the callbacks as a list. Any object with one of the four methods will do."""
    if callbacks is not None and not isinstance(callbacks, Iterable):
        raise TypeError(f"callbacks must be a list, not {callbacks!r:.60}")
    listed = list(callbacks or ())
    for callback in listed:
        if isinstance(callback, type) or not any(hasattr(callback, event) for event in _EVENTS):
            raise TypeError(f"callbacks must be CallbackAny2Vec objects, not {callback!r:.60}")
    return listed


def bind_callbacks(callbacks: Iterable[Any], model: Model) -> dict[str, list[Callable[[], object]]]:
    """Return what to call at each event."""
    return {
        event: [partial(getattr(each, event), model) for each in callbacks if hasattr(each, event)]
        for event in _EVENTS
    }
