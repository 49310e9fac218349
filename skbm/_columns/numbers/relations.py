"""Linear relations that are finer than a level, such as a total, or an end just after its start.

A machine's levels hold these only roughly. So a number that the others nearly fix takes its last
digits from them, in samples and in imputations. Scores do not see this.
"""

from typing import Any

import numpy as np

from skbm._columns.numbers.ordinal import Levels
from skbm._models.gaussian_field import GaussianField, draw_missing, moments

_MOST_COLUMNS = 64  # each row with missing cells inverts a matrix of this order
_ROWS_PER_COLUMN = 5  # fewer would show relations by chance
_TIGHT = 0.12  # of a column's spread: about a level's width
_SWEEPS = 3


def find_relations(
    cells: np.ndarray, weights: np.ndarray, ordinals: dict[int, Levels], rng: np.random.Generator
) -> dict[str, np.ndarray] | None:
    """``cells`` has a column for each of the ``ordinals``."""
    every, n_known = list(ordinals.values()), (~np.isnan(cells)).sum(axis=0)
    if not 2 <= len(every) <= _MOST_COLUMNS or n_known.min() < _ROWS_PER_COLUMN * len(every):
        return None
    found = [own.moments(own.totals[None] / own.totals.sum()) for own in every]
    centres, scales = np.reshape(found, (-1, 2)).T
    if not np.isfinite(scales).all():
        return None
    scales, shares = np.sqrt(scales) + (scales == 0), weights / weights.sum()
    *_, rows = draw_missing(
        (cells - centres) / scales, np.ones(len(every), int), shares, 1e-8, 25, rng
    )
    mean, covariance = moments(rows, shares, 1e-8)
    precision = np.linalg.inv(covariance) * (1 - len(every) / len(rows))
    # One far row that two columns share must not pass for a relation, so the spread is the bulk's.
    spreads = np.diff(np.quantile(rows, [0.1, 0.9], axis=0), axis=0)[0] / 2.56
    tight = precision.diagonal() ** -0.5 < _TIGHT * spreads
    tight &= [not own.few_valued for own in every]
    state = {"columns": np.array(list(ordinals)), "centres": centres, "scales": scales}
    return state | {"mean": mean, "precision": precision, "tight": tight} if tight.any() else None


class Relations:
    def __init__(self, state: dict[str, Any], ordinals: dict[int, Levels]) -> None:
        self.columns, self.centres, self.scales = (
            state[k] for k in ("columns", "centres", "scales")
        )
        self.field, self.ordinals = GaussianField(state["mean"], state["precision"]), ordinals
        self.tight = np.flatnonzero(state["tight"]).tolist()

    def _standard(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, self.columns] - self.centres) / self.scales

    def redraw(self, numbers: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
        """Gibbs sweeps of the ``free`` cells, in place. A point mass, such as a zero, stays."""
        precision, rows = self.field.precision, self._standard(numbers) - self.field.mean
        for k in _SWEEPS * [k for k in self.tight if precision[k, k] > _TIGHT**-2]:
            if (levels := self.ordinals.get(column := self.columns[k])) is None:
                continue
            some = free[:, column] & ~levels.is_point_mass(numbers[:, column])
            pulls = np.einsum("rc,c->r", rows[some], precision[k])
            steps = (rng.standard_normal(len(pulls)) * precision[k, k] ** 0.5 - pulls) / precision[
                k, k
            ]
            numbers[some, column] = levels.possible(numbers[some, column] + self.scales[k] * steps)
            rows[:, k] = (numbers[:, column] - self.centres[k]) / self.scales[k] - self.field.mean[
                k
            ]

    def sharpen(self, means: np.ndarray, variances: np.ndarray, given: np.ndarray) -> None:
        """Moves the ``means``, in place, to what the ``given`` cells imply, if that is surer.

        For levels the weight is squared, since the two guesses share most of their error.
        """
        implied, doubts = self.field.complete(self._standard(given))
        implied, doubts = self.centres + self.scales * implied, self.scales**2 * doubts
        for k in self.tight:
            column = self.columns[k]
            ratios = (doubts[:, k] / (variances[:, column] + 1e-300)).clip(max=1e9)
            ratios **= 2 if column in self.ordinals else 1
            means[:, column] += (implied[:, k] - means[:, column]) / (1 + ratios)
