"""Chooses the edges of a fully visible machine, by stepwise regressions of each unit.

They are logistic for bits, and linear for the scores of a table.

An edge stays if it raises twice the log-likelihood by more than a threshold. That ratio allows for
each column's variance, so rare columns get a fair test; and no kept edge is shrunk, so none is
kept only to make up for the shrinking of its neighbours.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy.special import chdtri, expit

from skbm._models.gaussian_field import draw_missing, moments
from skbm._models.graph.edges import Edges
from skbm._utils.threads import Workers, one_blas_thread

_RIDGE = 0.01  # of one row, which keeps a perfect predictor's weight finite
_OFFERS = 3  # the best-scored columns that each step tests in full
_MOST_NEIGHBOURS = 50
_SIGNIFICANCE = 1e-4


class LogisticRegressions:
    """Of one unit on some others, each over the rows in which all of those are known."""

    def __init__(
        self, rows: np.ndarray, standard: np.ndarray, weights: np.ndarray, unit: int
    ) -> None:
        self.rows = rows
        self.standard = standard
        self.weights = weights
        self.unit = unit

    @classmethod
    def of(cls, rows: np.ndarray, weights: np.ndarray) -> list[Self]:
        rows = np.asfortranarray(rows)
        means = np.nansum(rows, axis=0) / (~np.isnan(rows)).sum(axis=0).clip(1)
        standard = np.nan_to_num(rows - means) / np.sqrt(means * (1 - means) + 1e-6)
        standard = np.asfortranarray(standard, np.float32)
        return [cls(rows, standard, weights, unit) for unit in range(rows.shape[1])]

    def _patterns(self, others: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct rows as inputs and outputs, and their weights."""
        cells = self.rows[:, [self.unit, *others]]
        known = ~np.isnan(cells).any(axis=1)
        codes = cells[known].astype(np.int64) @ (1 << np.arange(cells.shape[1]))
        codes, copies = np.unique(codes, return_inverse=True)
        bits = (codes[:, None] >> np.arange(cells.shape[1]) & 1).astype(float)
        return (
            np.c_[np.ones(len(bits)), bits[:, 1:]],
            bits[:, 0],
            np.bincount(copies, self.weights[known]),
        )

    @staticmethod
    def _fit(
        inputs: np.ndarray, outputs: np.ndarray, counts: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """By Newton's method: the coefficients and the deviance."""
        found = np.zeros(inputs.shape[1])
        found[0] = np.log((counts @ outputs + 0.5) / (counts @ (1 - outputs) + 0.5))
        for _ in range(25):
            chances = expit(inputs @ found)
            curvature = inputs.T * (counts * chances * (1 - chances)) @ inputs + _RIDGE * np.eye(
                len(found)
            )
            step = np.linalg.solve(
                curvature, counts * (outputs - chances) @ inputs - _RIDGE * found
            )
            found += step / max(abs(step).max() / 2, 1)
            if abs(step).max() < 1e-3:
                break
        return found, 2 * counts @ np.logaddexp(0, (1 - 2 * outputs) * (inputs @ found))

    def gains(self, others: list[int], tested: list[int]) -> np.ndarray:
        """What each of the ``tested`` ones takes from the deviance, beside all the others."""
        inputs, *rest = self._patterns(others)
        without = (np.delete(inputs, 1 + others.index(each), axis=1) for each in tested)
        return (
            np.array([self._fit(some, *rest)[1] for some in without]) - self._fit(inputs, *rest)[1]
        )

    def neighbours(self, allowed: np.ndarray, threshold: float) -> list[int]:
        chosen: list[int] = []
        standard = self.standard[:, allowed]
        while len(chosen) < min(len(allowed), _MOST_NEIGHBOURS):
            found = self._fit(*self._patterns(chosen))[0]
            errors = self.rows[:, self.unit] - expit(found[0] + self.rows[:, chosen] @ found[1:])
            scores = abs(np.float32(self.weights * np.nan_to_num(errors)) @ standard)
            offers = [k for k in allowed[np.argsort(-scores)].tolist() if k not in chosen][:_OFFERS]
            gains = [self.gains([*chosen, offer], [offer])[0] for offer in offers]
            if max(gains) <= threshold:
                break
            chosen.append(offers[int(np.argmax(gains))])
        return chosen


class LinearRegressions:
    """Of one score on some others. An edge of partial correlation r gains -n log(1 - r^2)."""

    def __init__(self, covariance: np.ndarray, n_rows: float, unit: int) -> None:
        self.covariance = covariance
        self.n_rows = n_rows
        self.unit = unit

    @classmethod
    def of(
        cls, rows: np.ndarray, weights: np.ndarray, sizes: np.ndarray, rng: np.random.Generator
    ) -> list[Self]:
        """``sizes`` are the scores of each column, which go missing together."""
        n_rows = weights.sum()
        shares = weights / weights.sum()
        with one_blas_thread():
            *_, imputed = draw_missing(
                rows.astype(float), sizes[sizes > 0], shares, 1 / n_rows, 10, rng
            )
            covariance = moments(imputed, shares, 1 / n_rows)[1]
        return [cls(covariance, n_rows, unit) for unit in range(rows.shape[1])]

    def deviance(self, others: np.ndarray) -> float:
        units = np.append(self.unit, others[others != self.unit])
        precision = np.linalg.inv(self.covariance[np.ix_(units, units)])
        return float(-self.n_rows * np.log(precision[0, 0]))

    def gains(self, others: list[int], tested: list[int]) -> np.ndarray:
        """What each of the ``tested`` ones takes from the deviance, beside all the others."""
        units = [self.unit, *others]
        precision = np.linalg.inv(self.covariance[np.ix_(units, units)])
        squares = precision[0] ** 2 / precision[0, 0] / precision.diagonal()
        return -self.n_rows * np.log1p(-squares[[units.index(each) for each in tested]])

    def neighbours(self, allowed: np.ndarray, threshold: float) -> list[int]:
        chosen: list[int] = []
        covariance = self.covariance
        while len(chosen) < min(len(allowed), _MOST_NEIGHBOURS):
            slopes = np.linalg.solve(covariance[np.ix_(chosen, chosen)], covariance[chosen])
            shared = covariance[self.unit] - covariance[self.unit, chosen] @ slopes
            left = covariance.diagonal() - (covariance[chosen] * slopes).sum(axis=0)
            offers = np.setdiff1d(allowed, chosen)
            best = int(offers[np.argmax(shared[offers] ** 2 / left[offers])])
            if self.gains([*chosen, best], [best])[0] <= threshold:
                break
            chosen.append(best)
        return chosen


def suffice(units: Sequence[LinearRegressions], edges: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether a likelihood ratio lets those edges stand for all the pairs, in two rows each."""
    sparse, full = (
        sum(each.deviance(np.unique(some[:, (some == each.unit).any(axis=0)])) for each in units)
        / 2
        for some in (edges, pairs)
    )
    n_left_out = pairs.shape[1] - edges.shape[1]
    # With few rows for its columns, the full model gains more by chance than the limit assumes.
    ratio = (sparse - full) * (1 - len(units) / units[0].n_rows)
    return not n_left_out or ratio <= chdtri(n_left_out, _SIGNIFICANCE)


def select_edges(
    units: Sequence[LogisticRegressions | LinearRegressions],
    edges: Edges,
    threshold: float,
    workers: Workers,
) -> np.ndarray:
    """Whether each edge is kept. Either end offers it at half the threshold, and both judge it."""
    pattern = edges.matrix(np.ones(len(edges)))

    def offer(unit: int) -> list[int]:
        allowed = pattern.indices[pattern.indptr[unit] : pattern.indptr[unit + 1]]
        return units[unit].neighbours(allowed, threshold / 2)

    def judge(unit: int) -> dict[int, float]:
        others = sorted(kept[unit])[:62]
        return dict(zip(others, units[unit].gains(others, others).tolist(), strict=True))

    with one_blas_thread():
        kept = [set(found) for found in workers.map(offer, range(len(units)))]
        for unit, others in enumerate(list(map(list, kept))):
            for other in others:
                kept[other].add(unit)
        gains: dict[int, dict[int, float]] = {}
        changed = list(range(len(units)))
        while changed:  # drop the edges that are the weakest at both of their ends
            gains |= dict(zip(changed, workers.map(judge, changed), strict=True))
            weakest = [
                min(
                    ((gains[u].get(k, 0) + gains[k].get(u, 0), u + k, k) for k in others),
                    default=(np.inf, 0, u),
                )
                for u, others in enumerate(kept)
            ]
            changed = [
                u
                for u, (gain, _, k) in enumerate(weakest)
                if gain <= 2 * threshold and weakest[k][2] == u
            ]
            for unit in changed:
                kept[unit].remove(weakest[unit][2])
    pairs = zip(edges.first.tolist(), edges.second.tolist(), strict=True)
    return np.array([second in kept[first] for first, second in pairs], bool)
