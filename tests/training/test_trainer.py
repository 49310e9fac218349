"""The deterministic parts of learning, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from skbm._kernels import gradient, layout
from skbm._models.graph.edges import Edges
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._models.layered.model import LayeredModel
from skbm._models.units.units import BINARY, GAUSSIAN, Units
from skbm._training.dataset import Block
from skbm._training.graph import GraphTrainer
from skbm._training.layered import LayeredTrainer
from skbm._training.plan import Plan
from skbm._utils.threads import SERIAL

N_VISIBLE, N_HIDDEN, N_ROWS, N_CHAINS, RATE = 70, 19, 21, 5, 0.01


class Optimiser:
    """SGD or Adam without its bias correction, then a proximal L1 step."""

    def __init__(self, adam, l1=0, l2=0):
        self.adam, self.l1, self.l2, self.momentum, self.power = adam, l1, l2, 0, 0

    def step(self, values, slopes):
        slopes, rate = slopes - self.l2 * values, RATE
        if self.adam:
            self.momentum = 0.9 * self.momentum + 0.1 * slopes
            self.power = 0.99 * self.power + 0.01 * (slopes**2 + 1e-14)
            slopes, rate = self.momentum, RATE / np.sqrt(self.power)
        moved = values + rate * slopes
        return np.sign(moved) * np.maximum(abs(moved) - rate * self.l1, 0) - values


@pytest.mark.parametrize("adam", [False, True])
@pytest.mark.parametrize("l1", [0, 0.3])
def test_the_optimiser(instruction_set, adam, l1):
    rng, twin = np.random.default_rng(0), Optimiser(adam, l1, 0.2)
    expected = rng.normal(0, 0.05, 48)
    values, moments = layout.padded(expected, 48), layout.aligned_zeros(2, 48)
    for slopes in rng.normal(size=(20, 48)):
        gradient.ascend(np.float32(slopes), values, *moments, adam, RATE, l1, 0.2)
        expected += twin.step(expected, slopes)
    assert_allclose(values, expected, atol=1e-5)


def plan(optimizer, alpha):
    return Plan("likelihood", "pcd", optimizer, RATE, N_ROWS, 1, 1, N_CHAINS, alpha, l1_ratio=0.25)


def step(trainer, rows, chains, shares):
    """One update, from chains that hold still."""
    rng, states = np.random.default_rng(0), np.pad(chains, ((0, 0), (0, N_HIDDEN)))
    population = trainer.population(N_CHAINS, rng, states, np.zeros((1, N_VISIBLE + N_HIDDEN)))
    population.log_weights(np.ones((1, 1)), SERIAL)  # which brings its fields up to date
    even = np.full(N_ROWS, 1 / N_ROWS, np.float32)
    block = Block(np.arange(N_ROWS), np.float32(rows), even, np.array([0, N_ROWS]), None, None)
    trainer.ascend(block, np.float32([RATE]), population, np.float32(shares), 0, rng, SERIAL)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
@pytest.mark.parametrize("fused", [False, True])
def test_the_learners_take_centred_steps(instruction_set, optimizer, fused):
    rng, adam = np.random.default_rng(0), optimizer == "adam"
    W, base = rng.normal(0, 0.3, (N_VISIBLE, N_HIDDEN)), rng.normal(size=N_VISIBLE + N_HIDDEN)
    a, b = rng.normal(size=N_VISIBLE), rng.normal(size=N_HIDDEN)
    if fused:
        model = LayeredModel(W, a, b, base, Units.of_bits(N_VISIBLE))
        trainer = LayeredTrainer(model, plan(optimizer, 0.01), N_ROWS, {})
    else:
        first, second = np.indices(W.shape).reshape(2, -1)
        edges = Edges(first, second + N_VISIBLE, N_VISIBLE, len(base))
        model = GraphModel(Graph(edges.matrix(W.ravel()), np.r_[a, b]), N_VISIBLE, base)
        trainer = GraphTrainer(model, edges, plan(optimizer, 0.01), {})
    mu, lam = np.split(expit(base), [N_VISIBLE])
    twins = Optimiser(adam, 0.0025, 0.0075), Optimiser(adam), Optimiser(adam)
    for _ in range(4):
        v = rng.integers(2, size=(N_ROWS + N_CHAINS, N_VISIBLE))
        shares = rng.dirichlet(np.ones(N_CHAINS))
        step(trainer, v[:N_ROWS], v[N_ROWS:], shares)
        signs, h = np.r_[np.full(N_ROWS, 1 / N_ROWS), -shares], expit(v @ W + b)
        change = twins[0].step(W, (v - mu).T * signs @ (h - lam))
        later = lam + 0.05 * (h[:N_ROWS].mean(axis=0) - lam)
        # The fused loop moves its running means before it moves the biases.
        a = a + twins[1].step(a, signs @ v) - change @ (later if fused else lam)
        W, b, lam = W + change, b + twins[2].step(b, signs @ h) - mu @ change, later
    found = trainer.model()
    if fused:
        assert_allclose(found.weights, W, atol=2e-4)
        assert_allclose(np.r_[found.visible_bias, found.hidden_bias], np.r_[a, b], atol=2e-4)
    else:
        assert_allclose(edges.weights_in(found.graph), W.ravel(), atol=2e-4)
        assert_allclose(found.graph.biases, np.r_[a, b], atol=2e-4)


def test_the_gaussian_precisions_gradient(instruction_set):
    """Against finite differences of the free energy, with a unit's conditional mean held still."""
    rng = np.random.default_rng(0)
    kinds = np.where(np.arange(N_VISIBLE) % 3, BINARY, GAUSSIAN)
    units = np.flatnonzero(kinds == GAUSSIAN)
    W, precisions = rng.normal(0, 0.1, (N_VISIBLE, N_HIDDEN)), rng.uniform(0.5, 2, len(units))
    a, b = rng.normal(0, 0.3, N_VISIBLE), rng.normal(size=N_HIDDEN)
    v = rng.integers(2, size=(N_ROWS + N_CHAINS, N_VISIBLE)).astype(float)
    v[:, units] = rng.normal(size=(len(v), len(units)))
    signs = np.r_[np.full(N_ROWS, 1 / N_ROWS), np.full(N_CHAINS, -1 / N_CHAINS)]

    def objective(log_factors):
        factors = np.ones(N_VISIBLE)
        factors[units] = np.exp(log_factors)
        own = v @ (a * factors) - v[:, units] ** 2 @ (precisions * factors[units]) / 2
        return signs @ (own + np.logaddexp(0, v * factors @ W + b).sum(axis=1))

    slopes = [(objective(h) - objective(-h)) / 2e-6 for h in 1e-6 * np.eye(len(units))]
    model = LayeredModel(W, a, b, np.zeros(N_VISIBLE + N_HIDDEN), Units(kinds, precisions))
    trainer = LayeredTrainer(model, plan("sgd", 0), N_ROWS, {})
    step(trainer, v[:N_ROWS], v[N_ROWS:], -signs[N_ROWS:])
    found = np.log(trainer.model().visible.gaussian.precisions / precisions) / RATE
    assert_allclose(found, slopes, atol=0.01)
    assert np.std(slopes) > 0.2
