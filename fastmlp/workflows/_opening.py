"""Opens the model of a job, whether it is given as an object or as a file."""

import os
from typing import Any

from fastmlp.inference._predictor import BasePredictor
from fastmlp.inference._predictor_file import SETTINGS, load_predictor
from fastmlp.inference._serving import Predictor
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import fasttext_kind
from fastmlp.io._formats.model_file import is_model_file, saved_class_name


def holds_predictor(path: PathLike) -> bool:
    """Return whether a file holds a model that predicts, rather than word vectors."""
    if fasttext_kind(path) in ("supervised", "unknown"):
        return True
    return is_model_file(path) and saved_class_name(path) in SETTINGS


def open_model(model: Any) -> tuple[BasePredictor, dict[str, Any], PathLike | None]:
    """Return what predicts, the model's settings and fitted attributes, and its file if any."""
    if isinstance(model, str | os.PathLike):
        return *load_predictor(model), model
    if isinstance(model, Predictor):
        return model.model, {"origin_": model.origin_}, None
    if not hasattr(type(model), "predictor_"):
        raise TypeError(
            "model must be a text model, a tagger, a Predictor or the path of a model file, "
            f"not a {type(model).__name__}"
        )
    return model.predictor_.model, dict(vars(model)), None
