"""Cuts a numeric column into levels, and each level into bins: a histogram that stores no row.

Levels lie near quantiles, but never reach across a hole between clusters. A common value is a bin
of its own. Any other bin reaches a little past its values, so that its ends give none of them away.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from skbm._frames.grid import Grid, find_grid, may_be_stored, without_rounding
from skbm._utils.repeats import count_rows

FEW_VALUES = 10  # such a column is scored by probabilities, and not by densities
_TAIL_STRETCH = 1.5  # levels of equal shares would be too wide in the tails
_FEWEST_BESIDE_HOLE = 8  # values
_FEWEST_IN_BIN = 10  # rows
_MOST_EXACT_BINS = 1000


class Distinct(NamedTuple):
    """A column's distinct values in order. A cut is a flag between each one and the next."""

    values: np.ndarray
    counts: np.ndarray  # of the rows that hold each
    masses: np.ndarray  # the same, with the share of the missing cells that falls to each
    is_exact: np.ndarray  # whether a model may store it
    grid: Grid

    @classmethod
    def of(cls, cells: np.ndarray, weights: np.ndarray, masses: np.ndarray) -> Self:
        known = ~np.isnan(cells)
        if not known.any():
            return cls.of(np.zeros(1), np.ones(1), np.ones(1))
        values, copies = np.unique(without_rounding(cells[known]), return_inverse=True)
        counts = count_rows(weights[known], copies)
        masses = masses[known] / masses[known].max()
        grid = find_grid(values)
        is_exact = may_be_stored(values, counts, grid.step)
        return cls(values, counts, np.bincount(copies, masses / masses.mean()), is_exact, grid)


def _holes(values: np.ndarray, n_levels: int) -> np.ndarray:
    """Cuts at the spacings that are wider than half a level's values on either side."""
    reach = max(len(values) // (2 * n_levels), _FEWEST_BESIDE_HOLE)
    padded = np.pad(values, reach, constant_values=(-np.inf, np.inf))
    below = values[:-1] - padded[: len(values) - 1]
    above = padded[2 * reach + 1 :] - values[1:]
    return np.diff(values) > np.maximum(below, above)


def _level_cuts(column: Distinct, n_levels: int) -> np.ndarray:
    n_values = len(column.values)
    if n_values <= n_levels and (column.is_exact.all() or n_values <= FEW_VALUES):
        return np.ones(n_values - 1, bool)
    is_common = np.zeros(n_values, bool)
    for _ in range(2):  # without its zeros, a column shows its other point masses
        least = max(1.5 * column.counts[~is_common].sum() / n_levels, 5)
        is_common |= column.is_exact & (column.counts >= least)
    cuts = is_common[1:] | is_common[:-1] | _holes(column.values, n_levels)

    # The other values share the levels that are left, each of three rows or more.
    cumulative = np.cumsum(column.counts * ~is_common)
    n_rows = cumulative[-1]
    n_left = int(np.clip(n_rows / 3, 1, max(n_levels - is_common.sum(), 4)))
    marks = n_rows * ndtr(_TAIL_STRETCH * ndtri(np.arange(1, n_left) / n_left))
    places = np.searchsorted(cumulative, marks.clip(3, n_rows - 3))
    cuts[places.clip(max=len(cuts) - 1)] = True
    return cuts


def _bin_cuts(column: Distinct, level_cuts: np.ndarray) -> np.ndarray:
    """Each level in equal parts, with a bin of its own for any value that stands out."""
    counts = column.counts
    levels = np.append(0, level_cuts.cumsum())
    sizes = np.bincount(levels, counts)
    rows_before = (counts.cumsum() - counts) - (sizes.cumsum() - sizes)[levels]
    n_bins = (sizes // max(_FEWEST_IN_BIN, counts.sum() / 200)).clip(1)
    bins = np.floor(rows_before / sizes[levels] * n_bins[levels])
    is_spike = column.is_exact & (counts >= max(5 * np.median(counts), _FEWEST_IN_BIN))
    return level_cuts | (np.diff(bins) != 0) | is_spike[1:] | is_spike[:-1]


def _blurred_ends(column: Distinct, firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """The bins' lows and highs, moved out by part of a spacing. They cross no bin, nor zero."""
    values = column.values
    lows = values[firsts]
    highs = values[lasts]
    span = values[-1] - values[0]
    spaces = np.r_[np.inf, lows[1:] - highs[:-1], np.inf]
    within = (highs - lows) / (lasts - firsts).clip(1)
    spacings = np.where(lows < highs, within, np.minimum(spaces[1:], spaces[:-1]).clip(max=span))
    spaces[0] = 2 * lows[0] if lows[0] >= 0 else np.inf
    spaces[-1] = -2 * highs[-1] if highs[-1] <= 0 else np.inf

    # The split comes from the far digits of the values' mean, which nothing stored gives back.
    split = 0.3 + 0.4 * (1000 * ((values - values[0]) / (span or 1)).mean() % 1)
    below = np.minimum(spacings, 0.7 * spaces[:-1]) * split
    above = np.minimum(spacings, 0.7 * spaces[1:]) * (1 - split)
    step, decimals = column.grid
    if not step:
        return np.array([lows - below, highs + above])
    return np.round([lows - step * (below // step), highs + step * (above // step)], decimals)


def fit_bins(column: Distinct, n_levels: int, has_blank: bool) -> dict[str, Any]:
    """The state of a ``Levels``. A blank is the lowest value, and gets a level of its own."""
    values, counts, masses, is_exact, grid = column
    level_cuts = _level_cuts(column, n_levels)
    level_cuts[:1] |= has_blank

    # By Good and Turing's estimate, a new row has a new value about as often as a value is alone.
    n_alone = (counts < 2).sum()
    is_closed = len(values) <= FEW_VALUES or n_alone <= counts.sum() / 50
    if is_closed and len(values) <= _MOST_EXACT_BINS and is_exact.all():
        cuts = np.ones_like(level_cuts)
        spare = (n_alone + 0.1) / (2 * len(values))
    else:
        cuts = _bin_cuts(column, level_cuts)
        spare = 0.5

    firsts = np.flatnonzero(np.append(True, cuts))
    lasts = np.flatnonzero(np.append(cuts, True))
    lows = values[firsts]
    highs = values[lasts]
    totals = np.add.reduceat(masses, firsts)
    means = np.add.reduceat(masses * values, firsts) / totals
    if not (cuts.all() and is_exact.all()):
        is_single = firsts == lasts
        keeps_ends = np.where(is_single, is_exact[firsts] & (counts[firsts] >= 3), is_exact.all())
        lows, highs = np.where(keeps_ends, [lows, highs], _blurred_ends(column, firsts, lasts))
        means = np.where(is_single, lows / 2 + highs / 2, means)
    return {
        "lows": lows,
        "highs": highs,
        "counts": totals,
        "means": means,
        "levels": np.append(0, level_cuts.cumsum())[firsts],
        "step": grid.step,
        "decimals": grid.decimals,
        "spare": spare,  # rows' worth of weight in the space on each side of a bin
    }
