"""Prunes, retrains and quantises a fastText classifier."""

from collections.abc import Mapping
from typing import Any

from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.fasttext_model import FastTextFile
from fastmlp.training.fasttext._compression import pruned, quantised
from fastmlp.training.fasttext._fitting import retrain


def quantise_model(
    file: FastTextFile,
    lines: PathLike | None,
    retraining: Mapping[str, Any],
    *,
    cutoff: int,
    dsub: int,
    qnorm: bool,
    qout: bool,
    workers: int,
) -> FastTextFile:
    """Return a new model. Given `lines`, the rows that pruning leaves are trained on them again."""
    if file.arguments.model != "supervised":
        raise ValueError(
            "only a classifier can be quantised; fasttext.util.reduce_model shortens word vectors"
        )
    smaller = pruned(file, cutoff)
    if lines is not None and smaller is not file:
        smaller = retrain(smaller, lines, workers=workers, **retraining)
    return quantised(smaller, dsub=dsub, qnorm=qnorm, qout=qout, workers=workers)
