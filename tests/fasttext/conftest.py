"""Models that fastText itself made."""

from functools import cache

import fasttext as binding
import numpy as np
import pytest

from tests.fasttext.cases import MODELS, TRAINING, labelled_lines


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Return a function that gives a model's file. Its weights are seeded, as training is not."""
    folder = tmp_path_factory.mktemp("fasttext")

    @cache
    def make(name):
        (settings, quantising), lines = MODELS[name], folder / f"{name}.txt"
        lines.write_text(labelled_lines(settings.get("label", "__label__")), "utf-8")
        loss, rng = name.partition(".")[0], np.random.default_rng(2)
        model = binding.train_supervised(str(lines), loss=loss, epoch=1, **settings, **TRAINING)
        inputs, outputs = model.get_input_matrix(), model.get_output_matrix()
        model.set_matrices(rng.normal(size=inputs.shape), 3 * rng.normal(size=outputs.shape))
        if quantising is not None:
            model.quantize(**quantising)
        model.save_model(str(folder / name))
        return str(folder / name)

    return make


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tickets):
    """Return a classifier that has learned, and its training file."""
    lines = tmp_path_factory.mktemp("tickets") / "tickets.txt"
    lines.write_text("".join(f"__label__{y} {x}\n" for x, y in zip(*tickets, strict=True)))
    model = binding.train_supervised(str(lines), dim=8, lr=1, epoch=20, loss="hs", **TRAINING)
    model.save_model(str(lines.with_suffix(".bin")))
    return lines.with_suffix(".bin"), lines
