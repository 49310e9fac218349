"""Puts cells into the user's kind of table. Times come as UTC, and a dtype widens where it must."""

from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe

Layout = dict[str, Any]  # a table's library, names and dtypes, in plain values


class Fill(NamedTuple):
    rows: np.ndarray
    values: np.ndarray
    levels: np.ndarray  # of a column of labels, in their order


def _fits_integers(values: np.ndarray, dtype: Any) -> bool:
    with np.errstate(invalid="ignore"):
        return values.dtype.kind in "biuf" and bool((values.astype(dtype) == values).all())


def _pandas_series(values: np.ndarray, dtype: Any) -> Any:
    """In that dtype if it can hold them."""
    import pandas as pd

    series, dtype = pd.Series(values), pd.api.types.pandas_dtype(dtype)
    if dtype.kind in "iu":
        holds = _fits_integers(values, getattr(dtype, "numpy_dtype", dtype.type))
    elif dtype.kind in "fbMm":
        holds = values.dtype.kind in ("iuf" if dtype.kind == "f" else dtype.kind)
    else:
        text = isinstance(values[0], str) and pd.api.types.is_string_dtype(dtype)
        holds = text or dtype in ("object", "category")
    if holds and dtype.kind == "M" and pd.Series([], dtype=dtype).dt.tz:
        series = series.dt.tz_localize("UTC")
    return series.astype(dtype) if holds else series


def _fill_pandas(series: Any, fill: Fill) -> Any:
    import pandas as pd

    if isinstance(series.dtype, pd.SparseDtype):
        return _fill_pandas(series.sparse.to_dense(), fill).astype(series.dtype)
    if series.dtype == "category":
        had = list(series.cat.categories)
        if absent := [value for value in dict.fromkeys(fill.values) if value not in had]:
            known = [level for level in fill.levels if level in had or level in absent]
            series = series.cat.set_categories(list(dict.fromkeys(known + had + absent)))
    new = _pandas_series(fill.values, series.dtype)
    if len(new) == len(series):
        return new.set_axis(series.index)
    series = series.astype(new.dtype).copy()
    series.iloc[fill.rows] = new.array
    return series


def _narwhals_series(name: str, values: np.ndarray, dtype: Any, backend: Any) -> nw.Series[Any]:
    """In that dtype if it can hold them."""
    if values.dtype.kind == "f" and dtype != nw.Unknown and np.isnan(values).all():
        return nw.new_series(name, [None] * len(values), dtype, backend=backend)
    cells = values if values.dtype.kind in "biufMm" else values.tolist()
    series = nw.new_series(name, cells, backend=backend)
    if dtype.is_integer():
        holds = "128" not in str(dtype) and _fits_integers(values, str(dtype).lower())
    elif dtype == nw.Enum:
        holds = set(cells) <= set(dtype.categories)
    else:
        kinds = "iuf" if dtype.is_numeric() else "Mm" if dtype.is_temporal() else "OU"
        holds = values.dtype.kind in kinds and dtype not in (nw.Unknown, nw.Boolean)
    if holds and getattr(dtype, "time_zone", None):
        series = series.dt.replace_time_zone("UTC").dt.convert_time_zone(dtype.time_zone)
    return series.cast(dtype) if holds else series


def _fill_narwhals(series: nw.Series[Any], fill: Fill) -> nw.Series[Any]:
    new = _narwhals_series(series.name, fill.values, series.dtype, series.implementation)
    if len(new) == len(series):
        return new
    plain = nw.String if new.dtype in (nw.Categorical, nw.Enum) else new.dtype
    return series.cast(plain).scatter(fill.rows, new.cast(plain)).cast(new.dtype)


