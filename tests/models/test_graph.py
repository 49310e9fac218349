"""Scores for every connectivity."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skbm import RBM, BoltzmannMachine


@pytest.mark.parametrize(
    "model",
    [RBM(3), BoltzmannMachine(0), BoltzmannMachine(3), BoltzmannMachine(3, connectivity="lateral")],
    ids=repr,
)
def test_pseudo_likelihood_equals_enumeration(model, bits):
    X = bits[:60, 26:31]
    net = model.set_params(n_iter=100, random_state=0).fit(X).network_
    whole = oracle.log_likelihoods(net.weights, net.biases, X)
    without = [
        oracle.log_likelihoods(net.weights, net.biases, np.where(np.arange(5) == unit, np.nan, X))
        for unit in range(5)
    ]
    assert_allclose(model.pseudo_log_likelihood(X), (whole - without).sum(axis=0).mean())


def test_pseudo_likelihood_is_a_scorer(bits):
    search = GridSearchCV(
        RBM(n_iter=10), {"n_components": [1, 40]}, scoring=RBM.pseudo_log_likelihood
    )
    assert search.fit(bits).best_params_ == {"n_components": 40}


def test_many_coupled_hidden_units_get_a_close_lower_bound(bits):
    X = bits[:, 26:30]
    model = BoltzmannMachine(14, connectivity="full", n_iter=3, random_state=0).fit(X)
    assert model.inference_ == "mean_field"
    exact, rows = model.network_.enumerate(), oracle.every_state(4)
    slack = np.log(exact.marginal(range(4)).ravel()) - model.score_samples(rows)
    assert ((slack >= 0) & (slack < 1)).all()
    posterior = model.network_.enumerate(clamp=dict(enumerate(rows[5])))
    means = posterior.probabilities @ posterior.states
    assert_allclose(model.transform(rows[5:6])[0], means[4:], atol=0.2)
    with pytest.raises(ValueError, match="must sum the hidden units out"):
        model.pseudo_log_likelihood(X)
