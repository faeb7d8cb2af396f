"""Gives `check_gradients` a batch for a model in fastText's format, from a file or some lines."""

import os
from dataclasses import replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from fastmlp._util.gradient_case import GradientCase
from fastmlp.data._inputs import read_texts
from fastmlp.inference._fasttext_predictor import FastTextPredictor
from fastmlp.io._formats.fasttext_model import QuantisedMatrix
from fastmlp.io._formats.fasttext_text import as_utf8, text_blocks, tokens_of
from fastmlp.training.fasttext import _gradient_case
from fastmlp.training.fasttext._lines import Lines
from fastmlp.workflows._fasttext.vectors import untrained_vectors

# The batch is drawn from this many lines at the start of the data.
_LINES = 1000
# Word vectors are checked on at most this many words of each line.
_WORDS_A_LINE = 100


def _first_lines(data: Any) -> list[bytes]:
    if isinstance(data, str | os.PathLike):
        block = next(text_blocks(data, b"\n \t"), b"")
        return block.split(b"\n")[:_LINES]
    return list(map(as_utf8, read_texts(list(islice(data, _LINES)))))


def _case_of_vectors(
    model: FastTextPredictor, lines: list[bytes], lr: float, seed: int
) -> GradientCase:
    """Return the case of a `FastText` that has the model's rows for the words in these lines."""
    file = model.file
    n_words = len(model.file.words)
    tokens = [tokens_of(line)[:_WORDS_A_LINE] for line in lines]
    sentences = [[word.decode(errors="replace") for word in line] for line in tokens]
    found = {word: model.dictionary.word_id(as_utf8(word)) for line in sentences for word in line}
    counts = {word: max(1, int(file.word_counts[row])) for word, row in found.items() if row >= 0}
    if not counts:
        raise ValueError("the first lines have none of the model's words")
    twin = untrained_vectors(file.arguments, lr, 1, False)
    twin.build_vocab_from_freq(counts)
    words = np.array([found[str(key)] for key in twin.wv.index_to_key])
    subwords = twin.wv.subwords
    subwords.cover(twin.wv.index_to_key)
    buckets = n_words + np.asarray(subwords.buckets, np.int64)
    twin.wv.vectors_vocab[:] = _gradient_case.stored_rows(file.inputs, words)
    subwords.rows[:] = _gradient_case.stored_rows(file.inputs, buckets)
    # These few words have a different Huffman tree, so the model's nodes cannot be copied.
    if not twin.hs:
        twin.syn1neg = _gradient_case.stored_rows(file.outputs, words)
    case = twin.__fastmlp_gradient_case__(seed, sentences)
    rows = {name: words[case.rows[name]] for name in ("inputs", "outputs")}
    rows["subwords"] = n_words + case.rows.get("subwords", words[:0]).astype(np.int64)
    names = {"inputs": "input_matrix (words)", "subwords": "input_matrix (subwords)"}
    names |= dict.fromkeys(("outputs", "nodes"), "output_matrix")
    return replace(case, names=names, rows=rows)


def gradient_case(model: Any, data: Any, lr: float, seed: int) -> GradientCase:
    """Return a batch from the start of `data`, which is a path or an iterable of lines."""
    if not isinstance(model, FastTextPredictor):
        raise ValueError("this model is a TextClassifier; to check it, open it with fastmlp.load")
    if isinstance(model.file.inputs, QuantisedMatrix):
        raise ValueError(
            "a quantised model only predicts, so it has no training step; check the model before "
            "quantize"
        )
    lines = _first_lines(data)
    if not model.is_supervised:
        return _case_of_vectors(model, lines, lr, seed)
    # The reader that training uses takes a file.
    with TemporaryDirectory() as folder:
        (path := Path(folder, "lines.txt")).write_bytes(b"\n".join([*lines, b""]))
        read = Lines(path)
    read.name = "the start of the data"
    return _gradient_case.gradient_case(model.file, read, as_utf8(model.label_prefix), seed)
