"""Chains that know whether they converged."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import ellipk

from skbm import Network

FERROMAGNET = Network((1 - np.eye(40)) / 40, spin=True)  # it orders below T = 1


def two_wells():
    weights, biases = oracle.random_weights(10, seed=0, scale=0.15)
    return Network(weights + 0.4 * (1 - np.eye(10)), biases, spin=True)


@pytest.mark.parametrize("n_chains", [2, 8])
def test_a_cold_ferromagnet_is_not_converged_and_a_hot_one_is(n_chains):
    assert not FERROMAGNET.run_chains(n_chains, 1000, temperature=0.3, random_state=0).converged
    assert FERROMAGNET.run_chains(n_chains, 1000, temperature=2, random_state=0).converged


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
