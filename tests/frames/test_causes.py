"""A file that was misread is named as such."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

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


def tiny(**params):
    return RBM(4, n_iter=2, random_state=0, **params)


@pytest.mark.parametrize(
    ("good", "bad"), [(1.5, "unknown"), ("1.5", "n/a"), ("cat", 7), ("2021-03-04", "soon")]
)
def test_the_cell_at_fault_is_quoted(good, bad):
    first = [float(good) if good == "1.5" else good] * 20
    model = tiny().fit(pd.DataFrame({"c": first, "x": np.arange(20)}))
    with pytest.raises(ValueError, match=f"Column 'c' .* such as {bad!r}"):
        model.transform(pd.DataFrame({"c": [good, good, bad, good], "x": 1}))


def people(n=60):
    rng = np.random.default_rng(0)
    emails = [f"user{k}@corp.example" for k in range(n)]
    return pd.DataFrame(
        {"email": emails, "dept": rng.choice(list("ABC"), n), "x": rng.normal(size=n)}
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
