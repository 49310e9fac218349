"""Every sampling kernel, on every instruction set, against exact enumeration."""

from unittest import mock

import numpy as np
import oracle
import pytest
from oracle import SIGNIFICANCE, fit_p_value
from scipy import sparse
from scipy.special import expit

from skbm._models.graph import population
from skbm._models.graph.graph import Graph
from skbm._models.graph.population import GraphPopulation
from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import Units
from skbm._utils.threads import SERIAL

METHODS = ["lanes", "lanes64", "sparse", "dense"]


def sweep(
    weights, biases, method, temperature=1.0, n_chains=20_011, n_sweeps=40, clamp=None, **rule
):
    graph = Graph(sparse.csr_array(weights), biases)
    chains = GraphPopulation(graph, n_chains, np.random.default_rng(0), clamp=clamp)
    vars(chains).update(rule)
    with mock.patch.object(population, "accurate_kernel", lambda *_: method):
        chains.sweep(np.full((n_sweeps, 1), 1 / temperature), SERIAL)
    return chains.states()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("metropolis", [False, True])
@pytest.mark.parametrize("temperature", [0.7, 1.0, 2.5])
def test_free_sweeps_match_enumeration(instruction_set, method, metropolis, temperature):
    weights, biases = oracle.random_weights(7, seed=1)
    states = sweep(weights, biases, method, temperature, metropolis=metropolis)
    exact = oracle.distribution(weights, biases, temperature=temperature)
    assert fit_p_value(states, *exact) > SIGNIFICANCE


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n_units", [17, 67, 131])
def test_clamped_sweeps_match_enumeration(instruction_set, method, n_units):
    """The free units lie on both sides of the borders between vectors and between blocks."""
    weights, biases = oracle.random_weights(n_units, seed=n_units, scale=0.15)
    free = np.unique(np.array([0, 3, 15, 16, 63, 64, 130]).clip(max=n_units - 1))
    weights[np.ix_(free, free)] *= 8
    clamp = np.random.default_rng(0).integers(2, size=n_units).astype(float)
    clamp[free] = np.nan
    states = sweep(weights, biases, method, 1.3, 10_007, 25, clamp=clamp[None])
    assert fit_p_value(states, *oracle.distribution(weights, biases, clamp, 1.3)) > SIGNIFICANCE


@pytest.mark.parametrize("metropolis", [False, True])
def test_sweeps_in_random_order_match_enumeration(instruction_set, metropolis):
    weights, biases = oracle.random_weights(5, seed=2)
    states = sweep(weights, biases, "lanes", n_sweeps=80, shuffled=True, metropolis=metropolis)
    assert fit_p_value(states, *oracle.distribution(weights, biases)) > SIGNIFICANCE


def test_the_fit_test_rejects_biased_samplers():
    weights, biases = oracle.random_weights(7, seed=1)
    exact = oracle.distribution(weights, biases)
    assert fit_p_value(oracle.gibbs(weights, biases, 20_011, 40, 0), *exact) > SIGNIFICANCE
    assert fit_p_value(oracle.gibbs(weights, biases, 20_011, 40, 0, together=True), *exact) < 1e-20
    assert fit_p_value(sweep(weights, biases, "lanes", temperature=1.1), *exact) < SIGNIFICANCE


@pytest.mark.parametrize("method", METHODS)
def test_rare_events_happen_at_their_true_rate(instruction_set, method):
    biases = np.repeat([-9.0, 9.0, -30.0, 30.0], 250)
    states = sweep(np.zeros((1000, 1000)), biases, method, n_chains=16_000, n_sweeps=1)
    surprises = (states != (biases > 0)).sum(axis=0).reshape(4, 250).sum(axis=1)
    expected = 4e6 * expit(-9)
    np.testing.assert_allclose(surprises[:2], expected, atol=4 * expected**0.5)
    assert not surprises[2:].any()


@pytest.mark.parametrize(("n_visible", "n_hidden"), [(5, 3), (3, 17), (6, 131)])
def test_block_sweeps_match_enumeration(instruction_set, n_visible, n_hidden):
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 2 / n_hidden**0.5, (n_visible, n_hidden))
    a, b = -weights.sum(axis=1) / 2, rng.normal(size=n_hidden)
    model = LayeredModel(weights, a, b, np.zeros(n_visible + n_hidden), Units.of_bits(n_visible))
    chains = model.population(20_011, rng)
    chains.sweep(np.ones((30, 1)), SERIAL)
    states = chains.states()[:, :n_visible]
    rows = oracle.every_state(n_visible)
    chances = oracle.softmax(rows @ a + np.logaddexp(0, rows @ weights + b).sum(axis=1))
    assert fit_p_value(states, rows, chances) > SIGNIFICANCE


@pytest.mark.parametrize("share_known", [0, 0.5])
def test_corrected_sums_lead_where_fresh_sums_do(instruction_set, share_known):
    rng = np.random.default_rng(0)
    weights = rng.integers(-8, 9, (70, 45)) / 4  # quarters add up without rounding
    a, b = -weights.sum(axis=1) / 2, -weights.sum(axis=0) / 2
    model = LayeredModel(weights, a, b, np.zeros(115), Units.of_bits(70))
    start = rng.integers(2, size=(37, 115))
    known = np.where(rng.random((37, 70)) < share_known, start[:, :70], np.nan)
    ends = []
    for n_calls in 1, 40:  # a call starts with fresh sums
        chains = model.population(37, np.random.default_rng(1), start, known)
        for _ in range(n_calls):
            chains.sweep(np.ones((40 // n_calls, 1)), SERIAL)
        ends.append(chains.states())
    assert np.array_equal(*ends)
    assert not np.array_equal(ends[0], start)
