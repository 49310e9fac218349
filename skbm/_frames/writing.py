"""Puts values into the user's kind of table. A dtype widens only where it cannot hold them."""

import io
from importlib import import_module
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from skbm._frames.cells import declared_categories, series_cells

Layout = dict[str, Any]  # a table's library, and its names and dtypes in a form that can be stored


class Imputed(NamedTuple):
    rows: np.ndarray  # a flag for each
    values: Any
    levels: np.ndarray | None  # of a column of labels, in their order


def _arrow_bytes(schema: Any) -> np.ndarray:
    return np.frombuffer(schema.remove_metadata().serialize().to_pybytes(), np.uint8)


def _arrow_types(data: np.ndarray) -> list[Any]:
    pa = import_module("pyarrow")
    return pa.ipc.read_schema(pa.py_buffer(data.tobytes())).types


def _stored_dtype(dtype: Any, kept: set[Any]) -> Any:
    """pandas has no format for a schema, and not every dtype can be built from its name."""
    pd = import_module("pandas")
    if isinstance(dtype, pd.CategoricalDtype):
        categories = dtype.categories[[each in kept for each in dtype.categories]]
        return [np.asarray(categories), dtype.ordered]
    if isinstance(dtype, pd.ArrowDtype):
        return _arrow_bytes(import_module("pyarrow").schema({"": dtype.pyarrow_dtype}))
    try:
        return str(dtype) if pd.api.types.pandas_dtype(str(dtype)) == dtype else dtype
    except (TypeError, NotImplementedError):
        return dtype


def describe(table: Any, levels: list[Any]) -> Layout:
    """A dtype keeps only those of its categories that are among its column's ``levels``."""
    if isinstance(table, np.ndarray):
        return {"library": "numpy", "dtype": table.dtype.str}
    frame = nw.from_native(table, eager_only=True)
    layout: Layout = {"library": frame.implementation.value, "names": frame.columns}
    if frame.implementation.is_pyarrow():
        return layout | {"schema": _arrow_bytes(table.schema)}
    if not frame.implementation.is_polars():
        return layout | {"dtypes": list(map(_stored_dtype, table.dtypes, map(set, levels)))}
    schema = dict(table.schema)
    for (name, dtype), kept in zip(frame.schema.items(), levels, strict=True):
        if dtype == nw.Object or (dtype == nw.Enum and not len(kept)):
            schema[name] = str
        elif dtype == nw.Enum:
            schema[name] = type(schema[name])(list(kept))
    empty = type(table)(schema=schema)
    return layout | {"schema": np.frombuffer(empty.write_ipc(None).getvalue(), np.uint8)}


def _dtypes(layout: Layout, library: Any) -> list[Any]:
    def rebuilt(dtype: Any) -> Any:
        if isinstance(dtype, np.ndarray):
            return library.ArrowDtype(*_arrow_types(dtype))
        if isinstance(dtype, list):
            return library.CategoricalDtype(*dtype)
        return library.api.types.pandas_dtype(dtype)

    if layout["library"] == "polars":
        return library.read_ipc(io.BytesIO(layout["schema"].tobytes())).dtypes
    if layout["library"] == "pyarrow":
        return _arrow_types(layout["schema"])
    return list(map(rebuilt, layout["dtypes"]))


def _native(values: Any, library: Any) -> Any:
    if isinstance(values, np.ndarray) and values.dtype.kind not in "biufMm":
        values = values.tolist()
    if library.__name__ == "pyarrow":
        return library.chunked_array([library.array(values, from_pandas=True)])
    if library.__name__ == "polars":
        return library.Series(values, nan_to_null=True)
    return library.Series(values)


def _cast(column: Any, dtype: Any, levels: np.ndarray | None) -> Any:
    arrow_type = getattr(dtype, "pyarrow_dtype", dtype)
    if hasattr(arrow_type, "index_type") and levels is not None:  # a cast would lose their order
        pa = import_module("pyarrow")
        compute = import_module("pyarrow.compute")
        words = pa.array(levels.tolist(), arrow_type.value_type)
        cells = pa.array(_wrapped(column).to_list(), words.type)
        codes = compute.index_in(cells, words).cast(arrow_type.index_type)
        coded = pa.DictionaryArray.from_arrays(codes, words, ordered=arrow_type.ordered)
        if dtype is arrow_type:
            return pa.chunked_array([coded])
        return type(column)(coded, dtype=dtype)  # a pandas column that Arrow backs
    if hasattr(column, "astype"):
        return column.astype(dtype)
    zone = getattr(dtype, "time_zone", None)
    return (column.dt.convert_time_zone(zone) if zone else column).cast(dtype)


