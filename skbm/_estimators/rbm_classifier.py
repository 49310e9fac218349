"""``RBMClassifier``: one restricted machine over the inputs and the label."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax, logsumexp
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from skbm._algorithms import gaps
from skbm._algorithms.labelled import Labelled
from skbm._columns.numbers.style import GRADED_STEPS, Style
from skbm._columns.validation import check_sample_weight
from skbm._estimators import labels, rbm_weights
from skbm._estimators.base import Estimator, Finished
from skbm._estimators.bayes import BayesRule
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.encoder import with_mean_gaps
from skbm._estimators.fitted import check_n_samples, next_rng
from skbm._estimators.given import Given
from skbm._estimators.rows import RowFunction, Rows
from skbm._training.layered import layered_trainer
from skbm._training.request import Request
from skbm._training.table import Table
from skbm._utils.checks import Seed, as_dense, check_count
from skbm._utils.threads import Workers


def _models_inputs(estimator: "RBMClassifier") -> bool:
    if estimator.objective == "discriminative":
        raise AttributeError("objective='discriminative' learns no model of X; use 'hybrid'.")
    return True


def _map(
    model: Labelled, rows: Rows, whole: RowFunction, gapped: RowFunction, width: int, dtype: Any
) -> np.ndarray:
    """Graded steps make too weak a model of X to sum over gaps, and are trained on means."""
    if not rows.columns.has_steps:
        return rows.map(whole, gapped, model.costs, (width,), dtype, graded=True)
    costs = model.costs[0], model.costs[0]
    return rows.map(
        whole, lambda v: whole(with_mean_gaps(model.joint, v)), costs, (width,), dtype, graded=True
    )


@with_shared_docs
class RBMClassifier(BayesRule, Estimator):
    """Restricted Boltzmann machine with a softmax group for the label.

    ``p(y | x)`` is exact, and proportional to
    ``exp(d[y] + sum(softplus(b + U[:, y] + W @ x)))``.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    objective : {"hybrid", "discriminative", "generative"}, default="hybrid"
        "discriminative" maximises log p(y | x), by its exact gradient, and "generative"
        log p(x, y). "hybrid" maximises the first plus ``generative_weight`` times the second.
        Under the first two a number is a few graded steps, and a missing cell of such a table
        counts as its column's mean. Otherwise it is summed over, which needs the second term.
    generative_weight : float or "auto", default="auto"
        "auto" is 3 over the square root of the number of labelled rows; and for a table whose rows
        all have labels, a sixtieth of that.
    dropout : float, default=0.0
        The share of the inputs that each update hides from the discriminative term.
    class_weight : dict or "balanced", optional
        Multiplies each class's odds, as repeating its rows would in a model that did not overfit.
        The automatic ``alpha`` grows with the ratio of the weights.
    unlabeled : label, optional
        Marks the rows whose class is unknown, such as -1. They train the generative term.
    {sparsity}
    {training_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    label_components_ : ndarray of shape (n_components, n_classes)
        The weights U between hidden and label units.
    intercept_label_ : ndarray of shape (n_classes,)
        The biases d.
    {training_attributes}
    {restricted_attributes}

    Notes
    -----
    Early stopping watches the held-out log p(y | x), or log p(x, y) if the objective is
    "generative". That objective also gives by far the best samples and ``score_samples``.

    References
    ----------
    Larochelle and Bengio (2008), Classification using discriminative restricted Boltzmann
    machines.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from skbm import RBMClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> model = RBMClassifier(64, random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.95
    True
    """

    _WEIGHTS = (
        *rbm_weights.NAMES,
        *rbm_weights.COUPLING_NAMES,
        *rbm_weights.LABEL_NAMES,
        "classes_",
    )
    _read_weights = staticmethod(rbm_weights.read)
    _write_weights = staticmethod(rbm_weights.write)
    _trainer = staticmethod(layered_trainer)
    intercept_visible_, fidelity_ = Finished(), Finished()

    def __init__(
        self,
        n_components: int = 256,
        *,
        objective: str = "hybrid",
        generative_weight: float | str = "auto",
        dropout: float = 0.0,
        class_weight: dict[Any, float] | str | None = None,
        unlabeled: Any = None,
        visible: str | Sequence[str] | Mapping[Any, str] = "auto",
        sparsity: float | None = None,
        learning_rate: float | str = "auto",
        learning_rate_schedule: str = "linear",
        batch_size: int | str = "auto",
        n_iter: int | str = "auto",
        n_sweeps: int | str = "auto",
        n_chains: int | str = "auto",
        optimizer: str = "auto",
        alpha: float | str = "auto",
        l1_ratio: float = 0.0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        binarize: str | float | tuple[float, float] | None = "auto",
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.objective = objective
        self.generative_weight = generative_weight
        self.dropout = dropout
        self.class_weight = class_weight
        self.unlabeled = unlabeled
        self.visible = visible
        self.sparsity = sparsity
        self.learning_rate = learning_rate
        self.learning_rate_schedule = learning_rate_schedule
        self.batch_size = batch_size
        self.n_iter = n_iter
        self.n_sweeps = n_sweeps
        self.n_chains = n_chains
        self.optimizer = optimizer
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.binarize = binarize
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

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
        """Learn from rows and their labels.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            NaN, null and masked cells are missing values, which training infers.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many repeats of its row.
        X_val, y_val, sample_weight_val : optional
            Held-out rows for ``early_stopping``, in place of ``validation_fraction``.
        **params
            With metadata routing, these and the above go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        params |= {"X_val": X_val, "y_val": y_val, "sample_weight_val": sample_weight_val}
        return self._fit(X, y, sample_weight, params, streaming=False)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Make one pass over a chunk of any size.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        classes : array-like, optional
            Every class that will ever appear. The first call needs it.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows of this chunk against each other.
        **params
            With metadata routing, these go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        if classes is None and not self.__sklearn_is_fitted__():
            raise ValueError("classes must be passed on the first call to partial_fit.")
        if isinstance(self.class_weight, str):
            raise ValueError(
                "class_weight='balanced' needs all the rows at once. For partial_fit, pass a dict, "
                "such as sklearn.utils.compute_class_weight gives."
            )
        return self._fit(X, y, sample_weight, params, streaming=True, classes=classes)

    def _label_table(self, table: Table, y: Any, classes: Any, resume: bool) -> Table:
        labelled, known = labels.read_labels(y, table.X.shape[0], self.unlabeled)
        if not resume:
            self.classes_ = labels.read_classes(
                known if classes is None else classes, self.unlabeled
            )
        elif classes is not None and not np.array_equal(
            labels.read_classes(classes, self.unlabeled), self.classes_
        ):
            raise ValueError(
                f"classes={classes!r} is not the same as on the first call: {self.classes_!r}."
            )
        indices = np.full(len(labelled), -1, np.int32)
        indices[labelled] = labels.class_indices(known, self.classes_)
        indices = indices[table.rows]
        has = indices >= 0
        factors = labels.class_factors(
            self.class_weight, self.classes_, indices[has], table.weights[has]
        )
        if self.class_weight is not None and self.objective != "generative":
            # A machine that can learn its rows by heart ignores their weights, so shift its odds.
            least = factors[factors > 0].min(initial=1)
            table, factors = replace(table, class_shifts=np.log(factors.clip(least))), factors > 0
        weights = table.weights * np.where(
            has, factors[indices], self.objective != "discriminative"
        )
        if not weights.any():
            raise ValueError(
                "No row is left to learn from: check class_weight, sample_weight and unlabeled."
            )
        table = replace(table, weights=weights, labels=indices, n_classes=len(self.classes_))
        return table.subset(np.flatnonzero(weights))

    @property
    def _style(self) -> Style:  # type: ignore[override]
        return Style() if self.objective == "generative" else GRADED_STEPS

    def _request(self) -> Request:
        n_hidden, objectives = (
            check_count(self.n_components, "n_components"),
            ("hybrid", "discriminative", "generative"),
        )
        return Request.of("layers", n_hidden, self.get_params(), *objectives)

    def _held_out_scores(
        self, joint: Any, tables: list[Table], n_steps: int, seed: int, workers: Workers
    ) -> list[float]:
        if self.objective == "generative":
            return super()._held_out_scores(joint, tables, n_steps, seed, workers)
        model = Labelled(joint)

        def score(table: Table) -> float:
            def log_chances(part: slice, rng: np.random.Generator) -> np.ndarray:
                assert table.labels is not None
                values, indices = as_dense(table.read(part, graded=True)), table.labels[part]
                values = with_mean_gaps(joint, values) if table.coder.has_steps else values
                if table.has_gaps and not table.coder.has_steps:
                    joints = gaps.rough_log_weights(joint, model.with_each_class(values), rng)
                else:
                    joints = model.class_log_weights(values)
                found = log_softmax(joints.reshape(len(values), -1), axis=1)
                found = found[np.arange(len(values)), indices]
                return np.where(indices < 0, 0, found)

            cost = model.n_classes * gaps.rough_cost(joint) if table.has_gaps else model.costs[0]
            return table.average(log_chances, cost, np.random.default_rng(0), workers)

        return [score(table) for table in tables]

    def _class_log_weights(self, X: ArrayLike) -> np.ndarray:
        fitted, rows = self._read(X, for_features=True)
        model = Labelled(fitted.model)
        functions = model.class_log_weights, model.class_log_weights_with_gaps
        return _map(model, rows, *functions, model.n_classes, np.float64)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy on the rows that have a label.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        labelled, known = labels.read_labels(y, len(predicted), self.unlabeled)
        weights = check_sample_weight(sample_weight, len(predicted))[labelled]
        if not weights.any():
            raise ValueError("y has no labelled row to score.")
        return float(accuracy_score(known, predicted[labelled], sample_weight=weights))

    def transform(self, X: ArrayLike) -> np.ndarray:
        """The probability that each hidden unit is on, with the label summed over.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Float32 for float32 input, else float64.
        """
        fitted, rows = self._read(X, for_features=True)
        model = Labelled(fitted.model)
        functions = model.hidden_means, model.hidden_means_with_gaps
        dtype = np.float32 if rows.X.dtype == np.float32 else np.float64
        return _map(model, rows, *functions, self._n_hidden, dtype)

    @available_if(_models_inputs)
    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """log p(x) of each row in nats, with the label summed over.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        fitted, rows = self._read(X)
        model = Labelled(fitted.model)
        functions = model.class_log_weights, model.class_log_weights_with_gaps
        joint = rows.map(*functions, model.costs, (model.n_classes,))
        log_weights = logsumexp(joint, axis=1) + rows.log_jacobians(fitted.model)
        return log_weights - fitted.log_partition(self.n_jobs, self.verbose).value

    @available_if(_models_inputs)
    def sample(
        self,
        n_samples: int = 1,
        y: Any = None,
        *,
        given: Any = None,
        random_state: Seed = None,
    ) -> tuple[Any, np.ndarray]:
        """Draw rows and their labels from the model.

        Parameters
        ----------
        n_samples : int, default=1
        y : label or array-like of labels, optional
            The class to draw from, or the class of each sample.
        given : dict or pandas row, optional
            As in :meth:`RBM.sample`.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, which ``fit`` resets.

        Returns
        -------
        X : ndarray or data frame of shape (n_samples, n_features)
        y : ndarray of shape (n_samples,)
        """
        fitted = self._fitted()
        n_samples, model = check_n_samples(n_samples, len(self._base)), fitted.model
        label, rng = Labelled(model).label, next_rng(self._seeds, random_state)
        known = Given(self, given, fitted.columns, model)
        with Workers(self.n_jobs) as workers:

            def draw_class(index: int, count: int) -> np.ndarray:
                return known.draw(count, rng, workers, np.arange(len(self.classes_)) == index)

            if y is None:
                drawn = known.draw(n_samples, rng, workers)
            else:
                indices = labels.classes_to_sample(y, n_samples, self.classes_)
                drawn = labels.draw_by_class(indices, draw_class)
        return known.write(drawn, rng), self.classes_[drawn[:, 1:][:, label].argmax(axis=1)]
