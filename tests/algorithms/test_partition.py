"""log Z: exact where it can be, and estimated with an honest error elsewhere."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.special import comb
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine, Network
from skbm._algorithms import partition
from skbm._algorithms.partition import log_partition
from skbm._utils.threads import SERIAL


def blocks(n_blocks, scale=0.7):
    """A network of independent blocks of 10 units, and its log Z."""
    parts = [oracle.random_weights(10, seed, scale=scale) for seed in range(n_blocks)]
    weights, biases = zip(*parts, strict=True)
    net = Network(block_diag(*weights), np.concatenate(biases))
    return net, sum(oracle.log_z(*part) for part in parts)


def test_an_independent_set_is_summed_out_wherever_it_lies():
    rng = np.random.default_rng(0)
    core, core_biases = oracle.random_weights(9, seed=0)
    spokes, leaf_biases = rng.normal(0, 0.2, (9, 200)), rng.normal(size=200)
    states = oracle.every_state(9)
    leaves = np.logaddexp(0, states @ spokes + leaf_biases).sum(axis=1)
    exact = oracle.logsumexp(leaves - oracle.energy(core, core_biases, states))
    weights, order = (
        np.block([[core, spokes], [spokes.T, np.zeros((200, 200))]]),
        rng.permutation(209),
    )
    found = Network(
        weights[order][:, order], np.r_[core_biases, leaf_biases][order]
    ).log_partition()
    assert (found.method, found.stderr) == ("exact", 0)
    assert_allclose(found.value, exact)


def test_too_much_to_list_is_refused_with_the_limit():
    net = Network(*oracle.random_weights(40, seed=0))
    with pytest.raises(ValueError, match="at most 25 units"):
        net.log_partition(method="exact")
    with pytest.raises(ValueError, match="limit of 22 free units"):
        net.enumerate()


def test_ais_on_300_units(instruction_set):
    net, exact = blocks(30)
    found = net.log_partition(random_state=0)
    assert found.method == "ais"
    assert_allclose([found.value, found.reverse], exact, atol=0.2)


@pytest.mark.parametrize("model", [RBM(20), BoltzmannMachine(20, connectivity="lateral")], ids=repr)
@pytest.mark.slow
def test_ais_on_trained_models(model, bits):
    model.set_params(random_state=0).fit(bits if isinstance(model, RBM) else bits[:, 26:30])
    found = log_partition(model._fitted().model, "ais", np.random.default_rng(0), SERIAL)
    assert model.log_partition().method == "exact"
    assert_allclose(found.value, model.log_partition().value, atol=0.1)


def test_error_bars_cover_the_truth_as_often_as_they_claim():
    net, exact = blocks(2, scale=1.5)
    found = [net.log_partition(method="ais", random_state=seed) for seed in range(200)]
    errors = np.array([(estimate.value - exact) / estimate.stderr for estimate in found])
    assert 0.58 < (abs(errors) < 1).mean() < 0.78
    assert (abs(errors) < 1.96).mean() > 0.9


def test_an_estimate_that_stays_uncertain_warns(monkeypatch):
    monkeypatch.setattr(partition, "MAX_STEPS", 500)
    with pytest.warns(ConvergenceWarning, match="cannot be trusted"):
        blocks(30, scale=20)[0].log_partition(random_state=0)


def test_a_mode_that_no_chain_visits_fools_both_directions():
    """The limit that the manual describes. All on is far likelier than all off."""
    n = 100
    net = Network(0.2 * (1 - np.eye(n)), np.full(n, -9.5))
    on = np.arange(n + 1)
    exact = oracle.logsumexp(np.log(comb(n, on)) + 0.1 * on * (on - 1) - 9.5 * on)
    fooled = net.log_partition(base_rates=np.full(n, 0.01), random_state=0)
    assert abs(fooled.value - fooled.reverse) < 0.1
    assert exact - fooled.value > 30
    assert_allclose(
        net.log_partition(base_rates=np.full(n, 0.99), random_state=0).value, exact, atol=0.1
    )
