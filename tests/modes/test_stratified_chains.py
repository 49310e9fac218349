"""Rows that fall into separate clusters, which no chain crosses between."""

import pickle
import re

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from prototypes import NOISE, PROTOTYPES, SHARES, WIDTH, X, distances, draw, shares_of
from scipy.special import expit, logsumexp, softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from stored import FOLDER

from skbm import RBM, BoltzmannClassifier, BoltzmannImputer, BoltzmannMachine, RBMClassifier
from skbm._algorithms import missing_values, partition, pool
from skbm._models.layered import exact
from skbm._utils.threads import SERIAL


def true_score(rows):
    fits = distances(rows) * np.log(NOISE / (1 - NOISE)) + WIDTH * np.log(1 - NOISE)
    return logsumexp(fits + np.log(SHARES), axis=1).mean()


def test_a_short_fit_keeps_the_shares_of_separate_clusters():
    model = RBM(24, n_iter=100, random_state=0).fit(X)
    assert model._fitted().model.modes.n_strata >= len(SHARES)
    assert_allclose(shares_of(model.sample(2000)), shares_of(X), atol=0.05)
    held_out = draw(500, seed=1)
    assert_allclose(model.score(held_out), true_score(held_out), atol=1)


@pytest.mark.slow
@pytest.mark.parametrize("model", [RBM(), BoltzmannMachine()], ids=repr)
def test_defaults_learn_every_cluster_and_its_share(model):
    model, held_out = clone(model).set_params(random_state=0).fit(X), draw(2000, seed=1)
    assert_allclose(model.score(held_out), true_score(held_out), atol=0.7)
    assert_allclose(shares_of(model.sample(3000)), shares_of(X), atol=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [RBMClassifier(32, objective="generative"), BoltzmannClassifier(RBM(12, n_iter=150))],
    ids=repr,
)
def test_a_class_of_several_clusters_is_sampled_in_proportion(model):
    y = distances(X).argmin(axis=1) % 2
    model = clone(model).set_params(random_state=0).fit(X, y)
    assert_allclose(shares_of(model.sample(2000)[0]), shares_of(X), atol=0.05)
    assert_allclose(shares_of(model.sample(2000, 0)[0]), shares_of(X[y == 0]), atol=0.05)


@pytest.fixture(scope="module")
def listed():
    """An RBM, and the visible fields and the bias term of each of its hidden states."""
    rbm, hidden = RBM(13, random_state=0).fit(X), oracle.every_state(13)
    return rbm, hidden @ rbm.components_ + rbm.intercept_visible_, hidden @ rbm.intercept_hidden_


@pytest.mark.slow
def test_log_z_and_samples_match_enumeration(listed):
    rbm, fields, bias = listed
    terms = bias + np.logaddexp(0, fields).sum(axis=1)
    found = partition.log_partition(rbm._fitted().model, "ais", np.random.default_rng(0), SERIAL)
    assert_allclose([found.value, found.reverse], logsumexp(terms), atol=0.1)
    nearest = distances(expit(fields)).argmin(axis=1)
    assert_allclose(shares_of(rbm.sample(4000)), np.bincount(nearest, softmax(terms)), atol=0.025)


@pytest.mark.slow
def test_rows_that_leave_the_cluster_open_match_enumeration(listed, monkeypatch):
    rbm, fields, bias = listed
    monkeypatch.setattr(exact, "MAX_TABLE", 0)
    rows = np.where(np.random.default_rng(0).random((30, WIDTH)) < 0.93, np.nan, X[:30])
    terms = np.nan_to_num(rows) @ fields.T + np.isnan(rows) @ np.logaddexp(0, fields).T + bias
    assert_allclose(-rbm.free_energy(rows), logsumexp(terms, axis=1), atol=0.3)
    means = np.where(np.isnan(rows), softmax(terms, axis=1) @ expit(fields), rows)
    assert_allclose(rbm.complete_proba(rows), means, atol=0.05)
    assert_array_equal(rbm.complete_proba(rows[7:8])[0], rbm.complete_proba(rows)[7])
    drawn = rbm.complete(np.tile(rows[0], (600, 1)), method="sample")
    assert_allclose(drawn.mean(axis=0), means[0], atol=0.08)


