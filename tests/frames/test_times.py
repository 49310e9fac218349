"""Times keep their calendar, however they are spelt."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbm import RBM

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


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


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


def test_iso_text_and_parsed_dates_are_one_column():
    days = pd.Timestamp("2021") + pd.to_timedelta(np.arange(200) * 7 % 500, "D")
    parsed = pd.DataFrame({"when": days, "x": np.arange(200) % 3})
    text = pd.read_csv(io.StringIO(parsed.to_csv(index=False)))
    model = tiny().fit(text)
    assert_array_equal(model.transform(parsed), tiny().fit(parsed).transform(text))
    assert model.sample(20).when.str.fullmatch(r"202\d-\d\d-\d\d").all()
