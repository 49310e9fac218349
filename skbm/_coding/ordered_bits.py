"""Ordinal columns as ordered bits (a thermometer code), and if need be a bit for each category.

Bit k says that a value lies above level k. Graded, it rises from that level's mean to the next.
The machine learns which patterns are valid, and an invalid one reads as the nearest.
"""

import numpy as np

from skbm._coding.levels import Levels, graded_steps
from skbm._models.units.units import BINARY, Units
from skbm._utils.matrices import Matrix, as_dense


class OrderedBits:
    def __init__(self, groups: Units, ordinals: dict[int, Levels], splits_codes: bool) -> None:
        self.groups = groups
        self.ordinals = [c for c, levels in ordinals.items() if levels.size > 1]
        is_stepped = np.isin(np.arange(len(groups.sizes)), self.ordinals)
        self.sizes = groups.sizes - is_stepped
        is_split = is_stepped | splits_codes
        kinds = np.where(is_split, BINARY, groups.kinds)
        self.visible = Units(kinds.repeat(np.where(is_split, self.sizes, 1)))
        self._kept = np.delete(np.arange(groups.n_units), groups.starts[self.ordinals])
        self.units = np.flatnonzero(is_stepped.repeat(self.sizes))  # those that are steps
        self._owners = np.arange(len(self.ordinals)).repeat(self.sizes[self.ordinals])
        ends = [
            (own.edges[1:-1], own.means[:-1], np.diff(own.means))
            for own in map(ordinals.__getitem__, self.ordinals)
        ]
        self._cuts, self._starts, self._widths = np.hstack([np.zeros((3, 0)), *ends])

    def encode(self, rows: Matrix, graded: bool) -> np.ndarray:
        """The values of the steps."""
        cells = as_dense(rows[:, self.ordinals])[:, self._owners]
        if graded:
            return graded_steps(cells, self._starts, self._widths)
        with np.errstate(over="ignore"):
            return np.sign(cells - self._cuts).clip(0)  # which keeps a NaN

    def to_groups(self, means: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The chance of each level and code. ``rng`` breaks the ties of invalid patterns."""
        out = np.ones((len(means), self.groups.n_units))
        groups = self.groups.categorical
        out[:, self._kept] = means
        for column in self.ordinals:
            first = self.groups.starts[column]
            levels = out[:, first : first + self.groups.sizes[column]]
            # These are the chances of reaching each level, which must fall.
            reached = np.sort(levels)[:, ::-1]
            levels[:] = -np.diff(reached, append=0)
        out[:, groups.units] += 1e-9 * (rng.random((len(out), len(groups.units))) if rng else 1)
        out[:, groups.units] = groups.mean(np.log(out[:, groups.units]))
        return out
