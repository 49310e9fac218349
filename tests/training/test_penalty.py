"""Held-out rows strengthen the penalty, and huge weights do not remove it."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbm import RBM


def answers(n_rows):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(n_rows, 1)) + rng.normal(size=(n_rows, 16))
    return pd.DataFrame(np.digitize(traits, [-1.2, 0, 0.8, 1.6])).add_prefix("q")


@pytest.mark.slow
def test_held_out_rows_strengthen_the_penalty_of_a_small_noisy_table():
    train, test = answers(2300)[:300], answers(2300)[300:]
    chosen, usual = (RBM(alpha=alpha, random_state=0).fit(train) for alpha in ("auto", 1.5 / 300))
    assert chosen.alpha_ > 2 * usual.alpha_
    assert chosen.score(test) > usual.score(test) + 0.3


def test_huge_weights_leave_a_penalty():
    X = answers(200)
    alphas = [RBM(2, n_iter=1).fit(X, sample_weight=np.full(200, w)).alpha_ for w in (1, 5, 1e9)]
    assert_allclose(alphas, 1.5 / np.array([200, 1000, 10_000]))
