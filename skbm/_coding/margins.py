"""The margins of numeric columns, with their missing cells counted in.

Where large values go missing more often, the observed ones alone make a column look smaller than it
is. Stochastic EM on a Gaussian copula (after Hoff 2007) ranks the missing cells among the observed
ones, and beyond them. Each round draws the missing normal scores, and ranks the columns again.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from skbm._frames.grid import find_grid
from skbm._models.gaussian_field import draw_missing

_ROUNDS = 24
_KEPT_ROUNDS = 8  # the last ones
_REACH = 0.75  # in normal scores: a tail goes on as the last two such stretches do
_FEWEST_VALUES = 20  # a column of fewer has no tails


class Margin(NamedTuple):
    values: np.ndarray
    weights: np.ndarray  # of the rows that hold them
    masses: np.ndarray  # those, and the weight of the missing cells that lie there


def _normal_scores(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    _, copies = np.unique(values, return_inverse=True)
    shares = np.bincount(copies, weights) / weights.sum()
    return ndtri((shares.cumsum() - shares / 2).clip(1e-6, 1 - 1e-6))[copies]


def _upper_tail(values: np.ndarray, scores: np.ndarray, excesses: np.ndarray) -> np.ndarray:
    """The values whose scores lie so far above the highest. Each stretch grows by one factor."""
    low, middle, high = np.interp(scores[-1] - _REACH * np.arange(2, -1, -1), scores, values)
    growth = float(np.clip((high - middle) / (middle - low or np.inf), 0.3, 3)) + 1e-6
    rises = (high - middle) * growth * (growth ** (excesses / _REACH) - 1) / (growth - 1)
    step, decimals = find_grid(values)
    found = (high + step * np.ceil(rises / step)).round(decimals) if step else high + rises
    return found[np.isfinite(found) & (np.sign(found) == np.sign(high))]


class _Tally:
    """Where one column's missing cells have fallen. A side is 1 above the values, and -1 below."""

    def __init__(self, cells: np.ndarray, weights: np.ndarray) -> None:
        self.known = ~np.isnan(cells)
        self.cells = cells[self.known]
        self.known_weights = weights[self.known]
        self.missing_weights = weights[~self.known]
        self.values, self.firsts, self.copies, self.counts = np.unique_all(self.cells)
        self.gains = np.zeros(len(self.values))
        # A value that several rows hold at an end is a bound.
        has_tails = len(self.values) >= _FEWEST_VALUES
        open_sides = [side for side in (-1, 1) if has_tails and self.counts[::side][-1] < 3]
        self.excesses: dict[int, list[np.ndarray]] = {side: [] for side in open_sides}

    def count(self, scores: np.ndarray) -> None:
        self.scores = scores[self.known][self.firsts]
        drawn = scores[~self.known]
        is_inside = np.ones(len(drawn), bool)
        for side, beyond in self.excesses.items():
            excesses = side * (drawn - self.scores[::side][-1])
            beyond.append(excesses[excesses > 0])
            is_inside &= excesses <= 0
        nearest = np.searchsorted((self.scores[1:] + self.scores[:-1]) / 2, drawn[is_inside])
        gains = np.bincount(nearest, self.missing_weights[is_inside], len(self.values))
        self.gains += gains / _KEPT_ROUNDS

    def _tail(self, side: int) -> np.ndarray:
        """One round's worth of values beyond that side."""
        furthest_first = np.sort(np.concatenate(self.excesses[side]))[::-1]
        excesses = furthest_first[_KEPT_ROUNDS // 2 :: _KEPT_ROUNDS]
        return side * _upper_tail(side * self.values[::side], side * self.scores[::side], excesses)

    def margin(self) -> Margin:
        values = np.concatenate([self.cells, *map(self._tail, self.excesses)])
        n_added = len(values) - len(self.cells)
        masses = self.known_weights + (self.gains / self.counts)[self.copies]
        masses = np.append(masses, np.full(n_added, self.missing_weights.mean()))
        return Margin(values, np.pad(self.known_weights, (0, n_added)), masses)


def observed_margins(cells: np.ndarray, weights: np.ndarray) -> list[Margin]:
    return [Margin(values, weights, weights) for values in cells.T]


def completed_margins(
    cells: np.ndarray, others: list[np.ndarray], weights: np.ndarray, rng: np.random.Generator
) -> list[Margin]:
    """``others`` has the indicators of each of the table's other columns."""
    known = ~np.isnan(cells)
    margins = observed_margins(cells, weights)
    incomplete = np.flatnonzero(~known.all(axis=0) & known.any(axis=0)).tolist()
    if not incomplete:
        return margins
    scores = np.full(cells.shape, np.nan)
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        rows = known[:, column]
        scores[rows, column] = _normal_scores(cells[rows, column], weights[rows])
    sizes = np.array([1] * cells.shape[1] + [block.shape[1] for block in others])
    shrinkage = sizes.sum() / (sizes.sum() + 5 * len(cells))
    shares = weights / weights.sum()
    rounds = draw_missing(np.hstack([scores, *others]), sizes, shares, shrinkage, _ROUNDS, rng)

    tallies = {column: _Tally(cells[:, column], weights) for column in incomplete}
    for done, imputed in enumerate(rounds):
        for column, tally in tallies.items():
            if done >= _ROUNDS - _KEPT_ROUNDS:
                tally.count(imputed[:, column])
            imputed[:, column] = _normal_scores(imputed[:, column], weights)
    for column, tally in tallies.items():
        margins[column] = tally.margin()
    return margins
