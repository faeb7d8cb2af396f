"""The two ways from texts to a first layer: weighted n-grams, and pooled word embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastmlp._native.grams import Texts, whole_keys
from fastmlp._util.checks import check_choice, check_flag, check_integer
from fastmlp._util.memory import aligned_zeros
from fastmlp._util.ragged import Ragged
from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Targets
from fastmlp.features._grams import GramFeaturizer
from fastmlp.network._design import Design, Initializer, Layer, Lookup, initial_parameters
from fastmlp.network._labels import Array
from fastmlp.network._network import Network
from fastmlp.network._settings import count_or, initializer_for, is_auto
from fastmlp.network._training import Plan
from fastmlp.pretrained._opening import MAX_WEIGHTS, check_frozen, open_embeddings
from fastmlp.text._corpus import Corpus
from fastmlp.text._tfidf.counting import idf
from fastmlp.training._linear_fitting import bag_matrix
from fastmlp.training._text_settings import TextSettings, layers_for, ngrams_or, uses_tfidf
from fastmlp.training.inputs import _term_choice
from fastmlp.training.inputs._column_choice import with_columns
from fastmlp.training.inputs._gram_choice import choose_grams, grams_of, has_long_runs

# Terms are chosen on a sample of this many bytes of text.
_SAMPLE_BYTES = 24_000_000
# The sample grows by this many bytes for each output.
_SAMPLE_BYTES_EACH = 2000
# By default, the n-gram tables may take this many bytes during training.
_NGRAM_BYTES = 29_000_000
# With very many texts, they may take this many times as much.
_MOST_GROWTH = 1.8
# They also get this many more terms for each output.
_TERMS_EACH = 20
# With more outputs, a path from each term straight to them costs much time and gains nothing.
_MOST_DIRECT_OUTPUTS = 32
# A pretrained table is centred and weighted on this many texts.
_TEXTS_FOR_POOL = 10_000
# The dropout of a pooled vector. Tuned on samples of banking77, CLINC150, polarity and Reuters.
POOLED_DROPOUT = 0.5
# The bound on the starting weights from a pooled vector. Tuned on the same samples.
_POOLED_WEIGHTS = 0.03
# The bound on a hidden table's initial weights.
_FIRST_WEIGHTS = 0.01
# Terms are also weighted by their Naive Bayes log-ratios. That helps with a few classes and harms
# banking77, so the weighting fades out as the classes approach this number.
_RATIO_CLASSES = 12
# Independent outputs, such as Reuters' labels, keep that weighting up to this many outputs, where
# the counting starts to take much memory.
_RATIO_OUTPUTS = 400


class Start(NamedTuple):
    """A featurizer, and a network for it that is yet to be trained."""

    featurizer: GramFeaturizer
    network: Network
    most_terms: int


@dataclass(frozen=True)
class Problem:
    """Terms are chosen on all the `data`. Only the answers of its `training` part may be used."""

    settings: TextSettings
    data: Dataset
    training: Dataset
    targets: Targets
    plan: Plan


def sample_bytes(targets: Targets) -> int:
    """Return how much text terms are chosen on."""
    return _SAMPLE_BYTES + _SAMPLE_BYTES_EACH * targets.width


def suitable_dropout(settings: TextSettings, featurizer: GramFeaturizer, n_texts: int) -> float:
    """Return the default fraction of a text's terms to drop in training.

    It is chosen to leave about 40 to 250 terms, and is reduced when there are many texts.
    """
    if not uses_tfidf(settings):
        return 0.1 if settings.freeze_embeddings else 0.3  # frozen vectors cannot overfit
    terms = max(featurizer.terms_in_a_text, 1)
    fraction = max(np.clip(1 - 40 / terms, 0.3, 0.8), 1 - 250 / terms)
    return float(fraction * min(1, 20_000 / n_texts) ** 0.3)


def _fresh_rows(
    design: Design, table: Lookup, initializer: Initializer, rng: np.random.Generator
) -> Array:
    """Return a table's starting values."""
    if table.name == "direct":
        return aligned_zeros(table.shape)
    bound = _FIRST_WEIGHTS if table.name == "hidden" else 0.1 * design.rate(table.name)
    return initializer.draw(table.shape, bound, rng)


def _fresh_outputs(
    n_inputs: int, n_outputs: int, initializer: Initializer, rng: np.random.Generator
) -> Array:
    """Return the last layer's initial weights.

    Glorot's initialisation shrinks as outputs are added. With thousands of classes, hardly any
    gradient would then reach the terms, so this one depends only on the inputs.
    """
    return initializer.draw((n_inputs, n_outputs), (4.5 / n_inputs) ** 0.5, rng)


def start(problem: Problem, rng: np.random.Generator) -> Start:
    """Choose and weight the terms, and initialise a network for them."""
    settings = problem.settings
    check_frozen(settings.freeze_embeddings, settings.embeddings)
    initializer = initializer_for(settings.initialization, settings.initialization_std)
    return (_ngrams if uses_tfidf(settings) else _pooled_words)(problem, initializer, rng)


