"""R-hat and the effective sample size."""

import numpy as np
import oracle
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose

from skbm import Network

FERROMAGNET = Network((1 - np.eye(40)) / 40, spin=True)  # it orders below T = 1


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
