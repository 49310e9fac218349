"""What ``visible="auto"`` and ``binarize="auto"`` make of columns of numbers.

A column of two values is a bit, and ordered levels suit any other. Two readings of the whole matrix
give a bit to more values than two, and so are much faster. Grey images are cut at mid-range. Word
counts are on unless zero, and ``sizes.py`` keeps what that leaves out.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from skbm._coding.style import Style
from skbm._coding.survey import Survey, spaced_rows
from skbm._images.geometry import shows_lines
from skbm._utils.checks import check_option, name_some

KINDS = "binary", "gaussian", "categorical", "ordinal"
_ODD = 0.01  # the share of cells that may be outliers
_BACKGROUND = 0.25  # of an image's cells lie at one end of its range
_KEPT = 0.75  # of the variance of grey levels survives a cut at mid-range; of normal ones, 0.64
_FEWEST_LIT = 0.6  # of the columns that vary at all must cross mid-range
_FEWEST_GREYS = 12  # a scale of answers has up to 11 points
_FEWEST_WORDS = 100  # narrower rows are fast under any reading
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
    is_grey: bool
    mostly_zero: bool


def _explained(values: np.ndarray, counts: np.ndarray, above: np.ndarray) -> float:
    """The share of the variance that lies between the two sides of a cut."""
    centred = (values - np.average(values, weights=counts)) / (np.ptp(values) or 1)
    sums = np.bincount(above, counts * centred)
    sizes = np.bincount(above, counts)
    return float((sums**2 / sizes.clip(1)).sum() / (counts @ centred**2 or 1))


def are_images(survey: Survey, columns: np.ndarray) -> bool:
    return shows_lines(survey.X[spaced_rows(len(columns), survey.rows, 2**18, 1)][:, columns])


def shared_scale(survey: Survey, columns: np.ndarray) -> Scale:
    """Judged from quantiles of some rows, so that a few odd cells change nothing."""
    X = survey.X
    some = sparse.coo_array(
        X[spaced_rows(len(columns), survey.rows, 2**18)][:, columns].astype(np.float64)
    )
    known = ~np.isnan(some.data)
    cells = some.data[known]
    own = some.col[known]
    n_rows = some.shape[0]
    n_zeros = n_rows - np.bincount(some.col, minlength=len(columns))
    values, copies = np.unique(np.append(cells, 0), return_inverse=True)
    counts = np.bincount(copies, np.append(np.ones(len(cells)), n_zeros.sum()))
    values = values[counts > 0]
    counts = counts[counts > 0]
    lows = survey.ranges.lows[columns]
    highs = survey.ranges.highs[columns]
    if len(values) < 2:
        return Scale(lows.min(), highs.max(), False, values.tolist() == [0])
    commonest = values[counts.argmax()]
    others = np.where(values == commonest, 0, counts)
    ends = np.quantile(values, [_ODD, 1 - _ODD], weights=others, method="inverted_cdf")
    low = min(ends[0], commonest)
    high = max(ends[1], commonest)

    def share(test: Any) -> np.ndarray:
        """Of each column's rows."""
        return (np.bincount(own, test(cells), len(columns)) + n_zeros * test(0.0)) / n_rows

    inner = share(lambda v: (v != low) & (v != high))
    busy = share(lambda v: v != commonest)
    spans = highs - lows
    values = values.clip(low, high)
    narrow = (busy > 0.5) & (spans > 0) & (spans < (high - low) / 8) & (n_rows >= _FEWEST_ROWS)
    middle = low / 2 + high / 2
    kept = _explained(values, counts, values > middle)
    is_grey = (
        len(values) >= _FEWEST_GREYS
        and commonest in (low, high)
        and counts.max() >= _BACKGROUND * counts.sum()
        and kept > max(_KEPT, _explained(values, counts, values != commonest))
        and (inner > 0).sum() > (busy > 0).sum() / 2
        and ((lows <= middle) & (middle < highs)).sum()
        >= _FEWEST_LIT * (spans > 0).sum() * (n_rows >= _FEWEST_ROWS)
        and not (narrow | (share(lambda v: (v < low) | (v > high)) > 0.5)).any()
        and are_images(survey, columns)
    )
    return Scale(low, high, bool(is_grey), bool(commonest == 0 and counts.max() > 2 * others.sum()))


def reading_of_bits(survey: Survey, columns: np.ndarray) -> str:
    """What columns that must be binary hold: "bits", "grey" levels or "counts"."""
    if survey.two_valued[columns].all():
        return "bits"
    scale = shared_scale(survey, columns)
    return "counts" if scale.mostly_zero and not scale.is_grey else "grey"


def _flags(survey: Survey, columns: np.ndarray) -> np.ndarray:
    """Which columns a bit may hold.

    It stores both of its values, so a precise one that only a row or two hold needs levels.
    """
    flags = survey.two_valued[columns]
    pairs = np.array([survey.ranges.lows[columns], survey.ranges.highs[columns]])
    pairs = np.nan_to_num(pairs, posinf=0, neginf=0)
    precise = ((pairs % 1 != 0) | (abs(pairs) > 1000)).any(axis=0) & (pairs[0] < pairs[1])
    if survey.n_rows < _FEWEST_ROWS or (flags.all() and len(np.unique(pairs)) <= 2 < len(columns)):
        return flags
    some = np.flatnonzero(flags & precise)
    n_low, n_high = survey.totals(columns[some], lambda v, c: v == pairs[:, some][:, c])
    flags[some] = np.minimum(n_low, n_high) >= 3
    return flags


def _words(survey: Survey, columns: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Which columns are counts or the like: none, unless the whole matrix is."""
    if (~flags).sum() < _FEWEST_WORDS or not shared_scale(survey, columns).mostly_zero:
        return np.zeros(len(columns), bool)
    n_zero, n_known = survey.totals(columns, lambda v, _: np.array([v == 0, v == v]))
    words = ~flags & (n_zero > 0.1 * n_known)
    return words & (words.sum() >= _FEWEST_WORDS)


def choose_kinds(
    wanted: list[str], survey: Survey, style: Style, more_to_come: bool
) -> tuple[list[str], str]:
    """Each column's kind, and the reading of the binary ones."""
    kinds = np.array(wanted, object)
    columns = np.flatnonzero(kinds == "auto")
    alone = len(columns) and set(wanted) <= {"auto", "skipped"}
    if alone and shared_scale(survey, columns).is_grey:
        return [kind.replace("auto", "binary") for kind in wanted], "grey"

    lows = survey.ranges.lows[columns]
    highs = survey.ranges.highs[columns]
    flags = _flags(survey, columns)
    is_zero_or_one = flags & np.isin([lows, highs], (0, 1)).all(axis=0)
    # A column that the first rows leave at zero may yet be a word.
    undecided = (lows == highs) & (more_to_come and not is_zero_or_one.all())
    words = _words(survey, columns, flags & ~undecided)
    has_words = words.any() and not style.has_levels_for(words.sum())
    binary = flags
    if has_words:  # their bits are off at zero, which a pair such as 1 and 2 lacks
        binary = words | (flags & ((lows == 0) | (highs == 0) | (lows == highs)))
    kinds[columns] = np.where(binary, "binary", "ordinal")
    if more_to_come and len(survey.rows) < _FEWEST_ROWS and style.has_gaussian_units:
        # Levels would shut out the values yet to come.
        kinds[columns[~(binary if has_words else is_zero_or_one)]] = "gaussian"
    reading = "counts" if has_words else reading_of_bits(survey, np.flatnonzero(kinds == "binary"))
    return kinds.tolist(), reading
