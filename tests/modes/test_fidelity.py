"""``fidelity_`` says how like the rows a model's samples are."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from skbm import RBM, Network

RING = np.roll(np.eye(10), 1, 0) + np.roll(np.eye(10), -1, 0)
X = (Network(0.5 * RING, spin=True).sample(1500, random_state=0) > 0) * 1.0


def test_the_audit_measures_the_pairs_and_its_advice_works():
    rbm = RBM(12, random_state=0).fit(X)
    assert rbm.fidelity_["mean_error"] < 0.1
    assert_allclose(rbm.fidelity_["pair_slope"], 1, atol=0.15)
    with pytest.warns(ConvergenceWarning, match="as strongly related.*Lower alpha"):
        rbm.set_params(alpha=0.03).fit(X)
    assert rbm.fidelity_["pair_slope"] < 0.7
