"""Fitting, shared by every estimator that trains one machine."""

import copy
import warnings
from abc import ABC, abstractmethod
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.columns import Columns, read_kinds
from skbm._estimators.survey import column_ranges
from skbm._estimators.validation import (
    all_or_nothing,
    check_rows,
    check_sample_weight,
    column_names,
)
from skbm._training.loop import Learner, State
from skbm._training.run import CURVES, Outcome, Run, first_memory
from skbm._training.settings import Settings
from skbm._training.table import Table
from skbm._utils.checks import Matrix, Seed, check_option, check_seed
from skbm._utils.storage import StoredEstimator
from skbm._utils.threads import Workers

_RECORDED = "solver optimizer learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
_MOST_CALLBACK_TASKS = 1000  # scikit-learn keeps each one; longer fits group their epochs


class BaseMachine(
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator, ABC
):
    """The public weight attributes are the model: each call builds its machine from them."""

    n_components: int
    warm_start: bool
    n_jobs: int | None
    verbose: int
    random_state: Seed
    history_: dict[str, list[float]]
    _coding: dict[str, Any]  # the state of a Columns
    _base: np.ndarray  # the biases of independent units that fit the data, visible units first
    _n_features_out: int
    _training: State

    @abstractmethod
    def _check_params(self, table: Table) -> dict[str, Any]:
        """The parameters, with the solver chosen and the subclass's own ones checked."""

    @abstractmethod
    def _learner(
        self, table: Table, visible_base: np.ndarray, settings: Settings, rng: np.random.Generator
    ) -> Learner:
        """Carries on from ``_training["learner"]``, or starts afresh if that is absent."""

    @abstractmethod
    def _machine(self) -> Any: ...

    @abstractmethod
    def _store(self, machine: Any) -> None: ...

    @abstractmethod
    def _held_out_scores(self, machine: Any, tables: list[Table], workers: Workers) -> list[float]:
        """What early stopping watches, for each table."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_base")

    @property
    def feature_slices_(self) -> list[slice]:
        """The visible units of each input column."""
        check_is_fitted(self)
        layer = Columns(self._coding).layer
        return list(map(slice, layer.starts.tolist(), (layer.starts + layer.sizes).tolist()))

    def _begin(self, columns: Columns) -> None:
        """Forgets any earlier model."""
        clock_seed, score_seed, sample_seed = check_seed(self.random_state).integers(2**62, size=3)
        self._coding = columns.state
        self._training = first_memory(int(clock_seed))
        self._seeds = {"score": int(score_seed), "sample": int(sample_seed), "samples_drawn": 0}
        self._log_z: dict[str, Any] = {}
        self.history_ = {name: [] for name in CURVES}

    def _label_table(self, table: Table, y: Any, classes: Any, resume: bool) -> Table:
        return table

    def _read_table(
        self, X: Matrix, weights: np.ndarray, resume: bool, streaming: bool, shared: Columns | None
    ) -> Table:
        rows, params, names = np.flatnonzero(weights), self.get_params(), column_names(self)
        ranges = column_ranges(X, rows)
        if not resume:
            self._begin(shared or Columns.fit(params, X, weights, ranges, names, streaming))
            return Table(X, rows, weights[rows], Columns(self._coding), ranges.has_gaps)
        columns = Columns(self._coding)
        kinds = read_kinds(params.get("visible", "binary"), X.shape[1])
        if (
            self.n_components != self._n_features_out
            or (kinds != np.sign(columns.layer.kinds)).any()
        ):
            raise ValueError(
                "n_components or visible differs from that of the model being continued. Set it "
                "back, or call fit with warm_start=False."
            )
        return Table(X, rows, weights[rows], columns, columns.check(X, ranges, names))

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        streaming: bool,
        classes: Any = None,
        shared: Columns | None = None,
    ) -> Self:
        """``shared`` is a coding to use in place of one fitted to these rows."""
        check_option(self.warm_start, "warm_start", (False, True))
        resume = (streaming or self.warm_start) and self.__sklearn_is_fitted__()
        with (
            all_or_nothing(self),
            Workers(self.n_jobs, 0 if streaming else self.verbose) as workers,
        ):
            rows = check_rows(self, X, reset=not resume)
            weights = check_sample_weight(sample_weight, rows.shape[0])
            table = self._read_table(rows, weights, resume, streaming, shared)
            table = self._label_table(table, y, classes, resume)
            scorer = partial(self._held_out_scores, workers=workers)
            run = Run(
                table, self._check_params(table), self._training, self._learner, scorer, streaming
            )
            # ScoringMonitor scores nothing without a target, which a density model ignores.
            self._train(run, workers, X, np.zeros(len(weights)) if y is None else y)
            if not streaming and (trouble := run.trouble(self._machine())):
                warnings.warn(trouble, ConvergenceWarning, stacklevel=3)
        return self

    @with_callbacks
    def _train(self, run: Run, workers: Workers, X: Any, y: Any) -> None:
        n_iter, epochs = run.settings.n_iter, run.epochs(workers)
        per_task = -(-n_iter // _MOST_CALLBACK_TASKS)
        context = self._init_callback_context(max_subtasks=-(-n_iter // per_task))
        context.call_on_fit_task_begin(estimator=self, X=X, y=y)

        def snapshot() -> dict[str, Any]:
            return dict(vars(copy.copy(self)._adopt(run.outcome(best=False))))

        with workers.progress(type(self).__name__, run.n_updates, "update"):
            while not run.finished:
                task = context.subcontext(task_name="epoch")
                task.call_on_fit_task_begin(estimator=self, X=X, y=y)
                for _ in islice(epochs, per_task):
                    pass
                if task.call_on_fit_task_end(
                    estimator=self, X=X, y=y, reconstruction_attributes=snapshot
                ):
                    break
        self._adopt(run.outcome(best=True))
        context.call_on_fit_task_end(estimator=self, X=X, y=y, reconstruction_attributes={})

    def _adopt(self, outcome: Outcome) -> Self:
        self._store(outcome.machine)
        self._training, self.n_iter_ = outcome.memory, outcome.n_iter
        self._log_z, self._n_features_out = {}, outcome.machine.n_hidden
        self.history_ = {name: self.history_[name] + outcome.curves[name] for name in CURVES}
        for name in _RECORDED:
            setattr(self, name + "_", getattr(outcome.settings, name))
        return self
