"""Linear relations that are finer than a level, such as a total, or an end just after its start.

A machine's levels hold these only roughly. So a number that the others nearly fix takes its last
digits from them, in samples and in imputations. Scores do not see this.
"""

from typing import Any

import numpy as np

from skbm._coding.levels import Levels
from skbm._models.gaussian_field import GaussianField, draw_missing, moments

_MOST_COLUMNS = 64  # each row with missing cells inverts a matrix of this order
_ROWS_PER_COLUMN = 5  # fewer would show relations by chance
_TIGHT = 0.12  # of a column's spread: about a level's width
_SWEEPS = 3


def find_relations(
    cells: np.ndarray,
    ordinals: dict[int, Levels],
    flags: np.ndarray,
    binary: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray] | None:
    """``cells`` has a column for each of the ``ordinals``, and ``flags`` for the ``binary`` ones.

    Those can be parts of a total too, as a fixed toll is.
    """
    every = list(ordinals.values())
    n_known = (~np.isnan(cells)).sum(axis=0)
    if not 2 <= len(every) <= _MOST_COLUMNS or n_known.min() < _ROWS_PER_COLUMN * len(every):
        return None
    room = min(_MOST_COLUMNS, n_known.min() // _ROWS_PER_COLUMN) - len(every)
    parts = np.flatnonzero(np.fmax.reduce(flags) > np.fmin.reduce(flags))[:room]
    found = [own.moments(own.totals[None] / own.totals.sum()) for own in every]
    with np.errstate(over="ignore", invalid="ignore"):
        of_flags = np.nanmean(flags[:, parts], axis=0), np.nanvar(flags[:, parts], axis=0)
    centres, scales = np.hstack([np.reshape(found, (-1, 2)).T, of_flags])
    cells = np.hstack([cells, flags[:, parts]])
    columns = np.append(list(ordinals), binary[parts])
    if not np.isfinite(scales).all():
        return None
    scales = np.sqrt(scales) + (scales == 0)
    shares = weights / weights.sum()
    *_, rows = draw_missing(
        (cells - centres) / scales, np.ones(len(columns), int), shares, 1e-8, 25, rng
    )
    mean, covariance = moments(rows, shares, 1e-8)
    precision = np.linalg.inv(covariance) * (1 - len(columns) / len(rows))
    # One far row that two columns share must not pass for a relation, so the spread is the bulk's.
    spreads = np.diff(np.quantile(rows, [0.1, 0.9], axis=0), axis=0)[0] / 2.56
    tight = precision.diagonal() ** -0.5 < _TIGHT * spreads
    tight &= [not own.few_valued for own in every] + [False] * len(parts)
    state = {"columns": columns, "centres": centres, "scales": scales}
    return state | {"mean": mean, "precision": precision, "tight": tight} if tight.any() else None


class Relations:
    def __init__(self, state: dict[str, Any], ordinals: dict[int, Levels]) -> None:
        self.columns, self.centres, self.scales = (
            state[k] for k in ("columns", "centres", "scales")
        )
        self.field = GaussianField(state["mean"], state["precision"])
        self.ordinals = ordinals
        self.tight = np.flatnonzero(state["tight"]).tolist()

    def _standard(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, self.columns] - self.centres) / self.scales

    def _in_turn(self) -> list[tuple[int, np.ndarray]]:
        """The columns to draw, each with its row of the precision once the later ones are left out.

        A total follows from its parts. Without it, nothing may fix the parts, and then they stay.
        """
        precision = self.field.precision
        turns = []
        waiting = [k for k in self.tight if self.columns[k] in self.ordinals]
        while waiting:
            k = waiting.pop(int(precision.diagonal()[waiting].argmax()))
            if precision[k, k] <= _TIGHT**-2:
                break
            turns.append((k, precision[k]))
            precision = precision - np.outer(precision[k], precision[k]) / precision[k, k]
        return turns[::-1]

    def _draw(
        self,
        k: int,
        precisions: np.ndarray,
        numbers: np.ndarray,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """Column k of those rows, given the others. A point mass, such as a zero, stays."""
        column = self.columns[k]
        levels = self.ordinals[column]
        rows = rows & ~levels.is_point_mass(numbers[:, column])
        pulls = np.einsum("rc,c->r", self._standard(numbers[rows]) - self.field.mean, precisions)
        steps = (rng.standard_normal(len(pulls)) * precisions[k] ** 0.5 - pulls) / precisions[k]
        numbers[rows, column] = levels.possible(numbers[rows, column] + self.scales[k] * steps)

    def redraw(self, numbers: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> None:
        """Gives the ``free`` cells their last digits, in place."""
        all_free = np.asarray(free[:, self.columns[self.tight]].all(axis=1))
        for k, precisions in self._in_turn():
            self._draw(k, precisions, numbers, all_free, rng)
        # Where the total is given, its parts must move instead, by Gibbs sweeps.
        for k in _SWEEPS * self.tight if not all_free.all() else ():
            precisions = self.field.precision[k]
            column = self.columns[k]
            if column in self.ordinals and precisions[k] > _TIGHT**-2:
                self._draw(k, precisions, numbers, free[:, column] & ~all_free, rng)

    def sharpen(self, means: np.ndarray, variances: np.ndarray, given: np.ndarray) -> None:
        """Moves the ``means``, in place, to what the ``given`` cells imply, if that is surer.

        For levels the weight is squared, since the two guesses share most of their error.
        """
        implied, doubts = self.field.complete(self._standard(given))
        implied = self.centres + self.scales * implied
        doubts = self.scales**2 * doubts
        for k in self.tight:
            column = self.columns[k]
            ratios = (doubts[:, k] / (variances[:, column] + 1e-300)).clip(max=1e9)
            ratios **= 2 if column in self.ordinals else 1
            means[:, column] += (implied[:, k] - means[:, column]) / (1 + ratios)
