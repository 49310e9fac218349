"""The rows of a ``PottsMachine``, which are an alignment or a table, to cells and back."""

from importlib import import_module
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._columns.sequences import alignments
from skbm._columns.sequences.alphabet import decode
from skbm._columns.validation import column_names, with_nan_gaps


class Sequences(NamedTuple):
    cells: np.ndarray
    names: list[str] | None
    form: str  # "text", "array", or the library of a frame


def read(machine: Any, X: Any, reset: bool) -> Sequences:
    if is_into_dataframe(X) and X.shape[1] == 1:  # a column of sequences, as read_csv gives it
        column = nw.from_native(X, eager_only=True)[:, 0].to_list()
        X = column if column and all(isinstance(cell, str) for cell in column) else X
    if (records := alignments.read_records(X)) is not None:
        cells = alignments.match_columns(records, None if reset else machine.n_features_in_)
        if reset:
            validate_data(machine, cells, skip_check_array=True)
        return Sequences(cells, [record.name for record in records], "text")
    if not is_into_dataframe(X):
        # NumPy would turn the numbers and NaN among a list's words into words.
        mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
        X = with_nan_gaps(np.array(X, object) if mixed else X)
        cells = validate_data(machine, X, dtype=None, ensure_all_finite=False, reset=reset)
        return Sequences(cells, None, "array")
    validate_data(machine, X, skip_check_array=True, reset=reset)
    frame = nw.from_native(X, eager_only=True)
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs a row and a column.")
    cells = np.array([column.to_list() for column in frame.iter_columns()], object).T
    return Sequences(cells, None, str(frame.implementation))


def read_one(machine: Any, sequence: Any) -> alignments.Record:
    check_is_fitted(machine, "_base")
    if (record := alignments.as_record(sequence)) is None:
        raise ValueError("sequence must be an aligned string, or one of Biopython's records.")
    alignments.match_columns([record], machine.n_features_in_)
    return record


def write(machine: Any, symbols: np.ndarray, form: str, like: Any = None) -> Any:
    cells = decode(symbols, machine.alphabet_)
    if form == "text":
        return ["".join(row) for row in cells.astype(str).tolist()]
    if form == "array":
        return cells
    names = column_names(machine).tolist() if like is None else nw.from_native(like).columns
    columns = {name: column.tolist() for name, column in zip(names, cells.T, strict=True)}
    frame = nw.from_dict(columns, backend=import_module(form)).to_native()
    return frame.set_axis(like.index) if hasattr(like, "iloc") else frame
