"""How the user's numbers map to binary units and back: the ``binarize`` rule."""

import math
import warnings
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from skbm._columns.numbers.kinds import shared_scale
from skbm._columns.numbers.survey import Ranges, column_nonzeros, spaced_rows
from skbm._utils.checks import Matrix, as_dense, is_auto

_PROBABILITIES_ONLY = (
    "With binarize=None, X must hold probabilities, but it runs from {:g} to {:g}. Scale it to "
    "[0, 1], or use binarize='auto'."
)


def check_binarize(binarize: Any) -> None:
    is_cut = isinstance(binarize, Real) and not isinstance(binarize, bool)
    is_range = (
        isinstance(binarize, tuple | list | np.ndarray)
        and np.shape(binarize) == (2,)
        and all(isinstance(end, Real) for end in binarize)
        and -np.inf < binarize[0] < binarize[1] < np.inf
    )
    if not (
        binarize is None or is_auto(binarize) or is_range or (is_cut and math.isfinite(binarize))
    ):
        raise ValueError(
            "binarize must be 'auto', a threshold, a (low, high) pair with low < high, or None; "
            f"got {binarize!r}."
        )


class BinaryCoding(NamedTuple):
    """Each ``kind`` makes bits for the model of p(x), and graded values for features.

    "range" cuts at mid-range, and grades linearly. "threshold" and "pairs" only cut. "probability"
    draws. "presence" is on for anything but ``low``, and grades by log2(1 + value / typical value).
    Under "pairs" and "presence" the three numbers are arrays, with a value for each binary column.
    """

    kind: str
    low: Any  # what an off unit is written as
    high: Any
    threshold: Any  # strictly above is on
    dtype: str

    @classmethod
    def spanning(cls, low: float, high: float, dtype: DTypeLike) -> "BinaryCoding":
        # The margin keeps a value at mid-range off, however rescaling the data has rounded it.
        threshold = low / 2 + high / 2 + 2e-7 * (high / 2 - low / 2)
        return cls("range", low, high, threshold, _dtype_holding(low, high, dtype))

    @classmethod
    def fit(
        cls, binarize: Any, X: Matrix, rows: np.ndarray, columns: np.ndarray, ranges: Ranges
    ) -> tuple["BinaryCoding", str]:
        """The coding, and whether it reads "bits", "grey" levels or "counts"."""
        lows, highs, reading = ranges.lows[columns], ranges.highs[columns], "bits"
        seen = lows <= highs
        low, high = (float(lows.min()), float(highs.max())) if seen.any() else (0.0, 1.0)
        if binarize is None:
            coding = cls("probability", 0.0, 1.0, 0.5, X.dtype.str)
        elif isinstance(binarize, Real):
            cut = float(binarize)
            ends = min(low, cut), high if high > cut else cut + max(1, abs(cut))
            coding = cls("threshold", *ends, cut, _dtype_holding(*ends, X.dtype))
        elif not is_auto(binarize):
            coding = cls.spanning(float(binarize[0]), float(binarize[1]), X.dtype)
        elif low == high or not seen.any():
            coding = cls.spanning(min(low, 0), max(low, 1) if low >= 0 else 0, X.dtype)
        else:
            coding, reading = cls._automatic(X, rows, columns, ranges)
        if not coding.check(X, rows, columns, ranges) and coding.kind != "presence":
            coding._check_columns(lows, highs)
        return coding, reading

    @classmethod
    def _automatic(
        cls, X: Matrix, rows: np.ndarray, columns: np.ndarray, ranges: Ranges
    ) -> tuple["BinaryCoding", str]:
        scale = shared_scale(X, rows, columns, ranges)
        if not scale.reading:
            found = column_nonzeros(X, rows, columns, ranges)
            seen = ranges.lows[columns] <= ranges.highs[columns]
            lows = np.where(seen, ranges.lows[columns], 0)
            highs = np.where(seen, ranges.highs[columns], 1)
            if found.two_valued.all():
                return cls("pairs", lows, highs, lows / 2 + highs / 2, X.dtype.str), "bits"
            if scale.mostly_zero:
                paired = found.two_valued & (lows < highs)
                lows, highs = np.where(paired, lows, 0), np.where(paired, highs, found.typical)
                return cls("presence", lows, highs, lows, X.dtype.str), "counts"
        return cls.spanning(float(scale.low), float(scale.high), X.dtype), scale.reading or "grey"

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
        low, high = ranges.lows[some].min(initial=np.inf), ranges.highs[some].max(initial=-np.inf)
        if self.kind == "probability" and (low < 0 or high > 1):
            raise ValueError(_PROBABILITIES_ONLY.format(low, high))
        if self.kind != "range":
            return False
        span = self.high - self.low
        unsuited = (low, high) == (0, 1) and span > 8 and self.threshold > 1
        if low < self.low - span / 2 or high > self.high + span / 2:  # perhaps only a few do
            cells = as_dense(X[spaced_rows(X, rows, 2**18, 1)][:, columns])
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
        """Sparse rows stay so if zero is off."""
        if sparse.issparse(rows) and not self._encode(np.zeros(1), dtype, graded).any():
            coding = self
            if np.ndim(self.low):
                ends: Any = (each[rows.indices] for each in self[1:4])
                coding = BinaryCoding(self.kind, *ends, self.dtype)  # type: ignore[call-arg]
            values = coding._encode(rows.data, dtype, graded)
            return sparse.csr_array((values, rows.indices, rows.indptr), shape=rows.shape)
        return self._encode(as_dense(rows), dtype, graded)

    def decode_bits(self, bits: np.ndarray) -> np.ndarray:
        return np.where(bits, *np.array([self.high, self.low]).astype(self.dtype))

    def decode_means(self, means: np.ndarray) -> np.ndarray:
        return (1 - means) * self.low + means * self.high


def _dtype_holding(low: float, high: float, dtype: DTypeLike) -> str:
    ends = np.array([low, high])
    with np.errstate(invalid="ignore", over="ignore"):
        holds = np.allclose(ends.astype(dtype), ends, rtol=1e-7, atol=0)
    return np.dtype(dtype if holds else np.float64).str
