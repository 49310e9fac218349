"""The methods of a model of p(x): features, scores, samples and imputations."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import clone

from skbm._algorithms import missing_values
from skbm._algorithms.partition import SCORE_STDERR
from skbm._coding.output import with_imputed
from skbm._estimators import features, questions
from skbm._estimators.base import Estimator
from skbm._estimators.fitted import check_n_samples, next_rng
from skbm._estimators.fitting import fit_estimator
from skbm._estimators.given import Given, find_column
from skbm._estimators.imputation import METHODS, impute
from skbm._estimators.pipelines import machine_in
from skbm._estimators.rows import Costs
from skbm._inference.results import LogPartition
from skbm._utils.checks import Seed, check_option, is_auto
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.threads import Workers
from skbm._utils.validation import check_sample_weight


class DensityEstimator(Estimator):
    def _hidden_order(self, model: Any) -> np.ndarray | slice:
        """The model's hidden units, as the features list them."""
        return slice(None)

    def fit(
        self,
        X: ArrayLike,
        y: object = None,
        sample_weight: ArrayLike | None = None,
        *,
        X_val: Any = None,
        y_val: ArrayLike | None = None,
        sample_weight_val: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Learn the distribution of the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            NaN, null and masked cells are missing values, which training infers.
        y : optional
            Its values are not read. That it is given tells ``objective="auto"`` that the model
            is a step towards predicting it.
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
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Make one pass over a chunk of any size.

        The first chunk fixes the coding of the columns, so it should show their values. A later
        one is refused if over a twentieth of a column's cells fall outside that coding. Unless the
        schedule is "constant", the rate falls with the square root of the updates made.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : optional
            As in ``fit``.
        sample_weight : array-like of shape (n_samples,), optional
            Weighs the rows of this chunk against each other.
        **params
            With metadata routing, these go to the callbacks that ask for them.

        Returns
        -------
        self
        """
        fit_estimator(self, X, y, sample_weight, params, streaming=True)
        return self

    def transform(self, X: ArrayLike) -> Matrix:
        """Each row's features: its hidden units, and then any columns that pass through.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are read as they are, not cut. Probabilities sum over missing cells.

        Returns
        -------
        ndarray or CSR matrix of shape (n_samples, n_features_out)
            Sparse if X is and its columns pass through, unless ``set_output`` asks for a frame.
            Float32 for float32 input, else float64. See ``get_feature_names_out``.
        """
        fitted, rows = self._read(X, for_features=True)
        plain = fitted.encoder.plain
        order = self._hidden_order(fitted.model)
        keeps_sparse = plain and plain.state["keeps_sparse"] and sparse.issparse(rows.X)
        if not keeps_sparse or features.output_library(self) != "default":
            return features.dense_features(fitted, rows, order)
        found = features.sparse_features(fitted, rows, order)
        return sparse.csr_matrix(found) if isinstance(X, sparse.spmatrix) else found

    def inverse_transform(self, X: ArrayLike) -> Any:
        """The expected row, given the hidden units and any columns that passed through.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features_out)
            What ``transform`` returns, or its hidden units alone.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            On the scale of the training data. A categorical column gets its likeliest code.
        """
        fitted = self._fitted()
        return features.expected_rows(fitted, X, self._hidden_order(fitted.model), self.n_jobs)

    def log_partition(self, stderr: float = SCORE_STDERR) -> LogPartition:
        """The log Z behind the scores: exact for small models, else estimated by AIS.

        It is computed on first use, from a seed that ``fit`` drew, and kept until the weights
        change.

        Parameters
        ----------
        stderr : float, default=0.1
            The standard error that AIS aims for. The most accurate estimate is kept.

        Returns
        -------
        LogPartition
        """
        return self._fitted().public_log_partition(self.n_jobs, self.verbose, stderr)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """The log-likelihood of each row, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Grey levels are cut, as in training. A row with missing values gets the likelihood of
            its known cells, by the method that ``complete_proba`` describes.

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        self._require_faithful("score_samples")
        fitted, rows = self._read(X)
        return fitted.log_weights(rows) - fitted.log_partition(self.n_jobs, self.verbose).value

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log-likelihood of the rows, in nats.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional

        Returns
        -------
        float
        """
        scores = self.score_samples(X)
        weights = check_sample_weight(sample_weight, len(scores))
        return float(np.average(scores, weights=weights / weights.max()))

    def pseudo_log_likelihood(self, X: ArrayLike, y: object = None) -> float:
        """The mean over rows of the sum of log p(cell | the row's other cells), in nats.

        It is exact and needs no log Z, so it suits a search:
        ``GridSearchCV(RBM(), grid, scoring=RBM.pseudo_log_likelihood)``, with a Pipeline too. It
        refuses a machine whose hidden units cannot be summed out, Gaussian columns, and NaN.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        y : ignored

        Returns
        -------
        float
        """
        machine, X = machine_in(self, X)
        fitted, rows = machine._read(X)
        rows.refuse_missing("pseudo_log_likelihood")
        costs = Costs(20 * fitted.costs.complete)
        return float(rows.map(fitted.model.pseudo_log_likelihoods, None, costs).mean())

    def score_cells(self, X: ArrayLike) -> Any:
        """The log-likelihood of each cell, given the other known cells of its row.

        The lowest ones are what makes a row unlikely. A number's is a density in its own units, so
        compare it with the rest of its column.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            NaN at the missing values.
        """
        fitted, rows = self._read(X)
        return questions.like_table(questions.cell_scores(fitted.model, rows), rows)

    def conditional(self, column: Any, given: Any = None) -> Any:
        """The probability of each value of one column, given the values of some others.

        It is found as ``complete_proba`` describes.

        Parameters
        ----------
        column : str or int
            Its name, or else its position.
        given : dict or pandas row, optional
            As in ``sample``.

        Returns
        -------
        pandas.Series or dict
            A series if ``fit`` coded the columns of a pandas frame. A numeric column with many
            values is indexed by the lowest and highest value of each of its levels.
        """
        fitted = self._fitted()
        position = find_column(self, column, "column")
        known = Given(self, given, fitted.columns, fitted.model, position)
        return questions.conditional(known, position, column)

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Any = None,
        random_state: Seed = None,
    ) -> Any:
        """Draw rows from the model.

        Annealed chains start from every cluster of the training rows, and are drawn by their
        importance weights. Each row is the end of a chain of its own. The first call measures how
        soon chains forget their start, so later calls are quicker.

        Parameters
        ----------
        n_samples : int, default=1
        given : dict or pandas row, optional
            What every row must have, by the name or else the position of each column: a value, a
            list of values, or a ``slice``, which includes both of its ends.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own, which ``fit`` resets.

        Returns
        -------
        ndarray or data frame of shape (n_samples, n_features)
            In the values and dtype that ``fit`` saw.
        """
        self._require_faithful("sample")
        fitted = self._fitted()
        model = fitted.model
        n_samples = check_n_samples(n_samples, len(self._base))
        rng = next_rng(self._seeds, random_state)
        known = Given(self, given, fitted.columns, model)
        with Workers(self.n_jobs) as workers:
            return known.write(known.draw(n_samples, fitted.pools, rng, workers), rng)

    def complete(
        self, X: ArrayLike, *, method: str = "marginal", random_state: Seed = None
    ) -> Matrix:
        """Impute the missing values, and leave every other cell as it is.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
        method : {"marginal", "map", "sample"}, default="marginal"
            "marginal" gives each missing cell its own likeliest value, or its mean if it is a
            number. "map" gives a row's missing cells their likeliest joint values, and "sample"
            draws them. Both are exact for up to 256 possible completions, and use Markov chains
            from every mode beyond that.
        random_state : int, RandomState or Generator, optional
            By default each call advances a stream of the model's own.

        Returns
        -------
        ndarray, data frame or CSR array of shape (n_samples, n_features)
            A copy of X.
        """
        return self._complete(X, check_option(method, "method", METHODS), random_state)

    def _complete(self, X: Any, method: str, random_state: Seed, pooled: Any = None) -> Matrix:
        """``pooled`` are the columns whose rare labels are, if an owner has coded those."""
        fitted, rows = self._read(X)
        rng = next_rng(self._seeds, 0 if method == "marginal" else random_state)
        imputed = impute(fitted, rows, method, pooled or fitted.columns.pooled, rng)
        return with_imputed(rows.parsed, fitted.columns, imputed)

    def complete_proba(self, X: ArrayLike) -> np.ndarray:
        """The probability that each visible unit is on, given each row's known cells.

        It is exact for up to 256 possible completions of a row, for an RBM of about 16 hidden
        units, and for a graph of bits if 14 of its free units touch every edge among them.
        Otherwise chains estimate it, from the same random numbers for every row, and run until
        its standard error is 0.015.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_visible)
            ``feature_slices_`` gives each column's units. Known cells come back as 0 or 1. A
            Gaussian column holds its mean, in the units of X.
        """
        fitted, rows = self._read(X)
        visible = fitted.model.visible
        of_incomplete = partial(missing_values.visible_means, fitted.model)
        means = rows.map(as_dense, of_incomplete, fitted.costs, (visible.n_units,))
        units = visible.gaussian.units
        means[:, units] = rows.columns.centres + rows.columns.scales * means[:, units]
        return means


def machine_for(owner: Any, usual: DensityEstimator, **fixed: Any) -> Any:
    """A clone of the owner's ``estimator``, for the likelihood, with the owner's own settings."""
    template = usual if owner.estimator is None else owner.estimator
    if not isinstance(template, DensityEstimator):
        raise TypeError(f"estimator must be an RBM or a BoltzmannMachine; got {template!r}.")
    had = template.get_params()
    wanted = fixed | {
        "n_jobs": owner.n_jobs,
        "random_state": owner.random_state,
        "verbose": getattr(owner, "verbose", 0) or None,
        "objective": "likelihood" if is_auto(had.get("objective")) else None,
    }
    chosen = {name: value for name, value in wanted.items() if value is not None and name in had}
    return clone(template).set_params(**chosen)
