"""The edges between columns, and whether their intervals cover the truth."""

import numpy as np
import oracle
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

from skbm import RBM, BoltzmannMachine, Network

CHAIN = np.eye(6, k=1) + np.eye(6, k=-1)
PAIRS = np.triu_indices(6, 1)
PSEUDO = {"solver": "pseudolikelihood", "random_state": 0}


def items(n_rows, rng, values=(0, 1, 2, 3)):
    """Exact draws of a chain of ordered items, and its edges between standardised values."""
    states = oracle.every_state(6, values)
    centred = states - np.mean(values)
    chances = softmax(-oracle.energy(0.4 * CHAIN - 0.9 * np.eye(6), np.zeros(6), centred))
    spreads = np.sqrt(chances @ centred**2)
    return rng.choice(states, n_rows, p=chances), 0.4 * CHAIN * np.outer(spreads, spreads)


def test_the_error_of_two_bits_is_that_of_their_odds_ratio():
    counts = np.array([400, 150, 90, 260])
    X = pd.DataFrame(oracle.every_state(2).repeat(counts, axis=0), columns=["a", "b"])
    model = BoltzmannMachine(0, alpha=0).fit(X)
    found = model.interactions(X)
    assert found.names.tolist() == ["a", "b"]
    assert_allclose(found.weights, np.log(400 * 260 / 150 / 90) * (1 - np.eye(2)), atol=1e-3)
    assert_allclose(found.stderr, np.sqrt((1 / counts).sum()) * (1 - np.eye(2)), rtol=1e-3)
    assert model.interactions().stderr is None


@pytest.mark.slow
@pytest.mark.parametrize("hidden_share", [0, 0.15])
@pytest.mark.parametrize("values", [(0, 1), (0, 1, 2, 3)], ids=["bits", "ordered"])
def test_intervals_cover_the_true_edges(values, hidden_share):
    errors = []
    for rng in map(np.random.default_rng, range(16)):
        X, truth = items(600, rng, values)
        truth = truth if len(values) > 2 else 0.4 * CHAIN
        X[rng.random(X.shape) < hidden_share] = np.nan
        found = BoltzmannMachine(0, n_iter=150, **PSEUDO).fit(X).interactions(X)
        errors.append((found.weights - truth)[PAIRS] / found.stderr[PAIRS])
    assert 0.92 <= (np.abs(errors) < 1.96).mean() <= 0.98
    assert_allclose(np.std(errors), 1, atol=0.15)


def test_a_graph_of_ordered_items_is_recovered():
    X, truth = items(1500, np.random.default_rng(0))
    found = BoltzmannMachine(0, l1_ratio=1.0, **PSEUDO).fit(X).interactions(X)
    assert_array_equal(found.weights != 0, CHAIN != 0)
    assert_allclose(found.weights, truth, atol=0.1)
    assert_allclose(found.stderr[PAIRS], 1500**-0.5, rtol=0.4)


def test_many_weak_edges_are_not_cut_down_to_a_few():
    rng = np.random.default_rng(0)
    X = np.digitize(rng.normal(size=(400, 1)) + rng.normal(size=(400, 16)), [-1, 0, 1])
    drawn = BoltzmannMachine(0, l1_ratio=1.0, **PSEUDO).fit(X).sample(2000)
    found, wanted = (np.triu(np.corrcoef(rows.T), 1).sum() for rows in (drawn, X))
    assert found > 0.7 * wanted


def test_ordered_bits_give_the_same_edges():
    X, truth = items(3000, np.random.default_rng(0))
    found = BoltzmannMachine(0, connectivity="full", random_state=0).fit(X).interactions()
    assert_allclose(found.weights, truth, atol=0.12)


def test_a_category_has_a_norm():
    rng = np.random.default_rng(0)
    pet = rng.integers(3, size=4000)
    X = pd.DataFrame({"pet": np.array(["cat", "dog", "hen"])[pet], "coin": rng.random(4000) < 0.5})
    X["walks"] = rng.random(4000) < oracle.expit(np.array([-1, 2, -1])[pet])
    found = BoltzmannMachine(0, **PSEUDO).fit(X).interactions(X)
    assert_array_equal(found.signed, [False, True, True])
    assert_allclose(found.weights[0, 2], np.std([-1, 2, -1]), atol=3 * found.stderr[0, 2])
    assert 0.02 < found.stderr[0, 2] < 0.08
    assert found.weights[0, 1] < 0.1


def test_hidden_units_add_their_effective_edge():
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 0.3, (5, 2))
    rbm = RBM.from_weights(weights, rng.normal(size=2), rng.normal(size=5), random_state=0)
    log_odds_ratio = rbm.score_samples(oracle.every_state(2)) @ [1, -1, -1, 1]
    found = rbm.interactions(oracle.every_state(2))
    assert abs(log_odds_ratio) > 0.01
    assert_allclose(found.weights[0, 1], log_odds_ratio, rtol=0.1)
    assert found.stderr is None


def test_given_weights_make_a_fitted_rbm():
    """Its two modes lie far apart."""
    components, visible, hidden = np.full((3, 8), 2.0), np.full(8, -3.0), np.full(3, -7.7)
    rbm, rows = RBM.from_weights(components, visible, hidden, random_state=0), oracle.every_state(8)
    weights = np.block([[np.zeros((8, 8)), components.T], [components, np.zeros((3, 3))]])
    exact = oracle.log_likelihoods(weights, np.append(visible, hidden), rows)
    assert_allclose(rbm.score_samples(rows), exact)
    assert_allclose(rbm.transform(rows), oracle.expit(rows @ components.T + hidden))
    assert oracle.fit_p_value(rbm.sample(3000), rows, np.exp(exact)) > oracle.SIGNIFICANCE
    assert isinstance(rbm.partial_fit(rows).network_, Network)
    with pytest.raises(ValueError, match=r"intercept_visible must be finite, and of shape \(3,\)"):
        RBM.from_weights(components.T, visible, hidden)
