"""A predictor's saved form, in either format version. It needs neither scikit-learn nor SciPy."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import numpy as np

from fastmlp._native.tokens import CHARACTERS
from fastmlp.inference._predictor import NetworkPredictor
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.estimator_file import (
    check_fitted,
    fields_from_plain,
    fields_to_plain,
    read_parts,
)
from fastmlp.io._formats.model_file import check_known, is_model_file, read_model, saved_class_name
from fastmlp.network._design import Arrays
from fastmlp.network._network import Network

Plain = dict[str, Any]

# A model's private attributes. ``partial_fit`` resumes from the second.
PRIVATE_PARTS = ("_predictor", "_progress")

# The class of each kind of featurizer, and each task's predictor and decoder. They are imported
# by name, so that a service loads only the code that its model needs.
_FEATURIZERS = {
    "grams": "fastmlp.features._grams:GramFeaturizer",
    "ngrams": "fastmlp.features._terms:TermFeaturizer",
    "pooled_words": "fastmlp.features._terms:TermFeaturizer",
    "window": "fastmlp.features._windows:WindowFeaturizer",
}
_PREDICTORS = {
    "classify": "fastmlp.inference._text_predictor:LabelPredictor",
    "regress": "fastmlp.inference._text_predictor:ValuePredictor",
    "tag": "fastmlp.inference._tag_predictor:TagPredictor",
}
_LINEAR = "fastmlp.inference._linear_weights:LinearWeights"
_DECODERS = {
    "classify": "fastmlp.network._labels:LabelEncoder",
    "regress": "fastmlp.network._labels:TargetScaler",
    "tag": "fastmlp.inference._tag_decoding:TagEncoder",
}

# Each model's arguments. A file with any other is from a later release, whose answers may depend on
# it. They are listed here because the models' own classes import scikit-learn.
_SHARED_SETTINGS = (
    "hidden_layer_sizes",
    "dropout",
    "input_dropout",
    "learning_rate_init",
    "batch_size",
    "max_iter",
    "alpha",
    "embeddings",
    "freeze_embeddings",
    "vector_size",
    "early_stopping",
    "n_iter_no_change",
    "random_state",
    "verbose",
    "n_jobs",
    "initialization",
    "initialization_std",
)
_TEXT_SETTINGS = (
    "features",
    "word_ngrams",
    "char_ngrams",
    "max_features",
    "pooling",
    "lowercase",
    "linear",
    "validation_fraction",
    "refit",
    "teacher",
)
SETTINGS = {
    "TextClassifier": (*_SHARED_SETTINGS, *_TEXT_SETTINGS, "class_weight", "soft_labels"),
    "TextRegressor": (*_SHARED_SETTINGS, *_TEXT_SETTINGS),
    "WindowTagger": (*_SHARED_SETTINGS, "window", "crf"),
}


@dataclass
class Progress:
    """The state that a fit saves so that ``partial_fit`` can resume from it."""

    n_texts: int
    most_terms: int
    summary: Plain | None = None  # a `Summary` of the texts, which earlier releases did not save
    # Earlier releases saved their optimiser's state instead. It is not used.
    rates: dict[str, float] = field(default_factory=dict)
    sums_of_squares: Arrays = field(default_factory=dict)


def to_plain(predictor: NetworkPredictor[Any, Any]) -> Plain:
    """Return what a model file or a pickle holds."""
    parts = {"featurizer": predictor.featurizer.to_plain(), "network": predictor.network.to_plain()}
    parts |= {"decoder": fields_to_plain(predictor.decoder), "prior": predictor.prior}
    if predictor.linear:
        parts["linear"] = fields_to_plain(predictor.linear)
    return {"task": predictor.task, **parts}


def _from_plain(plain: Plain) -> Any:
    check_known(plain, ("task", "featurizer", "network", "decoder", "prior", "linear"), "part")
    check_known([task := plain["task"]], _PREDICTORS, "task")
    check_known([kind := plain["featurizer"]["kind"]], _FEATURIZERS, "featurizer")
    check_known([plain["featurizer"]["unicode"]], CHARACTERS, "Unicode tables")
    predictor = resolve_name(_PREDICTORS[task])
    decoder = resolve_name(_DECODERS[task])
    featurizer = resolve_name(_FEATURIZERS[kind]).from_plain(plain["featurizer"])
    network = Network.from_plain(plain["network"])
    prior = plain.get("prior")
    if prior is not None and np.shape(prior) != (network.design.layers[-1].width,):
        raise ValueError("the prior does not fit the network")
    linear = None
    if "linear" in plain:
        linear = fields_from_plain(resolve_name(_LINEAR), plain["linear"])
        shape = len(linear.starts) - 1, len(linear.bias)
        if shape != (network.design.lookups[0].n_rows, network.design.layers[-1].width):
            raise ValueError("the linear weights do not fit the network")
        linear.table  # noqa: B018  (checks the parts, and is then shared by forked processes)
    return predictor(
        featurizer, network, fields_from_plain(decoder, plain["decoder"]), prior, linear
    )


def _take_version_1(saved: Plain) -> Plain:
    """Remove a predictor's parts from the attributes of format 1, and return them as one dict."""
    network = saved.pop("_network")
    features = saved.pop("_features")
    tables = network["design"]["lookups"]
    if "span_types_" in saved:
        learned, pretrained, traits = features["lexicon"]
        featurizer = {"learned": learned, "pretrained": pretrained, "traits": traits}
        featurizer |= {"kind": "window", "radius": tables[0]["slots"] // 2}
        task = "tag"
        names = {"classes_": "classes", "span_types_": "span_types"}
        decoder = {"spelling": features["spelling"]}
    else:
        kind = "pooled_words" if tables[0]["name"] == "word_vectors" else "ngrams"
        featurizer = {"kind": kind, "blocks": features, "tables_each": len(tables) // len(features)}
        task = "classify" if "_form" in saved else "regress"
        decoder = {}
        names = {"classes_": "classes", "threshold_": "threshold", "_range": "bounds"}
        names |= {f"_{n}": n for n in ("form", "never_empty", "means", "deviations", "one_column")}
    decoder |= {new: saved.pop(old) for old, new in names.items() if old in saved}
    featurizer["unicode"] = "python"
    return {"task": task, "featurizer": featurizer, "network": network, "decoder": decoder}


def restore(saved: Plain) -> Plain:
    """Return a model's saved attributes, with `_predictor` rebuilt from its plain data."""
    attributes = dict(saved)
    if "_network" in attributes:
        attributes["_predictor"] = _take_version_1(attributes)
    if "_predictor" in attributes:
        attributes["_predictor"] = _from_plain(attributes["_predictor"])
    if attributes.get("_progress"):
        # This refuses fields that a later release has added.
        fields_from_plain(Progress, attributes["_progress"])
    return attributes


def load_predictor(path: PathLike, mmap: str | None = None) -> tuple[Any, Plain]:
    """Return the predictor in a model file, with the model's settings and fitted attributes."""
    if not is_model_file(path):
        # Only a service that opens fastText's files pays for importing their reader.
        from fastmlp.inference._fasttext_predictor import FastTextPredictor
        from fastmlp.io._formats.fasttext_model import fasttext_kind

        if fasttext_kind(path):
            model = FastTextPredictor.load(path, mmap is not None)
            model.require_labels()
            return model, {}
    if (name := saved_class_name(path)) not in SETTINGS:
        raise ValueError(f"{path} holds a {name}, which is not a fitted text model or tagger")
    with read_model(path, name, mmap) as (state, tensors):
        settings, fitted = read_parts(state, tensors)
        check_known(settings, SETTINGS[name], "setting")
        if "_predictor" not in (fitted := restore(fitted)):
            raise ValueError(f"its {name} is not a fitted text model or tagger")
        check_fitted(fitted, PRIVATE_PARTS)
        return fitted.pop("_predictor"), settings | fitted
