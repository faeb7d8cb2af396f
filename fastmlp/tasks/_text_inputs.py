"""A text model's settings, and the two ways that they give from texts to a first layer."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fastmlp._checks import check_choice, check_integer
from fastmlp._memory import aligned_zeros
from fastmlp.network._design import Design, Layer, Lookup, initial_parameters, uniform
from fastmlp.network._network import Network
from fastmlp.network._settings import count_or, is_auto
from fastmlp.tasks._featurizer import Entries
from fastmlp.tasks._terms import Block, TermFeaturizer
from fastmlp.tasks._vectors import MAX_WEIGHTS, pretrained
from fastmlp.text._tfidf.terms import Terms

Layers = tuple[Layer, ...]

# Character n-grams take over 100 bytes of memory for each character of the texts.
_MAX_CHARACTERS = 20_000_000
# With more outputs than this, a path from each term straight to them costs too many terms.
_MAX_DIRECT_OUTPUTS = 256


@dataclass(repr=False, eq=False)
class TextSettings:
    """The arguments of the text models, which describe them. Each is checked where it is used."""

    features: str = "tfidf"
    _: KW_ONLY
    hidden_layer_sizes: Any = "auto"
    dropout: float | str = "auto"
    input_dropout: float | str = "auto"
    learning_rate_init: float | str = "auto"
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    alpha: float = 0.0
    word_ngrams: Any = "auto"
    char_ngrams: Any = "auto"
    max_features: int | str = "auto"
    embeddings: Any = None
    freeze_embeddings: bool = False
    vector_size: int = 100
    pooling: str = "mean"
    early_stopping: bool = True
    validation_fraction: float = 0.1
    n_iter_no_change: int = 3
    refit: bool = True
    random_state: Any = None
    verbose: bool = False
    n_jobs: int | None = None


def _no_terms(n_texts: int) -> ValueError:
    return ValueError(f"the {n_texts:,} texts hold no words to learn from")


def _ngrams(name: str, value: Any, auto: tuple[int, int] | None) -> tuple[int, int] | None:
    if is_auto(value) or value is None:
        return auto if value else None
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be (shortest, longest), None or 'auto', not {value!r}")
    shortest = check_integer(f"the start of {name}", value[0], 1, 20)
    return shortest, check_integer(f"the end of {name}", value[1], shortest, 20)


def _options(analyzer: str, lengths: Any, sublinear: bool, norm: str | None) -> dict[str, Any]:
    return {"analyzer": analyzer, "ngram_range": lengths, "sublinear_tf": sublinear, "norm": norm}


def _most_terms(settings: TextSettings, width: int) -> int:
    return count_or("max_features", settings.max_features, max(MAX_WEIGHTS // width, 2), 2)


def _is_unspaced(texts: list[str]) -> bool:
    """Return whether the texts are in a script without spaces, such as Chinese or Thai."""
    sample = " ".join(text[:200] for text in texts[:: len(texts) // 500 + 1])
    ideographs = sum("\u3040" <= c <= "\u9fff" for c in sample)
    long_runs = len(sample) > 13 * len(sample.split())
    mostly_ascii = 2 * sum(map(str.isascii, sample)) >= len(sample)
    return 4 * ideographs > len(sample) or (long_runs and not mostly_ascii)


@dataclass
class Start:
    """A network before training, its featurizer, and the texts' entries for each of its tables."""

    network: Network
    featurizer: TermFeaturizer
    entries: list[Entries]


