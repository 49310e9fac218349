"""Rare labels are pooled, and rows are counted by their weights."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skbm import RBM, BoltzmannClassifier, BoltzmannImputer
from skbm._utils.repeats import as_repeats, count_rows


def answers(n=600):
    """Half of the rows have an answer of their own, and those are the large ones."""
    rng = np.random.default_rng(0)
    own = np.arange(n) % 2 == 0
    usual = rng.choice(["south", "west"], n, p=[0.7, 0.3])
    answer = np.where(own, [f"my own {k}" for k in range(n)], usual)
    return pd.DataFrame({"answer": answer, "large": own ^ (rng.random(n) < 0.05)})


@pytest.fixture(scope="module")
def rbm():
    return RBM(4, random_state=0).fit(answers())


def test_samples_show_the_pool_as_a_blank(rbm):
    drawn = rbm.sample(3000, random_state=0)
    assert set(drawn.answer.dropna()) == {"south", "west"}
    assert_allclose(drawn.answer.isna().groupby(drawn.large).mean(), [0.05, 0.95], atol=0.04)
    assert_allclose(dict(rbm.conditional("answer"))[None], 0.5, atol=0.03)
    with pytest.raises(ValueError, match="its values are 'south', 'west'"):
        rbm.sample(given={"answer": "my own 0"})


def test_the_pooled_labels_share_its_probability(rbm):
    every = pd.DataFrame({"answer": answers().answer.unique(), "large": None})
    assert_allclose(np.exp(rbm.score_samples(every)).sum(), 1)


@pytest.mark.parametrize("method", ["marginal", "map", "sample"])
def test_a_missing_label_is_never_imputed_as_the_pool(rbm, method):
    holed = pd.DataFrame({"answer": ["my own 0", *[None] * 999], "large": True})
    filled = rbm.complete(holed, method=method).answer
    assert filled[0] == "my own 0"
    chances = dict(rbm.conditional("answer", {"large": True}))
    west = chances["west"] / (chances["west"] + chances["south"])
    expected = west if method == "sample" else round(west)
    assert_allclose((filled[1:] == "west").mean(), expected, atol=0.05)


@pytest.mark.parametrize("draws", [False, True])
def test_the_imputer_learns_from_the_pool_and_writes_real_labels(draws):
    imputer = BoltzmannImputer(RBM(4), sample_posterior=draws, n_models=1, random_state=0)
    holed = pd.DataFrame({"answer": ["new", None] * 200, "large": [None, True] * 200})
    filled = imputer.fit(answers()).transform(holed)
    assert filled.large[::2].mean() > 0.85
    assert set(filled.answer[1::2]) <= {"south", "west"}


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_get_nulls(convert):
    X = convert(answers())
    machine = RBM(2, n_iter=20, random_state=0)
    per_class = BoltzmannClassifier(machine).fit(X, np.arange(600) % 3)
    for drawn in machine.fit(X).sample(500), per_class.sample(500)[0]:
        assert 0.4 < pl.DataFrame(drawn)["answer"].null_count() / 500 < 0.6


def test_a_balanced_column_is_no_identifier():
    X = pd.DataFrame({"shop": np.resize([f"shop_{k}" for k in range(60)], 300)})
    assert len(RBM(2, n_iter=1).fit(X).conditional("shop")) == 60


def test_past_the_limit_the_commonest_labels_are_kept():
    X = pd.DataFrame({"town": [f"town {k}" for k in range(1100)] * 5 + ["town 1099"]})
    with pytest.warns(UserWarning, match="1,100 common labels, and the limit is 1,000"):
        chances = RBM(2, n_iter=1).fit(X).conditional("town")
    assert len(chances) == 1001
    assert "town 1099" in chances


def test_weights_and_repeats_give_one_coding():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"label": [f"kind {k // 2}" for k in range(80)]})
    X["price"] = np.resize(rng.lognormal(5, 1, 8).round(2), 80)
    X.loc[0, "price"] = 1234.56
    weights = np.r_[300, 0, rng.integers(0, 5, 78)]
    weighted = RBM(2, n_iter=1).fit(X, sample_weight=weights)
    repeated = RBM(2, n_iter=1).fit(X.loc[X.index.repeat(weights)])
    for name in X:
        assert_array_equal(weighted.conditional(name).index, repeated.conditional(name).index)
    assert weighted.alpha_ == pytest.approx(repeated.alpha_, rel=0.01)


@given(st.lists(st.floats(1e-6, 1e3), min_size=1, max_size=30), st.floats(1e-9, 1e-4))
def test_small_weights_are_shares(weights, scale):
    weights = np.array(weights)
    assert count_rows(scale * weights) == len(weights)
    assert_allclose(as_repeats(scale * weights), weights / weights.mean())
    assert_allclose(as_repeats(1 + weights), 1 + weights)
