"""One machine for each class, combined by Bayes' rule."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax
from sklearn.base import clone

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, RBMClassifier
from skbm._estimators.boltzmann_classifier import fit_offsets


@pytest.fixture(
    params=[RBMClassifier(32, n_iter=20), BoltzmannClassifier(RBM(4, n_iter=50))], ids=repr
)
def model(request):
    return clone(request.param).set_params(random_state=0)


@pytest.fixture(scope="module")
def three(digits):
    X, y = digits
    return X[y < 3], y[y < 3]


def test_bayes_rule_over_the_machines(bits, digits):
    X, y = bits[:, 26:31], digits[1] % 3
    model = BoltzmannClassifier(BoltzmannMachine(2, n_iter=50), random_state=0).fit(X, y)
    nets, rows = [member.network_ for member in model.estimators_], oracle.every_state(5)
    joint = np.transpose([oracle.log_likelihoods(net.weights, net.biases, rows) for net in nets])
    joint += np.log(np.bincount(y) / len(y))
    assert_allclose(model.predict_proba(rows), softmax(joint, axis=1))
    assert_allclose(model.score_samples(rows), logsumexp(joint, axis=1))
    assert not model.offsets_.any()


def test_offsets_undo_errors_in_log_z():
    rng = np.random.default_rng(0)
    scores, errors = rng.normal(0, 2, (5000, 3)), np.array([1.0, 0.0, -1.0])
    labels = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert_allclose(
        fit_offsets(scores + errors, labels, np.ones(5000), np.ones(3)), -errors, atol=0.1
    )


def test_an_estimated_log_z_gets_offsets(three):
    model = BoltzmannClassifier(RBM(30, n_iter=20), random_state=0).fit(*three)
    assert model.offsets_.all()
    assert model.score(*three) > 0.9


def test_the_machines_share_one_coding():
    X, y = np.array([[0, 0, 1], [0, 1, 0], [9, 8, 9], [8, 9, 9]]), ["dim", "dim", "lit", "lit"]
    model = BoltzmannClassifier(RBM(2, n_iter=50, visible="binary"), random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)
    samples = model.sample(y=["lit", "dim"] * 50, random_state=0)[0].reshape(50, 2, 3)
    assert_array_equal(np.median(samples, axis=0), [[9, 9, 9], [0, 0, 0]])
