"""What ``visible="auto"`` and ``binarize="auto"`` make of columns of numbers.

Ordered levels suit any column. Bits, grey levels and counts are readings of the whole matrix that
need one binary unit a column, and so are much faster. One is taken only where it loses little, as
judged from quantiles of some rows, so that a few odd cells change nothing.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbm._columns.numbers.survey import Ranges, column_nonzeros, spaced_rows
from skbm._utils.checks import Matrix, check_option, name_some

KINDS = "binary", "gaussian", "categorical", "ordinal"
_ODD = 0.01  # the share of cells that may be outliers
_BACKGROUND = 0.25  # of an image's cells lie at one end of its range
_KEPT = 0.75  # of the variance of grey levels survives a cut at mid-range; of normal ones, 0.64
_FEWEST_LIT = 0.6  # of the columns that vary at all must cross mid-range
_FEWEST_PIXELS, _FEWEST_WORDS = 16, 100  # narrower rows are fast under any reading
_FEWEST_ROWS = 20  # in fewer, a column's values say little of its range


def read_visible(visible: Any, names: np.ndarray) -> list[str]:
    """The kind that the user asks for in each column, or "auto"."""
    options = "auto", *KINDS
    if isinstance(visible, Mapping):
        if unknown := [name for name in visible if name not in names.tolist()]:
            raise ValueError(
                f"visible names {name_some(unknown)}, but the columns of X are {name_some(names)}."
            )
        visible = [visible.get(name, "auto") for name in names.tolist()]
    elif isinstance(visible, str) or np.ndim(visible) == 0:
        return [check_option(visible, "visible", options)] * len(names)
    if len(visible) != len(names):
        raise ValueError(
            f"visible lists {len(visible)} kinds, but X has {len(names)} columns. Give one for "
            "each column, a dict by name, or a single string for all."
        )
    return [check_option(kind, "visible", options) for kind in visible]


class Scale(NamedTuple):
    """The range that all the cells share, but for a few, and how they lie in it."""

    low: float
    high: float
    reading: str | None  # "bits" or "grey", if the columns suit that range
    mostly_zero: bool


def _explained(values: np.ndarray, counts: np.ndarray, above: np.ndarray) -> float:
    """The share of the variance that lies between the two sides of a cut."""
    centred = (values - np.average(values, weights=counts)) / (np.ptp(values) or 1)
    sums, sizes = np.bincount(above, counts * centred), np.bincount(above, counts)
    return float((sums**2 / sizes.clip(1)).sum() / (counts @ centred**2 or 1))


def shared_scale(X: Matrix, rows: np.ndarray, columns: np.ndarray, ranges: Ranges) -> Scale:
    some = sparse.coo_array(X[spaced_rows(X, rows, 2**18)][:, columns].astype(np.float64))
    known = ~np.isnan(some.data)
    cells, own, n_rows = some.data[known], some.col[known], some.shape[0]
    n_zeros = n_rows - np.bincount(some.col, minlength=len(columns))
    values, copies = np.unique(np.append(cells, 0), return_inverse=True)
    counts = np.bincount(copies, np.append(np.ones(len(cells)), n_zeros.sum()))
    values, counts = values[counts > 0], counts[counts > 0]
    lows, highs = ranges.lows[columns], ranges.highs[columns]
    if len(values) < 2:
        return Scale(lows.min(), highs.max(), None, False)
    commonest, others = (
        values[counts.argmax()],
        np.where(np.arange(len(counts)) == counts.argmax(), 0, counts),
    )
    ends = np.quantile(values, [_ODD, 1 - _ODD], weights=others, method="inverted_cdf")
    low, high = min(ends[0], commonest), max(ends[1], commonest)

    def share(test: Any) -> np.ndarray:
        """Of each column's rows."""
        return (np.bincount(own, test(cells), len(columns)) + n_zeros * test(0.0)) / n_rows

    inner, busy = share(lambda v: (v != low) & (v != high)), share(lambda v: v != commonest)
    mostly_zero = bool(commonest == 0 and counts.max() > 2 * others.sum())
    paired = (cells == lows[own]) | (cells == highs[own])
    if paired.all() and n_rows >= _FEWEST_ROWS and not np.isin([lows, highs], (low, high)).all():
        return Scale(low, high, None, mostly_zero)  # each column may have a pair of its own
    if inner.sum() <= _ODD * busy.sum() and inner.max() <= max(_ODD, 1.5 / n_rows):
        return Scale(low, high, "bits", mostly_zero)
    spans, values = highs - lows, values.clip(low, high)
    narrow = (busy > 0.5) & (spans > 0) & (spans < (high - low) / 8) & (n_rows >= _FEWEST_ROWS)
    middle = low / 2 + high / 2
    kept = _explained(values, counts, values > middle)
    grey = (
        len(columns) >= _FEWEST_PIXELS
        and commonest in (low, high)
        and counts.max() >= _BACKGROUND * counts.sum()
        and kept > max(_KEPT, _explained(values, counts, values != commonest))
        and (inner > 0).sum() > (busy > 0).sum() / 2
        and ((lows <= middle) & (middle < highs)).sum()
        >= _FEWEST_LIT * (spans > 0).sum() * (n_rows >= _FEWEST_ROWS)
        and not (narrow | (share(lambda v: (v < low) | (v > high)) > 0.5)).any()
    )
    return Scale(low, high, "grey" if grey else None, mostly_zero)


def choose_kinds(
    wanted: list[str], X: Matrix, rows: np.ndarray, ranges: Ranges, more_to_come: bool
) -> list[str]:
    kinds = np.array(wanted, object)
    if not len(columns := np.flatnonzero(kinds == "auto")):
        return wanted
    scale = shared_scale(X, rows, columns, ranges)
    if scale.reading and set(wanted) <= {"auto", "skipped"}:
        return [kind.replace("auto", "binary") for kind in wanted]
    found = column_nonzeros(X, rows, columns, ranges)
    # A bit stores both of its values, so a precise one that a row or two hold needs levels.
    pairs = np.nan_to_num([ranges.lows[columns], ranges.highs[columns]], posinf=0, neginf=0)
    lone = (found.shares * len(rows) < 3) & ((pairs % 1 != 0) | (abs(pairs) > 1000)).any(axis=0)
    binary = found.two_valued & ~(lone & (len(rows) >= _FEWEST_ROWS))
    if scale.mostly_zero and len(columns) >= _FEWEST_WORDS:
        binary |= found.shares < 0.9  # a word says most by being there, and features see how often
    kinds[columns] = np.where(binary, "binary", "ordinal")
    if more_to_come and len(rows) < _FEWEST_ROWS:  # levels would shut out the values yet to come
        ends = np.isin([ranges.lows[columns], ranges.highs[columns]], (0, 1)).all(axis=0)
        kinds[columns[~(ends & found.two_valued) & ~(binary & scale.mostly_zero)]] = "gaussian"
    return kinds.tolist()
