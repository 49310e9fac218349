"""Questions by the names and values of the user's columns."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skbm._algorithms import gaps
from skbm._columns.numbers.columns import Columns
from skbm._columns.reading import as_given
from skbm._columns.tables import fields, frames, writing
from skbm._columns.validation import column_names
from skbm._estimators.rows import Rows
from skbm._models.interface import Model
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.checks import as_dense, name_some


def find_column(estimator: BaseEstimator, name: Any, argument: str) -> int:
    names = column_names(estimator).tolist()
    if name not in names:
        raise ValueError(f"{argument} names {name!r}, but the columns are {name_some(names)}.")
    return names.index(name)


def _field(columns: Columns, column: int) -> fields.Field:
    return columns.schema.fields[column] if columns.schema else fields.NUMBERS


def _number(value: Any, column: int, name: Any, columns: Columns) -> float:
    field = _field(columns, column)
    if field["kind"] == "skipped":
        raise ValueError(f"given names {name!r}, which fit skipped. Leave it out.")
    cell = (
        value.astype(value.dtype.kind + "8[us]")
        if isinstance(value, np.datetime64 | np.timedelta64)
        else value
    )
    cells = frames.read_cells(
        np.fromiter([cell.item() if isinstance(cell, np.generic) else cell], object)[None]
    )[0]
    try:
        number = float(fields.encode(cells, field, name)[0])
    except ValueError:
        number = np.nan
    if np.isnan(number):
        wanted = f"it must be a finite {field['type']}"
        if "levels" in field:
            wanted = (
                f"its values are {name_some(fields.decode(np.arange(len(field['levels'])), field))}"
            )
        raise ValueError(f"given sets {name!r} to {value!r}; {wanted}.")
    if column in columns.ordinals and columns.ordinals[column].is_far(np.array(number)):
        warnings.warn(
            f"given sets {name!r} to {value!r}, far outside the training rows. The model takes it "
            "as their nearest value.",
            stacklevel=4,
        )
    return number


def read_given(
    estimator: BaseEstimator, given: Mapping[Any, Any] | None, columns: Columns
) -> tuple[np.ndarray, np.ndarray]:
    """One row of numbers and one of units, with NaN wherever nothing is given."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"given must be a dict of column names and values; got {given!r}.")
    numbers = np.full((1, len(columns.sizes)), np.nan)
    for name, value in (given or {}).items():
        column = find_column(estimator, name, "given")
        numbers[0, column] = _number(value, column, name, columns)
    units = columns.encode(numbers, np.float64, graded=False)
    names = column_names(estimator)
    if (unseen := np.isnan(units[:, columns.starts]) & ~np.isnan(numbers)).any():
        raise ValueError(
            f"given has a value that fit did not see, for {name_some(names[unseen[0]])}."
        )
    return numbers, units


def write_samples(
    states: np.ndarray, given: np.ndarray, columns: Columns, rng: np.random.Generator
) -> Any:
    """The ``given`` numbers come back exactly, and not as some value of their level."""
    numbers = columns.decode_states(states, rng)
    exact = [column for column in columns.ordinals if not np.isnan(given[0, column])]
    numbers[:, exact] = given[:, exact]
    return as_given(numbers, columns, np.flatnonzero(~np.isnan(given[0])))


def conditional(model: Model, columns: Columns, column: int, name: Any, known: np.ndarray) -> Any:
    field, kind = _field(columns, column), columns.kinds[column]
    if kind in ("gaussian", "skipped"):
        raise ValueError(
            f"Column {name!r} is {kind}, so it has no list of values. Fit it as 'ordinal' in "
            "visible, or use sample."
        )
    chances = columns.chances(gaps.visible_means(model, known), column)[0]
    if columns.groups.kinds[column] == BINARY:
        ends = [columns.decode_states(np.outer([0, 1], np.ones(known.shape[1])))[:, column]]
        ends, chances = ([ends[0][:1]], np.ones(1)) if ends[0][0] == ends[0][1] else (ends, chances)
    elif (levels := columns.ordinals.get(column)) is None:
        ends = [columns.codes_of(column)]
    elif levels.discrete:
        ends, chances = [levels.lows], (chances / levels.totals)[levels.levels] * levels.counts
    else:
        first = np.diff(levels.levels, prepend=-1) > 0
        ends = [levels.lows[first], levels.highs[np.roll(first, -1)]]
    values, chances = [fields.decode(end, field) for end in ends], chances / chances.sum()
    if columns.schema:
        return writing.keyed(columns.schema.layout, column, values, field.get("levels"), chances)
    return writing.keyed({"library": "numpy"}, column, values, None, chances)


def cell_scores(model: Model, rows: Rows) -> np.ndarray:
    """log p(cell | the row's other known cells), in the user's units."""
    columns = rows.columns

    def of_rows(values: np.ndarray) -> np.ndarray:
        scores = np.full((len(values), len(columns.sizes)), np.nan)
        whole, missing = gaps.log_weights(model, values), np.isnan(values[:, columns.starts])
        for column in np.flatnonzero(~missing.all(axis=0)).tolist():
            hidden, known = values[~missing[:, column]], ~missing[:, column]
            hidden[:, columns.units_of(column)] = np.nan
            # A probability cannot pass 1, though an estimate of it may.
            most = np.inf if columns.groups.kinds[column] == GAUSSIAN else 0
            scores[known, column] = (whole[known] - gaps.log_weights(model, hidden)).clip(max=most)
        return scores

    cost = len(columns.sizes) * gaps.row_cost(model)
    found = rows.map(
        lambda values: of_rows(as_dense(values)), of_rows, (cost / 100, cost), columns.sizes.shape
    )
    found += columns.log_jacobians(as_dense(rows.X))
    found[:, columns.schema.skipped if columns.schema else []] = np.nan
    unseen = rows.unseen_scores(model)
    return np.where(unseen < 0, unseen, found)


def like_table(scores: np.ndarray, rows: Rows) -> Any:
    """A number for each cell, under the table's own names and index."""
    reading = rows.reading
    if (
        not rows.columns.schema
        or reading.places is None
        or not (names := frames.names_of(reading.table))
    ):
        return scores
    own = np.argsort(reading.places)[-len(names) :]
    out = writing.new_table(writing.describe(reading.table, [True] * len(own)), list(scores.T[own]))
    return out.set_axis(reading.table.index) if hasattr(out, "set_axis") else out
