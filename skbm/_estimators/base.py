"""Fitting, shared by every estimator that trains one machine."""

import warnings
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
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
from skbm._training.health import diagnose
from skbm._training.loop import Clock, Learner, State, run_epochs
from skbm._training.settings import Settings, Workload, choose_settings
from skbm._training.stopping import EarlyStopping, hold_out
from skbm._training.table import Table
from skbm._utils.checks import Matrix, Seed, check_count, check_number, check_option, check_seed
from skbm._utils.threads import Workers

_RECORDED = "solver optimizer learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
_CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128


class BaseMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """The public weight attributes are the model: each call builds its machine from them."""

    n_components: int
    early_stopping: bool
    validation_fraction: float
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
        self._training = {"clock": [int(clock_seed), 0, 0], "weight": 0.0, "totals": 0.0}
        self._seeds = {"score": int(score_seed), "sample": int(sample_seed), "samples_drawn": 0}
        self._log_z: dict[str, Any] = {}
        self.history_ = {name: [] for name in _CURVES}

    def _label_table(self, table: Table, y: Any, resume: bool) -> Table:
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
        self, X: Any, y: Any, sample_weight: Any, streaming: bool, shared: Columns | None = None
    ) -> Self:
        """``shared`` is a coding to use in place of one fitted to these rows."""
        check_option(self.warm_start, "warm_start", (False, True))
        check_count(self.verbose, "verbose", 0)
        resume = (streaming or self.warm_start) and self.__sklearn_is_fitted__()
        with all_or_nothing(self), Workers(self.n_jobs) as workers:
            X = check_rows(self, X, reset=not resume)
            weights = check_sample_weight(sample_weight, X.shape[0])
            table = self._read_table(X, weights, resume, streaming, shared)
            self._train(self._label_table(table, y, resume), streaming, workers)
        return self

    def _train(self, table: Table, streaming: bool, workers: Workers) -> None:
        params = self._check_params(table)
        clock, validation, layer = Clock(*self._training["clock"]), None, table.layer
        fraction = check_number(self.validation_fraction, "validation_fraction", 0, 1, "neither")
        if check_option(self.early_stopping, "early_stopping", (False, True)) and not streaming:
            table, validation = hold_out(table, fraction, clock.seed)
        # Weights count as repeats, unless they are so small that they must be shares.
        weight = max(table.weights.sum(), len(table))
        totals = table.totals() * (weight / table.weights.sum())
        if streaming:
            weight, totals = weight + self._training["weight"], totals + self._training["totals"]
        visible_base = layer.fields_for(*totals)
        sizes = len(table), weight, layer.n_units, self.n_components
        work = Workload(
            *sizes,
            layer.entropy(visible_base),
            1 - totals[1].mean() / weight,
            len(layer.gaussian.units),
            table.n_classes,
            streaming,
        )
        settings = choose_settings(params, work)

        if getattr(self, "optimizer_", None) != settings.optimizer:
            clock = clock._replace(updates=0)
        rng = np.random.default_rng([clock.seed, clock.epochs, 1])
        learner = self._learner(table, visible_base, settings, rng)
        probe = table.sample(_PROBE_ROWS, rng)
        probe_values = probe.draw_with_labels(slice(None), rng)
        history = {name: list(curve) for name, curve in self.history_.items()}
        every = -(-settings.n_iter // _CHECKPOINTS)
        scorer = partial(self._held_out_scores, workers=workers)
        stopping = validation and EarlyStopping(table, validation, scorer, rng)
        for epoch in run_epochs(learner, table, settings, clock, workers):
            if epoch.number % every and epoch.number < settings.n_iter:
                continue
            loss = np.average(learner.loss(probe_values, rng), weights=probe.weights)
            score = stopping.check(learner) if stopping else np.nan
            point = epoch.clock.epochs, epoch.learning_rate, float(loss), score
            for name, value in zip(_CURVES, point, strict=True):
                history[name].append(value)
            if self.verbose:
                print(f"[{type(self).__name__}] epoch {epoch.number}, loss {loss:.3f}")
            if stopping and stopping.overfitting:
                break

        machine, state = (stopping and stopping.best) or (learner.machine(), learner.state())
        if not streaming and (
            trouble := diagnose(machine, probe_values, probe.weights, visible_base, settings, rng)
        ):
            warnings.warn(trouble, ConvergenceWarning, stacklevel=4)
        self._store(machine)
        self._training = {
            "clock": list(epoch.clock),
            "weight": float(weight),
            "totals": totals,
            "learner": state,
        }
        self._log_z, self._n_features_out = {}, machine.n_hidden
        self.history_, self.n_iter_ = history, epoch.number
        for name in _RECORDED:
            setattr(self, name + "_", getattr(learner.settings, name))
