"""Whatever dtype goes in comes back."""

import datetime
import pickle
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io

from skbm import RBM, BoltzmannImputer

PRICES = [Decimal(text) for text in ("0.25", "0.40", "1.10", "2.35")]
DAYS = [datetime.date(2025, 3, day) for day in (1, 9, 29, 31)]
MOMENTS = [datetime.datetime(2025, month, 3, 9, 30) for month in (1, 2, 6, 7)]
AWARE = [each.replace(tzinfo=datetime.UTC) for each in MOMENTS]
CLOCKS = [datetime.time(hour, 15) for hour in (6, 9, 12, 22)]
SPANS = [datetime.timedelta(hours=hours) for hours in (1, 2, 5, 90)]
SIZES, LARGE = ["small", "medium", "large", "huge"], [2**60 + k for k in (1, 2, 3, 7)]
HASHES = [-(2**62) - 1, 5, 2**61 + 1, 2**62 + 3]
ORDERED = pa.dictionary(pa.int8(), pa.string(), ordered=True)
ARROW = {
    "decimal": (PRICES, pa.decimal128(5, 2)),
    "date32": (DAYS, pa.date32()),
    "date64": (DAYS, pa.date64()),
    "zone": (AWARE, pa.timestamp("ms", "Europe/Oslo")),
    "clock": (CLOCKS, pa.time32("s")),
    "duration": (SPANS, pa.duration("s")),
    "ordered": (SIZES, ORDERED),
    "text": (SIZES, pa.string()),
    "bytes": ([size.encode() for size in SIZES], pa.binary()),
    "large": (LARGE, pa.uint64()),
    "bool": ([True, False] * 2, pa.bool_()),
}
COLUMNS = {
    **{("pyarrow", name): case for name, case in ARROW.items()},
    **{("pandas", f"arrow {name}"): (v, pd.ArrowDtype(t)) for name, (v, t) in ARROW.items()},
    **{("pandas", f"object {k}"): (v, object) for k, v in enumerate([PRICES, DAYS, AWARE, CLOCKS])},
    ("pyarrow", "text view"): (SIZES, pa.string_view()),
    ("pyarrow", "bytes view"): ([size.encode() for size in SIZES], pa.binary_view()),
    ("pandas", "bytes"): ([size.encode() for size in SIZES], object),
    ("pandas", "iso"): ([str(day) for day in DAYS], "str"),
    ("pandas", "iso zone"): ([each.isoformat() for each in AWARE], "str"),
    ("pandas", "dateutil"): (AWARE, "datetime64[ns, dateutil/Asia/Tokyo]"),
    ("pandas", "ordered"): (SIZES, pd.CategoricalDtype(SIZES, ordered=True)),
    ("pandas", "sparse"): ([0, 0.5, 1.25, 7], pd.SparseDtype(float, 0.0)),
    ("pandas", "period"): (list(pd.period_range("2020", periods=4, freq="M")), "period[M]"),
    ("pandas", "large"): (LARGE, "Int64"),
    ("pandas", "hashes"): (HASHES, "Int64"),
    ("pandas", "float32"): ([0.5, 1, 2, 8], "Float32"),
    ("polars", "decimal"): (PRICES, pl.Decimal(9, 2)),
    ("polars", "date"): (DAYS, pl.Date),
    ("polars", "zone"): (AWARE, pl.Datetime("ns", "America/Lima")),
    ("polars", "clock"): (CLOCKS, pl.Time),
    ("polars", "duration"): (SPANS, pl.Duration("ms")),
    ("polars", "enum"): (SIZES, pl.Enum(SIZES)),
    ("polars", "categorical"): (SIZES, pl.Categorical),
    ("polars", "int128"): ([2**70 + k for k in (0, 1, 2, 9)], pl.Int128),
}


def table(library, values, dtype):
    words = list("pqrs") * (len(values) // 4)
    if library == "pandas":
        return pd.DataFrame({"c": pd.Series(values, dtype=dtype), "word": words})
    if library == "polars":
        return pl.DataFrame({"c": pl.Series(values, dtype=dtype), "word": words})
    return pa.table({"c": pa.array(values, dtype), "word": words})


def dtypes(frame):
    return list(frame.dtypes) if hasattr(frame, "dtypes") else frame.schema.types


def cells(frame):
    return nw.from_native(frame)["c"].to_list()


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


@pytest.mark.parametrize("case", COLUMNS, ids="-".join)
def test_a_dtype_comes_back(case):
    values, dtype = COLUMNS[case]
    real, holed = (table(case[0], each, dtype) for each in (values * 10, [None, *values[1:]] * 10))
    model = pickle.loads(pickle.dumps(tiny().fit(real)))
    possible = set(cells(real))
    for result in (
        model.sample(30),
        model.complete(holed),
        BoltzmannImputer(tiny()).fit(real).transform(holed),
    ):
        assert dtypes(result) == dtypes(real)
        assert set(cells(result)) <= possible
        assert all(isinstance(cell, type(cells(real)[0])) for cell in cells(result))
    assert cells(model.complete(holed))[1:4] == cells(real)[1:4]
    assert set(model.conditional("c").keys()) == possible
    assert set(cells(model.sample(3, given={"c": cells(real)[2]}))) == {cells(real)[2]}


@pytest.mark.parametrize(
    "case",
    [("pandas", "ordered"), ("pandas", "arrow text"), ("polars", "zone"), ("pyarrow", "decimal")],
    ids="-".join,
)
def test_skops_stores_a_schema_with_no_more_trust(case):
    real = table(case[0], COLUMNS[case][0] * 10, COLUMNS[case][1])
    loaded = skops.io.loads(skops.io.dumps(tiny().fit(real)), trusted=["skbm.RBM"])
    assert dtypes(loaded.sample(2)) == dtypes(real)


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint8, object])
def test_an_array_keeps_its_dtype(dtype):
    X = np.random.default_rng(0).integers(50, size=(60, 3)).astype(dtype)
    assert tiny().fit(X).sample(5).dtype == dtype


def people(n=60):
    rng = np.random.default_rng(0)
    emails = [f"user{k}@corp.example" for k in range(n)]
    return pd.DataFrame(
        {"email": emails, "dept": rng.choice(list("ABC"), n), "x": rng.normal(size=n)}
    )


def test_a_given_value_far_outside_the_rows_is_named():
    model = tiny().fit(people().drop(columns="email"))
    with pytest.warns(UserWarning, match="given sets 'x' to 1000000.0, far outside"):
        model.conditional("dept", given={"x": 1e6})


@pytest.mark.parametrize("make", [pa.table, pl.DataFrame])
def test_the_imputer_converts_to_the_library_of_set_output(make):
    frame = make({"a": [None, 1.5, 2.5, 3.5] * 5, "word": list("pqrs") * 5})
    assert (
        BoltzmannImputer(tiny()).set_output(transform="pandas").fit_transform(frame).a.dtype
        == float
    )
