"""Fits a tagger: its tags, its featurizer and its network."""

from collections import Counter
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_flag, check_integer, check_real
from fastmlp._util.cores import count_jobs
from fastmlp._util.memory import aligned_copy
from fastmlp._util.ragged import Ragged, lengths_of
from fastmlp.data._labels import label_vector
from fastmlp.features import _windows
from fastmlp.features._token_features import FeaturedToken, TokenFeatures, has_features
from fastmlp.features._windows import N_SPECIAL, PADDING, UNKNOWN, WindowFeaturizer
from fastmlp.inference._spans import SpanScheme
from fastmlp.inference._tag_decoding import Sentences, TagEncoder
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.cut_texts import CutText, cut_for_scoring, splits_of
from fastmlp.io._annotations.tag_names import Notation
from fastmlp.io._annotations.tokenizer import UNSPACED_LETTER, Splits, Tokenizer
from fastmlp.io._formats.token_table import names_token_table
from fastmlp.network import _settings
from fastmlp.network._batches import Cutting, InMemory, Part, Piece, pieces_of
from fastmlp.network._design import Design, Layer, Lookup, initial_parameters
from fastmlp.network._labels import Array
from fastmlp.network._monitor import EarlyStopping, History, Hooks
from fastmlp.network._network import Network
from fastmlp.network._settings import check_fraction, draw_seed, hidden_widths, is_auto
from fastmlp.network._training import DivergenceError, Plan, check_size, train
from fastmlp.pretrained._opening import MAX_WEIGHTS, check_frozen, open_embeddings, principal_axes
from fastmlp.text._tfidf.analysis import fold
from fastmlp.training.tagger._calibration import (
    Outcomes,
    Tagged,
    calibrated,
    is_settled,
    outcomes_of,
    pilot_splits,
    right_answers,
)

if TYPE_CHECKING:
    from fastmlp.pretrained._pieces import PieceTokenizer

Scorer = Callable[[TagPredictor, Sentences, Sentences, int], float]  # the last is the threads

# The width of the embeddings of shapes and affixes.
_TRAIT_SIZE = 32
# The width of the embeddings of the user's features.
_FEATURE_SIZE = 32
# With window="auto", a tagger of words sees this many tokens on each side.
_WORD_WINDOW = 2
# A tagger of letters sees this many. It was chosen over 2 on synthetic Thai, where the word before
# a name tells its type. Without such words it is slightly worse.
_LETTER_WINDOW = 4
# A tagger takes texts whole if this fraction of its training sequences hold several sentences.
_WHOLE_TEXTS_FRACTION = 0.02
# A token table is reduced to this many dimensions. Tuned on the dev file of WNUT-17.
_TABLE_WIDTH = 128
# Its rows are then scaled to this root mean square length. Tuned on the same file.
_TABLE_LENGTH = 8
# A CRF's work grows as the square of its outputs. With more than this, "auto" does without one.
_MOST_CRF_OUTPUTS = 400
# With more outputs than this, a CRF is refused.
_CRF_LIMIT = 4096
# The score of a transition that no valid sequence has. See csrc/kernels/network/chain.h.
_FORBIDDEN = -30
# Longer texts are shuffled in runs of this many tokens, so that a batch holds several.
_LONGEST_RUN = 64
# A pilot model's batches shrink until it takes this fraction of the model's steps.
# Tuned on the dev file of CoNLL-2002.
_PILOT_STEPS = 0.64
# Smaller batches than this took longer, and calibrated no better on that file.
_LEAST_PILOT_BATCH = 8
# Looking up a token's embeddings and decoding it take as long as this many dense weights do.
_WEIGHTS_OF_OVERHEAD = 20_000
# Setting up a weight for training takes as long as using it on this many tokens.
_TOKENS_OF_SETUP = 50
# A step on fewer tokens than this takes about as long, since it still updates every dense weight.
_LEAST_STEP_TOKENS = 16
# Validation data with this many answers are enough to calibrate on. With fewer, pilot models are
# trained to add more.
_ENOUGH_ANSWERS = 200


