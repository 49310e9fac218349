"""``BoltzmannClassifier``: one machine per class, combined by Bayes' rule."""

from itertools import starmap
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp
from sklearn.base import clone
from sklearn.callback import CallbackContext, CallbackSupportMixin, with_callbacks
from sklearn.utils import Tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted

from skbm._coding.binary import check_binarize
from skbm._coding.columns import Columns
from skbm._coding.output import as_given
from skbm._coding.parsing import Parsed, parse_again, parse_first
from skbm._coding.style import BITS_ALONE, COARSE_LEVELS
from skbm._estimators import labels
from skbm._estimators.bayes import BayesRule
from skbm._estimators.callbacks import VALIDATION_REQUESTS, hook_arguments
from skbm._estimators.density import DensityEstimator
from skbm._estimators.fitted import check_n_samples, next_rng
from skbm._estimators.fitting import fit_estimator
from skbm._estimators.rbm import RBM
from skbm._estimators.rows import Rows
from skbm._estimators.stored import StoredEstimator
from skbm._utils.advice import inside_wrapper
from skbm._utils.checks import Seed, check_seed
from skbm._utils.matrices import Matrix
from skbm._utils.threads import Cancellation, count_threads
from skbm._utils.validation import (
    all_or_nothing,
    check_sample_weight,
    naming_validation_rows,
)

_ROWS_FOR_OFFSETS = 10_000


def _fit_member(
    member: DensityEstimator,
    X: Matrix,
    weights: np.ndarray,
    held_out: dict[str, Any],
    shared: Columns,
    task: CallbackContext,
    stop: Cancellation,
) -> DensityEstimator:
    with stop.watching(), inside_wrapper(), task.propagate_callback_context(member):
        fit_estimator(member, X, None, weights, held_out, shared=shared)
        member.log_partition()
    return member


def fit_offsets(
    scores: np.ndarray, indices: np.ndarray, weights: np.ndarray, spreads: np.ndarray
) -> np.ndarray:
    """The likeliest errors of the classes' log Z, given the labels and a normal prior on each."""
    weights = weights / max(1, weights.sum() / 1e9)  # more would overflow the search
    truth = indices[:, None] == np.arange(len(spreads))

    def loss(steps: np.ndarray) -> tuple[float, np.ndarray]:
        log_chances = log_softmax(scores + spreads * steps, axis=1)
        slopes = (weights[:, None] * (np.exp(log_chances) - truth)).sum(axis=0)
        return (steps**2).sum() / 2 - (weights * log_chances[truth]).sum(), steps + spreads * slopes

    return spreads * minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B").x


