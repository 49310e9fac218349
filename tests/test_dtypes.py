"""Whatever dtype goes in comes back, and a file that was misread is named as such."""

import datetime
import io
import pickle
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import skops.io
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

from skbm import RBM, BoltzmannClassifier, BoltzmannImputer, RBMClassifier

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


@pytest.mark.parametrize("freq", ["D", "W-WED", "B", "MS", "ME", "QS", "YE"])
@pytest.mark.parametrize("zone", [None, "Europe/London"])
def test_dates_stay_on_their_calendar(freq, zone):
    dates = pd.date_range("1980-01-01 09:00", periods=154, freq=freq, tz=zone)
    drawn = (
        tiny().fit(pd.DataFrame({"when": dates[2:-2], "x": np.arange(150) % 3})).sample(200).when
    )
    assert drawn.isin(dates).all()
    assert drawn.nunique() > 80


@pytest.mark.parametrize("sentinel", ["9999-12-31", "0001-01-01"])
@pytest.mark.parametrize("ending", ["", "T23:59:59-05:00", "T00:00:00+09:00"])
@pytest.mark.parametrize("n_sentinels", [1, 100])
def test_a_sentinel_date_is_a_date(sentinel, ending, n_sentinels):
    days = (np.datetime64("2020-01-01") + np.arange(0, 1400, 5)).astype(str).tolist()
    ends = [day + ending for day in [sentinel] * n_sentinels + days]
    drawn = tiny().fit(pd.DataFrame({"end": ends, "x": np.arange(len(ends)) % 3})).sample(3000).end
    years = np.array([datetime.datetime.fromisoformat(text).year for text in drawn])
    assert_allclose(np.mean(abs(years - 2022) > 9), n_sentinels / len(ends), atol=0.05)


@pytest.mark.parametrize(
    ("good", "bad"), [(1.5, "unknown"), ("1.5", "n/a"), ("cat", 7), ("2021-03-04", "soon")]
)
def test_the_cell_at_fault_is_quoted(good, bad):
    first = [float(good) if good == "1.5" else good] * 20
    model = tiny().fit(pd.DataFrame({"c": first, "x": np.arange(20)}))
    with pytest.raises(ValueError, match=f"Column 'c' .* such as {bad!r}"):
        model.transform(pd.DataFrame({"c": [good, good, bad, good], "x": 1}))


def test_iso_text_and_parsed_dates_are_one_column():
    days = pd.Timestamp("2021") + pd.to_timedelta(np.arange(200) * 7 % 500, "D")
    parsed = pd.DataFrame({"when": days, "x": np.arange(200) % 3})
    text = pd.read_csv(io.StringIO(parsed.to_csv(index=False)))
    model = tiny().fit(text)
    assert_array_equal(model.transform(parsed), tiny().fit(parsed).transform(text))
    assert model.sample(20).when.str.fullmatch(r"202\d-\d\d-\d\d").all()


def people(n=60):
    rng = np.random.default_rng(0)
    emails = [f"user{k}@corp.example" for k in range(n)]
    return pd.DataFrame(
        {"email": emails, "dept": rng.choice(list("ABC"), n), "x": rng.normal(size=n)}
    )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_columns_are_matched_by_name(convert):
    real, y = people(), np.arange(60) % 2
    models = (
        tiny(),
        RBMClassifier(2, n_iter=2),
        BoltzmannClassifier(tiny()),
        BoltzmannImputer(tiny()),
    )
    with pytest.warns(UserWarning, match="'email' is (skipped|left as it is)"):
        rbm, joint, per_class, imputer = (model.fit(convert(real), y) for model in models)
    real.loc[0, "x"] = np.nan
    whole, other = convert(real), convert(real[["x", "dept"]])
    for method in rbm.transform, rbm.free_energy, joint.predict_proba, per_class.predict_proba:
        assert_array_equal(method(other), method(whole))
    for method, names in (
        (rbm.complete, ["x", "dept"]),
        (rbm.score_cells, ["x", "dept"]),
        (imputer.transform, ["dept", "x"]),
    ):
        found = nw.from_native(method(other)).to_pandas()
        assert_frame_equal(found, nw.from_native(method(whole)).to_pandas()[names])
    with pytest.raises(ValueError, match="now missing:\n- dept"):
        rbm.transform(convert(real[["x"]]))


def test_a_frame_of_numbers_is_matched_by_name(bits):
    frame = pd.DataFrame(bits[:200]).add_prefix("p")
    rbm = tiny().fit(frame)
    assert_array_equal(
        rbm.transform(frame.iloc[:, ::-1]), tiny().fit(bits[:200]).transform(bits[:200])
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (people().to_csv(sep=";", index=False), "wrong separator. Pass sep=';'"),
        (people().to_csv(sep="\t", index=False), r"sep='\\t'"),
        ("a, b\n" + "".join(f"{k % 2}, {k % 3 or ''}\n" for k in range(30)), "skipinitialspace"),
        ("a,b\n" + "".join(f"{k % 2},{k} kg\n" for k in range(30)), "numbers with units"),
        ("a,b\n" + "".join(f"{k % 2},{k % 28 + 1}/02/2021\n" for k in range(90)), "date_format"),
        ("Staff,,\n" + people().to_csv(index=False), "skiprows"),
    ],
    ids=range(6),
)
@pytest.mark.parametrize("model", [tiny(), BoltzmannImputer(tiny())], ids=["rbm", "imputer"])
def test_a_misread_file_gets_its_cause(model, text, message):
    with pytest.warns(UserWarning) as caught:
        model.fit(pd.read_csv(io.StringIO(text)))
    assert pd.Series([str(each.message) for each in caught]).str.contains(message).any()


@pytest.mark.parametrize("as_frame", [False, True])
def test_an_unseen_category_is_missing_and_never_likelier(as_frame):
    X = np.arange(90)[:, None] % 3 * np.ones(2)
    X = pd.DataFrame(X) if as_frame else X
    rbm = RBM(3, visible="categorical", n_iter=2, random_state=0).fit(X)
    rbm.intercept_visible_[2] = -30  # far rarer than any fixed penalty
    rows = (
        type(X)([[0, 1], [1, 1], [2, 1], [7, 1], [np.nan, 1]])
        if as_frame
        else np.array([[0, 1], [1, 1], [2, 1], [7, 1], [np.nan, 1]])
    )
    with pytest.warns(UserWarning, match="did not see: 7"):
        scores, by_cell, features, filled = (
            np.asarray(method(rows))
            for method in (rbm.score_samples, rbm.score_cells, rbm.transform, rbm.complete)
        )
    assert_allclose(scores[3], scores[:3].min())
    assert_allclose(by_cell[3, 0], by_cell[2, 0], atol=1e-4)
    assert_array_equal(features[3], features[4])
    assert filled[3, 0] == 7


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
