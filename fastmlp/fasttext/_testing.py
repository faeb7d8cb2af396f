"""Precision and recall on a file of labelled lines, counted as fastText counts them."""

import codecs
from itertools import chain
from typing import Any

from fastmlp.evaluation._meter import Meter
from fastmlp.inference._fasttext_predictor import FastTextPredictor
from fastmlp.io._files.text import PathLike, cut_after, name_of, read_chunks, to_utf8


def measure(
    model: FastTextPredictor, path: PathLike, k: int, threshold: float, workers: int
) -> Meter:
    """Count the model's answers on the lines that have one of its labels."""
    known, name, chunks = set(model.file.labels), name_of(path), read_chunks(path)
    head, meter = next(chunks, b""), Meter()
    text: Any = chain([head], chunks)
    # Unmarked bytes are taken as they are, since a model may have been trained on any encoding.
    if head.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = to_utf8(text, name)
    for block in cut_after(b"\n", text, name, "a line break"):
        lines = block.split(b"\n")
        found = model.best(lines, k, threshold, model.file.labels, workers)[0]
        for line, given in zip(lines, found, strict=True):
            true = list(filter(known.__contains__, line.split()))
            # fastText leaves out a line in which it knows nothing.
            if true and (given or model.text_vector(line).any()):
                meter.add([true], [given])
    return meter