class BoltzmannClassifier(CallbackSupportMixin, BayesRule, StoredEstimator):
    """One Boltzmann machine for each class, combined by Bayes' rule.

    The machines share one coding of the columns, fitted to all the rows.

    Parameters
    ----------
    estimator : RBM or BoltzmannMachine, optional
        Cloned for each class. The default is ``RBM(20)``, whose log Z is exact.
    class_weight : dict or "balanced", optional
        Multiplies each class's prior.
    n_jobs : int, optional
        Classes to fit at once, on threads or on the active joblib backend. It never changes a
        result.
    random_state : int, RandomState or Generator, optional
        Seeds every machine. If it is None, a seed that ``estimator`` has is used.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : list of estimators
        None for a class whose rows all have zero weight.
    class_log_prior_ : ndarray of shape (n_classes,)
    offsets_ : ndarray of shape (n_classes,)
        Added to each class's log-likelihood in predictions. They are fitted to the training
        labels so that the error of an estimated log Z favours no class, and are 0 where it is
        exact.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        Present if X had column names.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skbm import RBM, BoltzmannClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = BoltzmannClassifier(RBM(8), random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    __metadata_request__fit = VALIDATION_REQUESTS

    def __init__(
        self,
        estimator: DensityEstimator | None = None,
        *,
        class_weight: dict[Any, float] | str | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.n_jobs = n_jobs
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Fit a machine to each class's rows.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many repeats of its row.
        X_val, y_val, sample_weight_val : optional
            Held-out rows for the machines' ``early_stopping``.
        **params
            With metadata routing, these and the above go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        template: Any = RBM(20) if self.estimator is None else self.estimator
        if not isinstance(template, DensityEstimator):
            raise TypeError(f"estimator must be an RBM or a BoltzmannMachine; got {template!r}.")
        params |= {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
        with all_or_nothing(self):
            self._fit(template, X, y, params | {"sample_weight": sample_weight})
        return self

    def _held_out_by_class(self, metadata: dict[str, Any]) -> dict[int, dict[str, Any]]:
        if metadata["X_val"] is None:
            return {}
        with naming_validation_rows():
            X = parse_again(self, metadata["X_val"], Columns(self._coding)).numbers
            _, known = labels.read_labels(metadata["y_val"], X.shape[0])
            indices = labels.class_indices(known, self.classes_)
            weights = check_sample_weight(metadata["sample_weight_val"], len(indices))
        return {
            c: {"X_val": X[indices == c], "sample_weight_val": weights[indices == c]}
            for c in np.unique(indices[weights > 0])
        }

    def _fit_classes(self, y: Any, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns each row's class, and its weight under ``class_weight``."""
        _, known = labels.read_labels(y, len(weights))
        self.classes_ = labels.read_classes(known)
        indices = labels.class_indices(known, self.classes_)
        factors = labels.class_factors(self.class_weight, self.classes_, indices, weights)
        priors = factors * np.bincount(indices, weights, len(factors))
        if not priors.any():
            raise ValueError("class_weight is zero for every class that has rows.")
        with np.errstate(divide="ignore"):
            self.class_log_prior_ = np.log(priors / priors.sum())
        return indices, weights * factors[indices]

    @with_callbacks
    def _fit(self, template: DensityEstimator, X: Any, y: Any, metadata: dict[str, Any]) -> None:
        told = hook_arguments(self, "fit", X, y, metadata)
        # These three refuse a bad parameter before any work is done.
        count_threads(self.n_jobs)
        template._request()
        check_binarize(template.binarize)
        style = BITS_ALONE if template._style == BITS_ALONE else COARSE_LEVELS
        options = template.visible, template.binarize, style, template.missing
        parsed, weights, columns = parse_first(self, X, metadata["sample_weight"], *options)
        indices, class_weighted = self._fit_classes(y, weights)
        self._coding = columns.state
        shared = Columns(self._coding | {"schema": None, "timelines": []})  # of numbers alone

        rng = check_seed(template.random_state if self.random_state is None else self.random_state)
        *seeds, sample_seed = rng.integers(2**31, size=len(self.classes_) + 1).tolist()
        self._seeds = {"sample": sample_seed, "samples_drawn": 0}
        present = np.flatnonzero(np.isfinite(self.class_log_prior_))
        held_out = self._held_out_by_class(metadata) if template.early_stopping else {}
        context = self._init_callback_context(max_subtasks=len(present), sequential_subtasks=False)
        context.call_on_fit_task_begin(**told.begin)
        with Cancellation() as stop:
            members = Parallel(self.n_jobs, prefer="threads")(
                delayed(_fit_member)(
                    clone(template).set_params(random_state=seeds[index]),
                    parsed.numbers[indices == index],
                    weights[indices == index],
                    held_out.get(int(index), {}),
                    shared,
                    context.subcontext(task_name="class", task_id=number),
                    stop,
                )
                for number, index in enumerate(present)
            )
        by_class = dict(zip(present, members, strict=True))
        self.estimators_: list[Any] = [by_class.get(index) for index in range(len(seeds))]

        some = rng.permutation(np.flatnonzero(class_weighted))[:_ROWS_FOR_OFFSETS]
        rows = Rows(Parsed(parsed.numbers[some], parsed.ranges), shared, self.n_jobs)
        self.offsets_ = self._offsets(rows, indices[some], class_weighted[some])
        context.call_on_fit_task_end(**told.end, reconstruction_attributes={})

    def _offsets(self, rows: Rows, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        spreads = np.zeros(len(self.classes_))
        for c, member in enumerate(self.estimators_):
            if member is not None:
                found = member.log_partition()
                spreads[c] = 2 * found.stderr + abs(found.value - found.reverse)
        if not spreads.any():
            return spreads
        return fit_offsets(self._joint(rows, graded=True), indices, weights, spreads)

    @inside_wrapper()
    def _joint(self, rows: Rows, graded: bool) -> np.ndarray:
        """log p(x, y), with a column per class."""
        joint = np.tile(self.class_log_prior_, (rows.X.shape[0], 1))
        for column, member in zip(joint.T, self.estimators_, strict=True):
            if member is not None:
                fitted = member._fitted()
                log_z = fitted.log_partition(member.n_jobs, member.verbose).value
                column += fitted.log_weights(rows, graded) - log_z
        return joint

    def _read(self, X: ArrayLike) -> Rows:
        check_is_fitted(self)
        columns = Columns(self._coding)
        return Rows(parse_again(self, X, columns), columns, self.n_jobs)

    def _class_log_weights(self, X: ArrayLike) -> np.ndarray:
        rows = self._read(X)
        # An unseen category counts as missing, and so must favour no class.
        rows = rows._replace(parsed=rows.parsed.as_missing())
        return self._joint(rows, graded=True) + self.offsets_

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """log p(x) of each row in nats, under the mixture of the classes' machines.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return logsumexp(self._joint(self._read(X), graded=False), axis=1)

    def sample(
        self, n_samples: int = 1, y: Any = None, *, random_state: Seed = None
    ) -> tuple[Any, np.ndarray]:
        """Draw rows and their labels from the model.

        Parameters
        ----------
        n_samples : int, default=1
        y : label or array-like of labels, optional
            The class to draw from, or the class of each sample.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, which ``fit`` resets.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        y : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        n_samples = check_n_samples(n_samples, self.n_features_in_)
        rng = next_rng(self._seeds, random_state)
        if y is None:
            indices = rng.choice(len(self.classes_), n_samples, p=np.exp(self.class_log_prior_))
        else:
            indices = labels.classes_to_sample(y, n_samples, self.classes_)

        @inside_wrapper()
        def draw_class(index: int, count: int) -> np.ndarray:
            if self.estimators_[index] is None:
                raise ValueError(f"y asks for class {self.classes_[index]}, which had no weight.")
            return self.estimators_[index].sample(count, random_state=rng)

        numbers = labels.in_order(indices, list(starmap(draw_class, labels.tally(indices))))
        return as_given(numbers, Columns(self._coding)), self.classes_[indices]
