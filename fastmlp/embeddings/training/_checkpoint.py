"""A checkpoint: a Word2Vec model file that also says how far its training had come."""

import os
import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from fastmlp._checks import check_flag, check_integer, check_real, warn
from fastmlp._team import Team
from fastmlp.embeddings.training._divergence import Tally
from fastmlp.embeddings.training._training import Training
from fastmlp.io._array_file import row_blocks
from fastmlp.io._model_file import read_model, saved_state, write_model
from fastmlp.io._replace import check_writable
from fastmlp.io._tensor_file import checksum
from fastmlp.io._text import PathLike

DEFAULT_SECONDS = 600.0
_NO_BEARING = ("workers", "comment", "encoding")
_TENSORS = {"inputs": "vectors", "outputs": "outputs", "nodes": "nodes"}


@dataclass
class Place:
    """How far a call to train has come."""

    epoch: int = 0
    rounds: int = 0  # done in this epoch
    in_epoch: Tally = Tally()  # noqa: RUF009
    total: Tally = Tally()  # noqa: RUF009


def training_facts(training: Training) -> dict[str, Any]:
    """Return what must be the same for a run to go on, or for ranks to train together."""
    settings, wv = training.settings, training.model.wv
    facts = {name: value for name, value in asdict(settings).items() if name not in _NO_BEARING}
    words = {
        name: a for name, a in wv._to_saved()[1].items() if name in ("keys", "counts", "lockf")
    }
    freedom = wv._freedom()
    shares = training.team.gather(training.corpus._checksum())
    if training.corpus._team.size == 1 and len(set(shares)) > 1:
        raise ValueError("the MPI ranks hold different Corpus objects; make them with comm=")
    workers = training.team.gather(training.workers)
    return {
        "the number of MPI ranks": training.team.size,
        **facts,
        "the corpus": " ".join(shares),
        "the vocabulary": checksum("", words),
        "the frozen vectors": checksum("", {"": wv.vectors[np.flatnonzero(freedom == 0)]}),
        "workers": " and ".join(map(str, workers)) if training.replicas else "Hogwild",
        "the rounds in an epoch": training.n_rounds,
    }


class Checkpoints:
    """Where and when they are written. Whatever can be refused is refused before the long work."""

    def __init__(self, path: PathLike, seconds: float | None, resume: bool, team: Team) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path, not {path!r:.60}")
        self.path, self.team, self.resume = os.fspath(path), team, check_flag("resume", resume)
        wanted = DEFAULT_SECONDS if seconds is None else seconds
        self.seconds = check_real("checkpoint_seconds", wanted, 0)
        self.facts: dict[str, Any] = {}
        self.written_at = time.monotonic()
        if team.rank == 0:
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

    def due(self) -> bool:
        """Return whether it is time for one."""
        return time.monotonic() - self.written_at >= self.seconds

    def write(self, training: Training, place: Place) -> bool:
        """Write the model as it is. A failure is only a warning, since the run is worth more."""
        try:
            if self.team.rank == 0:
                state, tensors = training.model._to_saved()
                finished = place.epoch == training.settings.epochs
                run = {"facts": self.facts, "place": vars(place), "finished": finished}
                write_model(self.path, "Word2Vec", state | {"run": run}, tensors)
        except OSError as error:
            warn(f"the checkpoint was not written, and any earlier one stands: {error}")
            return False
        finally:
            self.written_at = time.monotonic()
        return True

    def restore(self, training: Training) -> Place | None:
        """Load any run to resume into `training` and its model, and say where it is."""
        team, model = self.team, training.model
        if not team.first(self.resume):
            return None
        state: Any = None
        tensors: Any = None
        if team.rank == 0:
            with read_model(self.path, "Word2Vec", None, _TENSORS.values()) as (state, tensors):
                place = self._place(state["run"], training)
                if (
                    len(model.loss_history)
                    > len(tensors["loss_history"]) - state["run"]["finished"]
                ):
                    raise ValueError("the model has already trained past it; leave out resume=True")
                state = place, state, tensors["loss_history"].tolist()
        place, state, model.loss_history = team.first(state)
        for name, copy in training.copies.items():
            for block in row_blocks(copy.shared):
                copy.shared[block] = team.first(tensors and tensors[_TENSORS[name]][block])
        model.running_training_loss = float(state["running_training_loss"])
        # A callback may have changed them.
        vars(model).update({name: state["settings"][name] for name in ("alpha", "min_alpha")})
        if state["run"]["finished"]:
            warn(f"the run in {self.path} had finished, so its result is taken as it is")
        return place  # type: ignore[no-any-return]

    def _place(self, run: dict[str, Any], training: Training) -> Place:
        for name, value in self.facts.items():
            if (then := run["facts"].get(name, value)) != value:
                shown = "" if str(value).startswith("crc32") else f" ({then} then, {value} now)"
                raise ValueError(f"it is the checkpoint of a run that differs in {name}{shown}")
        place = run["place"]
        return Place(
            check_integer("its epoch", place["epoch"], 0, training.settings.epochs),
            check_integer("its round", place["rounds"], 0, training.n_rounds),
            Tally(*place["in_epoch"]),
            Tally(*place["total"]),
        )