@dataclass(repr=False, eq=False)
class TaggerSettings:
    """The arguments of `WindowTagger`, which documents them. Each is checked where it is used."""

    window: int | str = "auto"
    _: KW_ONLY
    hidden_layer_sizes: Any = (192,)
    vector_size: int = 48
    embeddings: Any = None
    freeze_embeddings: bool = False
    dropout: Any = 0.2
    input_dropout: float = 0.3
    initialization: str = "uniform"
    initialization_std: float | None = None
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
        """Give the examples with other words hidden, in a new order."""
        old = self.part.examples
        hidden = rng.random(len(self.words)) < self.chances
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
        # `places` counts each token from its sequence's start. The cuts move in every epoch.
        phase = rng.integers(_LONGEST_RUN)
        is_cut = (places >= _LONGEST_RUN // 2) & (places % _LONGEST_RUN == phase)
        starts = np.append(np.flatnonzero(~follows | is_cut), len(rows))
        return Ragged(starts, rows).take(rng.permutation(len(starts) - 1)).members


def _plan(settings: TaggerSettings, n_tokens: int) -> Plan:
    """Return how to train.

    Little data gets more epochs and smaller batches. A pretrained token table gets fewer epochs.
    Tuned on held-out sentences of CoNLL-2000, and the dev files of CoNLL-2002 and WNUT-17.
    """
    usual = 3 if names_token_table(settings.embeddings) else 4
    epochs = np.clip(usual * (200_000 / n_tokens) ** 0.4, 3, 100)
    batch_size = np.clip(n_tokens // 200, 16, 256)
    return Plan(
        "adam",
        _settings.count_or("max_iter", settings.max_iter, epochs),
        _settings.count_or("batch_size", settings.batch_size, batch_size),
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


def _radius(settings: TaggerSettings, splits: Splits, tokens: Counter[str]) -> int:
    if not is_auto(settings.window):
        return check_integer("window", settings.window, 0, 50)
    n_letters = sum(count for token, count in tokens.items() if UNSPACED_LETTER.fullmatch(token))
    are_letters = splits.characters or 2 * n_letters > tokens.total()
    return _LETTER_WINDOW if are_letters else _WORD_WINDOW


def _holds_sentences(tokens: list[str], tokenizer: Tokenizer) -> bool:
    """Return whether the tokenizer would end a sentence somewhere among these tokens."""
    words = [token for token in tokens if not token.isspace()]
    has_blank_line = len(words) < len(tokens) and ("\n", "\n") in pairwise(tokens)
    return has_blank_line or any(tokenizer.ends_sentence(*pair) for pair in pairwise(words))


def _learn_featurizer(
    settings: TaggerSettings, sentences: Sentences, tokens: Counter[str], pretrained: Array
) -> WindowFeaturizer:
    """Learn the words and traits of these sentences, and how their text was cut."""
    splits = splits_of(sentences, tokens)
    nothing = np.zeros(0, np.uint64)
    radius = _radius(settings, splits, tokens)
    featurizer = WindowFeaturizer(radius, nothing, pretrained, nothing, splits=splits)
    if has_features(tokens):
        # Such a tagger never reads raw text.
        featurizer = replace(featurizer, features=TokenFeatures.required_of(tokens))
        return replace(featurizer.with_words(tokens), cutting=_windows.STANDARD)
    featurizer = featurizer.with_words(tokens)
    standard = Tokenizer(splits=splits)
    user_tokens = set(chain.from_iterable(row for row in sentences if not isinstance(row, CutText)))
    if any(standard.pieces(token) != [token] for token in user_tokens):
        return replace(featurizer, cutting="words and slashes")
    # A model that has seen whole texts knows better than a rule where their sentences end.
    n_whole = sum(_holds_sentences(row, standard) for row in sentences)
    by_sentence = n_whole < _WHOLE_TEXTS_FRACTION * len(sentences)
    return replace(featurizer, cutting=_windows.STANDARD, by_sentence=by_sentence)


class _Pretrained(NamedTuple):
    """Pretrained `vectors`, whose rows belong to the words with these `keys`, or to `pieces`."""

    keys: Array
    vectors: Array | None = None
    pieces: "PieceTokenizer | None" = None


def _open_pretrained(settings: TaggerSettings, tokens: Counter[str]) -> _Pretrained:
    no_keys = np.zeros(0, np.uint64)
    if settings.embeddings is None:
        return _Pretrained(no_keys)
    pretrained = open_embeddings(settings.embeddings)
    if pretrained.pieces:
        return _Pretrained(no_keys, _reduced(pretrained.vectors), pretrained.pieces)
    needed = [fold(str(token)) for token in tokens]
    words, vectors = pretrained.word_table(needed, needed, MAX_WEIGHTS, partial(map, fold))
    keys, order = np.unique(_windows.keys_of(words)[:, 1], return_index=True)
    return _Pretrained(keys, np.pad(3 * vectors[order], ((N_SPECIAL, 0), (0, 0))))


def _new_network(
    settings: TaggerSettings,
    featurizer: WindowFeaturizer,
    vectors: Array | None,
    tags: TagEncoder,
    rng: np.random.Generator,
) -> Network:
    """Return a network whose first layer is the concatenated embeddings of a window."""
    frozen = check_frozen(settings.freeze_embeddings, settings.embeddings)
    size = check_integer("vector_size", settings.vector_size, 1, 1 << 14)
    sizes = {
        "words": (N_SPECIAL + len(featurizer.learned), size),
        "traits": (N_SPECIAL + len(featurizer.traits), _TRAIT_SIZE),
    }
    if vectors is not None:
        sizes["vectors"] = len(vectors), vectors.shape[1]
    if featurizer.features:
        sizes["features"] = N_SPECIAL + len(featurizer.features.keys), _FEATURE_SIZE
    tables = []
    offset = 0
    slots = 2 * featurizer.radius + 1
    for name, (n_rows, width) in sizes.items():
        tables.append(Lookup(name, n_rows, width, 0, slots, offset))
        offset += slots * width
    first = Layer(
        offset, dropout=check_fraction("input_dropout", settings.input_dropout), bias=False
    )
    widths = hidden_widths(settings.hidden_layer_sizes)
    dropouts = _settings.dropout_rates(settings.dropout, len(widths))
    hidden = (Layer(w, "relu", dropout=rate) for w, rate in zip(widths, dropouts, strict=True))
    # An embedding is met far less often than a dense weight, so it takes larger steps.
    rates = {"words": 4, "traits": 2, "vectors": 0 if frozen else 1, "transitions": 4}
    rates |= {"features": 2} if featurizer.features else {}
    head = "crf" if _uses_crf(settings, tags) else "softmax"
    design = Design((first, *hidden, Layer(tags.width)), head, rates=rates)
    initializer = _settings.initializer_for(settings.initialization, settings.initialization_std)
    parameters = initial_parameters(design, rng, initializer)
    if head == "crf":
        parameters["transitions"] = np.where(tags.allowed, 0, _FORBIDDEN).astype(np.float32)
    for table in tables:
        if table.name != "vectors":
            parameters[table.name] = initializer.draw(table.shape, 0.05, rng)
    if vectors is not None:
        parameters["vectors"] = aligned_copy(vectors)
    return Network(replace(design, lookups=tuple(tables)), parameters)


def examples_of(model: TagPredictor, sentences: Sentences, outputs: Array) -> Examples:
    is_crf = model.network.design.head == "crf"
    follows = _windows.follows_of(lengths_of(sentences)) if is_crf else None
    entries = model.featurizer.entries(sentences)
    return Examples(len(outputs), None, entries, outputs, None, follows)


class _Validation:
    """Scores a `model` on `held` sentences as it trains."""

    def __init__(self, model: TagPredictor, held: Tagged, score: Scorer, workers: int) -> None:
        held = cut_for_scoring(*held, model.tokenizer())
        self.model = model
        self.held = held
        self.score = score
        self.workers = workers
        outputs = model.decoder.encode(held[1])
        self.rows = np.flatnonzero(outputs >= 0).astype(np.int64)
        if not len(self.rows):
            raise ValueError("y_val has none of the training data's tags")
        self.examples = examples_of(model, held[0], np.maximum(outputs, 0))
        self.scores: list[float] = []

    def measure(self, network: Network) -> tuple[float, float]:
        """Return the loss on tokens whose tags the model has, and the score that training follows.

        The score improves long after the loss has begun to rise, so the loss only breaks ties.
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


def _batches(model: TagPredictor, sentences: Sentences, outputs: Array) -> WordDropout:
    if not model.featurizer.by_sentence:
        # Such a model will be given whole texts, so it must see one sentence follow another.
        sentences = [list(chain(*sentences[n : n + 2])) for n in range(0, len(sentences), 2)]
    examples = examples_of(model, sentences, outputs)
    return WordDropout(examples, lengths_of(sentences), model.featurizer.radius)


def _try_pilot(
    settings: TaggerSettings,
    model: TagPredictor,
    vectors: Array | None,
    split: tuple[Tagged, Tagged],
    plan: Plan,
    epochs: int,
    rng: np.random.Generator,
) -> list[Outcomes]:
    """Train a model like this one on one side of a split, and return its outcomes on the other.

    Overconfidence grows with training, so the pilot follows the model's `plan` for as many `epochs`
    as the model kept. It makes more mistakes, but about as many at any given probability.
    """
    learned, others = split
    featurizer = model.featurizer.with_words(Counter(chain(*learned[0])))
    network = _new_network(settings, featurizer, vectors, model.decoder, rng)
    pilot = TagPredictor(featurizer, network, model.decoder)
    n_learned, n_others = (sum(map(len, sentences)) for sentences, _ in split)
    batch_size = round(plan.batch_size * n_learned / (n_learned + n_others) / _PILOT_STEPS)
    batch_size = min(max(batch_size, _LEAST_PILOT_BATCH), plan.batch_size)
    plan = replace(plan, batch_size=batch_size, stopping=EarlyStopping(), verbose=False)
    batches = _batches(pilot, learned[0], pilot.decoder.encode(learned[1]))
    hooks = Hooks(after_epoch=lambda history: len(history.losses) >= epochs)
    try:
        result = train(network, batches, plan, rng, hooks)
    except DivergenceError:
        # The pilot's smaller batches can diverge at a rate that suited the real model. That must
        # not fail the fit.
        return []
    return [outcomes_of(replace(pilot, network=result.network), others, plan.workers)]


def _work(network: Network, n_tokens: int, epochs: int, batch_size: int) -> float:
    """Return a measure of a fit's time which, unlike a clock's, is the same in every run."""
    sizes = {name: array.size for name, array in network.parameters.items()}
    n_weights = sum(sizes.values())
    n_dense = n_weights - sum(sizes[table.name] for table in network.design.lookups)
    n_seen = n_tokens * epochs * max(1, _LEAST_STEP_TOKENS / batch_size)
    return n_seen * (n_dense + _WEIGHTS_OF_OVERHEAD) + n_weights * _TOKENS_OF_SETUP


def _unlearned(held: Tagged, sentences: Sentences) -> Tagged:
    """Return the held sentences that are not among those to train on."""
    learned = set(map(tuple, sentences))
    rows = [n for n, tokens in enumerate(held[0]) if tuple(tokens) not in learned]
    return [held[0][n] for n in rows], [held[1][n] for n in rows]


def untrained_tagger(
    settings: TaggerSettings, data: Tagged, rng: np.random.Generator
) -> tuple[TagPredictor, Array | None]:
    """Return a tagger for these data at its starting weights, and any pretrained vectors."""
    sentences = data[0]
    encoder = _learn_tags(data[1], lengths_of(data[0]))
    tokens = Counter(chain(*sentences))
    if type(next(iter(tokens))) is FeaturedToken and not has_features(tokens):
        raise ValueError("the tokens are dicts or lists, but none has a feature; give strings")
    keys, vectors, pieces = _open_pretrained(settings, tokens)
    featurizer = replace(_learn_featurizer(settings, sentences, tokens, keys), pieces=pieces)
    network = _new_network(settings, featurizer, vectors, encoder, rng)
    return TagPredictor(featurizer, network, encoder), vectors


def fit_tagger(
    settings: TaggerSettings,
    data: Tagged,
    held: Tagged | None,
    score: Scorer,
    curve_only: bool = False,
) -> TaggerFit:
    """Train on checked sentences and tags, and calibrate.

    The `held` ones are scored after each epoch. They also choose the epoch and serve to calibrate,
    unless they are for the `curve_only`.
    """
    (sentences, tags) = data
    plan = _plan(settings, int(lengths_of(data[0]).sum()))
    # Scores waver until the rate has fallen, so a longer run needs more patience.
    auto = np.clip(plan.epochs // 4, 3, 10)
    patience = _settings.count_or("n_iter_no_change", settings.n_iter_no_change, auto)
    if check_flag("early_stopping", settings.early_stopping) and held and not curve_only:
        plan = replace(plan, stopping=EarlyStopping("validation score", 1e-6, patience))
    rng = np.random.default_rng(draw_seed(settings.random_state))

    model, vectors = untrained_tagger(settings, data, rng)
    featurizer, network, encoder = model.featurizer, model.network, model.decoder
    check_size(network.design, plan, "use narrower layers")
    validation = _Validation(model, held, score, plan.workers) if held else None
    outputs = encoder.encode(tags)
    hooks = Hooks(validation.measure) if validation else None
    result = train(network, _batches(model, sentences, outputs), plan, rng, hooks)
    network = result.network.with_bits(8, only="vectors") if featurizer.pieces else result.network
    model = replace(model, network=network)

    trials = []
    epochs = result.history.epochs_kept
    if held and not curve_only:
        trials.append(outcomes_of(model, _unlearned(held, sentences), plan.workers))
    if len(right_answers(trials, encoder)) < _ENOUGH_ANSWERS:
        work = _work(network, len(outputs), epochs, plan.batch_size)
        for split in pilot_splits(data, encoder, work, rng):
            trials += _try_pilot(settings, model, vectors, split, plan, epochs, rng)
            if is_settled(trials, encoder):
                break
    model = TagPredictor(featurizer, network, calibrated(encoder, trials))
    return TaggerFit(model, result.history, validation.scores if validation else None)
