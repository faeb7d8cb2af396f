"""Fits a tagger: its tags, its featurizer and its network."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_flag, check_integer, check_real
from fastmlp._util.cores import count_jobs
from fastmlp._util.memory import aligned_copy
from fastmlp._util.ragged import Ragged, lengths_of
from fastmlp.data._labels import label_vector
from fastmlp.features import _windows
from fastmlp.features._windows import N_SPECIAL, PADDING, UNKNOWN, WindowFeaturizer
from fastmlp.inference._spans import SpanScheme
from fastmlp.inference._tag_decoding import Sentences, TagEncoder
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.tag_names import Notation
from fastmlp.io._formats.token_table import names_token_table
from fastmlp.network import _settings
from fastmlp.network._batches import Cutting, InMemory, Part, Piece, pieces_of
from fastmlp.network._design import Design, Layer, Lookup, initial_parameters, uniform
from fastmlp.network._labels import Array
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import check_share, draw_seed, hidden_widths, is_auto
from fastmlp.network._training import Plan, check_size, train
from fastmlp.pretrained._opening import MAX_WEIGHTS, check_frozen, open_embeddings, principal_axes
from fastmlp.text._tfidf.analysis import fold

Tagged = tuple[Sentences, Sentences]  # tokens and tags
Scorer = Callable[[TagPredictor, Sentences, Sentences, int], float]  # the last is the threads

_TRAIT_SIZE = 32
# A token table is reduced to this many dimensions. Tuned on the dev file of WNUT-17.
_TABLE_WIDTH = 128
# Its rows are then scaled to this root mean square length. Tuned on the same file.
_TABLE_LENGTH = 8
# A CRF's work grows as the square of its outputs. With more than this, "auto" does without one.
_MOST_CRF_OUTPUTS = 400
# With more outputs than this, a CRF is refused.
_CRF_LIMIT = 4096
_FORBIDDEN = -30  # a transition's score; see csrc/kernels/chain.h
# Longer texts are shuffled in runs of so many tokens, so that a batch holds several.
_LONGEST_RUN = 64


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
    crf: bool | str = "auto"
    early_stopping: bool = True
    n_iter_no_change: int | str = "auto"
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
        entries = [Ragged(None, ids), *old.entries[1:]]
        new = Examples(old.n_rows, None, entries, old.targets, None, old.follows)
        return pieces_of(Part(new, self._order(rng)), cutting)

    def _order(self, rng: np.random.Generator) -> Array:
        """Shuffle the tokens or, for a CRF, runs of them."""
        rows, follows = self.part.rows, self.part.examples.follows
        if follows is None:
            return rng.permutation(rows)
        places = rows - np.maximum.accumulate(np.where(follows, 0, rows))
        is_cut = (places >= _LONGEST_RUN // 2) & (
            places % _LONGEST_RUN == rng.integers(_LONGEST_RUN)
        )
        starts = np.append(np.flatnonzero(~follows | is_cut), len(rows))
        return Ragged(starts, rows).take(rng.permutation(len(starts) - 1)).members


def _plan(settings: TaggerSettings, n_tokens: int) -> Plan:
    """Return how to train. Little data gets more epochs and smaller batches, and a table fewer.

    Tuned on held-out sentences of CoNLL-2000, and the dev files of CoNLL-2002 and WNUT-17.
    """
    usual = 3 if names_token_table(settings.embeddings) else 4
    epochs = np.clip(usual * (200_000 / n_tokens) ** 0.4, 3, 100)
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
    if not Notation(classes.tolist()).marks_spans:
        return TagEncoder(classes)
    scheme = SpanScheme.learn(tags)
    return TagEncoder(classes, scheme.types, scheme.spelling.tolist())


def _uses_crf(settings: TaggerSettings, tags: TagEncoder) -> bool:
    if is_auto(settings.crf):
        return tags.width <= _MOST_CRF_OUTPUTS
    if (crf := check_flag("crf", settings.crf)) and tags.width > _CRF_LIMIT:
        raise ValueError(
            f"a CRF takes at most {_CRF_LIMIT:,} outputs, and the tags need {tags.width:,}"
        )
    return crf


def _reduced(vectors: Array) -> Array:
    """Return a token table that is centred and scaled, in fewer dimensions."""
    rows = vectors - vectors.mean(axis=0)
    rows = rows @ principal_axes(rows, _TABLE_WIDTH)
    rows *= _TABLE_LENGTH / (np.sqrt(np.square(rows).sum(axis=1).mean()) or 1)
    return np.asarray(rows)


def _start(
    settings: TaggerSettings, sentences: Sentences, tags: TagEncoder, rng: np.random.Generator
) -> tuple[WindowFeaturizer, Network]:
    """Return a featurizer, and a network whose first layer is a window's embeddings in a row."""
    radius, tokens = check_integer("window", settings.window, 0, 50), Counter(chain(*sentences))
    frozen = check_frozen(settings.freeze_embeddings, settings.embeddings)
    keys, vectors, pieces = np.zeros(0, np.uint64), None, None
    pretrained = None if settings.embeddings is None else open_embeddings(settings.embeddings)
    if pretrained and pretrained.pieces:
        pieces, vectors = pretrained.pieces, _reduced(pretrained.vectors)
    elif pretrained:
        needed = list(map(fold, tokens))
        words, vectors = pretrained.word_table(needed, needed, MAX_WEIGHTS, partial(map, fold))
        keys, order = np.unique(_windows.keys_of(words)[:, 1], return_index=True)
        vectors = np.pad(3 * vectors[order], ((N_SPECIAL, 0), (0, 0)))
    featurizer = replace(WindowFeaturizer.learn(radius, sentences, tokens, keys), pieces=pieces)
    size = check_integer("vector_size", settings.vector_size, 1, 1 << 14)
    sizes = {
        "words": (N_SPECIAL + len(featurizer.learned), size),
        "traits": (N_SPECIAL + len(featurizer.traits), _TRAIT_SIZE),
    }
    if vectors is not None:
        sizes["vectors"] = len(vectors), vectors.shape[1]
    tables, offset, slots = [], 0, 2 * radius + 1
    for name, (n_rows, width) in sizes.items():
        tables.append(Lookup(name, n_rows, width, 0, slots, offset))
        offset += slots * width
    dropout = check_share("dropout", settings.dropout)
    first = Layer(offset, dropout=check_share("input_dropout", settings.input_dropout), bias=False)
    hidden = (Layer(w, "relu", dropout=dropout) for w in hidden_widths(settings.hidden_layer_sizes))
    # An embedding is met far less often than a dense weight, so it takes larger steps.
    rates = {"words": 4, "traits": 2, "vectors": 0 if frozen else 1, "transitions": 4}
    head = "crf" if _uses_crf(settings, tags) else "softmax"
    design = Design((first, *hidden, Layer(tags.width)), head, rates=rates)
    parameters = initial_parameters(design, rng)
    if head == "crf":
        parameters["transitions"] = np.where(tags.allowed, 0, _FORBIDDEN).astype(np.float32)
    for table in tables[:2]:
        parameters[table.name] = uniform((table.n_rows, table.width), 0.05, rng)
    if vectors is not None:
        parameters["vectors"] = aligned_copy(vectors)
    return featurizer, Network(replace(design, lookups=tuple(tables)), parameters)


