"""Reads the columns of an array or a data frame as NumPy cells. ``writing.py`` puts cells back."""

import datetime
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe, is_pandas_dataframe
from scipy import sparse
from sklearn.utils import check_array

from skbm._columns.validation import is_absent, with_nan_gaps
from skbm._utils.checks import as_csr, check_size


class Cells(NamedTuple):
    """One column. Times and durations are in seconds."""

    known: np.ndarray  # the values that are present
    missing: np.ndarray  # a flag for each row
    kind: str  # "number", "time", "duration", "label" (text, booleans, categories) or "other"
    order: np.ndarray | None = None  # of declared categories that have one

    def without(self, marker: Any) -> "Cells":
        """With that value as a gap too."""
        marked = self.known == marker if isinstance(marker, Real | str) else False
        if not np.any(marked):
            return self
        missing = self.missing.copy()
        missing[~missing] = marked
        if self.known.dtype == object and self.order is None:
            return _typed(self.known[~marked], missing)
        return self._replace(known=self.known[~marked], missing=missing)


def _typed(known: np.ndarray, missing: np.ndarray, declared: bool = False) -> Cells:
    """Tells a column's kind from its values, since an object dtype says nothing."""
    if known.dtype == object:
        types = set(map(type, known))

        def all_are(*classes: type) -> bool:
            return all(issubclass(kind, classes) for kind in types)

        if all_are(str):
            return Cells(known, missing, "label")
        if all_are(Real, np.bool_, Decimal):
            known = known.astype(float) if Decimal in types else np.array(known.tolist())
        elif all_are(datetime.date) and not declared and not getattr(known[0], "tzinfo", None):
            known = known.astype("datetime64[us]")
        else:
            return Cells(known, missing, "label" if declared else "other")
    if known.dtype.kind in "Mm" and not declared:
        kind, unit = ("time", "M8[us]") if known.dtype.kind == "M" else ("duration", "m8[us]")
        return Cells(known.astype(unit).astype(np.int64) / 1e6, missing, kind)
    if known.dtype.kind not in "biufUMm":
        return Cells(known, missing, "other")
    return Cells(known, missing, "label" if declared or known.dtype.kind in "bU" else "number")


def _pandas_cells(series: Any) -> Cells:
    missing = series.isna().to_numpy(bool)
    # Dropping the nulls first keeps integers and booleans from turning into floats.
    known, declared = series[~missing], series.dtype == "category"
    if series.dtype.kind == "M" and not declared and getattr(known.dt, "tz", None):
        known = known.dt.tz_convert(None)
    cells = _typed(np.asarray(known), missing, declared)
    ordered = declared and series.cat.ordered
    return cells._replace(order=np.asarray(series.cat.categories)) if ordered else cells


def _narwhals_cells(series: nw.Series[Any]) -> Cells:
    missing = series.is_null()
    if series.dtype.is_float():
        missing = missing | series.is_nan().fill_null(True)
    known, flags = series.filter(~missing), missing.to_numpy().astype(bool)
    if series.dtype.is_nested():
        return Cells(np.empty(len(known), object), flags, "other")
    if series.dtype not in (nw.Categorical, nw.Enum):
        return _typed(known.to_numpy(), flags)
    cells = _typed(np.array(known.to_list(), object), flags, declared=True)
    if nw.is_ordered_categorical(series):
        return cells._replace(order=np.array(series.cat.get_categories().to_list(), object))
    return cells


def as_table(X: Any) -> Any:
    """A frame as it is, and anything else as a 2-D array."""
    if is_into_dataframe(X):
        if not all(X.shape):
            raise ValueError(f"X needs at least one row and one column; got shape {X.shape}.")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # or NumPy would spell its numbers and its NaN as text
    return check_array(with_nan_gaps(X), dtype=None, ensure_all_finite=False, input_name="X")


def densified(X: Any) -> Any:
    if not sparse.issparse(X):
        return X
    check_size(24 * X.shape[0] * X.shape[1], "A kind for each column of X", "Use visible='binary'.")
    return as_csr(X, "X").toarray()


def read_cells(table: Any) -> list[Cells]:
    if is_pandas_dataframe(table):
        return [_pandas_cells(series) for _, series in table.items()]
    if isinstance(table, np.ndarray):
        return [_typed(column[~(gaps := is_absent(column))], gaps) for column in table.T]
    return list(map(_narwhals_cells, nw.from_native(table, eager_only=True).iter_columns()))


def holds_labels(X: Any) -> bool:
    """Whether some column has categories, times, or text that does not spell numbers."""
    if is_pandas_dataframe(X):
        if any(dtype == "category" for dtype in X.dtypes):
            return True
        plain = all(dtype.kind in "biuf" for dtype in X.dtypes)
    elif is_into_dataframe(X):
        dtypes = nw.from_native(X).schema.dtypes()
        plain = all(dtype.is_numeric() or dtype == nw.Boolean for dtype in dtypes)
    else:
        plain = (
            not isinstance(X, np.ndarray | list | tuple) or np.asarray(X).dtype.kind not in "OUMm"
        )
    for cells in [] if plain or np.ndim(X) != 2 else read_cells(as_table(X)):
        if cells.kind in ("time", "duration"):
            return True
        try:
            cells.known[: None if cells.kind == "label" else 0].astype(float)
        except ValueError:
            return True
    return False
