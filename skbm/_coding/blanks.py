"""``missing="category"``: a blank is a value of its own, held as a number below all the others."""

import numpy as np

from skbm._coding.columns import Columns
from skbm._coding.survey import Ranges
from skbm._utils.checks import name_some
from skbm._utils.matrices import Matrix, as_dense


def first_blanks(
    numbers: Matrix,
    rows: np.ndarray,
    ranges: Ranges,
    wanted: list[str],
    names: np.ndarray,
) -> tuple[Matrix, dict[int, float], list[str]]:
    """The numbers with their blanks, each column's blank, and kinds of unit that can hold it."""
    if not ranges.has_missing:
        return numbers, {}, wanted
    out = as_dense(numbers).astype(np.float64)
    kinds = list(wanted)
    blanks = {}
    empty = np.isnan(out)
    for c in np.flatnonzero(empty[rows].any(axis=0) & (ranges.lows <= ranges.highs)).tolist():
        if kinds[c] == "gaussian":
            raise ValueError(
                f"Column {name_some([names[c]])} is 'gaussian', which has no unit for a blank. "
                "Make it 'ordinal' in visible, or set missing='latent'."
            )
        kinds[c] = "categorical" if kinds[c] == "categorical" else "ordinal"
        span = ranges.highs[c] - ranges.lows[c] or 1
        blanks[c] = float(ranges.lows[c] - 2 * span)
        out[empty[:, c], c] = blanks[c]
    return out, blanks, kinds


def _lowest(columns: Columns, column: int) -> tuple[float, float]:
    """The border above a column's blank, and one of its real values."""
    if levels := columns.ordinals.get(column):
        return levels.edges[1], levels.lows[1]
    codes = columns.codes_of(column)
    return codes[0] + 0.5, codes[1]


def with_blanks(numbers: Matrix, columns: Columns, unseen: np.ndarray | None = None) -> Matrix:
    """An ``unseen`` category stays missing."""
    if not columns.blanks:
        return numbers
    out = as_dense(numbers).astype(np.float64)
    for column, blank in columns.blanks.items():
        cells = out[:, column]
        empty = np.isnan(cells) & (True if unseen is None else ~unseen[:, column])
        if column in columns.ordinals:
            cells.clip(np.nextafter(_lowest(columns, column)[0], np.inf), out=cells)
        cells[empty] = blank
    return out


def without_blanks(numbers: np.ndarray, columns: Columns) -> tuple[np.ndarray, np.ndarray]:
    """The numbers with a real value in place of each blank, and where those are."""
    out = numbers.copy()
    empty = np.zeros(numbers.shape, bool)
    for column in columns.blanks:
        border, value = _lowest(columns, column)
        empty[:, column] = out[:, column] <= border
        out[empty[:, column], column] = value
    return out, empty
