"""How the user's numbers map to binary units and back: the ``binarize`` rule."""

import math
import warnings
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._coding.scale import Scale
from skbm._coding.survey import Ranges, Survey, spaced_rows
from skbm._utils.checks import is_auto
from skbm._utils.matrices import Matrix, as_dense

_PROBABILITIES_ONLY = (
    "With binarize=None, X must hold probabilities, but it runs from {:g} to {:g}. Scale it to "
    "[0, 1], or use binarize='auto'."
)


def check_binarize(binarize: Any) -> None:
    is_number = isinstance(binarize, Real) and not isinstance(binarize, bool)
    is_cut = is_number and math.isfinite(binarize)
    is_range = (
        isinstance(binarize, tuple | list | np.ndarray)
        and np.shape(binarize) == (2,)
        and all(isinstance(end, Real) for end in binarize)
        and -np.inf < binarize[0] < binarize[1] < np.inf
    )
    if not (binarize is None or is_auto(binarize) or is_range or is_cut):
        raise ValueError(
            "binarize must be 'auto', a threshold, a (low, high) pair with low < high, or None; "
            f"got {binarize!r}."
        )


class BinaryCoding(NamedTuple):
    """Each ``kind`` makes bits for the model of p(x), and graded values for features.

    kind         bit                    graded value
    range        x above mid-range      (x - low) / (high - low), clipped to [0, 1]
    threshold    x above the threshold  the bit
    pairs        x is the higher value  the bit
    probability  drawn with chance x    x
    presence     x is not ``low``       log2(1 + x / typical x)

    Under "pairs" and "presence", ``low``, ``high`` and ``threshold`` are arrays by column.
    """

    kind: str
    low: Any  # what an off unit is written as
    high: Any
    threshold: Any  # strictly above is on
    dtype: str
    exact: bool = False  # whether the two values are the only ones that training saw

    @classmethod
    def spanning(cls, low: float, high: float, dtype: DTypeLike) -> "BinaryCoding":
        # The margin keeps a value at mid-range off, however rescaling the data has rounded it.
        threshold = low / 2 + high / 2 + 2e-7 * (high / 2 - low / 2)
        return cls("range", low, high, threshold, _dtype_holding(low, high, dtype))

    @classmethod
    def fit(
        cls, binarize: Any, survey: Survey, columns: np.ndarray, reading: str, more_to_come: bool
    ) -> "BinaryCoding":
        """``reading`` is "bits", "grey" or "counts", and matters only if ``binarize="auto"``."""
        dtype = survey.X.dtype
        lows = survey.ranges.lows[columns]
        highs = survey.ranges.highs[columns]
        if binarize is None:
            coding = cls("probability", 0.0, 1.0, 0.5, dtype.str)
        elif isinstance(binarize, Real):
            cut = float(binarize)
            low = float(lows.min(initial=cut))
            high = float(highs.max(initial=-np.inf))
            if high <= cut:  # no value is on, so one is made up for samples to be written as
                high = cut + max(1, abs(cut))
            coding = cls("threshold", low, high, cut, _dtype_holding(low, high, dtype))
        elif not is_auto(binarize):
            coding = cls.spanning(float(binarize[0]), float(binarize[1]), dtype)
        elif reading == "bits":
            return cls._of_pairs(lows, highs, dtype, more_to_come)
        elif reading == "counts":
            zeros = np.zeros(len(columns))
            return cls("presence", zeros, _typical_sizes(survey, columns), zeros, dtype.str)
        else:
            scale = Scale(survey, columns)
            coding = cls.spanning(float(scale.low), float(scale.high), dtype)
        has_warned = coding.check(survey.X, survey.rows, columns, survey.ranges)
        if not has_warned:
            coding._check_columns(lows, highs)
        return coding

    @classmethod
    def _of_pairs(
        cls, lows: np.ndarray, highs: np.ndarray, dtype: np.dtype, more_to_come: bool
    ) -> "BinaryCoding":
        seen = lows <= highs
        values = np.union1d(lows[seen], highs[seen]).tolist()
        if set(values) <= {0, 1}:
            values = [0.0, 1.0]
        if len(values) == 2 and (values == [0, 1] or (lows < highs).any()):
            return cls.spanning(values[0], values[1], dtype)._replace(exact=True)
        # A flag that is constant so far may yet change.
        undecided = ~seen | (more_to_come & (lows == highs) & np.isin(lows, (0, 1)))
        lows = np.where(undecided, 0, lows)
        highs = np.where(undecided, 1, highs)
        thresholds = np.where(lows < highs, lows / 2 + highs / 2, highs + _slack(lows, highs))
        return cls("pairs", lows, highs, thresholds, dtype.str, exact=True)

    def _check_columns(self, lows: np.ndarray, highs: np.ndarray) -> None:
        varying = highs > lows
        lost = varying & ((highs <= self.threshold) | (lows > self.threshold))
        if self.kind != "probability" and lost.sum() > 0.4 * varying.sum():
            warnings.warn(
                f"Cutting X at {self.threshold:g} makes {lost.sum()} of its {varying.sum()} "
                "varying columns constant, so the model learns nothing from them. If they are in "
                "unlike units, leave visible and binarize at 'auto'.",
                stacklevel=2,
            )

    def check(self, X: Matrix, rows: np.ndarray, columns: np.ndarray, ranges: Ranges) -> bool:
        """Refuses or warns about values that do not suit the coding. Returns whether it warned."""
        some = columns if len(ranges.lows) > 1 else slice(len(columns))
        low = ranges.lows[some].min(initial=np.inf)
        high = ranges.highs[some].max(initial=-np.inf)
        if self.kind == "probability" and (low < 0 or high > 1):
            raise ValueError(_PROBABILITIES_ONLY.format(low, high))
        if self.kind != "range":
            return False
        span = self.high - self.low
        unsuited = (low, high) == (0, 1) and span > 8 and self.threshold > 1
        if low < self.low - span / 2 or high > self.high + span / 2:  # perhaps only a few do
            cells = as_dense(X[spaced_rows(X.shape[1], rows, 2**18, 1)][:, columns])
            far = abs(cells - self.threshold) > span
            unsuited = far.sum() > max(1, (cells != self.low).sum() / 20)
        if unsuited:
            warnings.warn(
                f"X runs from {low:g} to {high:g}, far from the range {self.low:g} to "
                f"{self.high:g} that the model reads as off to on. Scale X as the training data "
                "was scaled, or fit with binarize=(low, high).",
                stacklevel=2,
            )
        return bool(unsuited)

    def _encode(self, values: np.ndarray, dtype: DTypeLike, graded: bool) -> np.ndarray:
        if self.kind == "presence":
            ratios = (values - self.low) / (self.high - self.low)
            signs = np.sign(ratios)
            return (signs * np.log2(1 + abs(ratios)) if graded else abs(signs)).astype(dtype)
        if not graded or self.kind in ("threshold", "pairs"):
            if values.dtype.kind in "iu" and self.kind != "pairs":
                # An integer bound spares a conversion to float.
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
        """Sparse rows stay sparse if zero is off."""
        return self._each(lambda coding, values: coding._encode(values, dtype, graded), rows)

    def _each(self, function: Callable[["BinaryCoding", np.ndarray], Any], rows: Matrix) -> Matrix:
        """Applies a function to each cell. Sparse rows stay sparse if it maps zero to zero."""
        if not sparse.issparse(rows) or function(self, np.zeros(1)).any():
            return function(self, as_dense(rows))
        own = self
        if np.ndim(self.low):
            ends = {
                name: getattr(self, name)[rows.indices] for name in ("low", "high", "threshold")
            }
            own = self._replace(**ends)
        values = function(own, rows.data)
        return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)

    def _is_third(self, values: np.ndarray) -> np.ndarray:
        slack = _slack(self.low, self.high)
        values = values.astype(np.float64)
        return (abs(values - self.low) > slack) & (abs(values - self.high) > slack)

    def third_values(self, rows: Matrix) -> Matrix:
        """Which cells are neither of the two values that training saw."""
        are_bits = self.kind == "range" and (self.low, self.high) == (0, 1)
        if not self.exact or (rows.dtype == bool and are_bits):
            return sparse.csr_array(rows.shape, dtype=bool)
        return self._each(BinaryCoding._is_third, rows)

    def decode_bits(self, bits: np.ndarray) -> np.ndarray:
        return np.where(bits, *np.array([self.high, self.low]).astype(self.dtype))

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        return (1 - means) * self.low + means * self.high


