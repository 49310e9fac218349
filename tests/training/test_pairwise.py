"""The distribution behind a table's samples and imputations."""

import numpy as np
import pytest
from linear_table import regression
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import zscore

from skbm import RBM, BoltzmannImputer


def slopes(rows):
    inputs = np.c_[rows.x1, rows.x2, rows.g == "a", np.ones(len(rows))].astype(float)
    return np.linalg.lstsq(inputs, rows.y.to_numpy(float))[0][:3]


@pytest.fixture(scope="module")
def rbm():
    return RBM(32, random_state=0).fit(regression(500))


@pytest.mark.parametrize("bend", [lambda x: x, lambda x: np.exp(0.7 * x)], ids=["even", "skewed"])
@pytest.mark.slow
def test_imputations_keep_the_slopes(bend):
    errors = []
    for seed in range(8):
        rows = regression(300, seed, bend)
        hidden = np.random.default_rng(99).random(300) < expit(zscore(rows.y) - 0.5)
        imputer = BoltzmannImputer(sample_posterior=True, n_models=1, random_state=0)
        errors.append(
            slopes(imputer.fit_transform(rows.assign(x1=rows.x1.mask(hidden)))) - slopes(rows)
        )
    assert_allclose(np.mean(errors, axis=0), 0, atol=0.1)


def test_imputations_reach_beyond_the_observed_values():
    rng = np.random.default_rng(0)
    x = rng.normal(size=800)
    y = np.exp(x + 0.4 * rng.normal(size=800))
    hidden = rng.random(800) < expit(2 * x - 1.5)
    holed = np.c_[x, np.where(hidden, np.nan, y)]
    filled = BoltzmannImputer(random_state=0).fit_transform(holed)[hidden, 1]
    assert_allclose(filled.mean(), np.exp(x[hidden] + 0.08).mean(), rtol=0.15)


@pytest.mark.parametrize("objective", ["likelihood", "features"])
def test_samples_keep_the_rank_correlations(objective):
    rows = regression(300).assign(g=lambda rows: rows.g == "a")
    drawn = RBM(32, objective=objective, random_state=0).fit(rows).sample(20_000)
    assert_allclose(drawn.corr("spearman"), rows.corr("spearman"), atol=0.07)


def test_a_curve_is_learnt():
    x = np.random.default_rng(0).normal(size=(600, 2))
    rows = np.c_[x[:, 0], x[:, 0] ** 2 + 0.5 * x[:, 1]]
    filled = (
        BoltzmannImputer(random_state=0).fit(rows).transform([[k, np.nan] for k in (-1.5, 0, 1.5)])
    )
    assert_allclose(filled[:, 1], [2.25, 0, 2.25], atol=0.4)


def test_a_total_holds_in_samples():
    parts = np.random.default_rng(0).gamma(4, 100, (500, 2)).round()
    rows = np.c_[parts, parts.sum(axis=1)]
    drawn = RBM(16, objective="likelihood", random_state=0).fit(rows).sample(300)
    assert np.median(abs(drawn @ [1, 1, -1])) <= 1
    assert_allclose(drawn.std(axis=0), rows.std(axis=0), rtol=0.2)


def test_edited_couplings_are_the_model():
    rows = regression(300)
    rbm = RBM(2, n_iter=1, random_state=0).fit(rows)
    before = rbm.free_energy(rows)
    scores = rbm.complete_proba(rows) @ rbm.coupled_scores_
    gains = np.einsum("ri,ij,rj->r", scores, rbm.couplings_, scores) / 2
    rbm.couplings_ = 0 * rbm.couplings_
    assert_allclose(rbm.free_energy(rows), before + gains, atol=1e-6)
    rbm.couplings_[0, 1] = 1
    with pytest.raises(ValueError, match="couplings_ must be finite and symmetric"):
        rbm.free_energy(rows)


def test_the_likeliest_completion_beats_the_others(rbm):
    rows = regression(30, 1)
    holed = rows.mask(np.arange(120).reshape(30, 4) % 3 > 0)
    best = rbm.free_energy(rbm.complete(holed, method="map"))
    for other in rows, rbm.complete(holed), rbm.complete(holed, method="sample"):
        assert (best <= rbm.free_energy(other) + 1e-6).mean() > 0.95