def _is_unspaced(texts: Texts) -> bool:
    """Return whether the texts are in a script without spaces, such as Chinese or Thai."""
    starts = [text[:200] for text in texts.between(0, 500).strings()]
    sample = " ".join(starts)
    ideographs = sum("\u3040" <= c <= "\u9fff" for c in sample)
    mostly_ascii = 2 * sum(map(str.isascii, sample)) >= len(sample)
    return 4 * ideographs > len(sample) or (has_long_runs(starts) and not mostly_ascii)


def _first_terms(reader: GramFeaturizer, most: int, problem: Problem) -> GramFeaturizer:
    data = problem.data
    size = sample_bytes(problem.targets)
    reader = with_columns(reader, problem.training, problem.targets, problem.plan.workers)
    keys, fractions = _term_choice.new_terms(reader, data, size, len(data), most, problem.plan)
    if not len(keys):
        raise ValueError(f"the {len(problem.data):,} texts hold no words to learn from")
    return reader.with_terms(keys, np.ones(len(keys)), fractions)


def weighted(featurizer: GramFeaturizer, problem: Problem) -> GramFeaturizer:
    """Weigh terms by their idf and, with few classes, by how well they tell those apart."""
    keys, targets = featurizer.keys, problem.targets
    fading = _RATIO_CLASSES if targets.head == "softmax" else _RATIO_OUTPUTS
    strength = min(1, 1.5 * (1 - targets.width / fading))
    rows = problem.training.sample(sample_bytes(targets)) if strength > 0 else None
    if rows is None or targets.are_alike(rows.codes):
        fractions = np.asarray(featurizer.shares)
        return featurizer.with_terms(keys, idf(fractions, len(problem.data)), fractions)
    classes = targets.classes(rows.codes)
    counts = _term_choice.count_by_class(featurizer, rows.texts, classes, problem.plan)
    fractions = counts[0] / len(rows)
    weights = idf(fractions, len(rows)) * _term_choice.log_ratios(counts) ** strength
    return featurizer.with_terms(keys, weights, fractions)


def _chosen_grams(problem: Problem, sample: Texts) -> GramFeaturizer:
    """Return the n-grams that the settings name. Those that are "auto" are chosen on the data."""
    settings = problem.settings
    targets = problem.targets
    n_texts = len(problem.data)
    # With very many texts, 5-grams would displace words and shorter n-grams that tell more.
    longest = 5 if n_texts < 100_000 else 4
    if _is_unspaced(sample):
        longest = 3
    characters = ngrams_or(settings, "char_ngrams", (1, longest))
    # Three words can turn a sentiment around, but they say no more of a topic than two do.
    words = ngrams_or(settings, "word_ngrams", (1, 3 if targets.width < _RATIO_CLASSES else 2))
    if not (characters or words):
        raise ValueError("word_ngrams and char_ngrams cannot both be None")
    tries_lengths = is_auto(settings.char_ngrams) and is_auto(settings.word_ngrams)
    verbatim = not is_auto(settings.lowercase) and not check_flag("lowercase", settings.lowercase)
    tries_case = is_auto(settings.lowercase) and characters is not None
    usual = grams_of(characters, words, verbatim)
    workers = problem.plan.workers
    return choose_grams(problem.training, targets, usual, tries_lengths, tries_case, workers)


def _ngrams(problem: Problem, initializer: Initializer, rng: np.random.Generator) -> Start:
    """Feed word and character n-grams into the first hidden layer and straight to the outputs."""
    settings = problem.settings
    targets = problem.targets
    n_texts = len(problem.data)
    if settings.pooling != "mean" or settings.vector_size != 100:
        raise ValueError("pooling and vector_size need features='embeddings'")
    layers = layers_for(settings, targets.width, n_texts, problem.data.mean_bytes)
    last = len(layers) - 1
    # The name of each table, and the layer that its rows are added to.
    if last == 0:
        paths = {"direct": last}
    elif targets.width > _MOST_DIRECT_OUTPUTS:
        paths = {"hidden": 0}
    else:
        paths = {"hidden": 0, "direct": last}
    # A term also has a key, a weight and a frequency, and a sum of squares for each row.
    bytes_per_term = 10 + 4 * sum(layers[n].width + 1 for n in paths.values())
    n_affordable = _NGRAM_BYTES * np.clip(n_texts / 200_000, 1, _MOST_GROWTH) / bytes_per_term
    most = count_or(
        "max_features", settings.max_features, n_affordable + _TERMS_EACH * targets.width, 2
    )

    texts = problem.data.sample(sample_bytes(targets)).texts
    reader = replace(_chosen_grams(problem, texts), tables_each=len(paths))
    featurizer = weighted(_first_terms(reader, most, problem), problem)

    n_terms = len(featurizer.keys)
    tables = tuple(Lookup(name, n_terms, layers[n].width, n) for name, n in paths.items())
    design = Design(layers, targets.head, lookups=tables)
    design = replace(design, rates={"direct": 1.5, design.output_weights: 0.3})
    network = Network(design, initial_parameters(replace(design, lookups=()), rng, initializer))
    if settings.embeddings is not None:
        sample = texts.between(0, _TEXTS_FOR_POOL).strings()
        pool = open_embeddings(settings.embeddings).fitted_pool(sample)
        featurizer = replace(featurizer, pool=pool)
        weights = initializer.draw((pool.width, layers[0].width), _POOLED_WEIGHTS, rng)
        network = network.with_weights(0, weights).with_design(input_dropout=POOLED_DROPOUT)
    if last:
        weights = _fresh_outputs(layers[-2].width, targets.width, initializer, rng)
        network = network.with_weights(last, weights)
    rows = {table.name: _fresh_rows(design, table, initializer, rng) for table in tables}
    return Start(featurizer, network.with_tables(rows), most)


