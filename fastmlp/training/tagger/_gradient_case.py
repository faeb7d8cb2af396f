"""Gives `check_gradients` a batch of tokens, and the part of a tagger's network that they use."""

import numpy as np

from fastmlp._util.gradient_case import GradientCase
from fastmlp.estimators._gradient_case import BATCH_ROWS, network_case
from fastmlp.inference._tag_predictor import TagPredictor
from fastmlp.io._annotations.cut_texts import cut_alike, cut_for_scoring
from fastmlp.training.tagger._calibration import Tagged
from fastmlp.training.tagger._training import TaggerSettings, examples_of, untrained_tagger


def tagger_case(
    settings: TaggerSettings, fitted: TagPredictor | None, data: Tagged, seed: int
) -> GradientCase:
    """Return a case of the `fitted` network, or else of the one that a fit would start from."""
    rng = np.random.default_rng(seed)
    sentences, tags = cut_for_scoring(*data, fitted.tokenizer()) if fitted else cut_alike(*data)
    model = fitted or untrained_tagger(settings, (sentences, tags), rng)[0]
    chosen, outputs = [], []
    for n in rng.permutation(len(sentences)):
        # A sentence with a tag that the model lacks has no loss.
        if len(sentences[n]) and (states := model.decoder.encode([tags[n]])).min() >= 0:
            chosen.append(sentences[n])
            outputs.append(states)
            if sum(map(len, outputs)) >= BATCH_ROWS:
                break
    if not chosen:
        raise ValueError("every sentence has a tag that the tagger was not trained on")
    network = model.network.with_design(rates={"vectors": 0} if settings.freeze_embeddings else {})
    return network_case(network, examples_of(model, chosen, np.concatenate(outputs)), seed)
