"""A numeric column as ordered levels, each a categorical unit, and the values within each level.

The distinct training values are grouped into cells, and the cells into levels. A common value is a
cell of its own, and any other cell reaches a little past its values, so that none is stored.
Draws are uniform over a cell, on the column's grid if it has one. The spaces between cells and the
two far tails are never drawn, but hold a little density, so every value scores.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import logsumexp, ndtr, ndtri

from skbm._frames.grid import find_grid, may_be_stored, without_rounding
from skbm._utils.repeats import count_rows

_FEW_VALUES = 10  # such a column is scored by probabilities, and not by densities
_TAIL_STRETCH = 1.5  # levels of equal shares would be too wide in the tails
_FEWEST_BESIDE_HOLE = 8  # values
_MOST_CELLS = 1000
_BANDWIDTH = 0.3  # of a smoothed column, in standard deviations
_SMOOTHING = 2.0  # per unit of learning rate, for 400 rows; chosen on five tables' held-out rows


def _holes(values: np.ndarray, n_levels: int) -> np.ndarray:
    """Which spacings are wider than half a level's values on either side.

    A level across one would mix up two clusters.
    """
    reach = max(len(values) // (2 * n_levels), _FEWEST_BESIDE_HOLE)
    padded = np.pad(values, reach, constant_values=(-np.inf, np.inf))
    below = values[:-1] - padded[: len(values) - 1]
    above = padded[2 * reach + 1 :] - values[1:]
    return np.diff(values) > np.maximum(below, above)


def _level_cuts(
    values: np.ndarray, counts: np.ndarray, exact: np.ndarray, n_levels: int
) -> np.ndarray:
    """Whether each distinct value and the next lie in different levels."""
    if len(values) <= n_levels and (exact.all() or len(values) <= _FEW_VALUES):
        return np.ones(len(values) - 1, bool)
    common = np.zeros(len(values), bool)
    for _ in range(2):  # without its zeros, a column shows its other point masses
        common |= exact & (counts >= max(1.5 * counts[~common].sum() / n_levels, 5))
    rest = np.cumsum(counts * ~common)
    n_rest = int(np.clip(rest[-1] / 3, 1, max(n_levels - common.sum(), 4)))
    marks = rest[-1] * ndtr(_TAIL_STRETCH * ndtri(np.arange(1, n_rest) / n_rest))
    cuts = common[1:] | common[:-1] | _holes(values, n_levels)
    places = np.searchsorted(rest, marks.clip(3, rest[-1] - 3))
    cuts[places.clip(max=len(cuts) - 1)] = True
    return cuts


def _blurred_ends(
    values: np.ndarray, first: np.ndarray, last: np.ndarray, grid: tuple[float, int]
) -> np.ndarray:
    """Each cell's ends, moved out by a part of its usual spacing. They cross no cell, nor zero."""
    (step, decimals) = grid
    lows = values[first]
    highs = values[last]
    gaps = np.r_[np.inf, lows[1:] - highs[:-1], np.inf]
    spacings = np.where(
        lows < highs,
        (highs - lows) / (last - first).clip(1),
        np.minimum(gaps[1:], gaps[:-1]).clip(max=values[-1] - values[0]),
    )
    # Nothing that is stored gives this part back, and so neither do the ends give the values.
    part = 0.3 + 0.4 * (1000 * ((values - values[0]) / (values[-1] - values[0] or 1)).mean() % 1)
    gaps[0] = 2 * lows[0] if lows[0] >= 0 else np.inf
    gaps[-1] = -2 * highs[-1] if highs[-1] <= 0 else np.inf
    reaches = np.minimum(spacings, [0.7 * gaps[:-1], 0.7 * gaps[1:]]) * [[part], [1 - part]]
    ends = np.array([lows, highs]) + [[-1], [1]] * (step * (reaches // step) if step else reaches)
    return ends.round(decimals) if step else ends


class Levels:
    """``state`` has each cell's ends, weight, mean and level."""

    def __init__(self, state: dict[str, Any]) -> None:
        self.state = state
        self.lows = state["lows"]
        self.highs = state["highs"]
        self.counts = state["counts"]
        self.levels = state["levels"]
        self.step = state["step"]
        self.size = int(self.levels[-1]) + 1
        self.totals = np.bincount(self.levels, self.counts)
        self.shares = self.totals / self.totals.sum()
        self.discrete = bool((self.lows == self.highs).all())
        self.few_valued = self.discrete and len(self.lows) <= _FEW_VALUES

    @classmethod
    def fit(
        cls,
        cells: np.ndarray,
        weights: np.ndarray,
        n_levels: int,
        has_blank: bool = False,
        masses: np.ndarray | None = None,
    ) -> Self:
        """A blank is the lowest value, and gets a level of its own.

        ``weights`` say how many rows hold each cell. ``masses`` take their place in the shares.
        """
        known = ~np.isnan(cells)
        masses = weights if masses is None else masses
        if known.any():
            cells = cells[known]
            weights = weights[known]
            masses = masses[known]
        else:
            cells = np.zeros(1)
            weights = np.ones(1)
            masses = np.ones(1)
        values, copies = np.unique(without_rounding(cells), return_inverse=True)
        counts = count_rows(weights, copies)
        masses = masses / masses.max()
        weights = np.bincount(copies, masses / masses.mean())
        n = counts.sum()
        step, decimals = find_grid(values)
        exact = may_be_stored(values, counts, step)
        level_cuts = _level_cuts(values, counts, exact, n_levels)
        level_cuts[:1] |= has_blank
        levels = np.append(0, level_cuts.cumsum())
        # Few rows hold a value of their own, so a new row is unlikely to.
        n_lone = (counts < 2).sum()
        few_lone = n_lone <= max(n / 50, _FEW_VALUES * (len(values) <= _FEW_VALUES))
        if few_lone and len(values) <= _MOST_CELLS and exact.all():
            cuts = np.ones_like(level_cuts)
            spare = (n_lone + 0.1) / (2 * len(values))
        else:
            sizes = np.bincount(levels, counts)
            before = counts.cumsum() - counts
            within = (before - (sizes.cumsum() - sizes)[levels]) / sizes[levels]
            parts = np.floor(within * (sizes // max(10, n / 200)).clip(1)[levels])
            spikes = exact & (counts >= max(5 * np.median(counts), 10))
            cuts = level_cuts | (np.diff(parts) != 0) | spikes[1:] | spikes[:-1]
            spare = 0.5
        first, last = (
            np.flatnonzero(each) for each in (np.append(True, cuts), np.append(cuts, True))
        )
        totals = np.add.reduceat(weights, first)
        (lows, highs) = values[np.array([first, last])]
        means = np.add.reduceat(weights * values, first) / totals
        if not (cuts.all() and exact.all()):
            kept = np.where(first == last, exact[first] & (counts[first] >= 3), exact.all())
            blurred = _blurred_ends(values, first, last, (step, decimals))
            lows, highs = np.where(kept, [lows, highs], blurred)
            means = np.where(first == last, lows / 2 + highs / 2, means)
        return cls(
            {
                "lows": lows,
                "highs": highs,
                "counts": totals,
                "means": means,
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
        low = self.lows[0]
        high = self.highs[-1]
        return abs(values - (low / 2 + high / 2)) > high - low

    def is_point_mass(self, values: np.ndarray) -> np.ndarray:
        """Whether each is a value that a twentieth of the rows hold."""
        cell = self._nearest_cell(values)
        return ((self.lows == self.highs) & (self.counts > self.counts.sum() / 20))[cell]

    def level_of(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(values), np.nan, self.levels[self._nearest_cell(values)])

    def log_densities(self, values: np.ndarray) -> np.ndarray:
        """Of each value, given its level; 0 for a gap. A point mass off any grid has width 1."""
        step = self.step
        cell = self._nearest_cell(values)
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

    @np.errstate(over="ignore", invalid="ignore")
    def smooth_log_densities(self, values: np.ndarray) -> np.ndarray:
        """As ``log_densities``, for a smoothed column, and in its standard deviations."""
        shares = self.shares
        size = abs(self.means).max() or 1
        means = self.means / size
        values = values / size
        spread = np.sqrt(shares @ (means - shares @ means) ** 2) or 1
        widths = np.bincount(self.levels, (self.highs - self.lows) / size / spread)
        variances = _BANDWIDTH**2 + widths**2 / 12
        squares = ((values[:, None] - means) / spread).clip(-1e6, 1e6) ** 2 / variances
        found = logsumexp(np.log(shares) - (squares + np.log(2 * np.pi * variances)) / 2, axis=1)
        return found - np.log(shares)[self.levels[self._nearest_cell(values * size)]]

    def log_margin(self, values: np.ndarray, smooth: bool) -> np.ndarray:
        """The log density of each known value, whatever the other columns hold."""
        within = self.smooth_log_densities(values) if smooth else self.log_densities(values)
        return within + np.log(self.shares)[self.levels[self._nearest_cell(values)]]

    def misses(self, values: np.ndarray) -> np.ndarray:
        """Whether each lies over a quarter of a standard deviation from any possible value."""
        spread = np.sqrt(self.moments(self.shares[None])[1][0])
        return abs(self.possible(values) - values) > spread / 4

    def _on_grid(self, values: np.ndarray) -> np.ndarray:
        if not self.step:
            return values
        values = self.lows[0] + self.step * np.rint((values - self.lows[0]) / self.step)
        return values.round(self.state["decimals"])

    def possible(self, values: np.ndarray) -> np.ndarray:
        cell = self._nearest_cell(values)
        return self._on_grid(values).clip(self.lows[cell], self.highs[cell])

    def possible_or_beyond(self, values: np.ndarray) -> np.ndarray:
        """A value past either end stays there, unless it would be the first of its sign."""
        low = self.lows[0]
        high = self.highs[-1]
        found = self._on_grid(values)
        beyond = ((found < low) & (found * low > 0)) | ((found > high) & (found * high > 0))
        return np.where(beyond, found, self.possible(values))

    @property
    def has_finite_moments(self) -> bool:
        return bool(np.isfinite(self.moments(self.shares[None])).all())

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
        means = self.state["means"]
        centre = np.average(self.state["means"], weights=self.counts)
        powers = means - centre, (means - centre) ** 2 + (self.highs - self.lows) ** 2 / 12
        first, second = (
            np.einsum(
                "rl,l->r", chances, np.bincount(self.levels, self.counts * power) / self.totals
            )
            for power in powers
        )
        return centre + first, (second - first**2).clip(0)

    def best(self, chances: np.ndarray, means: np.ndarray | None = None) -> np.ndarray:
        """The possible value nearest to each row's mean."""
        return self.possible(self.moments(chances)[0] if means is None else means)

    @cached_property
    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """Each level's likeliest value, and its log density within the level."""
        values = self.possible(self.state["means"])
        heights = self.log_densities(values)
        best = np.lexsort([heights, self.levels])[np.bincount(self.levels).cumsum() - 1]
        return values[best], heights[best]

    def between(self, low: float, high: float) -> "Levels | None":
        """The same column, cut to those ends. A level that is left with nothing has no weight."""
        if self.step:
            steps = (np.array([low, high]) - self.lows[0]) / self.step + [-1e-6, 1e-6]
            ends = self.lows[0] + self.step * np.array([np.ceil(steps[0]), np.floor(steps[1])])
            low, high = ends.round(self.state["decimals"])
        lows = self.lows.clip(low)
        highs = self.highs.clip(max=high)
        if not (kept := lows <= highs).any():
            return None
        widths = self.highs - self.lows + self.step
        parts = np.where(widths > 0, (highs - lows + self.step) / (widths + (widths == 0)), 1)
        cut = {"lows": lows, "highs": highs, "counts": self.counts * parts.clip(1e-12)}
        cut |= {"means": lows / 2 + highs / 2, "levels": self.levels}
        return Levels(self.state | {name: array[kept] for name, array in cut.items()})

    @cached_property
    def scores(self) -> np.ndarray:
        """Each level's mean if the column were made normal, scaled to a variance of 1."""
        shares = self.shares
        edges = ndtri(np.append(0, shares.cumsum()).clip(0, 1))
        means = -np.diff(np.exp(-(edges**2) / 2)) / shares.clip(1e-12)
        return means / (np.sqrt(shares @ means**2) or 1)

    @cached_property
    def curves(self) -> np.ndarray:
        """By level: the normal score, then what the value and the squared score each add to it."""
        shares = self.shares
        found = [np.ones(self.size), self.scores]
        for curve in self.means / (abs(self.means).max() or 1), self.scores**2:
            spread = np.sqrt(shares @ (curve - shares @ curve) ** 2)
            rest = curve - sum(each * (shares @ (each * curve)) for each in found)
            if (left := np.sqrt(shares @ rest**2)) > 0.15 * spread + 1e-12:
                found.append(rest / left)
        return np.transpose(found[1:])

    def smoother(self, strength: float) -> np.ndarray:
        """Shrinks the curvature of weights across the levels, the less where rows are many."""
        if strength == np.inf:  # only a straight line in the scores is left
            shares = self.shares
            scores = self.scores
            return shares * (1 + np.outer(scores, scores))
        bends = np.diff(np.eye(self.size), 2, axis=0)
        evidence = np.diag(self.totals.clip(1) / 100)
        strength *= min(self.size / 32, 1.25) ** 4  # wide levels leave little curvature to shrink
        strength *= _SMOOTHING * min(400 / self.totals.sum(), 1.5) ** 1.75
        return np.linalg.solve(evidence + strength * bends.T @ bends, evidence)
