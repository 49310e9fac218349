"""Questions by the names and values of the user's columns."""

from typing import Any

import numpy as np

from skbm._algorithms import missing_values
from skbm._estimators.given import Given
from skbm._estimators.rows import Rows
from skbm._frames import fields, writing
from skbm._frames.cells import names_of
from skbm._models.interface import Model
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.checks import as_dense


def conditional(known: Given, column: int, name: Any) -> Any:
    columns = known.columns
    field = columns.field(column)
    kind = columns.kinds[column]
    if kind in ("gaussian", "skipped"):
        raise ValueError(
            f"Column {name!r} is {kind}, so it has no list of values. Fit it as 'ordinal' in "
            "visible, or use sample."
        )
    chances = columns.chances(known.means(), column)[0]
    if columns.groups.kinds[column] == BINARY:
        ends = [
            columns.decode_states(np.outer([0, 1], np.ones(columns.visible.n_units)))[:, column]
        ]
        ends, chances = ([ends[0][:1]], np.ones(1)) if ends[0][0] == ends[0][1] else (ends, chances)
    elif (levels := columns.ordinals.get(column)) is None:
        ends = [columns.codes_of(column)]
    elif levels.discrete:
        ends = [levels.lows]
        chances = (chances / levels.totals)[levels.levels] * levels.counts
    else:
        first = np.diff(levels.levels, prepend=-1) > 0
        ends = [levels.lows[first], levels.highs[np.roll(first, -1)]]
    if n_blanks := (column in columns.blanks) + (column in columns.pools):  # both show as one
        chances = np.append(chances[:n_blanks].sum(), chances[n_blanks:])
    values = [fields.decode(end[n_blanks:], field) for end in ends]
    layout = columns.schema.layout if columns.schema else {"library": "numpy"}
    return writing.keyed(layout, column, values, field.get("levels"), chances / chances.sum())


def cell_scores(model: Model, rows: Rows, smooth: bool = False) -> np.ndarray:
    """log p(cell | the row's other known cells). ``smooth`` is as in ``Columns.log_jacobians``."""
    columns = rows.columns
    rows = rows._replace(reading=rows.reading.without_parts(columns))

    def of_rows(values: np.ndarray) -> np.ndarray:
        scores = np.full((len(values), len(columns.sizes)), np.nan)
        whole = missing_values.log_weights(model, values)
        missing = np.isnan(values[:, columns.starts])
        for column in np.flatnonzero(~missing.all(axis=0)).tolist():
            hidden = values[~missing[:, column]]
            known = ~missing[:, column]
            hidden[:, columns.units_of(column)] = np.nan
            # A probability cannot pass 1, though an estimate of it may.
            most = np.inf if columns.groups.kinds[column] == GAUSSIAN else 0
            scores[known, column] = (whole[known] - missing_values.log_weights(model, hidden)).clip(
                max=most
            )
        return scores

    cost = len(columns.sizes) * missing_values.row_cost(model)
    found = rows.map(
        lambda values: of_rows(as_dense(values)), of_rows, (cost / 100, cost), columns.sizes.shape
    )
    found += as_dense(columns.log_jacobians(rows.X, smooth))
    found[:, columns.schema.skipped if columns.schema else []] = np.nan
    unseen = rows.unseen_scores(model)
    return np.where(unseen < 0, unseen, found)[:, : columns.n_given]


def like_table(scores: np.ndarray, rows: Rows) -> Any:
    """A number for each cell, under the table's own names and index."""
    reading = rows.reading
    if not rows.columns.schema or reading.places is None or not (names := names_of(reading.table)):
        return scores
    own = np.argsort(reading.places)[-len(names) :]
    out = writing.new_table(writing.describe(reading.table, [()] * len(own)), list(scores.T[own]))
    return out.set_axis(reading.table.index) if hasattr(out, "set_axis") else out
