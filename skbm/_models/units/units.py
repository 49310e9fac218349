"""Columns of any kinds, as units in column order."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from skbm._kernels.units import UnitKernels
from skbm._models.units.binary import Binary
from skbm._models.units.categorical import Categorical
from skbm._models.units.gaussian import Gaussian
from skbm._models.units.kind import UnitKind
from skbm._utils.matrices import as_dense

# The kinds of column. Any positive kind is a categorical group of that size.
BINARY = 0
GAUSSIAN = -1


class Units:
    """Has the methods of a ``UnitKind``, over whole rows."""

    def __init__(self, kinds: np.ndarray, precisions: np.ndarray | None = None) -> None:
        self.kinds = kinds
        self.sizes = np.maximum(kinds, 1)
        self.starts = self.sizes.cumsum() - self.sizes
        self.n_units = int(self.sizes.sum())
        self.column_of = np.arange(len(kinds)).repeat(self.sizes)  # for each unit

        def where(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.flatnonzero(columns), np.flatnonzero(columns.repeat(self.sizes))

        precisions = np.ones((kinds == GAUSSIAN).sum()) if precisions is None else precisions
        self.binary = Binary(*where(kinds == BINARY))
        self.gaussian = Gaussian(*where(kinds == GAUSSIAN), precisions)
        self.categorical = Categorical(*where(kinds > 0), kinds[kinds > 0])
        every: list[UnitKind] = [self.binary, self.gaussian, self.categorical]
        self.present = [kind for kind in every if len(kind.units)]
        self.counts = np.empty(len(kinds))  # of the values that each column can take
        for kind in self.present:
            self.counts[kind.columns] = kind.count
        self.all_binary = len(self.binary.units) == self.n_units

    @classmethod
    def of_bits(cls, n_units: int) -> "Units":
        return cls(np.full(n_units, BINARY))

    def with_bits(self, n_bits: int) -> "Units":
        """These units and then some binary ones, such as a model's hidden units."""
        return Units(np.append(self.kinds, np.full(n_bits, BINARY)), self.gaussian.precisions)

    def kernels(self, coupled: ArrayLike = ()) -> UnitKernels:
        """The units' kernels, which leave the ``coupled`` columns to the couplings' kernels."""
        free_groups = np.setdiff1d(self.categorical.columns, coupled)
        groups = np.append(free_groups, np.setdiff1d(self.categorical.columns, free_groups))
        return UnitKernels(
            self.n_units,
            self.gaussian.units.astype(np.int32),
            self.gaussian.precisions,
            self.starts[groups].astype(np.int32),
            self.sizes[groups].astype(np.int32),
            len(free_groups),
            np.isin(self.binary.columns, coupled).sum(),
        )

    def _by_unit(self, method: Callable[..., np.ndarray], *arrays: np.ndarray) -> np.ndarray:
        out = np.empty(arrays[0].shape)
        for kind in self.present:
            units = kind.units if len(self.present) > 1 else slice(None)
            out[..., units] = method(kind, *(array[..., units] for array in arrays))
        return out

    def energy(self, values: np.ndarray) -> np.ndarray | float:
        """The units' own energy in each row. A missing value adds nothing."""
        units = self.gaussian.units
        if not len(units):
            return 0.0
        return np.nansum(self.gaussian.energy(as_dense(values[..., units])), axis=-1)

    def cumulant(self, fields: np.ndarray) -> np.ndarray:
        out = np.empty((*fields.shape[:-1], len(self.kinds)))
        for kind in self.present:
            out[..., kind.columns] = kind.cumulant(fields[..., kind.units])
        return out

    def mean(self, fields: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, f: kind.mean(f), fields)

    def mode(self, means: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, m: kind.mode(m), means)

    def draw(self, fields: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self._by_unit(lambda kind, f: kind.draw(f, rng), fields)

    def fields_at(self, means: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, m: kind.fields_at(m), means)

    def fields_for(self, totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return self._by_unit(lambda kind, t, c: kind.fields_for(t, c), totals, counts)

    def missing_columns(self, values: np.ndarray) -> np.ndarray:
        """Which columns of each row are missing."""
        return np.isnan(values[..., self.starts])

    def count_completions(self, rows: np.ndarray) -> np.ndarray:
        """How many ways each row can be completed. Only counts below 2**40 are exact."""
        bits = np.log2(self.counts).clip(max=40)
        return np.rint(2 ** (self.missing_columns(rows) * bits).sum(axis=1).clip(max=40)).astype(
            np.int64
        )

    def list_completions(self, rows: np.ndarray) -> np.ndarray:
        """Every completion of the first row, then of the second, and so on."""
        counts = self.count_completions(rows)
        owners = np.arange(len(rows)).repeat(counts)
        imputed = np.nan_to_num(rows)[owners]
        # A completion's number within its row is read as digits, one for each missing value.
        numbers = np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
        missing = self.missing_columns(rows)
        while missing.any():
            columns = missing.argmax(axis=1)
            left = missing.sum(axis=1) > 0
            missing[np.arange(len(rows)), columns] = False
            lines = np.flatnonzero(left[owners])
            column = columns[owners[lines]]
            grouped = self.kinds[column] > 0
            numbers[lines], digits = np.divmod(
                numbers[lines], np.where(grouped, self.kinds[column], 2)
            )
            imputed[lines, self.starts[column] + digits * grouped] = np.where(grouped, 1, digits)
        return imputed

    def log_densities(self, values: np.ndarray, fields: np.ndarray) -> np.ndarray:
        """log p of each row's known cells, if the columns are independent under these fields."""
        normalisers = (self.cumulant(fields) * ~self.missing_columns(values)).sum(axis=-1)
        return np.nansum(values * fields, axis=-1) - self.energy(values) - normalisers

    def entropy(self, fields: np.ndarray) -> float:
        """The entropy of independent columns with these fields, and precisions of 1."""
        own_energy = len(self.gaussian.units) / 2
        return float(self.cumulant(fields).sum() - (fields * self.mean(fields)).sum() + own_energy)
