"""The threaded passes over documents: learning terms, counting known ones, and weighting."""

import numbers
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.tfidf import ColumnMap, Counter, Documents, Rows
from fastmlp._util.threads import run_slices
from fastmlp.text._tfidf.analysis import Analysis
from fastmlp.text._tfidf.terms import TermIds, Terms, column_of_each_id, in_order

TermCounts = NDArray[np.int64]
CsrArrays = tuple[TermCounts, NDArray[np.int32], NDArray[Any]]  # starts, columns and values
Collect = Callable[[Rows], object]
Weigh = Callable[[Rows, NDArray[np.int32], NDArray[Any]], None]


class NoTermsError(ValueError):
    """Counting, or pruning, left no terms."""


class Counted(NamedTuple):
    """What fitting found. `rows` is empty unless they were asked for."""

    terms: Terms
    frequencies: TermCounts  # documents that hold each term
    n_documents: int
    rows: list[Rows]


class Pruning(NamedTuple):
    """Which terms to keep."""

    min_df: float
    max_df: float
    max_features: int | None
    binary: bool

    def choose(
        self,
        ordered: Callable[[TermIds], TermIds],
        frequencies: TermCounts,
        totals: TermCounts,
        n: int,
    ) -> TermIds:
        """Return the ids to keep, in the order of their terms, given `n` documents."""
        low, high = (
            limit if isinstance(limit, numbers.Integral) else limit * n
            for limit in (self.min_df, self.max_df)
        )
        if high < low:
            raise ValueError(f"max_df corresponds to < documents than min_df: {high:g} and {low:g}")
        ids = np.flatnonzero((low <= frequencies) & (frequencies <= high)).astype(np.uint32)
        if not len(ids):
            raise NoTermsError(
                f"After pruning, no terms remain: none of the {len(frequencies):,} is in {low:g} "
                f"to {high:g} of the {n:,} documents. Lower min_df or raise max_df"
            )
        if self.max_features is None or len(ids) <= self.max_features:
            return ordered(ids)
        weights = frequencies if self.binary else totals
        least = np.partition(weights[ids], -self.max_features)[-self.max_features]
        ids = ordered(ids[weights[ids] >= least])
        # Of the terms that tie at the cut, those first in order stay.
        tied = np.flatnonzero(weights[ids] == least)
        return np.delete(ids, tied[len(tied) - (len(ids) - self.max_features) :])


def learn_terms(
    analysis: Analysis, documents: Iterable[Any], pruning: Pruning, workers: int, keep_rows: bool
) -> Counted:
    """Count every term, each thread in its own table, then merge the tables and prune."""
    counters: dict[int, Counter] = {}
    batches: list[tuple[int, Rows]] = []
    n_documents = 0

    def count(worker: int, batch: Documents) -> tuple[int, Rows]:
        if worker not in counters:
            counters[worker] = analysis.counter(None)
        return worker, counters[worker].count(batch)

    def collect(counted: tuple[int, Rows]) -> None:
        nonlocal n_documents
        n_documents += len(counted[1])
        if keep_rows:
            batches.append(counted)

    run_slices(count, analysis.batches(documents), workers, collect)
    if not any(len(counter.terms) for counter in counters.values()):
        raise NoTermsError(
            f"empty vocabulary: the {n_documents:,} documents hold no terms, or only stop words"
        )

    table = max((counter.terms for counter in counters.values()), key=len)
    merged_ids, frequencies = {}, np.zeros(sum(len(c.terms) for c in counters.values()), np.int64)
    while counters:
        worker, counter = counters.popitem()
        in_thread = counter.frequencies()
        ids = np.arange(len(in_thread), dtype=np.uint32)
        merged_ids[worker] = ids if counter.terms is table else table.merge(counter.terms, ids)
        frequencies[merged_ids[worker]] += in_thread
        del counter
    frequencies = frequencies[: len(table)]

    ordered = partial(in_order, table, workers=workers)
    kept = pruning.choose(ordered, frequencies, table.counts(), n_documents)
    if keep_rows:
        columns = column_of_each_id(kept, len(table))
        maps = {worker: ColumnMap(columns[ids], len(kept)) for worker, ids in merged_ids.items()}
        run_slices(lambda _, batch: batch[1].to_columns(maps[batch[0]]), batches, workers)
    rows = [rows for _, rows in batches]
    return Counted(Terms(table, kept), frequencies[kept], n_documents, rows)


def count_batch(analysis: Analysis, batch: Documents, terms: Terms) -> Rows:
    """Count the known terms of one batch."""
    rows = analysis.counter(terms.table).count(batch)
    rows.to_columns(terms.columns)
    return rows


def count_terms(
    analysis: Analysis, documents: Iterable[Any], terms: Terms, workers: int, collect: Collect
) -> None:
    """Count known terms, passing each batch's rows to `collect` in order."""
    batches = analysis.batches(documents)
    run_slices(lambda _, batch: count_batch(analysis, batch, terms), batches, workers, collect)


def fit_terms(
    analysis: Analysis, documents: Iterable[Any], terms: Terms, workers: int, keep_rows: bool
) -> Counted:
    """Find the document frequencies of a fixed vocabulary."""
    frequencies, n_documents = np.zeros(len(terms), np.int64), 0
    batches: list[Rows] = []

    def collect(rows: Rows) -> None:
        nonlocal n_documents
        n_documents += len(rows)
        rows.add_frequencies(frequencies)
        if keep_rows:
            batches.append(rows)

    count_terms(analysis, documents, terms, workers, collect)
    if not n_documents:
        raise ValueError("there are no documents to fit on")
    return Counted(terms, frequencies, n_documents, batches)


def to_arrays(batches: list[Rows], dtype: Any, workers: int, weigh: Weigh) -> CsrArrays:
    """Return the rows' starts, and the columns and values that `weigh` writes for each batch."""
    starts, parts, size = [np.zeros(1, np.int64)], [], 0
    for rows in batches:
        starts.append(size + rows.ends())
        parts.append((rows, slice(size, size + rows.n_entries)))
        size += rows.n_entries
    columns, values = np.empty(size, np.int32), np.empty(size, dtype)
    run_slices(lambda _, part: weigh(part[0], columns[part[1]], values[part[1]]), parts, workers)
    return np.concatenate(starts), columns, values


def idf(fractions: NDArray[Any], n_texts: int) -> NDArray[Any]:
    """Return the inverse document frequencies of terms that these fractions of the texts have."""
    return np.asarray(np.log((1 + n_texts) / (1 + fractions * n_texts)) + 1)
