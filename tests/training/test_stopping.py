"""Early stopping."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skbm import RBM


@pytest.mark.slow
def test_early_stopping_restores_the_best_weights(bits, monkeypatch):
    X, held_out = bits[:100], bits[100:]
    rbm = RBM(16, alpha=0, n_iter=2000, random_state=0)
    stopped = clone(rbm).set_params(early_stopping=True, validation_fraction=0.2).fit(X)
    assert stopped.n_iter_ < 2000
    assert stopped.score(held_out) > rbm.fit(X).score(held_out) + 3
    # The same checks for fits of any length, so that a shorter one ends at the same best epoch.
    monkeypatch.setattr("skbm._training.stopping._CHECKS", (50, 50))
    monkeypatch.setattr("skbm._training.stopping._STEPS", (500, 500))
    rbm.set_params(
        early_stopping=True, learning_rate_schedule="constant", n_iter=50, batch_size=4
    ).fit(X)
    best = rbm.history_["epoch"][np.argmax(rbm.history_["validation_score"])]
    assert best < rbm.n_iter_
    assert_array_equal(rbm.components_, clone(rbm).set_params(n_iter=best).fit(X).components_)
