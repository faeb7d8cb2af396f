"""What the text classifier and the text regressor share."""

from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from fastmlp._util.checks import check_flag, check_real
from fastmlp._util.cores import count_jobs
from fastmlp._util.frames import is_frame
from fastmlp._util.gradient_case import GradientCase
from fastmlp._util.signals import exclusively
from fastmlp.data import _files
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._frames import origin_of_frame
from fastmlp.data._inputs import Origin, read_pairs, read_texts
from fastmlp.data._labelled import LabelledTexts
from fastmlp.data._matrices import read_weights
from fastmlp.data._targets import Targets
from fastmlp.data._unlabelled import read_unlabelled, without_answers
from fastmlp.inference._predictor_file import Progress
from fastmlp.inference._text_predictor import TextPredictor
from fastmlp.io._files.paths import find_files
from fastmlp.io._files.source import Layout
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.estimator_file import fields_from_plain, fields_to_plain
from fastmlp.io._labels.answers import Answers
from fastmlp.io._labels.inputs import labeled_inputs
from fastmlp.io._labels.reading import LabeledReader
from fastmlp.io._tables.beside import Beside
from fastmlp.io._tables.columns import Choice
from fastmlp.models._model import TaskModel
from fastmlp.network._labels import Array
from fastmlp.network._settings import draw_seed
from fastmlp.pretrained._teacher import open_teacher
from fastmlp.training._compression import compressed
from fastmlp.training._gradient_case import refuse_compressed, text_case
from fastmlp.training._text_fit import TextFit
from fastmlp.training._text_settings import TextSettings
from fastmlp.training.continuing._continuation import Continuation
from fastmlp.training.unlabelled._fit import UnlabelledFit, UnlabelledTexts

Fitted = TypeVar("Fitted", bound=TextPredictor[Any])
# Validation texts, and their answers as the user gave them.
Validating = tuple[TextRows, Any] | None


class ParsedAnswers(Protocol):
    """A user's `y`, checked."""

    def decoder(self, classes: Any = None) -> Any:
        """Return what turns scores into such answers, and into those that the model knew."""

    def targets(self, decoder: Any) -> Targets:
        """Return what a network with this decoder is to learn."""


def _columns_of(texts: Any) -> dict[str, Any]:
    """Return the attribute by which a model remembers a data frame's columns, if this is one."""
    return {"origin_": origin} if (origin := origin_of_frame(texts)) else {}


