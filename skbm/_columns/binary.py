"""How the user's numbers map to binary units and back: the ``binarize`` rule."""

import math
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._columns.survey import Ranges
from skbm._training.settings import is_auto
from skbm._training.table import BLOCK_CELLS
from skbm._utils.checks import Matrix, as_dense

_SELDOM = 0.25  # of the counts above zero lie past mid-range
_FEWEST_FOR_PAIRS = 5  # rows; in fewer, any column may show just two values
_PROBABILITIES_ONLY = (
    "With binarize=None, X must hold probabilities, but it runs from {:g} to {:g}. Scale it to "
    "[0, 1], or use binarize='auto'."
)


class BinaryCoding(NamedTuple):
    """Under "pairs" the three numbers are arrays, with a value for each binary column."""

    kind: str  # "range" keeps grey levels, "threshold" cuts them, "probability" draws from them
    low: Any  # what an off unit is written as
    high: Any
    threshold: Any  # strictly above is on
    dtype: str

    @classmethod
    def spanning(cls, kind: str, low: float, high: float, dtype: DTypeLike) -> "BinaryCoding":
        # The margin keeps a value at mid-range off, however rescaling the data has rounded it.
        threshold = low / 2 + high / 2 + 2e-7 * (high / 2 - low / 2)
        return cls(kind, low, high, threshold, _dtype_holding(low, high, dtype))

    @classmethod
    def fit(
        cls,
        binarize: Any,
        X: Matrix,
        rows: np.ndarray,
        columns: np.ndarray,
        ranges: Ranges,
        streaming: bool,
    ) -> "BinaryCoding":
        lows, highs, dtype = ranges.lows[columns], ranges.highs[columns], X.dtype
        if is_auto(binarize) and (
            special := cls._for_pairs_or_counts(X, rows, columns, lows, highs)
        ):
            return special
        seen = lows <= highs
        lows, highs = (lows[seen], highs[seen]) if seen.any() else (np.zeros(1), np.ones(1))
        low, high = float(lows.min()), float(highs.max())
        if binarize is None:
            coding = cls("probability", 0.0, 1.0, 0.5, np.dtype(dtype).str)
        elif is_auto(binarize):
            if (streaming or low == high) and low >= 0 and high <= 1:
                low, high = 0.0, 1.0
            elif low == high:
                low, high = min(low, 0), max(high, 0)
            coding = cls.spanning("range", low, high, dtype)
        elif (
            isinstance(binarize, Real)
            and not isinstance(binarize, bool)
            and math.isfinite(binarize)
        ):
            cut = float(binarize)
            low, high = min(low, cut), high if high > cut else cut + max(1, abs(cut))
            coding = cls("threshold", low, high, cut, _dtype_holding(low, high, dtype))
        elif _is_range(binarize):
            coding = cls.spanning("range", float(binarize[0]), float(binarize[1]), dtype)
        else:
            raise ValueError(
                "binarize must be 'auto', a threshold, a (low, high) pair with low < high, or "
                f"None; got {binarize!r}."
            )
        if not coding.check_range(float(lows.min()), float(highs.max())):
            coding._check_columns(lows, highs)
        return coding

    @classmethod
    def _for_pairs_or_counts(
        cls, X: Matrix, rows: np.ndarray, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray
    ) -> "BinaryCoding | None":
        varying = lows < highs
        if not varying.any() or (
            lows[varying].min() >= 0 and highs.max() <= 1 and np.ptp(highs[varying]) == 0
        ):
            return None
        some = rows[
            np.linspace(
                0, len(rows) - 1, min(len(rows), 4 * BLOCK_CELLS // X.shape[1] + 8), dtype=int
            )
        ]
        cells = as_dense(X[some][:, columns])
        gaps, counts = np.isnan(cells), cells[cells > 0]
        two_valued = (gaps | (cells == lows) | (cells == highs)).all()
        if (
            lows.min() == 0
            and highs.max() > 1
            and 0 < len(counts) < (~gaps).sum() / 2
            and (counts == counts.round()).all()
            and (counts > highs.max() / 2).mean() < _SELDOM
            and not two_valued
        ):
            return cls("threshold", 0.0, 1.0, 0.0, np.dtype(X.dtype).str)
        unlike = np.ptp(lows[varying]) > 0 or np.ptp(highs[varying]) > 0
        if unlike and len(rows) > _FEWEST_FOR_PAIRS and two_valued:
            lows, highs = np.where(lows <= highs, lows, 0), np.where(lows <= highs, highs, 1)
            return cls("pairs", lows, highs, lows / 2 + highs / 2, np.dtype(X.dtype).str)
        return None

    def _check_columns(self, lows: np.ndarray, highs: np.ndarray) -> None:
        varying = highs > lows
        lost = varying & ((highs <= self.threshold) | (lows > self.threshold))
        if self.kind != "probability" and lost.sum() > 0.4 * varying.sum():
            warnings.warn(
                f"Cutting X at {self.threshold:g} makes {lost.sum()} of its {varying.sum()} "
                "varying columns constant, so the model learns nothing from them. If they are in "
                "unlike units, give an RBM visible='auto', or put a MinMaxScaler first; for "
                "outliers, set binarize to a threshold (such as 0) or a (low, high) pair.",
                stacklevel=2,
            )

    def check_range(self, low: float, high: float) -> bool:
        """Refuses or warns about values that do not suit the coding. Returns whether it warned."""
        if self.kind == "probability" and (low < 0 or high > 1):
            raise ValueError(_PROBABILITIES_ONLY.format(low, high))
        if self.kind != "range":
            return False
        span = self.high - self.low
        outside = low < self.low - span / 2 or high > self.high + span / 2
        shrunk = low < high and (low, high) == (0, 1) and span > 8 and self.threshold > 1
        if outside or shrunk:
            warnings.warn(
                f"X runs from {low:g} to {high:g}, far from the range {self.low:g} to "
                f"{self.high:g} that the model reads as off to on. Scale X as the training data "
                "was scaled, or fit with binarize=(low, high).",
                stacklevel=2,
            )
            return True
        return False

    def _encode(self, values: np.ndarray, dtype: DTypeLike, graded: bool) -> np.ndarray:
        if not graded or self.kind in ("threshold", "pairs"):
            if (
                values.dtype.kind in "iu" and self.kind != "pairs"
            ):  # an integer bound spares a conversion to float
                return (values > int(np.floor(self.threshold))).astype(dtype)
            bits = (values > self.threshold).astype(dtype)
            if values.dtype.kind == "f" and values.size and np.isnan(values.max()):
                bits[np.isnan(values)] = np.nan
            return bits
        if (self.low, self.high) == (0, 1):
            return values.astype(dtype).clip(0, 1)
        exact = np.result_type(values.dtype, dtype)
        levels = np.subtract(values, self.low, dtype=exact)
        levels /= exact.type(self.high) - exact.type(self.low)
        return levels.clip(0, 1, out=levels).astype(dtype, copy=False)

    def encode(self, rows: Matrix, dtype: DTypeLike, graded: bool) -> Matrix:
        """Bits, or grey levels from 0 to 1 if ``graded``. Sparse rows stay so if zero is off."""
        pairs = self.kind == "pairs"
        if sparse.issparse(rows) and not self._encode(np.zeros(1), dtype, graded).any():
            coding = self._replace(threshold=self.threshold[rows.indices]) if pairs else self
            values = coding._encode(rows.data, dtype, graded)
            return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
        return self._encode(as_dense(rows), dtype, graded)

    def decode_bits(self, bits: np.ndarray) -> np.ndarray:
        return np.where(bits, *np.array([self.high, self.low]).astype(self.dtype))

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        return (1 - means) * self.low + means * self.high


def _is_range(binarize: Any) -> bool:
    return (
        isinstance(binarize, tuple | list | np.ndarray)
        and np.shape(binarize) == (2,)
        and all(isinstance(end, Real) for end in binarize)
        and -np.inf < binarize[0] < binarize[1] < np.inf
    )


def _dtype_holding(low: float, high: float, dtype: DTypeLike) -> str:
    ends = np.array([low, high])
    with np.errstate(invalid="ignore", over="ignore"):
        holds = np.allclose(ends.astype(dtype), ends, rtol=1e-7, atol=0)
    return np.dtype(dtype if holds else np.float64).str
