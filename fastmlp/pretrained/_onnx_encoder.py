"""Runs a sentence encoder's ONNX graph, from texts to one vector for each."""

import json
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import numpy as np

from fastmlp._util.ragged import lengths_of
from fastmlp._util.threads import run_slices
from fastmlp.io._formats.sentence_model import SentenceModel
from fastmlp.network._labels import Array, Floats
from fastmlp.pretrained._pieces import library_tokenizer, refusing
from fastmlp.pretrained._pool import unit_rows

# A batch has about this many tokens. Larger ones leave the cache, and are no faster.
_BATCH_TOKENS = 512
# A long text is cut at this many characters for each token that is read, before it is tokenized.
_CHARACTERS_A_TOKEN = 50
# The output of a graph that includes its own pooling and any later steps.
_POOLED = "sentence_embedding"
# The names that the tokens' vectors have among several outputs.
_BY_TOKEN = ("last_hidden_state", "token_embeddings")

# Each of a graph's inputs, given the tokens' numbers.
_INPUTS: dict[str, Callable[[Array], Array]] = {
    "input_ids": np.asarray,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.ones_like(ids).cumsum(axis=1) - 1,
}
# These take vectors of the shape (texts, tokens, width).
_POOLINGS: dict[str, Callable[[Array], Array]] = {
    "cls": lambda rows: rows[:, 0],
    "max": lambda rows: rows.max(axis=1),
    "mean": lambda rows: rows.mean(axis=1),
    "mean_sqrt_len_tokens": lambda rows: rows.sum(axis=1) / rows.shape[1] ** 0.5,
    "weightedmean": lambda rows: np.average(rows, 1, np.arange(1, rows.shape[1] + 1)),
    "lasttoken": lambda rows: rows[:, -1],
}


def onnx_runtime() -> Any:
    """Import the library of the `teacher` extra."""
    try:
        return import_module("onnxruntime")
    except ImportError as error:
        raise ImportError(
            "a teacher with ONNX weights needs the teacher extra, or "
            "pip install onnxruntime tokenizers huggingface_hub"
        ) from error


def _session(model: SentenceModel) -> Any:
    runtime = onnx_runtime()
    runtime.disable_telemetry_events()
    options = runtime.SessionOptions()
    # Our own threads each run a batch, so the vectors do not depend on how many there are.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised, and need not be printed too.
    try:
        return runtime.InferenceSession(str(model.graph), options, ["CPUExecutionProvider"])
    except Exception as error:  # The library's errors have no other common base.
        raise ValueError(f"cannot use {model.name} as a teacher: {error!s:.300}") from None


class OnnxEncoder:
    """A function from texts to their vectors, which runs on `workers` threads."""

    def __init__(self, model: SentenceModel, workers: int) -> None:
        self._model = model
        self._workers = workers
        self._session = _session(model)
        cut = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
        parts = model.tokenizer | {
            "padding": None,
            "truncation": cut | {"max_length": model.max_tokens},
        }
        with refusing(model.name):
            self._tokenizer = library_tokenizer(json.dumps(parts), parts)
        self._inputs = {
            one.name: np.int32 if one.type == "tensor(int32)" else np.int64
            for one in self._session.get_inputs()
        }
        outputs = [one.name for one in self._session.get_outputs()]
        self._output = next(name for name in (_POOLED, *_BY_TOKEN, *outputs) if name in outputs)
        lacking = [f"the input {name}" for name in self._inputs if name not in _INPUTS]
        if self._output != _POOLED:
            lacking += [f"a {step} step after its ONNX graph" for step in model.other_steps]
        if lacking:
            raise ValueError(
                f"cannot use {model.name} as a teacher: it needs {lacking[0]}; give a function "
                "from texts to vectors instead"
            )
        self._width = self._run(np.array(self._tokens(["a"]))).shape[1]

    def _tokens(self, texts: list[str]) -> list[list[int]]:
        model = self._model
        starts = (model.prompt + t.strip()[: _CHARACTERS_A_TOKEN * model.max_tokens] for t in texts)
        # The library refuses lone surrogates.
        plain = (start.encode(errors="replace").decode() for start in starts)
        with refusing(model.name):
            return [self._tokenizer.encode(t.lower() if model.lowercase else t).ids for t in plain]

    def _run(self, ids: Array) -> Array:
        """Return the vectors of texts that have equally many tokens."""
        name = self._model.name
        inputs = {key: _INPUTS[key](ids).astype(kind) for key, kind in self._inputs.items()}
        try:
            (rows,) = self._session.run([self._output], inputs)
        except Exception as error:
            raise ValueError(
                f"the teacher {name} failed on a text of {ids.shape[1]} tokens: {error!s:.300}"
            ) from None
        if (rows := np.asarray(rows, np.float32)).ndim == 3:
            return np.hstack([_POOLINGS[mode](rows) for mode in self._model.poolings])
        if rows.ndim != 2:
            raise ValueError(f"cannot use {name} as a teacher: its output has shape {rows.shape}")
        return np.asarray(rows)

    def __call__(self, texts: list[str]) -> Floats:
        """Return a row for each text. One that has no token gets zeros."""
        tokens = self._tokens(texts)
        lengths = lengths_of(tokens)
        vectors = np.zeros((len(texts), self._width), np.float32)

        def batches() -> Iterator[Array]:
            # Texts of one length need no padding, which would take time and has to be masked.
            for length in np.unique(lengths[lengths > 0]).tolist():
                rows = np.flatnonzero(lengths == length)
                count = max(1, _BATCH_TOKENS // length)
                yield from (rows[at : at + count] for at in range(0, len(rows), count))

        def fill(_: int, rows: Array) -> None:
            vectors[rows] = self._run(np.array([tokens[row] for row in rows]))

        run_slices(fill, batches(), self._workers)
        return unit_rows(vectors) if self._model.normalize else vectors