def _examples(model: TagPredictor, sentences: Sentences, outputs: Array) -> Examples:
    is_crf = model.network.design.head == "crf"
    follows = _windows.follows_of(lengths_of(sentences)) if is_crf else None
    entries = model.featurizer.entries(sentences)
    return Examples(len(outputs), None, entries, outputs, None, follows)


class _Validation:
    """Scores a `model` on `held` sentences as it trains."""

    def __init__(self, model: TagPredictor, held: Tagged, score: Scorer, workers: int) -> None:
        self.model, self.held, self.score, self.workers = model, held, score, workers
        outputs = model.decoder.encode(held[1])
        self.rows = np.flatnonzero(outputs >= 0).astype(np.int64)
        if not len(self.rows):
            raise ValueError("y_val has none of the training data's tags")
        self.examples = _examples(model, held[0], np.maximum(outputs, 0))
        self.scores: list[float] = []

    def measure(self, network: Network) -> tuple[float, float]:
        """Return the loss on tokens whose tags the model has, and the score that training follows.

        The loss rises long before the score stops doing so. It only decides between equal scores.
        """
        loss = network.forward(self.examples, self.rows, self.workers)[1] / len(self.rows)
        self.scores.append(
            self.score(replace(self.model, network=network), *self.held, self.workers)
        )
        return loss, self.scores[-1] - 1e-9 * loss


class TaggerFit(NamedTuple):
    """A fitted tagger, its curves, and each epoch's score on any validation data."""

    predictor: TagPredictor
    history: History
    scores: list[float] | None


def fit_tagger(
    settings: TaggerSettings, data: Tagged, held: Tagged | None, score: Scorer
) -> TaggerFit:
    """Train on checked sentences and tags. The `score` on `held` ones chooses the epoch."""
    (sentences, tags), lengths = data, lengths_of(data[0])
    plan, encoder = _plan(settings, int(lengths.sum())), _learn_tags(tags, lengths)
    # Scores waver until the rate has fallen, so a longer run needs more patience.
    auto = np.clip(plan.epochs // 4, 3, 10)
    patience = _settings.count_or("n_iter_no_change", settings.n_iter_no_change, auto)
    if check_flag("early_stopping", settings.early_stopping) and held:
        plan = replace(plan, stopping=EarlyStopping("validation score", 1e-6, patience))
    rng = np.random.default_rng(draw_seed(settings.random_state))
    featurizer, network = _start(settings, sentences, encoder, rng)
    check_size(network.design, plan, "use narrower layers")
    if not featurizer.by_sentence:
        # Such a model will be given whole texts, so it must see one sentence follow another.
        sentences = [list(chain(*sentences[n : n + 2])) for n in range(0, len(sentences), 2)]
        lengths = lengths_of(sentences)
    model = TagPredictor(featurizer, network, encoder)
    batches = WordDropout(
        _examples(model, sentences, encoder.encode(tags)), lengths, featurizer.radius
    )
    validation = _Validation(model, held, score, plan.workers) if held else None
    result = train(network, batches, plan, rng, Hooks(validation.measure) if validation else None)
    network = result.network.with_bits(8, only="vectors") if featurizer.pieces else result.network
    scores = validation.scores if validation else None
    return TaggerFit(replace(model, network=network), result.history, scores)