@pytest.mark.slow
@pytest.mark.parametrize("sample_posterior", [False, True])
def test_imputations_keep_the_shares_of_two_far_groups(sample_posterior):
    rng = np.random.default_rng(1)
    table = rng.normal(size=(600, 6)) + np.outer(rng.random(600) < 0.25, [7, 7, 7, 7, 7, 0])
    rows = np.c_[np.full((400, 5), np.nan), table[:400, 5]]
    imputer = BoltzmannImputer(sample_posterior=sample_posterior, random_state=0).fit(table)
    assert_allclose(imputer.transform(rows).mean(axis=0), table.mean(axis=0), atol=0.5)


@pytest.mark.slow
def test_warm_start_with_strata_equals_one_long_fit():
    rbm = RBM(16, learning_rate_schedule="constant", random_state=0)
    with pytest.warns(ConvergenceWarning):  # a constant rate leaves the shares noisy
        long = clone(rbm).set_params(n_iter=24).fit(X)
        rbm.set_params(n_iter=12, warm_start=True).fit(X).fit(X)
    assert_array_equal(rbm.components_, long.components_)


@pytest.mark.slow
def test_a_stream_learns_of_a_cluster_that_comes_late():
    rbm, which = RBM(16, random_state=0), distances(X).argmin(axis=1)
    for rows in X[which == 0], X[which > 0]:
        rbm.partial_fit(rows)
    modes = rbm._fitted().model.modes
    assert_allclose(
        np.sort(np.bincount(modes.strata, modes.shares)), np.sort(shares_of(X)), atol=0.01
    )


@pytest.mark.slow
def test_wrong_shares_are_reported_with_a_remedy():
    rbm = RBM(13, random_state=0).fit(X)
    rbm.intercept_visible_ += 0.15 * (PROTOTYPES[1] * 1.0 - PROTOTYPES[0])
    with pytest.warns(
        ConvergenceWarning, match=r"off by \d+% of the training rows.*optimizer='adam'"
    ):
        rbm.set_params(warm_start=True, optimizer="sgd", learning_rate=1e-9, n_iter=200).fit(X)


@pytest.mark.slow
@pytest.mark.parametrize("model", [RBM(30), BoltzmannClassifier(RBM(30))], ids=repr)
def test_a_warning_names_only_what_the_model_has(model, monkeypatch):
    for module in partition, pool:
        monkeypatch.setattr(module, "TRUSTED_STDERR", 1e-9)
    monkeypatch.setattr(missing_values, "_TOLERATED", 1e-9)
    monkeypatch.setattr(partition, "MAX_COST", 0)
    monkeypatch.setattr(missing_values, "MAX_ROW_COST", 0)
    monkeypatch.setattr(missing_values, "_SCORE_STDERR", 1e-9)
    with pytest.warns(ConvergenceWarning) as caught:
        model = clone(model).set_params(random_state=0).fit(X, X[:, 0])
        model.score_samples(np.where(np.arange(WIDTH) < 40, np.nan, X[:1]))
        model.sample(50)
    assert len(caught) >= 3
    for message in (str(each.message) for each in caught):
        assert not re.search("temperature|base_rates|Network", message)
        assert "alpha" in message
        assert ("estimator=" in message) == hasattr(model, "estimator")


@pytest.mark.slow
def test_a_model_of_format_1_takes_its_modes_from_its_chains():
    cases = pickle.loads((FOLDER / "1.pickle").read_bytes())
    for name in "rbm", "mixed", "machine":
        model = cases[name][0]._fitted().model
        found = partition.log_partition(model, "ais", np.random.default_rng(0), SERIAL)
        assert_allclose(found.value, model.exact_log_partition(SERIAL), atol=0.1)
