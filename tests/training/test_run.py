"""Optimisers, penalties, stopping, and the solvers for special cases."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine, Network, RBMClassifier

MODELS = [
    RBM(10),
    RBM(10, optimizer="sgd"),
    RBM(10, solver="cd"),
    RBM(10, solver="tempering"),
    BoltzmannMachine(4),
    BoltzmannMachine(4, solver="anneal"),
    BoltzmannMachine(4, connectivity="full"),
    BoltzmannMachine(4, solver="tempering"),
    BoltzmannMachine(4, connectivity="full", solver="tempering"),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_warm_start_equals_one_long_fit(model, bits):
    model = clone(model).set_params(learning_rate_schedule="constant", random_state=0)
    long = clone(model).set_params(n_iter=6).fit(bits)
    model.set_params(n_iter=3, warm_start=True).fit(bits).fit(bits)
    assert_array_equal(model.network_.weights, long.network_.weights)
    assert model.history_["epoch"] == [1, 2, 3, 4, 5, 6]


def test_warm_start_equals_one_long_fit_for_a_classifier(digits):
    model = RBMClassifier(10, learning_rate_schedule="constant", dropout=0.2, random_state=0)
    long = clone(model).set_params(n_iter=4).fit(*digits)
    model.set_params(n_iter=2, warm_start=True).fit(*digits).fit(*digits)
    assert_array_equal(model.components_, long.components_)


@pytest.mark.parametrize("model", [RBM(10), BoltzmannMachine(4)], ids=repr)
def test_settings_may_change_between_warm_starts(model, bits):
    model = clone(model).set_params(n_iter=2, warm_start=True, random_state=0)
    first = model.fit(bits).score(bits)
    for change in (
        {"optimizer": "sgd"},
        {"optimizer": "adam", "solver": "tempering"},
        {"n_chains": 7},
        {"solver": "pcd", "n_chains": 70, "batch_size": 33},
    ):
        model.set_params(**change).fit(bits)
    assert model.score(bits) > first


def test_the_small_encoder_finds_a_binary_code():
    groups = np.repeat([0, 1, 2], [4, 4, 2])
    mask = (groups[:, None] == groups) ^ ((groups[:, None] == 2) | (groups == 2))
    patterns = np.tile(np.eye(4), 2)
    machine = BoltzmannMachine(2, connectivity=mask, random_state=1).fit(patterns)
    assert len(np.unique(machine.transform(patterns) > 0.5, axis=0)) == 4
    assert_array_equal(machine.complete(np.where(groups[:8] == 0, patterns, np.nan)), patterns)


def test_history_shows_the_rate_and_the_loss_falling(bits):
    history = RBM(10, n_iter=10, learning_rate=0.05, random_state=0).fit(bits).history_
    assert_allclose(history["learning_rate"], np.linspace(0.05, 0.005, 10))
    assert history["train_loss"][-1] < history["train_loss"][0] - 1


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_the_penalty_has_the_stated_strength(bits, optimizer):
    """At the optimum each weight's gradient is alpha times the weight."""
    X = bits[:200, 26:31]
    rate = 1.0 if optimizer == "sgd" else "auto"
    model = BoltzmannMachine(0, alpha=0.05, optimizer=optimizer, learning_rate=rate).fit(X)
    net = model.network_
    assert_allclose(
        oracle.likelihood_gradient(net.weights, net.biases, X), 0.05 * net.weights, atol=1e-4
    )


def test_sparsity_pulls_units_towards_its_target(bits):
    for target in 0.1, 0.6:
        rbm = RBM(40, sparsity=target, n_iter=30, random_state=0)
        assert_allclose(rbm.fit_transform(bits).mean(), target, atol=0.04)


