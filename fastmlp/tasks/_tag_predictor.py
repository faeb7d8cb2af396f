"""The tagger's prediction, and its encoding of tags. It needs neither scikit-learn nor SciPy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples, decode_spans
from fastmlp.io._raw_text import Tokenizer
from fastmlp.network._design import Design, Layer, Lookup
from fastmlp.network._labels import Array, LabelEncoder
from fastmlp.network._network import Network
from fastmlp.tasks._predictor import BasePredictor
from fastmlp.tasks._spans import SpanScheme, spans_in
from fastmlp.tasks._windows import Ids, WindowFeaturizer, lengths_of, windows

Sentences = list[list[Any]]

_TOKENS_AT_ONCE = 100_000


class Span(NamedTuple):
    """A labelled part of a text: ``text == whole[start:end]``."""

    text: str
    label: Any
    start: int
    end: int


class Token(NamedTuple):
    """A token of a text: ``text == whole[start:end]``."""

    text: str
    start: int
    end: int


def tokens_in(text: Any, tokenizer: Tokenizer) -> list[list[Token]]:
    """Return each sentence's tokens."""
    if not isinstance(text, str):
        raise TypeError(f"tokenize takes one string, not a {type(text).__name__}")
    return [[Token(text[a:b], a, b) for a, b in own] for own in tokenizer.sentences(text)]


@dataclass(frozen=True, eq=False)
class TagEncoder:
    """The tags. If they mark spans, the network's outputs are a `SpanScheme`'s states instead."""

    classes: Array
    span_types: list[str] | None = None
    spelling: list[str] | None = None

    @cached_property
    def _scheme(self) -> SpanScheme | None:
        return None if self.span_types is None else SpanScheme(self.span_types, self.spelling or [])

    @property
    def width(self) -> int:
        """The network's outputs."""
        return 1 + 4 * len(self._scheme.types) if self._scheme else len(self.classes)

    def encode(self, tags: Sentences) -> Ids:
        """Return each token's output, or -1 for a tag that has none."""
        if self._scheme:
            return self._scheme.states(tags)
        return LabelEncoder(self.classes).find(chain.from_iterable(tags))

    def decode(self, scores: Array, lengths: Array) -> tuple[list[Any], Array]:
        """Return the tokens' tags, and the outputs chosen. This may overwrite the scores."""
        if self._scheme:
            states = decode_spans(scores, lengths)
            return self._scheme.tags(states, lengths).tolist(), states
        numbers = LabelEncoder(self.classes).choose(scores)
        return self.classes[numbers].tolist(), numbers


class TagPredictor(BasePredictor[WindowFeaturizer, TagEncoder]):
    """Tags each token of a sentence."""

    task = "tag"

    def scores(self, sentences: Sentences, n_jobs: int | None) -> Iterator[tuple[Array, Array]]:
        """Yield, for some sentences at a time, the tokens' scores and the sentences' lengths."""
        lengths, workers = lengths_of(sentences), count_jobs(n_jobs)
        cuts = np.flatnonzero(np.diff(lengths.cumsum() // _TOKENS_AT_ONCE)) + 1
        for start, end in pairwise([0, *cuts, len(sentences)]):
            if (own := lengths[start:end]).any():
                rows, kinds = self.featurizer.look_up(sentences[start:end], start)
                kinds = kinds.take(windows(own, self.featurizer.radius))
                yield self._window_scores(rows, kinds, workers), own

    def _window_scores(self, rows: Ids, kinds: Array, workers: int) -> Array:
        """Return windows' scores. `kinds` says which of the distinct tokens' `rows` each holds.

        The first dense layer is linear in the embeddings. So what a distinct token adds to it from
        each slot is found once, and a window only sums those: several times less work on real text.
        """
        tables, parameters = self.network.design.lookups, self.network.parameters
        slots, layers = kinds.shape[1], self.network.design.layers[1:]
        units, matrix = layers[0].width, parameters["weights1"]
        alone = tuple(replace(t, slots=1, offset=t.offset // slots) for t in tables)
        by_slot = [matrix[t.offset :][: slots * t.width].reshape(slots, -1, units) for t in tables]
        spread = np.concatenate(by_slot, axis=1).transpose(1, 0, 2).reshape(-1, slots * units)
        plain = (Layer(len(spread), bias=False), Layer(slots * units, bias=False))
        weights = parameters | {"weights1": np.ascontiguousarray(spread)}
        first = Network(Design(plain, "softmax", lookups=alone), weights)
        tokens = Examples(len(rows), None, self.featurizer.entries_at(rows, np.arange(len(rows))))
        rest = {"shares": first.forward(tokens, None, workers)[0].reshape(-1, units)}

        for n in range(len(layers)):
            rest |= {f"{kind}{n}": parameters[f"{kind}{n + 1}"] for kind in ("weights", "bias")}
        design = Design(layers, "softmax", lookups=(Lookup("shares", len(rows) * slots, units),))
        ids = (kinds * slots + np.arange(slots)).astype(np.int32).reshape(-1)
        bags = (np.arange(0, len(ids) + 1, slots, dtype=np.int64), ids, None)
        return Network(design, rest).forward(Examples(len(kinds), None, [bags]), None, workers)[0]

    def predict(self, inputs: Sentences, n_jobs: int | None = None) -> Sentences:
        """Return a tag for each token."""
        parts = (self.decoder.decode(*part)[0] for part in self.scores(inputs, n_jobs))
        flat = list(chain.from_iterable(parts))
        return [flat[a:b] for a, b in pairwise([0, *lengths_of(inputs).cumsum().tolist()])]

    def extract(self, texts: list[str], n_jobs: int | None = None) -> list[list[Span]]:
        """Return each raw text's spans. If tags do not mark spans, each token is one."""
        split = self.featurizer.words
        sentences = [(n, words) for n, text in enumerate(texts) for words in split(text)]
        tags = self.predict([[texts[n][a:b] for a, b in words] for n, words in sentences], n_jobs)
        spans: list[list[Span]] = [[] for _ in texts]
        for (n, words), own in zip(sentences, tags, strict=True):
            tokens = ((tag, at, at + 1) for at, tag in enumerate(own) if tag != "O")
            for label, first, last in tokens if self.decoder.span_types is None else spans_in(own):
                start, end = words[first][0], words[last - 1][1]
                spans[n].append(Span(texts[n][start:end], label, start, end))
        return spans
