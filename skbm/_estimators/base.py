"""The base of every estimator that trains one model: fitting it, and holding it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._algorithms import missing_values
from skbm._algorithms.partition import rough_log_partition
from skbm._coding.binary import check_binarize
from skbm._coding.columns import Columns
from skbm._coding.coverage import check_coverage
from skbm._coding.kinds import read_visible
from skbm._coding.parsing import Parsed, read_again, read_first, with_binarize
from skbm._coding.style import Style
from skbm._coding.survey import column_ranges
from skbm._estimators import deferred
from skbm._estimators.callbacks import VALIDATION_REQUESTS, HookArguments, hook_arguments
from skbm._estimators.encoder import LOGISTIC, Encoder
from skbm._estimators.fitted import Attributes, Fitted
from skbm._estimators.job import Job
from skbm._estimators.rows import Rows
from skbm._estimators.stored import StoredEstimator
from skbm._models.interface import Model
from skbm._modes.ending import Ending
from skbm._training.dataset import Dataset
from skbm._training.loop import Loop
from skbm._training.memory import first_memory, to_store
from skbm._training.mending import conclude, mended
from skbm._training.penalty import with_validated_penalty
from skbm._training.request import Request
from skbm._training.run import CURVES, Run
from skbm._training.trainer import Start, State, Trainer
from skbm._utils.checks import Seed, check_seed
from skbm._utils.threads import Workers
from skbm._utils.validation import (
    all_or_nothing,
    check_sample_weight,
    column_names,
    naming_validation_rows,
)

_RECORDED = "objective solver optimizer learning_rate batch_size n_sweeps n_chains alpha".split()  # noqa: SIM905
_MOST_CALLBACK_TASKS = 1000  # scikit-learn keeps each one; longer fits group their epochs


class Estimator(CallbackSupportMixin, TransformerMixin, StoredEstimator, ABC):
    """The attributes named in ``_WEIGHTS`` are the model, and ``_fitted`` follows any change."""

    __metadata_request__fit = VALIDATION_REQUESTS
    _WEIGHTS: tuple[str, ...]
    _STALE: tuple[str, ...] = deferred.FINISHED  # what a fit may not overwrite, and so removes
    _SIZE = "n_components"  # the parameter that sets the hidden units
    _style = Style()
    visible: Any
    binarize: Any
    missing = "latent"  # unless it is a parameter
    early_stopping: Any
    n_iter: int | str
    n_jobs: int | None
    verbose: int
    random_state: Seed
    objective_: str
    history_: dict[str, list[float]]
    _coding: dict[str, Any]  # the state of a Columns
    _encoder: dict[str, Any]  # and of an Encoder
    _coverage: dict[str, Any] | None  # how well that coding has suited the later rows
    _base: np.ndarray  # the biases of independent units that fit the data, visible units first
    _n_hidden: int
    _unfinished: dict[str, Any] | None  # see ``deferred.py``
    _training: State
    _log_z: dict[str, list[Any]]
    _held: list[Fitted | None]
    _seeds: dict[str, int]
    _binarize: list[Any]  # the parameter, as of the coding

    @abstractmethod
    def _request(self) -> Request: ...

    @abstractmethod
    def _trainer(self, start: Start) -> tuple[Trainer, Model]:
        """A trainer, and the model that it starts from."""

    @staticmethod
    @abstractmethod
    def _read_weights(
        attributes: Attributes, columns: Columns
    ) -> tuple[Any, list[np.ndarray], float]:
        """See ``Fitted``."""

    @abstractmethod
    def _write_weights(self, model: Any, columns: Columns) -> Attributes: ...

    def _fitted(self, finished: bool = True) -> Fitted:
        """One whole version: a fit publishes all of its attributes in a single step.

        Features and predictions of whole rows read no visible bias, and so need no finish.
        """
        attributes = vars(self).copy()
        if "_base" not in attributes:
            check_is_fitted(self)
        if finished and deferred.is_waiting(attributes):
            self._finish()
            return self._fitted()
        attributes = deferred.with_latest_biases(attributes)
        box = attributes["_held"]
        fitted = box[0]
        if fitted is None or not fitted.is_current(attributes):
            fitted = box[0] = Fitted(attributes, self._WEIGHTS, self._read_weights)
        return fitted

    def _finish(self, warns: bool = True) -> Attributes:
        """Ends a fit that was not for p(x). Any thread that does so gets the same result."""
        attributes = vars(self).copy()
        waiting = attributes["_unfinished"]
        if "outcome" in waiting:
            return waiting["outcome"]
        fitted = self._as_trained(attributes)
        with Workers(self.n_jobs) as workers:
            model, fidelity, verdict, _ = Ending(**waiting["ending"]).run(fitted.model, workers)
        biases = self._write_weights(model, fitted.columns)[deferred.BIASES]
        found = {deferred.BIASES: biases, "unedited": biases.copy(), "fidelity_": fidelity}
        found["trouble"] = verdict.trouble and list(verdict.trouble)
        outcome = waiting.setdefault("outcome", found)
        if verdict.trouble and warns:
            verdict.trouble.warn()
        return outcome

    def _as_trained(self, attributes: Attributes) -> Fitted:
        """The same, whether or not anything has run a deferred finish."""
        if not attributes["_unfinished"]:
            return self._fitted()
        return Fitted(deferred.with_trained_biases(attributes), self._WEIGHTS, self._read_weights)

    def _require_faithful(self, method: str) -> None:
        """A fit for another end may be no model of X, and cannot be mended once X is gone."""
        waiting = vars(self).get("_unfinished")
        if not waiting or not waiting["refuses"] or deferred.BIASES in vars(self):
            return
        if trouble := self._finish(warns=False)["trouble"]:
            problem, remedy = trouble
            raise ValueError(
                f"{method} needs a model of X, and this fit for objective={self.objective_!r} is "
                f"not one. {problem} {remedy}"
            )

    def _model_alone(self) -> Model:
        """For weights that came without the clusters of their rows."""
        return self._read_weights(dict(vars(self)), Columns(self._coding))[0]

    def _read(self, X: Any, for_features: bool = False) -> tuple[Fitted, Rows]:
        fitted = self._fitted(finished=not for_features)
        rows = Rows(read_again(self, X, fitted.columns), fitted.columns, self.n_jobs)
        sums_missing = rows.has_missing and not (
            fitted.encoder.rectifier or self._reads_missing_as_means()
        )
        return self._fitted() if for_features and sums_missing else fitted, rows

    def _reads_missing_as_means(self) -> bool:
        return False

    def _held_out_scores(
        self, model: Any, datasets: list[Dataset], n_steps: int, seed: int, workers: Workers
    ) -> list[float]:
        """What early stopping watches, for each table."""
        # One seed for every checkpoint, so that their differences are less noisy than they are.
        rng = np.random.default_rng(seed)
        log_z = rough_log_partition(model, n_steps, rng, workers)

        def score(dataset: Dataset) -> float:
            def log_weights(part: slice, rng: np.random.Generator) -> np.ndarray:
                return missing_values.rough_log_weights(
                    model, dataset.draw_with_labels(part, rng), rng
                )

            cost = missing_values.rough_cost(model) if dataset.has_missing else model.row_cost
            return dataset.average(log_weights, cost, rng, workers) - log_z

        return [score(dataset) for dataset in datasets]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_base")

    @property
    def feature_slices_(self) -> list[slice]:
        """The visible units of each input column."""
        check_is_fitted(self)
        columns = Columns(self._coding)
        return list(map(columns.units_of, range(columns.n_given)))

    @property
    def column_kinds_(self) -> list[str]:
        """The kind of unit of each input column, or "skipped"."""
        check_is_fitted(self)
        return Columns(self._coding).kinds[: self.n_features_in_]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Such as "rbm0" for a hidden unit, and "rbm_age_value" or "rbm_city=Oslo".

        Parameters
        ----------
        input_features : array-like of str, optional

        Returns
        -------
        ndarray of str
        """
        fitted = self._fitted(finished=False)
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        plain = fitted.encoder.plain.names(names) if fitted.encoder.plain else []
        ends = [*range(self._n_hidden), *("_" + name for name in plain)]
        return np.array([f"{type(self).__name__.lower()}{end}" for end in ends], object)

    def _newborn(self, columns: Columns) -> Attributes:
        """What a model holds before its first update."""
        clock_seed, score_seed, sample_seed = check_seed(self.random_state).integers(2**62, size=3)
        return {
            "_coding": columns.state,
            "_encoder": LOGISTIC,
            "_coverage": None,
            "_binarize": np.ravel(self.binarize).tolist(),
            "_training": first_memory(int(clock_seed)),
            "_seeds": {"score": int(score_seed), "sample": int(sample_seed), "samples_drawn": 0},
            "history_": {name: [] for name in CURVES},
        }

    def _aimed(self, request: Request, has_target: bool, resume: bool) -> Request:
        """A target shows what the fit is for. A model that trains on keeps its aim and features."""
        if not resume:
            return replace(
                request, objective=request.objective or ("features" if has_target else None)
            )
        passes = (
            bool(self._encoder["plain"]) if request.passthrough is None else request.passthrough
        )
        n_hidden = self._n_hidden if request.n_hidden is None else request.n_hidden
        objective = request.objective or self.objective_
        return replace(request, n_hidden=n_hidden, objective=objective, passthrough=passes)

    def _continued(
        self, reading: Parsed, weights: np.ndarray, request: Request
    ) -> tuple[Columns, Attributes]:
        columns = Columns(self._coding)
        names = column_names(self)
        pairs = zip(read_visible(self.visible, names), columns.kinds, strict=False)
        if request.n_hidden != self._n_hidden or not all(
            wanted in ("auto", kind) or kind == "skipped" for wanted, kind in pairs
        ):
            raise ValueError(
                f"{self._SIZE} or visible differs from that of the model being continued. Set it "
                "back, or call fit with warm_start=False."
            )
        rule = np.ravel(self.binarize).tolist()
        if rule != self._binarize and (columns.schema is None or columns.schema.is_plain):
            columns = with_binarize(columns, self.binarize, reading.numbers)
        for_features = request.objective == "features"
        coverage = check_coverage(reading, weights, columns, names, self._coverage, for_features)
        kept = {
            name: getattr(self, name) for name in ("_training", "_seeds", "history_", "_encoder")
        }
        return columns, kept | {"_coding": columns.state, "_binarize": rule, "_coverage": coverage}

    def _with_labels(
        self, dataset: Dataset, reading: Parsed, y: Any, classes: Any, resume: bool
    ) -> Dataset:
        return dataset

    def _prepare(self, job: Job) -> Job:
        """Whatever must be learnt or chosen before the updates begin."""
        return job

    def _validation_set(self, metadata: dict[str, Any], columns: Columns) -> Dataset | None:
        if metadata.get("X_val") is None or not self.early_stopping:
            return None
        with naming_validation_rows():
            reading = read_again(self, metadata["X_val"], columns, by_column=True)
            weights = check_sample_weight(
                metadata.get("sample_weight_val"), reading.numbers.shape[0]
            )
            return self._with_labels(
                _dataset(reading, weights, columns),
                reading,
                metadata.get("y_val"),
                None,
                resume=True,
            )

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
        """Read, plan, train, finish and audit. An owner may give a ``shared`` coding for X."""
        request = self._request()
        check_binarize(self.binarize)
        resume = (streaming or request.warm_start) and self.__sklearn_is_fitted__()
        request = self._aimed(request, y is not None, resume)
        with (
            all_or_nothing(self),
            Workers(self.n_jobs, 0 if streaming else self.verbose) as workers,
        ):
            if shared:  # its owner has read X, and will read its likelihoods
                objective = request.objective or "likelihood"
                request = replace(request, objective=objective, is_compared=True)
                weights = sample_weight
                self.n_features_in_ = X.shape[1]
                reading = Parsed(X, column_ranges(X, np.flatnonzero(weights)))
                columns = shared
                start = self._newborn(shared)
            elif resume:
                reading = read_again(self, X, Columns(self._coding), by_column=True)
                weights = check_sample_weight(sample_weight, reading.numbers.shape[0])
                columns, start = self._continued(reading, weights, request)
            else:
                # A machine with one objective may still be a step towards a target.
                is_open = y is not None and "objective" not in request.names
                style = self._style._replace(objective=None if is_open else request.objective)
                options = self.visible, self.binarize, style, self.missing, streaming
                reading, weights, columns = read_first(self, X, sample_weight, *options)
                start = self._newborn(columns)
            dataset = self._with_labels(
                _dataset(reading, weights, columns), reading, y, classes, resume
            )
            validation = None if streaming else self._validation_set(metadata, columns)
            seed = start["_training"]["clock"][0]
            job = self._prepare(
                Job(dataset, validation, request, columns, seed, resume, streaming, workers)
            )
            start_run = partial(
                Run,
                job.dataset,
                make_trainer=self._trainer,
                memory=start["_training"],
                workers=workers,
                earlier=self._as_trained(vars(self).copy()).model if resume else None,
                streaming=streaming,
                validation=job.validation if job.request.early_stopping else None,
                scorer=partial(
                    self._held_out_scores, seed=start["_seeds"]["score"], workers=workers
                ),
            )
            # ScoringMonitor scores nothing without a target, which a density model ignores.
            y = np.zeros(len(weights)) if y is None else y
            method = "partial_fit" if streaming else "fit"
            told = hook_arguments(self, method, X, y, metadata | {"sample_weight": sample_weight})
            self._train(start_run, start | job.attributes, job, told)
        return self

    @with_callbacks
    def _train(
        self, start_run: Callable[..., Run], start: Attributes, job: Job, told: HookArguments
    ) -> None:
        run = start_run(job.request)
        if run.plan.validates_alpha and not job.resume:
            request = with_validated_penalty(run, self._trainer)
            run = run if request is job.request else start_run(request)
        loop = Loop(run)
        columns = job.columns
        per_task = max(math.ceil(run.plan.n_iter / _MOST_CALLBACK_TASKS), 1)
        context = self._init_callback_context(max_subtasks=-(-run.plan.n_iter // per_task))
        context.call_on_fit_task_begin(**told.begin)

        def grown(run: Run, loop: Loop, model: Model, memory: State) -> Attributes:
            return {
                **{name + "_": getattr(run.plan, name) for name in _RECORDED},
                **start,
                **self._write_weights(run.with_class_weights(model), columns),
                "history_": {name: start["history_"][name] + loop.curves[name] for name in CURVES},
                "n_iter_": loop.n_iter,
                "_base": model.base,
                "_encoder": Encoder.fit(
                    model, run.dataset, columns, run.plan, start["_encoder"]
                ).state,
                "_training": to_store(memory, run.plan),
                "_n_hidden": model.n_hidden,
                "_log_z": {},
                "_held": [None],
                "_unfinished": None,
            }

        def snapshot() -> Attributes:
            return vars(self) | grown(run, loop, *run.outcome()) | {"_seeds": dict(start["_seeds"])}

        epochs = iter(loop)
        with run.workers.progress(type(self).__name__, run.n_updates, "update"):
            while not loop.finished:
                task = context.subcontext(task_name="epoch")
                task.call_on_fit_task_begin(**told.begin)
                for _ in islice(epochs, per_task):
                    pass
                if task.call_on_fit_task_end(**told.end, reconstruction_attributes=snapshot):
                    break
        if not loop.n_iter:
            loop.record(0.0)
        run, loop, memory, outcome, ending = mended(conclude(run, loop), start_run)
        if job.scores:
            curve = np.interp(loop.curves["epoch"], list(job.scores), list(job.scores.values()))
            loop.curves["validation_score"] = curve.tolist()
        attributes = grown(run, loop, outcome.model, memory)
        if ending:
            attributes["_unfinished"] = {
                "ending": ending._asdict(),
                deferred.BIASES: attributes.pop(deferred.BIASES),
                "refuses": self.n_iter == "auto",  # a fit that was cut short by choice only warns
            }
        else:
            attributes["fidelity_"] = outcome.fidelity
        kept = {name: value for name, value in vars(self).items() if name not in self._STALE}
        self.__dict__ = kept | attributes
        context.call_on_fit_task_end(**told.end, reconstruction_attributes={})
        if trouble := outcome.verdict.trouble:
            trouble.warn()


def _dataset(reading: Parsed, weights: np.ndarray, columns: Columns) -> Dataset:
    rows = np.flatnonzero(weights)
    varies = (reading.ranges.lows < reading.ranges.highs).any()
    return Dataset(reading.numbers, rows, weights[rows], columns, reading.has_missing, bool(varies))
