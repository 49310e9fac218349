"""``BoltzmannOutlierDetector``: rows that a model of the others finds unlikely."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._algorithms.ais import run_ais
from skbm._coding import decoding
from skbm._coding.parsing import parse_again
from skbm._estimators import questions
from skbm._estimators.boltzmann_machine import BoltzmannMachine
from skbm._estimators.callbacks import hook_arguments
from skbm._estimators.density import DensityEstimator, machine_for
from skbm._estimators.fitted import Fitted
from skbm._estimators.rows import Rows, are_incomplete
from skbm._estimators.stored import StoredEstimator
from skbm._frames.cells import as_table
from skbm._training.recipes import brief_fit
from skbm._utils.advice import inside_wrapper
from skbm._utils.checks import Seed, check_number
from skbm._utils.matrices import as_dense
from skbm._utils.threads import SERIAL, Workers, per_task, slices
from skbm._utils.validation import all_or_nothing

_CHAINS = 16  # that complete a row
_STEPS = 24


def _row_scores(fitted: Fitted, numbers: np.ndarray) -> np.ndarray:
    """A row with missing cells gets the mean score of its completions."""
    model = fitted.model
    columns = fitted.columns
    units = as_dense(columns.encode(numbers, np.float64, graded=False))
    out = columns.log_jacobians(numbers, smooth=True).sum(axis=1)
    incomplete = are_incomplete(units)
    if not incomplete.all():
        out[~incomplete] += model.log_weights(units[~incomplete])
    if incomplete.any():
        n_chains = max(_CHAINS, model.n_lanes)
        rng = np.random.default_rng(0)
        annealed = run_ais(model, units[incomplete], n_chains, _STEPS, rng, SERIAL, same_noise=True)
        ends = annealed.chains.states()[:, : units.shape[1]].astype(np.float64)
        missing = np.isnan(numbers[incomplete]).repeat(n_chains, axis=0)
        guesses = np.where(missing, decoding.values(columns, ends), np.nan)
        terms = columns.log_jacobians(guesses, smooth=True)
        scores = (model.log_weights(ends) + terms.sum(axis=1)).reshape(-1, n_chains)
        out[incomplete] += (annealed.shares * scores).sum(axis=1)
    return out


class BoltzmannOutlierDetector(CallbackSupportMixin, OutlierMixin, StoredEstimator):
    """Finds unusual rows in an array or a raw data frame, and the cells that make them so.

    A row's score is its log-likelihood under a Boltzmann machine, up to a constant. Each numeric
    column's own distribution is smoothed first, so that a number scores by how far it lies from the
    others. A row with missing cells gets the mean score of its likely completions, and so looks no
    more normal for what it lacks.

    Parameters
    ----------
    estimator : RBM, BoltzmannMachine or DeepBoltzmannMachine, optional
        Cloned, and fitted for the likelihood. The default is a short fit of
        ``BoltzmannMachine(64)``.
    contamination : float, default=0.05
        The share of the training rows that ``predict`` calls outliers, in (0, 0.5].
    n_jobs : int, optional
        Threads, or -1 for one per core. It never changes a result.
    random_state : int, RandomState or Generator, optional
        If it is None, a seed that ``estimator`` has is used.

    Attributes
    ----------
    estimator_ : estimator
        The fitted machine.
    offset_ : float
        ``decision_function`` is ``score_samples`` less this.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if X had column names.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skbm import BoltzmannOutlierDetector
    >>> detector = BoltzmannOutlierDetector(random_state=0).fit(load_iris().data)
    >>> detector.predict([[5.0, 3.4, 1.5, 0.2], [5.0, 3.4, 1.5, 2.2]])
    array([ 1, -1])
    """

    __metadata_request__fit: ClassVar = {"X_val": True}  # see VALIDATION_REQUESTS

    def __init__(
        self,
        estimator: DensityEstimator | None = None,
        *,
        contamination: float = 0.05,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.contamination = contamination
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: object = None, *, X_val: Any = None, **params: Any) -> Self:
        """Learn what the rows are usually like. A few outliers among them do little harm.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        X_val : optional
            Held-out rows for the machine's ``early_stopping``.
        **params
            With metadata routing, these and ``X_val`` go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        share = check_number(self.contamination, "contamination", 0, 0.5, "right")
        with all_or_nothing(self), inside_wrapper():
            self._fit(as_table(X), share, X_val, params)
        return self

    @with_callbacks
    def _fit(self, X: Any, share: float, X_val: Any, params: dict[str, Any]) -> None:
        told = hook_arguments(self, "fit", X, None, params | {"X_val": X_val})
        machine = machine_for(self, BoltzmannMachine(**brief_fit(X.shape[0])), passthrough=False)
        context = self._init_callback_context(max_subtasks=1)
        context.call_on_fit_task_begin(**told.begin)
        with context.subcontext(task_name="model").propagate_callback_context(machine):
            self.estimator_: Any = machine.fit(X, X_val=X_val)
        validate_data(self, X, skip_check_array=True)
        self.offset_ = float(np.quantile(self.score_samples(X), share))
        context.call_on_fit_task_end(**told.end, reconstruction_attributes={})

    def _read(self, X: Any) -> tuple[Fitted, Rows]:
        check_is_fitted(self)
        fitted = self.estimator_._fitted()
        return fitted, Rows(parse_again(self, X, fitted.columns), fitted.columns, self.n_jobs)

    @inside_wrapper()
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """How normal each row is, in nats. The lower, the more unusual.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fitted, rows = self._read(X)
        cost = (
            fitted.costs.complete
            + rows.has_missing * 2 * _CHAINS * _STEPS * fitted.model.sweep_cost
        )
        parts = slices(rows.X.shape[0], per_task(cost, 256))
        with Workers(self.n_jobs) as workers:
            found = workers.map(lambda part: _row_scores(fitted, as_dense(rows.X[part])), parts)
        return np.concatenate(found) + rows.unseen_scores(fitted.model).sum(axis=1)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """``score_samples`` less ``offset_``, which is negative for outliers.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """1 for a normal row, and -1 for an outlier.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    @inside_wrapper()
    def score_cells(self, X: ArrayLike) -> Any:
        """How normal each cell is, given the rest of its row. The lowest make the row unusual.

        Numbers are in standard deviations of their columns, so the columns can be compared.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            NaN for a missing cell.
        """
        fitted, rows = self._read(X)
        return questions.like_table(questions.cell_scores(fitted.model, rows, smooth=True), rows)
