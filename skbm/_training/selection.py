"""Chooses the edges of a fully visible machine, by stepwise logistic regressions of each unit.

An edge stays if it raises twice the log-likelihood by more than a threshold. That ratio allows for
each column's variance, so rare columns get a fair test; and no kept edge is shrunk, so none is
kept only to make up for the shrinking of its neighbours.
"""

import numpy as np
from scipy.special import expit

from skbm._models.graph.edges import Edges
from skbm._utils.threads import Workers, one_blas_thread

_RIDGE = 0.01  # of one row, which keeps a perfect predictor's weight finite
_OFFERS = 3  # the best-scored columns that each step tests in full
_MOST_NEIGHBOURS = 50


class Regressions:
    """Of one unit on some others, each over the rows in which all of those are known."""

    def __init__(self, rows: np.ndarray, weights: np.ndarray, unit: int) -> None:
        self.rows, self.weights, self.unit = rows, weights, unit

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

    def neighbours(self, allowed: np.ndarray, standard: np.ndarray, threshold: float) -> list[int]:
        chosen: list[int] = []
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


def select_edges(
    rows: np.ndarray, weights: np.ndarray, edges: Edges, threshold: float, workers: Workers
) -> np.ndarray:
    """Whether each edge is kept. Either end offers it at half the threshold, and both judge it."""
    rows, pattern = np.asfortranarray(rows), edges.matrix(np.ones(len(edges)))
    units = [Regressions(rows, weights, unit) for unit in range(edges.n_units)]
    known = ~np.isnan(rows)
    means = np.nansum(rows, axis=0) / known.sum(axis=0).clip(1)
    standard = np.asfortranarray(
        np.nan_to_num(rows - means) / np.sqrt(means * (1 - means) + 1e-6), np.float32
    )

    def offer(unit: int) -> list[int]:
        allowed = pattern.indices[pattern.indptr[unit] : pattern.indptr[unit + 1]]
        return units[unit].neighbours(allowed, standard[:, allowed], threshold / 2)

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
