"""Flags and word counts as features, by one linear map that keeps sparse rows sparse."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from skbm._coding.columns import Columns
from skbm._coding.survey import Survey
from skbm._utils.matrices import Matrix, as_dense

_MOST_UNEQUAL = 3.0  # between two words' scales; TF-IDF stays within it, and unlike units do not


class Bits(NamedTuple):
    """Feature k is gains[k] * (cell - lows[k]), or means[k] if the cell is missing."""

    sources: np.ndarray
    lows: np.ndarray
    gains: np.ndarray
    means: np.ndarray

    @classmethod
    def fit(cls, survey: Survey, columns: Columns) -> tuple[Self, float]:
        """Features that are about 1 where they are on, and their total variance."""
        sources = columns.groups.binary.columns
        lows = np.full(len(sources), columns.bits.low, float)
        spans = np.full(len(sources), columns.bits.high, float) - lows
        spans = np.where(spans, spans, np.maximum(abs(lows), 1))

        def terms(values: np.ndarray, places: np.ndarray) -> np.ndarray:
            ratios = np.nan_to_num((values - lows[places]) / spans[places])
            return np.array([~np.isnan(values), ratios != 0, ratios, ratios**2])

        n_known, n_on, sums, squares = survey.totals(sources, terms)
        scales = np.ones(len(sources))
        if columns.word_sizes:
            sizes = np.sqrt((squares + 1) / (n_on + 1))
            natural = sizes * abs(spans)
            weights = natural / np.median(natural[n_on > 0] if n_on.any() else natural)
            scales = weights.clip(1 / _MOST_UNEQUAL, _MOST_UNEQUAL) / sizes
        means = scales * sums / n_known.clip(1)
        variances = scales**2 * squares / n_known.clip(1) - means**2
        return cls(sources, lows, scales / spans, means), float(variances.sum())

    def times(self, gain: float) -> Self:
        return self._replace(gains=gain * self.gains, means=gain * self.means)

    def transform(self, rows: Matrix) -> Matrix:
        cells = rows if len(self.sources) == rows.shape[1] else rows[:, self.sources]
        if sparse.issparse(cells) and not self.lows.any():
            values = cells.data * self.gains[cells.indices]
            values = np.where(np.isnan(values), self.means[cells.indices], values)
            return sparse.csr_array((values, cells.indices, cells.indptr), shape=cells.shape)
        values = (as_dense(cells) - self.lows) * self.gains
        return np.where(np.isnan(values), self.means, values)

    def restore(self, features: Matrix, numbers: np.ndarray) -> None:
        numbers[:, self.sources] = self.lows + as_dense(features) / self.gains

    def names(self, column_names: np.ndarray) -> list[str]:
        return [f"{name}_value" for name in column_names[self.sources]]
