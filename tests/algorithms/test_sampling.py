"""``sample`` finds a method that mixes, or says that it could not."""

import numpy as np
import oracle
import pytest
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, Network
from skbm._algorithms import sampling

FERROMAGNET = Network((1 - np.eye(40)) / 40, spin=True)  # it orders below T = 1


def two_wells():
    weights, biases = oracle.random_weights(10, seed=0, scale=0.15)
    return Network(weights + 0.4 * (1 - np.eye(10)), biases, spin=True)


def test_sample_moves_to_tempering_when_it_must():
    net = two_wells()
    exact, samples = (
        net.enumerate(temperature=0.7),
        net.sample(10_000, temperature=0.7, random_state=0),
    )
    assert oracle.fit_p_value(samples, exact.states, exact.probabilities) > oracle.SIGNIFICANCE


def test_an_rbm_samples_isolated_modes_in_proportion(instruction_set):
    rbm = RBM(2, n_iter=1, random_state=0).fit([[0] * 12, [1] * 12])
    rbm.components_ = np.full((2, 12), 4.0)
    rbm.intercept_visible_, rbm.intercept_hidden_ = np.full(12, -4.0), np.full(2, -23.6)
    rows = oracle.every_state(12)
    samples = rbm.sample(2000, random_state=0)
    assert oracle.fit_p_value(samples, rows, np.exp(rbm.score_samples(rows))) > oracle.SIGNIFICANCE


def test_sample_warns_when_its_budget_runs_out(monkeypatch):
    monkeypatch.setattr(sampling, "BUDGET", 1e6)
    with pytest.warns(ConvergenceWarning, match="did not converge"):
        assert FERROMAGNET.sample(5, temperature=0.1, random_state=0).shape == (5, 40)


def test_the_chains_that_stand_in_end_at_the_temperature_asked_for(monkeypatch):
    monkeypatch.setattr(sampling, "burn_in", lambda *args: None)
    weights, biases = oracle.random_weights(5, seed=0)
    rows, chances = oracle.distribution(weights, biases, temperature=2)
    samples = Network(weights, biases).sample(3000, temperature=2, random_state=0)
    assert oracle.fit_p_value(samples, rows, chances) > oracle.SIGNIFICANCE
