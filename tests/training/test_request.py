"""A parameter is used or refused, and never ignored."""

import numpy as np
import pandas as pd
import pytest

from skbm import RBM, BoltzmannMachine, PottsMachine, RBMClassifier


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (RBM(solver="cd", n_chains=5), "n_chains"),
        (BoltzmannMachine(solver="exact", n_sweeps=5), "n_sweeps"),
        (BoltzmannMachine(solver="pcd", schedule=[(1, 5)]), "schedule"),
        (BoltzmannMachine(schedule=[(1, 5)], n_sweeps=5), "n_sweeps"),
        (BoltzmannMachine(0, solver="pseudolikelihood", n_chains=5), "n_chains"),
        (RBMClassifier(objective="discriminative", generative_weight=0.1), "generative_weight"),
        (RBMClassifier(objective="generative", dropout=0.1), "dropout"),
        (PottsMachine(solver="pseudolikelihood", n_sweeps=5), "n_sweeps"),
        (PottsMachine(solver="pseudolikelihood", target_pearson=0.9), "target_pearson"),
    ],
    ids=repr,
)
def test_a_parameter_that_would_be_ignored_is_refused(model, name):
    X = np.random.default_rng(0).integers(2, size=(30, 4))
    with pytest.raises(ValueError, match=f"Leave {name} at"):
        model.fit(X, np.arange(30) % 2)


def test_the_automatic_solver_uses_what_is_given():
    X = np.random.default_rng(0).integers(2, size=(30, 4))
    assert BoltzmannMachine(2, n_iter=1).fit(X).solver_ == "exact"
    assert BoltzmannMachine(2, n_iter=1, n_sweeps=3).fit(X).solver_ == "pcd"
    assert RBM(2, n_iter=1).fit(X, X[:, 0]).solver_ == "cd"
    assert RBM(2, n_iter=1, n_chains=5).fit(X, X[:, 0]).n_chains_ == 5


def test_binarize_is_refused_beside_labels():
    X = pd.DataFrame({"size": np.arange(40.0), "pet": ["cat", "dog"] * 20})
    with pytest.raises(ValueError, match=r"'pet'.*Leave binarize at"):
        RBM(binarize=3.0).fit(X)
