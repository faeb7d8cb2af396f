"""Describes this installation, or a model file without loading scikit-learn or the weights."""

import os
import platform
from typing import Any

import numpy as np

from fastmlp import __version__
from fastmlp._native.dispatch import active_target, usable_targets
from fastmlp._util.cores import usable_cores
from fastmlp.inference._fasttext_predictor import label_names
from fastmlp.inference._predictor_file import SETTINGS, load_predictor
from fastmlp.io._formats.estimator_file import read_parts
from fastmlp.io._formats.fasttext_model import QuantisedMatrix, fasttext_kind, read_fasttext_model
from fastmlp.io._formats.model_file import read_model, saved_class_name, saved_version

Facts = dict[str, Any]


def _plain(values: dict[str, Any]) -> Facts:
    """Return the public values that are short enough to show, and that JSON can hold."""
    simple = (str, int, float, type(None))
    return {
        name: value
        for name, value in values.items()
        if not name.startswith("_")
        and all(
            isinstance(v, simple) for v in (value if isinstance(value, list | tuple) else [value])
        )
    }


def _predictor_facts(path: str) -> Facts:
    model, fitted = load_predictor(path, "r")
    design, facts = model.network.design, {"task": model.task}
    if model.task == "regress":
        facts["targets"] = design.layers[-1].width
    else:
        facts["labels"] = model.decoder.classes.tolist()
    if model.task == "classify":
        facts["several_labels"] = model.decoder.form != "single"
    if model.task != "tag":
        facts |= {"terms": model.n_terms, "bits_a_weight": design.lookups[0].bits}
    if model.network.transitions is not None:
        facts["crf"] = True
    facts["layers"] = [layer.width for layer in design.layers]
    columns = _plain(fitted.get("origin_", {}))
    return facts | {"columns": {name: value for name, value in columns.items() if value}}


def _estimator_facts(path: str, name: str, settings: Facts, fitted: Facts) -> Facts:
    facts: Facts = {"fitted": bool(fitted)}
    if fitted and name in SETTINGS:
        facts |= _predictor_facts(path)
    if "n_features_in_" in fitted:
        facts["features"] = fitted["n_features_in_"]
    if "classes_" in fitted:
        facts["labels"] = fitted["classes_"].tolist()
    return facts | {"settings": _plain(settings | fitted.get("settings_", {}))}


def _fasttext_facts(path: str) -> Facts:
    file = read_fasttext_model(path, left_in_file=("inputs", "outputs"))
    facts: Facts = {"class": "fastText model", "bytes": os.path.getsize(path)}
    if file.arguments.model == "supervised":
        facts |= {"task": "classify", "labels": label_names(file)}
    return facts | {
        "words": len(file.words),
        "vector_size": file.arguments.dim,
        "buckets": file.inputs.shape[0] - len(file.words),
        "quantised": isinstance(file.inputs, QuantisedMatrix),
        "settings": file.arguments._asdict(),
    }


def describe_model(path: str) -> Facts:
    """Check a model file, and return what it holds."""
    if fasttext_kind(path):
        return _fasttext_facts(path)
    name = saved_class_name(path)
    version = saved_version(path)
    facts: Facts = {"class": name, "format_version": version, "bytes": os.path.getsize(path)}
    with read_model(path, name, "r") as (state, tensors):
        parts = read_parts(state, tensors) if "fitted" in state else None
        if (rows := tensors.get("vectors", tensors.get("word_rows"))) is not None:
            facts["words"], facts["vector_size"] = rows.shape
        if "idf" in tensors:
            facts["terms"] = len(tensors["idf"])
        if "run" in state:
            facts["checkpoint"] = True
        rest = {} if parts else _plain(state) | {"settings": _plain(state.get("settings", {}))}
    facts |= _estimator_facts(path, name, *parts) if parts else rest
    return {key: value for key, value in facts.items() if value != {}}


def _cpu_name() -> str:
    try:
        with open("/proc/cpuinfo") as file:
            names = [line.partition(":")[2] for line in file if line.startswith("model name")]
    except OSError:
        names = []
    return names[0].strip() if names else platform.processor() or platform.machine()


def describe_machine() -> Facts:
    """Return the facts about this installation and machine."""
    return {
        "fastmlp": __version__,
        "instruction_set": active_target(),
        "usable_instruction_sets": usable_targets(),
        "usable_cores": usable_cores(),
        "cpu": _cpu_name(),
        "python": platform.python_version(),
        "numpy": np.__version__,
    }
