"""Gaussian and categorical columns, against closed forms in the public attributes."""

import itertools

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.mixture import GaussianMixture

from skbm import RBM, RBMClassifier
from skbm._algorithms.partition import log_partition
from skbm._models.layered import exact as layered_sums
from skbm._utils.threads import SERIAL

KINDS = ["categorical", "gaussian", "binary", "gaussian"]
CODES = np.array([2, 5, 9])


def table(n=600):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=n)
    codes = CODES[np.where(rng.random(n) < 0.8, group, rng.integers(3, size=n))]
    bit = (group == 1) ^ (rng.random(n) < 0.2)
    return np.c_[codes, rng.normal(1000 + 40 * group, 20), bit, rng.normal(-0.01 * group, 0.01)]


@pytest.fixture(scope="module", params=[3, 12])
def mixed(request):
    return RBM(request.param, visible=KINDS, n_iter=60, random_state=0).fit(table())


class Mixture:
    """Given its hidden units, a mixed RBM has independent columns."""

    def __init__(self, rbm):
        hidden = oracle.every_state(rbm.n_components)
        fields = rbm.intercept_visible_ + hidden @ rbm.components_
        self.codes, self.bit = softmax(fields[:, :3], axis=1), expit(fields[:, 4])
        self.means, self.deviations = fields[:, [3, 5]], np.sqrt(rbm.variances_)
        squares = (self.means**2 - rbm.intercept_visible_[[3, 5]] ** 2) / rbm.variances_
        log_weights = (
            hidden @ rbm.intercept_hidden_
            + logsumexp(fields[:, :3], axis=1)
            + np.logaddexp(0, fields[:, 4])
            + (squares + np.log(2 * np.pi * rbm.variances_)).sum(axis=1) / 2
        )
        self.log_z, self.weights = logsumexp(log_weights), softmax(log_weights)

    def joint(self, row):
        """p(known cells, h) for each h."""
        code = self.codes @ (row[0] == CODES) if row[0] == row[0] else 1
        bit = abs(self.bit + row[2] - 1) if row[2] == row[2] else 1
        reals = np.nanprod(stats.norm.pdf(row[[1, 3]], self.means, self.deviations), axis=1)
        return self.weights * code * bit * reals


def test_log_z_and_densities_match_the_closed_form(mixed):
    exact, rows = Mixture(mixed), table()[:20]
    assert mixed.feature_slices_ == [slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 6)]
    assert_allclose(mixed.log_partition().value, exact.log_z)
    assert_allclose(mixed.score_samples(rows), [np.log(exact.joint(row).sum()) for row in rows])
    assert_allclose(mixed.score_samples(rows), -mixed.free_energy(rows) - exact.log_z)


def test_ais_matches_the_closed_form(instruction_set, mixed):
    estimate = log_partition(mixed._fitted().model, "ais", np.random.default_rng(0), SERIAL)
    assert_allclose(
        [estimate.value, estimate.reverse], mixed._fitted().log_partition(1, 0).value, atol=0.1
    )


def test_samples_match_the_closed_form(instruction_set, mixed):
    exact, samples = Mixture(mixed), mixed.sample(6000, random_state=0)
    pairs = np.array(list(itertools.product(CODES, [0, 1])))
    chances = np.array([exact.joint(np.array([c, np.nan, b, np.nan])).sum() for c, b in pairs])
    assert oracle.fit_p_value(samples[:, [0, 2]], pairs, chances) > oracle.SIGNIFICANCE
    for cells, means, deviation in zip(
        samples.T[[1, 3]], exact.means.T, exact.deviations, strict=True
    ):
        grid = np.linspace(cells.min(), cells.max(), 300)
        below = stats.norm.cdf(grid[:, None], means, deviation) @ exact.weights
        assert stats.kstest(np.interp(cells, grid, below), "uniform").pvalue > oracle.SIGNIFICANCE