class TfidfInput:
    """Word and character n-grams, into the first hidden layer and straight to the outputs."""

    def __init__(
        self, settings: TextSettings, texts: list[str], layers: Layers, workers: int
    ) -> None:
        pooled = settings.pooling != "mean" or settings.vector_size != 100
        if pooled or settings.embeddings is not None:
            raise ValueError("embeddings, pooling and vector_size need features='embeddings'")
        self.layers, self.paths = layers, {"hidden": 0, "direct": len(layers) - 1}
        if len(layers) == 1 or layers[-1].width > _MAX_DIRECT_OUTPUTS:
            del self.paths["hidden" if len(layers) == 1 else "direct"]
        room = _most_terms(settings, sum(layers[n].width for n in self.paths.values()))
        small = sum(map(len, texts)) <= _MAX_CHARACTERS
        auto = (1, 3) if _is_unspaced(texts) else (1, 5) if small else None
        kinds = {
            "char_wb": _ngrams("char_ngrams", settings.char_ngrams, auto),
            "word": _ngrams("word_ngrams", settings.word_ngrams, (1, 2)),
        }
        if not any(kinds.values()):
            raise ValueError("word_ngrams and char_ngrams cannot both be None")
        self.blocks, self.entries = [], []
        for analyzer, lengths in kinds.items():
            options = _options(analyzer, lengths, sublinear=True, norm="l2")
            shares = analyzer != "word" and kinds["word"]
            least, most = (2 if len(texts) > 100 else 1, room // 2) if shares else (1, room)
            if lengths and (learned := Block.learn(texts, options, least, most, workers)):
                self.blocks.append(learned[0])
                self.entries.append(learned[0].weigh(learned[1], workers))
                room -= len(learned[0].terms)
        if not self.blocks:
            raise _no_terms(len(texts))

    def suitable_dropout(self) -> float:
        """Return a share that leaves a text some thirty terms, and is less on much data."""
        n_texts = len(self.entries[0][0]) - 1
        terms = sum(len(ids) for _, ids, _ in self.entries) / n_texts
        return float(np.clip(1 - 30 / terms, 0.3, 0.8) * min(1, (20_000 / n_texts) ** 0.2))

    def start(self, head: str, dropout: float, groups: Any, rng: np.random.Generator) -> Start:
        """Return a fresh network. `groups` has the classes of the rows that it will train on."""
        blocks, entries, tables = [], [], []
        for block, own in zip(self.blocks, self.entries, strict=True):
            scales = _log_ratios(own, len(block.terms), groups)
            blocks.append(Block(block.options, block.terms, block.weights * scales))
            entries.append(_rescaled(own, scales))
            for path, n in self.paths.items():
                name = f"{block.options['analyzer']}_{path}"
                tables.append(Lookup(name, len(scales), self.layers[n].width, n, dropout=dropout))
        rates = {table.name: 1.5 for table in tables if table.name.endswith("direct")}
        design = Design(self.layers, head, lookups=tuple(tables), rates=rates)
        parameters = initial_parameters(replace(design, lookups=()), rng)
        for table in tables:
            name, shape = table.name, (table.n_rows, table.width)
            parameters[name] = aligned_zeros(shape) if name in rates else uniform(shape, 0.01, rng)
        featurizer = TermFeaturizer("ngrams", blocks, len(self.paths))
        return Start(Network(design, parameters), featurizer, featurizer.for_tables(entries))


def _log_ratios(entries: Entries, n_terms: int, groups: Any) -> NDArray[np.float32]:
    """Return each term's largest Naive Bayes log-ratio for any class, raised a little."""
    starts, ids, _ = entries
    shape = len(starts) - 1, n_terms
    present = sparse.csr_array((np.ones(len(ids), np.float32), ids, starts), shape)
    overall = present.T @ (groups.sum(axis=1) > 0).astype(np.float32)
    largest = np.zeros(n_terms, np.float32)
    by_class = groups.T.tocsr()
    for first in range(0, by_class.shape[0], 64):
        for inside in (by_class[first : first + 64] @ present).toarray():
            outside = overall - inside + 1
            inside += 1
            ratios = np.abs(np.log(inside / outside * np.float32(outside.sum() / inside.sum())))
            np.maximum(largest, ratios, out=largest)
    return largest + np.float32(0.3)


def _rescaled(entries: Entries, scales: NDArray[np.float32]) -> Entries:
    """Return the entries with their columns scaled, and each row of length 1 again."""
    starts, ids, values = entries
    values = values * scales[ids]
    sizes = np.diff(starts)
    lengths = np.sqrt(np.add.reduceat(np.square(values), starts[:-1][sizes > 0]))
    values /= np.repeat(lengths, sizes[sizes > 0])
    return starts, ids, values


class EmbeddingInput:
    """The sum or mean of the words' embeddings, as a first layer of its own."""

    def __init__(
        self, settings: TextSettings, texts: list[str], layers: Layers, workers: int
    ) -> None:
        if _ngrams("char_ngrams", settings.char_ngrams, None):
            raise ValueError("char_ngrams needs features='tfidf'")
        mean = check_choice("pooling", settings.pooling, ("mean", "sum")) == "mean"
        lengths = _ngrams("word_ngrams", settings.word_ngrams, (1, 1)) or (1, 1)
        analyzer = "word"
        if is_auto(settings.word_ngrams) and _is_unspaced(texts):
            analyzer, lengths = "char_wb", (1, 2)  # characters stand for words
        options = _options(analyzer, lengths, sublinear=False, norm="l1" if mean else None)
        dim = check_integer("vector_size", settings.vector_size, 1, 1 << 14)
        self.frozen = bool(settings.freeze_embeddings)
        most = _most_terms(settings, dim)
        learned = Block.learn(texts, options, 1, most, workers)
        if not learned:
            raise _no_terms(len(texts))
        terms, self.known = learned[0].terms, np.zeros((0, dim), np.float32)
        if settings.embeddings is not None:
            # Words that training never meets still mean something in new texts.
            own = list(map(str, terms.to_list()))
            room = MAX_WEIGHTS if is_auto(settings.max_features) else 0
            words, self.known = pretrained(settings.embeddings, own, room)
            terms = Terms.from_list(words if self.frozen else list(dict.fromkeys(words + own)))
        self.block = Block(options, terms, np.ones(len(terms)))
        self.entries = self.block.entries(texts, workers)
        self.layers = (Layer(self.known.shape[1], bias=False), *layers)
        # Elements of this size pool to about 1/2, however long the texts are.
        self.size = 0.5 / np.sqrt(np.square(self.entries[2]).sum(dtype=np.float64) / len(texts))
        if len(self.known):
            scale = 0.5 if self.frozen else 0.15
            self.known = _whitened(self.known, self.entries, len(terms)) * scale

    def suitable_dropout(self) -> float:
        """Return less for frozen vectors, which cannot overfit."""
        return 0.1 if self.frozen else 0.3

    def start(self, head: str, dropout: float, groups: Any, rng: np.random.Generator) -> Start:
        """Return a fresh network."""
        table = Lookup("word_vectors", len(self.block.terms), self.layers[0].width, dropout=dropout)
        rates = {table.name: 0 if self.frozen else float(self.size)}
        design = Design(self.layers, head, lookups=(table,), rates=rates)
        parameters = initial_parameters(replace(design, lookups=()), rng)
        vectors = uniform((table.n_rows, table.width), 0.1 * self.size, rng)
        vectors[: len(self.known)] = self.known
        network = Network(design, parameters | {table.name: vectors})
        return Start(network, TermFeaturizer("pooled_words", [self.block]), [self.entries])


def _whitened(vectors: NDArray[np.float32], entries: Entries, n_terms: int) -> NDArray[np.float32]:
    """Return vectors that pool to uncorrelated elements of about size 1.

    Common words count less. Pooled as they come, texts all look much alike, and a network is slow
    to tell them apart.
    """
    starts, ids, values = entries
    texts = sparse.csr_array((values, ids, starts), (len(starts) - 1, n_terms))
    texts = texts[:: len(starts) // 20_000 + 1, : len(vectors)]
    counts = np.bincount(texts.indices, minlength=len(vectors))
    rarity = np.log((1 + texts.shape[0]) / (1 + counts)).astype(np.float32) + 1
    centre = np.average(vectors, axis=0, weights=counts * rarity + 1e-6).astype(np.float32)
    vectors = vectors - centre
    vectors *= rarity[:, None]
    pooled = (texts @ vectors).astype(np.float64)
    variances, axes = np.linalg.eigh(pooled.T @ pooled / len(pooled))
    # Directions in which these texts barely vary are not blown up.
    scales = (variances + 0.3 * variances.mean() + 1e-20) ** -0.5
    return np.asarray(vectors @ (axes * scales).astype(np.float32))
