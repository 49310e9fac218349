"""The rows of a ``PottsMachine``, which are an alignment or a table, to cells and back."""

from importlib import import_module
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from sklearn.utils.validation import check_is_fitted, validate_data

from skbm._sequences import alignments, files
from skbm._sequences.alphabet import NAMED, decode
from skbm._utils.validation import column_names, with_nan_for_missing


class Sequences(NamedTuple):
    cells: np.ndarray
    names: list[str] | None
    form: str  # "text", "array", or the library of a frame
    matches: np.ndarray | None = None  # which of an alignment's own columns are sites


def _is_literal(text: str, alphabet: Any, n_sites: int) -> bool:
    """Whether the text is in the user's own alphabet, where lower case and dots are symbols."""
    is_listed = isinstance(alphabet, list | tuple | np.ndarray)
    is_own = is_listed or str(alphabet).lower() not in ("auto", *NAMED)
    return is_own and len(text) == n_sites and set(text) <= {"?", *map(str, alphabet)}


def _read_alignment(machine: Any, alignment: files.Alignment, reset: bool) -> Sequences:
    records, matches = alignment
    if not reset:
        alphabet = machine.alphabet_
        n_sites = machine.n_features_in_
        if matches is None or matches.sum() != n_sites:
            matches = machine._matches
    else:
        alphabet = machine.alphabet
        n_sites = len(records[0].text)
        if matches is not None:
            n_sites = int(matches.sum())
        elif not all(_is_literal(record.text, alphabet, n_sites) for record in records):
            matches, n_sites = alignments.find_sites(records)
    texts = [
        record.text
        if _is_literal(record.text, alphabet, n_sites)
        else alignments.sites_of(alignments.in_a2m(record, matches, n_sites))
        for record in records
    ]
    if not n_sites:
        raise ValueError("X has no match columns. Lower-case letters and dots are insertions.")
    cells = np.array(texts).view("U1").reshape(len(texts), n_sites)
    if reset:
        validate_data(machine, cells, skip_check_array=True)
    return Sequences(cells, [record.name for record in records], "text", matches)


def read(machine: Any, X: Any, reset: bool) -> Sequences:
    if is_into_dataframe(X) and X.shape[1] == 1:  # a column of sequences, as read_csv gives it
        column = nw.from_native(X, eager_only=True)[:, 0].to_list()
        if column and all(isinstance(cell, str) for cell in column):
            X = column
    alignment = files.read_alignment(X)
    if alignment is not None:
        return _read_alignment(machine, alignment, reset)
    if not is_into_dataframe(X):
        # NumPy would turn the numbers and NaN among a list's words into words.
        mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
        X = with_nan_for_missing(np.array(X, object) if mixed else X)
        cells = validate_data(machine, X, dtype=None, ensure_all_finite=False, reset=reset)
        return Sequences(cells, None, "array")
    validate_data(machine, X, skip_check_array=True, reset=reset)
    frame = nw.from_native(X, eager_only=True)
    if 0 in frame.shape:
        raise ValueError(f"X has shape {frame.shape}; it needs a row and a column.")
    cells = np.array([column.to_list() for column in frame.iter_columns()], object).T
    return Sequences(cells, None, str(frame.implementation))


def read_one(machine: Any, sequence: Any) -> files.Record:
    check_is_fitted(machine, "_base")
    record = files.as_record(sequence)
    if record is None:
        raise ValueError("sequence must be an aligned string, or one of Biopython's records.")
    if _is_literal(record.text, machine.alphabet_, machine.n_features_in_):
        return record._replace(text=record.text.upper().replace(".", "-"))
    return alignments.in_a2m(record, machine._matches, machine.n_features_in_)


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
