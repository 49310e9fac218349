"""The choice of 8-bit and 16-bit kernels. ``test_conformance.py`` checks what they draw."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit

from skbm import Network
from skbm._algorithms import annealing
from skbm._kernels import block_sweeps
from skbm._models.graph import rounding
from skbm._models.graph.graph import Graph
from skbm._models.graph.rounding import Rounded, exact_step, field_reach
from skbm._models.layered import model as layered
from skbm._models.units.units import Units


def ring(values):
    n = len(values)
    half = sparse.csr_array((values, (np.arange(n), np.roll(np.arange(n), 1))), shape=(n, n))
    return half + half.T


@given(st.lists(st.integers(-30, 30), min_size=3, max_size=9), st.floats(1e-9, 1e9))
def test_the_step_is_the_common_factor(whole, scale):
    graph = Graph(ring(scale * np.array(whole, float)), np.zeros(len(whole)))
    if any(whole):
        assert_allclose(
            exact_step(graph, field_reach(graph.start, graph.weights, graph.biases))[0],
            scale * np.gcd.reduce(whole),
        )


@pytest.mark.parametrize(("largest", "n_bits"), [(63, 8), (64, 16), (16_383, 16)])
def test_no_field_wraps(instruction_set, largest, n_bits):
    weights = ring(np.r_[1.0, np.full(99, largest)])
    net = Network(weights)
    assert Rounded(net._graph, 64).kernel.n_bits == n_bits
    found = net.anneal([(0.01, 3)], n_reads=64, initial=np.ones(100), random_state=0)
    assert found.states.all()


def test_weights_that_span_too_much_stay_in_floats():
    graph = Graph(ring(np.r_[1e7, np.full(99, 1.1)]), np.zeros(100))
    assert_array_equal(Rounded(graph, 64).serves(np.array([1e-7, 1.0]), 0.1), [True, False])


@pytest.mark.parametrize("n_reads", [2, 150])
def test_threads_and_traces_change_nothing(n_reads):
    net = Network(ring(np.random.default_rng(0).choice([-1.0, 1.0], 200)), spin=True)
    plain = net.anneal(n_reads=n_reads, n_sweeps=50, random_state=0).states
    for options in {"n_jobs": 2}, {"trace": True}:
        assert_array_equal(
            net.anneal(n_reads=n_reads, n_sweeps=50, random_state=0, **options).states, plain
        )


FORMS = pytest.mark.parametrize(
    ("form", "weight"), [("lanes", 1), ("lanes", 1.01), ("dense", 1), ("coloured", 1)]
)


def variance_inflation(weight, rule="gibbs"):
    """Of the mean energy of a call's reads, over what independent reads would give."""
    net = Network(ring(np.resize([1, weight], 300)), spin=True)
    options = {"n_reads": 64, "rule": rule, "initial": np.ones(300)}
    found = np.array(
        [net.anneal([(1.5, 4)], random_state=k, **options).energies for k in range(150)]
    )
    return 64 * found.mean(axis=1).var() / found.var(axis=1, ddof=1).mean()


@FORMS
@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_the_reads_of_a_call_are_independent(instruction_set, form, weight, rule, monkeypatch):
    monkeypatch.setattr(rounding, "cheapest_form", lambda *_: form)
    assert 0.6 < variance_inflation(weight, rule) < 1.5


def test_it_fails_if_the_reads_share_their_noise(monkeypatch):
    monkeypatch.setattr(annealing, "Rounded", lambda *both: Rounded(*both, shares_noise=True))
    assert variance_inflation(1) > 3


