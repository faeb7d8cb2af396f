"""Scores vectors on analogies and on rated word pairs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._util.checks import check_integer
from fastmlp.embeddings.vectors.search._nearest import unit_rows
from fastmlp.io._formats.evaluation_files import Analogies, Pairs

_SCORES_AT_ONCE = 1 << 23


class VectorScorer:
    """Finds the words of an evaluation list, taking the first key that matches each."""

    def __init__(
        self,
        keys: Sequence[str | int],
        vectors: NDArray[np.float32],
        restrict_vocab: int,
        case_insensitive: bool,
    ) -> None:
        top = slice(check_integer("restrict_vocab", restrict_vocab, 1))
        keys, vectors = keys[top], vectors[top]
        self.fold: Callable[[str], str] = str.upper if case_insensitive else str
        self.rows: dict[str, int] = {}
        self.first_rows = np.array(
            [self.rows.setdefault(self.fold(str(key)), row) for row, key in enumerate(keys)], int
        )
        self.vectors = vectors

    def _find(self, words: Sequence[str]) -> list[int] | None:
        rows = [self.rows.get(self.fold(word), -1) for word in words]
        return None if -1 in rows else rows

    def analogies(
        self, name: str, sections: Analogies, count_unknown: bool
    ) -> tuple[float, list[dict[str, Any]]]:
        """Return the accuracy, and each section's right and wrong questions, then the total's."""
        unit = unit_rows(self.vectors)
        results: list[dict[str, Any]] = []
        for section, questions in sections:
            found = [self._find(question) for question in questions]
            answers = self._solve(unit, np.array([rows for rows in found if rows], int))
            result: dict[str, Any] = {"section": section, "correct": [], "incorrect": []}
            for question, rows in zip(questions, found, strict=True):
                if rows or count_unknown:
                    verdict = "correct" if rows and answers.pop() == rows[3] else "incorrect"
                    result[verdict].append(tuple(map(self.fold, question)))
            results.append(result)
        total = {key: [q for r in results for q in r[key]] for key in ("correct", "incorrect")}
        scored = len(total["correct"]) + len(total["incorrect"])
        if not scored:
            raise ValueError(f"every analogy in {name} has a word without a vector")
        return len(total["correct"]) / scored, [*results, {"section": "Total accuracy", **total}]

    def _solve(self, unit: NDArray[np.float32], questions: NDArray[np.int64]) -> list[int]:
        """Return, last question first, the row nearest to b - a + c that is not a, b or c."""
        answers: list[int] = []
        variants = np.flatnonzero(self.first_rows != np.arange(len(unit)))
        step = max(1, _SCORES_AT_ONCE // max(1, len(unit)))
        for start in range(0, len(questions), step):
            given = questions[start : start + step, :3]
            scores = (unit[given[:, 1]] - unit[given[:, 0]] + unit[given[:, 2]]) @ unit.T
            np.put_along_axis(scores, given, -np.inf, axis=1)
            question, variant = np.nonzero((given[:, :, None] == self.first_rows[variants]).any(1))
            scores[question, variants[variant]] = -np.inf
            answers += self.first_rows[scores.argmax(axis=1)].tolist()
        return answers[::-1]

    def word_pairs(self, name: str, pairs: Pairs, count_unknown: bool) -> tuple[Any, Any, int]:
        """Return Pearson's and Spearman's correlations, and the pairs with an unknown word."""
        from scipy import stats  # slow to import, and needed nowhere else

        ratings, cosines, unknown = [], [], 0
        for first, second, rating in pairs:
            rows = self._find([first, second])
            unknown += rows is None
            if rows or count_unknown:
                ratings.append(rating)
                cosines.append(float(np.dot(*unit_rows(self.vectors[rows]))) if rows else 0.0)
        if len(pairs) - unknown < 2:
            raise ValueError(
                f"only {len(pairs) - unknown} of the {len(pairs)} pairs in {name} have vectors "
                "for both words; a correlation needs two"
            )
        return stats.pearsonr(ratings, cosines), stats.spearmanr(ratings, cosines), unknown
