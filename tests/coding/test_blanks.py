"""A blank as a value of its own."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from linear_table import regression
from numpy.testing import assert_allclose

from skbm import RBM


@pytest.fixture(scope="module")
def rbm():
    return RBM(32, random_state=0).fit(regression(500))


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_blanks_that_do_not_apply(convert):
    rng = np.random.default_rng(0)
    paid = rng.random(300) < 0.5
    rows = pd.DataFrame({"plan": np.where(paid, "paid", "free"), "fee": rng.gamma(9, size=300)})
    rows["card"] = rng.choice(["debit", "credit"], 300)
    rows.loc[~paid, ["fee", "card"]] = np.nan
    rbm = RBM(8, missing="category", random_state=0).fit(convert(rows))
    drawn = pl.DataFrame(rbm.sample(400)).to_pandas()
    for name in "fee", "card":
        assert (drawn[name].isna() == (drawn.plan == "free")).mean() > 0.9
        assert dict(rbm.conditional(name, {"plan": "free"}))[None] > 0.9
    assert drawn.fee.min() > 0
    assert dict(rbm.conditional("plan", {"fee": None}))["free"] > 0.9
    assert pl.DataFrame(rbm.complete(convert(rows))).equals(pl.DataFrame(rows))


def test_blanks_in_an_array():
    X = np.array([[0, np.nan], [1, 5], [1, 7]] * 30)
    rbm = RBM(4, missing="category", objective="likelihood", random_state=0).fit(X)
    assert_allclose(np.isnan(rbm.sample(600)[:, 1]).mean(), 1 / 3, atol=0.07)
    assert_allclose(rbm.complete([[np.nan, np.nan]]), [[0, np.nan]])
