"""The base of every estimator that trains one model: fitting it, and holding it."""

from abc import ABC, abstractmethod
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._algorithms import gaps
from skbm._algorithms.partition import rough_log_partition
from skbm._columns.columns import Columns
from skbm._columns.reading import Reading, fit_columns, kinds_of, read_again, read_first, suits
from skbm._columns.survey import Ranges, column_ranges
from skbm._columns.validation import (
    all_or_nothing,
    check_sample_weight,
    column_names,
    naming_validation_rows,
)
from skbm._estimators.callbacks import VALIDATION_REQUESTS, HookArguments, hook_arguments
from skbm._estimators.fitted import Attributes, Fitted
from skbm._estimators.rows import Rows
from skbm._models.interface import Model
from skbm._models.modes import Modes
from skbm._training.learner import State, Trainer
from skbm._training.run import CURVES, Outcome, Run, first_memory
from skbm._training.settings import Settings
from skbm._training.table import Table
from skbm._utils.advice import warn_unsure
from skbm._utils.checks import Seed, check_option, check_seed
from skbm._utils.storage import StoredEstimator
from skbm._utils.threads import Workers

_RECORDED = "solver optimizer learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
_MOST_CALLBACK_TASKS = 1000  # scikit-learn keeps each one; longer fits group their epochs


