"""Reads the columns of an array or a data frame as NumPy cells. ``writing.py`` puts cells back."""

import datetime
from collections.abc import Hashable
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_into_dataframe
from scipy import sparse
from sklearn.utils import check_array

from skbm._frames import times
from skbm._utils.checks import as_csr
from skbm._utils.matrices import Matrix
from skbm._utils.validation import is_absent, with_nan_for_missing

EXACT_INTEGERS = 2**53  # float64 holds every integer up to it
_PLAIN_DTYPES = {nw.Float32, nw.Float64, nw.Int64, nw.UInt8, nw.Boolean}


class Cells(NamedTuple):
    """One column. Times and durations are in seconds.

    ``form`` writes a value back: the "type" of its objects, a "zone", or a decimal's "places".
    """

    known: np.ndarray  # the values that are present
    missing: np.ndarray  # a flag for each row
    kind: str  # "number", "time", "duration", "label" (text, categories) or "other"
    form: times.Form
    categories: np.ndarray | None = None  # if the dtype declares them
    ordered: bool = False

    @property
    def order(self) -> np.ndarray | None:
        return self.categories if self.ordered else None

    def of_rows(self, rows: np.ndarray) -> "Cells":
        """The cells of the rows that a mask selects."""
        return self._replace(known=self.known[rows[~self.missing]], missing=self.missing[rows])

    def only(self, rows: np.ndarray) -> "Cells":
        """The same column, with every cell outside the mask made missing."""
        return self._replace(known=self.known[rows[~self.missing]], missing=self.missing | ~rows)

    def one(self, place: int) -> "Cells":
        """A known cell, typed as if it stood alone."""
        alone = self._replace(known=self.known[place : place + 1], missing=np.zeros(1, bool))
        return _typed(alone.known, alone.missing) if self.kind == "other" else alone

    def without(self, marker: Any) -> "Cells":
        """The same column, with every cell that equals the marker made missing."""
        marked = self.known == marker if isinstance(marker, Real | str) else False
        if not np.any(marked):
            return self
        missing = self.missing.copy()
        missing[~missing] = marked
        if self.known.dtype == object and self.order is None:
            return _typed(self.known[~marked], missing)
        return self._replace(known=self.known[~marked], missing=missing)

    def as_times(self, fitted: times.Form | None = None) -> "Cells":
        """Text as the times that it spells. Other cells stay as they are."""
        if self.kind != "label" or not len(self.known):
            return self
        found = times.read_texts(self.known, (fitted or {}).get("pattern"))
        return Cells(found[0], self.missing, "time", found[1]) if found else self


def _typed_objects(known: np.ndarray, missing: np.ndarray) -> Cells:
    """Infers the kind of a column of objects from the types of its values."""
    types = set(map(type, known))
    values = known.tolist()

    def all_are(*classes: type) -> bool:
        return all(issubclass(kind, classes) for kind in types)

    if all_are(str):
        return Cells(known, missing, "label", {})
    if all_are(Integral, np.bool_):
        integers = np.array(values)
        if integers.dtype.kind in "biu":
            return _typed(integers, missing)
    if all_are(Integral):  # past 64 bits
        return Cells(known, missing, "number", {})
    if all_are(Real, np.bool_, Decimal):
        decimals = [value for value in values if type(value) is Decimal and value.is_finite()]
        places = [-int(value.as_tuple().exponent) for value in decimals]
        form = {"places": max(places)} if places else {}
        return Cells(known.astype(float), missing, "number", form)
    if all_are(datetime.date):
        zone = times.plain_zone(getattr(values[0], "tzinfo", None))
        spelling = {"type": "date"} if types == {datetime.date} else {"zone": zone}
        return Cells(times.read_moments(values), missing, "time", spelling)
    if all_are(datetime.time):
        moments = [datetime.datetime.combine(datetime.date(1970, 1, 1), v, None) for v in values]
        return Cells(times.read_moments(moments), missing, "duration", {"type": "clock"})
    if all_are(datetime.timedelta):
        return _typed(known.astype("m8[us]"), missing)
    alike = len(types) == 1 and all_are(Hashable) and not all_are(tuple, complex)
    return Cells(known, missing, "label" if alike else "other", {})


def _typed(known: np.ndarray, missing: np.ndarray) -> Cells:
    if known.dtype == object:
        return _typed_objects(known, missing)
    if known.dtype.kind in "Mm":
        kind = "time" if known.dtype.kind == "M" else "duration"
        return Cells(times.as_seconds(known), missing, kind, {})
    if known.dtype == bool:
        return Cells(known, missing, "number", {"type": "bool"})
    if known.dtype.kind in "iuf":
        return Cells(known, missing, "number", {})
    return Cells(known, missing, "label" if known.dtype.kind in "US" else "other", {})


