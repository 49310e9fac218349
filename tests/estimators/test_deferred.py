"""A fit for features calibrates only once something needs it."""

import pickle

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, Network

RING = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
X = (Network(0.5 * RING, spin=True).sample(1500, random_state=0) > 0) * 1.0


def exact_means(model):
    states = oracle.every_state(10)
    return oracle.softmax(model.log_weights(states * 1.0)) @ states


def test_features_do_not_wait_for_calibration_nor_change_with_it():
    rbm = RBM(12, objective="features", random_state=0).fit(X)
    features, stored = rbm.transform(X), pickle.dumps(rbm)
    assert "intercept_visible_" not in vars(rbm)
    assert_allclose(exact_means(rbm._fitted().model), X.mean(axis=0), atol=0.03)
    assert_array_equal(rbm.transform(X), features)
    assert_array_equal(pickle.loads(stored).intercept_visible_, rbm.intercept_visible_)


def test_biases_that_are_set_before_calibration_are_kept():
    rbm = RBM(12, objective="features", random_state=0).fit(X)
    rbm.intercept_visible_ = np.full(10, -20.0)
    with pytest.warns(ConvergenceWarning, match="Samples lie"):
        assert rbm.fidelity_["direction_error"] > 1
    assert not rbm.sample(20).any()
