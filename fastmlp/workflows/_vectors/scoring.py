"""Scores vectors on lists of analogies or of rated word pairs, or on held-out sequences."""

import os
from typing import Any

from fastmlp._util.checks import check_integer
from fastmlp._util.frames import is_frame
from fastmlp.embeddings.vectors._evaluation import VectorScorer
from fastmlp.embeddings.vectors._hit_rate import count_hits
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors._subword_vectors import with_words
from fastmlp.evaluation._report import Report
from fastmlp.io._files.paths import find_files
from fastmlp.io._formats.evaluation_files import EvaluationList
from fastmlp.text._corpus import Corpus
from fastmlp.text._segmenter import tokenize_of
from fastmlp.text._sources import as_files, is_saved

HOW_TO_SCORE_SEQUENCES = (
    "To score held-out sequences, give sequences=True (--sequences) for a sequence on each line, "
    "or group= (--group) for an event log"
)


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
        try:
            if file.holds_analogies():
                scores = _score_analogies(file, scorer)
            else:
                _refuse_three_items(file, vectors)
                scores = _score_pairs(file, scorer, vectors, case_sensitive)
        except ValueError as error:
            raise ValueError(f"{error}. {HOW_TO_SCORE_SEQUENCES}") from None
        results.append({"file": str(found.file), **scores})
    return results


def _refuse_three_items(file: EvaluationList, vectors: KeyedVectors) -> None:
    """Refuse lines such as ``17 4 23``, whose last number may be a rating or an item."""
    lines = [line.split(" ") for _, line in file.lines]
    if all(len(items) == 3 and all(map(str.isdecimal, items)) for items in lines):
        lasts = (items[2] for items in lines)
        if any(last in vectors.key_to_index or int(last) in vectors.key_to_index for last in lasts):
            raise ValueError(
                f"each line of {file.name} could be three items, or two and a rating; if they are "
                "ratings, put tabs between the columns"
            )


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


def score_sequences(model: Any, data: Any, k: int, **reading: Any) -> Report:
    """Score vectors by their hit rate. `reading` has the options of `Corpus`."""
    k, is_path = check_integer("k", k, 1), isinstance(model, str | os.PathLike)
    wv = open_vectors(model, reading["encoding"]) if is_path else getattr(model, "wv", model)
    if not isinstance(wv, KeyedVectors):
        raise TypeError(f"sequences are scored with word or item vectors, not {model!r:.60}")
    text = _held_out(model, data, reading).encoded
    if text.n_shards > 1 or text.vocabulary.seen.distinct > len(text.vocabulary):
        raise ValueError(
            "the held-out Corpus lacks some of its items; read it without min_count, "
            "max_vocab_size and comm"
        )
    found = count_hits(wv, text, k)
    if not found.pairs:
        raise ValueError(
            "no held-out sequence has two different items; an event log needs group= (--group)"
        )
    if not found.known_pairs:
        raise ValueError(
            f"each of the {found.pairs:,} held-out pairs has an item without a vector; the data "
            f"have items such as {text.vocabulary.words(slice(3))!r:.100}, and the vectors "
            f"{wv.index_to_key[:3]!r:.100}"
        )

    def scores(hits: int) -> dict[str, float]:
        return {"hit rate": hits / found.known_pairs, "hit rate of all pairs": hits / found.pairs}

    counts = {name: getattr(found, name) for name in ("pairs", "repeats", "unknown_items")}
    return Report(
        "recommend",
        found.known_pairs,
        scores(found.hits),
        baselines={"most popular items": scores(found.popular_hits)},
        sequences={"k": k, "sequences": text.n_sentences, **counts},
        read=list(text.readings),
        title=f"Hit rate of {os.fspath(model) if is_path else 'the vectors'}",
    )


def _held_out(model: Any, data: Any, reading: dict[str, Any]) -> Corpus:
    is_log = reading["group"] is not None or reading["order"] is not None
    saved = data[0] if isinstance(data, list) and len(data) == 1 else data
    if isinstance(data, Corpus) or is_saved(saved):
        if is_log or reading["text"] is not None:
            raise ValueError("a Corpus has no columns, so leave out text=, group= and order=")
        return data if isinstance(data, Corpus) else Corpus.load(saved)
    if is_log:
        return Corpus(data, **reading)
    is_raw = is_frame(data) or as_files(data) or _lists_strings(data)
    return Corpus(data, tokenize=tokenize_of(model) if is_raw else False, **reading)


def _lists_strings(data: Any) -> bool:
    return hasattr(data, "__len__") and isinstance(next(iter(data), None), str)
