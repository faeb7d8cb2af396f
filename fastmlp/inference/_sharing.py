"""Fingerprints models, and caches those loaded with ``shared=True``, once in each process."""

import hashlib
import os
import threading
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from fastmlp.inference._predictor import BasePredictor, NetworkPredictor
from fastmlp.inference._predictor_file import load_predictor, to_plain
from fastmlp.io._files.text import PathLike

if TYPE_CHECKING:
    from fastmlp.inference._fasttext_predictor import FastTextPredictor


def _update_checksum(checksum: Any, value: Any) -> None:
    """Feed a value to the checksum, in a form that does not depend on how it was loaded."""
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, dict):
        value = sorted(value.items(), key=lambda item: str(item[0]))
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "biuf":
        checksum.update(f"{value.dtype.str}{value.shape}".encode())
        checksum.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
    elif isinstance(value, np.ndarray | np.generic):
        _update_checksum(checksum, value.tolist())
    elif not isinstance(value, list | tuple):
        checksum.update(f"{value!a},".encode())
    elif set(map(type, value)) <= {bytes, str}:  # A vocabulary would be slow a word at a time.
        checksum.update(ascii(list(value)).encode())
    else:
        checksum.update(f"[{len(value)}".encode())
        for item in value:
            _update_checksum(checksum, item)


def fingerprint(model: BasePredictor) -> str:
    """Return a checksum of all that a predictor's answers depend on, wherever it came from."""
    checksum = hashlib.sha256()
    if isinstance(model, NetworkPredictor):
        _update_checksum(checksum, to_plain(model))
    else:
        # The only other kind is fastText's. It is not imported, since most services never need it.
        _update_checksum(checksum, cast("FastTextPredictor", model).file)
    return checksum.hexdigest()[:32]


class Reference(NamedTuple):
    """Where a model is, how it is opened, and its `fingerprint`."""

    path: str
    mmap: str | None
    fingerprint: str


class Loaded(NamedTuple):
    """A predictor, its training data's columns, and its file's size and time when it was read."""

    reference: Reference
    model: BasePredictor
    origin: dict[str, Any]
    stamp: tuple[int, int]


_loaded: dict[tuple[str, str | None], Loaded] = {}
_loading = threading.Lock()


def _new_lock() -> None:
    # Another thread may have held the lock when the process forked.
    global _loading
    _loading = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


def load_once(path: PathLike, mmap: str | None) -> Loaded:
    """Return a file's model. It is read again only if the file has changed."""
    path = os.path.abspath(path)
    with _loading:
        status = os.stat(path)
        stamp = status.st_size, status.st_mtime_ns
        if (path, mmap) not in _loaded or _loaded[path, mmap].stamp != stamp:
            model, fitted = load_predictor(path, mmap)
            reference = Reference(path, mmap, fingerprint(model))
            _loaded[path, mmap] = Loaded(reference, model, fitted.get("origin_", {}), stamp)
        return _loaded[path, mmap]


def follow(reference: Reference) -> Loaded:
    """Return the model that another process referred to, and raise if its file has changed."""
    found = _loaded.get((reference.path, reference.mmap))
    if found and found.reference == reference:
        return found
    advice = "a Predictor that was loaded with shared=True needs its file wherever it is used"
    try:
        found = load_once(reference.path, reference.mmap)
    except FileNotFoundError as error:
        raise FileNotFoundError(error.errno, f"No such file; {advice}", reference.path) from None
    if found.reference != reference:
        raise ValueError(f"{reference.path} now holds another model; {advice}")
    return found