@FORMS
@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_the_noise_is_right_into_its_tails(instruction_set, form, weight, rule, monkeypatch):
    """Units with no edge, whose chances reach down to 1 in 20,000."""
    monkeypatch.setattr(rounding, "cheapest_form", lambda *_: form)
    fields = np.resize(np.arange(-10.0, 11), 21 * 20)
    weights = sparse.block_diag([sparse.csr_array((420, 420)), ring(np.array([1, 1, weight]))])
    net = Network(weights, np.append(fields, np.zeros(3)))
    found = net.anneal([(1, 12)], n_reads=8192, rule=rule, random_state=0).states[:, :420]
    counts, chances = found.reshape(-1, 21).sum(axis=0), expit(fields[:21])
    errors = (counts - 20 * 8192 * chances) / np.sqrt(20 * 8192 * chances * (1 - chances))
    assert abs(errors).max() < 4.5


def test_one_read_of_a_sparse_graph_sweeps_by_colours():
    graph = Graph(ring(np.ones(1000)), np.zeros(1000))
    assert Rounded(graph, 1).coloured
    assert not Rounded(graph, 64).coloured


def test_it_fails_if_rounded_sweeps_go_uncorrected():
    """So coarse a step makes another model, which only the Metropolis step corrects."""
    rng = np.random.default_rng(0)
    W, a, b = rng.normal(0, 0.006, (5, 300)), rng.normal(size=5), np.full(300, 3.0)
    W = abs(W) % 2**-7  # every weight rounds to zero
    model = layered.LayeredModel(W, a - 1, b, np.zeros(305), Units.of_bits(5))
    rounded = layered.Weights(W, a - 1, b, model.visible.kernels())
    rounded.round(400)
    model.rounded_weights, states = rounded, oracle.every_state(5)
    chances = oracle.softmax(states @ (a - 1) + np.logaddexp(0, states @ W + b).sum(axis=1))

    def p_value(sweep):
        chains = model.population(4000, rng)
        sweep(chains.chains)
        return oracle.fit_p_value(chains.states()[:, :5], states, chances)

    corrected = p_value(
        lambda chains: block_sweeps.corrected_sweeps(rounded, chains, 60, 2, 0, 4000)
    )
    ones = np.ones((20, 1), np.float32)
    plain = p_value(
        lambda chains: block_sweeps.sweep(rounded, chains, ones, True, True, 1, None, 0, 4000)
    )
    assert plain < 1e-9 < oracle.SIGNIFICANCE < corrected


def pairs_beside(scale, huge):
    """40 free pairs of one scale, and a last pair that a huge weight keeps apart."""
    pair = np.array([[0, 1.0], [1, 0]])
    weights = sparse.block_diag([2 * scale * pair] * 40 + [sparse.coo_array(-huge * scale * pair)])
    return Network(weights, np.r_[np.tile([-0.5, -1], 40) * scale, 0, 0])


@given(st.integers(-30, 30), st.integers(0, 25), st.sampled_from([1, 64]))
def test_small_weights_count_beside_a_huge_one(power, gap, n_reads):
    scale = 10.0**power
    net = pairs_beside(scale, 10.0**gap)
    chances = oracle.softmax([0, -0.5, -1, 0.5] / np.array(0.4))
    calls = (net.anneal([(0.4 * scale, 60)], n_reads=n_reads, random_state=k) for k in range(20))
    states = np.vstack([call.states for call in calls])
    assert_allclose((states[:, :80:2] & states[:, 1:80:2]).mean(), chances[3], atol=0.06)
    pair = net.enumerate(clamp=dict.fromkeys(range(2, 80), 0), temperature=0)
    assert pair.marginal([0, 1])[1, 1] == pytest.approx(1)


@pytest.mark.parametrize("huge", [1e5, 1e10, 1e20])
def test_minimize_solves_a_glass_beside_a_huge_weight(huge):
    weights, biases = oracle.random_weights(8, seed=0)
    lowest = Network(weights, biases).enumerate().energies.min()
    blocks = sparse.block_diag([weights] * 12 + [sparse.coo_array(huge * (np.eye(6) - 1))])
    found = Network(blocks, np.r_[np.tile(biases, 12), np.zeros(6)]).minimize(random_state=0)
    assert_allclose(found.best_energy, 12 * lowest)
