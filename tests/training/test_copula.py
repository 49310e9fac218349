"""A rare value cannot outweigh the common ones."""

import numpy as np
import pandas as pd

from skbm import RBM


def test_a_rare_amount_beside_a_rare_category_digs_no_mode():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=600), "g": rng.choice(["a", "b"], 600), "award": 0.0})
    X.loc[:2, ["g", "award"]] = "c", 500.0
    rbm = RBM(4, visible={"award": "ordinal"}, alpha=0.01, random_state=0).fit(X)
    rare, usual = rbm.free_energy(X[:3]), rbm.free_energy(X[3:])
    assert rare.min() > np.median(usual)