def two_far_modes():
    rng = np.random.default_rng(0)
    return (rng.random((1000, 1)) < 0.3) ^ (rng.random((1000, 20)) < 0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", [RBM(4), BoltzmannMachine(0)], ids=repr)
@pytest.mark.slow
def test_weights_and_tempering_learn_isolated_modes_that_defeat_plain_chains(model):
    X = two_far_modes()  # the truth scores -1.72
    plain, auto, tempered = (
        clone(model).set_params(random_state=0, **params).fit(X)
        for params in ({"optimizer": "sgd"}, {}, {"solver": "tempering"})
    )
    assert min(auto.score(X), tempered.score(X)) > -2.3 > plain.score(X)


@pytest.mark.slow
def test_pseudolikelihood_recovers_a_sparse_ising_model():
    rng = np.random.default_rng(0)
    edges = np.triu(rng.random((50, 50)) < 0.06, 1)
    couplings = edges * rng.uniform(0.2, 0.5, (50, 50)) * rng.choice([-1, 1], (50, 50))
    couplings += couplings.T
    X = Network(couplings, spin=True).sample(10_000, random_state=0)
    model = BoltzmannMachine(0, solver="pseudolikelihood", l1_ratio=1.0)
    found = model.fit(X).network_.weights != 0
    assert found[couplings != 0].all()
    assert found[couplings == 0].mean() < 0.03
    refit = model.set_params(connectivity=found, l1_ratio=0.0, alpha=0).fit(X).network_.weights / 4
    assert_array_equal(abs(refit) > 0.1, couplings != 0)
    assert_allclose(refit, couplings, atol=0.06)


@pytest.mark.parametrize("solver", ["exact", "pcd", "pseudolikelihood"])
@pytest.mark.parametrize("alpha", ["auto", 0])
def test_constant_and_duplicated_columns_leave_the_weights_finite(bits, solver, alpha):
    X = np.c_[bits[:300, [26, 26, 27]], np.zeros(300), np.ones(300)]
    model = BoltzmannMachine(0, solver=solver, alpha=alpha, random_state=0).fit(X)
    assert abs(model.network_.weights).max() < 50
    assert model.score(X) > -1.5


@pytest.mark.parametrize("model", [RBM(10), BoltzmannMachine(4), RBMClassifier(10)], ids=repr)
def test_warm_start_keeps_the_chains_of_the_missing_values(model, bits, digits):
    X = np.where(np.random.default_rng(0).random((300, 64)) < 0.3, np.nan, bits[:300])
    model = clone(model).set_params(learning_rate_schedule="constant", random_state=0)
    long = clone(model).set_params(n_iter=4).fit(X, digits[1][:300])
    model.set_params(n_iter=2, warm_start=True).fit(X, digits[1][:300])
    assert_array_equal(model.fit(X, digits[1][:300]).components_, long.components_)


@pytest.mark.parametrize("scale", [1e-200, 1e40, 1e200])
@pytest.mark.parametrize("visible", ["binary", "gaussian"])
def test_the_scale_of_sample_weights_only_sets_the_penalty(bits, scale, visible):
    X, weights = bits[:200, 26:31], np.random.default_rng(0).random(200)
    if visible == "gaussian":
        X = np.random.default_rng(1).normal(X, 0.5)
    rbm = RBM(4, visible=visible, alpha=0.01, n_iter=50, random_state=0)
    usual = rbm.fit(X, sample_weight=weights).score(X, sample_weight=weights)
    scaled = rbm.fit(X, sample_weight=scale * weights).score(X, sample_weight=scale * weights)
    assert_allclose(scaled, usual, atol=0.2)


def test_warm_start_follows_a_changed_binarize(digits):
    X = digits[0][:300]
    rbm = RBM(8, binarize=12.0, n_iter=20, warm_start=True, random_state=0).fit(X)
    rbm.set_params(binarize=2.0, n_iter=100).fit(X)
    assert_allclose((rbm.sample(500) > 2).mean(), (X > 2).mean(), atol=0.03)


def test_the_reported_rate_is_the_one_in_use_after_a_fit_on_isolated_modes():
    X = two_far_modes()
    rbm = RBM(4, n_iter=60, warm_start=True, random_state=0).fit(X)
    before = rbm.components_
    rbm.set_params(optimizer="sgd", learning_rate=1e-3, n_iter=1, batch_size=1000, alpha=100)
    with pytest.warns(ConvergenceWarning, match="A cluster's share"):
        rbm.fit(X)
    shrinkage = 1 - np.median(rbm.components_ / before)  # the penalty dwarfs the gradient
    assert_allclose(shrinkage, rbm.learning_rate_ * rbm.alpha_, rtol=0.02)
