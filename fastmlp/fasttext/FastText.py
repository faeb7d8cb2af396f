"""The model's class, under the names that programs import from fastText's binding."""

import os
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from fastmlp._util.checks import check_flag, check_integer, check_real, refuse
from fastmlp._util.cores import count_jobs
from fastmlp.data._inputs import read_texts
from fastmlp.evaluation._meter import Meter, Scores
from fastmlp.fasttext._testing import measure
from fastmlp.inference._fasttext_predictor import FastTextPredictor, Floats
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import QuantisedMatrix, StoredMatrix

__all__ = ["load_model"]


def load_model(
    path: PathLike, *, n_jobs: int | None = None, mmap: bool | None = None
) -> "_FastText":
    """Open a .bin or .ftz file that fastText wrote.

    Parameters
    ----------
    path : str or path-like
        A classifier, or word vectors. It may be compressed.
    n_jobs : int, optional
        Threads for a list of texts, and for ``test``. None means one, and -1 every usable core.
    mmap : bool, optional
        Whether to map the weights rather than copy them, so that processes share them. By default
        they are copied. Overwriting a mapped file in place can end the process.

    Returns
    -------
    _FastText
        The model.

    Raises
    ------
    ValueError
        If the file is not such a model, is cut short or inconsistent, or holds nan or infinity.
    """
    return _FastText(path, n_jobs=n_jobs, mmap=mmap)


def _check_string(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{name} must be a str, not the {type(value).__name__} {value!r:.40}")
    return value


def _refuse_line_break(place: str) -> NoReturn:
    raise ValueError(f"{place} must be one line; replace each '\\n' with a space")


def _decoded(entries: list[bytes], errors: str) -> list[str]:
    try:
        return [entry.decode("utf-8", errors) for entry in entries]
    except UnicodeDecodeError as error:
        error.reason += "; pass on_unicode_error='replace' to get_words, get_labels or predict"
        raise


class _Absent:
    """A part of the binding that is refused by name. A __getattr__ would slow all the others."""

    def __init__(self, why: str) -> None:
        self.why = why

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: object, owner: type) -> NoReturn:
        raise AttributeError(f"fastmlp's fastText model has no {self.name}: {self.why}")


def _copy_of(matrix: StoredMatrix) -> Floats:
    return matrix.decoded() if isinstance(matrix, QuantisedMatrix) else np.array(matrix)