class Estimator(
    CallbackSupportMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, StoredEstimator, ABC
):
    """The attributes named in ``_WEIGHTS`` are the model, and ``_fitted`` follows any change."""

    __metadata_request__fit = VALIDATION_REQUESTS
    _WEIGHTS: tuple[str, ...]
    _SIZE = "n_components"  # the parameter that sets the hidden units
    binarize: Any
    n_components: int
    early_stopping: bool
    warm_start: bool
    n_jobs: int | None
    verbose: int
    random_state: Seed
    history_: dict[str, list[float]]
    _coding: dict[str, Any]  # the state of a Columns
    _base: np.ndarray  # the biases of independent units that fit the data, visible units first
    _n_features_out: int
    _training: State
    _log_z: dict[str, list[Any]]
    _held: list[Fitted | None]
    _seeds: dict[str, int]
    _binarize: list[Any]  # the parameter, as of the coding

    @abstractmethod
    def _check_params(self, table: Table) -> dict[str, Any]:
        """The parameters, with the solver chosen and the subclass's own ones checked."""

    @abstractmethod
    def _trainer(
        self,
        earlier: tuple[Any, State] | None,
        workers: Workers,
        table: Table,
        visible_base: np.ndarray,
        modes: Modes,
        settings: Settings,
        rng: np.random.Generator,
    ) -> tuple[Trainer, Model]:
        """A trainer and the model that it starts from, which continues any ``earlier`` one."""

    @staticmethod
    @abstractmethod
    def _read_weights(
        attributes: Attributes, columns: Columns
    ) -> tuple[Any, list[np.ndarray], float]:
        """See ``Fitted``."""

    @abstractmethod
    def _write_weights(self, model: Any, columns: Columns) -> Attributes: ...

    def _count_hidden(self) -> int:
        return self.n_components

    def _fitted(self) -> Fitted:
        """One whole version: a fit publishes all of its attributes in a single step."""
        attributes = vars(self).copy()
        if "_base" not in attributes:
            check_is_fitted(self)
        box = attributes["_held"]
        fitted = box[0]
        if fitted is None or not fitted.is_current(attributes):
            fitted = box[0] = Fitted(attributes, self._WEIGHTS, self._read_weights)
        return fitted

    def _read(self, X: Any) -> tuple[Fitted, Rows]:
        fitted = self._fitted()
        return fitted, Rows.read(self, X, fitted.columns)

    def _mention_caveat(self) -> None:
        """A fault that leaves features and predictions alone is told on sampling or filling."""
        if "caveat" in self._training:
            warn_unsure(*self._training["caveat"])

    def _held_out_scores(
        self, model: Any, tables: list[Table], n_steps: int, seed: int, workers: Workers
    ) -> list[float]:
        """What early stopping watches, for each table."""
        # One seed for every checkpoint, so that their differences are less noisy than they are.
        rng = np.random.default_rng(seed)
        log_z = rough_log_partition(model, n_steps, rng, workers)

        def score(table: Table) -> float:
            def log_weights(part: slice, rng: np.random.Generator) -> np.ndarray:
                return gaps.rough_log_weights(model, table.draw_with_labels(part, rng), rng)

            cost = gaps.rough_cost(model) if table.has_gaps else model.row_cost
            return table.average(log_weights, cost, rng, workers) - log_z

        return [score(table) for table in tables]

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
        visible = Columns(self._coding).visible
        return list(map(slice, visible.starts.tolist(), (visible.starts + visible.sizes).tolist()))

    @property
    def column_kinds_(self) -> list[str]:
        """The kind of unit of each input column, or "skipped"."""
        check_is_fitted(self)
        return kinds_of(Columns(self._coding))

    def _newborn(self, columns: Columns) -> Attributes:
        """What a model holds before its first update."""
        clock_seed, score_seed, sample_seed = check_seed(self.random_state).integers(2**62, size=3)
        return {
            "_coding": columns.state,
            "_binarize": np.ravel(self.binarize).tolist(),
            "_training": first_memory(int(clock_seed)),
            "_seeds": {"score": int(score_seed), "sample": int(sample_seed), "samples_drawn": 0},
            "history_": {name: [] for name in CURVES},
        }

    def _label_table(self, table: Table, y: Any, classes: Any, resume: bool) -> Table:
        return table

    def _read_table(
        self,
        reading: Reading,
        weights: np.ndarray,
        ranges: Ranges,
        resume: bool,
        streaming: bool,
        shared: Columns | None,
    ) -> tuple[Table, Attributes]:
        """The rows, and the attributes that training starts from."""
        X = reading.numbers
        rows, params, names = np.flatnonzero(weights), self.get_params(), column_names(self)
        if not resume:
            columns = shared or fit_columns(reading, params, weights, ranges, names, streaming)
            return Table(X, rows, weights[rows], columns, ranges.has_gaps), self._newborn(columns)
        columns = Columns(self._coding)
        if self._count_hidden() != self._n_features_out or not suits(
            params.get("visible", "binary"), columns, names
        ):
            raise ValueError(
                f"{self._SIZE} or visible differs from that of the model being continued. Set it "
                "back, or call fit with warm_start=False."
            )
        if (rule := np.ravel(self.binarize).tolist()) != self._binarize and not reading.schema:
            columns = columns.with_rule(self.binarize, X, ranges, streaming)
        start = {name: getattr(self, name) for name in ("_training", "_seeds", "history_")}
        start |= {"_coding": columns.state, "_binarize": rule}
        return Table(X, rows, weights[rows], columns, columns.check(X, ranges, names)), start

    def _validation_table(self, metadata: dict[str, Any], start: Attributes) -> Table | None:
        if metadata.get("X_val") is None or not self.early_stopping:
            return None
        columns = Columns(start["_coding"])
        with naming_validation_rows():
            X = read_again(self, metadata["X_val"], columns).numbers
            weights = check_sample_weight(metadata.get("sample_weight_val"), X.shape[0])
            rows = np.flatnonzero(weights)
            has_gaps = columns.check(X, column_ranges(X, rows), column_names(self))
            table = Table(X, rows, weights[rows], columns, has_gaps)
            return self._label_table(table, metadata.get("y_val"), None, resume=True)

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        metadata: dict[str, Any],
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
            if resume:
                reading = read_again(self, X, Columns(self._coding))
            else:
                reading = read_first(self, X, None if shared else getattr(self, "visible", None))
            rows = reading.numbers
            weights = check_sample_weight(sample_weight, rows.shape[0])
            ranges = column_ranges(rows, np.flatnonzero(weights))
            table, start = self._read_table(reading, weights, ranges, resume, streaming, shared)
            table = self._label_table(table, y, classes, resume)
            memory, params = start["_training"], self._check_params(table)
            if shared is not None:  # its owner reads its likelihoods
                params["favours_features"] = False
            earlier = (self._fitted().model, memory["learner"]) if resume else None
            scorer = partial(self._held_out_scores, seed=start["_seeds"]["score"], workers=workers)
            trainer = partial(self._trainer, earlier, workers)
            varies = bool((ranges.lows < ranges.highs).any() or table.n_classes)
            given = None if streaming else self._validation_table(metadata, start)
            run = Run(table, given, params, memory, trainer, scorer, streaming, varies, workers)
            # ScoringMonitor scores nothing without a target, which a density model ignores.
            y = np.zeros(len(weights)) if y is None else y
            method = "partial_fit" if streaming else "fit"
            told = hook_arguments(self, method, X, y, metadata | {"sample_weight": sample_weight})
            self._train(run, start, workers, told)
            if not streaming and (trouble := run.trouble(self._fitted().model)):
                if trouble.spoils_features or not (run.settings.for_features or shared):
                    warn_unsure(trouble.problem, trouble.remedy)
                else:
                    self._training = self._training | {"caveat": list(trouble[:2])}
        return self

    @with_callbacks
    def _train(self, run: Run, start: Attributes, workers: Workers, told: HookArguments) -> None:
        n_iter, epochs = run.settings.n_iter, run.epochs(workers)
        per_task = -(-n_iter // _MOST_CALLBACK_TASKS)
        context = self._init_callback_context(max_subtasks=-(-n_iter // per_task))
        context.call_on_fit_task_begin(**told.begin)

        def snapshot() -> Attributes:
            seeds = {"_seeds": dict(start["_seeds"])}
            return vars(self) | self._grown(start, run.outcome(best=False)) | seeds

        with workers.progress(type(self).__name__, run.n_updates, "update"):
            while not run.finished:
                task = context.subcontext(task_name="epoch")
                task.call_on_fit_task_begin(**told.begin)
                for _ in islice(epochs, per_task):
                    pass
                if task.call_on_fit_task_end(**told.end, reconstruction_attributes=snapshot):
                    break
        self.__dict__.update(self._grown(start, run.outcome(best=True)))
        context.call_on_fit_task_end(**told.end, reconstruction_attributes={})

    def _grown(self, start: Attributes, outcome: Outcome) -> Attributes:
        model = outcome.model
        return {
            **start,
            **self._write_weights(model, Columns(start["_coding"])),
            **{name + "_": getattr(outcome.settings, name) for name in _RECORDED},
            "history_": {name: start["history_"][name] + outcome.curves[name] for name in CURVES},
            "n_iter_": outcome.n_iter,
            "_base": model.base,
            "_training": outcome.memory,
            "_n_features_out": model.n_hidden,
            "_log_z": {},
            "_held": [None],
        }
