"""Questions by the names and values of the user's columns."""

from collections.abc import Mapping
from datetime import UTC
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from skbm._algorithms import gaps
from skbm._columns import schema as schemas
from skbm._columns import writing
from skbm._columns.columns import Columns, name_some
from skbm._columns.frames import read_cells
from skbm._columns.reading import Reading, as_given, schema_of
from skbm._columns.validation import column_names
from skbm._estimators.rows import Rows
from skbm._models.interface import Model
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.checks import as_dense


def find_column(estimator: BaseEstimator, name: Any, argument: str) -> int:
    names = column_names(estimator).tolist()
    if name not in names:
        raise ValueError(f"{argument} names {name!r}, but the columns are {name_some(names)}.")
    return names.index(name)


def _number(value: Any, column: int, name: Any, columns: Columns) -> float:
    if (schema := schema_of(columns)) is not None:
        field = schema.fields[column]
        if field["kind"] == "skipped":
            raise ValueError(f"given names {name!r}, which fit skipped. Leave it out.")
        if field["type"] in ("time", "duration"):
            unit = "M8[us]" if field["type"] == "time" else "m8[us]"
            if getattr(value, "tzinfo", None):
                value = value.astimezone(UTC).replace(tzinfo=None)
            value = np.timedelta64(value) if field["type"] == "duration" else value
            value = read_cells(np.array([[value]]).astype(unit))[0].known[0]
        if "levels" in field:
            levels = field["levels"].tolist()
            if value not in levels:
                raise ValueError(
                    f"given sets {name!r} to {value!r}; its values are {name_some(levels)}."
                )
            return levels.index(value)
    if not isinstance(value, Real | np.bool_) or not np.isfinite(float(value)):
        raise ValueError(f"given sets {name!r} to {value!r}; it must be a finite number.")
    return float(value)


def read_given(
    estimator: BaseEstimator, given: Mapping[Any, Any] | None, columns: Columns
) -> tuple[np.ndarray, np.ndarray]:
    """One row of numbers and one of units, with NaN wherever nothing is given."""
    if not isinstance(given, Mapping | None):
        raise TypeError(f"given must be a dict of column names and values; got {given!r}.")
    numbers = np.full((1, len(columns.visible.kinds)), np.nan)
    for name, value in (given or {}).items():
        column = find_column(estimator, name, "given")
        numbers[0, column] = _number(value, column, name, columns)
    units = columns.encode(numbers, np.float64, graded=False)
    names = column_names(estimator)
    if (unseen := columns.visible.gaps(units) & ~np.isnan(numbers)).any():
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
    return as_given(numbers, columns)


def conditional(model: Model, columns: Columns, column: int, name: Any, known: np.ndarray) -> Any:
    visible, schema = columns.visible, schema_of(columns)
    field = schema.fields[column] if schema else {"kind": ""}
    if visible.kinds[column] == GAUSSIAN or field["kind"] == "skipped":
        raise ValueError(
            f"Column {name!r} is {field['kind'] or 'gaussian'}, so it has no list of values. Fit "
            "it as 'ordinal' in visible, or use sample."
        )
    units = visible.starts[column] + np.arange(visible.sizes[column])
    chances = gaps.visible_means(model, known)[0, units]
    if visible.kinds[column] == BINARY:
        rows = columns.decode_states(np.outer([0, 1], np.ones(visible.n_units)))
        ends, chances = [rows[:, column]], np.append(1 - chances, chances)
    elif (levels := columns.ordinals.get(column)) is None:
        ends = [columns.codes[np.isin(visible.categorical.units, units)]]
    elif levels.discrete:
        ends, chances = [levels.lows], (chances / levels.totals)[levels.levels] * levels.counts
    else:
        first = np.diff(levels.levels, prepend=-1) > 0
        ends = [levels.lows[first], levels.highs[np.roll(first, -1)]]
    ends = [schemas.decode(end, field) for end in ends] if schema else ends
    if schema and schema.layout["library"] == "pandas":
        import pandas as pd

        index = pd.Index(ends[0]) if len(ends) == 1 else pd.IntervalIndex.from_arrays(*ends, "both")
        return pd.Series(chances / chances.sum(), index.rename(name), name="probability")
    keys = ends[0].tolist() if len(ends) == 1 else zip(*(end.tolist() for end in ends), strict=True)
    return dict(zip(keys, (chances / chances.sum()).tolist(), strict=True))


def cell_scores(model: Model, rows: Rows) -> np.ndarray:
    """log p(cell | the row's other known cells), in the user's units."""
    visible = model.visible

    def of_rows(values: np.ndarray) -> np.ndarray:
        scores = np.full((len(values), len(visible.kinds)), np.nan)
        whole, missing = gaps.log_weights(model, values), visible.gaps(values)
        for column in np.flatnonzero(~missing.all(axis=0)):
            hidden, known = values[~missing[:, column]], ~missing[:, column]
            hidden[:, visible.starts[column] :][:, : visible.sizes[column]] = np.nan
            # A probability cannot pass 1, though an estimate of it may.
            most = np.inf if visible.kinds[column] == GAUSSIAN else 0
            scores[known, column] = (whole[known] - gaps.log_weights(model, hidden)).clip(max=most)
        return scores

    cost = len(visible.kinds) * gaps.row_cost(model)
    found = rows.map(
        lambda values: of_rows(as_dense(values)), of_rows, (cost / 100, cost), visible.kinds.shape
    )
    found += rows.columns.log_jacobians(as_dense(rows.X))
    return np.where(rows.unseen(), -np.inf, found)


def like_table(scores: np.ndarray, reading: Reading) -> Any:
    """A number for each cell, under the table's own names and index."""
    if reading.schema is None:
        return scores
    scores[:, [field["kind"] == "skipped" for field in reading.schema.fields]] = np.nan
    out = writing.new_table(writing.describe(reading.table), list(scores.T), typed=False)
    return out.set_axis(reading.table.index) if hasattr(out, "set_axis") else out
