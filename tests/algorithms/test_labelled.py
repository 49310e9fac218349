"""The classifier's direct edges against enumeration: in chains, in AIS and in the gradient."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from skbm import RBMClassifier
from skbm._algorithms.ais import run_ais
from skbm._utils.threads import SERIAL

WEIGHTS = "components_", "label_components_", "intercept_hidden_", "intercept_label_", "coef_"


def scrambled(X, n_hidden=3, **params):
    rng = np.random.default_rng(0)
    model = RBMClassifier(n_hidden, random_state=0, **params).partial_fit(
        X, np.arange(len(X)) % 3, [0, 1, 2]
    )
    for name in WEIGHTS:
        setattr(model, name, rng.normal(size=getattr(model, name).shape))
    model.intercept_visible_ = rng.normal(size=X.shape[1])
    return model


def log_joint(model, X):
    """By row and class, up to log Z, for binary rows."""
    fields = (X @ model.components_.T + model.intercept_hidden_)[
        :, None
    ] + model.label_components_.T
    linear = (X @ model.intercept_visible_)[:, None] + X @ model.coef_.T + model.intercept_label_
    return linear + np.logaddexp(0, fields).sum(axis=2)


@pytest.mark.parametrize("known", [{}, {0: 1}, {5: 0, 6: 1, 7: 0}], ids=["free", "input", "label"])
def test_annealed_chains_and_their_weights_match_enumeration(instruction_set, known):
    rows = oracle.every_state(5)
    model = scrambled(rows)
    states = np.c_[rows.repeat(3, axis=0), np.tile(np.eye(3), (32, 1))]
    allowed = (states[:, list(known)] == list(known.values())).all(axis=1)
    log_weights = log_joint(model, rows).ravel()[allowed]
    clamp = np.array([[known.get(unit, np.nan) for unit in range(8)]])
    annealed = run_ais(model._fitted().model, clamp, 6000, 60, np.random.default_rng(0), SERIAL)
    assert_allclose(annealed.log_totals()[0], logsumexp(log_weights), atol=0.03)
    annealed.chains.sweep(np.ones((200, 1)), SERIAL)
    drawn = annealed.chains.states()[:, :8]
    assert oracle.fit_p_value(drawn, states[allowed], softmax(log_weights)) > oracle.SIGNIFICANCE


def test_many_missing_cells_are_summed_over_exactly():
    rows = oracle.every_state(11)
    model = scrambled(rows[::7])
    joint = softmax(log_joint(model, rows))[rows[:, 0] == 1].sum(axis=0)
    holed = np.r_[1, np.full(10, np.nan)][None]
    assert_allclose(model.predict_proba(holed)[0], joint / joint.sum())
    assert_allclose(model.score_samples(holed), np.log(joint.sum()))


def test_a_gaussian_column_has_its_edges_in_its_own_units():
    model = scrambled(np.random.default_rng(0).normal(5, 3, (60, 1)), visible="gaussian")
    model.coef_ /= 5
    grid, hidden = np.linspace(-60, 70, 4001)[:, None], oracle.every_state(3)
    of_hidden = (grid / model.variances_ @ model.components_.T + model.intercept_hidden_) @ hidden.T
    of_labels = grid @ model.coef_.T + model.intercept_label_
    own = norm.logpdf(grid, model.intercept_visible_, model.variances_**0.5)
    terms = of_hidden[:, None] + of_labels[:, :, None] + (hidden @ model.label_components_).T
    joint = softmax(own[:, :, None] + terms).sum(axis=2)
    assert_allclose(model.predict_proba(grid), joint / joint.sum(axis=1, keepdims=True), atol=1e-9)
    densities = joint.sum(axis=1) / (grid[1] - grid[0])
    assert_allclose(np.exp(model.score_samples(grid)), densities, atol=1e-9)
    assert_allclose(model.sample(8000)[0].mean(), joint.sum(axis=1) @ grid, atol=0.15)


@pytest.mark.parametrize("objective", ["generative", "discriminative"])
def test_a_step_of_the_edges_follows_the_centred_gradient(instruction_set, objective):
    rng, rate = np.random.default_rng(0), 1e-3
    X, y = 1.0 * (rng.random((60, 4)) < 0.4), np.arange(60) % 3
    model = scrambled(X, objective=objective, optimizer="sgd", alpha=0, batch_size=60)
    model.set_params(learning_rate=rate, learning_rate_schedule="constant")
    if objective == "generative":
        model.set_params(n_chains=20_000, n_sweeps=40)
    before, rows = model.coef_, oracle.every_state(4) if objective == "generative" else X
    if objective == "generative":
        chances = softmax(log_joint(model, rows))
    else:
        chances = softmax(log_joint(model, rows), axis=1) / 60
    model.partial_fit(X, y)
    input_means, label_means = oracle.expit(model._base[:4]), softmax(model._base[4:7])
    seen = (np.eye(3)[y] - label_means).T @ (X - input_means) / 60
    expected = (chances - chances.sum(axis=1, keepdims=True) * label_means).T @ (rows - input_means)
    assert abs(seen - expected).max() > 0.04
    assert_allclose((model.coef_ - before) / rate, seen - expected, atol=0.006)
