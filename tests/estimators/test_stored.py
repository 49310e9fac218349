"""Looking at a model changes nothing."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline

from skbm import RBM, BoltzmannClassifier, BoltzmannMachine, PottsMachine, RBMClassifier
from skbm._models.potts.pair_list import PairList


def test_a_score_does_not_change_what_is_learnt_next():
    X = load_digits().data[:300]
    seen = RBM(8, n_iter=100, random_state=0).fit(X)
    unseen = copy.deepcopy(seen)
    seen.score(X)
    assert_array_equal(seen.partial_fit(X).components_, unseen.partial_fit(X).components_)


def test_an_edit_of_the_calibrated_biases_is_trained_on():
    X = load_digits().data[:300]
    edited = RBM(8, n_iter=100, random_state=0).fit(X)
    plain = copy.deepcopy(edited)
    edited.intercept_visible_[3] += 5
    found, usual = (m.set_params(learning_rate=1e-9).partial_fit(X) for m in (edited, plain))
    assert_allclose(
        found.intercept_visible_ - usual.intercept_visible_, 5 * np.eye(64)[3], atol=1e-4
    )


@pytest.mark.parametrize("model", [RBM(4, n_iter=3), RBMClassifier(4, n_iter=3)], ids=repr)
def test_dir_and_the_display_compute_nothing(model):
    model = copy.copy(model).set_params(random_state=0).fit(*load_digits(return_X_y=True))
    before = pickle.dumps(model)
    assert "intercept_visible_" in dir(model)
    assert "components_" in model._repr_html_()
    assert pickle.dumps(model) == before


BAND = sparse.eye_array(5, k=1) + sparse.eye_array(5, k=-1)


@pytest.mark.parametrize(
    "model",
    [
        PottsMachine(connectivity=BAND),
        make_pipeline(BoltzmannMachine(connectivity=sparse.csr_matrix(BAND))),
        BoltzmannClassifier(BoltzmannMachine(connectivity=BAND)),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_sparse_mask_is_displayed(model):
    assert "8 stored elements" in model._repr_html_()


def test_looking_at_a_masked_potts_machine_builds_no_dense_couplings(monkeypatch):
    model = PottsMachine(connectivity=BAND, solver="pseudolikelihood", n_iter=1)
    model.fit(["MKVLE", "MRVLD"])
    monkeypatch.setattr(PairList, "couplings", lambda _: pytest.fail("They were built."))
    assert {"couplings_", "pairs_"} <= set(dir(model))
    assert "pair_couplings_" in model._repr_html_()
