"""How a fit reaches an estimator that other threads are reading.

A fit works on a draft, and ends by replacing the estimator's attributes in one step. Whatever
needs more than one of them takes a snapshot first, so it sees the old model or the new one.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Self
from weakref import WeakValueDictionary

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.estimator_file import SavedEstimator, is_fitted_name


class _Lease:
    """Shared by the snapshots of one fit. While it lives, that fit's arrays are being read."""


class _Snapshot(dict[str, Any]):
    """A snapshot's attributes, which hold the lease for as long as a caller has them."""

    lease: object


# These are keyed by an estimator's id. As attributes, they would be copied and pickled with it.
_leases: WeakValueDictionary[int, object] = WeakValueDictionary()
_previews: dict[int, tuple[int, dict[str, Any]]] = {}  # the fit's thread, and what others see
_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


class Estimator(SavedEstimator, BaseEstimator):  # type: ignore[misc]
    """The base of every model that learns from labels."""

    def _twin(self, attributes: dict[str, Any]) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__ = attributes
        return twin

    def _attributes(self, fitted: bool) -> dict[str, Any]:
        """Return the fitted attributes, or else all the others."""
        every = vars(self).copy().items()
        return {n: value for n, value in every if is_fitted_name(n, self._also_saved) == fitted}

    def _draft(self, resume: bool) -> Self:
        """Return a copy for a fit to work on. It is unfitted, unless the fit is to `resume`."""
        return self._twin(vars(self).copy() if resume else self._attributes(fitted=False))

    def _take_fit(self, other: Self) -> None:
        self.__dict__ = self._attributes(fitted=False) | other._attributes(fitted=True)

    def _publish(self, draft: Self) -> None:
        """Replace the fitted attributes with the draft's."""
        with _lock:
            self._take_fit(draft)
            _leases.pop(id(self), None)

    def _snapshot(self) -> Self:
        """Return a copy that no fit will change. It shares its arrays with this estimator."""
        with _lock:
            lease = _leases.setdefault(id(self), _Lease())
            thread, published = _previews.get(id(self), (None, vars(self)))
            attributes = _Snapshot(vars(self) if thread == threading.get_ident() else published)
        attributes.lease = lease
        return self._twin(attributes)

    def _fitted_snapshot(self) -> Self:
        if not (snapshot := self._snapshot()).__sklearn_is_fitted__():
            check_is_fitted(snapshot)  # for its message; it is too slow to ask every time
        return snapshot

    @contextmanager
    def _unread(self) -> Iterator[bool]:
        """Yield whether arrays may be written in place, since no snapshot exists or can begin."""
        with _lock:
            if id(self) not in _leases:
                yield True
                return
        yield False

    @contextmanager
    def _previewing(self, draft: Self) -> Iterator[None]:
        """Show an unfinished fit to a callback. Other threads' snapshots keep the published one."""
        published = self._draft(resume=True)
        try:
            with _lock:
                _previews[id(self)] = threading.get_ident(), published.__dict__
                self._take_fit(draft)
            yield
            draft._take_fit(self)  # the callback may have added attributes of its own
        finally:
            with _lock:
                self._take_fit(published)
                _previews.pop(id(self), None)

    def __getstate__(self) -> dict[str, Any]:
        # skops records the state's type, so the state is a plain dict, which cannot hold a lease.
        # The estimator itself is the lease instead, until its next fit is published.
        with _lock:
            _leases[id(self)] = self
            return dict(vars(self._snapshot()))

    @wraps(SavedEstimator.save)
    def save(self, path: PathLike) -> None:
        SavedEstimator.save(self._snapshot(), path)
