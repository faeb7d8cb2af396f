"""Chooses a classifier's words and labels among the tokens of its file."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fastmlp.io._files.text import PathLike, name_of
from fastmlp.io._formats.fasttext_model import FastTextFile
from fastmlp.io._formats.fasttext_text import as_utf8, tokens_of
from fastmlp.training.fasttext._lines import Lines, TokenIds


class PretrainedVectors(NamedTuple):
    """The words of a vector file that a line could hold, with their rows."""

    words: list[bytes]
    vectors: NDArray[np.float32]

    @classmethod
    def read(cls, path: PathLike, prefix: bytes, dim: int) -> Self:
        """Read a file. Keys that have a space or a NUL, or are labels, could never be looked up."""
        # Most trainings have no vectors, and need not wait for this import.
        from fastmlp.embeddings.vectors._opening import open_vectors

        table = open_vectors(path)
        keys = map(str, table.index_to_key)
        vectors = table.vectors
        if (found := vectors.shape[1]) != dim:
            raise ValueError(
                f"the pretrainedVectors in {name_of(path)} have {found} dimensions, and dim is "
                f"{dim}; give dim={found}"
            )
        words = list(map(as_utf8, keys))
        usable = [
            n
            for n, word in enumerate(words)
            if tokens_of(word) == [word] and not word.startswith(prefix)
        ]
        if len(usable) < len(words):
            words = [words[n] for n in usable]
            vectors = vectors[usable]
        return cls(words, vectors)


def _by_falling_count(is_chosen: NDArray[np.bool_], counts: NDArray[np.int64]) -> TokenIds:
    chosen = np.flatnonzero(is_chosen)
    return chosen[np.argsort(-counts[chosen], kind="stable")].astype(np.uint32)


def _numbers_of(lines: Lines, entries: list[bytes]) -> TokenIds:
    """Return the entries' numbers. Those that the file lacks become tokens that no line has."""
    numbers = lines.tokens.add(b" ".join(entries))
    if len(numbers) != len(entries):
        raise ValueError("the model cannot be trained: its dictionary has an entry with a space")
    return numbers


def _counts_of(lines: Lines) -> NDArray[np.int64]:
    return np.pad(lines.counts, (0, len(lines.tokens) - len(lines.counts)))


@dataclass(frozen=True, eq=False)
class Dictionary:
    """A model's words and labels, and the numbers of the tokens that they are.

    `terms` are the words, and then the tokens that are too rare to have a row, but still have
    subwords and word n-grams.
    """

    words: list[bytes]
    labels: list[bytes]
    word_counts: NDArray[np.int64]
    label_counts: NDArray[np.int64]
    terms: TokenIds
    label_tokens: TokenIds
    pretrained_rows: NDArray[np.intp] | None = None  # of each pretrained word

    @classmethod
    def chosen(
        cls,
        lines: Lines,
        prefix: bytes,
        min_count: int,
        min_count_label: int,
        pretrained: PretrainedVectors | None = None,
    ) -> Self:
        """Keep what is frequent enough, and all pretrained words, each counted once more."""
        pretrained_ids = _numbers_of(lines, pretrained.words if pretrained else [])
        counts = _counts_of(lines)
        is_label = lines.marked(prefix)
        labels = _by_falling_count(is_label & (counts >= max(min_count_label, 1)), counts)
        _require_labels(lines, prefix, counts[is_label], len(labels), min_count_label)
        is_word = ~is_label & (counts >= max(min_count, 1))
        is_word[pretrained_ids] = True
        counts[pretrained_ids] += 1
        words = _by_falling_count(is_word, counts)
        if not len(words):
            raise ValueError(
                f"no word of {lines.name} reaches minCount={min_count:,}: the most frequent "
                f"occurs {counts[~is_label].max():,} times"
            )
        rows = np.zeros(len(counts), np.intp)
        rows[words] = np.arange(len(words))
        terms = np.append(words, _by_falling_count(~is_label & ~is_word, counts))
        spelled = lines.tokens.spellings(words), lines.tokens.spellings(labels)
        return cls(*spelled, counts[words], counts[labels], terms, labels, rows[pretrained_ids])

    @classmethod
    def of_model(cls, lines: Lines, prefix: bytes, file: FastTextFile) -> Self:
        """Find a model's words and labels among the tokens."""
        words = _numbers_of(lines, file.words)
        labels = _numbers_of(lines, file.labels)
        counts = _counts_of(lines)
        is_other = ~lines.marked(prefix)
        if not counts[labels].any():
            raise ValueError(f"{lines.name} has none of the model's labels")
        is_other[words] = is_other[labels] = False
        terms = np.append(words, _by_falling_count(is_other, counts))
        return cls(file.words, file.labels, file.word_counts, file.label_counts, terms, labels)


def _require_labels(
    lines: Lines, prefix: bytes, counts: NDArray[np.int64], n_kept: int, least: int
) -> None:
    if lines.n_tokens == lines.n_lines:
        raise ValueError(f"{lines.name} is empty")
    if not len(counts):
        raise ValueError(
            f"{lines.name} has no labels: no word begins with {prefix.decode(errors='replace')!r}. "
            "If they have another prefix, give it as label="
        )
    if len(counts) == 1:
        raise ValueError(f"{lines.name} has only one label, and a classifier needs two")
    if n_kept < 2:
        raise ValueError(
            f"{n_kept} of the {len(counts):,} labels of {lines.name} reach "
            f"minCountLabel={least:,}, and a classifier needs two; the second most frequent occurs "
            f"{np.sort(counts)[-2]:,} times"
        )