def filled(table: Any, fills: dict[int, Fill]) -> Any:
    """A copy of the table, with those cells of those columns replaced."""
    if isinstance(table, np.ndarray):
        texts = any(fill.values.dtype.kind not in "biuf" for fill in fills.values())
        whole = all(
            _fits_integers(fill.values, table.dtype) for fill in fills.values() if not texts
        )
        out = table.astype(
            object if texts else table.dtype if whole or table.dtype.kind in "fO" else float
        )
        for column, fill in fills.items():
            out[fill.rows, column] = fill.values
        return out
    if is_pandas_dataframe(table):
        frame = table.copy()
        for column, fill in fills.items():
            frame.isetitem(column, _fill_pandas(frame.iloc[:, column], fill))
        return frame
    wrapped = nw.from_native(table, eager_only=True)
    new = [_fill_narwhals(wrapped[:, column], fill) for column, fill in fills.items()]
    return (wrapped.with_columns(new) if new else wrapped.clone()).to_native()


def renamed(table: Any, names: np.ndarray) -> Any:
    """A frame whose names ``fit`` never saw takes those that scikit-learn expects."""
    if isinstance(table, np.ndarray) or not isinstance(nw.from_native(table).columns[0], str):
        return table
    frame = nw.from_native(table, eager_only=True)
    return frame.rename(dict(zip(frame.columns, names, strict=True))).to_native()


def with_flags(table: Any, kept: list[int], flags: dict[str, np.ndarray]) -> Any:
    """Some of the table's columns, and then some new ones."""
    if isinstance(table, np.ndarray):
        return np.column_stack([table[:, kept], *flags.values()])
    if is_pandas_dataframe(table):
        return table.iloc[:, kept].assign(**flags)
    frame = nw.from_native(table, eager_only=True)
    new = [nw.new_series(name, on, backend=frame.implementation) for name, on in flags.items()]
    names = [frame.columns[column] for column in kept]
    return frame.select(*names, *new).to_native()


def describe(table: Any) -> Layout:
    if isinstance(table, np.ndarray):
        return {"library": "numpy", "dtype": table.dtype.str}
    if is_pandas_dataframe(table):
        dtypes: list[Any] = [
            [np.asarray(dtype.categories), dtype.ordered] if dtype == "category" else str(dtype)
            for dtype in table.dtypes
        ]
        return {"library": "pandas", "names": table.columns.tolist(), "dtypes": dtypes}
    frame = nw.from_native(table, eager_only=True)
    options = "time_unit", "time_zone", "categories"
    dtypes = [
        ["String", {}]
        if dtype.is_nested()
        else [
            type(dtype).__name__,
            {key: getattr(dtype, key) for key in options if hasattr(dtype, key)},
        ]
        for dtype in frame.schema.dtypes()
    ]
    return {"library": frame.implementation.value, "names": frame.columns, "dtypes": dtypes}


def new_table(layout: Layout, columns: list[np.ndarray], typed: bool = True) -> Any:
    """Unless ``typed``, the columns keep their own dtypes."""
    if layout["library"] == "numpy":
        dtype = np.dtype(layout["dtype"] if typed else float)
        if dtype.kind in "biu" and not all(_fits_integers(cells, dtype) for cells in columns):
            dtype = np.dtype(float)
        return np.array([cells.astype(dtype) for cells in columns]).T.copy()
    names, dtypes = layout["names"], layout["dtypes"]
    if layout["library"] == "pandas":
        import pandas as pd

        dtypes = [
            pd.CategoricalDtype(*dtype) if isinstance(dtype, list) else dtype for dtype in dtypes
        ]
        series = map(_pandas_series, columns, dtypes) if typed else map(pd.Series, columns)
        return pd.concat(list(series), axis=1).set_axis(names, axis=1)
    built = {
        name: _narwhals_series(
            name, cells, getattr(nw, kind)(**options) if typed else nw.Float64(), layout["library"]
        )
        for name, cells, (kind, options) in zip(names, columns, dtypes, strict=True)
    }
    return nw.from_dict(built, backend=layout["library"]).to_native()