def _words_in(texts: Texts) -> Iterator[str]:
    """Yield the texts' distinct words. They are found only if they are asked for."""
    with Corpus(iter(texts.strings()), tokenize=True, progress=False) as corpus:
        yield from (str(word) for word, _ in corpus.most_common())


def _pooled_words(problem: Problem, initializer: Initializer, rng: np.random.Generator) -> Start:
    """Build a network whose first layer is the sum or mean of the words' embeddings."""
    settings, targets = problem.settings, problem.targets
    if ngrams_or(settings, "char_ngrams", None):
        raise ValueError("char_ngrams needs features='tfidf'")
    mean = check_choice("pooling", settings.pooling, ("mean", "sum")) == "mean"
    texts = problem.data.sample(sample_bytes(targets)).texts
    characters = None
    words = ngrams_or(settings, "word_ngrams", (1, 1)) or (1, 1)
    if is_auto(settings.word_ngrams) and _is_unspaced(texts):
        characters = (1, 2)  # they stand for words
    reader = GramFeaturizer(characters, None if characters else words, norm="l1" if mean else None)
    dim = check_integer("vector_size", settings.vector_size, 1, 1 << 14)
    most = count_or("max_features", settings.max_features, MAX_WEIGHTS // dim, 2)
    reader = _first_terms(reader, most, problem)
    if reader.columns and settings.freeze_embeddings:
        raise ValueError(
            "columns beside the text need vectors of their own, which cannot be frozen"
        )
    keys = reader.keys
    known = np.zeros((0, dim), np.float32)
    if settings.embeddings is not None:
        found, known = open_embeddings(settings.embeddings).word_table(
            keys.tolist(),
            _words_in(texts),
            # Words that training never meets still mean something in new texts.
            MAX_WEIGHTS if is_auto(settings.max_features) else 0,
            lambda spellings: whole_keys(Texts.of(spellings), not characters).tolist(),
        )
        learned = keys[:0] if settings.freeze_embeddings else keys[~np.isin(keys, found)]
        keys = np.concatenate([np.array(found, np.uint32), learned])
    ones = np.ones(len(keys))
    sample = texts.between(0, 20_000)
    bags = reader.with_terms(keys, ones).entries(sample)[0]
    fractions = np.bincount(bags.members, minlength=len(keys)) / len(sample)

    # Elements of this size pool to about 1/2, however long the texts are.
    size = 0.5 / np.sqrt(max(np.square(bags.values).sum(dtype=np.float64), 1e-3) / len(sample))
    table = Lookup("word_vectors", len(keys), known.shape[1])
    dense = layers_for(settings, targets.width, len(problem.data), problem.data.mean_bytes)
    layers = (Layer(table.width, bias=False), *dense)
    rates = {table.name: 0 if settings.freeze_embeddings else float(size)}
    design = Design(layers, targets.head, lookups=(table,), rates=rates)
    parameters = initial_parameters(replace(design, lookups=()), rng, initializer)
    parameters[table.name] = vectors = _fresh_rows(design, table, initializer, rng)
    if len(known):
        scale = 0.5 if settings.freeze_embeddings else 0.15
        vectors[: len(known)] = _whitened(known, bags, len(keys)) * scale
    return Start(reader.with_terms(keys, ones, fractions), Network(design, parameters), most)


def _whitened(vectors: NDArray[np.float32], bags: Ragged, n_terms: int) -> NDArray[np.float32]:
    """Whiten the vectors, so that pooled texts have uncorrelated elements of about size 1.

    Common words are also weighted down by their idf. Without these steps, the pooled vectors of all
    texts are much alike, and a network is slow to tell them apart.
    """
    texts = bag_matrix(bags, n_terms)[:, : len(vectors)]
    counts = np.bincount(texts.indices, minlength=len(vectors))
    weights = np.log((1 + texts.shape[0]) / (1 + counts)).astype(np.float32) + 1
    centre = np.average(vectors, axis=0, weights=counts * weights + 1e-6).astype(np.float32)
    vectors = vectors - centre
    vectors *= weights[:, None]
    pooled = (texts @ vectors).astype(np.float64)
    variances, axes = np.linalg.eigh(pooled.T @ pooled / len(pooled))
    # Directions in which these texts barely vary are not blown up.
    scales = (variances + 0.3 * variances.mean() + 1e-20) ** -0.5
    return np.asarray(vectors @ (axes * scales).astype(np.float32))
