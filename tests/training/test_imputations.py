"""Training on rows with missing values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, BoltzmannMachine


def hide(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


@pytest.mark.parametrize(
    "model",
    [
        RBM(4),
        RBM(4, solver="cd"),
        BoltzmannMachine(1, solver="exact"),
        BoltzmannMachine(2, solver="pcd"),
        BoltzmannMachine(1, solver="anneal"),
        BoltzmannMachine(0, solver="pseudolikelihood"),
    ],
    ids=repr,
)
def test_training_infers_missing_values_rather_than_zeroing_them(model):
    """Cell 1 goes missing mostly when cell 0 is on, so dropping or zeroing it is biased."""
    rng = np.random.default_rng(0)
    X = ((rng.random((2000, 1)) < 0.6) ^ (rng.random((2000, 4)) < 0.15)).astype(float)
    holed = hide(X, 0.2)
    holed[:, 0] = X[:, 0]
    holed[(X[:, 0] == 1) & (rng.random(2000) < 0.7), 1] = np.nan
    model = clone(model).set_params(n_iter=40, batch_size=100, random_state=0).fit(holed)
    assert abs(np.nanmean(holed[:, 1]) - X[:, 1].mean()) > 0.12
    assert_allclose(model.complete_proba([[np.nan] * 4])[0], X.mean(axis=0), atol=0.04)


def test_training_notices_a_model_that_imputes_badly(bits):
    holed = hide(bits, 0.3)
    rbm = RBM(40, n_iter=1, warm_start=True, random_state=0).fit(holed)
    rbm.components_ = np.full((40, 64), 1.5)
    rbm.intercept_hidden_ = np.full(40, -10.0)
    with pytest.warns(ConvergenceWarning, match="Training diverged.*learning_rate"):
        rbm.set_params(learning_rate=1e-6).fit(holed)
