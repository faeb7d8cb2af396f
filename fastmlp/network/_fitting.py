"""One call to an estimator's ``fit`` or ``partial_fit``."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from fastmlp._checks import check_flag, warn
from fastmlp._exclusive import exclusively
from fastmlp._memory import aligned_zeros
from fastmlp.io._estimator_file import SavedEstimator
from fastmlp.network._data import NOTHING, Given, Labelled, read_data, split_off
from fastmlp.network._design import Arrays, Design
from fastmlp.network._estimator import NetworkEstimator
from fastmlp.network._inputs import used_columns
from fastmlp.network._lbfgs import Objective, minimise, near_minimum
from fastmlp.network._scoring import forward, total_weight
from fastmlp.network._settings import draw_seed
from fastmlp.network._training import Memory, Training, check_size
from fastmlp.network._used_rows import UsedRows

Callback = Callable[[Any], object]
Callbacks = Callback | Iterable[Callback] | None


@contextmanager
def all_or_nothing(model: SavedEstimator, fresh: bool) -> Iterator[dict[str, Any]]:
    """Clear an earlier fit if `fresh`. On failure, go back to the attributes that this yields."""
    with exclusively(model, "fit"):
        before = dict(vars(model))
        try:
            for name in before if fresh else ():
                if model._is_fitted_name(name):
                    delattr(model, name)
            yield before
        except BaseException:
            vars(model).clear()
            vars(model).update(before)
            raise


def first_parameters(
    model: NetworkEstimator, design: Design, used: UsedRows, rng: np.random.Generator
) -> Arrays:
    """Return narrowed starting weights. An empty column gets zeros, to add no noise later."""
    shape = used.design.shapes()["weights0"]
    columns = used_columns(used.examples[0], shape[0])
    parameters = model._initial(design, len(columns), rng)
    if len(columns) < shape[0]:
        drawn, parameters["weights0"] = parameters["weights0"], aligned_zeros(shape)
        parameters["weights0"][columns] = drawn
    return parameters


class Fit:
    """Trains on copies, which reach the model when it is done or when user code is to see them."""

    def __init__(
        self, model: NetworkEstimator, callbacks: Callbacks = None, *, partial: bool = False
    ) -> None:
        self.model, self.partial = model, partial
        self.callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        if not all(map(callable, self.callbacks)):
            raise TypeError("callbacks must be functions that take the model")
        self.plan, self.watch = model._plan()
        self.watch.after_epoch = self._call_back
        if partial:
            if self.watch.restores or self.plan.schedule == "linear":
                raise ValueError("partial_fit supports neither early_stopping nor a linear rate")
            self.plan = replace(self.plan, epochs=1)
        self.had_model = model.__sklearn_is_fitted__()
        self.resume = (check_flag("warm_start", model.warm_start) or partial) and self.had_model
        self.earlier = dict(vars(model)) if self.resume else {}

    def run(
        self,
        given: Given,
        validation: Given = NOTHING,
        classes: Any = None,
        start: Callable[[Design], Arrays] | None = None,
    ) -> None:
        """Fit. `start` gives the first weights, if they are not to be the usual ones."""
        model = self.model
        with all_or_nothing(model, not self.resume) as fallback:
            parts, self.design = read_data(model, given, validation, not self.resume, classes)
            self.data, self.used = parts[0], UsedRows(self.design, [p.examples for p in parts])
            check_size(self.used.design, self.plan, "use narrower layers or fewer features")
            seed = draw_seed(model.random_state)
            # A run that goes on must not shuffle as the last one did.
            self.rng = np.random.default_rng([seed, int(self.earlier.get("t_", 0))])
            self._start_from(start or (model._parameters if self.resume else None))
            if len(parts) > 1 or self.watch.restores:
                self._validate_on(parts[1] if parts[1:] else split_off(model, self.data, seed))
            elif getattr(model, "scoring", None) is not None:
                raise ValueError("scoring needs early_stopping=True, or X_val and y_val")
            try:
                finished = self._train()
            except KeyboardInterrupt:
                if self.watch.losses and not self.had_model:
                    self.watch.restore(self.parameters)
                    self._publish()
                    fallback.update(vars(model))
                raise
        if not (finished or self.partial):
            warn(
                f"Maximum iterations ({len(self.watch.losses)}) reached and the optimization "
                "hasn't converged yet; raise max_iter, or scale the features",
                ConvergenceWarning,
            )

    def _start_from(self, start: Callable[[Design], Arrays] | None) -> None:
        self.whole = start(self.design) if start else {}
        if not start:
            self.parameters = first_parameters(self.model, self.design, self.used, self.rng)
            return
        self.parameters = self.used.take(self.whole)
        for name, array in self.parameters.items():
            if not np.isfinite(array).all():
                raise ValueError(f"the starting weights hold NaN or infinity, in {name}")
        if self.plan.alpha and (self.plan.rule == "lbfgs" or self.plan.alpha_over == "all"):
            self.whole = {}  # only the penalty bears on an unused row, so its optimum is zero
        elif not self.partial:
            self.whole = {name: self.whole[name].copy() for name in self.used.used}

    def _validate_on(self, held: Labelled) -> None:
        model, used, scoring = self.model, self.used, getattr(self.model, "scoring", None)
        weights = None if held.sample_weight is None else held.sample_weight[held.rows]
        targets, total = held.examples.targets[held.rows], total_weight(held.examples, held.rows)
        if scoring is not None:
            scorer = check_scoring(model, scoring)
            options = {} if weights is None else {"sample_weight": weights}
            X, y = (_safe_indexing(part, held.rows) for part in (held.X, held.y))

        def validate() -> tuple[float, float]:
            scores, loss = forward(
                used.design, self.parameters, used.examples[-1], held.rows, self.plan.workers
            )
            if scoring is None:
                return loss / total, model._score_outputs(scores, targets, weights)
            self._publish()
            return loss / total, float(scorer(model, X, y, **options))

        self.watch.validate = validate

    def _train(self) -> bool:
        design, examples = self.used.design, self.used.examples[0]
        plan, coordinates = self.model._tune(self.plan, design, examples)
        work = design, self.parameters, examples, self.data.rows, plan
        stored = self.model.__dict__.pop("_memory", None)
        goes_on = self.partial and stored and stored["rule"] == plan.rule
        memory = Memory(**stored) if goes_on else Memory(plan.rule)
        state, memory.arrays = dict(memory.arrays), self.used.take(memory.arrays)
        if plan.rule == "lbfgs":
            finished = minimise(Objective(*work), plan, self.watch, coordinates)
        else:
            finished = Training(*work, memory, self.rng).run(self.watch)
            if plan.alpha_over == "all" and len(self.watch.losses) == plan.epochs:
                # A falling rate comes to rest wherever it is, and this objective has one minimum.
                finished = finished and near_minimum(Objective(*work), coordinates)
        if self.partial:
            self.model._memory = vars(memory) | {"arrays": self.used.put(state, memory.arrays)}
        self._publish()
        return finished

    def _call_back(self) -> bool:
        if self.callbacks:
            self._publish()
        answers = [callback(self.model) for callback in self.callbacks]
        return any(answer is True or answer is np.True_ for answer in answers)

    def _publish(self) -> None:
        model, watch, earlier = self.model, self.watch, self.earlier
        model.n_iter_ = len(watch.losses)
        model.t_ = earlier.get("t_", 0) + len(watch.losses) * len(self.data.rows)
        model.loss_curve_ = [*earlier.get("loss_curve_", ()), *watch.losses]
        model.loss_ = model.loss_curve_[-1] if model.loss_curve_ else None
        model.best_loss_ = min(model.loss_curve_, default=None)
        for name, curve in (
            ("validation_loss_curve_", watch.validation_losses),
            ("validation_scores_", watch.validation_scores),
        ):
            setattr(model, name, [*(earlier.get(name) or ()), *curve] or None)
        kept = watch.best_epoch if watch.restores else None
        model.best_validation_score_ = None if kept is None else watch.validation_scores[kept]
        model._publish(self.design, self.used.put(self.whole, self.parameters))
