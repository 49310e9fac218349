"""The one path from the user's X to a matrix of numbers, and to the coding that makes it units."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from skbm._coding.blanks import first_blanks, with_blanks
from skbm._coding.columns import Columns
from skbm._coding.fitting import Kinds, fit_bits, fit_coding
from skbm._coding.kinds import choose_kinds, read_visible, reading_of_bits
from skbm._coding.plain.text import hashed_ngrams
from skbm._coding.style import Style
from skbm._coding.survey import Ranges, Survey, column_ranges, column_values, whole_range
from skbm._frames import fields, writing
from skbm._frames.cells import Cells, as_table, names_of, plain_numbers, read_cells
from skbm._frames.schema import Schema, warn_of_columns, warn_of_title, warn_unseen
from skbm._frames.timeline import Timeline, part_names, with_parts
from skbm._utils.checks import check_option, is_auto, name_some
from skbm._utils.matrices import Matrix, as_dense
from skbm._utils.validation import check_sample_weight, column_names


class Parsed(NamedTuple):
    """``places`` has each fitted column's position in ``table``, or -1 if it is absent."""

    numbers: Matrix
    ranges: Ranges
    table: Any = None  # the user's frame or array of objects
    places: list[int] | None = None
    unseen: np.ndarray | None = None  # which cells hold a category that fit did not see
    cells: Sequence[Cells | None] | None = None  # of each fitted column, if the table needed them

    @property
    def has_missing(self) -> bool:
        return self.ranges.has_missing or self.unseen is not None

    def as_missing(self) -> "Parsed":
        """The same rows, with unseen categories as plain missing values."""
        return self._replace(ranges=self.ranges._replace(has_missing=self.has_missing), unseen=None)

    def without_parts(self, columns: Columns) -> "Parsed":
        """Marks the calendar parts missing, or a density would count each time twice."""
        if self.numbers.shape[1] == columns.n_given:
            return self
        numbers = self.numbers.copy()
        numbers[:, columns.n_given :] = np.nan
        return self._replace(numbers=numbers, ranges=self.ranges._replace(has_missing=True))

    def ngrams(self, columns: Columns, pooled_only: bool = False) -> sparse.csr_array | None:
        """The hashed n-grams of the text columns that have them, or None if there are none."""
        if not (columns.schema and self.cells):
            return None
        texts = columns.schema.having("ngrams")
        if not texts:
            return None
        if absent := [columns.schema.names[c] for c in texts if self.cells[c] is None]:
            warnings.warn(
                f"Column {name_some(absent)} is absent, so its text adds nothing to the features.",
                stacklevel=2,
            )
        chosen = []
        for column in texts:
            cells = self.cells[column]
            if cells and pooled_only and "levels" in columns.field(column):
                cells = cells.only(~(self.numbers[:, column] >= 0))
            chosen.append(cells)
        return hashed_ngrams(chosen, self.numbers.shape[0])


class FirstRows(NamedTuple):
    """The training rows as numbers, with what their cells have settled about each column."""

    numbers: Matrix
    kinds: list[str]  # which may still be "auto"
    codes: dict[int, np.ndarray]
    timelines: list[Timeline]
    schema: Schema | None = None
    cells: list[Cells] | None = None


def find_places(estimator: BaseEstimator, table: Any, optional: list[int]) -> list[int]:
    """Where each fitted column is in the table. A mismatch gets scikit-learn's own message."""
    given = names_of(table)
    fitted = getattr(estimator, "feature_names_in_", None)
    if given and fitted is not None:
        place_of = {name: place for place, name in enumerate(given)}
        if set(np.delete(fitted, optional)) <= set(given) <= set(fitted):
            return [place_of.get(name, -1) for name in fitted]
    if given or fitted is not None or table.shape[1] != estimator.n_features_in_:
        validate_data(estimator, table, skip_check_array=True, reset=False)
    return list(range(table.shape[1]))


def cells_at(table: Any, places: list[int]) -> list[Cells | None]:
    columns = read_cells(table)
    return [columns[place] if place >= 0 else None for place in places]


def _fit_schema(
    table: Any,
    cells: list[Cells],
    weights: np.ndarray,
    names: list[Any],
    wanted: list[str],
    style: Style,
) -> Schema:
    used = weights > 0
    choices = [
        fields.choose_field(own.of_rows(used), weights[used], name, kind, len(names))
        for own, name, kind in zip(cells, names, wanted, strict=True)
    ]
    warn_of_title(table, names)
    warn_of_columns(choices, names, "is skipped", reads_ngrams=style.predicts)
    found = [choice.field for choice in choices]
    return Schema(found, names, writing.describe(table, [f.get("levels", ()) for f in found]))


def _fit_timelines(schema: Schema, numbers: np.ndarray) -> list[Timeline]:
    """A timeline for each column of times that is not read as labels or as a flag."""
    return [
        Timeline.fit(column, numbers[:, column], field["form"].get("zone"))
        for column, field in enumerate(schema.fields)
        if field.get("type") == "time" and field["kind"] in ("ordinal", "gaussian")
    ]


def _refuse_binarize(binarize: Any, schema: Schema) -> None:
    """A rule for numbers must not be applied to the codes of labels."""
    pairs = zip(schema.names, schema.fields, strict=True)
    others = [name for name, field in pairs if field.get("type", "number") != "number"]
    if others and not is_auto(binarize):
        raise ValueError(
            f"binarize is a rule for numbers, but column {name_some(others)} holds other values. "
            "Leave binarize at 'auto', or pass numeric columns alone."
        )


