"""Rows with gaps: training on them, scoring them and completing them."""

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine
from skbm._models.graph import exact as graph_sums

EXACT = [
    RBM(3),
    BoltzmannMachine(0),
    BoltzmannMachine(3),
    BoltzmannMachine(3, connectivity="lateral"),
]
COLUMNS = [10, 18, 19, 20, 21, 26, 27, 28, 34, 35, 36]


def hide(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


@pytest.fixture(params=EXACT, ids=repr, scope="module")
def small(request, bits):
    return clone(request.param).set_params(n_iter=60, random_state=0).fit(bits[:400, COLUMNS])


def posterior(model, row):
    """The fillings of a row, and their probabilities, from the scores of whole rows."""
    rows = oracle.every_state(len(row))
    rows = rows[((rows == row) | np.isnan(row)).all(axis=1)]
    return rows, np.exp(model.score_samples(rows))


@pytest.mark.parametrize("share", [0.3, 0.85, 1.0])
def test_gaps_are_summed_over_exactly(small, bits, share):
    rows, net = hide(bits[:6, COLUMNS], share), small.network_
    means = oracle.posterior_means(net.weights, net.biases, rows)
    assert_allclose(small.complete_proba(rows), means[:, :11])
    assert_allclose(small.transform(rows), means[:, 11:])
    assert_allclose(
        small.score_samples(rows), oracle.log_likelihoods(net.weights, net.biases, rows), atol=1e-9
    )
    assert_array_equal(small.complete(rows), means[:, :11] > 0.5)


@pytest.mark.parametrize("model", [RBM(30), BoltzmannMachine(3)], ids=repr)
def test_many_gaps_are_summed_over_closely(instruction_set, model, bits, monkeypatch):
    model = clone(model).set_params(n_iter=30, random_state=0).fit(bits[:400, COLUMNS])
    rows = bits[:4, COLUMNS].copy()
    rows[:, 2:] = np.nan
    exact = [posterior(model, row) for row in rows]
    monkeypatch.setattr(graph_sums, "MAX_LISTED_IF_INCOMPLETE", 3)
    assert_allclose(
        model.complete_proba(rows), [p @ fills / p.sum() for fills, p in exact], atol=0.08
    )
    assert_allclose(model.score_samples(rows), [np.log(p.sum()) for _, p in exact], atol=0.3)
    assert_array_equal(model.complete_proba(rows[2:3])[0], model.complete_proba(rows)[2])


@pytest.mark.parametrize("n_gaps", [4, 9])
def test_joint_fillings_and_draws_match_enumeration(small, bits, n_gaps):
    row = np.r_[bits[0, COLUMNS][n_gaps:], np.full(n_gaps, np.nan)]
    fillings, chances = posterior(small, row)
    assert_array_equal(
        small.complete([row], method="map", random_state=0)[0], fillings[chances.argmax()]
    )
    draws = small.complete(np.tile(row, (3000, 1)), method="sample", random_state=0)
    assert oracle.fit_p_value(draws, fillings, chances / chances.sum()) > oracle.SIGNIFICANCE


@pytest.fixture(scope="module")
def grey(digits):
    return RBM(16, n_iter=5, random_state=0).fit(digits[0])


@given(st.floats(0, 1), st.sampled_from(["marginal", "map", "sample"]), st.integers(0, 99))
def test_known_cells_never_change(grey, digits, share, method, seed):
    X = np.vstack([hide(digits[0][:3], share, seed), digits[0][3]])  # a whole row shows the range
    filled, gaps = grey.complete(X, method=method, random_state=seed), np.isnan(X)
    assert_array_equal(filled[~gaps], X[~gaps])
    assert np.isin(filled[gaps], [0, 16]).all()


@pytest.mark.parametrize(
    "model",
    [
        RBM(4),
        RBM(4, solver="cd"),
        BoltzmannMachine(1, solver="exact"),
        BoltzmannMachine(2, solver="pcd"),
        BoltzmannMachine(1, solver="anneal"),
        BoltzmannMachine(0, solver="pseudolikelihood"),
    ],
    ids=repr,
)
def test_training_infers_gaps_rather_than_zeroing_them(model):
    """Cell 1 goes missing mostly when cell 0 is on, so dropping or zeroing the gaps is biased."""
    rng = np.random.default_rng(0)
    X = ((rng.random((2000, 1)) < 0.6) ^ (rng.random((2000, 4)) < 0.15)).astype(float)
    holed = hide(X, 0.2)
    holed[:, 0] = X[:, 0]
    holed[(X[:, 0] == 1) & (rng.random(2000) < 0.7), 1] = np.nan
    model = clone(model).set_params(n_iter=40, batch_size=100, random_state=0).fit(holed)
    assert abs(np.nanmean(holed[:, 1]) - X[:, 1].mean()) > 0.12
    assert_allclose(model.complete_proba([[np.nan] * 4])[0], X.mean(axis=0), atol=0.04)


def test_completion_beats_the_column_mode(bits):
    holed = hide(bits, 0.3)
    gaps = np.isnan(holed[1400:])
    filled = RBM(64, random_state=0).fit(holed[:1400]).complete(holed[1400:])
    mode_errors = ((bits.mean(axis=0) > 0.5) != bits[1400:])[gaps].mean()
    assert (filled != bits[1400:])[gaps].mean() < 0.6 * mode_errors


GAPS = {
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=7).astype(int), mask=np.isnan(X)),
    "nullable integers": lambda X: pd.DataFrame(X).astype("Int64"),
    "nullable booleans": lambda X: pd.DataFrame(X).astype("boolean"),
    "objects with pd.NA": lambda X: pd.DataFrame(X).astype("Int64").astype(object),
    "array with pd.NA": lambda X: pd.DataFrame(X).astype("Int64").to_numpy(object),
    "lists with None": lambda X: np.where(np.isnan(X), None, X).tolist(),
    "polars nulls": lambda X: pl.DataFrame(X).fill_nan(None).cast(pl.Boolean),
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("kind", GAPS)
def test_every_way_to_mark_a_gap(bits, kind):
    X = hide(bits[:100, COLUMNS], 0.2)
    clean, marked = (RBM(4, n_iter=3, random_state=0).fit(rows) for rows in (X, GAPS[kind](X)))
    assert_array_equal(marked.components_, clean.components_)
    filled = marked.complete(GAPS[kind](X))
    assert_array_equal(filled.toarray() if kind == "sparse" else filled, clean.complete(X))


def test_an_empty_column_is_named(bits):
    frame = pd.DataFrame(bits[:, 26:29], columns=["a", "b", "c"]).assign(b=np.nan)
    with pytest.warns(UserWarning, match="Column 'b' .* every value in it is missing"):
        RBM(2, n_iter=1).fit(frame)
    with pytest.warns(UserWarning, match="Every value is missing in column 1"):
        RBM(2, n_iter=1).fit(frame.to_numpy())


def test_methods_that_need_whole_rows_say_so(grey):
    for method in grey.gibbs, grey.pseudo_log_likelihood:
        with pytest.raises(ValueError, match="takes no missing values"):
            method(np.full((1, 64), np.nan))


def test_training_notices_a_model_that_fills_badly(bits):
    holed = hide(bits, 0.3)
    rbm = RBM(40, n_iter=1, warm_start=True, random_state=0).fit(holed)
    rbm.components_ = np.full((40, 64), 1.5)
    rbm.intercept_hidden_ = np.full(40, -10.0)
    with pytest.warns(ConvergenceWarning, match="Training diverged.*learning_rate"):
        rbm.set_params(learning_rate=1e-6).fit(holed)
