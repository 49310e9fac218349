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


def _parts(X: Matrix, n_rows: int) -> list[slice]:
    row_size = X.nnz // X.shape[0] + 1 if sparse.issparse(X) else X.shape[1]
    return slices(n_rows, max(1, BLOCK_CELLS // row_size))


def column_ranges(X: Matrix, rows: np.ndarray) -> Ranges:
    lows, highs, has_gaps = np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf), False
    for part in _parts(X, len(rows)):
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


def blocks(X: Matrix, rows: np.ndarray, columns: np.ndarray) -> Iterator[tuple[slice, Matrix]]:
    """Of some columns, in float64. Sparse rows stay sparse."""
    for part in _parts(X, len(rows) * bool(len(columns))):
        yield part, take_rows(X, rows[part])[:, columns].astype(np.float64)


def spaced_rows(X: Matrix, rows: np.ndarray, n_cells: int, fewest: int = 200) -> np.ndarray:
    """Those rows, or evenly spaced ones that hold about so many cells."""
    return rows[
        np.linspace(0, len(rows) - 1, min(len(rows), max(n_cells // X.shape[1], fewest)), dtype=int)
    ]


def column_moments(
    X: Matrix, rows: np.ndarray, weights: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted means and standard deviations."""
    weights = weights / weights.max()

    def average(centres: np.ndarray | float, power: int) -> np.ndarray:
        total, weight = np.zeros((2, len(columns)))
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


class Nonzeros(NamedTuple):
    """Of each column, over all the rows."""

    shares: np.ndarray
    typical: np.ndarray  # their geometric mean, with the commoner sign
    two_valued: np.ndarray  # whether every cell is the column's lowest or its highest


def column_nonzeros(X: Matrix, rows: np.ndarray, columns: np.ndarray, ranges: Ranges) -> Nonzeros:
    lows, highs, whole = ranges.lows[columns], ranges.highs[columns], True
    counts, gaps, logs, signs, inner = totals = np.zeros((5, len(columns)))
    for _, block in blocks(X, rows, columns):
        cells = sparse.coo_array(block)
        own, values = cells.col[cells.data != 0], cells.data[cells.data != 0]
        known, between = ~np.isnan(values), (lows[own] < values) & (values < highs[own])
        terms = known, ~known, np.log(abs(values)), np.sign(values), between
        totals += [np.bincount(own, np.nan_to_num(term), len(columns)) for term in terms]
        whole &= bool((values[known] % 1 == 0).all())
    sizes = np.exp(np.where(counts, logs / counts.clip(1), logs.sum() / max(counts.sum(), 1)))
    typical = np.where(signs < 0, -1, 1) * (sizes.round() if whole else sizes)
    inner += (lows < 0) & (highs > 0) & (counts + gaps < len(rows))
    return Nonzeros(counts / (len(rows) - gaps).clip(1), typical, inner == 0)
