"""The base of every estimator that trains one model: what it holds, and what a subclass supplies.

``fitting.py`` has the course of a fit.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.callback import CallbackSupportMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbm._coding.columns import Columns
from skbm._coding.parsing import Parsed, parse_again
from skbm._coding.style import Style
from skbm._estimators.callbacks import VALIDATION_REQUESTS
from skbm._estimators.deferred import BIASES, Deferred
from skbm._estimators.encoder import LOGISTIC
from skbm._estimators.fitted import Attributes, Fitted, HeldWeights
from skbm._estimators.rows import Rows
from skbm._estimators.stored import StoredEstimator
from skbm._models.interface import Model
from skbm._training.dataset import Dataset
from skbm._training.job import Job
from skbm._training.memory import Memory, State
from skbm._training.request import Request
from skbm._training.run import CURVES
from skbm._training.stopping import mean_log_likelihoods
from skbm._training.trainer import Start, Trainer
from skbm._utils.checks import Seed, check_seed
from skbm._utils.threads import Workers


class Estimator(CallbackSupportMixin, TransformerMixin, StoredEstimator, ABC):
    """The attributes named in ``_WEIGHTS`` are the model, and ``_fitted`` follows any change."""

    __metadata_request__fit = VALIDATION_REQUESTS
    _WEIGHTS: tuple[str, ...]
    _STALE: tuple[str, ...] = BIASES, "fidelity_"  # a fit may not overwrite these, so it drops them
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
    _coding: State  # of a Columns
    _encoder: State  # of an Encoder
    _training: State  # of a Memory
    _deferred: State | None  # of a Deferred
    _coverage: State | None  # how well the coding has suited the later rows
    _binarize: list[Any]  # the parameter, as it was when the coding was fitted
    _base: np.ndarray  # the biases of independent units that fit the rows, visible units first
    _n_hidden: int
    _log_z: dict[str, State]  # by the digest of the weights
    _seeds: dict[str, int]
    _held: list[Fitted | None]

    @abstractmethod
    def _request(self) -> Request: ...

    @abstractmethod
    def _trainer(self, start: Start) -> tuple[Trainer, Model]:
        """A trainer, and the model that it starts from."""

    @staticmethod
    @abstractmethod
    def _read_weights(attributes: Attributes, columns: Columns) -> HeldWeights: ...

    @abstractmethod
    def _write_weights(self, model: Any, columns: Columns) -> Attributes: ...

    def _with_labels(
        self, dataset: Dataset, parsed: Parsed, y: Any, classes: Any, resume: bool
    ) -> Dataset:
        return dataset

    def _prepare(self, job: Job, columns: Columns) -> Job:
        """Whatever must be learnt or chosen before the updates begin."""
        return job

    def _held_out_scores(
        self, model: Any, datasets: list[Dataset], n_steps: int, seed: int, workers: Workers
    ) -> list[float]:
        """What early stopping watches."""
        return mean_log_likelihoods(model, datasets, n_steps, seed, workers)

    def _reads_missing_as_means(self) -> bool:
        return False

    def _first_attributes(self, columns: Columns) -> Attributes:
        """What a model holds before its first update."""
        training, score, sample = check_seed(self.random_state).integers(2**62, size=3).tolist()
        return {
            "_coding": columns.state,
            "_encoder": LOGISTIC,
            "_coverage": None,
            "_binarize": np.ravel(self.binarize).tolist(),
            "_training": Memory.first(training)._asdict(),
            "_seeds": {"score": score, "sample": sample, "samples_drawn": 0},
            "history_": {name: [] for name in CURVES},
        }

    def _fitted(self, calibrated: bool = True) -> Fitted:
        """One whole version: a fit publishes all of its attributes in a single step.

        Features and predictions of complete rows read no visible bias, and so need no calibration.
        """
        attributes = vars(self).copy()
        if "_base" not in attributes:
            check_is_fitted(self)
        deferred = None if BIASES in attributes else Deferred.of(attributes)
        if deferred:
            if calibrated:
                self._ended(attributes)
            attributes[BIASES] = deferred.latest_biases
        box = attributes["_held"]
        fitted = box[0]
        if fitted is None or not fitted.is_current(attributes):
            fitted = box[0] = Fitted(attributes, self._WEIGHTS, self._read_weights)
        return fitted

    def _as_trained(self, attributes: Attributes) -> Fitted:
        """The same, whether or not anything has run a deferred ending."""
        deferred = Deferred.of(attributes)
        if not deferred:
            return self._fitted()
        attributes = {BIASES: deferred.trained_biases} | attributes
        return Fitted(attributes, self._WEIGHTS, self._read_weights)

    def _ended(self, attributes: Attributes | None = None, warns: bool = True) -> Deferred:
        """The deferred ending, which it runs if nothing has."""
        attributes = attributes or vars(self).copy()
        deferred = Deferred(attributes["_deferred"])
        if deferred.has_run:
            return deferred
        fitted = self._as_trained(attributes)
        with Workers(self.n_jobs) as workers:
            outcome = deferred.ending.run(fitted.model, workers)
        deferred.record(outcome, self._write_weights(outcome.model, fitted.columns)[BIASES])
        if deferred.trouble and warns:
            deferred.trouble.warn()
        return deferred

    def _require_faithful(self, method: str) -> None:
        """A fit for another end may be no model of X, and cannot be mended once X is gone."""
        deferred = Deferred.of(vars(self))
        if not deferred or not deferred.refuses or BIASES in vars(self):
            return
        if trouble := self._ended(warns=False).trouble:
            raise ValueError(
                f"{method} needs a model of X, and this fit for objective={self.objective_!r} is "
                f"not one. {trouble.problem} {trouble.remedy}"
            )

    def _model_alone(self) -> Model:
        """The model without its modes, for weights that came without any rows."""
        return self._read_weights(dict(vars(self)), Columns(self._coding)).model

    def _read(self, X: Any, for_features: bool = False) -> tuple[Fitted, Rows]:
        fitted = self._fitted(calibrated=not for_features)
        rows = Rows(parse_again(self, X, fitted.columns), fitted.columns, self.n_jobs)
        uses_means = fitted.encoder.rectifier or self._reads_missing_as_means()
        if for_features and rows.has_missing and not uses_means:  # their sum reads the biases
            fitted = self._fitted()
        return fitted, rows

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
        plain = self._fitted(calibrated=False).encoder.plain
        names = OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        prefix = type(self).__name__.lower()
        of_hidden = [f"{prefix}{unit}" for unit in range(self._n_hidden)]
        of_columns = [f"{prefix}_{name}" for name in plain.names(names)] if plain else []
        return np.array(of_hidden + of_columns, object)
