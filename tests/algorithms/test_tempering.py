"""Parallel tempering crosses between modes, and keeps their weights."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose

from skbm import Network

FERROMAGNET = Network((1 - np.eye(40)) / 40, spin=True)  # it orders below T = 1


def two_wells():
    weights, biases = oracle.random_weights(10, seed=0, scale=0.15)
    return Network(weights + 0.4 * (1 - np.eye(10)), biases, spin=True)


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
