"""A numeric column as ordered levels, each a categorical unit, and the values within each level.

The machine gives p(level), and this file gives p(value | level): uniform over each bin of
``binning.py``, on the column's grid if it has one. The spaces between bins and the two far tails
are never drawn, but hold a little density, so that every value scores.

Indicators, graded steps and normal scores are all views of these levels.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, ndtri

from skbm._coding.binning import FEW_VALUES, Distinct, fit_bins

Smoother = Callable[[float], np.ndarray]  # from a strength, a matrix over a column's levels

_BANDWIDTH = 0.3  # of a smoothed column, in standard deviations
_SMOOTHING = 2.0  # per unit of learning rate, for 400 rows; chosen on five tables' held-out rows
_NEW_CURVE = 0.15  # of its spread must be left, once the earlier curves are taken out


def graded_steps(values: np.ndarray, starts: Any, widths: Any) -> np.ndarray:
    """Each is 0 up to its start, and rises in a straight line to 1."""
    with np.errstate(over="ignore"):
        return ((values - starts) / widths).clip(0, 1)


class Levels:
    """``lows``, ``highs``, ``counts``, ``bin_means`` and ``levels`` have an entry for each bin."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.lows = state["lows"]
        self.highs = state["highs"]
        self.counts = state["counts"]
        self.bin_means = state["means"]
        self.levels = state["levels"]
        self.step = state["step"]  # of the grid, or 0
        self.size = int(self.levels[-1]) + 1
        self.totals = np.bincount(self.levels, self.counts)
        self.shares = self.totals / self.totals.sum()
        self.discrete = bool((self.lows == self.highs).all())
        self.few_valued = self.discrete and len(self.lows) <= FEW_VALUES

    @classmethod
    def fit(
        cls,
        cells: np.ndarray,
        weights: np.ndarray,
        n_levels: int,
        has_blank: bool = False,
        masses: np.ndarray | None = None,
    ) -> Self:
        """``weights`` count the rows that hold each cell, and any ``masses`` set the shares."""
        column = Distinct.of(cells, weights, weights if masses is None else masses)
        return cls(fit_bins(column, n_levels, has_blank))

    def between(self, low: float, high: float) -> "Levels | None":
        """The same column, cut to those ends. A level that is left with nothing has no weight."""
        if self.step:
            first = np.ceil((low - self.lows[0]) / self.step - 1e-6)
            last = np.floor((high - self.lows[0]) / self.step + 1e-6)
            ends = self.lows[0] + self.step * np.array([first, last])
            low, high = ends.round(self.state["decimals"])
        lows = self.lows.clip(low)
        highs = self.highs.clip(max=high)
        kept = lows <= highs
        if not kept.any():
            return None
        widths = self.highs - self.lows + self.step
        parts = np.divide(highs - lows + self.step, widths, np.ones(len(lows)), where=widths > 0)
        bins = {
            "lows": lows,
            "highs": highs,
            "counts": self.counts * parts.clip(1e-12),
            "means": lows / 2 + highs / 2,
            "levels": self.levels,
        }
        return Levels(self.state | {name: array[kept] for name, array in bins.items()})

    # From values to levels.

    @property
    def _borders(self) -> np.ndarray:
        return self.highs[:-1] / 2 + self.lows[1:] / 2

    def _nearest_bin(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._borders, values)

    @cached_property
    def edges(self) -> np.ndarray:
        """A level has the values above one edge, up to the next."""
        return np.concatenate([[-np.inf], self._borders[np.diff(self.levels) > 0], [np.inf]])

    def level_of(self, values: np.ndarray) -> np.ndarray:
        """The level of each value, none of which may be missing."""
        return self.levels[self._nearest_bin(values)]

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Whether each lies outside the training range by over half of it."""
        low = self.lows[0]
        high = self.highs[-1]
        return abs(values - (low / 2 + high / 2)) > high - low

    def is_point_mass(self, values: np.ndarray) -> np.ndarray:
        """Whether each is a value that a twentieth of the rows hold."""
        of_bins = (self.lows == self.highs) & (self.counts > self.counts.sum() / 20)
        return of_bins[self._nearest_bin(values)]

    def misses(self, values: np.ndarray) -> np.ndarray:
        """Whether each lies over a quarter of a standard deviation from any possible value."""
        _, variance = self.overall_moments
        return abs(self.possible(values) - values) > np.sqrt(variance) / 4

    # From levels to values.

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        if not self.step:
            return values
        values = self.lows[0] + self.step * np.rint((values - self.lows[0]) / self.step)
        return values.round(self.state["decimals"])

    def possible(self, values: np.ndarray) -> np.ndarray:
        """The nearest ones that could be drawn."""
        bins = self._nearest_bin(values)
        return self._on_grid(values).clip(self.lows[bins], self.highs[bins])

    def possible_or_beyond(self, values: np.ndarray) -> np.ndarray:
        """A value past either end stays there, unless it would be the first of its sign."""
        low = self.lows[0]
        high = self.highs[-1]
        on_grid = self._on_grid(values)
        is_below = (on_grid < low) & (on_grid * low > 0)
        is_above = (on_grid > high) & (on_grid * high > 0)
        return np.where(is_below | is_above, on_grid, self.possible(values))

    def draw(self, levels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        fractions = rng.uniform(1e-9, 1 - 1e-9, len(levels))
        marks = self.totals.cumsum()[levels] - self.totals[levels] * fractions
        bins = np.searchsorted(self.counts.cumsum()[:-1], marks)
        lows = self.lows[bins]
        highs = self.highs[bins]
        values = rng.uniform(lows - self.step / 2, highs + self.step / 2)
        return self.possible(values.clip(lows, highs))

    def _by_level(self, of_bins: np.ndarray) -> np.ndarray:
        return np.bincount(self.levels, self.counts * of_bins) / self.totals

    @property
    def means(self) -> np.ndarray:
        return self._by_level(self.bin_means)

    @np.errstate(over="ignore", invalid="ignore")
    def moments(self, chances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance under each row's chances of the levels."""
        centre = np.average(self.bin_means, weights=self.counts)
        offsets = self.bin_means - centre
        squares = offsets**2 + (self.highs - self.lows) ** 2 / 12
        first = np.einsum("rl,l->r", chances, self._by_level(offsets))
        second = np.einsum("rl,l->r", chances, self._by_level(squares))
        return centre + first, (second - first**2).clip(0)

    @property
    def overall_moments(self) -> tuple[float, float]:
        (mean,), (variance,) = self.moments(self.shares[None])
        return mean, variance

    @cached_property
    def peaks(self) -> np.ndarray:
        """Each level's likeliest value."""
        values = self.possible(self.bin_means)
        order = np.lexsort([self.log_densities(values), self.levels])
        return values[order[np.bincount(self.levels).cumsum() - 1]]

    # Densities.

    def log_densities(self, values: np.ndarray) -> np.ndarray:
        """log p(value | its level), or 0 if it is missing. A point off any grid has width 1."""
        step = self.step
        rooms = np.r_[np.inf, (self.lows[1:] - self.highs[:-1] - step) / 2, np.inf]  # beside bins
        rooms[rooms <= 1e-6 * step] = 0
        side_masses = self.state["spare"] * (np.array([rooms[:-1], rooms[1:]]) > 0)
        bin_masses = np.maximum(self.counts - side_masses.sum(axis=0), self.counts / 2)
        level_masses = np.bincount(self.levels, bin_masses + side_masses.sum(axis=0))

        bins = self._nearest_bin(values)
        bin_widths = (self.highs - self.lows + step)[bins]
        sides = (values > self.highs[bins]).astype(int)
        distances = np.maximum(self.lows[bins] - values, values - self.highs[bins]) - step / 2
        room = rooms[bins + sides]
        is_outside = (distances > 0) & (room > 0)
        # A tail falls as one over the distance squared.
        scale = np.maximum(bin_widths / 2, (self.highs[-1] - self.lows[0]) / 100 or 1)
        with np.errstate(over="ignore"):
            room = np.where(np.isinf(room), (scale + abs(distances)) ** 2 / scale, room)

        widths = np.where(is_outside, room.clip(max=1e300), bin_widths)
        unit = step if self.few_valued and step else 1
        widths = np.where(widths == 0, 1, widths / unit)
        masses = np.where(is_outside, side_masses[sides, bins], bin_masses[bins])
        found = np.log(masses / level_masses[self.levels[bins]]) - np.log(widths)
        return np.where(np.isnan(values), 0, found)

    @np.errstate(over="ignore", invalid="ignore")
    def smooth_log_densities(self, values: np.ndarray) -> np.ndarray:
        """The same for a kernel density estimate, in the column's standard deviations."""
        shares = self.shares
        size = abs(self.means).max() or 1  # so that no square overflows
        means = self.means / size
        spread = self.spread_of(means) or 1
        widths = np.bincount(self.levels, (self.highs - self.lows) / size / spread)
        variances = _BANDWIDTH**2 + widths**2 / 12
        squares = ((values[:, None] / size - means) / spread).clip(-1e6, 1e6) ** 2 / variances
        found = logsumexp(np.log(shares) - (squares + np.log(2 * np.pi * variances)) / 2, axis=1)
        return found - np.log(shares)[self.level_of(values)]

    def log_margin(self, values: np.ndarray, smooth: bool) -> np.ndarray:
        """The log density of each known value, whatever the other columns hold."""
        within = self.smooth_log_densities(values) if smooth else self.log_densities(values)
        return within + np.log(self.shares)[self.level_of(values)]

    # Functions of the levels.

    def spread_of(self, of_levels: np.ndarray) -> float:
        return np.sqrt(self.shares @ (of_levels - self.shares @ of_levels) ** 2)

    @cached_property
    def scores(self) -> np.ndarray:
        """Each level's mean if the column were made normal, scaled to a variance of 1."""
        edges = ndtri(np.append(0, self.shares.cumsum()).clip(0, 1))
        means = -np.diff(np.exp(-(edges**2) / 2)) / self.shares.clip(1e-12)
        return means / (np.sqrt(self.shares @ means**2) or 1)

    @cached_property
    def curves(self) -> np.ndarray:
        """Orthonormal functions of the level: its normal score, its value and its squared score."""
        orthonormal = [np.ones(self.size), self.scores]
        for curve in self.means / (abs(self.means).max() or 1), self.scores**2:
            rest = curve - sum(each * (self.shares @ (each * curve)) for each in orthonormal)
            length = np.sqrt(self.shares @ rest**2)
            if length > _NEW_CURVE * self.spread_of(curve) + 1e-12:
                orthonormal.append(rest / length)
        return np.transpose(orthonormal[1:])

    def smoother(self, strength: float) -> np.ndarray:
        """Whittaker's smoother of weights across the levels. It is weaker where rows are many."""
        if strength == np.inf:  # only a straight line in the scores is left
            return self.shares * (1 + np.outer(self.scores, self.scores))
        bends = np.diff(np.eye(self.size), 2, axis=0)
        evidence = np.diag(self.totals.clip(1) / 100)
        strength *= min(self.size / 32, 1.25) ** 4  # wide levels leave little curvature to shrink
        strength *= _SMOOTHING * min(400 / self.totals.sum(), 1.5) ** 1.75
        return np.linalg.solve(evidence + strength * bends.T @ bends, evidence)
