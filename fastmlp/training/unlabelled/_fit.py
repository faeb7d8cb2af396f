"""Semi-supervised fitting, which trains on guessed labels (pseudo-labels) only if they help.

Whether they help is tested on folds of the labelled rows. For each fold, the whole method is run
without the fold's labels, which gives a *pilot* student. The pilots are compared with fits on the
labelled rows alone, and their scores then calibrate the final student. Guesses are never used for
validation.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.grams import Texts
from fastmlp._util.checks import warn
from fastmlp._util.display import progress_bar
from fastmlp.data._dataset import Dataset, TextRows
from fastmlp.data._odd_rows import without_odd_rows
from fastmlp.network._labels import Array
from fastmlp.pretrained._opening import open_embeddings
from fastmlp.pretrained._teacher import Teacher
from fastmlp.training._blending import Blend, growth, network_alone
from fastmlp.training._calibration import Truth
from fastmlp.training._cross_validation import folds_to_try
from fastmlp.training._text_fit import TextFit
from fastmlp.training.unlabelled._guesser import Guesser, Source, block_texts
from fastmlp.training.unlabelled._guessing import Recipe
from fastmlp.training.unlabelled._student import fit_student, scorer_of
from fastmlp.training.unlabelled._vectors import SAMPLE_BYTES, SAMPLE_TEXTS, Space
from fastmlp.training.unlabelled._verdict import compare

# Fewer unlabelled texts than this change nothing that can be measured.
_LEAST_UNLABELLED = 20
# Fewer labelled texts than this cannot tell whether guesses help.
_LEAST_JUDGED = 16
# From this many labelled texts up, one fold is enough.
_ROWS_FOR_ONE_FOLD = 2000
# That fold has this fraction of the rows.
_FOLD_FRACTION = 0.2
# It has at most this many.
_MOST_JUDGED = 2000
# The guesser learns at most this many labelled texts, since that takes cubic time.
_MOST_KNOWN = 4000
# Those are drawn from a sample of at most this many bytes.
_KNOWN_BYTES = 1 << 26
# The final student learns more labelled rows than its pilots did, so its scores may be this many
# times as large as theirs before they are scaled down.
_MOST_GROWTH = 1.07
# The size of the scores is measured on this many unlabelled texts.
_MEASURED_TEXTS = 500


class UnlabelledTexts(NamedTuple):
    """Unlabelled texts, and any teacher whose vectors help to find similar ones."""

    rows: TextRows
    teacher: Teacher | None


@dataclass(frozen=True, eq=False)
class _Fold:
    """The held-out rows (`judged`), the others (`learned`), and a supervised fit on those."""

    learned: Dataset
    judged: TextRows
    alone: TextFit


class _Proven(NamedTuple):
    """A way of guessing that helped in cross-validation.

    `scores` are the pilots' scores for the held-out rows, whose answers are in `truth`.
    `pool_scores` are their scores for a sample of the unlabelled texts.
    """

    guesser: Guesser
    recipe: Recipe
    scores: Array
    truth: Truth
    pool_scores: Array


class _NoHelp(Exception):
    """Raised with the reason why the unlabelled texts are not used."""


def _distinct(rows: TextRows, most: float = math.inf) -> TextRows:
    """Return the first copy of each text, in the same order."""
    firsts = np.sort(np.unique(rows.hashes, return_index=True)[1])
    return rows.take(firsts[: int(min(most, len(firsts)))])


def _new_texts(
    pool: TextRows, data: Dataset, validation: TextRows | None, rng: np.random.Generator
) -> TextRows:
    """Return the distinct unlabelled texts in random order, except blank and labelled ones.

    A text that the model will be validated on must not be trained on, even with a guessed label.
    """
    labelled = [rows.hashes for rows in data.blocks()] + ([validation.hashes] if validation else [])
    hashes, firsts = np.unique(pool.hashes, return_index=True)
    is_new = ~np.isin(hashes, np.concatenate(labelled)) & (np.diff(pool.texts.starts)[firsts] > 0)
    pool = pool.take(rng.permutation(firsts[is_new]))
    return without_odd_rows(Dataset([pool]), rng).sample(math.inf) if len(pool) else pool


class UnlabelledFit:
    """Tries to improve on `alone`, a fit on the labelled rows. `TextFit` explains the data sets.

    After `run`, `fit` is the better of `alone` and a student, and `facts` says how they compare.
    """

    def __init__(
        self,
        alone: TextFit,
        data: Dataset,
        usable: Dataset,
        unlabelled: UnlabelledTexts,
        rng: np.random.Generator,
    ) -> None:
        self.fit = self.alone = alone
        self.facts: dict[str, Any] = {"texts": len(unlabelled.rows), "learned": 0}
        self._settings = alone.settings
        self._targets = alone.targets
        self._rng = rng
        # Validation rows that the user gave take the place of folds.
        self._validation_rows = (
            alone.validation.rows if alone.validation and not alone.held else None
        )
        self._data = without_odd_rows(data, rng)
        self._usable = replace(self._data, left_out=usable.left_out)
        self._pool = _new_texts(unlabelled.rows, data, self._validation_rows, rng)
        self._teacher = unlabelled.teacher
        self._proven: _Proven | None = None

    def run(self) -> None:
        """Try the guesses, and learn them if they help."""
        try:
            self._proven = self._cross_validate()
        except _NoHelp as reason:
            warn(f"the unlabelled texts were not learned, since {reason}")
        else:
            self._teach(self._proven, self._usable)

    def take_in(self, rows: TextRows) -> None:
        """Learn the labelled rows that were not usable too. They improve the guesses as well."""
        self.alone.take_in(rows)
        if self._proven:
            self._teach(self._proven, self._data)

    def _splits(self) -> list[tuple[Dataset, TextRows]]:
        """Return the rows to learn and the rows to judge, for each trial."""
        usable, targets = self._usable, self._targets
        most = min(_MOST_JUDGED, block_texts(targets.width))
        if self._validation_rows:
            return [
                (
                    usable,
                    self._validation_rows.take(
                        self._rng.permutation(len(self._validation_rows))[:most]
                    ),
                )
            ]
        if len(usable) >= _ROWS_FOR_ONE_FOLD:
            rest, held = usable.split(_FOLD_FRACTION, most, targets.strata, self._rng)
            if len(judged := _distinct(held, most)) >= _LEAST_JUDGED:
                return [(rest, judged)]
        folds = folds_to_try(usable, None, targets)
        return [(usable.without(fold.hashes), _distinct(fold, most)) for fold in folds]

    def _fold(self, learned: Dataset, judged: TextRows) -> _Fold:
        if self._validation_rows:
            return _Fold(learned, judged, self.alone)
        settings = replace(self._settings, verbose=False)
        validating = (judged, self._targets)
        alone = TextFit(settings, learned, learned, self._targets, validating, self._rng)
        alone.run()
        return _Fold(learned, judged, alone)

    def _guesser(self, judged: TextRows) -> Guesser:
        """Return a guesser whose labelled texts start with the judged ones."""
        alone = self.alone
        most = min(_MOST_KNOWN, block_texts(self._targets.width))
        others = self._data.sample(_KNOWN_BYTES, 2 * most)
        others = others.take(np.flatnonzero(~np.isin(others.hashes, judged.hashes)))
        labelled = TextRows.joined([judged, _distinct(others, most)])
        both = Dataset([labelled, self._pool]).sample(SAMPLE_BYTES, SAMPLE_TEXTS)
        table = self._settings.embeddings
        seed = int(self._rng.integers(1 << 31))
        space = Space(both, self._teacher, table, alone.featurizer, alone.plan, seed)
        return Guesser(labelled, self._pool, space, self._targets, alone.plan)

    def _source(self, guesser: Guesser, learned: Dataset, alone: TextFit) -> Source:
        """Return the models to guess with, fitted without any label that `learned` leaves out."""
        hidden = learned.left_out
        if self._validation_rows:
            hidden = np.append(hidden, self._validation_rows.hashes)
        known = np.flatnonzero(~np.isin(guesser.labelled.hashes, hidden))
        if not len(known):
            raise _NoHelp("every labelled text is among those to validate on")
        return guesser.source(known, scorer_of(alone))

    def _cross_validate(self) -> _Proven:
        """Run the whole method once for each fold. Raise `_NoHelp` unless it gains."""
        if len(self._pool) < _LEAST_UNLABELLED:
            raise _NoHelp(f"only {len(self._pool)} of them are new and different")
        splits = self._splits()
        if (n_judged := sum(len(judged) for _, judged in splits)) < _LEAST_JUDGED:
            raise _NoHelp(f"only {n_judged} labelled texts can be held out to check guesses on")
        if self._settings.embeddings is not None:
            opened = open_embeddings(self._settings.embeddings)  # once, for all the fits
            self._settings = replace(self._settings, embeddings=opened)
        folds = [self._fold(*split) for split in splits]
        judged = TextRows.joined([fold.judged for fold in folds])
        truth = Truth(self.alone.judging_targets, judged.codes)
        guesser = self._guesser(judged)

        found = [guesser.evidence(self._source(guesser, f.learned, f.alone)) for f in folds]
        places = np.split(np.arange(n_judged), np.cumsum([len(f.judged) for f in folds])[:-1])
        recipe = Recipe.chosen(list(zip(found, places, strict=True)), truth)

        quiet = replace(self._settings, verbose=False)
        with_guesses, without, on_pool = [], [], []
        with progress_bar(self.alone.plan.progress, "checking", len(folds), "folds") as advance:
            for fold in folds:
                guesses = guesser.block_guesses(recipe, found.pop(0)).unlike(fold.judged)
                if len(guesses.rows) < _LEAST_UNLABELLED:
                    raise _NoHelp("hardly any of them is like the labelled texts")
                pilot = fit_student(quiet, fold.alone, fold.learned, guesses, self._rng)
                scorer = scorer_of(pilot)
                with_guesses.append(scorer(fold.judged.texts))
                on_pool.append(scorer(self._pool_sample()))
                without.append(scorer_of(fold.alone)(fold.judged.texts))
                advance(1, "")
        scores = np.concatenate(with_guesses)
        verdict = compare(truth, scores, np.concatenate(without), self.alone.prior)
        self.facts |= verdict.facts()
        if not verdict.helps:
            raise _NoHelp(verdict.reason())
        return _Proven(guesser, recipe, scores, truth, np.concatenate(on_pool))

    def _pool_sample(self) -> Texts:
        return self._pool.texts.between(0, _MEASURED_TEXTS)

    def _teach(self, proven: _Proven, learned: Dataset) -> None:
        """Train the student, and calibrate it by its pilots' scores."""
        guesser, recipe, scores, truth, pool_scores = proven
        guesses = guesser.guesses(recipe, self._source(guesser, learned, self.alone))
        student = fit_student(self._settings, self.alone, learned, guesses, self._rng)
        if truth.head != "squared":
            # The pilots' calibration holds only for scores of about their size.
            grown = growth(pool_scores, scorer_of(student)(self._pool_sample()), truth.head)
            factor = min(1, _MOST_GROWTH / grown)
            student.blend = Blend(factor, 0, factor * student.blend.offset)
        student.blend = student.blend.calibrated(truth, scores, self.alone.prior)
        student.judged = network_alone(truth, scores, self.alone.prior).scores(scores, 0), truth
        self.fit, self.facts = student, self.facts | {"learned": len(guesses.rows)}