def _objects(values: Any) -> np.ndarray:
    return np.fromiter(values, object, len(values))


def declared_categories(series: nw.Series[Any]) -> tuple[np.ndarray | None, bool]:
    """The categories that a column's dtype declares, and whether they have an order."""
    if hasattr(getattr(series.to_native(), "dtype", None), "pyarrow_dtype"):  # it has no .cat
        series = nw.from_dict({"": series.to_arrow()}, backend="pyarrow")[""]
    ordered = nw.is_ordered_categorical(series)
    if series.implementation.is_polars() and not ordered:  # whose columns share one list
        return None, False
    return _objects(series.cat.get_categories().to_list()), ordered


def _plain_cells(series: nw.Series[Any], dtype: Any) -> Cells | None:
    """A fast path for floats, and for complete integers or text, that does not ask for nulls."""
    if dtype == nw.String:
        values = series.to_list()
        if set(map(type, values)) == {str}:
            return Cells(_objects(values), np.zeros(len(values), bool), "label", {})
    if dtype in (nw.Float64, nw.Int64):
        numbers = series.to_numpy()
        if numbers.dtype == (np.float64 if dtype == nw.Float64 else np.int64):
            missing = np.isnan(numbers)
            return Cells(numbers[~missing], missing, "number", {})
    return None


def series_cells(series: nw.Series[Any]) -> Cells:
    dtype = series.dtype
    if plain := _plain_cells(series, dtype):
        return plain
    missing = series.is_null().to_numpy().astype(bool)
    in_numpy = dtype.is_float() or dtype in (nw.Boolean, nw.Datetime, nw.Duration)
    in_numpy |= dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)
    # Arrow cannot drop the nulls of a view of strings or bytes.
    values = series.drop_nulls().to_numpy() if in_numpy else _objects(series.to_list())[~missing]
    if dtype.is_nested():
        return Cells(values, missing, "other", {})
    if dtype != nw.String:  # polars and Arrow tell NaN from null
        undefined = is_absent(values)
        missing[~missing] = undefined
        values = values[~undefined]
    if dtype in (nw.Categorical, nw.Enum):
        return Cells(values, missing, "label", {}, *declared_categories(series))
    cells = _typed(values, missing)
    if getattr(dtype, "time_zone", None) and len(values):
        zone = series.drop_nulls()[:1].to_list()[0].tzinfo
        return cells._replace(form={"zone": times.plain_zone(zone)})
    return cells


def as_table(X: Any) -> Any:
    """A frame as it is, a sparse matrix as CSR, and anything else as a 2-D array."""
    if is_into_dataframe(X):
        if not all(X.shape):
            raise ValueError(f"X needs at least one row and one column; got shape {X.shape}.")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "OU":
        X = with_nan_for_missing(np.array(X, object))  # or NumPy would spell its numbers as text
        X = np.array(X.tolist()) if all(isinstance(cell, Real) for cell in X.flat) else X
    X = as_csr(X, "X") if sparse.issparse(X) else with_nan_for_missing(X)
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "biuf":
        return X  # check_array would too, but takes longer than transforming one row
    return check_array(X, "csr", dtype=None, ensure_all_finite=False, input_name="X")


def names_of(table: Any) -> list[Any] | None:
    return nw.from_native(table, eager_only=True).columns if is_into_dataframe(table) else None


def plain_numbers(table: Any) -> Matrix | None:
    """The table as one matrix, if float64 holds all of its cells. An array is not copied."""
    if is_into_dataframe(table):
        frame = nw.from_native(table, eager_only=True)
        dtypes = {type(dtype) for dtype in frame.schema.dtypes()}
        if len(dtypes) > 1 or not dtypes <= _PLAIN_DTYPES:
            return None
        table = frame.to_numpy()
        if table.dtype.kind == "f" and dtypes == {nw.Int64}:  # nulls made it convert to floats
            return None
    if table.dtype.kind not in "biuf":
        return None
    if table.dtype.kind in "iu" and table.dtype.itemsize == 8 and not sparse.issparse(table):
        largest = max(-int(table.min()), table.max())
        return table if largest <= EXACT_INTEGERS else None
    return table


def _array_cells(column: np.ndarray) -> Cells:
    missing = is_absent(column)
    return _typed(column[~missing], missing)


def read_cells(table: Any) -> list[Cells]:
    if is_into_dataframe(table):
        return list(map(series_cells, nw.from_native(table, eager_only=True).iter_columns()))
    columns = (table.toarray() if sparse.issparse(table) else table).T
    return list(map(_array_cells, columns))