@dataclass(repr=False, eq=False)
class TextModel(TaskModel[Fitted], TextSettings):
    """Raw strings in, scores out."""

    def _parse(
        self, y: Any, name: str, counts: Array, weights: Array | None = None, known: Any = None
    ) -> ParsedAnswers:
        """Check `y`, whose row n answers `counts[n]` texts. `known` is a model's decoder."""
        raise NotImplementedError

    def _soft_labels(self) -> str | None:
        """Return a classifier's setting of that name."""
        return None

    def _from_file(self, answers: Answers) -> Any:
        """Return a file's answers as the rows of a `y`."""
        raise NotImplementedError

    def _predictor_for(self, fit: TextFit, decoder: Any) -> Fitted:
        raise NotImplementedError

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(draw_seed(self.random_state))

    def _origin(self) -> Origin:
        return getattr(self, "origin_", {}) if self._predictor else None

    def _read(
        self, texts: Any, y: Any, weights: Any, rng: np.random.Generator, known: Any = None
    ) -> tuple[Dataset, ParsedAnswers]:
        texts, y = read_pairs(texts, y, "texts", "y", self._origin() if known else None)
        weights, rows = read_weights(weights, len(texts)), TextRows.of(texts, np.arange(len(texts)))
        answers = self._parse(y, "y", np.ones(len(texts)), weights, known)
        # A text without weight must not bring in terms, or be one of those that validate.
        rows = rows if weights is None else rows.take(np.flatnonzero(weights))
        return Dataset.in_memory(rows, rng), answers

    def _read_validation(self, X_val: Any, y_val: Any, origin: Origin = None) -> Validating:
        if X_val is None and y_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("X_val and y_val must be given together")
        texts, y = read_pairs(X_val, y_val, "X_val", "y_val", origin)
        return TextRows.of(texts, np.arange(len(texts))), y

    def _with_teacher(self, unlabelled: TextRows | None) -> UnlabelledTexts | None:
        """Open any teacher. That comes before training, so that a mistake in it shows early."""
        if self.teacher is None:
            return None if unlabelled is None else UnlabelledTexts(unlabelled, None)
        if unlabelled is None:
            raise ValueError(
                "teacher= (--teacher) serves only to guess the answers of unlabelled texts; give "
                "those in unlabeled= (--unlabeled)"
            )
        return UnlabelledTexts(unlabelled, open_teacher(self.teacher, count_jobs(self.n_jobs)))

    def _train(
        self,
        data: Dataset,
        usable: Dataset,
        answers: ParsedAnswers,
        decoder: Any,
        validating: Validating,
        rng: np.random.Generator,
    ) -> TextFit:
        """Run a fit. `TextFit` explains the data."""
        held = None
        if validating:
            rows, y = validating
            held = rows, self._parse(y, "y_val", np.ones(len(rows)), None, decoder).targets(decoder)
        targets = answers.targets(decoder)
        fit = TextFit(self._settings(TextSettings), data, usable, targets, held, rng)
        fit.run()
        return fit

    def _keep_fit(self, fit: TextFit, decoder: Any, **attributes: Any) -> None:
        attributes |= {"n_iter_": fit.epochs, "n_terms_": len(fit.featurizer.keys)}
        attributes |= {"settings_": fit.chosen(), "_progress": fields_to_plain(fit.progress())}
        self._keep(self._predictor_for(fit, decoder), fit.history, **attributes)

    def _fit(
        self,
        data: Dataset,
        answers: ParsedAnswers,
        held: Validating,
        unlabelled: TextRows | None,
        rng: np.random.Generator,
        **kept: Any,
    ) -> None:
        decoder, pool = answers.decoder(), self._with_teacher(unlabelled)
        fit = self._train(data, data, answers, decoder, held, rng)
        if pool:
            (more := UnlabelledFit(fit, data, data, pool, rng)).run()
            fit, kept["unlabeled_"] = more.fit, more.facts
        fit.warn_if_guessing()
        self._keep_fit(fit, decoder, **kept)

    def fit(
        self,
        texts: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        unlabeled: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train. If this fails or is interrupted, an earlier model is kept.

        Parameters
        ----------
        texts : iterable of str, or data frame
            The texts. A frame's string columns are joined, and its numeric, boolean and
            categorical ones are learned beside them. Later rows must have all of these too.
        y : array-like
            Their targets; see the class.
        sample_weight : array-like of shape (n_texts,), optional
            Each text's weight.
        unlabeled : iterable of str, or data frame, optional
            More texts of the same kind, without targets. The model guesses those, with the help of
            any `teacher`, and learns the guesses if that improves it on held-out labelled texts.
        X_val, y_val : optional
            Texts and targets to validate on, in place of held-out ones. They are never learned.

        Returns
        -------
        self
        """
        with exclusively(self, "fit"):
            data, answers = self._read(texts, y, sample_weight, rng := self._rng())
            kept = _columns_of(texts)
            held = self._read_validation(X_val, y_val, kept.get("origin_", {}))
            pool = None
            if unlabeled is not None:
                pool = without_answers(read_texts(unlabeled, "unlabeled", kept.get("origin_", {})))
            self._fit(data, answers, held, pool, rng, **kept)
        return self

    def fit_file(
        self,
        path: Any,
        text: Choice = None,
        label: Choice = None,
        *,
        weight: str | int | None = None,
        numeric: Choice = None,
        categorical: Choice = None,
        label_separator: str | None = None,
        encoding: str = "utf-8",
        errors: str = "strict",
        delimiter: str | None = None,
        header: bool | None = None,
        quotechar: str | None = None,
        table: str | None = None,
        cache_dir: PathLike | None = None,
        unlabeled: Any = None,
        X_val: Any = None,
        y_val: Any = None,
    ) -> Self:
        """Train on files that may be larger than memory, and in any order.

        Parameters
        ----------
        path : str, path-like or a list of them
            Files, folders or globs, as `fastmlp.io.read_labeled` takes them.
        text, label, label_separator : optional
            As in `fastmlp.io.read_labeled`.
        weight : str or int, optional
            The column with each text's weight, as `sample_weight` in `fit`.
        numeric, categorical : str, int or a list of them, optional
            Columns of numbers and of categories to learn from beside the text. No others are read.
        encoding, errors, delimiter, header, quotechar, table : optional
            As in `fastmlp.io.read_labeled`.
        cache_dir : str or path-like, optional
            Where the texts are kept during training. By default, the system's temporary folder.
        unlabeled : str, path-like or a list of them, optional
            Files of texts to use as `fit` does: a text on each line, or tables with the same text
            columns. They are held in memory.
        X_val, y_val : optional
            As in `fit`.

        Returns
        -------
        self
        """
        layout = Layout(encoding, errors, delimiter, header, quotechar, table)
        files = find_files(path)
        inputs, beside = labeled_inputs(files, layout), Beside(numeric, categorical)
        soft_labels = self._soft_labels()
        reader = LabeledReader(inputs, text, label, label_separator, weight, soft_labels, beside)
        pool_files = None if unlabeled is None else find_files(unlabeled)
        with exclusively(self, "fit_file"):
            # A mistake in X_val shows early, unless the files must first name its columns.
            is_by_name, rng = beside.every or is_frame(X_val), self._rng()
            held = None if is_by_name else self._read_validation(X_val, y_val)
            shown = None if check_flag("verbose", self.verbose) else False
            data = _files.store(reader, rng, cache_dir, shown)
            y, weights = _files.by_code(self._from_file(reader.answers), reader)
            answers = self._parse(y, "y", data.counts, weights)
            origin, pool = _files.origin_of(reader.answers), None
            held = held or self._read_validation(X_val, y_val, origin)
            if pool_files is not None:
                pool = read_unlabelled(pool_files, files, layout, origin, shown)[0]
            self._fit(data, answers, held, pool, rng, origin_=origin)
        return self

    def fit_split(
        self,
        whole: LabelledTexts,
        training: LabelledTexts,
        held: LabelledTexts | None,
        refit: bool,
        unlabelled: TextRows | None = None,
    ) -> Self:
        """Fit for `fastmlp.train`, and return a copy that has learned only the `training` rows.

        With `refit`, this model then learns the `held` rows too. With `unlabelled` texts, the
        copy's ``labels_alone_`` is the predictor that it would have without those.

        :meta private:
        """
        y = whole.answers if whole.soft is None else whole.soft
        answers, rng = self._parse(y, "y", whole.data.counts, whole.weights), self._rng()
        decoder, pool = answers.decoder(), self._with_teacher(unlabelled)
        alone = self._train(whole.data, training.data, answers, decoder, None, rng)
        more = pool and UnlabelledFit(alone, whole.data, training.data, pool, rng)

        def keep() -> None:
            facts = {"unlabeled_": more.facts} if more else {}
            self._keep_fit(more.fit if more else alone, decoder, **facts)

        if more:
            more.run()
        (more.fit if more else alone).warn_if_guessing()
        keep()
        scored = copy(self)
        if more:
            scored.labels_alone_ = self._predictor_for(alone, decoder)
        if refit and held:
            (more or alone).take_in(held.rows())
            keep()
        return scored

    def _partial_fit(
        self, texts: Any, y: Any, classes: Any, sample_weight: Any, balanced: bool = False
    ) -> Self:
        with exclusively(self, "partial_fit"):
            earlier, rng = self._predictor, self._rng()
            data, answers = self._read(texts, y, sample_weight, rng, earlier and earlier.decoder)
            decoder = answers.decoder(classes)
            if earlier is None:
                self._with_teacher(None)  # A first fit would leave a teacher unused in silence.
                fit = self._train(data, data, answers, decoder, None, rng)
                self._keep_fit(fit, decoder, **_columns_of(texts))
                return self
            draft = self._draft(resume=True)
            saved = vars(draft).get("_progress")
            progress = fields_from_plain(Progress, saved) if saved else None
            more = Continuation(self._settings(TextSettings), earlier, progress)
            more.run(data, answers.targets(decoder), decoder, balanced, rng)
            vars(draft).update(
                _predictor=type(earlier)(
                    more.featurizer, more.network, decoder, more.prior, more.linear
                ),
                _progress=fields_to_plain(more.progress),
                n_terms_=len(more.featurizer.keys),
            )
            self._publish(draft)
        return self

    def hidden_activations(self, texts: Any, layer: int = -1) -> Array:
        """Return a hidden layer's outputs in prediction, as a vector for each text.

        Parameters
        ----------
        texts : iterable of str
            The texts.
        layer : int, default=-1
            An index into `hidden_layer_sizes`: 0 is the first hidden layer, and -1 the last.

        Returns
        -------
        float32 ndarray of shape (n_texts, n_units)

        Raises
        ------
        ValueError
            If the model has no such layer.
        """
        return np.asarray(self.predictor_.hidden_activations(texts, layer))

    def __fastmlp_gradient_case__(
        self, seed: int, texts: Any, y: Any, sample_weight: Any = None
    ) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        model: Self = self._snapshot()
        fitted, rng = model._predictor, np.random.default_rng(seed)
        refuse_compressed(fitted, can_continue="_progress" in vars(model))
        data, answers = model._read(texts, y, sample_weight, rng, fitted and fitted.decoder)
        targets = answers.targets(fitted.decoder if fitted else answers.decoder())
        return text_case(model._settings(TextSettings), fitted, data, targets, seed)

    def compress(self, max_mb: float) -> Self:
        """Shrink the model in place, so that its saved file takes at most `max_mb` megabytes.

        A model that fits is left as it is. Any other loses what ``partial_fit`` needs. If it is
        still too large at 8 bits a weight, it keeps the terms that matter most, at 4 bits.

        Parameters
        ----------
        max_mb : float
            The size, in millions of bytes.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If no model can be so small. The message gives the least size.
        """
        most = 1e6 * check_real("max_mb", max_mb, 1e-6, 1e9)
        with exclusively(self, "compress"):
            whole = self._fitted()
            if self._saved_size() > most:
                self._publish(self._holding(compressed(whole, most, self._size_holding)))
        return self

    def _holding(self, predictor: TextPredictor[Any]) -> Self:
        """Return a copy of the model that has a compressed predictor."""
        draft = self._draft(resume=True)
        vars(draft).update(_predictor=predictor, n_terms_=predictor.n_terms)
        vars(draft).pop("_progress", None)
        return draft

    def _size_holding(self, predictor: TextPredictor[Any]) -> int:
        draft: Self = self._holding(predictor)
        return draft._saved_size()
