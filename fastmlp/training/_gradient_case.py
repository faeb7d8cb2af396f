"""Gives `check_gradients` a batch of texts, and the part of a text model that they use."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._native.network import Examples
from fastmlp._util.gradient_case import GradientCase
from fastmlp.data._dataset import Dataset
from fastmlp.data._targets import Targets
from fastmlp.estimators._gradient_case import network_case
from fastmlp.features._featurizer import TextFeaturizer
from fastmlp.inference._text_predictor import TextPredictor
from fastmlp.network._network import Network
from fastmlp.training._text_settings import TextSettings, plan_for
from fastmlp.training._text_training import output_sampling
from fastmlp.training.inputs import _text_inputs

# A model that is not fitted chooses its terms on at most this many texts,
_MOST_TEXTS = 2000
# and on about this many bytes.
_MOST_BYTES = 1 << 19
# The batch has at most this many texts,
_BATCH_TEXTS = 16
# and about this many bytes.
_BATCH_BYTES = 1 << 13


def _untrained(
    settings: TextSettings, data: Dataset, targets: Targets, rng: np.random.Generator
) -> tuple[TextFeaturizer, Network]:
    data = Dataset([data.sample(_MOST_BYTES, _MOST_TEXTS)])
    prior, settings = targets.prior(data.counts), replace(settings, verbose=False)
    plan = plan_for(settings, targets.head, prior, len(data), data.mean_bytes)
    start = _text_inputs.start(_text_inputs.Problem(settings, data, data, targets, plan), rng)
    start.network.output_bias[:] = prior
    return start.featurizer, start.network


def _as_in_training(settings: TextSettings, fitted: TextPredictor[Any]) -> Network:
    """Return a fitted network, with the parts of its design that a model file does not keep."""
    frozen = {table.name: 0 for table in fitted.network.design.lookups}
    return fitted.network.with_design(
        rates=frozen if settings.freeze_embeddings and settings.features != "tfidf" else {},
        input_dropout=_text_inputs.POOLED_DROPOUT if fitted.featurizer.pool else 0,
    )


def text_case(
    settings: TextSettings,
    fitted: TextPredictor[Any] | None,
    data: Dataset,
    targets: Targets,
    seed: int,
) -> GradientCase:
    """Return a case of the `fitted` network, or else of the one that a fit would start from."""
    rng = np.random.default_rng(seed)
    if fitted:
        featurizer, network = fitted.featurizer, _as_in_training(settings, fitted)
    else:
        featurizer, network = _untrained(settings, data, targets, rng)
    rows = data.sample(_BATCH_BYTES, _BATCH_TEXTS)
    entries = featurizer.entries(rows.texts)
    if not any(len(bags.members) for bags in entries):
        raise ValueError(f"the {len(rows)} texts that were drawn have none of the model's terms")
    dense = featurizer.pool.vectors(rows.texts.strings()) if featurizer.pool else None
    means = targets.means(targets.weight_of_each(data.counts))
    sampling = output_sampling(network.design, targets, means, len(rows))
    network = network.with_design(positive_weights=targets.positive_weights, sampling=sampling)
    # As in training, sampled outputs take a label that is drawn from a soft one.
    draws = sampling is not None and targets.is_soft
    answers = targets.drawn(rows.codes, rng) if draws else targets.of(rows.codes)
    return network_case(network, Examples(len(rows), dense, entries, *answers), seed)


def refuse_compressed(fitted: TextPredictor[Any] | None, can_continue: bool) -> None:
    """Raise if a model was compressed. A fit leaves 8-bit tables too, but can be continued."""
    if fitted and not can_continue and any(t.bits < 32 for t in fitted.network.design.lookups):
        raise ValueError(
            "a compressed model only predicts, so it has no training step; check the model that "
            "it was compressed from"
        )
