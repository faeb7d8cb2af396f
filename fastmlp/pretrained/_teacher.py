"""Opens the setting ``teacher=``, which gives each text a vector while a model is fitted."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastmlp._util.display import progress_bar
from fastmlp.io._formats.sentence_model import read_sentence_model
from fastmlp.io._formats.token_table import names_token_table
from fastmlp.network._labels import Floats
from fastmlp.pretrained._onnx_encoder import OnnxEncoder, onnx_runtime

# Files and pickles hold this in place of a teacher that was passed as a function or an object.
TEACHER_NOT_SAVED = "<a teacher given as an object>"
# A teacher is given this many texts at a time, and the progress bar then moves.
_TEXTS_AT_ONCE = 1024


def saved_teacher(setting: Any) -> str | None:
    """Return the setting `teacher` as a model file holds it."""
    if setting is None:
        return None
    return str(os.fspath(setting)) if isinstance(setting, str | os.PathLike) else TEACHER_NOT_SAVED


@dataclass(eq=False)
class Teacher:
    """A `function` from a list of texts to their vectors, whose answers are checked."""

    function: Callable[[list[str]], Any]
    width: int | None = None  # It is known after the first answer.

    def _checked(self, texts: list[str]) -> Floats:
        found = self.function(texts)
        try:
            with np.errstate(over="ignore"):
                dense = found.toarray() if hasattr(found, "toarray") else found
                vectors = np.asarray(np.asarray(dense), np.float32)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the teacher must return a matrix of numbers: {error}") from None
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.shape[1]:
            raise ValueError(
                f"the teacher must return a row for each text, and for {len(texts):,} texts it "
                f"returned the shape {vectors.shape}"
            )
        if vectors.shape[1] != (width := self.width or vectors.shape[1]):
            raise ValueError(
                f"the teacher's vectors had {width} numbers, and then {vectors.shape[1]}"
            )
        if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
            raise ValueError(
                f"the teacher's vector for {texts[is_finite.argmin()]!r:.60} holds NaN or infinity"
            )
        self.width = width
        return vectors

    def vectors(self, texts: list[str], advance: Callable[[int, str], None]) -> Floats:
        """Return a row for each of one or more texts. `advance` is a progress bar's."""
        parts = []
        for at in range(0, len(texts), _TEXTS_AT_ONCE):
            # A function may fill the same buffer each time.
            parts.append(self._checked(texts[at : at + _TEXTS_AT_ONCE]).copy())
            advance(len(parts[-1]), "")
        return np.concatenate(parts)

    def all_vectors(self, texts: list[str], shown: bool | None) -> Floats:
        """Return a row for each text, with a progress bar of its own."""
        with progress_bar(shown, "teacher", len(texts), "texts") as advance:
            return self.vectors(texts, advance)


def open_teacher(setting: Any, workers: int) -> Teacher:
    """Open a sentence encoder's name, folder or ONNX file, a function, or what has ``encode``."""
    if not isinstance(setting, str | os.PathLike):
        # A SentenceTransformer can be called too, but not with texts.
        function = None if isinstance(setting, bytes) else getattr(setting, "encode", setting)
        if not callable(function):
            raise TypeError(
                "teacher must be a model's name or folder, or a function from a list of texts to "
                f"their vectors, not {type(setting).__name__}"
            )
        return Teacher(function)
    if setting == TEACHER_NOT_SAVED:
        raise ValueError("the teacher was not saved; set teacher= again to refit")
    if not (names_token_table(setting) or os.path.isfile(setting)):
        raise FileNotFoundError(
            f"the teacher {setting} is neither a folder nor a name on the Hugging Face Hub, such "
            "as owner/name"
        )
    onnx_runtime()  # If that is missing, nothing need be downloaded.
    return Teacher(OnnxEncoder(read_sentence_model(setting), workers))
