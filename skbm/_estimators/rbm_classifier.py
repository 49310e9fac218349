"""``RBMClassifier``: one restricted machine over the inputs and the label."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from skbm._algorithms.labelled import Labelled
from skbm._coding.columns import Columns
from skbm._coding.parsing import Parsed
from skbm._coding.plain.on_units import bases, covariates
from skbm._coding.style import GRADED_STEPS, Style
from skbm._coding.survey import Survey
from skbm._estimators import labels, rbm_weights
from skbm._estimators.base import Estimator
from skbm._estimators.bayes import BayesRule
from skbm._estimators.deferred import FromEnding
from skbm._estimators.docs import with_shared_docs
from skbm._estimators.encoder import with_means_for_missing
from skbm._estimators.fitted import check_n_samples, next_rng
from skbm._estimators.fitting import fit_estimator
from skbm._estimators.given import DrawnCases, Given
from skbm._estimators.rows import Costs, RowFunction, Rows
from skbm._training.dataset import Dataset
from skbm._training.job import Job
from skbm._training.layered_start import layered_trainer
from skbm._training.logistic import Coefficients
from skbm._training.planner import Chosen
from skbm._training.request import Request
from skbm._training.supervised import head_start, label_scores
from skbm._utils.checks import Seed, check_count
from skbm._utils.matrices import Matrix
from skbm._utils.threads import Workers, one_blas_thread
from skbm._utils.validation import check_sample_weight


def _models_inputs(estimator: "RBMClassifier") -> bool:
    if estimator.objective == "discriminative":
        raise AttributeError("objective='discriminative' learns no model of X; use 'hybrid'.")
    return True


@with_shared_docs
class RBMClassifier(BayesRule, Estimator):
    """Boltzmann machine that adds hidden units to a logistic regression.

    The label is a softmax group, with edges to the hidden units and direct ones to the inputs.
    ``p(y | x)`` is exact, and proportional to
    ``exp(d[y] + D[y] @ x + sum(softplus(b + U[:, y] + W @ x)))``.

    A fit starts from the regression alone. Held-out rows choose its penalty, and how far the hidden
    units then train, which may be not at all. The final model has seen every row.

    Parameters
    ----------
    n_components : int, default=256
        Hidden units.
    objective : {"hybrid", "discriminative", "generative"}, default="hybrid"
        "discriminative" maximises log p(y | x), by its exact gradient, and "generative"
        log p(x, y). "hybrid" maximises the first plus ``generative_weight`` times the second.
        Under the first two a number is a few graded steps, and a missing cell counts as its
        column's mean; but a hybrid machine of whole rows without numbers sums over it, as a
        generative one always does. A generative one learns its direct edges with the rest.
    generative_weight : float or "auto", default="auto"
        "auto" is 2 over the number of labelled rows.
    dropout : float, default=0.0
        The share of the inputs that each update hides from the discriminative term.
    class_weight : dict or "balanced", optional
        Multiplies each class's odds, as repeating its rows would in a model that did not overfit.
    unlabeled : label, optional
        Marks the rows whose class is unknown, such as -1. The hidden units learn from them
        without labels, and are used if the held-out rows gain by it. If ``n_iter`` is a number,
        these rows train the generative term instead.
    early_stopping : bool or "auto", default="auto"
        Whether held-out rows choose ``alpha`` and ``n_iter``, unless those are numbers. That needs
        20 labelled rows, or ``X_val``. With True, a number for ``n_iter`` is the most that they may
        choose. A generative machine, or one that trains on, holds rows out only for True, and
        then stops as :class:`RBM` does.
    validation_fraction : float, default=0.2
        The share of the rows in each held-out fold. A small table gets up to 5 folds.
    {sparsity}
    {training_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (n_classes, n_visible)
        The direct edges D. The blanks, times and rare labels of a frame shift the odds further.
    label_components_ : ndarray of shape (n_components, n_classes)
        The weights U between hidden and label units.
    intercept_label_ : ndarray of shape (n_classes,)
        The biases d.
    {training_attributes}
    {restricted_attributes}

    Notes
    -----
    The ``alpha`` that held-out rows choose is the regression's. The other weights then get next to
    none, since they stop early instead. A number for ``alpha`` applies to both.

    The objective "generative" gives by far the best samples and ``score_samples``.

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
    intercept_visible_ = FromEnding()
    fidelity_ = FromEnding()
    # The columns with an indicator of blanks, the covariates' edges, and whether a missing
    # value counts as its mean.
    _covariates: dict[str, Any]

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
        early_stopping: bool | str = "auto",
        validation_fraction: float = 0.2,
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
        fit_estimator(self, X, y, sample_weight, params)
        return self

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
        fit_estimator(self, X, y, sample_weight, params, streaming=True, classes=classes)
        return self

    def _class_indices(self, y: Any, n_rows: int, classes: Any, resume: bool) -> np.ndarray:
        """Each row's class index, or -1 if it has no label. A first fit sets ``classes_``."""
        labelled, known = labels.read_labels(y, n_rows, self.unlabeled)
        listed = known if classes is None else classes
        if not resume:
            self.classes_ = labels.read_classes(listed, self.unlabeled)
        elif classes is not None:
            again = labels.read_classes(classes, self.unlabeled)
            if not np.array_equal(again, self.classes_):
                raise ValueError(
                    f"classes={classes!r} is not the same as on the first call: {self.classes_!r}."
                )
        indices = np.full(n_rows, -1, np.int32)
        indices[labelled] = labels.class_indices(known, self.classes_)
        return indices

    def _with_class_weights(self, dataset: Dataset, indices: np.ndarray) -> Dataset:
        """The dataset with its labels and class weights, less the rows whose weight becomes 0."""
        has_label = indices >= 0
        factors = labels.class_factors(
            self.class_weight, self.classes_, indices[has_label], dataset.weights[has_label]
        )
        if self.class_weight is not None and self.objective != "generative":
            # A machine that can learn its rows by heart ignores their weights, so shift its odds.
            least = factors[factors > 0].min(initial=1)
            dataset = replace(dataset, class_shifts=np.log(factors.clip(least)))
            factors = factors > 0
        uses_unlabelled = self.objective != "discriminative"
        weights = dataset.weights * np.where(has_label, factors[indices], uses_unlabelled)
        if not weights.any():
            raise ValueError(
                "No row is left to learn from: check class_weight, sample_weight and unlabeled."
            )
        dataset = replace(dataset, weights=weights, labels=indices, n_classes=len(self.classes_))
        return dataset.subset(np.flatnonzero(weights))

    def _with_labels(
        self, dataset: Dataset, parsed: Parsed, y: Any, classes: Any, resume: bool
    ) -> Dataset:
        n_rows = dataset.X.shape[0]
        indices = self._class_indices(y, n_rows, classes, resume)
        dataset = self._with_class_weights(dataset, indices[dataset.rows])
        is_generative = self.objective == "generative"
        if not resume:
            incomplete = np.zeros(0, int)
            if dataset.has_missing and not is_generative:
                incomplete = Survey(dataset.X, dataset.rows, dataset.weights).incomplete_columns()
            self._covariates = {
                "incomplete": incomplete,
                "edges": np.zeros((0, len(self.classes_))),
                "mean_for_missing": False,
            }
        if is_generative:
            return replace(dataset, covariates=sparse.csr_array((n_rows, 0), dtype=np.float32))
        columns: Any = dataset.coder
        found = covariates(parsed, columns, self._covariates["incomplete"])
        return replace(dataset, covariates=found)

    def _prepare(self, job: Job, columns: Columns) -> Job:
        objective = job.request.objective
        if objective == "generative":
            return job
        # Summing over missing cells needs a good model of X, and ignores which are missing.
        if columns.has_steps or job.dataset.has_missing or objective == "discriminative":
            self._covariates = self._covariates | {"mean_for_missing": True}
        return self._resumed(job) if job.earlier else self._started(job, columns)

    def _started(self, job: Job, columns: Columns) -> Job:
        dataset = job.dataset
        survey = Survey(dataset.X, dataset.rows, dataset.weights)
        plain_features = bases(survey, columns, dataset.covariates.shape[1])
        with one_blas_thread():
            start = head_start(job, plain_features)
        self._covariates = self._covariates | {"edges": start.dataset.regression.of_covariates}
        chosen = Chosen(n_iter=start.n_iter, regression_alpha=start.alpha, curve=start.curve)
        return job.asking(early_stopping=False)._replace(dataset=start.dataset, chosen=chosen)

    def _resumed(self, job: Job) -> Job:
        """The job of a fit that trains on. It may have seen any row, so none is held out."""
        no_hidden = np.zeros((0, len(self.classes_)))
        of_covariates = self._covariates["edges"]
        regression = Coefficients(self.coef_.T, of_covariates, no_hidden, self.intercept_label_)
        if job.request.n_iter is None and job.request.early_stopping is None:
            job = job.asking(n_iter=max(self.n_iter_, 1))
        return job._replace(
            dataset=replace(job.dataset, regression=regression),
            validation=job.validation and replace(job.validation, regression=regression),
        )

    def _reads_missing_as_means(self) -> bool:
        return self._covariates["mean_for_missing"]

    def _map(
        self,
        model: Labelled,
        rows: Rows,
        whole: RowFunction,
        incomplete: RowFunction,
        width: int,
        dtype: Any,
    ) -> np.ndarray:
        if not self._reads_missing_as_means():
            costs = Costs(model.row_cost, model.incomplete_cost)
            return rows.map(whole, incomplete, costs, (width,), dtype, graded=True)

        def with_means(values: Matrix) -> np.ndarray:
            return whole(with_means_for_missing(model.joint, values))

        costs = Costs(model.row_cost, model.row_cost)
        return rows.map(whole, with_means, costs, (width,), dtype, graded=True)

    @property
    def _style(self) -> Style:  # type: ignore[override]
        return Style() if self.objective == "generative" else GRADED_STEPS

    def _request(self) -> Request:
        n_hidden = check_count(self.n_components, "n_components")
        objectives = ("hybrid", "discriminative", "generative")
        return Request.of("layers", n_hidden, self.get_params(), *objectives)

    def _held_out_scores(
        self, joint: Any, datasets: list[Dataset], n_steps: int, seed: int, workers: Workers
    ) -> list[float]:
        if self.objective == "generative":
            return super()._held_out_scores(joint, datasets, n_steps, seed, workers)
        return [float(np.average(label_scores(joint, t), weights=t.weights)) for t in datasets]

    def _class_log_weights(self, X: ArrayLike) -> np.ndarray:
        fitted, rows = self._read(X, for_features=True)
        model = Labelled(fitted.model)
        functions = model.class_log_weights, model.class_log_weights_of_incomplete
        found = self._map(model, rows, *functions, model.n_classes, np.float64)
        edges = self._covariates["edges"]
        if len(edges):
            found += covariates(rows.parsed, fitted.columns, self._covariates["incomplete"]) @ edges
        return found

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
        functions = model.hidden_means, model.hidden_means_of_incomplete
        dtype = np.float32 if rows.X.dtype == np.float32 else np.float64
        return self._map(model, rows, *functions, self._n_hidden, dtype)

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
        self._require_faithful("score_samples")
        fitted, rows = self._read(X)
        rows = rows._replace(parsed=rows.parsed.without_parts(fitted.columns))
        model = Labelled(fitted.model)
        functions = model.class_log_weights, model.class_log_weights_of_incomplete
        costs = Costs(model.row_cost, model.incomplete_cost)
        joint = rows.map(*functions, costs, (model.n_classes,))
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
        self._require_faithful("sample")
        fitted = self._fitted()
        n_samples = check_n_samples(n_samples, len(self._base))
        model = fitted.model
        label = Labelled(model).label
        rng = next_rng(self._seeds, random_state)
        known = Given(self, given, fitted.columns, model)
        with Workers(self.n_jobs) as workers:
            draw = partial(known.draw, pools=fitted.pools, rng=rng, workers=workers)
            if y is None:
                drawn = draw(n_samples)
            else:
                indices = labels.classes_to_sample(y, n_samples, self.classes_)
                one_hot = np.eye(len(self.classes_))
                by_class = [draw(count, label=one_hot[k]) for k, count in labels.tally(indices)]
                joined = (labels.in_order(indices, parts) for parts in zip(*by_class, strict=True))
                drawn = DrawnCases(*joined)
        return known.write(drawn, rng), self.classes_[drawn.units[:, label].argmax(axis=1)]
