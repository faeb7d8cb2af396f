"""The tagger's prediction. It needs neither scikit-learn nor SciPy."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_confidence
from fastmlp._util.cores import count_jobs
from fastmlp._util.ragged import lengths_of
from fastmlp.data._inputs import Origin, read_sentences
from fastmlp.features._windows import UNKNOWN, WindowFeaturizer, windows
from fastmlp.inference._predictor import NetworkPredictor, Span
from fastmlp.inference._tag_decoding import Decoding, Sentences, TagEncoder
from fastmlp.io._annotations.tokenizer import Offsets, Tokenizer
from fastmlp.network._labels import SCORES_AT_ONCE, Array

# Sentences are scored in batches of about this many tokens.
_TOKENS_AT_ONCE = 100_000
# A longer sentence is decoded in parts, so that memory does not grow with its length.
_LONGEST_SENTENCE = 50_000

Part = tuple[list[str], bool]  # some of a sentence's tokens, and whether the sentence continues


class TagPredictor(NetworkPredictor[WindowFeaturizer, TagEncoder]):
    """Tags each token of a sentence."""

    task, kind = "tag", "WindowTagger"

    @property
    def classes(self) -> Array:
        """The tags, in order."""
        return self.decoder.classes

    def read(self, inputs: Any, origin: Origin) -> Sentences:
        """Check a user's sentences."""
        sentences = read_sentences(inputs, "sentences")
        if isinstance(next(chain.from_iterable(sentences), ""), str):
            return sentences
        # A service that is only given strings does not load this.
        from fastmlp.features._token_features import read_features

        return read_features(sentences)

    def tokenizer(self) -> Tokenizer:
        """Return what cuts raw text as the training data were cut."""
        return self.featurizer.tokenizer()

    def decodings(self, sentences: Sentences, n_jobs: int | None) -> Iterator[Decoding]:
        """Score some sentences at a time."""
        return self._decodings(_parts_of(sentences), count_jobs(n_jobs))

    def _decodings(self, parts: Iterable[Part], workers: int) -> Iterator[Decoding]:
        """Yield the answers for each token once, in order."""
        transitions, radius = self.network.transitions, self.featurizer.radius
        # The end of an unfinished sentence is carried into the next batch. The first `n_answered`
        # carried tokens already have their tags, and only fill the windows of the others.
        carried: list[str] = []
        n_answered = first = 0
        for batch, continues in _batches(parts):
            batch[0] = carried + batch[0]
            lengths = lengths_of(batch)
            if lengths.any():
                known, token_ids = self.featurizer.look_up(batch, first)
                token_ids = token_ids.take(windows(lengths, radius))
                entries = self.featurizer.entries_at(known, np.arange(len(known.rows)))
                tokens = Examples(len(known.rows), None, entries)
                scores = self.network.forward_windows(tokens, token_ids, workers)[n_answered:]
                lengths[0] -= n_answered
                carried = []
                n_answered = 0
                if continues:
                    # The last tokens' windows are not full yet.
                    tail = scores[len(scores) - _LONGEST_SENTENCE // 4 : len(scores) - radius]
                    n_left = radius + len(tail) - self.decoder.safest_cut(tail)
                    scores, lengths[-1] = scores[:-n_left], lengths[-1] - n_left
                    carried = batch[-1][-n_left - radius :]
                    n_answered = radius
                yield Decoding(self.decoder, scores, transitions, lengths)
            first += len(batch) - continues

    def predict(
        self, inputs: Sentences, n_jobs: int | None = None, min_confidence: float | None = None
    ) -> Sentences:
        """Return a tag for each token."""
        least = None if min_confidence is None else check_confidence(min_confidence)
        parts = (part.tags(least) for part in self.decodings(inputs, n_jobs))
        return _by_sentence(list(chain.from_iterable(parts)), inputs)

    def probabilities(self, inputs: Sentences, n_jobs: int | None) -> list[Array]:
        """Return a matrix for each sentence, of its tokens by the tags."""
        parts = [part.probabilities() for part in self.decodings(inputs, n_jobs)]
        return _by_sentence(np.vstack([np.zeros((0, len(self.classes))), *parts]), inputs)

    def hidden_activations(self, inputs: Sentences, layer: int, n_jobs: int | None) -> list[Array]:
        """Return a matrix for each sentence, of its tokens by the layer's units."""
        network = self.network.up_to_hidden(layer)
        workers = count_jobs(n_jobs)
        width = network.design.layers[-1].width
        first = 0
        done = 0
        activations = np.empty((lengths_of(inputs).sum(), width), np.float32)
        step = min(SCORES_AT_ONCE // width + 1, _TOKENS_AT_ONCE)
        for batch, _ in _batches((sentence, False) for sentence in inputs):
            known, token_ids = self.featurizer.look_up(batch, first)
            first += len(batch)
            if not (lengths := lengths_of(batch)).any():
                continue
            around = windows(lengths, self.featurizer.radius)
            for start in range(0, len(around), step):
                chosen = token_ids.take(around[start : start + step])
                examples = Examples(len(chosen), None, self.featurizer.entries_at(known, chosen))
                activations[done : done + len(chosen)] = network.forward(examples, None, workers)[0]
                done += len(chosen)
        return _by_sentence(activations, inputs)

    def word_vectors(self, words: list[str], n_jobs: int | None) -> Array:
        """Return the embeddings of each token's word, traits and any pretrained row, in a row."""
        # The user's features describe a token in its sentence, and not the word.
        featurizer = replace(self.featurizer, features=None)
        known, token_ids = featurizer.look_up([words])
        entries = featurizer.entries_at(known, token_ids)
        network = self.network.embedding(len(entries))
        examples = Examples(len(token_ids), None, entries)
        vectors = network.forward(examples, None, count_jobs(n_jobs))[0]
        if not featurizer.pieces:
            vectors[(known.rows[token_ids, :2] == UNKNOWN).all(axis=1)] = 0
        return vectors[:-1]  # The last is the padding.

    def spans(
        self, sentences: Sentences, n_jobs: int | None, min_confidence: float | None
    ) -> list[list[tuple[Any, int, int, float]]]:
        """Return each sentence's spans: label, first token, one past the last, probability."""
        least = None if min_confidence is None else check_confidence(min_confidence)
        labels = self.decoder.span_types or self.decoder.classes.tolist()
        edges = np.append(0, lengths_of(sentences).cumsum())
        before = 0
        found: list[list[tuple[Any, int, int, float]]] = [[] for _ in sentences]
        for part in self.decodings(sentences, n_jobs):
            (kinds, starts, ends), probabilities = part.spans(least)
            rows = edges.searchsorted(starts + before, "right") - 1
            shift = before - edges[rows]
            places = np.column_stack([rows, kinds, starts + shift, ends + shift]).tolist()
            for (row, kind, start, end), probability in zip(
                places, probabilities.tolist(), strict=True
            ):
                found[row].append((labels[kind], start, end, probability))
            before += len(part.scores)
        return found

    def extract(
        self, texts: list[str], n_jobs: int | None = None, min_confidence: float | None = None
    ) -> list[list[Span]]:
        """Return each raw text's spans. If tags do not mark spans, each token is one."""
        if features := self.featurizer.features:
            raise ValueError(
                "the tagger was trained with features of each token, which raw text lacks; to "
                f"predict, {features.advice()}"
            )
        least = None if min_confidence is None else check_confidence(min_confidence)
        labels = self.decoder.span_types or self.decoder.classes.tolist()
        tokenizer = self.featurizer.tokenizer()
        # For each token that has been cut but not yet answered: its text's number, and its offsets.
        owners: list[int] = []
        offsets: list[Offsets] = []

        def parts() -> Iterator[Part]:
            for n, text in enumerate(texts):
                for words, continues in tokenizer.parts(text, _LONGEST_SENTENCE):
                    owners.extend([n] * len(words))
                    offsets.extend(words)
                    yield [text[start:end] for start, end in words], continues

        spans: list[list[Span]] = [[] for _ in texts]
        for decoding in self._decodings(parts(), count_jobs(n_jobs)):
            runs, probabilities = decoding.spans(least)
            found = zip(np.column_stack(runs).tolist(), probabilities.tolist(), strict=True)
            for (kind, first, last), confidence in found:
                if self.decoder.span_types or labels[kind] != "O":
                    n = owners[first]
                    start = offsets[first][0]
                    end = offsets[last - 1][1]
                    spans[n].append(span := Span(texts[n][start:end], labels[kind], start, end))
                    span.confidence = confidence
            del owners[: len(decoding.scores)], offsets[: len(decoding.scores)]
        return spans


def _parts_of(sentences: Sentences) -> Iterator[Part]:
    for sentence in sentences:
        if len(sentence) <= _LONGEST_SENTENCE:
            yield sentence, False
        else:
            for start in range(0, len(sentence), _LONGEST_SENTENCE):
                end = start + _LONGEST_SENTENCE
                yield sentence[start:end], end < len(sentence)


def _batches(parts: Iterable[Part]) -> Iterator[tuple[Sentences, bool]]:
    """Yield batches of parts, and whether the last part's sentence continues. No other may."""
    batch = []
    n_tokens = 0
    for tokens, continues in parts:
        batch.append(tokens)
        n_tokens += len(tokens)
        if continues or n_tokens >= _TOKENS_AT_ONCE:
            yield batch, continues
            batch = []
            n_tokens = 0
    if batch:
        yield batch, False


def _by_sentence(flat: Any, sentences: Sentences) -> list[Any]:
    return [flat[a:b] for a, b in pairwise([0, *lengths_of(sentences).cumsum().tolist()])]
