"""Raw frames in the estimators: their columns, their questions and their pictures."""

import io
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, RBMClassifier, plot


def orders(n=400):
    rng = np.random.default_rng(0)
    size = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    return pd.DataFrame(
        {
            "size": pd.Categorical.from_codes(size, ["small", "medium", "large"], ordered=True),
            "van": np.where((size == 2) ^ (rng.random(n) < 0.02), "yes", "no"),
            "price": np.exp(rng.normal(size, 0.3)).round(2),
            "tip": np.where(rng.random(n) < 0.7, 0, rng.integers(20, 90, n)),
            "stars": rng.integers(2, 11, n) / 2,
            "gift": rng.random(n) < 0.3,
            "day": pd.Timestamp("2020-01-01", tz="UTC")
            + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "wait": pd.to_timedelta(rng.integers(1, 60, n) + 60 * size, "min"),
        }
    )


@pytest.fixture(scope="module")
def rbm():
    return RBM(32, n_iter=120, random_state=0).fit(orders())


def test_samples_are_possible_values_in_the_users_dtypes(rbm):
    real, drawn = orders(), rbm.sample(10_000, random_state=0)
    assert rbm.column_kinds_ == ["ordinal", "binary", *["ordinal"] * 3, "binary", *["ordinal"] * 2]
    assert drawn.dtypes.equals(real.dtypes)
    assert set(drawn.stars) == set(real.stars)
    assert 0.8 * real.price.min() < drawn.price.min() < drawn.price.max() < 1.2 * real.price.max()
    assert not drawn.tip.between(1, 19).any()
    assert (drawn.day.dt.hour == 0).all()
    assert_allclose((drawn.tip == 0).mean(), (real.tip == 0).mean(), atol=0.04)
    assert_allclose(drawn.price.median(), real.price.median(), rtol=0.15)
    assert rbm.inverse_transform(rbm.transform(real)).dtypes.equals(real.dtypes)


def test_given_and_conditional_agree(rbm):
    drawn = rbm.sample(3000, given={"van": "no", "price": 2.71}, random_state=0)
    chances = rbm.conditional("size", given={"van": "no", "price": 2.71})
    assert list(chances.index) == ["small", "medium", "large"]
    assert (drawn.van == "no").all() & (drawn.price == 2.71).all()
    assert_allclose(drawn["size"].value_counts(normalize=True, sort=False), chances, atol=0.05)
    assert rbm.conditional("van", {"size": "large"})["yes"] > 0.8
    assert_allclose(rbm.conditional("price", {"day": pd.Timestamp("2021-01-01")}).sum(), 1)
    with pytest.raises(ValueError, match="given sets 'van' to 'Yes'; its values are 'no', 'yes'"):
        rbm.sample(given={"van": "Yes"})
    with pytest.raises(ValueError, match="column names 'cost'"):
        rbm.conditional("cost")


@pytest.mark.parametrize("cls", [RBM, BoltzmannMachine])
def test_questions_about_an_array(cls):
    X = 5 * np.array([[0, 0, 1], [1, 1, 0], [1, 0, 0]]).repeat([50, 30, 20], axis=0)
    model = cls(3, n_iter=300, random_state=0).fit(X)
    chances = np.exp(model.score_samples([[5, 0, np.nan], [5, 5, np.nan]]))
    assert_allclose(model.conditional(1, {0: 5})[5], chances[1] / chances.sum())
    assert_allclose(model.score_cells(X).sum(axis=1).mean(), model.pseudo_log_likelihood(X))
    assert (model.sample(9, given={2: 5})[:, 2] == 5).all()


