"""The features hold a faithful coding of every column."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbm import RBM, BoltzmannOutlierDetector, RBMClassifier
from skbm._utils.matrices import as_dense

N_ROWS = 1500  # more than the features of any table below, so that reading back is no memorising
COLUMNS = {
    "normal": lambda rng: rng.normal(size=N_ROWS),
    "heavy": lambda rng: 1e6 * rng.lognormal(0, 3, N_ROWS),
    "tiny": lambda rng: 1e-9 * rng.normal(size=N_ROWS),
    "flag": lambda rng: rng.random(N_ROWS) < 0.1,
    "pair": lambda rng: rng.choice([36, 60], N_ROWS),
    "nearly a pair": lambda rng: np.append(rng.integers(2, size=N_ROWS - 1), 7),
    "answer": lambda rng: rng.choice([1, 2, 3, 4, 5], N_ROWS, p=[0.4, 0.1, 0.1, 0.1, 0.3]),
    "amount": lambda rng: (rng.random(N_ROWS) < 0.2) * rng.lognormal(5, 1, N_ROWS),
    "counter": lambda rng: np.arange(N_ROWS),
    "blanks": lambda rng: np.where(rng.random(N_ROWS) < 0.3, np.nan, rng.normal(size=N_ROWS)),
    "label": lambda rng: rng.choice(["north", "south", "east", None], N_ROWS),
    "shop": lambda rng: np.resize([f"shop {k}" for k in range(30)], N_ROWS),
    "time": lambda rng: (
        np.datetime64("2020-01-01T00") + rng.integers(30_000, size=N_ROWS).astype("m8[h]")
    ),
}


def linear_terms(frame):
    """The columns as a careful user would hand them to a linear model."""
    numbers = frame.apply(lambda c: c.astype("int64") if c.dtype.kind == "M" else c)
    terms = pd.get_dummies(numbers).astype(float)
    return np.c_[terms.fillna(0), frame.isna()]


def assert_can_be_read_back(terms, features):
    terms = terms[:, terms.std(axis=0) > 0]
    terms = (terms - terms.mean(axis=0)) / terms.std(axis=0)
    inputs = np.c_[as_dense(features), np.ones(len(terms))]
    assert inputs.shape[1] < 0.6 * len(terms)
    assert_allclose(inputs @ np.linalg.lstsq(inputs, terms)[0], terms, atol=1e-5)


def features_of(X, **params):
    return RBM(2, n_iter=1, random_state=0, **params).fit_transform(X, np.zeros(X.shape[0]))


@given(
    st.lists(st.sampled_from(sorted(COLUMNS)), min_size=1, max_size=6),
    st.integers(0, 99),
    st.sampled_from(["latent", "category"]),
)
def test_a_linear_function_of_any_table_can_be_read_back(kinds, seed, missing):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"{kind} {k}": COLUMNS[kind](rng) for k, kind in enumerate(kinds)})
    assert_can_be_read_back(linear_terms(X), features_of(X, missing=missing))


@pytest.mark.parametrize("crowd", ["flag", "answer", "amount", "pair"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_no_crowd_of_columns_overrules_the_others(crowd, container):
    rng = np.random.default_rng(0)
    kinds = [crowd] * 120 + ["heavy", "tiny", "amount", "pair", "nearly a pair", "blanks"]
    X = np.column_stack([COLUMNS[kind](rng) for kind in kinds]).astype(float)
    assert_can_be_read_back(linear_terms(pd.DataFrame(X)), features_of(container(X)))


def test_a_column_in_other_units_does_not_drown_the_words():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.1, (N_ROWS, 200)) * np.r_[1e6, 1e-6, np.ones(198)]
    spreads = features_of(X)[:, 2:].std(axis=0)
    assert spreads.max() < 12 * spreads.min()
    assert_allclose(np.linalg.norm(spreads), 3, rtol=0.01)


@pytest.mark.parametrize("container", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_rows_give_sparse_features_and_come_back(container):
    X = container(np.random.default_rng(0).poisson(0.1, (300, 200)).astype(np.float32))
    rbm = RBM(4, n_iter=1).fit(X)
    features = rbm.transform(X)
    assert (features.format, features.dtype, features.indices.dtype) == ("csr", "f4", "i4")
    assert isinstance(features, sparse.spmatrix) == isinstance(X, sparse.spmatrix)
    assert features.nnz <= X.nnz + 4 * 300
    assert_allclose(rbm.inverse_transform(features), X.toarray(), atol=1e-5)
    frame = rbm.set_output(transform="pandas").transform(X)
    assert_array_equal(frame, features.toarray())
    assert frame.columns[4] == "rbm_x0_value"


def hours(n=2400, zone=None):
    when = pd.date_range("2024-01-01", periods=n, freq="h", tz=zone)
    rng = np.random.default_rng(0)
    rush = (when.hour == 8) * (when.day_of_week < 5)
    y = 3 * rush + np.arange(n) / n + 0.1 * rng.normal(size=n)
    return pd.DataFrame({"when": when, "wind": rng.normal(size=n)}), np.asarray(y)


@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_a_later_time_keeps_its_rhythm_and_its_trend(zone):
    X, y = hours(zone=zone)
    model = make_pipeline(RBM(random_state=0), Ridge()).fit(X[:1800], y[:1800])
    assert model.score(X[1800:], y[1800:]) > 0.93  # without the hidden units, 0.7
    features = model[0].set_output(transform="pandas").transform(X)
    assert_array_equal(features["rbm_when_hour=8"], X.when.dt.hour == 8)
    assert_array_equal(features["rbm_when_weekday=0"], X.when.dt.day_of_week == 0)
    assert "rbm_when_season_sin" not in features  # the rows show only a part of a year


def test_calendar_parts_stay_inside_the_model():
    X, y = hours(400)
    rbm = RBM(2, n_iter=2, random_state=0).fit(X, y)
    assert rbm.column_kinds_ == ["ordinal", "ordinal"]
    assert len(rbm.feature_slices_) == 2
    assert_array_equal(rbm.inverse_transform(rbm.transform(X)).when, X.when)
    holed = X[:4].mask(np.eye(4, 2, dtype=bool))
    assert_frame_equal(rbm.complete(holed).mask(holed.isna()), holed)
    scores = rbm.score_samples(X.assign(wind=np.nan))
    assert_allclose(3600 * np.exp(scores).sum(), 1, atol=0.15)  # a density in seconds
    assert rbm.score_cells(X[:2]).shape == (2, 2)


def test_a_sentinel_does_not_flatten_the_trend():
    days = np.datetime64("2020-01-01") + np.arange(300).astype("m8[D]")
    X = pd.DataFrame({"end": np.r_[days.astype(str), ["9999-12-31"] * 200]})
    rbm = RBM(2, n_iter=1).set_output(transform="pandas")
    features = rbm.fit_transform(X, np.zeros(500))
    assert_allclose(features.rbm_end_trend[:300].std(), 1, rtol=0.01)
    assert_array_equal(features.rbm_end_latest, np.arange(500) >= 300)
    assert rbm.inverse_transform(features).equals(X)


def test_text_reaches_the_features_by_its_spelling():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    places = ["".join(rng.choice(list("abcdefgh"), 6)) for _ in y]
    X = pd.DataFrame({"job": np.array(["nurse in ", "driver in "])[y] + places, "x": y * 0.0})
    model = make_pipeline(RBM(8, random_state=0), LogisticRegression()).fit(X[:400], y[:400])
    assert model.score(X[400:], y[400:]) == 1
    assert model[0].column_kinds_[0] == "skipped"
    with pytest.warns(UserWarning, match="'job' is absent, so its text adds nothing"):
        model.predict(X[["x"]])


def test_serial_codes_add_no_noise():
    X = pd.DataFrame({"id": [f"row{k}" for k in range(200)], "x": np.arange(200) % 2})
    with pytest.warns(UserWarning, match="'id' is skipped: none of its 200 labels is on 5 rows"):
        assert features_of(X).shape == (200, 3)


def test_one_hot_columns_lose_nothing():
    rng = np.random.default_rng(0)
    codes = rng.integers(25, size=(2400, 4))
    y = rng.normal(size=(4, 25))[np.arange(4), codes].sum(axis=1) > 0
    X = OneHotEncoder().fit_transform(codes)
    ours, plain = (
        make_pipeline(*steps, LogisticRegression())
        .fit(X[:1200], y[:1200])
        .score(X[1200:], y[1200:])
        for steps in ([RBM(random_state=0)], [])
    )
    assert ours > plain - 0.015


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    ("model", "method"),
    [
        (RBM(4, n_iter=2), "transform"),
        (RBM(4, visible="gaussian", n_iter=2), "transform"),
        (RBMClassifier(4, n_iter=5), "predict_proba"),
        (BoltzmannOutlierDetector(RBM(4, n_iter=2)), "score_samples"),
    ],
    ids=["features", "gaussian", "classifier", "detector"],
)
def test_a_column_that_is_constant_but_for_rounding_is_constant(model, method, dtype):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)).astype(dtype)
    totals = rng.dirichlet(np.ones(5), 300).astype(dtype).sum(axis=1)
    assert np.ptp(totals) > 0
    noisy, exact = (
        getattr(model.set_params(random_state=0).fit(rows, X[:, 0] > 0), method)(rows)
        for rows in (np.c_[X, totals], np.c_[X, np.ones_like(totals)])
    )
    assert_allclose(noisy, exact, atol=1e-3)


def test_levels_that_differ_by_rounding_are_one():
    rng = np.random.default_rng(0)
    X = (0.1 * rng.integers(3, size=(400, 6))).sum(axis=1, keepdims=True)
    assert len(np.unique(X)) > len(np.unique(X.round(9)))
    noisy, exact = (features_of(rows) for rows in (X, X.round(9)))
    assert_allclose(noisy, exact, atol=1e-6)


@pytest.mark.parametrize(("n_each", "hashed"), [(5, False), (20, True)])
def test_text_is_hashed_only_if_many_cells_have_its_rarer_labels(n_each, hashed):
    places = [f"{first}{second} town" for first in "abcde" for second in "abcdefghij"]
    X = pd.DataFrame({"place": ["home"] * 1500 + places * n_each})
    names = RBM(2, n_iter=1).fit(X, np.zeros(len(X))).get_feature_names_out()
    assert ("rbm_ngram0" in names) == hashed
