"""Ordinal columns as ordered bits, and if need be categorical ones as a bit for each code.

Bit k says that a value lies above level k. Graded, it rises from that level's mean to the next.
The machine learns which patterns are valid, and an invalid one reads as the nearest.
"""

import numpy as np

from skbm._coding.levels import Levels
from skbm._models.units.units import BINARY, Units
from skbm._utils.checks import Matrix, as_dense


class OrderedBits:
    def __init__(self, groups: Units, ordinals: dict[int, Levels], bits_alone: bool) -> None:
        self.groups = groups
        self.ordinals = [c for c, levels in ordinals.items() if levels.size > 1]
        ordered = np.isin(np.arange(len(groups.sizes)), self.ordinals)
        self.sizes = groups.sizes - ordered
        split = ordered | bits_alone
        self.visible = Units(
            np.where(split, BINARY, groups.kinds).repeat(np.where(split, self.sizes, 1))
        )
        self._kept = np.delete(np.arange(groups.n_units), groups.starts[self.ordinals])
        self.units = np.flatnonzero(ordered.repeat(self.sizes))  # those that are steps
        self._owners = np.arange(len(self.ordinals)).repeat(self.sizes[self.ordinals])
        ends = [
            (own.edges[1:-1], own.means[:-1], np.diff(own.means))
            for own in map(ordinals.__getitem__, self.ordinals)
        ]
        self._cuts, self._starts, self._widths = np.hstack([np.zeros((3, 0)), *ends])

    def encode(self, rows: Matrix, graded: bool) -> np.ndarray:
        """The values of the steps."""
        cells = as_dense(rows[:, self.ordinals])[:, self._owners]
        with np.errstate(over="ignore"):
            steps = (cells - self._starts) / self._widths if graded else np.sign(cells - self._cuts)
        return steps.clip(0, 1)

    def to_groups(self, means: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The chance of each level and code. ``rng`` breaks the ties of invalid patterns."""
        out = np.ones((len(means), self.groups.n_units))
        groups = self.groups.categorical
        out[:, self._kept] = means
        for first, size in zip(
            self.groups.starts[self.ordinals], self.groups.sizes[self.ordinals], strict=True
        ):
            levels = out[:, first : first + size]
            levels[:] = -np.diff(-np.sort(-levels), append=0)
        out[:, groups.units] += 1e-9 * (rng.random((len(out), len(groups.units))) if rng else 1)
        out[:, groups.units] = groups.mean(np.log(out[:, groups.units]))
        return out
