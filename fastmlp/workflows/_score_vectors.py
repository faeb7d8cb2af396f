"""Scores word vectors on lists of analogies or of rated word pairs."""

from typing import Any

from fastmlp.embeddings.vectors._evaluation import VectorScorer
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.io._files.paths import find_files
from fastmlp.io._formats.evaluation_files import EvaluationList


def score_vectors(
    path: str,
    lists: Any,
    *,
    restrict_vocab: int = 300_000,
    case_sensitive: bool = False,
    encoding: str = "utf-8",
) -> list[dict[str, Any]]:
    """Score the vectors in a file, as ``fastmlp evaluate`` does. Return a result for each list.

    `lists` are files, folders or globs, with four words a line, or two words and a rating.
    """
    vectors = open_vectors(path, encoding)
    scorer = VectorScorer(vectors.index_to_key, vectors.vectors, restrict_vocab, not case_sensitive)
    results = []
    for found in find_files(lists):
        file = EvaluationList(str(found.file), encoding)
        if file.holds_analogies():
            scores = _score_analogies(file, scorer)
        else:
            scores = _score_pairs(file, scorer, vectors, case_sensitive)
        results.append({"file": str(found.file), **scores})
    return results


def _score_analogies(file: EvaluationList, scorer: VectorScorer) -> dict[str, Any]:
    analogies = file.analogies()
    accuracy, sections = scorer.analogies(file.name, analogies, count_unknown=False)
    *counts, whole = (
        {
            "section": section["section"],
            "correct": len(section["correct"]),
            "scored": len(section["correct"]) + len(section["incorrect"]),
        }
        for section in sections
    )
    total = sum(len(questions) for _, questions in analogies)
    sizes = {"kind": "analogies", "total": total, "scored": whole["scored"]}
    return sizes | {"accuracy": accuracy, "sections": counts}


def _score_pairs(
    file: EvaluationList, scorer: VectorScorer, vectors: KeyedVectors, case_sensitive: bool
) -> dict[str, Any]:
    pairs, fold = file.word_pairs(), str if case_sensitive else str.lower
    # Subwords also give vectors to the words that the restricted vocabulary lacks.
    extended = with_words(vectors, (fold(word) for pair in pairs for word in pair[:2]))
    if extended is not vectors:
        scorer = VectorScorer(
            extended.index_to_key, extended.vectors, len(extended), not case_sensitive
        )
    pearson, spearman, n_unknown = scorer.word_pairs(file.name, pairs, count_unknown=False)
    sizes = {"kind": "pairs", "total": len(pairs), "scored": len(pairs) - n_unknown}
    return sizes | {"spearman": float(spearman[0]), "pearson": float(pearson[0])}
