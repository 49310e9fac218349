"""What "auto" chooses follows the work."""

import warnings

import numpy as np
import pytest
from scipy import sparse

from skbm import RBM


def test_grey_levels_get_a_fit_for_features_unless_binarize_is_set(digits):
    X = digits[0]
    assert RBM(64, n_iter=1).fit(X).optimizer_ == "sgd"
    assert RBM(64, n_iter=1, binarize=8).fit(X).optimizer_ == "adam"
    assert RBM(64, n_iter=1).fit(X > 8).optimizer_ == "adam"


def test_budgets_follow_the_work(bits):
    def n_updates(X):
        model = RBM(8, random_state=0).fit(X)
        return model.n_iter_ * -(-len(X) // model.batch_size_)

    assert n_updates(np.ones((50, 4))) == 1
    assert n_updates(bits[:20]) < n_updates(bits) / 10


@pytest.mark.slow
def test_a_long_default_fit_warns_at_the_start():
    X = sparse.random_array((50_000, 20_000), density=1e-4, rng=0, format="csr") > 0
    with pytest.raises(UserWarning, match="minutes on one thread"), warnings.catch_warnings():
        warnings.filterwarnings("error", "This fit")
        RBM().fit(X)
