"""One call to train: its epochs, callbacks and checkpoints, and what is kept however it ends."""

import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._checks import warn
from fastmlp._progress import progress_bar
from fastmlp._signals import HeldSignals
from fastmlp._team import Team
from fastmlp.embeddings.training._checkpoint import Checkpoints, Place, training_facts
from fastmlp.embeddings.training._divergence import Tally
from fastmlp.embeddings.training._model import Word2VecState
from fastmlp.embeddings.training._settings import Settings
from fastmlp.embeddings.training._training import Training
from fastmlp.embeddings.training._working_copy import copy_rows, set_aside
from fastmlp.io._array_file import AnyArray
from fastmlp.io._tensor_file import checksum
from fastmlp.text._corpus import Corpus

# The attributes that a call changes, besides the weights.
_CHANGED = ("alpha", "min_alpha", "epochs", "loss_history", "running_training_loss", "_summed")


class Run:
    """While it lasts, the model's matrices are views of the working copies."""

    training: Training

    def __init__(
        self,
        model: Word2VecState,
        team: Team,
        callbacks: Sequence[Any] = (),
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.model, self.team, self.callbacks = model, team, callbacks
        self.checkpoints, self.signals = checkpoints, HeldSignals(checkpoints is not None)
        self.place = Place()
        self.in_callback = False

    def train(self, settings: Settings, corpus: Corpus) -> tuple[int, int]:
        """Train every epoch. Return the tokens trained on, and the tokens read."""
        model, started, begun = self.model, time.perf_counter(), False
        before = {name: getattr(model, name) for name in _CHANGED}
        # Arrays that the user also holds, or that are small, are updated in place.
        homes = {name: weakref.ref(model._matrix(name)) for name in settings.matrices}
        originals = {name: set_aside(model._matrix(name), model.cache_dir) for name in homes}
        try:
            for name, matrix in originals.items():
                model._set_matrix(name, np.broadcast_to(np.float32(0), matrix.shape))
            self.training = Training(model, settings, corpus, originals, self.team)
            vars(model).update(
                alpha=settings.alpha,
                min_alpha=settings.min_alpha,
                epochs=settings.epochs,
                loss_history=list(model.loss_history),
                running_training_loss=0.0,
            )
            self._begin()
            begun = True
            with self.signals:
                self._epochs()
        except BaseException as error:
            if begun and (self.in_callback or not isinstance(error, Exception)):
                self._keep(homes, started)
            else:
                vars(model).update(before)
                self._put_back(homes, originals)
            raise
        self._keep(homes, started)
        self._call("on_train_end")
        return self.place.total.words, self.place.total.tokens

    def _begin(self) -> None:
        """Check that the ranks agree, and go to where a checkpoint left off."""
        training, checkpoints = self.training, self.checkpoints
        self._show_weights()
        if training.settings.add_outputs and np.any(self.model.wv._freedom() != 1):
            raise ValueError("output vectors would move the frozen words; set add_outputs=False")
        if self.model._summed:
            self._add_outputs(False)
            training.prepare()
        facts = training_facts(training) if checkpoints or self.team.size > 1 else {}
        if self.team.size > 1:
            weights = checksum("", {name: copy.shared for name, copy in training.copies.items()})
            self.team.agree(facts | {"the weights": weights, "checkpoint": bool(checkpoints)})
        if checkpoints:
            checkpoints.facts = facts
            if place := checkpoints.restore(training):
                self.place, self.model._tokens_resumed = place, place.total.tokens
                self._take_changes()

    def _add_outputs(self, wanted: bool) -> None:
        """Add the output vectors to the working input vectors, or take them off again."""
        inputs, outputs = self.training.copies["inputs"].shared, self.model._matrix("outputs")
        # A word frozen since the sums were made keeps the vector that it has.
        moving = (self.model.wv._freedom() != 0)[:, None]
        (np.add if wanted else np.subtract)(inputs, outputs, out=inputs, where=moving)
        self.model._summed = wanted

    def _epochs(self) -> None:
        settings, corpus = self.training.settings, self.training.corpus
        show = self.model.progress if self.team.rank == 0 else False
        left = corpus.n_tokens * settings.epochs - self.place.total.tokens
        with progress_bar(show, "training", left) as advance:
            self._pause_for("on_train_begin")
            while self.place.epoch < settings.epochs:
                if not self.place.rounds:
                    self._pause_for("on_epoch_begin")
                self._epoch(advance)
                self._pause_for("on_epoch_end")
        self.training.guard.check_weights()
        if not self.place.total.examples:
            if not settings.sample:
                raise ValueError("no sentence holds two words of the vocabulary")
            warn(
                f"nothing was learnt: min_count and subsampling left no two of the "
                f"{corpus.n_tokens:,} tokens in one sentence; try sample=0 and min_count=1"
            )
        self._checkpoint()

    def _epoch(self, advance: Callable[[int, str], None]) -> None:
        training, model, place = self.training, self.model, self.place

        def report(tally: Tally) -> None:
            training.guard.check_slice(tally)
            place.in_epoch, place.total = place.in_epoch.plus(tally), place.total.plus(tally)
            model.running_training_loss += tally.loss
            epoch = f"epoch {place.epoch + 1}/{training.settings.epochs}"
            advance(tally.tokens, f"{epoch}, loss {place.in_epoch.mean_loss:.3f}")

        def rate(share: float) -> float:
            return training.rate(place.epoch + share)

        while place.rounds < training.n_rounds:
            stream = len(model.loss_history)
            place.rounds = training.sweep(stream, rate, report, place.rounds, self._wants_pause)
            if any(self.team.gather(self._wants_pause())):
                self._checkpoint()
        training.guard.check_epoch(place.in_epoch)
        model.loss_history.append(place.in_epoch.mean_loss)
        self.place = Place(place.epoch + 1, total=place.total)

    def _wants_pause(self) -> bool:
        return bool(self.checkpoints and (self.signals.caught or self.checkpoints.due()))

    def _checkpoint(self) -> None:
        if not self.checkpoints:
            return
        self._show_weights()
        self.training.guard.check_weights()
        written = self.team.first(self.checkpoints.write(self.training, self.place))
        try:
            self.signals.deliver()
        except BaseException as stop:
            if written:
                stop.add_note(f"(the run can be resumed from {self.checkpoints.path})")
            raise

    def _show_weights(self) -> None:
        self.training.settle()
        for name, copy in self.training.copies.items():
            self.model._set_matrix(name, copy.shared)

    def _pause_for(self, event: str) -> None:
        """Run the callbacks on current weights."""
        if not any(hasattr(callback, event) for callback in self.callbacks):
            return
        self.training.guard.check_weights()
        self._show_weights()
        self.in_callback = True
        self._call(event)
        self.in_callback = False
        self._take_changes()

    def _take_changes(self) -> None:
        """Take in the model's weights and rates as they are now."""
        training, model = self.training, self.model
        model._check_shapes()
        for name, copy in training.copies.items():
            if model._matrix(name) is not copy.shared:
                copy.shared[:] = model._matrix(name)
        now = Settings.of(model)
        training.settings = replace(training.settings, alpha=now.alpha, min_alpha=now.min_alpha)
        training.prepare()

    def _call(self, event: str) -> None:
        for callback in self.callbacks:
            if hasattr(callback, event):
                getattr(callback, event)(self.model)

    def _put_back(self, homes: dict[str, Any], originals: dict[str, AnyArray]) -> None:
        for name, original in originals.items():
            self.model._set_matrix(name, original[:] if (own := homes[name]()) is None else own)

    def _keep(self, homes: dict[str, Any], started: float) -> None:
        """Write the trained weights into the model's own arrays, freeing each copy in turn."""
        self._show_weights()
        if self.training.replicas:
            self.model._bytes_sent = self.training.replicas.bytes_sent
        # A second Ctrl-C must not leave a matrix half written.
        with HeldSignals(True):
            if self.training.settings.add_outputs:
                self._add_outputs(True)
            del self.training
            self._move_weights(homes)
        self.model.train_count += 1
        self.model.total_train_time += time.perf_counter() - started

    def _move_weights(self, homes: dict[str, Any]) -> None:
        model = self.model
        for name, home in homes.items():
            trained: Any = model._matrix(name)
            if (own := home()) is None:
                own, trained = (
                    np.empty(trained.shape, np.float32),
                    set_aside(trained, model.cache_dir),
                )
            # The user may have put in an array of another type, or a read-only one.
            model._set_matrix(name, own := np.require(own, np.float32, ["C", "W", "E"]))
            copy_rows(own, trained)
