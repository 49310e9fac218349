"""Chains that know whether they converged."""

import numpy as np
import oracle
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import ellipk
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, Network
from skbm._algorithms import sampling

FERROMAGNET = Network((1 - np.eye(40)) / 40, spin=True)  # it orders below T = 1


def two_wells():
    weights, biases = oracle.random_weights(10, seed=0, scale=0.15)
    return Network(weights + 0.4 * (1 - np.eye(10)), biases, spin=True)


def test_diagnostics_agree_with_arviz():
    net = Network(*oracle.random_weights(12, seed=0, scale=0.4), spin=True)
    run = net.run_chains(7, 1001, random_state=0)
    assert run.states.shape == (7, 1001, 12)
    assert_allclose(run.energies, net.energy(run.states))
    values = np.dstack([run.states, run.energies])
    axes = {"chain_axis": 0, "draw_axis": 1}
    assert_allclose([*run.rhat, run.energy_rhat], array_stats.rhat(values, method="split", **axes))
    assert_allclose(
        [*run.ess, run.energy_ess], array_stats.ess(values, method="mean", **axes), rtol=0.1
    )
    assert run.ess.min() < 2000


def test_thresholds_of_convergence():
    run = FERROMAGNET.run_chains(8, 60, temperature=2, random_state=0)
    assert 100 < run.ess.min() < 800
    assert run.converged
    assert not run.passes(max_rhat=2)
    assert not run.passes(max_rhat=1.001, min_ess=1)
    assert FERROMAGNET.run_chains(8, 2000, temperature=2, random_state=0).passes()


@pytest.mark.parametrize("n_chains", [2, 8])
def test_a_cold_ferromagnet_is_not_converged_and_a_hot_one_is(n_chains):
    assert not FERROMAGNET.run_chains(n_chains, 1000, temperature=0.3, random_state=0).converged
    assert FERROMAGNET.run_chains(n_chains, 1000, temperature=2, random_state=0).converged


def test_tempering_visits_both_modes_in_every_chain():
    run = FERROMAGNET.run_chains(8, 1000, temperature=0.3, method="tempering", random_state=0)
    assert run.converged
    assert_allclose((run.states.mean(axis=2) > 0).mean(axis=1), 0.5, atol=0.2)
    assert run.temperatures[0] == 0.3
    assert ((run.swap_rates > 0.4) & (run.swap_rates < 0.85)).all()


@pytest.mark.parametrize("clamp", [None, {3: -1}])
def test_tempered_draws_match_enumeration(instruction_set, clamp):
    net = two_wells()
    exact, options = (
        net.enumerate(clamp=clamp),
        {"thin": 20, "burn_in": 100, "clamp": clamp, "random_state": 0},
    )
    for method, fits in ("tempering", True), ("gibbs", False):
        draws = net.run_chains(100, 100, method=method, **options).states.reshape(-1, 10)
        assert (
            oracle.fit_p_value(draws, exact.states, exact.probabilities) > oracle.SIGNIFICANCE
        ) == fits


def test_clamped_and_constant_units_raise_no_false_alarm():
    weights, biases = oracle.random_weights(6, seed=0, scale=0.5)
    net = Network(weights, np.r_[100, biases[1:]])
    clamps = np.full((4, 6), np.nan)
    clamps[:, 1] = 0, 0, 1, 1
    for clamp in {1: 0}, clamps, np.ones(6):
        run = net.run_chains(4, 500, clamp=clamp, random_state=0)
        assert run.converged
        assert_array_equal(run.rhat[:2], 1)


def test_chains_frozen_in_different_states_raise_the_alarm():
    run = FERROMAGNET.run_chains(2, 500, temperature=0, initial=[[1] * 40, [-1] * 40])
    assert run.energy_rhat == 1
    assert np.isinf(run.rhat).all()
    assert not run.converged


@pytest.mark.parametrize("temperature", [1.8, 3.0])
def test_the_ising_model_matches_onsager(temperature):
    ring = sparse.eye_array(48, k=1) + sparse.eye_array(48, k=-47)
    net = Network(sparse.kronsum(ring + ring.T, ring + ring.T), spin=True)
    run = net.run_chains(
        32, 100, thin=2, initial=np.ones(48**2), temperature=temperature, random_state=0
    )
    x = 2 / temperature
    integral = ellipk((2 * np.sinh(x) / np.cosh(x) ** 2) ** 2)
    exact = -(1 + 2 / np.pi * (2 * np.tanh(x) ** 2 - 1) * integral) / np.tanh(x)
    assert_allclose(run.energies.mean() / 48**2, exact, atol=0.003)


@pytest.mark.parametrize("method", ["gibbs", "tempering"])
def test_threads_never_change_the_draws(method):
    one, three = (
        two_wells().run_chains(70, 20, method=method, random_state=0, n_jobs=n) for n in (1, 3)
    )
    assert_array_equal(one.states, three.states)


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


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "slice"}, "method must be"),
        ({"method": "tempering", "temperature": 0}, "needs a temperature above 0"),
        ({"thin": 0}, "thin"),
        ({"initial": np.ones((3, 40))}, "initial has 3 rows"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        FERROMAGNET.run_chains(4, 100, **options)
