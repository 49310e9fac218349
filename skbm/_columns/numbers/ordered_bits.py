"""Columns of any kind for a machine that has binary units alone.

Bit k of an ordinal column says that it lies above level k, and a categorical column has a bit for
each code. The machine learns which patterns are valid. An invalid one reads as the nearest.
"""

import numpy as np

from skbm._models.units.units import Units


class OrderedBits:
    def __init__(self, groups: Units, ordinals: list[int]) -> None:
        self.groups, self.ordinals = groups, [c for c in ordinals if groups.sizes[c] > 1]
        self.sizes = groups.sizes - np.isin(np.arange(len(groups.sizes)), self.ordinals)
        self._kept = np.delete(np.arange(groups.n_units), groups.starts[self.ordinals])

    def _levels(self, column: int) -> slice:
        first = self.groups.starts[column]
        return slice(first, first + self.groups.sizes[column])

    def from_groups(self, values: np.ndarray) -> np.ndarray:
        values = values.copy()
        for levels in map(self._levels, self.ordinals):
            values[:, levels] = values[:, levels][:, ::-1].cumsum(axis=1)[:, ::-1]
        return np.ascontiguousarray(values[:, self._kept])

    def to_groups(self, means: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """The chance of each level and code. ``rng`` breaks the ties of invalid patterns."""
        out, groups = np.ones((len(means), self.groups.n_units)), self.groups.categorical
        out[:, self._kept] = means
        for levels in map(self._levels, self.ordinals):
            out[:, levels] = -np.diff(-np.sort(-out[:, levels]), append=0)
        out[:, groups.units] += 1e-9 * (rng.random((len(out), len(groups.units))) if rng else 1)
        out[:, groups.units] = groups.mean(np.log(out[:, groups.units]))
        return out
