"""Graph recovery finds the true edges, and their true weights."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbm import BoltzmannMachine, Network

CHAIN = np.eye(10, k=1) + np.eye(10, k=-1)


def recovered(X, **params):
    model = BoltzmannMachine(0, solver="pseudolikelihood", l1_ratio=1.0, random_state=0)
    return model.set_params(**params).fit(X).network_.weights


@pytest.mark.parametrize(("weight", "bias"), [(1.5, -3), (2.5, -2.5), (-1.5, 1.5)])
def test_edges_are_found_and_not_shrunk(weight, bias):
    X = Network(weight * CHAIN, np.full(10, bias)).sample(8000, random_state=0)
    weights = recovered(X)
    assert_array_equal(weights != 0, CHAIN != 0)
    assert_allclose(weights[CHAIN > 0].mean(), weight, rtol=0.06)


def test_independent_columns_get_no_edge():
    X = np.random.default_rng(0).random((3000, 12)) < np.linspace(0.03, 0.5, 12)
    assert not recovered(X).any()


def test_only_allowed_edges_are_chosen():
    X = Network(2 * CHAIN, np.full(10, -2)).sample(3000, random_state=0)
    allowed = ~np.eye(10, dtype=bool)
    allowed[0, 1] = allowed[1, 0] = False
    weights = recovered(X, connectivity=allowed)
    assert weights[0, 1] == 0
    assert weights[1, 2] > 1.5