class _FastText:
    """A trained fastText model. Any number of threads may use it, and it can be pickled.

    Parameters
    ----------
    model_path : str or path-like
        As `load_model` takes it, and `n_jobs` and `mmap`.
    args : None
        fastText's training settings, which are refused.

    Attributes
    ----------
    n_jobs : int or None
        Threads for a list of texts, and for ``test``.
    """

    quantize, save_model, set_matrices = (_Absent("it is never changed") for _ in range(3))
    get_analogies, get_nearest_neighbors = (
        _Absent("use fastmlp.load_facebook_vectors(path).most_similar") for _ in range(2)
    )
    get_meter = _Absent("use test, test_label or fastmlp evaluate")
    get_input_vector = _Absent("use get_input_matrix")
    get_line, get_subword_id, get_subwords = (_Absent("it only predicts") for _ in range(3))

    def __init__(
        self,
        model_path: PathLike,
        args: None = None,
        *,
        n_jobs: int | None = None,
        mmap: bool | None = None,
    ) -> None:
        refuse(args=args is not None)
        count_jobs(n_jobs)
        if not isinstance(model_path, str | os.PathLike):
            raise TypeError(f"the model's path must be a str or a path, not {model_path!r:.40}")
        mmap = mmap is not None and check_flag("mmap", mmap)
        self._model, self.n_jobs = FastTextPredictor.load(model_path, mmap), n_jobs
        self._file = self._model.file
        self._names: dict[str, list[str]] = {}  # the labels, by how they were decoded
        self._last_call: tuple[Any, Any] = None, None

    def __getitem__(self, word: str) -> Floats:
        return self.get_word_vector(word)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.get_word_id(word) >= 0

    def _checked(self, k: int, threshold: float) -> tuple[int, float]:
        self._model.require_labels()
        most = len(self._file.labels)
        k = most if k == -1 else min(check_integer("k, unless -1,", k, 1), most)
        return k, check_real("threshold", threshold, -np.inf)

    def _label_names(self, errors: str) -> list[str]:
        if errors not in self._names:
            self._names[errors] = _decoded(self._file.labels, errors)
        return self._names[errors]

    def predict(
        self, text: Any, k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> tuple[Any, Any]:
        """Find the likeliest labels.

        Parameters
        ----------
        text : str or iterable of str
            One line of text, or several.
        k : int, default=1
            The most labels for a text; -1 for no limit.
        threshold : float, default=0.0
            The least probability.
        on_unicode_error : str, default="strict"
            What ``bytes.decode`` does with labels that are not UTF-8.

        Returns
        -------
        labels : tuple of str, or list of list of str
            The likeliest first. With several texts, a list for each.
        probabilities : ndarray, or list of ndarray
            As fastText gives them, which is about 1e-5 too high.
        """
        # Checking the arguments anew would take longer than predicting a short line does.
        last, checked = self._last_call
        if (asked := (k, threshold, on_unicode_error)) != last:
            checked = *self._checked(k, threshold), self._label_names(on_unicode_error)
            self._last_call = asked, checked
        k, threshold, names = checked
        if isinstance(text, str):
            if "\n" in text:
                _refuse_line_break("the text")
            return self._model.compiled.predict_one(text, k, threshold, names)
        texts = read_texts(text, "text, unless it is a str,")
        for row, own in enumerate(texts):
            if "\n" in own:
                _refuse_line_break(f"the text in row {row}")
        return self._model.best(texts, k, threshold, names, count_jobs(self.n_jobs))

    def _measure(self, path: PathLike, k: int, threshold: float) -> Meter:
        return measure(self._model, path, *self._checked(k, threshold), count_jobs(self.n_jobs))

    def test(self, path: PathLike, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """Score the model on a file of fastText's labelled lines.

        Parameters
        ----------
        path : str or path-like
            The file, which may be compressed. Labels that the model lacks are ignored.
        k, threshold
            As `predict` takes them.

        Returns
        -------
        tuple of (int, float, float)
            The lines that had a label, the precision and the recall.
        """
        meter = self._measure(path, k, threshold)
        overall = meter.overall(undefined=np.nan)
        return meter.n_cases, overall.precision, overall.recall

    def test_label(
        self, path: PathLike, k: int = 1, threshold: float = 0.0
    ) -> dict[str, dict[str, float]]:
        """Score each label, on what `test` takes.

        Returns
        -------
        dict of dict
            For each label, "precision", "recall" and "f1score". One with no cases is nan.
        """
        found = self._measure(path, k, threshold).by_label(undefined=np.nan)
        rows = (found.get(label, Scores(0, 0, 0, np.nan)) for label in self._file.labels)
        return {
            name: {"precision": row.precision, "recall": row.recall, "f1score": row.f1}
            for name, row in zip(self.labels, rows, strict=True)
        }

    def get_word_vector(self, word: str) -> Floats:
        """Return a word's vector. An unknown word has its subwords' mean, or zeros."""
        return self._model.word_vector(_check_string("word", word))

    def get_sentence_vector(self, text: str) -> Floats:
        """Return a line's vector: a classifier's hidden layer, or the mean of unit word vectors."""
        if "\n" in _check_string("text", text):
            _refuse_line_break("the text")
        return self._model.text_vector(text)

    def get_dimension(self) -> int:
        """Return the length of a vector."""
        return self._file.arguments.dim

    def is_quantized(self) -> bool:
        """Return whether the input matrix is quantised, as in a .ftz file."""
        return isinstance(self._file.inputs, QuantisedMatrix)

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Return a list of the words, or with `include_freq` that and an array of their counts."""
        words = _decoded(self._file.words, on_unicode_error)
        return (words, self._file.word_counts.copy()) if include_freq else words

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Return the labels, as `get_words` does. An unsupervised model's labels are its words."""
        if not self._model.is_supervised:
            return self.get_words(include_freq, on_unicode_error)
        labels = _decoded(self._file.labels, on_unicode_error)
        return (labels, self._file.label_counts.copy()) if include_freq else labels

    @cached_property
    def words(self) -> list[str]:
        """The words, the most frequent first."""
        return list(self.get_words())

    @cached_property
    def labels(self) -> list[str]:
        """The labels with their prefix, the most frequent first."""
        return list(self.get_labels())

    @cached_property
    def _places(self) -> dict[bytes, int]:
        return {entry: n for n, entry in enumerate(self._file.words + self._file.labels)}

    def _place(self, name: str, entry: str) -> int:
        return self._places.get(_check_string(name, entry).encode("utf-8", "surrogatepass"), -1)

    def get_word_id(self, word: str) -> int:
        """Return a word's place in `words`, or -1."""
        return place if (place := self._place("word", word)) < len(self._file.words) else -1

    def get_label_id(self, label: str) -> int:
        """Return a classifier's label's place in `labels`, or -1."""
        return max(self._place("label", label) - len(self._file.words), -1)

    def get_input_matrix(self) -> Floats:
        """Return a copy of the rows of the words and then the buckets, decoded if quantised."""
        return _copy_of(self._file.inputs)

    def get_output_matrix(self) -> Floats:
        """Return a copy of the output rows, decoded if quantised."""
        return _copy_of(self._file.outputs)
