"""Rectified features: how far each unit's standardised input passes a threshold.

A feature is gain * max(0, (f - mean(f)) / std(f) - threshold), for the unit's input f. Such units
keep how strongly a pattern is present, which a sigmoid loses (Nair and Hinton 2010).
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

_REMEMBERED_ROWS = 500  # of a stream, whose older rows met other weights


def spread_thresholds(count: int, middle: float, spread: float) -> np.ndarray:
    """Units that look the same way then bend at different places."""
    return middle + spread * ndtri((np.arange(count) + 0.5) / count)


class Rectifier(NamedTuple):
    means: np.ndarray  # of the units' inputs
    variances: np.ndarray
    thresholds: np.ndarray  # in standard deviations
    gain: float
    n_rows: int

    @classmethod
    def fit(
        cls,
        fields: np.ndarray,
        weights: np.ndarray,
        thresholds: np.ndarray,
        total_variance: float,
        earlier: Self | None = None,
    ) -> Self:
        """The gain gives normal inputs that total variance, to suit a linear model's penalty."""
        n_rows = len(fields)
        shares = weights / weights.sum()
        means = np.einsum("r,ru->u", shares, fields)
        variances = np.einsum("r,ru->u", shares, (fields - means) ** 2)
        if earlier:
            n_old = min(earlier.n_rows, _REMEMBERED_ROWS)
            n_rows += n_old
            old = n_old / n_rows
            shift = earlier.means - means
            variances += old * (earlier.variances - variances + (1 - old) * shift**2)
            means += old * shift
        tails = ndtr(-thresholds)
        heights = np.exp(-(thresholds**2) / 2) / np.sqrt(2 * np.pi)
        firsts = heights - thresholds * tails
        seconds = (1 + thresholds**2) * tails - thresholds * heights
        gain = float(np.sqrt(total_variance / (seconds - firsts**2).sum()))
        return cls(means, variances, thresholds, gain, n_rows)

    @property
    def spreads(self) -> np.ndarray:
        # A unit whose input hardly varies must not have its rounding errors blown up.
        return np.sqrt(self.variances + 1e-4 * self.variances.mean() + 1e-12)

    def affine(self, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The (input, unit) weights and the biases whose positive part is the features."""
        scales = self.gain / self.spreads
        return weights * scales, (biases - self.means) * scales - self.gain * self.thresholds

    def fields(self, features: np.ndarray) -> np.ndarray:
        """The units' inputs. At zero, that is the mean of a normal one below its threshold."""
        below = -np.exp(-(self.thresholds**2) / 2) / np.sqrt(2 * np.pi) / ndtr(self.thresholds)
        scores = np.where(features > 0, features / self.gain + self.thresholds, below)
        return self.means + self.spreads * scores
