"""A numeric column as ordered levels, each a categorical unit, and the values within each level.

The distinct training values are grouped into cells, and the cells into levels. A common value is a
cell of its own. Draws are uniform over a cell, on the column's grid if it has one. The spaces
between cells and the two tails are never drawn, but hold a little density, so every value scores.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import ndtr, ndtri

_FEW_VALUES = 10  # such a column is filled with its likeliest value, and scored by probabilities
_TAIL_STRETCH = 1.5  # levels of equal shares would be too wide in the tails
_HOLE = 25  # times the nearby spacings
_MOST_CELLS = 1000
_SMOOTHING = 2.0  # per unit of learning rate, for 400 rows; chosen on five tables' held-out rows


def _grid(values: np.ndarray) -> tuple[float, int]:
    """The step of which all differences are multiples, or 0; and its decimals."""
    # Numbers that came as float32 are round only to its precision.
    with np.errstate(over="ignore"):
        precision = 2e-7 if (values == values.astype(np.float32)).all() else 1e-14
    for decimals in range(9):
        scaled = values * 10.0**decimals
        slack = precision * abs(scaled).max() * bool(decimals)
        if abs(scaled).max() > 2**53 or slack > 0.02:
            break
        if (abs(scaled - scaled.round()) <= slack).all():
            return float(
                np.gcd.reduce(np.diff(scaled.round()).astype(np.int64))
            ) / 10**decimals, decimals
    return 0.0, 0


def _holes(values: np.ndarray) -> np.ndarray:
    """Which spacings are far wider than those on either side."""
    spacings = np.diff(values)
    windows = np.lib.stride_tricks.sliding_window_view(
        np.pad(spacings, 4, constant_values=np.inf), 9
    )
    return spacings > _HOLE * np.delete(windows, 4, axis=1).max(axis=1)


def _level_cuts(values: np.ndarray, counts: np.ndarray, n_levels: int) -> np.ndarray:
    """Whether each distinct value and the next lie in different levels."""
    if len(values) <= n_levels:
        return np.ones(len(values) - 1, bool)
    common = np.zeros(len(values), bool)
    for _ in range(2):  # without its zeros, a column shows its other point masses
        common |= counts >= max(1.5 * counts[~common].sum() / n_levels, 5)
    rest = np.cumsum(counts * ~common)
    n_rest = int(np.clip(rest[-1] / 3, 1, max(n_levels - common.sum(), 4)))
    marks = rest[-1] * ndtr(_TAIL_STRETCH * ndtri(np.arange(1, n_rest) / n_rest))
    cuts = common[1:] | common[:-1] | _holes(values)
    places = np.searchsorted(rest, marks.clip(3, rest[-1] - 3))
    cuts[places.clip(max=len(cuts) - 1)] = True
    return cuts


class Levels:
    """``state`` has each cell's ends, weight, mean and level."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.lows, self.highs, self.counts = state["lows"], state["highs"], state["counts"]
        self.levels, self.step = state["levels"], state["step"]
        self.size = int(self.levels[-1]) + 1
        self.totals = np.bincount(self.levels, self.counts)
        self.discrete = bool((self.lows == self.highs).all())
        self.few_valued = self.discrete and len(self.lows) <= _FEW_VALUES

    @classmethod
    def fit(cls, cells: np.ndarray, weights: np.ndarray, n_levels: int) -> Self:
        known = ~np.isnan(cells)
        cells, weights = (
            (cells[known], weights[known]) if known.any() else (np.zeros(1), np.ones(1))
        )
        values, copies, counts = np.unique(cells, return_inverse=True, return_counts=True)
        weights, n = np.bincount(copies, weights / weights.mean()), len(cells)
        level_cuts = _level_cuts(values, counts, n_levels)
        levels = np.append(0, level_cuts.cumsum())
        # Few rows hold a value of their own, so a new row is unlikely to.
        n_lone = (counts == 1).sum()
        if (
            n_lone <= max(n / 50, _FEW_VALUES * (len(values) <= _FEW_VALUES))
            and len(values) <= _MOST_CELLS
        ):
            cuts, spare = np.ones_like(level_cuts), (n_lone + 0.1) / (2 * len(values))
        else:
            sizes, before = np.bincount(levels, counts), counts.cumsum() - counts
            within = (before - (sizes.cumsum() - sizes)[levels]) / sizes[levels]
            parts = np.floor(within * (sizes // max(10, n / 200)).clip(1)[levels])
            cuts, spare = level_cuts | (np.diff(parts) != 0), 0.5
        first, last = np.append(True, cuts), np.append(cuts, True)
        totals = np.bincount(first.cumsum() - 1, weights)
        step, decimals = _grid(values)
        lows, highs = values[first], values[last]
        if not cuts.all():  # a rare value that was cut off alone is spread towards its neighbours
            lone, reach = (lows == highs) & (counts[first] < 3), (lows[1:] - highs[:-1]) / 3
            reach = step * (reach // step) if step else reach
            ends = np.array([lows - lone * np.append(0, reach), highs + lone * np.append(reach, 0)])
            lows, highs = np.where(lone, ends.round(decimals) if step else ends, [lows, highs])
        return cls(
            {
                "lows": lows,
                "highs": highs,
                "counts": totals,
                "means": np.bincount(first.cumsum() - 1, weights * values) / totals,
                "levels": levels[first],
                "step": step,
                "decimals": decimals,
                "spare": spare,  # rows' worth of weight in the space on each side of a cell
            }
        )

    def _nearest_cell(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.highs[:-1] / 2 + self.lows[1:] / 2, values)

    @cached_property
    def edges(self) -> np.ndarray:
        """A level has the values above one edge, up to the next."""
        middles = self.highs[:-1] / 2 + self.lows[1:] / 2
        return np.concatenate([[-np.inf], middles[np.diff(self.levels) > 0], [np.inf]])

    @property
    def means(self) -> np.ndarray:
        return np.bincount(self.levels, self.counts * self.state["means"]) / self.totals

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Whether each lies outside the training range by over half of it."""
        low, high = self.lows[0], self.highs[-1]
        return abs(values - (low / 2 + high / 2)) > high - low

    def level_of(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, self.levels[self._nearest_cell(values)])

    def log_densities(self, values: np.ndarray) -> np.ndarray:
        """Of each value, given its level; 0 for a gap. A point mass off any grid has width 1."""
        step, cell = self.step, self._nearest_cell(values)
        rooms = np.r_[np.inf, (self.lows[1:] - self.highs[:-1] - step) / 2, np.inf]
        rooms[rooms <= 1e-6 * step] = 0
        sides = self.state["spare"] * (np.array([rooms[:-1], rooms[1:]]) > 0)
        bodies = np.maximum(self.counts - sides.sum(axis=0), self.counts / 2)
        totals = np.bincount(self.levels, bodies + sides.sum(axis=0))[self.levels[cell]]
        widths = (self.highs - self.lows + step)[cell]
        above = (values > self.highs[cell]).astype(int)
        distances = np.maximum(self.lows[cell] - values, values - self.highs[cell]) - step / 2
        room = rooms[cell + above]
        outside = (distances > 0) & (room > 0)
        # A tail falls as one over the distance squared.
        scale = np.maximum(widths / 2, (self.highs[-1] - self.lows[0]) / 100 or 1)
        with np.errstate(over="ignore"):
            room = np.where(np.isinf(room), (scale + abs(distances)) ** 2 / scale, room).clip(
                max=1e300
            )
        widths = np.where(outside, room, widths)
        widths = np.where(widths == 0, 1, widths / (step if self.few_valued and step else 1))
        masses = np.where(outside, sides[above, cell], bodies[cell])
        return np.where(np.isnan(values), 0, np.log(masses / totals) - np.log(widths))

    def possible(self, values: np.ndarray) -> np.ndarray:
        cell = self._nearest_cell(values)
        if self.step:
            values = self.lows[0] + self.step * np.rint((values - self.lows[0]) / self.step)
            values = values.round(self.state["decimals"])
        return values.clip(self.lows[cell], self.highs[cell])

    def draw(self, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        marks = self.totals.cumsum()[levels] - self.totals[levels] * rng.uniform(
            1e-9, 1 - 1e-9, len(levels)
        )
        cell = np.searchsorted(self.counts.cumsum()[:-1], marks)
        ends = self.lows[cell], self.highs[cell]
        return self.possible(
            rng.uniform(ends[0] - self.step / 2, ends[1] + self.step / 2).clip(*ends)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def moments(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance under each row's chances of the levels."""
        means, centre = self.state["means"], np.average(self.state["means"], weights=self.counts)
        powers = means - centre, (means - centre) ** 2 + (self.highs - self.lows) ** 2 / 12
        first, second = (
            np.einsum(
                "rl,l->r", chances, np.bincount(self.levels, self.counts * power) / self.totals
            )
            for power in powers
        )
        return centre + first, (second - first**2).clip(0)

    def best(self, chances: np.ndarray) -> np.ndarray:
        """The possible value nearest to each row's mean, or the likeliest of a few."""
        if self.few_valued:
            return self.lows[chances.argmax(axis=1)]
        return self.possible(self.moments(chances)[0])

    @cached_property
    def scores(self) -> np.ndarray:
        """Each level's mean if the column were made normal, scaled to a variance of 1."""
        shares = self.totals / self.totals.sum()
        edges = ndtri(np.append(0, shares.cumsum()).clip(0, 1))
        means = -np.diff(np.exp(-(edges**2) / 2)) / shares.clip(1e-12)
        return means / (np.sqrt(shares @ means**2) or 1)

    @property
    def stride(self) -> float:
        """The usual distance between a row's score and the next level's."""
        if self.size == 1:
            return 10.0  # a constant is tied to nothing
        return float(np.average(abs(np.gradient(self.scores)), weights=self.totals))

    def smoother(self, strength: float) -> np.ndarray:
        """Shrinks the curvature of weights across the levels, the less where rows are many."""
        if strength == np.inf:  # only a straight line in the scores is left
            shares, scores = self.totals / self.totals.sum(), self.scores
            return shares * (1 + np.outer(scores, scores))
        bends = np.diff(np.eye(self.size), 2, axis=0)
        evidence = np.diag(self.totals.clip(1) / 100)
        strength *= min(self.size / 32, 1.25) ** 4  # wide levels leave little curvature to shrink
        strength *= _SMOOTHING * min(400 / self.totals.sum(), 1.5) ** 1.75
        return np.linalg.solve(evidence + strength * bends.T @ bends, evidence)
