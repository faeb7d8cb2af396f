"""The base of every estimator that puts a matrix through the network."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, _safe_indexing
from sklearn.utils.metaestimators import available_if

from fastmlp._native.network import Examples
from fastmlp._util.checks import check_flag, check_integer, check_real, warn
from fastmlp._util.cores import count_jobs
from fastmlp._util.csr import as_buffer
from fastmlp._util.gradient_case import GradientCase
from fastmlp._util.signals import exclusively
from fastmlp.data import _matrices as _inputs
from fastmlp.data._labels import encode_labels
from fastmlp.estimators._fit_data import (
    NO_DATA,
    FitData,
    UserData,
    apply_class_weights,
    read_weighted_rows,
)
from fastmlp.estimators._fitting import Fit, FitSettings
from fastmlp.estimators._gradient_case import estimator_case
from fastmlp.estimators._outputs import ClassOutputs
from fastmlp.estimators._publishing import Estimator
from fastmlp.io._formats.estimator_file import fields_from_plain
from fastmlp.network._design import Arrays, Design
from fastmlp.network._labels import SCORES_AT_ONCE, Array, LabelEncoder
from fastmlp.network._monitor import EarlyStopping, History
from fastmlp.network._network import Network
from fastmlp.network._objective import Coordinates
from fastmlp.network._settings import draw_seed
from fastmlp.network._training import OptimiserState, Plan

Callback = Callable[[Any], object]
Callbacks = Callback | Iterable[Callback] | None
InitialWeights = tuple[Any, Any] | None  # a linear model's coef_init and intercept_init


class NetworkEstimator(Estimator):
    """Subclasses say what the network is, and under which names users find its weights.

    Its outputs stand for classes, unless `_read_targets` and `_outputs` say otherwise.
    """

    # Model files use these names. `_memory` is the optimiser's state between calls to partial_fit.
    _also_saved = ("_memory", "_layers", "_multilabel")
    _memory: dict[str, Any] | None = None
    _multilabel = False
    _gives_probabilities = False

    def _plan(self) -> Plan:
        """Check the settings, and return how to train."""
        raise NotImplementedError

    def _tune(self, plan: Plan, design: Design, examples: Examples) -> tuple[Plan, Coordinates]:
        """Return the plan with any automatic rate filled in, and the coordinates for L-BFGS."""
        return plan, Coordinates()

    def _read_targets(self, y: Any, name: str, fresh: bool, classes: Any = None) -> Array:
        """Return `y` as the head takes it. If `fresh`, first learn its classes or width."""
        labels, encoded = encode_labels(y, name, None if fresh else self._labels(), classes)
        self.classes_, self._multilabel = labels.classes, labels.form == "matrix"
        return np.asarray(self._outputs().targets(encoded))

    def _outputs(self) -> Any:
        """Return what the outputs stand for, once that is learned."""
        return ClassOutputs(self._labels(), self.class_weight)

    def _design(self, X: Any, training: bool) -> Design:
        """Return the network that the settings ask for if `training`, else the fitted one."""
        raise NotImplementedError

    def _initial(self, design: Design, n_columns: int, rng: np.random.Generator) -> Arrays:
        """Return starting parameters, with only `n_columns` rows of ``weights0``."""
        raise NotImplementedError

    def _start(self, design: Design, resume: bool, given: InitialWeights) -> Arrays | None:
        """Return the weights to start from, or None to use `_initial`."""
        return self._network(design).parameters if resume else None

    def _named_arrays(self) -> dict[str, tuple[str, Any]]:
        """Return each fitted parameter's public name and value."""
        raise NotImplementedError

    def _set_network(self, network: Network) -> None:
        """Set the fitted weights."""
        raise NotImplementedError

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _labels(self) -> LabelEncoder:
        """Return a classifier's encoder, from ``classes_``, which users may have replaced."""
        return LabelEncoder(np.asarray(self.classes_), "matrix" if self._multilabel else "single")

    def _network(self, design: Design) -> Network:
        """Return the fitted arrays, which users may have replaced, as the kernels need them."""
        named, shapes, parameters = self._named_arrays(), design.shapes(), {}
        if named.keys() != shapes.keys():
            raise ValueError("the fitted weights are for other layers than the settings describe")
        for name, shape in shapes.items():
            public, value = named[name]
            if np.shape(value) != shape:
                raise ValueError(f"{public} has shape {np.shape(value)}, where {shape} is needed")
            parameters[name] = as_buffer(value, np.float32)
        return Network(design, parameters)

    def _check_loaded(self) -> None:
        if self._memory:
            fields_from_plain(OptimiserState, self._memory)
        columns = getattr(self, "n_features_in_", len(self._named_arrays()["weights0"][1]))
        self._network(self._design(np.empty((0, columns)), False))

    def _read_to_predict(self, X: Any) -> tuple[Any, Network]:
        """Return the checked matrix, and the fitted network that reads it. Call a snapshot's."""
        X = _inputs.read(self, X, reset=False)
        return X, self._network(self._design(X, False))

    def _forward(self, network: Network, X: Any, most: float) -> Iterator[Array]:
        """Yield a network's scores for the rows of a checked matrix, about `most` at a time."""
        examples, workers = _inputs.to_examples(X), count_jobs(self.n_jobs)
        step = int(min(most / network.design.layers[-1].width + 1, examples.n_rows))
        for start in range(0, examples.n_rows, step):
            rows = np.arange(start, min(start + step, examples.n_rows), dtype=np.int64)
            scores, _ = network.forward(examples, rows, workers)
            if not np.isfinite(scores).all():
                raise ValueError(
                    f"the scores of row {rows[np.argmin(np.isfinite(scores).all(axis=1))]} are not "
                    "finite: its features are too large for float32, or the weights are not finite"
                )
            yield scores.astype(_inputs.result_type(X), copy=False)

    def _scored(self, X: Any, most: float) -> Iterator[tuple[Any, Array]]:
        """Yield `_outputs` and the scores, about `most` at a time, all from the same fit."""
        model: Self = self._fitted_snapshot()
        X, network = model._read_to_predict(X)
        outputs = model._outputs()
        for scores in model._forward(network, X, most):
            yield outputs, scores

    def _scores(self, X: Any) -> tuple[Any, Array]:
        return next(self._scored(X, np.inf))

    def predict(self, X: Any) -> Array:
        """Predict each row's class, labels or targets.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples,), or (n_samples, n_outputs) for a label matrix or many targets
        """
        parts = self._scored(X, SCORES_AT_ONCE)
        return np.concatenate([outputs.decode(scores) for outputs, scores in parts])

    @available_if(lambda self: self._gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        """Estimate each class's probability.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of ``classes_``.
        """
        outputs, scores = self._scores(X)
        return np.asarray(outputs.labels.probabilities(scores))

    @available_if(lambda self: self._gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`, finite even where that rounds to zero.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        outputs, scores = self._scores(X)
        return np.asarray(outputs.labels.log_probabilities(scores))

    def _common_plan(self, rule: str, **options: Any) -> Plan:
        """Check the settings about stopping, threads and output, and add them to `options`."""
        is_flag = isinstance(self.verbose, bool | np.bool_)
        verbose = bool(self.verbose if is_flag else check_integer("verbose", self.verbose, 0))
        epochs, workers = check_integer("max_iter", self.max_iter, 1), count_jobs(self.n_jobs)
        scoring, patience = getattr(self, "scoring", None), self.n_iter_no_change
        if not (scoring is None or isinstance(scoring, str) or callable(scoring)):
            raise TypeError(f"scoring must be one scorer or its name, not {scoring!r}")
        if patience != math.inf:
            check_integer("n_iter_no_change", patience, 1)
        metric: str | None = "loss"
        if check_flag("early_stopping", self.early_stopping):
            metric = "validation loss" if scoring is None else "validation score"
        elif rule == "lbfgs" or options.get("schedule") == "linear":
            # L-BFGS has its own test, and a rate that falls to zero must be allowed to get there.
            metric = None
        stopping = EarlyStopping(metric)
        if self.tol is not None:
            stopping = EarlyStopping(metric, check_real("tol", self.tol, 0), patience)
        return Plan(rule, epochs, workers=workers, verbose=verbose, stopping=stopping, **options)

    def _read_part(
        self, given: UserData, fresh: bool, classes: Any = None, like: Any = None
    ) -> tuple[FitData, Any]:
        """Read training data, or validation data in the format of the matrix `like`."""
        suffix = "" if like is None else "_val"
        matrix, y, weights, kept, suffix = read_weighted_rows(
            self, given, fresh, suffix, multi_output=True
        )
        if like is not None and sparse.issparse(like) != sparse.issparse(matrix):
            matrix = sparse.csr_array(matrix) if sparse.issparse(like) else matrix.toarray()
        targets = self._read_targets(y, f"y{suffix}", fresh, classes)
        examples = _inputs.to_examples(matrix, targets, weights, f"X{suffix}")
        X = matrix
        # A scorer must be given the columns' names, if the fit was.
        if hasattr(self, "feature_names_in_") and hasattr(given[0], "columns"):
            X = given[0] if kept is None else _safe_indexing(given[0], kept)
        return FitData(X, y, weights, examples, np.arange(len(targets), dtype=np.int64)), matrix

    def _read(self, given: UserData, held: UserData, classes: Any) -> tuple[Design, list[FitData]]:
        """Return the network for the data, and its training and any validation part, weighted."""
        data, matrix = self._read_part(given, not self.__sklearn_is_fitted__(), classes)
        parts = [data]
        if any(part is not None for part in held):
            if held[0] is None or held[1] is None:
                raise ValueError("validation data needs both X_val and y_val")
            parts.append(self._read_part(held, False, like=matrix)[0])
        parts, positives = apply_class_weights(parts, self._outputs())
        return replace(self._design(matrix, True), positive_weights=positives), parts

    def _fit_settings(self, plan: Plan, one_epoch: bool) -> FitSettings:
        """Return the other settings for training, and what a draft has from earlier calls."""
        curves = ("loss_curve_", "validation_loss_curve_", "validation_scores_")
        losses, held_losses, scores = (list(getattr(self, name, None) or ()) for name in curves)
        saved: Any = self._memory if one_epoch and self._memory else {"rule": None}
        return FitSettings(
            plan,
            check_flag("shuffle", getattr(self, "shuffle", True)),
            draw_seed(self.random_state),
            self.validation_fraction,
            History(losses, held_losses, scores),
            int(getattr(self, "t_", 0)),
            OptimiserState(**saved) if saved["rule"] == plan.rule else OptimiserState(plan.rule),
        )

    def _take_result(self, fit: Fit, in_place: bool = True, resumable: bool = False) -> None:
        """Set a draft's fitted attributes to what `fit` has reached."""
        self.__dict__.update(fit.progress())
        self.__dict__.pop("_memory", None)
        if resumable:
            self._memory = fit.saved_optimiser(in_place)
        self._set_network(fit.network(in_place))

    def _fit(
        self,
        given: UserData,
        held: UserData = NO_DATA,
        callbacks: Callbacks = None,
        start: InitialWeights = None,
        classes: Any = None,
        one_epoch: bool = False,
    ) -> Self:
        """Do the work of ``fit``, or with `one_epoch` of ``partial_fit``."""
        listeners = [callbacks] if callable(callbacks) else list(callbacks or ())
        if not all(map(callable, listeners)):
            raise TypeError("callbacks must be functions that take the model")
        plan = self._plan()
        if one_epoch:
            if plan.stopping.restores or plan.schedule == "linear":
                raise ValueError("partial_fit supports neither early_stopping nor a linear rate")
            plan = replace(plan, epochs=1)

        def call(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
            """Give the user's function this model, as trained so far."""
            draft._take_result(fit)
            with self._previewing(draft):
                return function(self, *arguments, **options)

        def ask_listeners() -> bool:
            answers = (
                call(lambda model: [listener(model) for listener in listeners]) if listeners else ()
            )
            return any(answer is True or answer is np.True_ for answer in answers)

        with exclusively(self, "fit"):
            had_model = self.__sklearn_is_fitted__()
            resume = (check_flag("warm_start", self.warm_start) or one_epoch) and had_model
            draft: Self = self._draft(resume)
            design, parts = draft._read(given, held, classes)
            fit = Fit(design, parts, draft._outputs(), draft._fit_settings(plan, one_epoch))
            if first := draft._start(design, resume, start):
                fit.start_from(first, copy=not one_epoch)
            else:
                fit.start_afresh(self._initial)
            scoring = getattr(self, "scoring", None)
            scorer = None if scoring is None else partial(call, check_scoring(self, scoring))
            plan, space = self._tune(plan, fit.used.design, fit.used.examples[0])
            try:
                converged = fit.run(plan, space, scorer, ask_listeners)
            except KeyboardInterrupt:
                if fit.history.losses and not had_model:
                    draft._take_result(fit)
                    self._publish(draft)
                raise
            # After partial_fit, copying a wide table would cost far more than training did.
            with self._unread() if one_epoch else nullcontext(True) as in_place:
                draft._take_result(fit, in_place, resumable=one_epoch)
                self._publish(draft)
        if not (converged or one_epoch):
            warn(
                f"Maximum iterations ({len(fit.history.losses)}) reached and the optimization "
                "hasn't converged yet; raise max_iter, or scale the features",
                ConvergenceWarning,
            )
        return self

    def __fastmlp_gradient_case__(
        self, seed: int, X: Any, y: Any, sample_weight: Any = None
    ) -> GradientCase:
        """Return a batch and the compiled step on it, for `check_gradients`."""
        self._plan()
        draft: Self = self._draft(resume=self.__sklearn_is_fitted__())
        design, (data,) = draft._read((X, y, sample_weight), NO_DATA, None)
        if not draft.__sklearn_is_fitted__():
            columns, rng = design.shapes()["weights0"][0], np.random.default_rng(seed)
            draft._set_network(Network(design, self._initial(design, columns, rng)))
        names = {name: public for name, (public, _) in draft._named_arrays().items()}
        return estimator_case(draft._network(design), data.examples, names, seed)
