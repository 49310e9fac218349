"""The regression that starts a classifier, against scikit-learn's."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from skbm._models.units.units import Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.logistic import Design, Regression


def labelled_table(X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    coder, none = UnitCoder(Units.of_bits(X.shape[1])), sparse.csr_array((len(y), 0), dtype="f4")
    labels = {"labels": np.int32(y), "n_classes": max(y) + 1, "covariates": none}
    return Dataset(X, np.arange(len(y)), weights, coder, **labels)


def test_the_regression_is_scikit_learns():
    rng = np.random.default_rng(0)
    X, weights = rng.random((300, 5)), rng.uniform(1, 3, 300)
    y = (3 * X[:, :3] + rng.gumbel(size=(300, 3))).argmax(axis=1)
    design = Design(labelled_table(X, y, weights), X.mean(axis=0), None)
    edges = Regression(design, 2 * sparse.eye_array(5, format="csr")).fit(10 / weights.sum())
    theirs = LogisticRegression(tol=1e-8).fit(2 * X, y, weights / 10).predict_proba(2 * X)
    assert_allclose(softmax(X @ edges.of_units + edges.intercepts, axis=1), theirs, atol=3e-3)
