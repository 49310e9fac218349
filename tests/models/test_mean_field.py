"""Mean field, against plain NumPy."""

import numpy as np
import oracle
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit

from skbm._models.graph.exact import mean_field
from skbm._models.graph.graph import Graph


def test_mean_field(instruction_set):
    rng = np.random.default_rng(0)
    weights, biases = oracle.random_weights(20, seed=0, scale=0.4)
    values, free = rng.random((37, 20)), rng.random((37, 20)) < 0.6
    values[~free] = values[~free] > 0.5
    bounds, means = mean_field(Graph(sparse.csr_array(weights), biases), values, free)
    for _, unit in np.ndindex(200, 20):
        values[:, unit] = np.where(
            free[:, unit], expit(values @ weights[unit] + biases[unit]), values[:, unit]
        )
    entropies = oracle.stats.bernoulli.entropy(values).sum(axis=1)
    assert_allclose(means, values, atol=1e-7)
    assert_allclose(bounds, entropies - oracle.energy(weights, biases, values))
