"""The deterministic kernels against NumPy."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from skbm import Network
from skbm._models.affine import Affine


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("shape", [(1, 1), (15, 17), (130, 67), (67, 1001)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_row_sums_equal_a_matrix_product(instruction_set, dtype, tolerance, shape, container):
    rng = np.random.default_rng(0)
    matrix, bias = rng.normal(size=shape), rng.normal(size=shape[1])
    rows = rng.normal(size=(37, shape[0])) * (rng.random((37, shape[0])) < 0.4)
    affine, fields = Affine(matrix, bias, dtype), rows @ matrix + bias
    assert_allclose(affine.sigmoids(container(rows)), expit(fields), atol=tolerance)
    if dtype == np.float64:
        assert_allclose(affine.softplus_sums(container(rows)), np.logaddexp(0, fields).sum(axis=1))


def test_extreme_fields_stay_finite(instruction_set):
    bias = np.array([-1e30, -800, -30, 0, 30, 800, 1e30])
    affine = Affine(np.zeros((1, 7)), bias)
    assert_allclose(affine.sigmoids(np.ones((1, 1)))[0], expit(bias), atol=1e-300, rtol=1e-12)
    assert_allclose(affine.softplus_sums(np.ones((1, 1))), 1e30)


@pytest.mark.parametrize("spin", [False, True])
@pytest.mark.parametrize("density", [0.0, 0.2, 1.0])
def test_energies_and_log_z_equal_brute_force(instruction_set, spin, density):
    weights, biases = oracle.random_weights(11, seed=0, density=density)
    values = (-1, 1) if spin else (0, 1)
    net, states = Network(weights, biases, spin=spin, offset=3), oracle.every_state(11, values)
    assert_allclose(net.energy(states), oracle.energy(weights, biases, states) + 3, atol=1e-12)
    assert_allclose(net.log_partition().value, oracle.log_z(weights, biases, values) - 3)
