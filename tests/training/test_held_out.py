"""Which rows are held out."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from skbm._models.units.units import Units
from skbm._training.dataset import Dataset, UnitCoder
from skbm._training.held_out import make_folds


def labelled_table(X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    coder, none = UnitCoder(Units.of_bits(X.shape[1])), sparse.csr_array((len(y), 0), dtype="f4")
    labels = {"labels": np.int32(y), "n_classes": max(y) + 1, "covariates": none}
    return Dataset(X, np.arange(len(y)), weights, coder, **labels)


@given(st.lists(st.integers(1, 60), min_size=2, max_size=6), st.integers(0, 99))
def test_folds_are_disjoint_and_share_out_each_class(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    folds = make_folds(labelled_table(np.zeros((len(y), 1)), y), 0.2, np.random.default_rng(seed))
    assert bool(folds) == (sum(size for size in sizes if size > 1) >= 20)
    held = np.concatenate([[], *(fold.held_out.rows for fold in folds)])
    assert len(set(held)) == len(held)
    for training, held_out in folds:
        assert sorted([*training.rows, *held_out.rows]) == list(range(len(y)))
        assert set(training.labels) == set(y)
        assert_allclose(
            np.bincount(held_out.labels, minlength=len(sizes)), 0.2 * np.array(sizes), atol=1
        )
