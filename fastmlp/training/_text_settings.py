"""A text model's settings, and what "auto" means for them on given data.

The rules were tuned on validation rows of banking77, CLINC150, polarity, EmoBank, Reuters, imdb and
languages, and of small samples of those.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from fastmlp._native.grams import LONGEST
from fastmlp._util.checks import check_choice, check_flag, check_integer, check_real
from fastmlp._util.cores import count_jobs
from fastmlp.features._grams import Lengths
from fastmlp.network._design import Layer
from fastmlp.network._labels import Array
from fastmlp.network._settings import (
    check_fraction,
    check_positive,
    count_or,
    dropout_rates,
    hidden_widths,
    is_auto,
)
from fastmlp.network._training import Plan


@dataclass(repr=False, eq=False)
class TextSettings:
    """The text models' arguments, which those classes document. Each is checked when used."""

    features: str = "tfidf"
    _: KW_ONLY
    hidden_layer_sizes: Any = "auto"
    dropout: Any = "auto"
    input_dropout: float | str = "auto"
    initialization: str = "uniform"
    initialization_std: float | None = None
    learning_rate_init: float | str = "auto"
    batch_size: int | str = "auto"
    max_iter: int | str = "auto"
    alpha: float = 0.0
    word_ngrams: Any = "auto"
    char_ngrams: Any = "auto"
    lowercase: bool | str = "auto"
    linear: bool = True
    max_features: int | str = "auto"
    embeddings: Any = None
    freeze_embeddings: bool = False
    teacher: Any = None
    vector_size: int = 100
    pooling: str = "mean"
    early_stopping: bool = True
    validation_fraction: float = 0.1
    n_iter_no_change: int = 3
    refit: bool = True
    random_state: Any = None
    verbose: bool = False
    n_jobs: int | None = None


def uses_tfidf(settings: TextSettings) -> bool:
    """Return whether the features are weighted n-grams, rather than pooled embeddings."""
    return check_choice("features", settings.features, ("tfidf", "embeddings")) == "tfidf"


def fraction_or(settings: TextSettings, name: str, auto: float) -> float:
    """Return the setting `name` as a checked fraction, or `auto` if it is "auto"."""
    value = getattr(settings, name)
    return auto if is_auto(value) else check_fraction(name, value)


def ngrams_or(settings: TextSettings, name: str, auto: Lengths) -> Lengths:
    """Return the setting `name` as the shortest and longest n-grams, or `auto` if it is "auto"."""
    value = getattr(settings, name)
    if value is None:
        return None
    if is_auto(value):
        return auto
    if np.shape(value) != (2,):
        raise ValueError(f"{name} must be (shortest, longest), None or 'auto', not {value!r}")
    shortest = check_integer(f"the start of {name}", value[0], 1, LONGEST)
    return shortest, check_integer(f"the end of {name}", value[1], shortest, LONGEST)


def layers_for(
    settings: TextSettings, outputs: int, n_texts: int, mean_bytes: float
) -> tuple[Layer, ...]:
    """Return the dense layers, for `n_texts` texts of this mean size.

    The default hidden layer gets wider with more classes, and narrower with more texts in each.
    """
    if not is_auto(settings.hidden_layer_sizes):
        widths = hidden_widths(settings.hidden_layer_sizes)
    elif uses_tfidf(settings):
        # A narrow layer leaves memory for more terms, which pays when there are very many texts.
        cache_lines = (
            max(outputs * min(1.8, 200 * outputs / n_texts), min(4, 400_000 / n_texts)) ** 0.5
        )
        # More units than this gain little, and with long texts or many outputs they cost much.
        most = 12 if mean_bytes < 150 and outputs < 400 else 8
        widths = [
            16 * int(np.clip(round(cache_lines), 1, most))
        ]  # a cache line holds sixteen floats
    else:
        widths = [128]
    dropout = 0.15 * min(1, 20_000 / n_texts) if is_auto(settings.dropout) else settings.dropout
    hidden = zip(widths, dropout_rates(dropout, len(widths)), strict=True)
    return (*(Layer(width, "relu", dropout=rate) for width, rate in hidden), Layer(outputs))


def plan_for(
    settings: TextSettings, head: str, prior: Array, n_texts: int, mean_bytes: float
) -> Plan:
    """Return the training plan for these texts. `prior` holds their best constant scores."""
    tfidf = uses_tfidf(settings)
    texts_per_class = n_texts / max(len(prior), 2)
    # 8,000 texts with 100 in each class get 16 epochs. More texts, or larger classes, need fewer.
    exponent = 0.22 if n_texts < 8000 else 0.15
    epochs = 16 * (100 / texts_per_class) ** 0.17 * (8000 / n_texts) ** exponent
    # A long text is as much work as several short ones, and teaches as much.
    length = max(1, mean_bytes / 150) if tfidf else 1
    epochs = max(epochs / length**0.3, min(epochs, 7)) if tfidf else 2 * epochs
    epochs = np.clip(round(epochs), 3, 60)
    # An epoch should have at least 64 steps. Long texts get smaller batches, and much data larger.
    batch = min(n_texts // 64, 64 / length**0.6) * max(1, n_texts / 30_000) ** 0.5
    batch = np.clip(batch, 8, 256)
    # The rarer the classes, the flatter the loss, and the larger the steps that suit it.
    fractions = np.exp(prior) / (1 + np.exp(prior))
    variance = 1.0 if head == "squared" else float(np.mean(fractions * (1 - fractions)))
    rate = min(0.18, 0.06 * variance**-0.45) * np.clip(n_texts / 10_000, 1, 60) ** 0.1
    rate = rate if tfidf else 0.005
    if not is_auto(settings.learning_rate_init):
        rate = check_positive("learning_rate_init", settings.learning_rate_init)
    # Adagrad's epsilon is unusually large, so that a rare term takes plain gradient steps and
    # overfits less.
    epsilon = np.clip(variance / 2, 0.03, 0.1) * min(1, 64 / batch)
    return Plan(
        "row_adagrad" if tfidf else "adam",
        count_or("max_iter", settings.max_iter, epochs),
        count_or("batch_size", settings.batch_size, batch),
        float(rate),
        alpha=check_real("alpha", settings.alpha, 0, 1e30),
        beta1=0 if tfidf else 0.9,
        beta2=0.999,
        epsilon=float(epsilon) if tfidf else 1e-6,
        workers=count_jobs(settings.n_jobs),
        verbose=check_flag("verbose", settings.verbose),
        average=True,
    )
