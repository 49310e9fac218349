"""A fit's own equilibrium is like its rows."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from skbm import RBM, BoltzmannClassifier, Network
from skbm._modes.calibration import calibrate
from skbm._modes.profile import Profile
from skbm._utils.threads import SERIAL

RING = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
X = (Network(0.5 * RING, spin=True).sample(1500, random_state=0) > 0) * 1.0


def exact_means(model):
    states = oracle.every_state(10)
    return oracle.softmax(model.log_weights(states * 1.0)) @ states


def test_calibration_undoes_a_tilt():
    model = RBM(12, random_state=0).fit(X)._fitted().model.tilted(np.linspace(0, 0.6, 10))
    profile = Profile.of(X, np.ones(len(X)), X.mean(axis=0), sparse.eye_array(10, format="csr"))
    assert abs(exact_means(model) - X.mean(axis=0)).max() > 0.15
    model = calibrate(model, profile, 1e6, np.random.default_rng(0), SERIAL)[0]
    assert_allclose(exact_means(model), X.mean(axis=0), atol=0.02)


@pytest.mark.slow
def test_classes_of_the_same_clusters_are_even():
    rng = np.random.default_rng(0)
    prototypes = rng.random((4, 40)) < 0.5
    rows = prototypes[np.arange(1600) % 4] ^ (rng.random((1600, 40)) < 0.03)
    model = BoltzmannClassifier(random_state=0).fit(rows, np.arange(1600) // 800)
    assert_allclose(model.predict_proba(prototypes), 0.5, atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_a_magnet_near_its_critical_point_is_learnt(seed):
    """Independent spins score -69."""
    lattice = np.kron(RING, np.eye(10)) + np.kron(np.eye(10), RING)
    run = Network(0.42 * lattice, spin=True).run_chains(3000, 4, burn_in=1000, random_state=0)
    spins = run.states[:, -1]
    rbm = RBM(random_state=seed).fit(spins[:2000])
    assert rbm.score(spins[2000:]) > -38
    samples = rbm.sample(500)
    assert_allclose(*((s @ lattice * s).mean() for s in (samples, spins)), rtol=0.06)
    assert 0.4 < (samples.mean(axis=1) > 0).mean() < 0.6
