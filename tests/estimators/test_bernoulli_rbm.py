"""``BernoulliRBM`` against the scikit-learn estimator that it stands in for."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn import neural_network
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbm import RBM, BernoulliRBM


@parametrize_with_checks(
    [BernoulliRBM(4, n_iter=2)],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_methods_subset_invariance", "check_methods_sample_order_invariance"],
        "score_samples flips a random cell of each row, as scikit-learn's does",
    ),
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_defaults_and_names_are_scikit_learns(bits):
    ours, theirs = BernoulliRBM(), neural_network.BernoulliRBM()
    assert ours.get_params() == theirs.get_params() | {"n_jobs": None}
    assert list(make_pipeline(ours).named_steps) == list(make_pipeline(theirs).named_steps)
    for model in ours, theirs:
        model.set_params(n_iter=0, random_state=0).fit(bits)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_allclose(ours.score_samples(bits), theirs.score_samples(bits), rtol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_an_update_is_scikit_learns(instruction_set, container):
    """Huge visible biases make the chains' draws certain. The rows are grey, and unscaled."""
    rng = np.random.default_rng(0)
    X, first = 3 * rng.random((10, 37)), rng.normal(0, 0.1, (21, 37))
    biases, models = rng.choice([-60.0, 60.0], 37), (BernoulliRBM, neural_network.BernoulliRBM)
    ours, theirs = (cls(21) for cls in models)
    for model in ours, theirs:
        model.components_, model.intercept_visible_ = first.copy(), biases.copy()
        for _ in range(3):
            model.partial_fit(container(X))
    for name in "components_", "intercept_visible_", "intercept_hidden_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)


def test_it_carries_on_from_assigned_chains():
    model = BernoulliRBM(1, learning_rate=1.0)
    model.components_, model.intercept_visible_ = np.full((1, 2), 40.0), np.full(2, -20.0)
    model.h_samples_ = np.repeat([[1.0], [0.0]], [3, 7], axis=0)
    model.partial_fit(np.zeros((10, 2)))
    assert_allclose(model.intercept_visible_, -20.3, atol=1e-5)
    assert_allclose(model.intercept_hidden_, expit(0) - 0.3 - 0.7 * expit(0), atol=1e-5)


@pytest.mark.parametrize("n_iter", [1, 5])
def test_it_learns_as_good_a_model(digits, n_iter):
    X = digits[0] / 16

    def score(cls):
        fits = (cls(160, n_iter=n_iter, random_state=seed).fit(X[:1500]) for seed in range(4))
        return np.mean([RBM.from_sklearn(fit).pseudo_log_likelihood(X[1500:]) for fit in fits])

    assert_allclose(score(BernoulliRBM), score(neural_network.BernoulliRBM), rtol=0.06)


def test_threads_and_pickles_change_nothing(bits):
    one, two = (BernoulliRBM(batch_size=100, random_state=0, n_jobs=n).fit(bits) for n in (1, 2))
    assert_array_equal(one.components_, two.components_)
    copy = pickle.loads(pickle.dumps(one.partial_fit(bits[:10])))
    assert_array_equal(copy.partial_fit(bits).components_, one.partial_fit(bits).components_)


def test_misshapen_weights_are_named(bits):
    model = BernoulliRBM(4).partial_fit(bits[:10])
    model.intercept_hidden_ = np.zeros(5)
    with pytest.raises(ValueError, match="intercept_hidden_ must be finite and of shape"):
        model.partial_fit(bits[:10])
