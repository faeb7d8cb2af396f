"""Reads what a sentence encoder's files say of it, from a folder or the Hub."""

import os
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from fastmlp.io._formats.model_folder import fetch, json_in

# The first of these that a model has is used. Weights of eight bits run about twice as fast.
_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MODULES = "modules.json"
_SETTINGS = "sentence_bert_config.json"
_PROMPTS = "config_sentence_transformers.json"
_TOKENIZER_SETTINGS = "tokenizer_config.json"
_CONFIG = "config.json"
_POOLING = "*_Pooling/config.json"
# Each pooling's flag in older files, in the order in which sentence-transformers joins them.
_POOLING_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
# This many tokens are read if no file states a length. It is the limit of most encoders.
_USUAL_TOKENS = 512
# A tokenizer that has no limit states a larger one than this.
_MOST_TOKENS = 1 << 20


class SentenceModel(NamedTuple):
    """An ONNX `graph`, the parts of its `tokenizer`, and how its tokens' vectors become one."""

    name: str
    graph: Path
    tokenizer: dict[str, Any]
    max_tokens: int
    poolings: tuple[str, ...]
    normalize: bool
    lowercase: bool
    prompt: str
    # Steps after the pooling that have weights. Only a graph that includes them can be used.
    other_steps: tuple[str, ...]


def _settings_in(path: Path) -> dict[str, Any]:
    return json_in(path) if path.is_file() else {}


def _graph_of(name: str) -> Path:
    """Return the weights to run. Only those are downloaded."""
    for graph in _GRAPHS:
        # A large model keeps its weights in a second file, whose name starts with the graph's.
        if (path := fetch(name, [f"{graph}*"]) / graph).is_file():
            return path
    raise ValueError(
        "it has no model.onnx or onnx/model.onnx; name a copy that has ONNX weights, or give a "
        "function from texts to vectors"
    )


def _steps(root: Path) -> dict[str, str]:
    """Return the folder of each kind of step that the model lists."""
    if not (root / _MODULES).is_file():
        return {"Pooling": "1_Pooling"}
    return {
        str(step["type"]).rpartition(".")[2]: PurePosixPath(step.get("path", "")).name
        for step in json_in(root / _MODULES, list)
    }


def _poolings(settings: dict[str, Any]) -> tuple[str, ...]:
    stated = settings.get("pooling_mode") or [
        mode for mode, flag in _POOLING_FLAGS.items() if settings.get(flag)
    ]
    modes = (stated,) if isinstance(stated, str) else tuple(stated)
    if unknown := [mode for mode in modes if mode not in _POOLING_FLAGS]:
        raise ValueError(f"its pooling {unknown[0]!r:.40} is not supported")
    return modes or ("mean",)


def _max_tokens(root: Path, settings: dict[str, Any], tokenizer: dict[str, Any]) -> int:
    """Return the length that sentence-transformers' settings state, or else the least of any."""
    stated = [settings.get("max_seq_length")]
    if stated[0] is None:
        stated = [
            (tokenizer.get("truncation") or {}).get("max_length"),
            _settings_in(root / _TOKENIZER_SETTINGS).get("model_max_length"),
        ]
    limits = [limit for limit in stated if limit is not None and limit <= _MOST_TOKENS]
    most = min(limits, default=_USUAL_TOKENS)
    positions = _settings_in(root / _CONFIG).get("max_position_embeddings") or most
    if (most := min(most, positions)) < 1:
        raise ValueError(f"its longest text has {most} tokens")
    return int(most)


def _read(name: str, root: Path, graph: Path | None) -> SentenceModel:
    if not (root / _TOKENIZER).is_file():
        raise ValueError(f"it has no {_TOKENIZER}; other kinds of tokenizer are not read")
    tokenizer = json_in(root / _TOKENIZER)
    settings = _settings_in(root / _SETTINGS)
    steps = _steps(root)
    prompts = _settings_in(root / _PROMPTS)
    pooling = _settings_in(root / steps["Pooling"] / _CONFIG) if "Pooling" in steps else {}
    prompt = (prompts.get("prompts") or {}).get(prompts.get("default_prompt_name")) or ""
    if prompt and not pooling.get("include_prompt", True):
        raise ValueError("it leaves its prompt out of the pooling, which is not supported")
    return SentenceModel(
        name,
        graph or _graph_of(name),
        tokenizer,
        _max_tokens(root, settings, tokenizer),
        _poolings(pooling),
        "Normalize" in steps,
        bool(settings.get("do_lower_case")),
        str(prompt),
        tuple(step for step in steps if step not in ("Transformer", "Pooling", "Normalize")),
    )


def read_sentence_model(given: str | os.PathLike[str]) -> SentenceModel:
    """Read a model on the Hub through its cache, a folder, or one ONNX file of such a folder."""
    name = os.fspath(given)
    graph = None
    if os.path.isfile(name):
        graph = Path(name).absolute()
        root = graph.parent if (graph.parent / _TOKENIZER).is_file() else graph.parent.parent
    else:
        wanted = [_TOKENIZER, _MODULES, _SETTINGS, _PROMPTS, _TOKENIZER_SETTINGS, _CONFIG, _POOLING]
        root = fetch(name, wanted)
    try:
        return _read(name, root, graph)
    except ValueError as error:
        raise ValueError(f"cannot use {name} as a teacher: {error}") from None
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(
            f"cannot use {name} as a teacher: its settings are malformed ({error!r})"
        ) from None
