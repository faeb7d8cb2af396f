"""The tagger's prediction. It needs neither scikit-learn nor SciPy."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from fastmlp._cores import count_jobs
from fastmlp._native.network import Examples
from fastmlp.io._raw_text import Tokenizer
from fastmlp.network._design import Design, Layer, Lookup
from fastmlp.network._labels import Array
from fastmlp.network._network import Network
from fastmlp.tasks._confidence import check_confidence
from fastmlp.tasks._predictor import BasePredictor
from fastmlp.tasks._tag_encoder import Decoding, Sentences, TagEncoder
from fastmlp.tasks._windows import Known, WindowFeaturizer, lengths_of, windows

_TOKENS_AT_ONCE = 100_000


class _SpanFields(NamedTuple):
    text: str
    label: Any
    start: int
    end: int


class Span(_SpanFields):
    """A labelled part of a text: ``text == whole[start:end]``.

    Its `confidence` is the probability of just those ends and that label. That is an attribute
    beside the tuple, which unpacks into four values.
    """

    confidence: float | None = None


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


class TagPredictor(BasePredictor[WindowFeaturizer, TagEncoder]):
    """Tags each token of a sentence."""

    task = "tag"

    def decodings(self, sentences: Sentences, n_jobs: int | None) -> Iterator[Decoding]:
        """Score some sentences at a time."""
        transitions = self.network.parameters.get("transitions")
        lengths, workers = lengths_of(sentences), count_jobs(n_jobs)
        cuts = np.flatnonzero(np.diff(lengths.cumsum() // _TOKENS_AT_ONCE)) + 1
        for start, end in pairwise([0, *cuts, len(sentences)]):
            if (own := lengths[start:end]).any():
                known, kinds = self.featurizer.look_up(sentences[start:end], start)
                kinds = kinds.take(windows(own, self.featurizer.radius))
                scores = self._window_scores(known, kinds, workers)
                yield Decoding(self.decoder, scores, transitions, own)

    def _window_scores(self, known: Known, kinds: Array, workers: int) -> Array:
        """Return windows' scores. `kinds` says which of the `known` tokens each holds.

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
        n_known = len(known.rows)
        tokens = Examples(n_known, None, self.featurizer.entries_at(known, np.arange(n_known)))
        rest = {"shares": first.forward(tokens, None, workers)[0].reshape(-1, units)}

        for n in range(len(layers)):
            rest |= {f"{kind}{n}": parameters[f"{kind}{n + 1}"] for kind in ("weights", "bias")}
        design = Design(layers, "softmax", lookups=(Lookup("shares", n_known * slots, units),))
        ids = (kinds * slots + np.arange(slots)).astype(np.int32).reshape(-1)
        bags = (np.arange(0, len(ids) + 1, slots, dtype=np.int64), ids, None)
        return Network(design, rest).forward(Examples(len(kinds), None, [bags]), None, workers)[0]

    def predict(
        self, inputs: Sentences, n_jobs: int | None = None, min_confidence: float | None = None
    ) -> Sentences:
        """Return a tag for each token."""
        least = None if min_confidence is None else check_confidence(min_confidence)
        parts = (part.tags(least) for part in self.decodings(inputs, n_jobs))
        return _by_sentence(list(chain.from_iterable(parts)), inputs)

    def probabilities(self, sentences: Sentences, n_jobs: int | None) -> list[Array]:
        """Return a matrix for each sentence, of its tokens by the tags."""
        parts = [part.probabilities() for part in self.decodings(sentences, n_jobs)]
        return _by_sentence(
            np.vstack([np.zeros((0, len(self.decoder.classes))), *parts]), sentences
        )

    def spans(
        self, sentences: Sentences, n_jobs: int | None, min_confidence: float | None
    ) -> list[list[tuple[Any, int, int, float]]]:
        """Return each sentence's spans: label, first token, one past the last, probability."""
        least = None if min_confidence is None else check_confidence(min_confidence)
        labels = self.decoder.span_types or self.decoder.classes.tolist()
        edges, before = np.append(0, lengths_of(sentences).cumsum()), 0
        found: list[list[tuple[Any, int, int, float]]] = [[] for _ in sentences]
        for part in self.decodings(sentences, n_jobs):
            (kinds, starts, ends), probabilities = part.spans(least)
            rows = edges.searchsorted(starts + before, "right") - 1
            shift = before - edges[rows]
            places = np.column_stack([rows, kinds, starts + shift, ends + shift]).tolist()
            for (row, kind, start, end), share in zip(places, probabilities.tolist(), strict=True):
                found[row].append((labels[kind], start, end, share))
            before += len(part.scores)
        return found

    def extract(
        self, texts: list[str], n_jobs: int | None = None, min_confidence: float | None = None
    ) -> list[list[Span]]:
        """Return each raw text's spans. If tags do not mark spans, each token is one."""
        split = self.featurizer.words
        sentences = [(n, words) for n, text in enumerate(texts) for words in split(text)]
        tokens = [[texts[n][a:b] for a, b in words] for n, words in sentences]
        spans: list[list[Span]] = [[] for _ in texts]
        for (n, words), own in zip(
            sentences, self.spans(tokens, n_jobs, min_confidence), strict=True
        ):
            for label, first, last, confidence in own:
                if self.decoder.span_types or label != "O":
                    start, end = words[first][0], words[last - 1][1]
                    spans[n].append(span := Span(texts[n][start:end], label, start, end))
                    span.confidence = confidence
        return spans


def _by_sentence(flat: Any, sentences: Sentences) -> list[Any]:
    return [flat[a:b] for a, b in pairwise([0, *lengths_of(sentences).cumsum().tolist()])]
