"""Fits a tagger: its tags, its featurizer and its network."""

from collections import Counter
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from fastmlp._checks import check_flag, check_integer, check_real, warn
from fastmlp._cores import count_jobs
from fastmlp._memory import aligned_zeros
from fastmlp._native.network import Examples
from fastmlp.network import _settings
from fastmlp.network._batches import Cutting, InMemory, Part, Piece, pieces_of
from fastmlp.network._design import Design, Layer, Lookup, initial_parameters, uniform
from fastmlp.network._label_reading import label_vector
from fastmlp.network._labels import Array
from fastmlp.network._monitor import History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import check_share, draw_seed, hidden_widths
from fastmlp.network._training import Plan, check_size, train
from fastmlp.tasks import _windows
from fastmlp.tasks._featurizer import fold
from fastmlp.tasks._spans import SpanScheme, marks_spans, stray_tags
from fastmlp.tasks._tag_predictor import Sentences, TagEncoder, TagPredictor
from fastmlp.tasks._vectors import MAX_WEIGHTS, check_frozen, pretrained
from fastmlp.tasks._windows import N_SPECIAL, PADDING, UNKNOWN, WindowFeaturizer

Tagged = tuple[Sentences, Sentences]  # tokens and tags

_TRAIT_SIZE = 32


@dataclass(repr=False, eq=False)
class TaggerSettings:
    """The arguments of `WindowTagger`, which describes them. Each is checked where it is used."""

    window: int = 2
    _: KW_ONLY
    hidden_layer_sizes: Any = (192,)
    vector_size: int = 48
    embeddings: Any = None
    freeze_embeddings: bool = False
    dropout: float = 0.2
    input_dropout: float = 0.3
    learning_rate_init: float = 0.003
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    alpha: float = 0.0
    random_state: Any = None
    verbose: bool = False
    n_jobs: int | None = None


class WordDropout(InMemory):
    """Makes some rare words unknown in each epoch, so that the unknown word's vector learns."""

    def __init__(self, examples: Examples, lengths: Array, radius: int) -> None:
        super().__init__(Part(examples, np.arange(examples.n_rows, dtype=np.int64)))
        self.words = np.append(examples.entries[0][1][radius :: 2 * radius + 1], np.int32(PADDING))
        self.chances = (self.words >= N_SPECIAL) / (1 + np.bincount(self.words)[self.words])
        self.windows = _windows.windows(lengths, radius)

    def epoch(self, rng: np.random.Generator, cutting: Cutting) -> list[Piece]:
        """Give new examples, which share all but their words with the old."""
        old, hidden = self.part.examples, rng.random(len(self.words)) < self.chances
        ids = np.where(hidden, np.int32(UNKNOWN), self.words).take(self.windows).reshape(-1)
        new = Examples(old.n_rows, None, [(None, ids, None), *old.entries[1:]], old.targets)
        return pieces_of(Part(new, rng.permutation(self.part.rows)), cutting)


