"""Ordinal columns as ordered bits, and if need be categorical ones as a bit for each code.

Bit k says that a value lies above level k. Graded, it rises from that level's mean to the next.
The machine learns which patterns are valid, and an invalid one reads as the nearest.
"""

import numpy as np

from skbm._columns.numbers.ordinal import Levels
from skbm._models.units.units import BINARY, Units


class OrderedBits:
    def __init__(self, groups: Units, ordinals: dict[int, Levels], bits_alone: bool) -> None:
        self.groups, self.ordinals = (
            groups,
            [c for c, levels in ordinals.items() if levels.size > 1],
        )
        ordered = np.isin(np.arange(len(groups.sizes)), self.ordinals)
        self.sizes, split = groups.sizes - ordered, ordered | bits_alone
        self.visible = Units(
            np.where(split, BINARY, groups.kinds).repeat(np.where(split, self.sizes, 1))
        )
        self._kept = np.delete(np.arange(groups.n_units), groups.starts[self.ordinals])
        self._steps = np.flatnonzero(ordered.repeat(self.sizes))
        self._owners = np.arange(len(ordered)).repeat(self.sizes)[self._steps]
        ends = [
            (own.edges[1:-1], own.means[:-1], np.diff(own.means))
            for own in map(ordinals.__getitem__, self.ordinals)
        ]
        self._cuts, self._starts, self._widths = np.hstack([np.zeros((3, 0)), *ends])

    def encode(self, rows: np.ndarray, grouped: np.ndarray, graded: bool) -> np.ndarray:
        """From the rows, and their one-hot units."""
        out, cells = grouped.take(self._kept, axis=1), rows[:, self._owners]
        with np.errstate(over="ignore"):
            steps = (cells - self._starts) / self._widths if graded else np.sign(cells - self._cuts)
        out[:, self._steps] = steps.clip(0, 1)
        return out

    def to_groups(self, means: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The chance of each level and code. ``rng`` breaks the ties of invalid patterns."""
        out, groups = np.ones((len(means), self.groups.n_units)), self.groups.categorical
        out[:, self._kept] = means
        for first, size in zip(
            self.groups.starts[self.ordinals], self.groups.sizes[self.ordinals], strict=True
        ):
            levels = out[:, first : first + size]
            levels[:] = -np.diff(-np.sort(-levels), append=0)
        out[:, groups.units] += 1e-9 * (rng.random((len(out), len(groups.units))) if rng else 1)
        out[:, groups.units] = groups.mean(np.log(out[:, groups.units]))
        return out
