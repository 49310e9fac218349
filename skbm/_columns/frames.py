"""Reads the columns of an array or a data frame as NumPy cells, and writes some cells back."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_like_dataframe
from sklearn.utils import check_array

from skbm._columns.validation import is_absent, with_nan_gaps


class Cells(NamedTuple):
    """One column."""

    known: np.ndarray  # the values that are present
    missing: np.ndarray  # a flag for each row
    kind: str  # "number", "label" (strings, booleans and declared categories) or "other"


def _typed(values: np.ndarray, missing: np.ndarray, declared: bool = False) -> Cells:
    """Tells a column's kind from its values, since an object dtype says nothing."""
    known = values[~missing]
    if known.dtype == object:
        types = set(map(type, known))
        if all(issubclass(kind, str) for kind in types):
            return Cells(known, missing, "label")
        if all(issubclass(kind, bool | int | float | np.number | np.bool_) for kind in types):
            known = np.array(known.tolist())
        else:
            return Cells(known, missing, "other")
    if known.dtype.kind not in "biufU":
        return Cells(known, missing, "other")
    return Cells(known, missing, "label" if declared or known.dtype.kind in "bU" else "number")


class ArraySource:
    def __init__(self, X: Any) -> None:
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.array(X, object)  # or NumPy would spell its numbers and its NaN as text
        self.array = check_array(
            with_nan_gaps(X), dtype=None, ensure_all_finite=False, input_name="X"
        )

    def columns(self) -> list[Cells]:
        return [_typed(column, is_absent(column)) for column in self.array.T]

    def filled(self, fills: dict[int, tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        out = self.array.copy()
        for column, (rows, values) in fills.items():
            out[rows, column] = values
        return out


class FrameSource:
    def __init__(self, X: Any) -> None:
        self.frame = nw.from_native(X, eager_only=True)
        if not all(self.frame.shape):
            raise ValueError(
                f"X needs at least one row and one column; got shape {self.frame.shape}."
            )

    def columns(self) -> list[Cells]:
        found = []
        for series in self.frame.iter_columns():
            missing = series.is_null()
            if series.dtype.is_float():
                missing = missing | series.is_nan().fill_null(True)
            # Dropping the nulls first keeps integers and booleans from turning into floats.
            known = series.filter(~missing).to_numpy()
            declared = series.dtype in (nw.Categorical, nw.Enum)
            cells = _typed(known, np.zeros(len(known), bool), declared)
            found.append(cells._replace(missing=missing.to_numpy().astype(bool)))
        return found

    def filled(self, fills: dict[int, tuple[np.ndarray, np.ndarray]]) -> Any:
        native = self.frame.to_native()
        if is_pandas_like_dataframe(native):
            return _fill_pandas(native, fills)
        frame = self.frame
        for column, (rows, values) in fills.items():
            series = frame[:, column]
            text = series.dtype in (nw.Categorical, nw.Enum) or series.dtype == nw.Unknown
            dtype = nw.String if text and isinstance(values[0], str) else series.dtype
            new = nw.new_series(series.name, values.tolist(), backend=frame.implementation)
            if series.dtype == nw.Unknown:  # a column of nulls alone has no type to keep
                frame = frame.with_columns(new)
            else:
                frame = frame.with_columns(
                    series.cast(dtype).scatter(rows, new.cast(dtype)).cast(series.dtype)
                )
        return frame.to_native()


def _fill_pandas(frame: Any, fills: dict[int, tuple[np.ndarray, np.ndarray]]) -> Any:
    """pandas types a column by the values that it happens to hold, so some must be widened."""
    out = frame.copy()
    for column, (rows, values) in fills.items():
        series = out.iloc[:, column].copy()
        if series.dtype == "category":
            absent = [value for value in np.unique(values) if value not in series.cat.categories]
            series = series.cat.add_categories(absent)
        elif series.dtype.kind == "f" and values.dtype.kind not in "iuf":
            series = series.astype(object)
        elif series.dtype.kind in "iuf":
            values = values.round() if series.dtype.kind != "f" else values
            values = values.astype(getattr(series.dtype, "numpy_dtype", series.dtype))
        series.iloc[rows] = values
        out.isetitem(column, series)
    return out


def read_source(X: Any) -> ArraySource | FrameSource:
    return FrameSource(X) if is_into_dataframe(X) else ArraySource(X)
