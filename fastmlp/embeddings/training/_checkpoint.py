"""A checkpoint: a model file that also says how far its training had come."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from fastmlp._util.checks import check_flag, check_integer, check_real, warn
from fastmlp.embeddings.training._divergence import SliceTotals
from fastmlp.embeddings.training._plan import TextPlan
from fastmlp.embeddings.training.parallel._ranks import Ranks
from fastmlp.embeddings.training.weights._huffman import Tree
from fastmlp.embeddings.training.weights._weights import Weights
from fastmlp.embeddings.training.weights._working_copy import Copies
from fastmlp.embeddings.vectors._keyed_table import to_plain, update_scales
from fastmlp.io._files.replace import check_writable
from fastmlp.io._files.text import PathLike
from fastmlp.io._formats.array_file import row_blocks
from fastmlp.io._formats.model_file import (
    Tensors,
    check_known,
    read_model,
    saved_state,
    write_model,
)
from fastmlp.io._formats.tensor_file import checksum

DEFAULT_SECONDS = 600.0
_MAY_DIFFER = ("workers", "comment", "encoding")


class ModelState(NamedTuple):
    """What training changes in a model, besides its weights."""

    alpha: float
    min_alpha: float
    epochs: int
    losses: list[float]  # the mean of each epoch so far
    running_loss: float  # the sum in the latest call


@dataclass
class Position:
    """How far a call to train has come."""

    epoch: int = 0
    rounds: int = 0  # done in this epoch
    in_epoch: SliceTotals = SliceTotals()  # noqa: RUF009
    total: SliceTotals = SliceTotals()  # noqa: RUF009

    def add(self, totals: SliceTotals) -> None:
        """Count a round."""
        self.in_epoch, self.total = self.in_epoch.plus(totals), self.total.plus(totals)


def training_facts(weights: Weights, plan: TextPlan, ranks: Ranks) -> dict[str, Any]:
    """Return what must be the same for a run to go on, or for ranks to train together."""
    wv, slices, scales = weights.wv, plan.slices, update_scales(weights.wv)
    facts = {name: v for name, v in asdict(plan.settings).items() if name not in _MAY_DIFFER}
    words = {name: a for name, a in to_plain(wv).items() if name in ("keys", "counts", "lockf")}
    frozen = wv.vectors[:0] if scales is None else wv.vectors[np.flatnonzero(scales == 0)]
    checksums, workers = zip(*ranks.gather((slices.text.checksum(), slices.workers)), strict=True)
    if slices.text.n_shards == 1 and len(set(checksums)) > 1:
        raise ValueError("the MPI ranks hold different Corpus objects; make them with comm=")
    return {
        "the number of MPI ranks": ranks.size,
        **facts,
        "the corpus": " ".join(checksums),
        "the vocabulary": checksum("", words),
        "the frozen vectors": checksum("", {"": frozen}),
        "workers": " and ".join(map(str, workers)) if slices.n_replicas else "Hogwild",
        "the rounds in an epoch": slices.n_rounds,
    }


class Checkpoints:
    """Where and when they are written. Whatever can be refused is refused before the long work.

    Rank 0 alone touches the file.
    """

    def __init__(
        self, path: PathLike, class_name: str, seconds: float | None, resume: bool, ranks: Ranks
    ) -> None:
        self.class_name = class_name
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {path!r:.60}")
        self.path, self.ranks, self.resume = os.fspath(path), ranks, check_flag("resume", resume)
        wanted = DEFAULT_SECONDS if seconds is None else seconds
        self.seconds = check_real("checkpoint_seconds", wanted, 0)
        self.written_at = time.monotonic()
        if ranks.rank == 0:
            self._check_path()

    def _check_path(self) -> None:
        check_writable(self.path)
        if not os.path.exists(self.path):
            if self.resume:
                warn(f"there is no checkpoint {self.path} yet, so training starts afresh")
            self.resume = False
            return
        try:
            run = saved_state(self.path)["run"]
        except (KeyError, TypeError):
            raise ValueError(f"{self.path} is a model but no checkpoint; name another") from None
        if not (self.resume or run["finished"]):
            raise FileExistsError(
                f"{self.path} holds an unfinished run; go on from it with resume=True or --resume, "
                "or delete it"
            )

    def keeps_joiners(self) -> bool:
        """Return how text is to be tokenized: for a run that resumes, as it was."""
        is_new = self.ranks.rank > 0 or not self.resume
        return bool(self.ranks.first(is_new or saved_state(self.path).get("keep_joiners")))

    def due(self) -> bool:
        """Return whether it is time for one."""
        return time.monotonic() - self.written_at >= self.seconds

    def write(
        self,
        to_saved: Callable[[], tuple[dict[str, Any], Tensors]],
        facts: dict[str, Any],
        position: Position,
        finished: bool,
    ) -> bool:
        """Write the model as it is. A failure is only a warning, since the run is worth more."""
        written = True
        if self.ranks.rank == 0:
            state, tensors = to_saved()
            run = {"facts": facts, "place": vars(position), "finished": finished}
            try:
                write_model(self.path, self.class_name, state | {"run": run}, tensors)
            except OSError as error:
                warn(f"the checkpoint was not written, and any earlier one stands: {error}")
                written = False
        self.written_at = time.monotonic()
        return self.ranks.first(written)

    def restore(
        self,
        copies: Copies,
        weights: Weights,
        facts: dict[str, Any],
        plan: TextPlan,
        history: ModelState,
    ) -> tuple[Position, ModelState]:
        """Load the saved matrices into `copies`, and return how far their training had come."""
        names = weights.tensor_names
        found: Any = None
        tensors: dict[str, Any] = {}
        if self.ranks.rank == 0:
            with read_model(self.path, self.class_name, None, names.values()) as (state, tensors):
                found = _read_run(state, tensors["loss_history"].tolist(), facts, plan, history)
        position, history = self.ranks.first(found)
        if "nodes" in copies:
            # The nodes' vectors mean nothing in a tree that breaks ties between counts otherwise.
            links: Any = self.ranks.first(tensors.get("tree"))
            weights.tree = plan.tree = Tree(links)
        for name, copy in copies.items():
            for block in row_blocks(copy.shared):
                rows = tensors[names[name]][block] if tensors else None
                copy.shared[block] = self.ranks.first(rows)
        if position.epoch == plan.settings.epochs:
            warn(f"the run in {self.path} had finished, so its result is taken as it is")
        return position, history


def _read_run(
    state: dict[str, Any],
    losses: list[float],
    facts: dict[str, Any],
    plan: TextPlan,
    history: ModelState,
) -> tuple[Position, ModelState]:
    run, settings = state["run"], state["settings"]
    check_known(settings, plan.settings.names(), "setting")
    for name, value in facts.items():
        if (then := run["facts"].get(name, value)) != value:
            shown = "" if str(value).startswith("crc32") else f" ({then} then, {value} now)"
            raise ValueError(f"it is the checkpoint of a run that differs in {name}{shown}")
    if len(history.losses) > len(losses) or (
        run["finished"] and len(history.losses) == len(losses)
    ):
        raise ValueError("the model has already trained past it; leave out resume=True")
    position = Position(
        check_integer(
            "its epoch", run["place"]["epoch"], 0, min(plan.settings.epochs, len(losses))
        ),
        check_integer("its round", run["place"]["rounds"], 0, plan.slices.n_rounds),
        SliceTotals(*run["place"]["in_epoch"]),
        SliceTotals(*run["place"]["total"]),
    )
    # A callback may have changed the rates.
    alpha, min_alpha = (check_real(name, settings[name], 0) for name in ("alpha", "min_alpha"))
    running_loss = float(state["running_training_loss"])
    return position, ModelState(alpha, min_alpha, history.epochs, losses, running_loss)