def _plan(settings: TaggerSettings, n_tokens: int) -> Plan:
    """Return how to train. Little data gets more epochs and smaller batches."""
    epochs = np.clip(6 * (200_000 / n_tokens) ** 0.4, 3, 100)
    return Plan(
        "adam",
        _settings.count_or("max_iter", settings.max_iter, epochs),
        _settings.count_or("batch_size", settings.batch_size, np.clip(n_tokens // 200, 16, 256)),
        _settings.check_positive("learning_rate_init", settings.learning_rate_init),
        schedule="linear",
        alpha=check_real("alpha", settings.alpha, 0, 1e30),
        beta1=0.9,
        beta2=0.999,
        epsilon=1e-6,
        workers=count_jobs(settings.n_jobs),
        verbose=check_flag("verbose", settings.verbose),
    )


def _learn_tags(tags: Sentences, lengths: Array) -> TagEncoder:
    rows = np.repeat(np.arange(len(tags)), lengths)
    classes = np.unique(label_vector(list(chain.from_iterable(tags)), rows, "tags"))
    if len(classes) < 2:
        raise ValueError(f"every token has the tag {classes.tolist()[0]!r}; a tagger needs two")
    if not marks_spans(classes.tolist()):
        if strays := stray_tags(classes.tolist()):
            row = next(n for n, own in enumerate(tags) if strays[0] in own)
            warn(
                f"{', '.join(map(repr, strays[:10])):.200} (first in sentence {row}) is neither "
                "'O' nor like 'B-PER', so no tags are read as spans; correct it if it is a slip"
            )
        return TagEncoder(classes)
    scheme = SpanScheme.learn(tags)
    return TagEncoder(classes, scheme.types, scheme.spelling.tolist())


def _start(
    settings: TaggerSettings, sentences: Sentences, n_outputs: int, rng: np.random.Generator
) -> tuple[WindowFeaturizer, Network]:
    """Return a featurizer, and a network whose first layer is a window's embeddings in a row."""
    radius, tokens = check_integer("window", settings.window, 0, 50), Counter(chain(*sentences))
    frozen = check_frozen(settings.freeze_embeddings, settings.embeddings)
    keys, vectors = np.zeros(0, np.uint64), None
    if settings.embeddings is not None:
        needed = list(map(fold, tokens))
        words, vectors = pretrained(settings.embeddings, needed, needed, MAX_WEIGHTS)
        keys, order = np.unique(_windows.keys_of(words)[:, 1], return_index=True)
        vectors = vectors[order]
    featurizer = WindowFeaturizer.learn(radius, sentences, tokens, keys)
    size = check_integer("vector_size", settings.vector_size, 1, 1 << 14)
    sizes = {"words": (featurizer.learned, size), "traits": (featurizer.traits, _TRAIT_SIZE)}
    if vectors is not None:
        sizes["vectors"] = keys, vectors.shape[1]
    tables, offset, slots = [], 0, 2 * radius + 1
    for name, (own, width) in sizes.items():
        tables.append(Lookup(name, N_SPECIAL + len(own), width, 0, slots, offset))
        offset += slots * width
    dropout = check_share("dropout", settings.dropout)
    first = Layer(offset, dropout=check_share("input_dropout", settings.input_dropout), bias=False)
    hidden = (Layer(w, "relu", dropout=dropout) for w in hidden_widths(settings.hidden_layer_sizes))
    # An embedding is met far less often than a dense weight, so it takes larger steps.
    rates = {"words": 4, "traits": 2, "vectors": 0 if frozen else 1}
    design = Design((first, *hidden, Layer(n_outputs)), "softmax", rates=rates)
    parameters = initial_parameters(design, rng)
    for table in tables[:2]:
        parameters[table.name] = uniform((table.n_rows, table.width), 0.05, rng)
    if vectors is not None:
        parameters["vectors"] = aligned_zeros((tables[2].n_rows, tables[2].width))
        parameters["vectors"][N_SPECIAL:] = vectors * 3
    return featurizer, Network(replace(design, lookups=tuple(tables)), parameters)


def _validation(featurizer: WindowFeaturizer, tags: TagEncoder, held: Tagged, plan: Plan) -> Hooks:
    """Return a hook that gives the loss on those held-out tokens whose tags the model has."""
    outputs = tags.encode(held[1])
    if not len(rows := np.flatnonzero(outputs >= 0).astype(np.int64)):
        raise ValueError("y_val has none of the training data's tags")
    examples = Examples(len(outputs), None, featurizer.entries(held[0]), np.maximum(outputs, 0))
    return Hooks(lambda net: (net.forward(examples, rows, plan.workers)[1] / len(rows), np.nan))


def fit_tagger(
    settings: TaggerSettings, data: Tagged, held: Tagged | None
) -> tuple[TagPredictor, History]:
    """Train on checked sentences and tags. Any `held` ones are only scored."""
    (sentences, tags), lengths = data, _windows.lengths_of(data[0])
    plan, encoder = _plan(settings, int(lengths.sum())), _learn_tags(tags, lengths)
    rng = np.random.default_rng(draw_seed(settings.random_state))
    featurizer, network = _start(settings, sentences, encoder.width, rng)
    check_size(network.design, plan, "use narrower layers")
    if not featurizer.by_sentence:
        # Such a model will be given whole texts, so it must see one sentence follow another.
        sentences = [list(chain(*sentences[n : n + 2])) for n in range(0, len(sentences), 2)]
        lengths = _windows.lengths_of(sentences)
    examples = Examples(lengths.sum(), None, featurizer.entries(sentences), encoder.encode(tags))
    hooks = _validation(featurizer, encoder, held, plan) if held else None
    result = train(network, WordDropout(examples, lengths, featurizer.radius), plan, rng, hooks)
    return TagPredictor(featurizer, network, encoder), result.history
