"""Passes over the user's data, a block of rows at a time. NaN marks a gap."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skbm._training.table import BLOCK_CELLS, take_rows
from skbm._utils.checks import Matrix, as_dense
from skbm._utils.threads import slices


class Ranges(NamedTuple):
    """Of each column. One with no values runs from inf to -inf."""

    lows: np.ndarray
    highs: np.ndarray
    has_gaps: bool


def _refuse_infinity(low: float, high: float) -> None:
    if low == -np.inf or high == np.inf:
        raise ValueError("Input X contains infinity. Clip it, or mark unknown cells with NaN.")


def column_ranges(X: Matrix, rows: np.ndarray) -> Ranges:
    lows, highs, has_gaps = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf), False
    row_size = X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
    for part in slices(len(rows), max(1, BLOCK_CELLS // row_size)):
        block = take_rows(X, rows[part])
        low, high = (as_dense(end(axis=0)).ravel() for end in (block.min, block.max))
        if np.isnan(low).any():
            has_gaps = True
            if sparse.issparse(block):
                low, high = (as_dense(end(axis=0)).ravel() for end in (block.nanmin, block.nanmax))
            else:
                low, high = np.fmin.reduce(block), np.fmax.reduce(block)
        lows, highs = np.fmin(lows, low), np.fmax(highs, high)
    _refuse_infinity(lows.min(), highs.max())
    return Ranges(lows, highs, has_gaps)


def whole_range(X: Matrix) -> Ranges:
    """Cheaper than ``column_ranges``: one range stands for every column."""
    low, high = float(X.min()), float(X.max())
    if math.isnan(low):
        return column_ranges(X, np.arange(X.shape[0]))
    _refuse_infinity(low, high)
    return Ranges(np.array([low]), np.array([high]), False)


def _blocks(X: Matrix, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for part in slices(len(rows) * bool(len(columns)), max(1, BLOCK_CELLS // X.shape[1])):
        yield part, as_dense(take_rows(X, rows[part])[:, columns]).astype(np.float64)


def column_moments(
    X: Matrix, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations."""
    weights = weights / weights.max()

    def average(centres: np.ndarray | float, power: int) -> np.ndarray:
        total, weight = np.zeros((2, len(columns)))
        for part, block in _blocks(X, rows, columns):
            total += np.nansum(weights[part, None] * (block - centres) ** power, axis=0)
            weight += (weights[part, None] * ~np.isnan(block)).sum(axis=0)
        return total / np.where(weight, weight, 1)

    means = average(0.0, 1)
    return means, np.sqrt(average(means, 2))


def column_values(X: Matrix, rows: np.ndarray, columns: np.ndarray) -> list[np.ndarray]:
    values = [np.zeros(0)] * len(columns)
    for _, block in _blocks(X, rows, columns):
        values = [
            np.union1d(seen, cells[~np.isnan(cells)])
            for seen, cells in zip(values, block.T, strict=True)
        ]
    return values
