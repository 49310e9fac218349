"""Chains that restart from rows keep every mode in training."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skbm import RBM, BoltzmannMachine
from skbm._training import restarts


def votes(n_votes=400, n_members=80):
    """Two parties with defectors between them, and votes on which nearly all agree."""
    rng = np.random.default_rng(3)
    stances = rng.normal(np.resize([-1, 1], n_members), 0.3)
    cuts, sharpness = rng.normal(0, 0.7, (n_votes, 1)), rng.uniform(2, 12, (n_votes, 1))
    fields = rng.choice([-1, 1], (n_votes, 1)) * sharpness * (stances - cuts)
    fields[::4] = 6
    return (rng.random(fields.shape) < expit(fields)).astype(int)


@pytest.mark.parametrize("n_chains", [1, 3, 32, 100, 1024])
def test_every_chain_restarts_once_in_its_life(n_chains):
    life = max(n_chains // 16, 4) * 16
    turns = [restarts.due_chains(n_chains, update) for update in range(0, life, restarts.INTERVAL)]
    assert_array_equal(np.sort(np.concatenate(turns)), np.arange(n_chains))


@pytest.mark.parametrize("solver", ["pcd", "tempering"])
@pytest.mark.parametrize("kind", [RBM, BoltzmannMachine])
def test_chains_return_to_a_mode_that_they_have_lost(kind, solver):
    """All off and all on are both deep, and every chain is put at all off."""
    X = np.tile([[0], [1]], (64, 12))
    model = kind(4, solver=solver, optimizer="sgd", n_chains=8, batch_size=16, random_state=0)
    model.set_params(learning_rate=0.3, learning_rate_schedule="constant", alpha=0)
    for _ in range(30):
        model.partial_fit(X)
    model._training["learner"]["chains"][:] = False
    model.set_params(learning_rate=1e-9).partial_fit(np.ones((16 * 64, 12), int))
    assert model._training["learner"]["chains"][:: 1 if solver == "pcd" else 16].any()


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_samples_of_votes_have_their_means(seed):
    X = votes()
    drawn = RBM(32, random_state=seed).fit(X).sample(2000)
    assert abs(drawn.mean(axis=0) - X.mean(axis=0)).mean() < 0.06
    assert_allclose(*((rows.mean(axis=1) > 0.9).mean() for rows in (drawn, X)), atol=0.1)
