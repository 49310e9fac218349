"""The user's X as a matrix of numbers: as it is if it can be, and else through a schema."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbm._columns import writing
from skbm._columns.columns import Columns
from skbm._columns.frames import Cells, as_table, densified, holds_labels, read_cells
from skbm._columns.schema import Schema, choose_field, read_visible
from skbm._columns.survey import Ranges
from skbm._columns.validation import check_rows, column_names
from skbm._models.units.units import BINARY, GAUSSIAN
from skbm._utils.checks import Matrix


class Reading(NamedTuple):
    numbers: Matrix
    schema: Schema | None = None
    table: Any = None  # with a schema: the user's frame or array, and its columns
    cells: list[Cells] | None = None


def schema_of(columns: Columns) -> Schema | None:
    return Schema(**columns.state["schema"]) if columns.state.get("schema") else None


def read_table(estimator: BaseEstimator, X: Any, reset: bool) -> tuple[Any, list[Cells]]:
    table = as_table(X)
    validate_data(estimator, table, skip_check_array=True, reset=reset)
    return table, read_cells(table)


def read_first(estimator: BaseEstimator, X: Any, visible: Any) -> Reading:
    """``visible`` is None for a model that has binary units alone."""
    if visible is None or not (
        isinstance(visible, Mapping) or "auto" in np.ravel(visible).tolist() or holds_labels(X)
    ):
        try:
            return Reading(check_rows(estimator, X, reset=True))
        except ValueError as error:
            if not holds_labels(X):
                raise
            raise ValueError(
                f"X has text or times ({error}), but this machine has binary units alone. Use an "
                "RBM, or put a OneHotEncoder first."
            ) from error
    table, cells = read_table(estimator, densified(X), reset=True)
    names = column_names(estimator)
    kinds = read_visible(
        "auto" if isinstance(visible, str) and visible == "binary" else visible, names
    )
    fields = list(map(choose_field, cells, names, kinds))
    schema = Schema(fields, names.tolist(), writing.describe(table))
    return Reading(schema.encode(cells), schema, table, cells)


def read_again(estimator: BaseEstimator, X: Any, columns: Columns) -> Reading:
    if (schema := schema_of(columns)) is None:
        return Reading(check_rows(estimator, X, reset=False))
    table, cells = read_table(estimator, densified(X), reset=False)
    return Reading(schema.encode(cells), schema, table, cells)


def fit_columns(
    reading: Reading,
    params: dict[str, Any],
    weights: np.ndarray,
    ranges: Ranges,
    names: np.ndarray,
    streaming: bool,
) -> Columns:
    schema = reading.schema
    kinds = schema.kinds if schema else read_visible(params.get("visible", "binary"), names)
    binarize = (0, 1) if schema else params["binarize"]
    columns = Columns.fit(kinds, binarize, reading.numbers, weights, ranges, names, streaming)
    return Columns(columns.state | {"schema": schema._asdict()}) if schema else columns


def kinds_of(columns: Columns) -> list[str]:
    if schema := schema_of(columns):
        return [field["kind"] for field in schema.fields]
    names = {BINARY: "binary", GAUSSIAN: "gaussian"}
    return [
        "ordinal" if column in columns.ordinals else names.get(kind, "categorical")
        for column, kind in enumerate(columns.visible.kinds)
    ]


def suits(visible: Any, columns: Columns, names: np.ndarray) -> bool:
    """Whether ``visible`` could have given this coding."""
    if schema_of(columns) and isinstance(visible, str) and visible == "binary":
        return True
    pairs = zip(read_visible(visible, names), kinds_of(columns), strict=True)
    return all(wanted in ("auto", kind) or kind == "skipped" for wanted, kind in pairs)


def as_given(numbers: np.ndarray, columns: Columns) -> Any:
    """Whole rows, in the kind of table that ``fit`` saw."""
    return schema.decode(numbers) if (schema := schema_of(columns)) else numbers