@pytest.mark.parametrize(("table_size", "tolerance"), [(2**22, 1e-6), (0, 0.05)])
def test_every_pattern_of_missing_values_matches_the_closed_form(
    mixed, table_size, tolerance, monkeypatch
):
    """By listing the hidden states, and by chains."""
    monkeypatch.setattr(layered_sums, "MAX_TABLE", table_size)
    exact = Mixture(mixed)
    rows = np.where(oracle.every_state(4), np.nan, table()[0])
    units = np.c_[exact.codes, exact.means[:, 0], exact.bit, exact.means[:, 1]]
    scales = np.array([1, 1, 1, 80, 1, 0.02])  # two standard deviations
    for row, found, score in zip(
        rows, mixed.complete_proba(rows), mixed.score_samples(rows), strict=True
    ):
        joint, missing = exact.joint(row), np.isnan(row)[[0, 0, 0, 1, 2, 3]]
        assert_allclose(score, np.log(joint.sum()), atol=5 * tolerance)  # 3 standard errors
        assert_allclose(
            (found / scales)[missing],
            (joint @ units / joint.sum() / scales)[missing],
            atol=tolerance,
        )
    for method in "marginal", "map", "sample":
        filled = mixed.complete(rows, method=method)
        assert np.isin(filled[:, 0], CODES).all()
        assert_array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])


def test_training_finds_the_columns_noise(mixed):
    assert_allclose(np.sqrt(mixed.variances_), [20, 0.01], rtol=0.2)


def test_categorical_scores_add_up_and_give_the_pseudo_likelihood():
    X = table()[:, [0, 2, 0]]
    rbm = RBM(40, visible=["categorical", "binary", "categorical"], n_iter=10, random_state=0).fit(
        X
    )
    assert rbm.log_partition().method == "exact"
    assert_allclose(
        np.exp(rbm.score_samples(list(itertools.product(CODES, [0, 1], CODES)))).sum(), 1
    )
    without = [rbm.score_samples(np.where(np.arange(3) == c, np.nan, X)) for c in range(3)]
    assert_allclose(rbm.pseudo_log_likelihood(X), (rbm.score_samples(X) - without).sum(0).mean())


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
@pytest.mark.slow
def test_a_gaussian_rbm_beats_a_diagonal_gaussian_on_unscaled_data(load):
    X = load().data
    rbm = RBM(64, visible="gaussian", random_state=0).fit(X[::2])
    diagonal = GaussianMixture(covariance_type="diag", reg_covar=1e-12).fit(X[::2])
    assert rbm.score(X[1::2]) > diagonal.score(X[1::2]) + 2
    assert abs((rbm.sample(300) - X.mean(axis=0)) / X.std(axis=0)).max() < 10


def test_rescaling_a_column_shifts_its_density_by_the_jacobian():
    X, rbm = table()[:, [1, 3]], RBM(3, visible="gaussian", n_iter=5, random_state=0)
    assert_allclose(
        clone(rbm).fit(X * 1024).score(X * 1024), rbm.fit(X).score(X) - 2 * np.log(1024)
    )


def test_a_classifier_reads_gaussian_columns():
    X, y = load_wine(return_X_y=True)
    model = RBMClassifier(32, visible="gaussian", random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.93


def test_an_unseen_code_is_named_and_treated_as_a_missing_value(mixed):
    with pytest.warns(UserWarning, match="Column 0 holds a category"):
        unseen = mixed.transform([[3, 1000, 1, 0]])
    assert_array_equal(unseen, mixed.transform([[np.nan, 1000, 1, 0]]))


@pytest.mark.parametrize(
    ("visible", "X", "message"),
    [
        ("poisson", table(), "visible must be one of"),
        (["binary"], table(), "visible lists 1 kinds, but X has 4"),
        ("categorical", table(), "Column 1 is categorical, so it must hold integer codes"),
        ("categorical", np.arange(100)[:, None], "Column 0 has 100 categories"),
    ],
)
def test_columns_that_do_not_suit_their_kind_are_named(visible, X, message):
    with pytest.raises(ValueError, match=message):
        RBM(visible=visible).fit(X)
