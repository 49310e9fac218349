"""Forward stepwise regressions of one unit on the others: logistic for bits, and linear for scores.

A unit's neighbours in a pairwise model are the predictors of its regression (Meinshausen and
Buehlmann 2006). What a predictor gains is the fall in the deviance, or twice the log-likelihood.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from skbm._models.gaussian_field import fit_gaussian
from skbm._utils.threads import one_blas_thread

_RIDGE = 0.01  # of one row, which keeps a perfect predictor's weight finite
_OFFERS = 3  # the best-scored columns that each step tests in full
_MOST_NEIGHBOURS = 50


class Patterns(NamedTuple):
    """The distinct rows of a logistic regression. The first input is the constant."""

    inputs: np.ndarray
    outputs: np.ndarray
    counts: np.ndarray

    def without(self, predictor: int) -> Self:
        return self._replace(inputs=np.delete(self.inputs, 1 + predictor, axis=1))

    def coefficients(self) -> np.ndarray:
        """The regression's coefficients, by Newton's method with steps of at most 2."""
        inputs, outputs, counts = self
        ridge = _RIDGE * np.eye(inputs.shape[1])
        found = np.zeros(inputs.shape[1])
        found[0] = np.log((counts @ outputs + 0.5) / (counts @ (1 - outputs) + 0.5))
        for _ in range(25):
            chances = expit(inputs @ found)
            slopes = counts * (outputs - chances) @ inputs - _RIDGE * found
            curvature = inputs.T * (counts * chances * (1 - chances)) @ inputs + ridge
            step = np.linalg.solve(curvature, slopes)
            found += step / max(abs(step).max() / 2, 1)
            if abs(step).max() < 1e-3:
                break
        return found

    def deviance(self) -> float:
        against = (1 - 2 * self.outputs) * (self.inputs @ self.coefficients())
        return 2 * self.counts @ np.logaddexp(0, against)


class LogisticNeighbourhood(NamedTuple):
    """Each regression is over the rows in which all of its units are known."""

    rows: np.ndarray
    standardised: np.ndarray  # with 0 for a missing cell
    weights: np.ndarray
    unit: int

    @classmethod
    def of_each(cls, rows: np.ndarray, weights: np.ndarray) -> list[Self]:
        rows = np.asfortranarray(rows)
        means = np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0).clip(1)
        standardised = np.nan_to_num(rows - means) / np.sqrt(means * (1 - means) + 1e-6)
        standardised = np.asfortranarray(standardised, np.float32)
        return [cls(rows, standardised, weights, unit) for unit in range(rows.shape[1])]

    def _patterns(self, others: list[int]) -> Patterns:
        cells = self.rows[:, [self.unit, *others]]
        known = ~np.isnan(cells).any(axis=1)
        places = np.arange(cells.shape[1])
        codes = cells[known].astype(np.int64) @ (1 << places)
        distinct, copies = np.unique(codes, return_inverse=True)
        bits = (distinct[:, None] >> places & 1).astype(float)
        inputs = np.column_stack([np.ones(len(bits)), bits[:, 1:]])
        return Patterns(inputs, bits[:, 0], np.bincount(copies, self.weights[known]))

    def gains(self, others: list[int], tested: list[int]) -> np.ndarray:
        """The deviance that each ``tested`` column removes, beside all the others."""
        patterns = self._patterns(others)
        without = [patterns.without(others.index(each)).deviance() for each in tested]
        return np.array(without) - patterns.deviance()

    def neighbours(self, allowed: np.ndarray, threshold: float) -> list[int]:
        chosen: list[int] = []
        candidates = self.standardised[:, allowed]
        while len(chosen) < min(len(allowed), _MOST_NEIGHBOURS):
            coefficients = self._patterns(chosen).coefficients()
            chances = expit(coefficients[0] + self.rows[:, chosen] @ coefficients[1:])
            errors = np.nan_to_num(self.rows[:, self.unit] - chances)
            scores = abs(np.float32(self.weights * errors) @ candidates)
            ranked = allowed[np.argsort(-scores)].tolist()
            offers = [unit for unit in ranked if unit not in chosen][:_OFFERS]
            gains = np.concatenate([self.gains([*chosen, offer], [offer]) for offer in offers])
            if gains.max() <= threshold:
                break
            chosen.append(offers[gains.argmax()])
        return chosen


class LinearNeighbourhood(NamedTuple):
    """An edge of partial correlation r gains -n log(1 - r^2)."""

    covariance: np.ndarray
    n_rows: float
    unit: int

    @classmethod
    def of_each(
        cls, rows: np.ndarray, weights: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> list[Self]:
        """``sizes`` are the scores of each column, which go missing together."""
        n_rows = weights.sum()
        with one_blas_thread():
            fit = fit_gaussian(
                rows.astype(float), sizes[sizes > 0], weights / n_rows, 1 / n_rows, 10, rng
            )
        return [cls(fit.covariance, n_rows, unit) for unit in range(rows.shape[1])]

    def _precision(self, others: list[int]) -> np.ndarray:
        units = [self.unit, *others]
        return np.linalg.inv(self.covariance[np.ix_(units, units)])

    def deviance(self, others: list[int]) -> float:
        return float(-self.n_rows * np.log(self._precision(others)[0, 0]))

    def gains(self, others: list[int], tested: list[int]) -> np.ndarray:
        """The deviance that each ``tested`` column removes, beside all the others."""
        precision = self._precision(others)
        squares = precision[0] ** 2 / precision[0, 0] / precision.diagonal()
        return -self.n_rows * np.log1p(-squares[[1 + others.index(each) for each in tested]])

    def neighbours(self, allowed: np.ndarray, threshold: float) -> list[int]:
        chosen: list[int] = []
        covariance = self.covariance
        while len(chosen) < min(len(allowed), _MOST_NEIGHBOURS):
            slopes = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen])
            partial_covariances = covariance[self.unit] - covariance[self.unit, chosen] @ slopes
            partial_variances = covariance.diagonal() - (covariance[chosen] * slopes).sum(axis=0)
            offers = np.setdiff1d(allowed, chosen)
            explained = partial_covariances[offers] ** 2 / partial_variances[offers]
            best = int(offers[explained.argmax()])
            (gain,) = self.gains([*chosen, best], [best])
            if gain <= threshold:
                break
            chosen.append(best)
        return chosen