def _wrapped(column: Any) -> nw.Series[Any]:
    return nw.from_native(column, series_only=True)


def _typed_column(values: Any, dtype: Any, levels: np.ndarray | None, library: Any) -> Any:
    """A column of the given dtype if that holds the values, and otherwise of one that does."""
    if str(dtype) == "object":  # pandas would otherwise make objects of its own
        return library.Series(values, dtype=object)
    plain = _native(values, library)
    try:
        with np.errstate(invalid="ignore"):
            typed = _cast(plain, dtype, levels)
    except Exception:  # each library has errors of its own
        return plain
    before, after = (series_cells(_wrapped(column)) for column in (plain, typed))
    if before.known.shape != after.known.shape:
        return plain
    if after.known.dtype.kind == "f" and after.kind == before.kind:
        return typed
    return typed if before.known.tolist() == after.known.tolist() else plain


def _merged(series: nw.Series[Any], imputed: Imputed) -> np.ndarray:
    values = np.fromiter(series.to_list(), object, len(series))
    values[imputed.rows] = list(imputed.values)
    return values


def _imputed_categorical(
    series: nw.Series[Any], imputed: Imputed, dtype: Any, library: Any
) -> nw.Series[Any]:
    """The dtype gains any imputed category that it lacks, in the training column's order."""
    values = _merged(series, imputed)
    is_pandas_dtype = str(dtype) == "category"
    declared, ordered = declared_categories(series)
    categories: list[Any] = []
    if is_pandas_dtype:
        categories = list(dtype.categories)
    elif ordered and declared is not None:
        categories = list(declared)

    used = {*categories, *values}
    if used != set(categories):
        in_training = [] if imputed.levels is None else list(imputed.levels)
        first = [level for level in in_training if level in used]
        categories = list(dict.fromkeys([*first, *categories, *values]))
    if is_pandas_dtype:
        dtype = type(dtype)(categories, dtype.ordered)
    return _wrapped(_typed_column(values, dtype, np.fromiter(categories, object), library))


def _imputed_series(series: nw.Series[Any], imputed: Imputed) -> nw.Series[Any]:
    library = series.implementation.to_native_namespace()
    native = series.to_native()
    dtype = native.type if library.__name__ == "pyarrow" else native.dtype
    if series.dtype in (nw.Categorical, nw.Enum):
        return _imputed_categorical(series, imputed, dtype, library)
    if "_view" in str(dtype):  # Arrow can neither filter nor reorder those
        return _wrapped(_typed_column(_merged(series, imputed), dtype, None, library))
    new = _wrapped(_typed_column(imputed.values, dtype, None, library))
    if imputed.rows.all():
        return new
    old = series.filter((~imputed.rows).tolist())
    if new.dtype != old.dtype:
        old = old.cast(new.dtype)
    order = np.argsort(np.argsort(imputed.rows, kind="stable"))
    return nw.concat([part.alias("").to_frame() for part in (old, new)])[order][""]


def array_dtype(columns: list[Any], dtype: np.dtype) -> np.dtype:
    """The given dtype if it holds these values, and otherwise one that does."""
    values = [np.asarray(column) for column in columns]
    if dtype.kind in "OMm":
        return dtype
    if dtype.kind in "US":
        return np.result_type(dtype, *values)
    if any(each.dtype.kind not in "biufO" for each in values):
        return np.dtype(object)
    with np.errstate(invalid="ignore"):
        holds = dtype.kind == "f" or all((each.astype(dtype) == each).all() for each in values)
    return dtype if holds else np.dtype(float)


