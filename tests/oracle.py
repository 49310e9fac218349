"""Plain NumPy versions of what the kernels compute. They share no code with the package."""

import itertools

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, softmax

SIGNIFICANCE = 1e-4


def random_weights(n, seed, density=1.0, scale=1.0):
    rng = np.random.default_rng(seed)
    upper = np.triu(rng.normal(0, scale, (n, n)) * (rng.random((n, n)) < density), 1)
    return upper + upper.T, rng.normal(0, scale / 2, n)


def every_state(n, values=(0, 1)):
    return np.array(list(itertools.product(values, repeat=n)), float).reshape(len(values) ** n, n)


def energy(weights, biases, states):
    return -((states @ weights) * states).sum(axis=-1) / 2 - states @ biases


def log_z(weights, biases, values=(0, 1)):
    return logsumexp(-energy(weights, biases, every_state(len(biases), values)))


def distribution(weights, biases, clamp=None, temperature=1.0, values=(0, 1)):
    """The states that a NaN-padded clamp allows, and their probabilities."""
    clamp = np.full(len(biases), np.nan) if clamp is None else np.asarray(clamp, float)
    free = np.isnan(clamp)
    states = np.tile(clamp, (2 ** free.sum(), 1))
    states[:, free] = every_state(free.sum(), values)
    return states, softmax(-energy(weights, biases, states) / temperature)


def clamped_to(row, n_units):
    return np.concatenate([row, np.full(n_units - len(row), np.nan)])


def log_likelihoods(weights, biases, rows):
    """log p of each row's first units, with the others and any NaN cells summed out."""
    totals = []
    for row in np.asarray(rows, float):
        states = distribution(weights, biases, clamped_to(row, len(biases)))[0]
        totals.append(logsumexp(-energy(weights, biases, states)))
    return np.array(totals) - log_z(weights, biases)


def posterior_means(weights, biases, rows):
    found = [distribution(weights, biases, clamped_to(row, len(biases))) for row in rows]
    return np.array([chances @ states for states, chances in found])


def likelihood_gradient(weights, biases, rows):
    """<s s'> clamped less <s s'> free. The diagonal is the biases' gradient."""

    def moments(clamp):
        states, chances = distribution(weights, biases, clamp)
        return states.T * chances @ states

    clamped = np.mean([moments(clamped_to(row, len(biases))) for row in rows], axis=0)
    return clamped - moments(None)


def fit_p_value(samples, states, chances):
    """Pearson's test of independent samples. Rare states are pooled until each bin expects 10."""
    position = {state.tobytes(): k for k, state in enumerate(states.astype(np.int8))}
    found, counts = np.unique(np.asarray(samples).astype(np.int8), axis=0, return_counts=True)
    observed = np.zeros(len(states))
    observed[[position[state.tobytes()] for state in found]] = counts
    expected = chances * len(samples)
    order = np.argsort(expected)
    starts = [0]
    pooled = 0.0
    for place, count in enumerate(expected[order], 1):
        pooled += count
        if pooled >= 10:
            starts.append(place)
            pooled = 0.0
    starts.pop()  # what is left over joins the last bin
    assert len(starts) > 1, "too few samples for a test"
    observed = np.add.reduceat(observed[order], starts)
    expected = np.add.reduceat(expected[order], starts)
    return stats.chisquare(observed, expected).pvalue


def gibbs(weights, biases, n_chains, n_sweeps, seed, together=False):
    """Sequential sweeps, or the classic mistake of drawing coupled units together."""
    rng = np.random.default_rng(seed)
    states = rng.integers(2, size=(n_chains, len(biases))).astype(float)
    groups = [slice(None)] if together else range(len(biases))
    for _, units in itertools.product(range(n_sweeps), groups):
        chances = expit(states @ weights[:, units] + biases[units])
        states[:, units] = rng.random(chances.shape) < chances
    return states
