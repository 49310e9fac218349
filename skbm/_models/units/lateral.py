"""Couplings that hold tightly related ordinal columns together.

Hidden units can only add variance, so they fit a narrow direction badly. Each level has a normal
score s, and the energy gains s'Ms / 2, where M narrows the directions in which the scores of the
training rows hardly vary. It is fitted once, and the other weights learn around it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from skbm._models.affine import Affine
from skbm._models.gaussian_field import GaussianField

_PASSES = 4
_NARROW = (
    0.2  # a variance. Broader directions are left to the hidden units, and so to the features.
)


def tight_couplings(scores: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """M, from rows of scores with gaps.

    Chains must not freeze, so a column's usual stride to its next level costs some 3 nats at most.
    """
    covariance = np.linalg.inv(GaussianField.fit(scores).precision) + np.diag(strides**2 / 12)
    spreads, directions = np.linalg.eigh(covariance)
    return directions * (1 / spreads - 1 / _NARROW).clip(0) @ directions.T


class Lateral(NamedTuple):
    columns: np.ndarray
    groups: list[np.ndarray]  # each one's units
    scores: np.ndarray  # (unit, coupled column)
    matrix: np.ndarray

    def _scores(self, rows: np.ndarray) -> np.ndarray:
        return Affine(self.scores, np.zeros(len(self.columns)))(rows)

    def energy(self, rows: np.ndarray) -> np.ndarray:
        scores = self._scores(rows)
        return (np.einsum("rc,cd->rd", scores, self.matrix) * scores).sum(axis=1) / 2

    def _pulls(self, scores: np.ndarray, k: int) -> np.ndarray:
        """What the other columns' scores add to the fields of the k-th one's levels."""
        levels, own = self.scores[self.groups[k], k], self.matrix[k, k]
        pull = np.einsum("rc,c->r", scores, self.matrix[k]) - own * scores[:, k]
        return -levels * (pull[:, None] + own * levels / 2)

    def pulls(self, rows: np.ndarray, column: int) -> np.ndarray | float:
        found = np.flatnonzero(self.columns == column)
        return self._pulls(self._scores(rows), found[0]) if len(found) else 0.0

    def relax(self, fields: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """The fields with the couplings' mean field added, given any known cells of ``rows``."""
        out, rows = fields.copy(), np.full(fields.shape, np.nan) if rows is None else rows
        means = self._scores(np.nan_to_num(rows))
        for k, units in _PASSES * list(enumerate(self.groups)):
            out[:, units] = fields[:, units] + self._pulls(means, k)
            found = (softmax(out[:, units], axis=1) * self.scores[units, k]).sum(axis=1)
            np.copyto(means[:, k], found, where=np.isnan(rows[:, units[0]]))
        return out
