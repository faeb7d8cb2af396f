"""Writes the nearest neighbours of every key as a table."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from fastmlp._util.checks import check_integer
from fastmlp._util.display import progress_bar
from fastmlp.embeddings.vectors._keyed_table import Key, checked_keys
from fastmlp.embeddings.vectors._keyed_vectors import KeyedVectors
from fastmlp.embeddings.vectors._opening import open_vectors
from fastmlp.embeddings.vectors.search._queries import searched_slice
from fastmlp.io._files.paths import check_outputs
from fastmlp.io._files.replace import STDOUT
from fastmlp.io._files.text import PathLike
from fastmlp.io._tables.output import writing
from fastmlp.io._tables.output.spool import Added, AnsweredInput

# About this many rows of the table are in memory at a time.
_ROWS_AT_ONCE = 50_000
# Further digits of a cosine in float32 are rounding error.
_DECIMALS = 6


def write_neighbours(
    vectors: PathLike | KeyedVectors,
    output: PathLike,
    *,
    topn: int = 10,
    restrict_vocab: int | None = None,
    output_format: str | None = None,
    encoding: str = "utf-8",
    progress: bool | None = None,
) -> dict[str, Any]:
    """Write every key's nearest neighbours as a table, as ``fastmlp similar --all`` does.

    Parameters
    ----------
    vectors : path or KeyedVectors
        A vector file or a model file, or vectors such as ``model.wv`` or ``model.dv``.
    output : path
        The table, with the columns key, rank, neighbour and similarity. "-" is standard output.
    topn : int, default=10
        How many neighbours to write for each key.
    restrict_vocab : int, optional
        Take the neighbours only from this many of the most frequent keys.
    output_format : {"csv", "tsv", "jsonl", "parquet"}, optional
        By default, the suffix of `output`.
    encoding : str, default="utf-8"
        The encoding of a vector file.
    progress : bool, optional
        Whether to show a progress bar. By default, terminals and notebooks get one.

    Returns
    -------
    dict
        The "output", its number of "rows", and the number of "keys" that have neighbours.
        "skipped" counts the other keys, such as those with a zero vector, and "guarded_cells"
        counts the cells that a spreadsheet would have run as formulas.
    """
    path = STDOUT if output == "-" else os.fspath(output)
    kind, topn = writing.output_format(path, output_format), check_integer("topn", topn, 1)
    searched = searched_slice(restrict_vocab)
    if isinstance(vectors, KeyedVectors):
        check_outputs([path])
        wv = vectors
    elif isinstance(vectors, str | os.PathLike):
        check_outputs([path], models=[vectors])
        wv = open_vectors(vectors, encoding)
    else:
        raise TypeError(
            f"vectors must be a path or KeyedVectors, such as model.wv, not {vectors!r:.60}"
        )
    keys, n_answered = checked_keys(wv), 0
    candidates = None if restrict_vocab is None else keys[searched]
    topn = min(topn, len(keys))

    def batches() -> Iterator[tuple[list[dict[str, Key]], Added]]:
        nonlocal n_answered
        step = 1 + _ROWS_AT_ONCE // max(topn, 1)
        with progress_bar(progress, "Searching", len(keys), "keys") as advance:
            for start in range(0, len(keys), step):
                queries = keys[start : start + step]
                neighbours, cosines = wv.top_k(queries, topn, candidates)
                found = ~np.isnan(cosines)
                n_answered += int(found.any(axis=1).sum())
                query, place = found.nonzero()
                rounded = cosines[found].astype(float).round(_DECIMALS).clip(-1, 1)
                columns = [(place + 1).tolist(), neighbours[found].tolist(), rounded.tolist()]
                yield [{"key": queries[at]} for at in query.tolist()], columns
                advance(len(queries), "")

    example = keys[0] if keys else ""
    table = AnsweredInput(["key"], batches(), [("key", [example])])
    added = ["rank", "neighbour", "similarity"]
    written = writing.write_table(path, kind, [table], added, "new_", [1, example, 1.0])
    return {
        "output": path,
        "rows": written.n_rows,
        "keys": n_answered,
        "skipped": len(keys) - n_answered,
        "guarded_cells": written.n_guarded,
    }
