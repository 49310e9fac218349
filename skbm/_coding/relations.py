"""Linear relations that are finer than a level, such as a total, or an end just after its start.

A machine's levels hold these only roughly. So the numbers also get a normal distribution, with the
mean m and the precision P. Given the others, column k then has the variance 1 / P_kk and the mean

    x_k - P_k . (x - m) / P_kk.

A column whose variance is tight takes its last digits from that, in samples and in imputations.
Scores do not see this.
"""

from typing import Any

import numpy as np

from skbm._coding.levels import Levels
from skbm._models.gaussian_field import GaussianField, fit_gaussian

_MOST_COLUMNS = 64  # each row with missing cells inverts a matrix of this order
_ROWS_PER_COLUMN = 5  # fewer would show relations by chance
_TIGHT = 0.12  # of a column's spread: about a level's width
_ROUNDS = 25  # of drawing the missing cells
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
    if len(ordinals) < 2:
        return None
    fewest_known = (~np.isnan(cells)).sum(axis=0).min()
    room = min(_MOST_COLUMNS, fewest_known // _ROWS_PER_COLUMN) - len(ordinals)
    if room < 0:
        return None
    parts = np.flatnonzero(np.fmax.reduce(flags) > np.fmin.reduce(flags))[:room]
    flags = flags[:, parts]
    of_numbers = np.transpose([levels.overall_moments for levels in ordinals.values()])
    with np.errstate(over="ignore", invalid="ignore"):
        of_flags = np.nanmean(flags, axis=0), np.nanvar(flags, axis=0)
    centres, variances = np.hstack([of_numbers, of_flags])
    if not np.isfinite(variances).all():
        return None

    scales = np.sqrt(variances) + (variances == 0)
    rows = (np.hstack([cells, flags]) - centres) / scales
    n_rows, width = rows.shape
    fit = fit_gaussian(rows, np.ones(width, int), weights / weights.sum(), 1e-8, _ROUNDS, rng)
    precision = np.linalg.inv(fit.covariance) * (1 - width / n_rows)
    # One far row that two columns share must not pass for a relation, so the spread is the bulk's.
    lows, highs = np.quantile(fit.rows, [0.1, 0.9], axis=0)
    is_tight = precision.diagonal() ** -0.5 < _TIGHT * (highs - lows) / 2.56
    is_tight &= [not levels.few_valued for levels in ordinals.values()] + [False] * len(parts)
    if not is_tight.any():
        return None
    return {
        "columns": np.append(list(ordinals), binary[parts]),
        "centres": centres,
        "scales": scales,
        "mean": fit.mean,
        "precision": precision,
        "tight": is_tight,
        # See ``sharpen``. The two guesses share most of their error, so the surer one nearly rules.
        "powers": 2.0 * is_tight,
        "least_variances": np.full(width, 1e-300),
    }


class Relations:
    """``k`` is a place among its ``columns``."""

    def __init__(self, state: dict[str, Any], ordinals: dict[int, Levels]) -> None:
        self.ordinals = ordinals
        self.columns = state["columns"]
        self.centres = state["centres"]
        self.scales = state["scales"]
        self.field = GaussianField(state["mean"], state["precision"])
        self.tight = np.flatnonzero(state["tight"]).tolist()
        self.powers = state["powers"]
        self.least_variances = state["least_variances"]

    def _standardised(self, numbers: np.ndarray) -> np.ndarray:
        return (numbers[:, self.columns] - self.centres) / self.scales

    def _in_turn(self) -> list[tuple[int, np.ndarray]]:
        """The columns to draw, each with its row of the precision once the later ones are left out.

        A total follows from its parts. Without it, nothing may fix the parts, and then they stay.
        """
        precision = self.field.precision
        waiting = list(self.tight)
        turns = []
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
        offsets = self._standardised(numbers[rows]) - self.field.mean
        pulls = np.einsum("rc,c->r", offsets, precisions)
        steps = (rng.standard_normal(len(pulls)) * precisions[k] ** 0.5 - pulls) / precisions[k]
        numbers[rows, column] = levels.possible(numbers[rows, column] + self.scales[k] * steps)

    def redraw(self, numbers: np.ndarray, is_free: np.ndarray, rng: np.random.Generator) -> None:
        """Gives the free cells their last digits, in place."""
        all_free = np.asarray(is_free[:, self.columns[self.tight]].all(axis=1))
        for k, precisions in self._in_turn():
            self._draw(k, precisions, numbers, all_free, rng)
        if all_free.all():
            return
        # Where the total is given, its parts must move instead, by Gibbs sweeps.
        for k in _SWEEPS * self.tight:
            precisions = self.field.precision[k]
            if precisions[k] > _TIGHT**-2:
                self._draw(k, precisions, numbers, is_free[:, self.columns[k]] & ~all_free, rng)

    def sharpen(self, means: np.ndarray, variances: np.ndarray, given: np.ndarray) -> None:
        """Moves the machine's ``means``, in place, towards what the ``given`` cells imply.

        They go 1 / (1 + r^power) of the way, where r is the implied variance over the machine's.
        """
        implied, implied_variances = self.field.complete(self._standardised(given))
        implied = self.centres + self.scales * implied
        implied_variances = self.scales**2 * implied_variances
        for k in np.flatnonzero(self.powers):
            column = self.columns[k]
            ratios = implied_variances[:, k] / (variances[:, column] + self.least_variances[k])
            shares = 1 / (1 + ratios.clip(max=1e9) ** self.powers[k])
            means[:, column] += shares * (implied[:, k] - means[:, column])
