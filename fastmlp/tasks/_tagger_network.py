"""The tagger's network, and its training."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastmlp._checks import check_flag, check_integer, check_real
from fastmlp._cores import count_jobs
from fastmlp._memory import aligned_zeros
from fastmlp._native.network import Examples
from fastmlp.network import _settings
from fastmlp.network._design import Arrays, Design, Layer, Lookup, initial_parameters, uniform
from fastmlp.network._scoring import forward
from fastmlp.network._settings import is_auto
from fastmlp.network._training import Memory, Plan, Training, check_size
from fastmlp.network._watch import Watch
from fastmlp.tasks._token_features import (
    N_SPECIAL,
    N_TRAITS,
    PADDING,
    UNKNOWN,
    Ids,
    Lexicon,
    windows,
)

_TRAIT_SIZE = 32


def build(
    model: Any,
    lexicon: Lexicon,
    vectors: NDArray[np.float32] | None,
    n_outputs: int,
    rng: np.random.Generator,
) -> tuple[Design, Arrays]:
    """Return a network whose first layer is the window's embeddings, side by side."""
    slots = 2 * check_integer("window", model.window, 0, 50) + 1
    dropout = _settings.check_share("dropout", model.dropout)
    sizes = {"words": (lexicon.words, check_integer("vector_size", model.vector_size, 1, 1 << 14))}
    sizes["traits"] = lexicon.traits, _TRAIT_SIZE
    if vectors is not None:
        sizes["vectors"] = lexicon.vectors, vectors.shape[1]
    tables, offset = [], 0
    for name, (keys, width) in sizes.items():
        tables.append(Lookup(name, N_SPECIAL + len(keys), width, 0, slots, offset))
        offset += slots * width
    hidden = (
        Layer(w, "relu", dropout=dropout) for w in _settings.hidden_widths(model.hidden_layer_sizes)
    )
    first = Layer(
        offset, dropout=_settings.check_share("input_dropout", model.input_dropout), bias=False
    )
    # An embedding is met far less often than a dense weight, so it takes larger steps.
    rates = {"words": 4, "traits": 2, "vectors": 0 if model._frozen() else 1}
    design = Design(
        (first, *hidden, Layer(n_outputs)), "softmax", lookups=tuple(tables), rates=rates
    )
    parameters = initial_parameters(replace(design, lookups=()), rng)
    for table in tables[:2]:
        parameters[table.name] = uniform((table.n_rows, table.width), 0.05, rng)
    if vectors is not None:
        parameters["vectors"] = aligned_zeros((tables[2].n_rows, tables[2].width))
        parameters["vectors"][N_SPECIAL:] = vectors * 3
    return design, parameters


def window_entries(design: Design, rows: Ids, places: NDArray[np.intp]) -> list[Any]:
    """Return each table's entries, given `Lexicon.rows` and `windows`."""
    traits = rows[:, 2:].take(places, axis=0).reshape(-1)
    entries = {
        "words": (None, rows[:, 0].take(places).reshape(-1), None),
        "traits": (np.arange(0, len(traits) + 1, N_TRAITS, dtype=np.int64), traits, None),
    }
    if len(design.lookups) > 2:
        entries["vectors"] = (None, rows[:, 1].take(places).reshape(-1), None)
    return list(entries.values())


def train(
    design: Design,
    parameters: Arrays,
    examples: Examples,
    lengths: NDArray[np.int64],
    validation: tuple[NDArray[np.int64], Examples] | None,
    plan: Plan,
    rng: np.random.Generator,
) -> Watch:
    """Train in place on the windows of sentences of these `lengths`, and return the curves."""
    check_size(design, plan, "use narrower layers")
    ids, slots = examples.entries[0][1], design.lookups[0].slots
    words, places = np.append(ids[slots // 2 :: slots], PADDING), windows(lengths, slots // 2)
    chance = (words >= N_SPECIAL) / (1 + np.bincount(words)[words])

    def hide_rare_words() -> bool:
        """Make some words unknown for an epoch, so that the unknown word's vector learns."""
        ids[:] = np.where(rng.random(len(words)) < chance, UNKNOWN, words).take(places).reshape(-1)
        return False

    hide_rare_words()
    watch = Watch(verbose=plan.progress is None, after_epoch=hide_rare_words)
    if validation:
        rows, held = validation
        watch.validate = lambda: (
            forward(design, parameters, held, rows, plan.workers)[1] / len(rows),
            np.nan,
        )
    every = np.arange(examples.n_rows, dtype=np.int64)
    Training(design, parameters, examples, every, plan, Memory(plan.rule), rng).run(watch)
    return watch


def plan_for(model: Any, n_tokens: int) -> Plan:
    """Return how to train. Little data gets more epochs and smaller batches."""
    auto = int(np.clip(6 * (200_000 / n_tokens) ** 0.4, 3, 100))
    return Plan(
        "adam",
        auto if is_auto(model.max_iter) else check_integer("max_iter", model.max_iter, 1),
        _settings.batch_size(model.batch_size, int(np.clip(n_tokens // 200, 16, 256))),
        _settings.check_positive("learning_rate_init", model.learning_rate_init),
        schedule="linear",
        alpha=check_real("alpha", model.alpha, 0, 1e30),
        beta1=0.9,
        beta2=0.999,
        epsilon=1e-6,
        workers=count_jobs(model.n_jobs),
        progress=None if check_flag("verbose", model.verbose) else False,
    )


def window_scores(
    design: Design, parameters: Arrays, rows: Ids, kinds: NDArray[np.intp], workers: int
) -> NDArray[np.float32]:
    """Return the scores of windows. `kinds` says which of the distinct tokens' `rows` each holds.

    The first dense layer is linear in the embeddings. So what a distinct token adds to it from each
    place is found once, and a window only sums those: several times less work on real text.
    """
    slots, (_, *layers) = kinds.shape[1], design.layers
    units, matrix = layers[0].width, parameters["weights1"]
    alone = tuple(replace(t, slots=1, offset=t.offset // slots) for t in design.lookups)
    by_place = [
        matrix[t.offset :][: slots * t.width].reshape(slots, t.width, units) for t in design.lookups
    ]
    spread = np.concatenate(by_place, axis=1).transpose(1, 0, 2).reshape(-1, slots * units)
    first = Design(
        (Layer(len(spread), bias=False), Layer(slots * units, bias=False)), "softmax", lookups=alone
    )
    tokens = Examples(len(rows), None, window_entries(first, rows, np.arange(len(rows))))
    shares = forward(
        first, parameters | {"weights1": np.ascontiguousarray(spread)}, tokens, None, workers
    )[0]

    table = Lookup("shares", len(rows) * slots, units)
    rest = {"shares": shares.reshape(-1, units)}
    for n in range(len(layers)):
        rest |= {f"{kind}{n}": parameters[f"{kind}{n + 1}"] for kind in ("weights", "bias")}
    ids = (kinds * slots + np.arange(slots)).astype(np.int32).reshape(-1)
    examples = Examples(
        len(kinds), None, [(np.arange(0, len(ids) + 1, slots, dtype=np.int64), ids, None)]
    )
    return forward(
        Design(tuple(layers), "softmax", lookups=(table,)), rest, examples, None, workers
    )[0]
