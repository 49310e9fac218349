"""The distribution of one column given others, and the score of each cell given its row.

A cell's score is log p(x_j | x_-j) = log p*(x) - log sum over x_j of p*(x), which needs no log Z.
"""

from typing import Any

import numpy as np

from skbm._algorithms import missing_values
from skbm._coding import decoding
from skbm._estimators.given import Given
from skbm._estimators.rows import Costs, Rows
from skbm._frames import fields, writing
from skbm._frames.cells import names_of
from skbm._models.interface import Model
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.matrices import as_dense


def conditional(known: Given, column: int, name: Any) -> Any:
    columns = known.columns
    field = columns.field(column)
    kind = columns.kinds[column]
    if kind in ("gaussian", "skipped"):
        raise ValueError(
            f"Column {name!r} is {kind}, so it has no list of values. Fit it as 'ordinal' in "
            "visible, or use sample."
        )
    levels = columns.ordinals.get(column)
    (chances,) = columns.chances(known.means(), column)
    if columns.groups.kinds[column] == BINARY:
        both = decoding.off_and_on(columns, column)
        ends = [both]
        if both[0] == both[1]:  # the column is constant
            ends = [both[:1]]
            chances = np.ones(1)
    elif levels is None:
        ends = [columns.codes_of(column)]
    elif levels.discrete:
        ends = [levels.lows]
        chances = (chances / levels.totals)[levels.levels] * levels.counts
    else:
        first = np.diff(levels.levels, prepend=-1) > 0
        ends = [levels.lows[first], levels.highs[np.roll(first, -1)]]
    # A blank and the pool of rare labels both show as an empty cell.
    n_blanks = (column in columns.blanks) + (column in columns.pooled)
    if n_blanks:
        chances = np.append(chances[:n_blanks].sum(), chances[n_blanks:])
    values = [fields.decode(end[n_blanks:], field) for end in ends]
    layout = columns.schema.layout if columns.schema else {"library": "numpy"}
    return writing.keyed(layout, column, values, field.get("levels"), chances / chances.sum())


def cell_scores(model: Model, rows: Rows, smooth: bool = False) -> np.ndarray:
    """log p(cell | the row's other known cells). ``smooth`` is as in ``Columns.log_jacobians``."""
    columns = rows.columns
    rows = rows._replace(parsed=rows.parsed.without_parts(columns))

    def of_rows(values: np.ndarray) -> np.ndarray:
        scores = np.full((len(values), len(columns.sizes)), np.nan)
        whole = missing_values.log_weights(model, values)
        missing = np.isnan(values[:, columns.starts])
        for column in np.flatnonzero(~missing.all(axis=0)).tolist():
            known = ~missing[:, column]
            without = values[known]
            without[:, columns.units_of(column)] = np.nan
            log_ratios = whole[known] - missing_values.log_weights(model, without)
            # A probability cannot pass 1, though an estimate of it may.
            most = np.inf if columns.groups.kinds[column] == GAUSSIAN else 0
            scores[known, column] = log_ratios.clip(max=most)
        return scores

    cost = len(columns.sizes) * missing_values.row_cost(model)
    found = rows.map(
        lambda values: of_rows(as_dense(values)),
        of_rows,
        Costs(cost / 100, cost),
        columns.sizes.shape,
    )
    found += as_dense(columns.log_jacobians(rows.X, smooth))
    if columns.schema:
        found[:, columns.schema.skipped] = np.nan
    unseen = rows.unseen_scores(model)
    return np.where(unseen < 0, unseen, found)[:, : columns.n_given]


def like_table(scores: np.ndarray, rows: Rows) -> Any:
    """A number for each cell, under the table's own names and index."""
    parsed = rows.parsed
    names = names_of(parsed.table)
    if not rows.columns.schema or parsed.places is None or not names:
        return scores
    own = np.argsort(parsed.places)[-len(names) :]
    out = writing.new_table(writing.describe(parsed.table, [()] * len(own)), list(scores.T[own]))
    return out.set_axis(parsed.table.index) if hasattr(out, "set_axis") else out
