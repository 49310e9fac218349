"""The margins of numeric columns, with their missing cells counted in.

Where large values go missing more often, the observed ones alone make a column look smaller than it
is. A Gaussian copula ranks the missing cells among the observed ones, and beyond them.
"""

import numpy as np
from scipy.special import ndtri

from skbm._frames.grid import find_grid
from skbm._models.gaussian_field import draw_missing

_ROUNDS = 24
_KEPT_ROUNDS = 8
_REACH = 0.75  # in normal scores: a tail goes on as the last two such stretches do
_FEWEST_VALUES = 20  # a column of fewer has no tails

# A column's values, the weights of their rows, and those weights with the missing cells' added.
Margin = tuple[np.ndarray, np.ndarray, np.ndarray]


def _normal_scores(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    copies = np.unique(values, return_inverse=True)[1]
    shares = np.bincount(copies, weights) / weights.sum()
    return ndtri((shares.cumsum() - shares / 2).clip(1e-6, 1 - 1e-6))[copies]


def _upper_tail(values: np.ndarray, scores: np.ndarray, excesses: np.ndarray) -> np.ndarray:
    """The values that lie so far above the highest of the ``scores``."""
    low, middle, high = np.interp(scores[-1] - _REACH * np.arange(2, -1, -1), scores, values)
    growth = float(np.clip((high - middle) / (middle - low or np.inf), 0.3, 3)) + 1e-6
    rises = (high - middle) * growth * (growth ** (excesses / _REACH) - 1) / (growth - 1)
    if step := find_grid(values)[0]:
        rises = step * np.ceil(rises / step)
    found = (high + rises).round(find_grid(values)[1]) if step else high + rises
    return found[np.isfinite(found) & (np.sign(found) == np.sign(high))]


class _Margin:
    """One column's observed values, and the weight that its missing cells have given to each."""

    def __init__(self, cells: np.ndarray, weights: np.ndarray) -> None:
        self.known = ~np.isnan(cells)
        self.cells = cells[self.known]
        self.own = weights[self.known]
        self.lent = weights[~self.known]
        self.values, self.firsts, self.copies = np.unique(self.cells, True, True)
        self.gains = np.zeros(len(self.values))
        self.excesses: list[list[np.ndarray]] = [[], []]  # below and above
        counts = np.bincount(self.copies)
        self.open_ends = (counts[[0, -1]] < 3) & (len(counts) >= _FEWEST_VALUES)

    def count(self, scores: np.ndarray) -> None:
        self.scores = scores[self.known][self.firsts]
        drawn = scores[~self.known]
        inside = np.ones(len(drawn), bool)
        for end in np.flatnonzero(self.open_ends):
            excesses = (drawn - self.scores[-end]) * (2 * end - 1)
            self.excesses[end].append(excesses[excesses > 0])
            inside &= excesses <= 0
        nearest = np.searchsorted((self.scores[1:] + self.scores[:-1]) / 2, drawn[inside])
        self.gains += np.bincount(nearest, self.lent[inside], len(self.values)) / _KEPT_ROUNDS

    def completed(self) -> Margin:
        values = [self.cells]
        for end in np.flatnonzero(self.open_ends):
            sign = 2 * end - 1
            excesses = np.sort(np.concatenate(self.excesses[end]))[::-1][
                _KEPT_ROUNDS // 2 :: _KEPT_ROUNDS
            ]
            mirrored = (sign * each[::sign] for each in (self.values, self.scores))
            values.append(sign * _upper_tail(*mirrored, excesses))  # type: ignore[call-arg]
        whole = np.concatenate(values)
        n_added = len(whole) - len(self.own)
        masses = self.own + (self.gains / np.bincount(self.copies))[self.copies]
        masses = np.append(masses, np.full(n_added, self.lent.mean()))
        return whole, np.pad(self.own, (0, n_added)), masses


def completed_margins(
    cells: np.ndarray, others: list[np.ndarray], weights: np.ndarray, rng: np.random.Generator
) -> list[Margin]:
    """``others`` are the indicators of the rest."""
    known = ~np.isnan(cells)
    incomplete = np.flatnonzero(~known.all(axis=0) & known.any(axis=0)).tolist()
    out = [(values, weights, weights) for values in cells.T]
    if not incomplete:
        return out
    scores = np.full(cells.shape, np.nan)
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        rows = known[:, column]
        scores[rows, column] = _normal_scores(cells[rows, column], weights[rows])
    sizes = np.array([1] * cells.shape[1] + [block.shape[1] for block in others])
    margins = {column: _Margin(cells[:, column], weights) for column in incomplete}
    shrinkage = sizes.sum() / (sizes.sum() + 5 * len(cells))
    rounds = draw_missing(
        np.hstack([scores, *others]), sizes, weights / weights.sum(), shrinkage, _ROUNDS, rng
    )
    for done, imputed in enumerate(rounds):
        for column, margin in margins.items():
            if done >= _ROUNDS - _KEPT_ROUNDS:
                margin.count(imputed[:, column])
            imputed[:, column] = _normal_scores(imputed[:, column], weights)
    for column, margin in margins.items():
        out[column] = margin.completed()
    return out
