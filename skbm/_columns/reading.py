"""The one path from the user's X to a matrix of numbers, and to the coding that makes it units."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbm._columns.numbers.blanks import first_blanks, with_blanks, without_blanks
from skbm._columns.numbers.columns import BITS_ALONE, Columns, Style
from skbm._columns.numbers.kinds import choose_kinds, read_visible
from skbm._columns.numbers.survey import Ranges, column_ranges, column_values, whole_range
from skbm._columns.tables import fields, frames, writing
from skbm._columns.tables.frames import Cells
from skbm._columns.tables.schema import Schema, warn_unseen
from skbm._columns.validation import check_sample_weight, column_names
from skbm._utils.checks import Matrix, as_dense, check_option, is_auto, name_some


class Reading(NamedTuple):
    """``places`` has each fitted column's position in ``table``, or -1 if it is absent."""

    numbers: Matrix
    ranges: Ranges
    table: Any = None  # the user's frame or array of objects
    places: list[int] | None = None
    unseen: np.ndarray | None = None  # which cells hold a category that fit did not see

    @property
    def has_gaps(self) -> bool:
        return self.ranges.has_gaps or self.unseen is not None

    def as_missing(self) -> "Reading":
        """With unseen categories as plain gaps."""
        return self._replace(ranges=self.ranges._replace(has_gaps=self.has_gaps), unseen=None)


def find_places(estimator: BaseEstimator, table: Any, optional: list[int]) -> list[int]:
    """By name where there are names. Any other mismatch gets scikit-learn's own message."""
    given, fitted = frames.names_of(table), getattr(estimator, "feature_names_in_", None)
    if given and fitted is not None:
        place_of = {name: place for place, name in enumerate(given)}
        if set(np.delete(fitted, optional)) <= set(given) <= set(fitted):
            return [place_of.get(name, -1) for name in fitted]
    if given or fitted is not None or table.shape[1] != estimator.n_features_in_:
        validate_data(estimator, table, skip_check_array=True, reset=False)
    return list(range(table.shape[1]))


def cells_at(table: Any, places: list[int]) -> list[Cells | None]:
    columns = frames.read_cells(table)
    return [columns[place] if place >= 0 else None for place in places]


def read_first(
    estimator: BaseEstimator,
    X: Any,
    sample_weight: Any,
    visible: Any,
    binarize: Any,
    style: Style,
    missing: str,
    more_to_come: bool = False,
) -> tuple[Reading, np.ndarray, Columns]:
    """The numbers, the rows' weights, and a coding fitted to them."""
    table = frames.as_table(X)
    validate_data(estimator, table, skip_check_array=True)
    weights = check_sample_weight(sample_weight, table.shape[0])
    names, rows = column_names(estimator), np.flatnonzero(weights)
    schema, unseen, given = None, None, frames.names_of(table)
    wanted = read_visible(visible, names)
    numbers = None if given else frames.plain_numbers(table)
    if numbers is None:
        cells = frames.read_cells(table)
        schema = Schema.fit(table, cells, given or names.tolist(), wanted)
        (numbers, unseen), wanted = schema.encode(cells), schema.kinds
        if any(field.get("type", "number") != "number" for field in schema.fields):
            binarize = "auto"  # it is a rule for numbers, and would cut the codes of labels too
    ranges = column_ranges(numbers, rows)
    blanks: dict[int, float] = {}
    if check_option(missing, "missing", ("latent", "category")) == "category" and ranges.has_gaps:
        numbers, blanks, wanted = first_blanks(numbers, unseen, rows, ranges, wanted, names)
        ranges = column_ranges(numbers, rows)
    if not is_auto(binarize):
        wanted = [kind.replace("auto", "binary") for kind in wanted]
    kinds = choose_kinds(wanted, numbers, rows, ranges, more_to_come and style != BITS_ALONE)
    if style == BITS_ALONE and "gaussian" in kinds:
        raise ValueError("This machine has no Gaussian units. Use 'ordinal' in visible, or an RBM.")
    columns = Columns.fit(kinds, binarize, numbers, weights, ranges, names, style, blanks)
    if schema:
        columns = Columns(columns.state | {"schema": schema._asdict()})
    return Reading(numbers, ranges), weights, columns


