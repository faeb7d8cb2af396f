"""The binding's model class."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastmlp._old_names import binding_state
from fastmlp._util.checks import check_flag, check_integer, check_real, refuse
from fastmlp._util.cores import count_jobs, count_workers
from fastmlp._util.gradient_case import GradientCase
from fastmlp.data._inputs import read_texts
from fastmlp.evaluation._fasttext_scores import curves, measure
from fastmlp.evaluation._meter import Meter, Scores
from fastmlp.fasttext._arguments import (
    check_path,
    check_string,
    decoded,
    loss_name,
    progress_of,
    refuse_line_break,
)
from fastmlp.fasttext._meter import _Meter
from fastmlp.inference._fasttext_predictor import FastTextPredictor, LineClassifier
from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.fasttext_model import FastTextFile, QuantisedMatrix, StoredMatrix
from fastmlp.io._formats.fasttext_text import as_utf8
from fastmlp.io._formats.fasttext_writing import write_fasttext_model
from fastmlp.io._formats.model_file import is_model_file

# A file does not hold the learning rate, so fastText retrains a loaded model at this one.
_LR_OF_A_LOADED_MODEL = 0.05
_NOT_STORED = "a model's file does not hold that setting"


class _Stored:
    """A descriptor for a training setting that is stored in the model's file.

    A ``__getattr__`` would be simpler, but it would slow down every method call.
    """

    def __init__(self, field: str) -> None:
        self.field = field

    def __get__(self, model: "_FastText | None", owner: type) -> Any:
        if model is None:
            return self
        value = getattr(model._fasttext.file.arguments, self.field)  # noqa: SLF001
        return loss_name(value) if self.field == "loss" else value


class _Absent:
    """A descriptor that explains why an attribute is missing, unless the instance has set it."""

    def __init__(self, why: str) -> None:
        self.why = why

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: object, owner: type) -> NoReturn:
        raise AttributeError(f"this fastText model has no {self.name}: {self.why}")


def _open(path: PathLike, mmap: bool) -> LineClassifier:
    if not is_model_file(path):
        return FastTextPredictor.load(path, mmap)
    # Only a program that opens our own files pays for importing their reader.
    from fastmlp.fasttext._own_classifier import OwnClassifier
    from fastmlp.inference._serving import Predictor

    return OwnClassifier(Predictor.load(path, "r" if mmap else None), name_of(path))


def _lines(text: Any) -> list[str]:
    texts = read_texts(text)
    for row, line in enumerate(texts):
        if "\n" in line:
            refuse_line_break(f"the text in row {row}")
    return texts


def _copy_of(matrix: StoredMatrix) -> NDArray[np.float32]:
    return np.array(matrix) if isinstance(matrix, np.ndarray) else matrix.decoded()


def _checked_matrix(name: str, matrix: ArrayLike, n_rows: int) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        copy = np.array(matrix, np.float32, order="C")
    if copy.ndim != 2 or len(copy) != n_rows:
        raise ValueError(f"{name} must be a matrix of {n_rows:,} rows, not of shape {copy.shape}")
    # The sum is finite only if every number is, and it needs no second matrix.
    with np.errstate(invalid="ignore"):
        if not np.isfinite(copy.sum(dtype=np.float64)):
            raise ValueError(f"{name} holds nan or infinity")
    return copy


class _FastText:
    """A trained model. Any number of threads may use it, and it can be pickled.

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
    dim, ws, epoch, minCount, neg, wordNgrams, loss, bucket, minn, maxn, lrUpdateRate, t
        The settings that it was trained with.
    lr, thread, label, verbose, minCountLabel, pretrainedVectors
        The others, which a loaded model lacks.
    """

    __module__ = "fastmlp.fasttext.FastText"

    dim = _Stored("dim")
    ws = _Stored("ws")
    epoch = _Stored("epoch")
    neg = _Stored("neg")
    loss = _Stored("loss")
    t = _Stored("t")
    bucket = _Stored("bucket")
    minn = _Stored("minn")
    maxn = _Stored("maxn")
    minCount = _Stored("min_count")
    wordNgrams = _Stored("word_ngrams")
    lrUpdateRate = _Stored("lr_update_rate")
    lr = _Absent(_NOT_STORED)
    thread = _Absent(_NOT_STORED)
    label = _Absent(_NOT_STORED)
    verbose = _Absent(_NOT_STORED)
    minCountLabel = _Absent(_NOT_STORED)
    pretrainedVectors = _Absent(_NOT_STORED)
    seed = _Absent(_NOT_STORED)
    f = _Absent("its settings are attributes, such as dim and epoch")
    set_args = _Absent("give the settings to train_supervised or train_unsupervised")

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
        mmap = mmap is not None and check_flag("mmap", mmap)
        model = _open(check_path("the model's path", model_path), mmap)
        self.__setstate__({"_model": model, "n_jobs": n_jobs})

    @classmethod
    def from_trained(cls, file: FastTextFile, options: Mapping[str, Any]) -> Self:
        """Return the model that training made, given the settings under the binding's names."""
        model = cls.__new__(cls)
        attributes = vars(cls)
        state = {
            name: options[name] for name in options if isinstance(attributes.get(name), _Absent)
        }
        state["_model"] = FastTextPredictor(file, "this model", options.get("label"))
        model.__setstate__(state | {"n_jobs": None})
        return model

    def __getstate__(self) -> dict[str, Any]:
        caches = ("_names", "_last_call", "_words", "_label_ids", "labels")
        return {name: value for name, value in vars(self).items() if name not in caches}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # `quantize` and `set_matrices` replace `_model` in one step. They never change the labels,
        # so the caches of labels stay valid.
        self._model: LineClassifier
        self.n_jobs: int | None
        vars(self).update(binding_state(state))
        self._names: dict[str, list[str]] = {}  # the labels, by how they were decoded
        self._last_call: tuple[Any, Any] = None, None
        self._words: tuple[list[bytes] | None, list[str]] = None, []

    @property
    def _fasttext(self) -> FastTextPredictor:
        if not isinstance(model := self._model, FastTextPredictor):
            raise AttributeError(
                "this model is a TextClassifier, which here has only its labels, predict, test, "
                "test_label and get_meter; for the rest, open it with fastmlp.load"
            )
        return model

    def __getitem__(self, word: str) -> NDArray[np.float32]:
        return self.get_word_vector(word)

    def __contains__(self, word: object) -> bool:
        return isinstance(word, str) and self.get_word_id(word) >= 0

    # Labels for texts

    def _checked(self, k: int, threshold: float) -> tuple[int, float]:
        self._model.require_labels()
        most = len(self._model.labels)
        k = most if k == -1 else min(check_integer("k, unless -1,", k, 1), most)
        return k, check_real("threshold", threshold, -np.inf)

    def _label_names(self, errors: str) -> list[str]:
        if errors not in self._names:
            self._names[errors] = decoded(self._model.labels, errors)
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
            Those of a fastText model are about 1e-5 too high, as fastText gives them.
        """
        # Checking the arguments anew would take longer than predicting a short line does.
        last, checked = self._last_call
        if (asked := (k, threshold, on_unicode_error)) != last:
            checked = *self._checked(k, threshold), self._label_names(on_unicode_error)
            self._last_call = asked, checked
        k, threshold, names = checked
        if isinstance(text, str):
            if "\n" in text:
                refuse_line_break("the text")
            return self._model.best_of_one(text, k, threshold, names)
        return self._model.best(_lines(text), k, threshold, names, count_jobs(self.n_jobs))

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
        rows = (found.get(label, Scores(0, 0, 0, np.nan)) for label in self._model.labels)
        return {
            name: {"precision": row.precision, "recall": row.recall, "f1score": row.f1}
            for name, row in zip(self.labels, rows, strict=True)
        }

    def get_meter(self, path: PathLike, k: int = -1) -> _Meter:
        """Score the model at every threshold, on the `path` and `k` that `test` takes.

        Returns
        -------
        _Meter
            It has ``score_vs_true``, ``precision_recall_curve``, ``precision_at_recall`` and
            ``recall_at_precision``.
        """
        return _Meter(curves(self._model, path, self._checked(k, 0)[0], count_jobs(self.n_jobs)))

    # Vectors

    def get_word_vector(self, word: str) -> NDArray[np.float32]:
        """Return a word's vector. An unknown word has its subwords' mean, or zeros."""
        return self._fasttext.word_vector(check_string("word", word))

    def get_sentence_vector(self, text: str) -> NDArray[np.float32]:
        """Return a line's vector: a classifier's hidden layer, or the mean of unit word vectors."""
        if "\n" in check_string("text", text):
            refuse_line_break("the text")
        return self._fasttext.text_vector(text)

    def _nearest(
        self, words: list[str], signs: list[int], k: int, errors: str
    ) -> list[tuple[float, str]]:
        words = [check_string("a word", word) for word in words]
        found = self._fasttext.nearest_words(words, signs, check_integer("k", k, 0))
        return [(cosine, decoded([word], errors)[0]) for cosine, word in found]

    def get_nearest_neighbors(
        self, word: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        """Return the cosine and the word for each of the `k` nearest other words."""
        return self._nearest([word], [1], k, on_unicode_error)

    def get_analogies(
        self, wordA: str, wordB: str, wordC: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        """Return the neighbours of A - B + C, as `get_nearest_neighbors` does."""
        return self._nearest([wordA, wordB, wordC], [1, -1, 1], k, on_unicode_error)

    # The dictionary

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Return a list of the words, or with `include_freq` that and an array of their counts."""
        file = self._fasttext.file
        words = decoded(file.words, on_unicode_error)
        return (words, file.word_counts.copy()) if include_freq else words

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        """Return the labels, as `get_words` does. An unsupervised model's labels are its words."""
        if isinstance(self._model, FastTextPredictor) and not self._model.is_supervised:
            return self.get_words(include_freq, on_unicode_error)
        labels = decoded(self._model.labels, on_unicode_error)
        return (labels, self._fasttext.file.label_counts.copy()) if include_freq else labels

    @property
    def words(self) -> list[str]:
        """The words, the most frequent first."""
        entries = self._fasttext.file.words
        cached_entries, words = self._words
        if cached_entries is not entries:  # Pruning replaces the list.
            words = decoded(entries, "strict")
            self._words = entries, words
        return words

    @cached_property
    def labels(self) -> list[str]:
        """The labels with their prefix. A fastText model has the most frequent first."""
        return list(self.get_labels())

    def get_word_id(self, word: str) -> int:
        """Return a word's place in `words`, or -1."""
        return self._fasttext.dictionary.word_id(as_utf8(check_string("word", word)))

    @cached_property
    def _label_ids(self) -> dict[bytes, int]:
        return {label: number for number, label in enumerate(self._model.labels)}

    def get_label_id(self, label: str) -> int:
        """Return a classifier's label's place in `labels`, or -1."""
        return self._label_ids.get(as_utf8(check_string("label", label)), -1)

    def get_subword_id(self, subword: str) -> int:
        """Return the input row that a subword is hashed to, or -1 if there is none."""
        return self._fasttext.dictionary.subword_row(as_utf8(check_string("subword", subword)))

    def get_subwords(
        self, word: str, on_unicode_error: str = "strict"
    ) -> tuple[list[str], NDArray[np.int64]]:
        """Return the word, if it is known, and its subwords, and an array of their input rows."""
        found = self._fasttext.dictionary.subwords(as_utf8(check_string("word", word)))
        subwords = decoded([subword for subword, _ in found], on_unicode_error)
        return subwords, np.array([row for _, row in found], np.int64)

    def get_line(self, text: Any, on_unicode_error: str = "strict") -> tuple[list[Any], list[Any]]:
        """Return a line's words and its known labels, or for several lines a list of each."""
        model = self._fasttext
        words = []
        labels = []
        if isinstance(text, str) and "\n" in text:
            refuse_line_break("the text")
        for line in [text] if isinstance(text, str) else _lines(text):
            found = model.dictionary.split_line(as_utf8(line), model.skipped_prefix)
            words.append(decoded(found[0], on_unicode_error))
            labels.append(decoded(found[1], on_unicode_error))
        return (words[0], labels[0]) if isinstance(text, str) else (words, labels)

    # The weights

    def get_dimension(self) -> int:
        """Return the length of a vector."""
        return self._fasttext.file.arguments.dim

    def is_quantized(self) -> bool:
        """Return whether the input matrix is quantised, as in a .ftz file."""
        return isinstance(self._fasttext.file.inputs, QuantisedMatrix)

    def get_input_vector(self, ind: int) -> NDArray[np.float32]:
        """Return a copy of one row of the input matrix."""
        inputs = self._fasttext.file.inputs
        row = check_integer("ind", ind, 0, len(inputs) - 1)
        return np.array(inputs[row : row + 1][0])

    def get_input_matrix(self) -> NDArray[np.float32]:
        """Return a copy of the rows of the words and then the buckets, decoded if quantised."""
        return _copy_of(self._fasttext.file.inputs)

    def get_output_matrix(self) -> NDArray[np.float32]:
        """Return a copy of the output rows, decoded if quantised."""
        return _copy_of(self._fasttext.file.outputs)

    def set_matrices(self, input_matrix: ArrayLike, output_matrix: ArrayLike) -> None:
        """Replace the weights with copies of these. The rows stay as many, but `dim` may change."""
        file = (model := self._fasttext).file
        if isinstance(file.inputs, QuantisedMatrix):
            raise ValueError("a quantised model's matrices cannot be set; use its .bin file")
        inputs = _checked_matrix("input_matrix", input_matrix, len(file.inputs))
        outputs = _checked_matrix("output_matrix", output_matrix, len(file.outputs))
        if (dim := inputs.shape[1]) != outputs.shape[1]:
            raise ValueError(f"the matrices have {dim} and {outputs.shape[1]} columns")
        arguments = file.arguments._replace(dim=dim)
        self._model = model.with_file(
            replace(file, arguments=arguments, inputs=inputs, outputs=outputs)
        )

    def quantize(
        self,
        input: PathLike | None = None,
        qout: bool = False,
        cutoff: int = 0,
        retrain: bool = False,
        epoch: int | None = None,
        lr: float | None = None,
        thread: int | None = None,
        verbose: int | None = None,
        dsub: int = 2,
        qnorm: bool = False,
    ) -> None:
        """Make a classifier small, by product quantisation. If the call fails, nothing changes.

        Parameters
        ----------
        input : str or path-like, optional
            The labelled lines to retrain on.
        qout : bool, default=False
            Whether to quantise the output matrix too.
        cutoff : int, default=0
            How many words and n-grams to keep: those with the longest rows. 0 keeps all.
        retrain : bool, default=False
            Whether to train the rows that are kept again, if `cutoff` dropped any.
        epoch, lr : optional
            For retraining. By default, the model's. A loaded model's rate is 0.05.
        thread : int, optional
            Threads. By default, those that trained the model, or else every usable core.
        verbose : int, optional
            From 2 up, a terminal or a notebook shows the progress of retraining.
        dsub : int, default=2
            How many numbers of a row share one byte.
        qnorm : bool, default=False
            Whether to store each row's length apart, in one more byte.
        """
        # Only a program that quantises pays for importing the trainer.
        from fastmlp.workflows._fasttext.quantising import quantise_model

        model = self._fasttext
        if check_flag("retrain", retrain) and not input:
            raise ValueError("retrain=True needs input=, the file to train on")
        if verbose is None:
            verbose = getattr(self, "verbose", 2)
        progress_of(verbose)  # This checks its value.
        retraining = {
            "epoch": check_integer("epoch", epoch or self.epoch, int(retrain), 2**31 - 1),
            "lr": check_real("lr", lr or getattr(self, "lr", _LR_OF_A_LOADED_MODEL), 0),
            "label": model.label_prefix,
            "seed": getattr(self, "seed", 0),
            "verbose": int(verbose),
        }
        file = quantise_model(
            model.file,
            check_path("input", input) if retrain else None,
            retraining,
            cutoff=check_integer("cutoff", cutoff, 0),
            dsub=check_integer("dsub", dsub, 1),
            qnorm=check_flag("qnorm", qnorm),
            qout=check_flag("qout", qout),
            workers=count_workers(thread or getattr(self, "thread", None), "thread"),
        )
        self._model = model.with_file(file)

    def __fastmlp_gradient_case__(self, seed: int, input: Any) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        # Only a program that checks gradients pays for importing the trainer.
        from fastmlp.workflows._fasttext.gradient_case import gradient_case

        return gradient_case(self._model, input, getattr(self, "lr", _LR_OF_A_LOADED_MODEL), seed)

    def save_model(self, path: PathLike) -> None:
        """Write a .bin or .ftz file that fastText opens. If the call fails, an old file stays.

        Parameters
        ----------
        path : str or path-like
            A name that ends in .gz, .bz2, .xz or .zst is compressed, which fastText cannot read.
        """
        write_fasttext_model(check_path("path", path), self._fasttext.file)
