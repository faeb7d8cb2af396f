"""One call to train: its epochs, its callbacks, and what the model keeps however it ends."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fastmlp._checks import warn
from fastmlp._progress import progress_bar
from fastmlp.embeddings._model import Word2VecState
from fastmlp.embeddings._settings import Settings
from fastmlp.embeddings._training import Tally, Training
from fastmlp.text import Corpus

# The attributes that a call changes, besides the weights.
_CHANGED = ("alpha", "min_alpha", "epochs", "loss_history", "running_training_loss")


class Run:
    """While it lasts, the model's matrices are views of the working copies."""

    def __init__(
        self, model: Word2VecState, settings: Settings, corpus: Corpus, callbacks: Sequence[Any]
    ) -> None:
        self.model, self.callbacks = model, callbacks
        self.training = Training(model, settings, corpus)
        self.total = Tally()
        self.in_callback = False

    def train(self) -> tuple[int, int]:
        """Train every epoch. Return the tokens trained on, and the tokens read."""
        model, settings, started = self.model, self.training.settings, time.perf_counter()
        before = {name: getattr(model, name) for name in _CHANGED}
        originals = {name: model._matrix(name) for name in settings.matrices}
        try:
            vars(model).update(
                alpha=settings.alpha,
                min_alpha=settings.min_alpha,
                epochs=settings.epochs,
                loss_history=list(model.loss_history),
                running_training_loss=0.0,
            )
            self._show_weights()
            self._epochs()
        except BaseException as error:
            if self.in_callback or not isinstance(error, Exception):
                self._keep(originals, started)
            else:
                vars(model).update(before)
                for name, matrix in originals.items():
                    model._set_matrix(name, matrix)
            raise
        self._keep(originals, started)
        self._call("on_train_end")
        return self.total.words, self.total.tokens

    def _epochs(self) -> None:
        settings, corpus = self.training.settings, self.training.corpus
        tokens = corpus.n_tokens * settings.epochs
        with progress_bar(self.model.progress, "training", tokens) as advance:
            self._pause_for("on_train_begin")
            for epoch in range(settings.epochs):
                self._pause_for("on_epoch_begin")
                self._epoch(epoch, advance)
                self._pause_for("on_epoch_end")
        self.training.check_weights()
        if not self.total.examples:
            if not settings.sample:
                raise ValueError("no sentence holds two words of the vocabulary")
            warn(
                f"nothing was learnt: min_count and subsampling left no two of the "
                f"{corpus.n_tokens:,} tokens in one sentence; try sample=0 and min_count=1"
            )

    def _epoch(self, epoch: int, advance: Callable[[int, str], None]) -> None:
        training, model, done = self.training, self.model, Tally()

        def report(tally: Tally) -> None:
            nonlocal done
            training.check_slice(tally)
            done, self.total = done.plus(tally), self.total.plus(tally)
            model.running_training_loss += tally.loss
            note = f"epoch {epoch + 1}/{training.settings.epochs}, loss {done.mean_loss:.3f}"
            advance(tally.tokens, note)

        training.sweep(len(model.loss_history), lambda share: training.rate(epoch + share), report)
        training.check_epoch(done)
        model.loss_history.append(done.mean_loss)

    def _show_weights(self) -> None:
        self.training.trainer.merge_hot_rows()
        for name, copy in self.training.copies.items():
            self.model._set_matrix(name, copy.shared)

    def _pause_for(self, event: str) -> None:
        """Run the callbacks on current weights, and take in whatever they changed."""
        if not any(hasattr(callback, event) for callback in self.callbacks):
            return
        training, model = self.training, self.model
        training.check_weights()
        self._show_weights()
        self.in_callback = True
        self._call(event)
        self.in_callback = False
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

    def _keep(self, originals: dict[str, Any], started: float) -> None:
        """Write the trained weights into the model's own arrays, freeing each copy in turn."""
        self._show_weights()
        del self.training.trainer
        for name, original in originals.items():
            # The user may have put in an array of another type, or a read-only one.
            matrix = np.require(original, np.float32, ["C", "W", "E"])
            matrix[:] = self.training.copies.pop(name).shared
            self.model._set_matrix(name, matrix)
        self.model.train_count += 1
        self.model.total_train_time += time.perf_counter() - started