def with_imputed(table: Any, imputations: dict[int, Imputed]) -> Any:
    """A copy of the table, with those cells of those columns replaced."""
    if isinstance(table, np.ndarray):
        new_values = [imputed.values for imputed in imputations.values()]
        out = table.astype(array_dtype(new_values, table.dtype))
        for column, imputed in imputations.items():
            out[imputed.rows, column] = imputed.values
        return out
    frame = nw.from_native(table, eager_only=True).clone()
    new = [
        _imputed_series(frame[:, c], imputed).alias(frame.columns[c])
        for c, imputed in imputations.items()
    ]
    return (frame.with_columns(new) if new else frame).to_native()


def assembled(table: Any, parts: list[Any], names: list[str], library: str) -> Any:
    """A table of some of its columns, given by their places, and of new ones, given as arrays.

    A place of -1 is left out; or if another ``library`` than "default" needs it, it holds nulls.
    """
    if isinstance(table, np.ndarray):
        return np.column_stack([table[:, part] if np.ndim(part) == 0 else part for part in parts])
    frame = nw.from_native(table, eager_only=True)
    backend = frame.implementation
    columns = []
    keeps_names = not isinstance(frame.columns[0], str) and not any(map(np.ndim, parts))
    for part, name in zip(parts, names, strict=True):
        if np.ndim(part):
            columns.append(nw.new_series(name, part, backend=backend))
        elif part >= 0:
            columns.append(frame[:, part] if keeps_names else frame[:, part].alias(name))
        elif library != "default":
            columns.append(nw.new_series(name, np.full(len(frame), np.nan), backend=backend))
    frame = frame.select(columns)
    converts = library not in ("default", backend.value)
    return getattr(frame, f"to_{library}")() if converts else frame.to_native()


def new_table(layout: Layout, columns: list[Any], levels: list[Any] | None = None) -> Any:
    """Without the ``levels`` of each column, the columns keep their own dtypes."""
    if layout["library"] == "numpy":
        dtype = np.dtype(float)
        if levels is not None:
            dtype = array_dtype(columns, np.dtype(layout["dtype"]))
        return np.array([np.asarray(cells).astype(dtype) for cells in columns]).T.copy()
    library = import_module(layout["library"])
    if levels is None:
        built = [_native(values, library) for values in columns]
    else:
        described = zip(columns, _dtypes(layout, library), levels, strict=True)
        built = [_typed_column(values, dtype, own, library) for values, dtype, own in described]
    named = dict(zip(layout["names"], built, strict=True))
    return (library.table if layout["library"] == "pyarrow" else library.DataFrame)(named)


def with_nulls(table: Any, empty: np.ndarray) -> Any:
    if isinstance(table, np.ndarray):
        return np.where(empty, np.nan, table.astype(object) if table.dtype.kind in "US" else table)
    if hasattr(table, "mask"):
        return table.mask(empty)
    frame = nw.from_native(table, eager_only=True)
    kept = (nw.new_series("", ~own, backend=frame.implementation) for own in empty.T)
    pairs = zip(kept, frame.columns, strict=True)
    masked = [nw.when(own).then(nw.col(name)).alias(name) for own, name in pairs]
    return frame.select(masked).to_native()


def keyed(layout: Layout, column: int, ends: list[Any], levels: Any, chances: np.ndarray) -> Any:
    """Probabilities as a series or a dict, keyed by a column's values or by intervals of them.

    ``ends`` holds the values, or the intervals' two ends. If there is one more probability than
    there are keys, the first is that of a blank cell.
    """
    library = import_module(layout["library"])
    if layout["library"] == "numpy":
        keys = [end.tolist() if isinstance(end, np.ndarray) else end for end in ends]
    else:
        dtype = _dtypes(layout, library)[column]
        typed = [_typed_column(end, dtype, levels, library) for end in ends]
        keys = [_wrapped(each).to_list() for each in typed]
    keys = keys[0] if len(keys) == 1 else list(zip(*keys, strict=True))
    blanks = [None] * (len(chances) - len(keys))
    if layout["library"] != "pandas":
        return dict(zip(blanks + keys, chances.tolist(), strict=True))
    try:
        if len(ends) == 2:
            index = library.IntervalIndex.from_tuples(keys, "both")
        else:
            index = library.Index(typed[0])
    except (TypeError, ValueError):  # it has no intervals of dates, decimals or text
        index = library.Index(keys, tupleize_cols=False)
    if blanks:
        index = library.Index([None, *index], object, tupleize_cols=False)
    return library.Series(chances, index.rename(layout["names"][column]), name="probability")
