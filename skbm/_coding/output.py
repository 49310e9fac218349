"""Numbers back into the kind of table, and the dtypes, that the user gave."""

from typing import Any

import numpy as np

from skbm._coding.blanks import without_blanks
from skbm._coding.columns import Columns
from skbm._coding.parsing import Parsed, cells_at
from skbm._frames import writing
from skbm._frames.labels import POOLED
from skbm._utils.matrices import Matrix, as_dense


def as_given(numbers: np.ndarray, columns: Columns, given: Any = ()) -> Any:
    """Whole rows, in the kind of table and the dtypes that ``fit`` saw."""
    numbers, empty = without_blanks(numbers, columns) if columns.blanks else (numbers, None)
    if columns.pooled:
        empty = np.zeros(numbers.shape, bool) if empty is None else empty
        empty[:, columns.pooled] |= numbers[:, columns.pooled] == POOLED
    if columns.schema:
        table = columns.schema.decode(numbers, given)
    else:
        dtype = writing.array_dtype([numbers], np.dtype(columns.bits.dtype))
        table = numbers.astype(dtype, copy=False)
    return table if empty is None else writing.with_nulls(table, empty[:, : columns.n_given])


def with_imputed(parsed: Parsed, columns: Columns, numbers: Matrix) -> Any:
    """A copy of the user's rows, with their missing values taken from ``numbers``."""
    if columns.blanks and not columns.schema:
        numbers = np.where(without_blanks(numbers, columns)[1], np.nan, numbers)
    if parsed.table is None or parsed.places is None:
        return numbers
    table = as_dense(parsed.table)
    if columns.schema:
        found = parsed.cells or cells_at(table, parsed.places)
        found = [None if c in columns.blanks else cells for c, cells in enumerate(found)]
        return columns.schema.impute(table, parsed.places, found, numbers)
    if parsed.unseen is not None:
        numbers[parsed.unseen] = np.asarray(table)[:, parsed.places][parsed.unseen]
    return numbers
