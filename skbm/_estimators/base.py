"""Fitting and feature extraction, shared by every estimator that trains one machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy import sparse
from scipy.special import entr, logit
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._estimators.coding import BinaryCoding, column_ranges
from skbm._estimators.validation import all_or_nothing, check_rows, check_sample_weight
from skbm._training.health import check_health
from skbm._training.loop import Clock, Learner, State, run_epochs
from skbm._training.settings import Settings, Workload, choose_settings
from skbm._training.stopping import EarlyStopping, hold_out
from skbm._training.table import Table
from skbm._utils.checks import Matrix, Seed, check_count, check_number, check_option, check_seed
from skbm._utils.threads import Workers, per_task, slices

_RECORDED = "solver optimizer learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
_CURVES = ("epoch", "learning_rate", "train_loss", "validation_score")
_CHECKPOINTS = 50
_PROBE_ROWS = 128


class BaseMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """The public weight attributes are the model: each call builds its machine from them."""

    n_components: int
    early_stopping: bool
    validation_fraction: float
    binarize: Any
    warm_start: bool
    n_jobs: int | None
    verbose: int
    random_state: Seed
    history_: dict[str, list[float]]
    _coding: dict[str, Any]
    _base: np.ndarray  # the log-odds of each unit being on in training, visible units first
    _training: State

    @abstractmethod
    def _check_params(self, n_visible: int) -> dict[str, Any]:
        """The parameters, with the solver chosen and the subclass's own ones checked."""

    @abstractmethod
    def _learner(
        self, visible_base: np.ndarray, settings: Settings, n_rows: int, rng: np.random.Generator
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
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_base")

    @property
    def _n_features_out(self) -> int:
        return len(self._base) - self.feature_slices_[-1].stop

    @property
    def feature_slices_(self) -> list[slice]:
        """The visible units of each input column."""
        check_is_fitted(self)
        return [slice(column, column + 1) for column in range(self.n_features_in_)]

    def _begin(self, coding: BinaryCoding) -> None:
        """Forgets any earlier model."""
        clock_seed, score_seed, sample_seed = check_seed(self.random_state).integers(2**62, size=3)
        self._coding = coding._asdict()
        self._training = {"clock": [int(clock_seed), 0, 0], "weight": 0.0, "totals": 0.0}
        self._seeds = {"score": int(score_seed), "sample": int(sample_seed), "samples_drawn": 0}
        self._log_z: dict[str, Any] = {}
        self.history_ = {name: [] for name in _CURVES}

    def _read_table(self, X: Any, sample_weight: Any, resume: bool, streaming: bool) -> Table:
        X = check_rows(self, X, reset=not resume)
        weights = check_sample_weight(sample_weight, X.shape[0])
        rows = np.flatnonzero(weights)
        lows, highs = column_ranges(X, rows)
        if resume:
            BinaryCoding(**self._coding).check_range(lows.min(), highs.max())
        else:
            self._begin(BinaryCoding.fit(self.binarize, lows, highs, X.dtype, streaming))
        coding = BinaryCoding(**self._coding)
        chances = coding.kind == "probability"
        encode = partial(coding.encode, dtype=np.float32, graded=chances)
        return Table(X, rows, weights[rows], encode, X.shape[1], chances)

    def _fit(self, X: Any, sample_weight: Any, *, streaming: bool) -> Self:
        check_option(self.warm_start, "warm_start", (False, True))
        check_count(self.verbose, "verbose", 0)
        resume = (streaming or self.warm_start) and self.__sklearn_is_fitted__()
        if resume and self.n_components != self._n_features_out:
            raise ValueError(
                f"n_components is {self.n_components}, but the model being continued has "
                f"{self._n_features_out}. Set it back, or call fit with warm_start=False."
            )
        with all_or_nothing(self), Workers(self.n_jobs) as workers:
            self._train(self._read_table(X, sample_weight, resume, streaming), streaming, workers)
        return self

    def _train(self, table: Table, streaming: bool, workers: Workers) -> None:
        params = self._check_params(table.n_units)
        clock, validation = Clock(*self._training["clock"]), None
        fraction = check_number(self.validation_fraction, "validation_fraction", 0, 1, "neither")
        if check_option(self.early_stopping, "early_stopping", (False, True)) and not streaming:
            table, validation = hold_out(table, fraction, clock.seed)
        # Weights count as repeats, unless they are so small that they must be shares.
        weight = max(table.weights.sum(), len(table))
        totals = table.totals() * (weight / table.weights.sum())
        if streaming:
            weight, totals = weight + self._training["weight"], totals + self._training["totals"]
        rates = ((totals + 0.5) / (weight + 1)).clip(1e-7, 1 - 1e-7)
        visible_base, entropy = logit(rates), float((entr(rates) + entr(1 - rates)).sum())
        work = Workload(len(table), weight, table.n_units, self.n_components, entropy, streaming)
        settings = choose_settings(params, work)

        if getattr(self, "optimizer_", None) != settings.optimizer:
            clock = clock._replace(updates=0)
        rng = np.random.default_rng([clock.seed, clock.epochs, 1])
        learner = self._learner(visible_base, settings, len(table), rng)
        probe = table.sample(_PROBE_ROWS, rng)
        probe_values = probe.draw(slice(None), rng)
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
        if not streaming:
            check_health(machine, probe_values, probe.weights, visible_base, settings, rng)
        self._store(machine)
        self._training = {
            "clock": list(epoch.clock),
            "weight": float(weight),
            "totals": totals,
            "learner": state,
        }
        self._log_z = {}
        self.history_, self.n_iter_ = history, epoch.number
        for name in _RECORDED:
            setattr(self, name + "_", getattr(learner.settings, name))

    def _check_input(self, X: Any) -> Matrix:
        check_is_fitted(self)
        X = check_rows(self, X, reset=False)
        BinaryCoding(**self._coding).check_range(float(X.min()), float(X.max()))
        return X

    def _map_rows(
        self,
        function: Callable[[Matrix], np.ndarray],
        X: Matrix,
        row_cost: float,
        shape: tuple[int, ...] = (),
        dtype: DTypeLike = np.float64,
    ) -> np.ndarray:
        """Applies ``function`` to chunks small enough for the cache and for Ctrl-C."""
        out = np.empty((X.shape[0], *shape), dtype)

        def fill(rows: slice) -> None:
            out[rows] = function(X[rows])

        most = np.clip(2**18 // len(self._base), 128 if sparse.issparse(X) else 32, 2048)
        with Workers(self.n_jobs) as workers:
            workers.map(fill, slices(len(out), max(32, per_task(row_cost, most) // 32 * 32)))
        return out

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The probability that each hidden unit is on, given each row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are read as they are, not cut.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Float32 for float32 input, else float64.
        """
        rows = self._check_input(X)
        machine, coding = self._machine(), BinaryCoding(**self._coding)
        dtype = np.float32 if rows.dtype == np.float32 else np.float64
        return self._map_rows(
            lambda chunk: machine.hidden_means(coding.encode(chunk, dtype, graded=True)),
            rows,
            machine.row_cost,
            (machine.n_hidden,),
            dtype,
        )

    def _next_rng(self, random_state: Seed) -> np.random.Generator:
        """The given seed's generator, or else the next of the model's own stream."""
        if random_state is not None:
            return check_seed(random_state)
        self._seeds["samples_drawn"] += 1
        return np.random.default_rng([self._seeds["sample"], self._seeds["samples_drawn"]])
