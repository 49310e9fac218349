"""Scores and completions of rows with missing values."""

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
def test_missing_values_are_summed_over_exactly(small, bits, share):
    rows, net = hide(bits[:6, COLUMNS], share), small.network_
    means = oracle.posterior_means(net.weights, net.biases, rows)
    assert_allclose(small.complete_proba(rows), means[:, :11])
    assert_allclose(small.transform(rows), means[:, 11:])
    assert_allclose(
        small.score_samples(rows), oracle.log_likelihoods(net.weights, net.biases, rows), atol=1e-9
    )
    assert_array_equal(small.complete(rows), means[:, :11] > 0.5)


@pytest.mark.parametrize("model", [RBM(30), BoltzmannMachine(3)], ids=repr)
def test_many_missing_values_are_summed_over_closely(instruction_set, model, bits, monkeypatch):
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


@pytest.mark.parametrize("n_missing", [4, 9])
def test_joint_completions_and_draws_match_enumeration(small, bits, n_missing):
    row = np.r_[bits[0, COLUMNS][n_missing:], np.full(n_missing, np.nan)]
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
    filled, missing = grey.complete(X, method=method, random_state=seed), np.isnan(X)
    assert_array_equal(filled[~missing], X[~missing])
    assert np.isin(filled[missing], [0, 16]).all()


def test_completion_beats_the_column_mode(bits):
    holed = hide(bits, 0.3)
    missing = np.isnan(holed[1400:])
    filled = RBM(64, random_state=0).fit(holed[:1400]).complete(holed[1400:])
    mode_errors = ((bits.mean(axis=0) > 0.5) != bits[1400:])[missing].mean()
    assert (filled != bits[1400:])[missing].mean() < 0.6 * mode_errors


MARKERS = {
    "masked": lambda X: np.ma.array(np.nan_to_num(X, nan=7).astype(int), mask=np.isnan(X)),
    "nullable integers": lambda X: pd.DataFrame(X).astype("Int64"),
    "nullable booleans": lambda X: pd.DataFrame(X).astype("boolean"),
    "objects with pd.NA": lambda X: pd.DataFrame(X).astype("Int64").astype(object),
    "array with pd.NA": lambda X: pd.DataFrame(X).astype("Int64").to_numpy(object),
    "lists with None": lambda X: np.where(np.isnan(X), None, X).tolist(),
    "polars nulls": lambda X: pl.DataFrame(X).fill_nan(None).cast(pl.Boolean),
    "sparse": sparse.csr_array,
}


@pytest.mark.parametrize("kind", MARKERS)
def test_every_way_to_mark_a_missing_value(bits, kind):
    X = hide(bits[:100, COLUMNS], 0.2)
    clean, marked = (RBM(4, n_iter=3, random_state=0).fit(rows) for rows in (X, MARKERS[kind](X)))
    assert_array_equal(marked.components_, clean.components_)
    filled = marked.complete(MARKERS[kind](X))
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
