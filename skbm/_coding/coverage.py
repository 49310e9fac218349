"""Whether the coding that the first rows fixed still suits the later ones.

A few cells always fall outside it, and are read as their nearest value or as missing. A column is
refused once its share of such cells is surely larger than the first rows led one to expect, by
a one-sided binomial test.
"""

from typing import Any

import numpy as np
from scipy.special import betainc

from skbm._coding.columns import Columns
from skbm._coding.levels import Levels
from skbm._coding.parsing import Parsed
from skbm._frames.labels import POOLED
from skbm._utils.checks import name_some
from skbm._utils.matrices import as_dense
from skbm._utils.repeats import FEWEST_ROWS

_TOLERATED = 0.05  # of the rows
_FALSE_ALARMS = 1e-5  # for a column and a chunk
_REMEMBERED_ROWS = 500  # so that a stream of single rows is judged too

Tally = dict[str, Any]  # recent "n_rows", and each column's "n_missed" among them


def _missed_shares(parsed: Parsed, columns: Columns, shares: np.ndarray) -> np.ndarray:
    """For each column, the share of the rows whose value the coding cannot hold."""
    X = parsed.numbers
    binary = columns.groups.binary.columns
    out = np.zeros(X.shape[1])
    if columns.word_sizes:
        out[binary] = shares @ columns.word_sizes.map(Levels.misses, X[:, binary])
    else:
        out[binary] = shares @ columns.bits.third_values(X[:, binary])
    for column, levels in columns.ordinals.items():
        out[column] = shares @ levels.misses(as_dense(X[:, [column]]).ravel().astype(np.float64))
    for column in columns.pooled:
        out[column] = shares @ (X[:, column] == POOLED)
    if parsed.unseen is not None:
        out[: columns.n_given] += shares @ parsed.unseen[:, : columns.n_given]
    for column in columns.schema.having("empty") if columns.schema else ():
        cells = parsed.cells[column] if parsed.cells else None
        if cells:
            out[column] = shares @ ~cells.missing
    out[columns.n_given :] = 0  # a calendar part was seen to go all the way round
    return out


def _expected_shares(columns: Columns) -> np.ndarray:
    """The shares that chance would miss, plus three standard errors.

    A new value lies outside the range of n others with a probability of about 2 / n.
    """
    n_rows = columns.state["n_rows"]
    out = np.zeros(len(columns.sizes))
    out[list(columns.ordinals)] = 2 / (n_rows + 2)
    if columns.word_sizes:
        out[columns.groups.binary.columns] = 2 / (n_rows + 2)
    out[columns.pooled] = [columns.field(column)["pooled_share"] for column in columns.pooled]
    return out + 3 * np.sqrt(out * (1 - out) / max(n_rows, 1))


def check_coverage(
    parsed: Parsed,
    weights: np.ndarray,
    columns: Columns,
    names: np.ndarray,
    tally: Tally | None,
    for_features: bool,
) -> Tally:
    """Raises, or returns the tally with these rows counted in."""
    n_rows = float(np.count_nonzero(weights))
    n_missed = n_rows * _missed_shares(parsed, columns, weights / weights.sum())
    if for_features:  # which take only the trend of a time, and its calendar parts
        n_missed[[timeline.column for timeline in columns.timelines]] = 0
    if tally:
        room = max(_REMEMBERED_ROWS - n_rows, 0)
        kept = room / max(tally["n_rows"], room, 1)
        n_rows += kept * tally["n_rows"]
        n_missed += kept * tally["n_missed"]
    allowed = (_expected_shares(columns) + _TOLERATED).clip(max=1)
    chances = betainc(n_missed.clip(1e-9), (n_rows - n_missed).clip(0) + 1, allowed)
    unsuited = np.flatnonzero(chances < _FALSE_ALARMS)
    if len(unsuited):
        raise ValueError(_refusal(unsuited, n_missed / n_rows, columns, names))
    return {"n_rows": n_rows, "n_missed": n_missed}


def _refusal(unsuited: np.ndarray, shares: np.ndarray, columns: Columns, names: np.ndarray) -> str:
    first = unsuited[0]
    kinds = columns.kinds
    remedy = "Shuffle the rows, or start again from a chunk that shows all of its values"
    if "levels" in columns.field(first):
        remedy += (
            f", each on {FEWEST_ROWS} rows; or give it a categorical dtype that lists them, and "
            "make it 'categorical' in visible"
        )
    elif kinds[first] in ("binary", "ordinal") and "categorical" not in columns.state["as_bits"]:
        remedy += "; or make it 'gaussian' in visible, which has no fixed range"
    others = f" So does column {name_some(names[unsuited[1:]])}." if len(unsuited) > 1 else ""
    return (
        f"In {shares[first]:.0%} of the latest rows, column {name_some(names[[first]])} holds "
        f"values that the first rows, which fixed its coding, did not.{others} The model is "
        f"unchanged. {remedy}."
    )
