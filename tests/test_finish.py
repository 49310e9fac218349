"""A fit's own equilibrium is like its rows, and the audit says how like."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannClassifier, Network
from skbm._algorithms.partition import log_partition
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.units import GAUSSIAN, Units
from skbm._modes.calibration import calibrate
from skbm._modes.false_modes import with_false_modes
from skbm._modes.profile import Profile
from skbm._utils.threads import SERIAL

RING = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
X = (Network(0.5 * RING, spin=True).sample(1500, random_state=0) > 0) * 1.0


def exact_means(model):
    states = oracle.every_state(10)
    return oracle.softmax(model.log_weights(states * 1.0)) @ states


def test_the_finish_undoes_a_tilt():
    model = RBM(12, random_state=0).fit(X)._fitted().model.tilted(np.linspace(0, 0.6, 10))
    profile = Profile.of(X, np.ones(len(X)), X.mean(axis=0), sparse.eye_array(10, format="csr"))
    assert abs(exact_means(model) - X.mean(axis=0)).max() > 0.15
    model = calibrate(model, profile, 1e6, np.random.default_rng(0), SERIAL)[0]
    assert_allclose(exact_means(model), X.mean(axis=0), atol=0.02)


def test_features_do_not_wait_for_the_finish_nor_change_with_it():
    rbm = RBM(12, objective="features", random_state=0).fit(X)
    features, stored = rbm.transform(X), pickle.dumps(rbm)
    assert "intercept_visible_" not in vars(rbm)
    assert_allclose(exact_means(rbm._fitted().model), X.mean(axis=0), atol=0.03)
    assert_array_equal(rbm.transform(X), features)
    assert_array_equal(pickle.loads(stored).intercept_visible_, rbm.intercept_visible_)


def test_biases_that_are_set_before_the_finish_are_kept():
    rbm = RBM(12, objective="features", random_state=0).fit(X)
    rbm.intercept_visible_ = np.full(10, -20.0)
    with pytest.warns(ConvergenceWarning, match="Samples lie"):
        assert rbm.fidelity_["direction_error"] > 1
    assert not rbm.sample(20).any()


def test_the_audit_measures_the_pairs_and_its_advice_works():
    rbm = RBM(12, random_state=0).fit(X)
    assert rbm.fidelity_["mean_error"] < 0.1
    assert_allclose(rbm.fidelity_["pair_slope"], 1, atol=0.15)
    with pytest.warns(ConvergenceWarning, match="as strongly related.*Lower alpha"):
        rbm.set_params(alpha=0.03).fit(X)
    assert rbm.fidelity_["pair_slope"] < 0.7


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


def test_a_mode_far_from_every_row_is_found_and_counted():
    """All hidden units off is the one cluster, and all on is e^3 times as likely."""
    visible = Units(np.full(10, GAUSSIAN), np.ones(10))
    modes = Modes(visible, np.ones(1), np.zeros((1, 10)))
    base, hidden_bias = np.r_[np.zeros(10), np.full(12, -6.0)], np.full(12, -59.75)
    model = LayeredModel(np.ones((10, 12)), np.zeros(10), hidden_bias, base, visible, modes)
    exact, rng = model.exact_log_partition(SERIAL), np.random.default_rng(0)
    assert log_partition(model, "ais", rng, SERIAL).value < exact - 2
    model = with_false_modes(model, rng)
    assert_allclose(model.modes.means, [[0] * 10, [12] * 10])
    assert_allclose(log_partition(model, "ais", rng, SERIAL).value, exact, atol=0.15)
