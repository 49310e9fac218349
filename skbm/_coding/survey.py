"""Passes over the user's data, a block of rows at a time. NaN marks a missing value."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbm._frames.grid import differ_by_rounding, roundest
from skbm._utils.matrices import BLOCK_CELLS, Matrix, as_dense, take_rows
from skbm._utils.repeats import as_repeats, count_rows
from skbm._utils.threads import slices


class Ranges(NamedTuple):
    """The range of each column. A column with no values runs from inf to -inf."""

    lows: np.ndarray
    highs: np.ndarray
    has_missing: bool


def _refuse_infinity(low: float, high: float) -> None:
    if low == -np.inf or high == np.inf:
        raise ValueError("Input X contains infinity. Clip it, or mark unknown cells with NaN.")


def _row_size(X: Matrix) -> int:
    return X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]


def _parts(X: Matrix, n_rows: int) -> list[slice]:
    return slices(n_rows, max(1, BLOCK_CELLS // _row_size(X)))


def column_ranges(X: Matrix, rows: np.ndarray) -> Ranges:
    lows = np.full(X.shape[1], np.inf)
    highs = np.full(X.shape[1], -np.inf)
    has_missing = False
    for part in _parts(X, len(rows)):
        block = take_rows(X, rows[part])
        low, high = (as_dense(end(axis=0)).ravel() for end in (block.min, block.max))
        if np.isnan(low).any():
            has_missing = True
            if sparse.issparse(block):
                low, high = (as_dense(end(axis=0)).ravel() for end in (block.nanmin, block.nanmax))
            else:
                low = np.fmin.reduce(block)
                high = np.fmax.reduce(block)
        lows = np.fmin(lows, low)
        highs = np.fmax(highs, high)
    _refuse_infinity(lows.min(), highs.max())
    return Ranges(lows, highs, has_missing)


def whole_range(X: Matrix) -> Ranges:
    """Cheaper than ``column_ranges``: one range stands for every column."""
    low = float(X.min())
    high = float(X.max())
    if math.isnan(low):
        return column_ranges(X, np.arange(X.shape[0]))
    _refuse_infinity(low, high)
    return Ranges(np.array([low]), np.array([high]), False)


def blocks(X: Matrix, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, Matrix]]:
    """Blocks of rows of some columns, in float64. Sparse rows stay sparse."""
    if not len(columns):
        return
    for part in _parts(X, len(rows)):
        yield part, take_rows(X, rows[part])[:, columns].astype(np.float64, copy=False)


def spaced_rows(n_columns: int, rows: np.ndarray, n_cells: int, fewest: int = 200) -> np.ndarray:
    """Evenly spaced rows that hold about ``n_cells`` cells, or all the rows if they hold fewer."""
    count = min(len(rows), max(n_cells // max(n_columns, 1), fewest))
    return rows[np.linspace(0, len(rows) - 1, count, dtype=int)]


def column_moments(
    X: Matrix, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations."""
    weights = weights / weights.max()

    def average(centres: np.ndarray | float, power: int) -> np.ndarray:
        total = np.zeros(len(columns))
        weight = np.zeros(len(columns))
        for part, block in blocks(X, rows, columns):
            total += np.nansum(weights[part, None] * (as_dense(block) - centres) ** power, axis=0)
            weight += (weights[part, None] * ~np.isnan(as_dense(block))).sum(axis=0)
        return total / np.where(weight, weight, 1)

    means = average(0.0, 1)
    return means, np.sqrt(average(means, 2))


def column_values(X: Matrix, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    values = [np.zeros(0)] * len(columns)
    for _, block in blocks(X, rows, columns):
        values = [
            np.union1d(seen, cells[~np.isnan(cells)])
            for seen, cells in zip(values, as_dense(block).T, strict=True)
        ]
    return values


class Survey:
    """What the training ``rows`` of X show. ``weights`` are theirs, and all positive."""

    def __init__(self, X: Matrix, rows: np.ndarray, weights: np.ndarray) -> None:
        self.X = X
        self.rows = rows
        self.weights = weights
        self.n_rows = float(count_rows(weights))

    @cached_property
    def ranges(self) -> Ranges:
        """A column that varies only by floating-point error counts as constant."""
        ranges = column_ranges(self.X, self.rows)
        for column in np.flatnonzero(differ_by_rounding(ranges.lows, ranges.highs)):
            value = roundest(ranges.lows[column], ranges.highs[column])
            ranges.lows[column] = ranges.highs[column] = value
        return ranges

    def thinned(self, n_cells: int) -> "Survey":
        """A survey of evenly spaced rows that store about ``n_cells`` cells."""
        step = 1 + len(self.rows) * _row_size(self.X) // n_cells
        return Survey(self.X, self.rows[::step], self.weights[::step])

    def nonzeros(self, columns: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """In blocks, each non-zero cell's place among the ``columns``, value and row weight."""
        for part, block in blocks(self.X, self.rows, columns):
            cells = sparse.coo_array(block)
            kept = cells.data != 0
            yield cells.col[kept], cells.data[kept], self.weights[part][cells.row[kept]]

    def totals(
        self, columns: np.ndarray, terms: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """Sums of ``terms(values, their places among the columns)``, by (term, column).

        A row counts as often as it is repeated. Only the cells that are not zero take any time.
        """
        at_zero = terms(np.zeros(len(columns)), np.arange(len(columns))).astype(np.float64)
        totals = at_zero * self.n_rows
        repeated = Survey(self.X, self.rows, as_repeats(self.weights))
        for places, values, weights in repeated.nonzeros(columns):
            changes = weights * (terms(values, places) - at_zero[:, places])
            totals += [np.bincount(places, change, len(columns)) for change in changes]
        return totals

    def incomplete_columns(self) -> np.ndarray:
        every = np.arange(self.X.shape[1])
        (n_missing,) = self.totals(every, lambda values, _: np.isnan(values)[None])
        return np.flatnonzero(n_missing)

    def _has_third_value(self, columns: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> Any:
        if not sparse.issparse(self.X):
            found = np.zeros(len(columns), bool)
            for _, block in blocks(self.X, self.rows, columns):
                found |= ((lows < block) & (block < highs)).any(axis=0)
            return found

        def is_between(values: np.ndarray, places: np.ndarray) -> np.ndarray:
            return ((lows[places] < values) & (values < highs[places]))[None]

        unweighted = Survey(self.X, self.rows, np.ones(len(self.rows)))
        (counts,) = unweighted.totals(columns, is_between)
        return counts > 0

    @cached_property
    def two_valued(self) -> np.ndarray:
        """Whether every cell of each column is its lowest or its highest."""
        lows, highs, _ = self.ranges
        out = np.ones(len(lows), bool)
        has_room = highs > lows + (self.X.dtype.kind != "f")
        # A few rows settle most columns, and the others need them all.
        for survey in self.thinned(BLOCK_CELLS), self:
            unsure = np.flatnonzero(out & has_room)
            out[unsure] = ~survey._has_third_value(unsure, lows[unsure], highs[unsure])
        return out
