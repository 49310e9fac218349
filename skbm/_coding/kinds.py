"""What ``visible="auto"`` and ``binarize="auto"`` make of columns of numbers.

A column of two values is a bit, and ordered levels suit any other. Two readings of the whole matrix
give a bit to more values than two, and so are much faster. Grey images are cut at mid-range. Word
counts are on unless zero, and ``sizes.py`` keeps what that leaves out.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from skbm._coding.scale import FEWEST_ROWS_FOR_RANGE, Scale
from skbm._coding.style import Style
from skbm._coding.survey import Survey
from skbm._utils.checks import check_option, name_some

KINDS = "binary", "gaussian", "categorical", "ordinal"
_FEWEST_WORDS = 100  # narrower rows are fast under any reading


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


def reading_of_bits(survey: Survey, columns: np.ndarray) -> str:
    """What columns that must be binary hold: "bits", "grey" levels or "counts"."""
    if survey.two_valued[columns].all():
        return "bits"
    scale = Scale(survey, columns)
    return "counts" if scale.is_mostly_zero and not scale.is_grey else "grey"


def _flags(survey: Survey, columns: np.ndarray) -> np.ndarray:
    """Which columns a bit may hold.

    It stores both of its values, so a precise one that only a row or two hold needs levels.
    """
    flags = survey.two_valued[columns]
    ends = np.array([survey.ranges.lows[columns], survey.ranges.highs[columns]])
    lows, highs = ends = np.nan_to_num(ends, posinf=0, neginf=0)
    share_one_pair = flags.all() and len(columns) > 2 and len(np.unique(ends)) <= 2
    if survey.n_rows < FEWEST_ROWS_FOR_RANGE or share_one_pair:
        return flags
    is_precise = ((ends % 1 != 0) | (abs(ends) > 1000)).any(axis=0) & (lows < highs)
    some = np.flatnonzero(flags & is_precise)
    n_low, n_high = survey.totals(columns[some], lambda cells, at: cells == ends[:, some][:, at])
    flags[some] = np.minimum(n_low, n_high) >= 3
    return flags


def _words(survey: Survey, columns: np.ndarray, flags: np.ndarray) -> np.ndarray:
    """Which columns are counts or the like: none, unless the whole matrix is."""
    if (~flags).sum() < _FEWEST_WORDS or not Scale(survey, columns).is_mostly_zero:
        return np.zeros(len(columns), bool)
    n_zero, n_known = survey.totals(columns, lambda v, _: np.array([v == 0, ~np.isnan(v)]))
    words = ~flags & (n_zero > 0.1 * n_known)
    return words & (words.sum() >= _FEWEST_WORDS)


def kinds_by_column(wanted: list[str], survey: Survey) -> list[str]:
    """Reads each column alone: as a bit if it has two values, and otherwise as levels."""
    kinds = np.array(wanted, object)
    columns = np.flatnonzero(kinds == "auto")
    varies = survey.ranges.lows[columns] < survey.ranges.highs[columns]
    kinds[columns] = np.where(_flags(survey, columns) & varies, "binary", "ordinal")
    return kinds.tolist()


def choose_kinds(
    wanted: list[str], survey: Survey, style: Style, more_to_come: bool
) -> tuple[list[str], str]:
    """Each column's kind, and the reading of the binary ones."""
    kinds = np.array(wanted, object)
    columns = np.flatnonzero(kinds == "auto")
    is_all_auto = len(columns) and set(wanted) <= {"auto", "skipped"}
    if is_all_auto and Scale(survey, columns).is_grey:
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
    if more_to_come and len(survey.rows) < FEWEST_ROWS_FOR_RANGE and style.has_gaussian_units:
        # Levels would shut out the values yet to come.
        kinds[columns[~(binary if has_words else is_zero_or_one)]] = "gaussian"
    reading = "counts" if has_words else reading_of_bits(survey, np.flatnonzero(kinds == "binary"))
    return kinds.tolist(), reading
