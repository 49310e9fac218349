"""The range that a matrix's cells share, and whether they are the grey levels of images.

It is judged from quantiles of some rows, so that a few odd cells change nothing.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from skbm._coding.survey import Survey, spaced_rows
from skbm._images.geometry import shows_lines

FEWEST_ROWS_FOR_RANGE = 20  # in fewer, a column's values say little of its range
_CELLS_IN_HAND = 2**18
_ODD = 0.01  # the share of cells that may be outliers
_BACKGROUND = 0.25  # of an image's cells lie at one end of its range
_KEPT = 0.75  # of the variance of grey levels survives a cut at mid-range; of normal ones, 0.64
_FEWEST_LIT = 0.6  # of the columns that vary at all must cross mid-range
_FEWEST_GREYS = 12  # a scale of answers has up to 11 points


def are_images(survey: Survey, columns: np.ndarray) -> bool:
    rows = spaced_rows(len(columns), survey.rows, _CELLS_IN_HAND, 1)
    return shows_lines(survey.X[rows][:, columns])


def _explained(values: np.ndarray, counts: np.ndarray, is_on: np.ndarray) -> float:
    """The share of the variance that lies between the two sides of a cut."""
    centred = (values - np.average(values, weights=counts)) / (np.ptp(values) or 1)
    sums = np.bincount(is_on, counts * centred)
    sizes = np.bincount(is_on, counts)
    return float((sums**2 / sizes.clip(1)).sum() / (counts @ centred**2 or 1))


class Scale:
    """``low`` and ``high`` hold all the cells but a few, and always the commonest value."""

    def __init__(self, survey: Survey, columns: np.ndarray) -> None:
        self.survey = survey
        self.columns = columns
        self.lows = survey.ranges.lows[columns]
        self.highs = survey.ranges.highs[columns]
        rows = spaced_rows(len(columns), survey.rows, _CELLS_IN_HAND)
        nonzeros = sparse.coo_array(survey.X[rows][:, columns].astype(np.float64))
        known = ~np.isnan(nonzeros.data)
        self.n_rows = len(rows)
        self.cells = nonzeros.data[known]
        self.owners = nonzeros.col[known]
        self.n_zeros = len(rows) - np.bincount(nonzeros.col, minlength=len(columns))

        values, copies = np.unique(np.append(self.cells, 0), return_inverse=True)
        counts = np.bincount(copies, np.append(np.ones(len(self.cells)), self.n_zeros.sum()))
        self.values = values[counts > 0]
        self.counts = counts[counts > 0]
        if len(self.values) < 2:
            self.low = self.lows.min()
            self.high = self.highs.max()
            self.is_mostly_zero = self.values.tolist() == [0]
            return
        self.commonest = self.values[self.counts.argmax()]
        others = np.where(self.values == self.commonest, 0, self.counts)
        low, high = np.quantile(
            self.values, [_ODD, 1 - _ODD], weights=others, method="inverted_cdf"
        )
        self.low = min(low, self.commonest)
        self.high = max(high, self.commonest)
        self.is_mostly_zero = bool(self.commonest == 0 and self.counts.max() > 2 * others.sum())

    @property
    def middle(self) -> float:
        return self.low / 2 + self.high / 2

    def _shares(self, test: Callable[[Any], Any]) -> np.ndarray:
        """The share of each column's rows that pass the test."""
        of_nonzeros = np.bincount(self.owners, test(self.cells), len(self.columns))
        return (of_nonzeros + self.n_zeros * test(0.0)) / self.n_rows

    def _has_background(self) -> bool:
        is_at_end = self.commonest in (self.low, self.high)
        return is_at_end and self.counts.max() >= _BACKGROUND * self.counts.sum()

    def _suits_a_cut(self) -> bool:
        """At mid-range, which must also keep more than a cut at the background would."""
        values = self.values.clip(self.low, self.high)
        at_background = _explained(values, self.counts, values != self.commonest)
        return _explained(values, self.counts, values > self.middle) > max(_KEPT, at_background)

    def _columns_share_it(self) -> bool:
        """Whether most columns range over this scale, and none has one of its own."""
        busy = self._shares(lambda v: v != self.commonest)
        inner = self._shares(lambda v: (v != self.low) & (v != self.high))
        outer = self._shares(lambda v: (v < self.low) | (v > self.high))
        if (inner > 0).sum() <= (busy > 0).sum() / 2 or (outer > 0.5).any():
            return False
        if self.n_rows < FEWEST_ROWS_FOR_RANGE:
            return True
        spans = self.highs - self.lows
        is_narrow = (busy > 0.5) & (spans > 0) & (spans < (self.high - self.low) / 8)
        is_lit = (self.lows <= self.middle) & (self.middle < self.highs)
        return not is_narrow.any() and is_lit.sum() >= _FEWEST_LIT * (spans > 0).sum()

    @cached_property
    def is_grey(self) -> bool:
        return bool(
            len(self.values) >= _FEWEST_GREYS
            and self._has_background()
            and self._suits_a_cut()
            and self._columns_share_it()
            and are_images(self.survey, self.columns)
        )
