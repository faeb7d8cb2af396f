"""A fit with unlabelled texts, which keeps its guesses only if they help.

That is tried on folds of the labelled rows. For each fold, the whole method is run without the
fold's answers, and so is a fit of the labels alone. The same rows then calibrate the final student.
No guess is ever taken for the truth.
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
# The student has more labels than its pilots had, which justifies scores this many times as large.
_MOST_GROWTH = 1.07
# The size of the scores is measured on this many unlabelled texts.
_MEASURED_TEXTS = 500


class UnlabelledTexts(NamedTuple):
    """Texts without answers, and what may help to compare them."""

    rows: TextRows
    teacher: Teacher | None


@dataclass(frozen=True, eq=False)
class _Fold:
    """The `judged` rows, and a fit of the labels alone that has `learned` only others."""

    learned: Dataset
    judged: TextRows
    alone: TextFit


class _Proven(NamedTuple):
    """A way to guess that has helped, and its pilot students' `scores` for rows of this `truth`.

    `pool_scores` are theirs for some unlabelled texts.
    """

    guesser: Guesser
    recipe: Recipe
    scores: Array
    truth: Truth
    pool_scores: Array


class _NoHelp(Exception):
    """The reason why the labels alone are kept."""


def _distinct(rows: TextRows, most: float = math.inf) -> TextRows:
    """Return the first copy of each text, in the same order."""
    firsts = np.sort(np.unique(rows.hashes, return_index=True)[1])
    return rows.take(firsts[: int(min(most, len(firsts)))])


def _new_texts(
    pool: TextRows, data: Dataset, given: TextRows | None, rng: np.random.Generator
) -> TextRows:
    """Return each unlabelled text once, in random order, but for blank and labelled ones.

    A text that is to judge the model must not be learned, even with a guessed answer.
    """
    labelled = [rows.hashes for rows in data.blocks()] + ([given.hashes] if given else [])
    hashes, firsts = np.unique(pool.hashes, return_index=True)
    is_new = ~np.isin(hashes, np.concatenate(labelled)) & (np.diff(pool.texts.starts)[firsts] > 0)
    pool = pool.take(rng.permutation(firsts[is_new]))
    return without_odd_rows(Dataset([pool]), rng).sample(math.inf) if len(pool) else pool


class UnlabelledFit:
    """Goes on from a fit of the labels `alone`. `TextFit` explains `data` and `usable`.

    After `run`, `fit` is the better of that and a student, and `facts` says how they compare.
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
        self._settings, self._targets, self._rng = alone.settings, alone.targets, rng
        # Validation rows that the user gave take the place of folds.
        self._given = alone.validation.rows if alone.validation and not alone.held else None
        self._data = without_odd_rows(data, rng)
        self._usable = replace(self._data, left_out=usable.left_out)
        self._pool = _new_texts(unlabelled.rows, data, self._given, rng)
        self._teacher = unlabelled.teacher
        self._proven: _Proven | None = None

    def run(self) -> None:
        """Try the guesses, and learn them if they help."""
        try:
            self._proven = self._prove()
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
        if self._given:
            return [(usable, self._given.take(self._rng.permutation(len(self._given))[:most]))]
        if len(usable) >= _ROWS_FOR_ONE_FOLD:
            rest, held = usable.split(_FOLD_FRACTION, most, targets.strata, self._rng)
            if len(judged := _distinct(held, most)) >= _LEAST_JUDGED:
                return [(rest, judged)]
        folds = folds_to_try(usable, None, targets)
        return [(usable.without(fold.hashes), _distinct(fold, most)) for fold in folds]

    def _fold(self, learned: Dataset, judged: TextRows) -> _Fold:
        if self._given:
            return _Fold(learned, judged, self.alone)
        settings, validating = replace(self._settings, verbose=False), (judged, self._targets)
        alone = TextFit(settings, learned, learned, self._targets, validating, self._rng)
        alone.run()
        return _Fold(learned, judged, alone)

    def _guesser(self, judged: TextRows) -> Guesser:
        """Return a guesser whose labelled texts start with the judged ones."""
        alone, most = self.alone, min(_MOST_KNOWN, block_texts(self._targets.width))
        others = self._data.sample(_KNOWN_BYTES, 2 * most)
        others = others.take(np.flatnonzero(~np.isin(others.hashes, judged.hashes)))
        labelled = TextRows.joined([judged, _distinct(others, most)])
        both = Dataset([labelled, self._pool]).sample(SAMPLE_BYTES, SAMPLE_TEXTS)
        table, seed = self._settings.embeddings, int(self._rng.integers(1 << 31))
        space = Space(both, self._teacher, table, alone.featurizer, alone.plan, seed)
        return Guesser(labelled, self._pool, space, self._targets, alone.plan)

    def _source(self, guesser: Guesser, learned: Dataset, alone: TextFit) -> Source:
        """Return what may be known of the answers, if only these rows are to be learned."""
        hidden = (
            np.append(learned.left_out, self._given.hashes) if self._given else learned.left_out
        )
        known = np.flatnonzero(~np.isin(guesser.labelled.hashes, hidden))
        if not len(known):
            raise _NoHelp("every labelled text is among those to validate on")
        return guesser.source(known, scorer_of(alone))

    def _prove(self) -> _Proven:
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
        truth, guesser = Truth(self.alone.judging_targets, judged.codes), self._guesser(judged)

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
                with_guesses.append((scorer := scorer_of(pilot))(fold.judged.texts))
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