def _unseen_codes(numbers: Matrix, columns: Columns, names: np.ndarray) -> np.ndarray | None:
    coded = np.setdiff1d(columns.groups.categorical.columns, list(columns.ordinals)).astype(int)
    found, unseen = column_values(numbers, np.arange(numbers.shape[0]), coded), None
    for column, values in zip(coded, found, strict=True):
        if len(new := np.setdiff1d(values, columns.codes_of(column))):
            warn_unseen(names[column], new.tolist())
            unseen = np.zeros(numbers.shape, bool) if unseen is None else unseen
            unseen[:, column] = np.isin(as_dense(numbers[:, [column]]).ravel(), new)
    return unseen


def read_again(
    estimator: BaseEstimator, X: Any, columns: Columns, by_column: bool = False
) -> Reading:
    """Unless ``by_column``, one range may stand for all the columns."""
    if not np.array_equal(estimator.n_features_in_, len(columns.sizes)):
        raise ValueError(f"n_features_in_ must be {len(columns.sizes)}, as fit left it.")
    table, schema, unseen = frames.as_table(X), columns.schema, None
    places = find_places(estimator, table, schema.skipped if schema else [])
    numbers = frames.plain_numbers(table) if schema is None or schema.is_plain else None
    if numbers is None:
        plain = Schema([fields.NUMBERS] * len(places), column_names(estimator).tolist(), {})
        numbers, unseen = (schema or plain).encode(cells_at(table, places))
    elif places != sorted(places):
        numbers = numbers[:, places]
    numbers = with_blanks(numbers, columns, unseen)
    if columns.groups.all_binary and not by_column:
        ranges = whole_range(numbers)
    else:
        ranges = column_ranges(numbers, np.arange(numbers.shape[0]))
    columns.bits.check(numbers, np.arange(numbers.shape[0]), columns.groups.binary.columns, ranges)
    if schema is None and len(columns.groups.categorical.columns) > len(columns.ordinals):
        unseen = _unseen_codes(numbers, columns, column_names(estimator))
        numbers = numbers if unseen is None else np.where(unseen, np.nan, as_dense(numbers))
    unseen = unseen if unseen is not None and unseen.any() else None
    return Reading(numbers, ranges, None if table is numbers else table, places, unseen)


def check_coverage(numbers: Matrix, columns: Columns, names: np.ndarray) -> None:
    """Later rows can be learnt only if the first ones showed each column's range."""
    cells = as_dense(numbers[:, list(columns.ordinals)]).T
    outside = [
        names[column]
        for (column, levels), values in zip(columns.ordinals.items(), cells, strict=True)
        if levels.is_far(values).sum() > max(len(values) / 2, 10)
    ]
    if outside:
        warnings.warn(
            f"Column {name_some(outside)} now lies mostly far outside the range of the first "
            "rows, which fixed its levels. Shuffle the rows, or start from a larger chunk.",
            stacklevel=2,
        )


def as_given(numbers: np.ndarray, columns: Columns, given: Any = ()) -> Any:
    """Whole rows, in the kind of table and the dtypes that ``fit`` saw."""
    numbers, empty = without_blanks(numbers, columns) if columns.blanks else (numbers, None)
    if columns.schema:
        table = columns.schema.decode(numbers, given)
    else:
        dtype = writing.array_dtype([numbers], np.dtype(columns.bits.dtype))
        table = numbers.astype(dtype, copy=False)
    return table if empty is None else writing.with_nulls(table, empty)


def with_fills(reading: Reading, columns: Columns, numbers: Matrix) -> Any:
    """A copy of the user's rows, with their gaps taken from ``numbers``."""
    if columns.blanks and not columns.schema:
        numbers = np.where(without_blanks(numbers, columns)[1], np.nan, numbers)
    if reading.table is None or reading.places is None:
        return numbers
    table = as_dense(reading.table)
    if columns.schema:
        found = cells_at(table, reading.places)
        found = [None if c in columns.blanks else cells for c, cells in enumerate(found)]
        return columns.schema.fill(table, reading.places, found, numbers)
    if reading.unseen is not None:
        numbers[reading.unseen] = np.asarray(table)[:, reading.places][reading.unseen]
    return numbers
