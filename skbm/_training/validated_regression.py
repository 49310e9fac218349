"""A logistic regression whose penalty held-out rows choose, along a path of warm starts.

It maximises mean log p(y | x) - alpha |w|^2 / 2. The search starts at the firmest alpha, and
weakens it fourfold for as long as the held-out log-likelihood rises.
"""

import numpy as np
from scipy import sparse

from skbm._models.layered.model import LayeredModel
from skbm._training.dataset import Dataset
from skbm._training.held_out import Fold, Scores, climb
from skbm._training.logistic import Coefficients, Design, Regression, rows_in_hand
from skbm._utils.repeats import count_rows

_PRECISIONS = 64 / 4.0 ** np.arange(8)  # of the prior on the plain features: scikit-learn's 1 / C


class ValidatedRegression:
    """One regression for each fold. Without folds, the prior has a precision of 1.

    ``means`` stand in for missing units, and a ``machine`` adds its hidden means to the inputs.
    """

    def __init__(
        self,
        dataset: Dataset,
        folds: list[Fold],
        means: np.ndarray,
        basis: sparse.csr_array,
        machine: LayeredModel | None,
        alpha: float | None,
    ) -> None:
        self.dataset = dataset
        self.folds = folds
        self.means = means
        self.basis = basis
        self.machine = machine
        self.alpha = 1 / float(count_rows(dataset.weights)) if alpha is None else alpha
        if not folds:
            return
        self._training = [Regression(self._design(fold.training), basis) for fold in folds]
        self._held_out = [self._design(fold.held_out) for fold in folds]
        self._coefficients: dict[float, list[Coefficients]] = {}
        self._mean_solutions: dict[float, np.ndarray] = {}
        alphas = (_PRECISIONS / len(dataset)).tolist() if alpha is None else [alpha]
        self.alpha, self.scores = climb(alphas, self._try)

    def _design(self, dataset: Dataset) -> Design:
        return Design(dataset, self.means, self.machine)

    def _fit(self, regression: Regression, alpha: float) -> Coefficients:
        """The same prior weighs more against the mean of fewer rows."""
        return regression.fit(alpha * len(self.dataset) / len(regression.shares))

    def _try(self, alpha: float) -> Scores:
        found = [self._fit(regression, alpha) for regression in self._training]
        self._coefficients[alpha] = found
        self._mean_solutions[alpha] = np.mean([own.solution for own in self._training], axis=0)
        return Scores.of(map(Design.scores, self._held_out, found), self.folds)

    @property
    def of_folds(self) -> list[Coefficients]:
        return self._coefficients[self.alpha]

    @property
    def most_rows(self) -> int:
        return rows_in_hand(self.dataset, self.means, self.machine)

    def fit(self, most_rows: int) -> Coefficients:
        """The final regression, fitted to the held-out rows too."""
        some = self.dataset.sample(min(most_rows, self.most_rows), np.random.default_rng(0))
        regression = Regression(self._design(some), self.basis)
        if self.folds:
            regression.solution = self._mean_solutions[self.alpha]
        return self._fit(regression, self.alpha)
