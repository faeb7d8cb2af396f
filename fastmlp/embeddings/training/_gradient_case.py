"""Compiled steps of Word2Vec, FastText or Doc2Vec, as plain data for the reference to check."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.word2vec import Model
from fastmlp._native.words import SENTENCE_END
from fastmlp._util.frames import is_frame, python_values
from fastmlp._util.gradient_case import MOST_OUTPUTS, GradientCase
from fastmlp._util.ragged import Ragged
from fastmlp.embeddings.training._schedule import plan_pace, plan_sharing
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training.weights._document_weights import DocumentWeights
from fastmlp.embeddings.training.weights._subword_weights import SubwordWeights
from fastmlp.embeddings.training.weights._weights import Weights, split_sums
from fastmlp.embeddings.vectors import _keyed_table
from fastmlp.embeddings.vectors._subwords import Subwords
from fastmlp.text._corpus import Corpus
from fastmlp.text._encoded_text import EncodedText
from fastmlp.text._sources import as_files

Arrays = dict[str, Any]

# A model without a vocabulary is checked with one of at most this many words.
MOST_WORDS = 20_000
# So many sentences are taken from the start of an iterable.
_SENTENCES = 2000
# The windows are drawn from so many tokens at the start of the text.
_TOKENS = 100_000
# The batch has this many windows.
_WINDOWS = 8
# With ``window=None``, a window reaches at most this far.
_WHOLE_RADIUS = 50
# A step is linear in the rate. At this one, rounding the weights hides nothing of a small gradient.
_RATE = 1024.0
_NAMES = {"inputs": "wv.vectors", "outputs": "syn1neg", "nodes": "syn1", "documents": "dv.vectors"}
_SUBWORD_NAMES = _NAMES | {"inputs": "wv.vectors_vocab", "subwords": "wv.vectors_ngrams"}


class Window(NamedTuple):
    """The rows in one step of the kernel. A `path` has a (node, turn) for each tree level."""

    centre: int
    before: list[int]
    after: list[int]
    tags: list[int]
    negatives: list[int]
    path: list[tuple[int, int]]


@dataclass(frozen=True)
class WindowSteps:
    """A step on each of the `windows`, all from the same `parameters`, and the sum of the results.

    csrc/kernels/word2vec/word2vec.h defines the objectives, and CBOW's `power`.
    """

    objective: str
    windows: list[Window]
    parameters: Arrays
    power: float
    softmax: bool = False
    update_scales: Arrays = field(default_factory=dict)  # of the matrices that have frozen rows
    subwords: Sequence[list[int]] = ()  # each word's rows
    radius: int = 0  # of a concatenation
    padding: int = 0  # the word that fills a concatenation beyond the sentence
    loss: float = 0
    gradients: Arrays = field(default_factory=dict)  # what the rows moved by, over minus the rate


def first_sentences(source: Any) -> Any:
    """Return the start of a corpus that would otherwise be read one Python object at a time."""
    if isinstance(source, Corpus) or is_frame(source) or as_files(source):
        return source
    return list(islice(python_values(source), _SENTENCES))


def _compiled(steps: WindowSteps, matrices: Arrays, window: Window) -> Model:
    dim, scales = matrices["inputs"].shape[1], steps.update_scales
    extra: dict[str, Any] = {}
    if "subwords" in matrices:
        lists = [*steps.subwords, *[[]] * (len(matrices["inputs"]) - len(steps.subwords))]
        members = np.array([row for rows in lists for row in rows], np.uint32)
        offsets = np.cumsum([0, *map(len, lists)], dtype=np.int64)
        extra["subwords"] = matrices["subwords"], offsets, members
    if steps.objective == "concatenated":
        extra |= {"pieces": len(window.tags) + 2 * steps.radius, "padding": steps.padding}
    return Model(
        matrices["inputs"],
        matrices.get("outputs"),
        dim,
        len(window.negatives),
        steps.objective,
        nodes=matrices.get("nodes"),
        update_scales=scales.get("inputs"),
        softmax_words=len(matrices["inputs"]) * steps.softmax,
        power=steps.power,
        documents=matrices.get("documents"),
        document_scales=scales.get("documents"),
        **extra,
    )


def take_steps(steps: WindowSteps, weights: Mapping[str, Any]) -> WindowSteps:
    """Run the kernel on each window, starting from these weights each time."""
    start = {name: np.array(matrix, np.float32) for name, matrix in weights.items()}
    loss, gradients = 0.0, {name: np.zeros(matrix.shape) for name, matrix in start.items()}
    for window in steps.windows:
        moved = {name: matrix.copy() for name, matrix in start.items()}
        words = np.array([*window.before, window.centre, *window.after], np.uint32)
        span = np.array([[len(window.before), 0, len(words)]], np.uint32)
        negatives = np.array([window.negatives], np.uint32)
        model = _compiled(steps, moved, window)
        loss += model.take_steps(words, span, negatives, _RATE, [window.path], window.tags)
        for name, gradient in gradients.items():
            gradient += (start[name].astype(np.float64) - moved[name]) / _RATE
    if not (gradients["inputs"].any() or any(one.before or one.after for one in steps.windows)):
        del gradients["inputs"]  # PV-DBOW trains no word vectors.
    return replace(steps, parameters=start, loss=loss, gradients=gradients)


def _sentences(
    weights: Weights, settings: Settings, text: EncodedText
) -> list[tuple[list[int], list[int]]]:
    """Return the rows of the known words and tags of the first sentences that can be trained on."""
    ids = np.asarray(text.ids[: min(len(text.ids), _TOKENS)])
    rows = np.append(text.vocabulary.look_up(weights.wv.key_to_index, -1), -1)
    rows = rows[np.minimum(ids, len(rows) - 1)]
    pieces = np.split(rows, np.flatnonzero(ids[:-1] == SENTENCE_END) + 1)
    tags: Ragged | None = None
    if isinstance(weights, DocumentWeights):
        tags = weights.extra_inputs(text, settings).lists
    found = []
    for n, piece in enumerate(pieces):
        words = piece[(piece >= 0) & (piece < weights.n_words)].tolist()
        tag_rows = (
            [] if tags is None else tags.members[tags.offsets[n] : tags.offsets[n + 1]].tolist()
        )
        if words and (tag_rows or (len(words) > 1 and settings.radius != 0)):
            found.append((words, tag_rows))
    if not found:
        raise ValueError(
            "the start of the corpus has no sentence with two words of the model's vocabulary, "
            "or with one and a tag"
        )
    return found


def _windows(
    weights: Weights, settings: Settings, text: EncodedText, rng: np.random.Generator
) -> Iterator[Window]:
    """Yield windows around random words, each with the negatives and the path that it trains."""
    sentences, noise = _sentences(weights, settings, text), weights.sampling(settings).noise
    while True:
        words, tags = sentences[rng.integers(len(sentences))]
        at = int(rng.integers(len(words)))
        radius = _WHOLE_RADIUS if settings.radius is None else settings.radius
        if settings.shrinks and radius:
            radius = int(rng.integers(radius)) + 1
        before, after = words[max(0, at - radius) : at], words[at + 1 : at + 1 + radius]
        if settings.sg:
            # Skip-gram splits a context into steps. Without shared negatives, each has one row.
            parts, most = (before, after, tags), plan_sharing(settings).step_context
            # Steps with a tag are preferred, or a long context would leave the tags unchecked.
            order = rng.permutation(n_rows := sum(map(len, parts)))
            if tags and rng.random() < 0.5:
                order = np.arange(n_rows)[::-1]
            is_kept = iter(np.isin(np.arange(n_rows), order[:most]).tolist())
            before, after, tags = ([row for row in part if next(is_kept)] for part in parts)
        negatives = noise.draw(settings.noise_words, int(rng.integers(1 << 62))).tolist()
        path = weights.tree.path(words[at]) if settings.hs and weights.tree else []
        yield Window(words[at], before, after, tags, negatives, path)


def _subword_rows(subwords: Subwords, buckets: Any) -> Any:
    """Return the vectors of these sorted buckets. One that has no row is zero."""
    if subwords.buckets is None:
        return subwords.rows[buckets]
    rows = np.zeros((len(buckets), subwords.rows.shape[1]), np.float32)
    stored = np.flatnonzero(np.isin(subwords.buckets, buckets))
    rows[buckets.searchsorted(subwords.buckets[stored])] = subwords.rows[stored]
    return rows


def _used_rows(windows: list[Window], more_words: list[int]) -> Arrays:
    words = {row for one in windows for row in (one.centre, *one.before, *one.after)}
    words |= {row for one in windows for row in one.negatives} | set(more_words)
    used = {
        "inputs": words,
        "outputs": words,
        "nodes": {node for one in windows for node, _ in one.path},
        "documents": {tag for one in windows for tag in one.tags},
    }
    return {name: np.array(sorted(rows), np.intp) for name, rows in used.items()}


def _renumbered(window: Window, rows: Arrays) -> Window:
    def places(name: str, numbers: Any) -> Any:
        return rows[name].searchsorted(numbers).tolist()

    return Window(
        places("inputs", window.centre),
        places("inputs", window.before),
        places("inputs", window.after),
        places("documents", window.tags),
        places("inputs", window.negatives),
        [(places("nodes", node), turn) for node, turn in window.path],
    )


def _with_every_matrix(weights: Weights, settings: Settings) -> Weights:
    """Return the weights, or a copy if a loss that the user has since turned on needs a matrix."""
    weights.check(settings)
    weights.follow_keys()
    if not all(len(weights[name]) for name in settings.word_matrices):
        (weights := copy(weights)).add_missing(settings)
    return weights


def gradient_case(
    weights: Weights, settings: Settings, text: EncodedText, seed: int
) -> GradientCase:
    """Draw windows from the text, and copy the rows that they use."""
    weights, rng = _with_every_matrix(weights, settings), np.random.default_rng(seed)
    windows = list(islice(_windows(weights, settings, text, rng), _WINDOWS))
    more_words = list(range(min(weights.n_words, MOST_OUTPUTS))) if settings.loss else []
    scales, names = {"inputs": weights.update_scales()}, list(settings.word_matrices)
    padding = []
    if isinstance(weights, DocumentWeights):
        scales["documents"] = _keyed_table.update_scales(weights.dv)
        names += ["documents"] * any(window.tags for window in windows)
        padding = [layout["padding"]] if (layout := weights.concatenation(settings)) else []
    rows = _used_rows(windows, more_words + padding)
    # The kernel wants as many rows for the tree's nodes as for the words.
    if settings.hs:
        n_rows = max(len(rows["inputs"]), len(rows["nodes"]))
        for name in settings.word_matrices:
            unused = np.setdiff1d(np.arange(n_rows), rows[name])[: n_rows - len(rows[name])]
            rows[name] = np.union1d(rows[name], unused)
    words = rows["inputs"]
    parameters = {name: np.array(weights[name][rows[name]], np.float32) for name in names}
    if weights.sums is not None:
        outputs = np.array(weights.outputs[words], np.float32)
        split_sums(parameters["inputs"], parameters.get("outputs", outputs), weights.sums[words])

    lists = []
    if isinstance(weights, SubwordWeights):
        keys = [weights.wv.index_to_key[word] for word in words]
        offsets, buckets, _ = weights.wv.subwords.buckets_of(keys)
        if len(buckets):
            rows["subwords"], members = np.unique(buckets, return_inverse=True)
            parameters["subwords"] = _subword_rows(weights.wv.subwords, rows["subwords"])
            lists = [part.tolist() for part in np.split(members, offsets[1:-1])]
    steps = WindowSteps(
        settings.objective,
        [_renumbered(window, rows) for window in windows],
        parameters,
        plan_pace(settings, weights.sampling(settings)).power,
        softmax=bool(settings.loss),
        update_scales={n: x[rows[n]] for n, x in scales.items() if x is not None and n in names},
        subwords=lists,
        radius=settings.radius or 0,
        padding=int(words.searchsorted(padding[0])) if padding else 0,
    )
    public = _SUBWORD_NAMES if isinstance(weights, SubwordWeights) else _NAMES
    return GradientCase("word2vec", parameters, partial(take_steps, steps), public, rows)
