"""Groups of units of which exactly one is on: a categorical column, or a label."""

import numpy as np


class Categorical:
    def __init__(self, columns: np.ndarray, units: np.ndarray, sizes: np.ndarray) -> None:
        self.columns = columns
        self.units = units
        self.sizes = sizes
        self.count: np.ndarray | float = sizes
        self.starts = sizes.cumsum() - sizes

    def _spread(self, per_group: np.ndarray) -> np.ndarray:
        return per_group.repeat(self.sizes, axis=-1)

    def energy(self, values: np.ndarray) -> np.ndarray:
        return np.zeros_like(values)

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        peaks = np.maximum.reduceat(fields, self.starts, axis=-1)  # logaddexp is not vectorised
        terms = np.exp(fields - self._spread(peaks))
        return peaks + np.log(np.add.reduceat(terms, self.starts, axis=-1))

    def mean(self, fields: np.ndarray) -> np.ndarray:
        return np.exp(fields - self._spread(self.cumulant(fields)))

    def positions(self, scores: np.ndarray) -> np.ndarray:
        """Where each group has its first highest score, counted over all the groups."""
        best = scores == self._spread(np.maximum.reduceat(scores, self.starts, axis=-1))
        n = len(self.units)
        return np.minimum.reduceat(np.where(best, np.arange(n), n), self.starts, axis=-1)

    def mode(self, means: np.ndarray) -> np.ndarray:
        return np.arange(len(self.units)) == self._spread(self.positions(means))

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.mode(fields + rng.gumbel(size=fields.shape))

    def fields_at(self, means: np.ndarray) -> np.ndarray:
        return np.log(means.clip(1e-7))

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return np.log((totals + 0.5) / (counts + self._spread(self.sizes) / 2))