def _slack(low: Any, high: Any) -> Any:
    """How far a value may lie from one of a pair and still count as it, to allow for float32."""
    return np.where(high > low, (high / 2 - low / 2) / 500, 1e-6 * abs(high))


def _typical_sizes(survey: Survey, columns: np.ndarray) -> np.ndarray:
    """The geometric mean of each column's cells that are not zero, with their commoner sign."""

    def terms(values: np.ndarray, _: np.ndarray) -> np.ndarray:
        values = np.nan_to_num(values)
        logs = np.log(np.where(values, abs(values), 1))
        return np.array([values != 0, logs, np.sign(values), values % 1 != 0])

    counts, logs, signs, fractions = survey.totals(columns, terms)
    # A prior of one cell of the overall size hides the value of a word that is in one row only.
    sizes = np.exp((logs + logs.sum() / max(counts.sum(), 1)) / (counts + 1))
    return np.where(signs < 0, -1, 1) * (sizes if fractions.any() else sizes.round())


def _dtype_holding(low: float, high: float, dtype: DTypeLike) -> str:
    ends = np.array([low, high])
    with np.errstate(invalid="ignore", over="ignore"):
        holds = np.allclose(ends.astype(dtype), ends, rtol=1e-7, atol=0)
    return np.dtype(dtype if holds else np.float64).str