def test_the_cell_that_makes_a_row_unlikely_is_found(rbm):
    rows = orders(3).assign(van=["no", "boat", None], stars=[40.0, 3, 3]).set_axis(list("abc"))
    with pytest.warns(UserWarning, match="did not see: 'boat'"):
        scores = rbm.score_cells(rows)
    assert scores.loc["a", "stars"] < scores.loc["b", "stars"] - 5
    assert_array_equal(scores.van[1:], [-12, np.nan])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries(convert):
    real = convert(orders())
    model = pickle.loads(pickle.dumps(RBM(4, n_iter=3, random_state=0).fit(real)))
    holed = convert(orders(16).mask(np.eye(16, 8, dtype=bool)).astype({"gift": "boolean"}))
    for table in model.sample(5), model.complete(holed), model.score_cells(real[:2]):
        assert type(table) is type(real)
        assert not pl.DataFrame(table).null_count().to_numpy().any()
    assert pl.DataFrame(model.sample(5)).schema == pl.DataFrame(real).schema
    assert set(model.conditional("van")) == {"no", "yes"}


def test_complete_changes_only_the_missing_values(rbm):
    holed = orders(16).mask(np.eye(16, 8, dtype=bool))
    for method in "marginal", "map", "sample":
        filled = rbm.complete(holed, method=method)
        assert filled.notna().all(axis=None)
        assert_frame_equal(filled.mask(holed.isna()), holed)


@pytest.mark.parametrize(
    "model", [RBMClassifier(16, n_iter=40), BoltzmannClassifier(RBM(4, n_iter=40))], ids=repr
)
def test_classifiers_take_frames(model):
    X = orders()
    y = X.pop("van")
    assert model.set_params(random_state=0).fit(X, y).score(X, y) > 0.93
    assert model.sample(3)[0].dtypes.equals(X.dtypes)


def test_visible_by_name():
    X = orders()[["price", "stars", "tip"]]
    model = RBM(2, visible={"stars": "categorical", "price": "gaussian"}, n_iter=1)
    assert model.fit(X).partial_fit(X).column_kinds_ == ["gaussian", "categorical", "ordinal"]
    with pytest.raises(ValueError, match="visible names 'cost'"):
        RBM(visible={"cost": "gaussian"}).fit(X)
    with pytest.raises(ValueError, match="Column 'van' cannot be 'gaussian'"):
        RBM(visible={"van": "gaussian"}).fit(orders())


@pytest.mark.parametrize(
    ("spell", "message"),
    [
        (lambda k: "unknown" if k == 3 else k * 7, "because of 'unknown'.*na_values"),
        (lambda k: f'"{1000 * k:,}"', "numbers as text.*thousands"),
        (lambda k: ["caf\u00e9", "cafe\u0301", "tea"][k % 3], "Unicode form"),
    ],
)
def test_untidy_files_get_their_cause(spell, message):
    X = pd.read_csv(io.StringIO("a,b\n" + "".join(f"{spell(k)},{k % 2}\n" for k in range(60))))
    with pytest.warns(UserWarning, match=f"Column 'a' .*{message}"):
        assert RBM(2, n_iter=1).fit(X).sample(2).shape == (2, 2)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_two_valued_columns_each_map_by_their_own_pair(container):
    bits = np.random.default_rng(0).random((200, 4)) < 0.3
    X = container(bits * [100, 1, 2, 1] + [0, 0, 0, 1])
    ours, plain = (RBM(3, n_iter=5, random_state=0).fit(rows) for rows in (X, bits))
    assert_allclose(ours.score_samples(X), plain.score_samples(bits))
    assert_array_equal(ours.sample(50), plain.sample(50) * [100, 1, 2, 1] + [0, 0, 0, 1])


def test_pictures_name_the_columns(rbm):
    plt.switch_backend("agg")
    bars = plot.WeightsDisplay.from_estimator(rbm)
    labels = {label.get_text() for ax in bars.axes_ for label in ax.get_yticklabels()}
    assert {"higher price", "van = yes"} <= labels
    ties = plot.CouplingDisplay.from_estimator(rbm).im_.get_array()
    assert ties[0, 2] > 3 * ties[4, 5]
    marginals = plot.MarginalsDisplay.from_estimator(rbm, orders(), 100)
    marginals.figure_.canvas.draw()
    assert [ax.get_title() for ax in marginals.axes_] == list(orders())
    plt.close("all")
