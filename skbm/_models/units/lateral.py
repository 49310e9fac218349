"""Pairwise couplings between the columns of a table.

Each column has a few scores, which are functions of its units: for a number, its normal score and
up to two curves of it; for a category, an indicator. With s = v @ scores, the energy gains
-s' couplings s / 2. Hidden units can only add variance, so this is what holds columns together.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, softmax

from skbm._models.affine import Affine

if TYPE_CHECKING:
    from skbm._models.units.units import Units

MOST_SCORES = 3  # of one unit; they lie side by side


class Lateral:
    """``scores`` is by (unit, score), for the first of the ``visible`` units."""

    def __init__(self, visible: "Units", scores: np.ndarray, couplings: np.ndarray) -> None:
        self.visible, self.couplings = visible, couplings
        self.scores = np.pad(scores, ((0, visible.n_units - len(scores)), (0, 0)))
        self._column_of = np.arange(len(visible.sizes)).repeat(visible.sizes)
        self.owners = self._column_of[abs(self.scores).argmax(axis=0)]  # the column of each score
        self.columns = np.unique(self.owners)
        self.between = np.where(self.owners[:, None] == self.owners, 0, couplings)

    @property
    def is_valid(self) -> bool:
        """Whether each score reads one discrete column, and each unit's scores fit a window."""
        units, scores = np.nonzero(self.scores)
        return bool(
            np.isfinite(self.scores).all()
            and (self._column_of[units] == self.owners[scores]).all()
            and np.isfinite(self.visible.counts[self.columns]).all()
            and np.count_nonzero(self.windows()[1]) == len(units)
        )

    def over(self, visible: "Units") -> "Lateral":
        """For units that begin with the same columns."""
        return Lateral(visible, self.scores[: visible.n_units], self.couplings)

    @cached_property
    def _to_scores(self) -> Affine:
        return Affine(self.scores, np.zeros(len(self.couplings)))

    @cached_property
    def pulls(self) -> np.ndarray:
        """By (unit, score): what the unit adds to the field of each other column's score."""
        return Affine(self.between, np.zeros(len(self.between)))(self.scores)

    @cached_property
    def own(self) -> np.ndarray:
        """What each unit gains from the couplings among its own column's scores."""
        within = Affine(self.couplings - self.between, np.zeros(len(self.between)))
        return (within(self.scores) * self.scores).sum(axis=1) / 2

    @cached_property
    def _to_pulls(self) -> Affine:
        return Affine(self.pulls, np.zeros(len(self.couplings)))

    @cached_property
    def _to_fields(self) -> Affine:
        return Affine(self.scores.T, self.own)

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """Each unit's first score, and its values from there on."""
        firsts = (self.scores != 0).argmax(axis=1)
        padded = np.pad(self.scores, ((0, 0), (0, MOST_SCORES)))
        return firsts, np.take_along_axis(padded, firsts[:, None] + np.arange(MOST_SCORES), axis=1)

    def energy(self, rows: np.ndarray) -> np.ndarray:
        pairs = (self._to_scores(rows) * self._to_pulls(rows)).sum(axis=1) / 2
        return -pairs - (rows * self.own).sum(axis=1)

    def fields(self, rows: np.ndarray) -> np.ndarray:
        """What the couplings add to each unit's field, given the other columns."""
        return self._to_fields(self._to_pulls(rows))

    def settle(
        self, fields: np.ndarray, means: np.ndarray, free: np.ndarray, n_passes: int = 1
    ) -> np.ndarray:
        """Mean field for the ``free`` units. ``fields`` hold the pull of ``means`` already.

        The columns move in turn, since tight ones would swing if they all moved at once.
        """
        out, visible = fields.copy(), self.visible
        first = self._to_scores(means)
        moved = np.zeros(first.shape)
        for column in n_passes * self.columns.tolist():
            units = slice(visible.starts[column], visible.starts[column] + visible.sizes[column])
            rows, own = np.flatnonzero(free[:, units.start]), np.flatnonzero(self.owners == column)
            scores = self.scores[units, own]
            pulls = np.einsum("rs,os->ro", moved[rows], self.between[own])
            out[rows, units] = found = fields[rows, units] + np.einsum("ro,uo->ru", pulls, scores)
            chances = softmax(found, axis=1) if visible.kinds[column] else expit(found)
            cells = np.ix_(rows, own)
            moved[cells] = np.einsum("ru,uo->ro", chances, scores) - first[cells]
        return out
