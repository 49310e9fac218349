"""A visible layer: columns of any kinds, as units in column order."""

from collections.abc import Callable

import numpy as np

from skbm._inference.units.base import UnitType
from skbm._inference.units.binary import Binary
from skbm._inference.units.categorical import Categorical
from skbm._inference.units.gaussian import Gaussian

BINARY, GAUSSIAN = 0, -1  # any positive kind is a categorical group of that size


class VisibleLayer:
    """Has the methods of a ``UnitType``, over whole rows."""

    def __init__(self, kinds: np.ndarray, precisions: np.ndarray | None = None) -> None:
        self.kinds = kinds
        self.sizes = np.maximum(kinds, 1)
        self.starts = self.sizes.cumsum() - self.sizes
        self.n_units = int(self.sizes.sum())

        def where(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.flatnonzero(columns), np.flatnonzero(columns.repeat(self.sizes))

        precisions = np.ones((kinds == GAUSSIAN).sum()) if precisions is None else precisions
        self.binary = Binary(*where(kinds == BINARY))
        self.gaussian = Gaussian(*where(kinds == GAUSSIAN), precisions)
        self.categorical = Categorical(*where(kinds > 0), kinds[kinds > 0])
        types: list[UnitType] = [self.binary, self.gaussian, self.categorical]
        self.types = [kind for kind in types if len(kind.units)]
        self.all_binary = len(self.binary.units) == self.n_units

    @classmethod
    def of_bits(cls, n_units: int) -> "VisibleLayer":
        return cls(np.full(n_units, BINARY))

    def _by_unit(self, method: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        out = np.empty(arrays[0].shape)
        for kind in self.types:
            units = kind.units if len(self.types) > 1 else slice(None)
            out[..., units] = method(kind, *(array[..., units] for array in arrays))
        return out

    def energy(self, values: np.ndarray) -> np.ndarray | float:
        """Of whole rows. A gap adds nothing."""
        if self.all_binary:
            return 0.0
        return np.nansum(self._by_unit(lambda kind, v: kind.energy(v), values), axis=-1)

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        out = np.empty((*fields.shape[:-1], len(self.kinds)))
        for kind in self.types:
            out[..., kind.columns] = kind.cumulant(fields[..., kind.units])
        return out

    def mean(self, fields: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, f: kind.mean(f), fields)

    def mode(self, means: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, m: kind.mode(m), means)

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._by_unit(lambda kind, f: kind.draw(f, rng), fields)

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, t, c: kind.fields_for(t, c), totals, counts)

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """Which columns of each row are missing."""
        return np.isnan(values[..., self.starts])

    def log_densities(self, values: np.ndarray, fields: np.ndarray) -> np.ndarray:
        """log p of each row's known cells, if the columns are independent under these fields."""
        normalisers = (self.cumulant(fields) * ~self.gaps(values)).sum(axis=-1)
        return np.nansum(values * fields, axis=-1) - self.energy(values) - normalisers

    def entropy(self, fields: np.ndarray) -> float:
        """Of independent columns, with unit precisions."""
        own_energy = len(self.gaussian.units) / 2
        return float(self.cumulant(fields).sum() - (fields * self.mean(fields)).sum() + own_energy)
