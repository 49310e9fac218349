"""At home in scikit-learn: its checks, its pipelines, and code written for BernoulliRBM."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from skbm import (
    RBM,
    BoltzmannClassifier,
    BoltzmannImputer,
    BoltzmannMachine,
    BoltzmannOutlierDetector,
    PottsMachine,
    RBMClassifier,
)

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
ESTIMATORS = [
    RBM(8, n_iter=20),
    RBM(8, visible="gaussian", n_iter=20),
    BoltzmannMachine(3, n_iter=10),
    RBMClassifier(16, n_iter=100),
    BoltzmannClassifier(RBM(2, n_iter=20)),
    BoltzmannImputer(RBM(4, n_iter=10)),
    BoltzmannOutlierDetector(RBM(4, n_iter=10)),
]

# The checks feed noise, mixed types and other ranges than in fit, and the estimators say so.
UNSUITED_ROWS = pytest.mark.filterwarnings("ignore::UserWarning")


def stochastic(_):
    reason = "Equal only in distribution, which test_density.py checks."
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@UNSUITED_ROWS
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=stochastic)
@pytest.mark.slow
def test_estimator_checks(estimator, check):
    check(estimator)


@UNSUITED_ROWS
@parametrize_with_checks(
    [PottsMachine(n_iter=5, n_chains=32), PottsMachine(solver="pseudolikelihood", n_iter=5)],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "It feeds real numbers, not symbols."
    },
)
def test_potts_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_rbm_features_beat_raw_pixels(digits):
    pipeline = make_pipeline(RBM(random_state=0), LogisticRegression(max_iter=1000))
    raw = cross_val_score(pipeline[-1], *digits, cv=FOLDS).mean()
    assert cross_val_score(pipeline, *digits, cv=FOLDS, n_jobs=2).mean() >= max(0.975, raw)


@pytest.mark.slow
def test_boltzmann_machine_features(digits):
    X, y = digits
    pipeline = make_pipeline(
        BoltzmannMachine(64, random_state=0), LogisticRegression(max_iter=1000)
    )
    assert pipeline.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) >= 0.93


def test_grid_search_by_likelihood_in_two_processes(bits):
    search = GridSearchCV(RBM(n_iter=20, n_jobs=2), {"n_components": [1, 12]}, cv=2, n_jobs=2)
    assert search.fit(bits).best_params_ == {"n_components": 12}


@pytest.mark.parametrize(
    "params", [{}, {"learning_rate": 0.06, "n_iter": 10}, {"learning_rate": 0.1, "batch_size": 20}]
)
@pytest.mark.slow
def test_changing_the_import_learns_as_good_a_model(bits, params):
    theirs = BernoulliRBM(16, random_state=0, **params).fit(bits[:1400])
    ours = RBM(16, optimizer="sgd" if params else "auto", random_state=0, **params).fit(bits[:1400])
    assert ours.score(bits[1400:]) >= RBM.from_sklearn(theirs).score(bits[1400:])
    assert ours.h_samples_.shape[1] == 16


def test_from_sklearn_keeps_the_features(digits):
    X = digits[0] / 16
    theirs = BernoulliRBM(10, random_state=0).fit(X)
    assert_allclose(RBM.from_sklearn(theirs).transform(X), theirs.transform(X))


def test_gibbs_in_a_loop_is_a_markov_chain(bits):
    rbm = RBM(3, n_iter=10, random_state=0).fit(bits[:, 26:31])
    rows = np.zeros((5000, 5))
    for _ in range(30):
        rows = rbm.gibbs(rows)
    exact = rbm.network_.enumerate()
    assert_allclose(rows.mean(axis=0), (exact.probabilities @ exact.states)[:5], atol=0.03)