def _parse_cells(
    table: Any, weights: np.ndarray, names: list[Any], wanted: list[str], style: Style
) -> FirstRows:
    """Reads a table that is not one plain matrix of numbers."""
    cells = read_cells(table)
    schema = _fit_schema(table, cells, weights, names, wanted, style)
    numbers, _ = schema.encode(cells, warn=False)
    timelines = _fit_timelines(schema, numbers[weights > 0])
    kinds = schema.kinds
    codes = {c: fields.codes_of(own) for c, own in enumerate(schema.fields) if "levels" in own}
    if style.predicts:
        numbers = with_parts(numbers, timelines)
        for part in (part for timeline in timelines for part in timeline.parts):
            codes[len(kinds)] = np.arange(part.n_codes, dtype=float)
            kinds.append("categorical" if part.n_codes else "ordinal")
    return FirstRows(numbers, kinds, codes, timelines, schema, cells)


def parse_first(
    estimator: BaseEstimator,
    X: Any,
    sample_weight: Any,
    visible: Any,
    binarize: Any,
    style: Style,
    missing: str,
    more_to_come: bool = False,
) -> tuple[Parsed, np.ndarray, Columns]:
    """The numbers, the rows' weights, and a coding fitted to them."""
    table = as_table(X)
    validate_data(estimator, table, skip_check_array=True)
    weights = check_sample_weight(sample_weight, table.shape[0])
    rows = np.flatnonzero(weights)
    names = column_names(estimator)
    wanted = read_visible(visible, names)
    frame_names = names_of(table)
    matrix = None if frame_names else plain_numbers(table)
    if matrix is not None:
        first = FirstRows(matrix, wanted, {}, [])
    else:
        first = _parse_cells(table, weights, frame_names or names.tolist(), wanted, style)
    numbers, wanted, codes, timelines, schema, cells = first
    if schema:
        _refuse_binarize(binarize, schema)
    if len(wanted) > len(names):
        names = np.array([*names, *part_names(timelines, names)], object)

    survey = Survey(numbers, rows, weights[rows])
    blanks: dict[int, float] = {}
    if check_option(missing, "missing", ("latent", "category")) == "category":
        numbers, blanks, wanted = first_blanks(numbers, rows, survey.ranges, wanted, names)
        survey = Survey(numbers, rows, weights[rows])
    if is_auto(binarize):
        kinds, reading = choose_kinds(wanted, survey, style, more_to_come)
    else:
        kinds = [kind.replace("auto", "binary") for kind in wanted]
        reading = "bits"
    if "gaussian" in kinds and not style.has_gaussian_units:
        raise ValueError("This machine has no Gaussian units. Use 'ordinal' in visible, or an RBM.")
    # Graded steps of a time would fit the past alone, so it keeps only its own distribution.
    flat = [timeline.column for timeline in timelines if style.predicts and style.as_bits]
    given_kinds = Kinds(kinds, reading, codes, blanks, flat)
    state = fit_coding(survey, given_kinds, binarize, names, style, more_to_come)
    state["schema"] = schema and schema._asdict()
    state["timelines"] = [own._asdict() for own in timelines]
    return Parsed(numbers, survey.ranges, cells=cells), weights, Columns(state)


def with_binarize(columns: Columns, binarize: Any, numbers: Matrix) -> Columns:
    """The same units, with the binary columns coded afresh."""
    n_rows = numbers.shape[0]
    binary = columns.groups.binary.columns
    survey = Survey(numbers, np.arange(n_rows), np.ones(n_rows))
    reading = reading_of_bits(survey, binary)
    return Columns(columns.state | fit_bits(survey, binary, binarize, reading))


def _unseen_codes(numbers: Matrix, columns: Columns, names: np.ndarray) -> np.ndarray | None:
    coded = np.setdiff1d(columns.groups.categorical.columns, list(columns.ordinals)).astype(int)
    found = column_values(numbers, np.arange(numbers.shape[0]), coded)
    unseen = None
    for column, values in zip(coded, found, strict=True):
        new = np.setdiff1d(values, columns.codes_of(column))
        if len(new):
            warn_unseen(names[column], new.tolist())
            unseen = np.zeros(numbers.shape, bool) if unseen is None else unseen
            unseen[:, column] = np.isin(as_dense(numbers[:, [column]]).ravel(), new)
    return unseen


def parse_again(
    estimator: BaseEstimator, X: Any, columns: Columns, by_column: bool = False
) -> Parsed:
    """Reads rows for a fitted coding. Unless ``by_column``, one range may serve all columns."""
    if not np.array_equal(estimator.n_features_in_, columns.n_given):
        raise ValueError(f"n_features_in_ must be {columns.n_given}, as fit left it.")
    table = as_table(X)
    schema = columns.schema
    unseen = None
    cells = None
    places = find_places(estimator, table, schema.skipped if schema else [])
    numbers = plain_numbers(table) if columns.is_plain else None
    if numbers is None:
        plain = Schema([fields.NUMBERS] * len(places), column_names(estimator).tolist(), {})
        cells = cells_at(table, places)
        numbers, unseen = (schema or plain).encode(cells)
        n_parts = len(columns.sizes) - columns.n_given
        if n_parts:
            numbers = with_parts(numbers, columns.timelines)
            unseen = np.pad(unseen, ((0, 0), (0, n_parts)))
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
        if unseen is not None:
            numbers = np.where(unseen, np.nan, as_dense(numbers))
    if unseen is not None and not unseen.any():
        unseen = None
    return Parsed(numbers, ranges, None if table is numbers else table, places, unseen, cells)
