"""Annealing finds ground states, on its own schedule."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import block_diag

from skbm import Network

GLASS = np.sign(oracle.random_weights(300, seed=0, density=0.02)[0])


def mean_energy(weights):
    states = Network(weights, spin=True).anneal(n_reads=64, n_sweeps=300, random_state=0).states
    return oracle.energy(GLASS, np.zeros(300), states[:, :300]).mean()


@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_the_automatic_schedule_finds_the_ground_state(rule):
    net = Network(*oracle.random_weights(20, seed=0), spin=True)
    options = {"rule": rule, "n_reads": 512, "random_state": 0}
    result = net.anneal(**options)
    assert np.isclose(result.energies, net.enumerate().energies.min()).mean() > 0.5
    assert sum(sweeps for _, sweeps in result.schedule) == 1000
    assert_array_equal(net.anneal(result.schedule, **options).states, result.states)


def test_quality_ignores_the_scale_and_odd_couplings():
    tiny = GLASS.copy()
    tiny[0, 1] = tiny[1, 0] = 1e-9
    pair = np.array([[0, 1], [1, 0]])
    plain = mean_energy(GLASS)
    quenched = Network(GLASS, spin=True).anneal([(0, 300)], random_state=0).energies.mean()
    assert plain < quenched - 50
    for weights in GLASS * 1e-6, GLASS * 1e6, tiny, block_diag(GLASS, 1e-9 * pair, 1e4 * pair):
        assert_allclose(mean_energy(weights), plain, atol=2.5)


def test_parts_on_different_scales_are_all_annealed():
    assert mean_energy(block_diag(GLASS, 1000 * GLASS)) < 0.97 * mean_energy(GLASS)


def test_the_trace_holds_each_sweep():
    net, schedule = Network(GLASS, spin=True, offset=5), [(3, 4), (0.5, 6)]
    result = net.anneal(schedule, n_reads=3, trace=True, random_state=0)
    assert result.trace.shape == (3, 10)
    assert_allclose(
        result.trace[:, 3], net.anneal(schedule[:1], n_reads=3, random_state=0).energies
    )
    assert_allclose(result.trace[:, -1], net.energy(result.states))


@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_an_isolated_unit_is_on_at_its_true_rate(rule):
    biases = np.array([0, 0.01, 1])
    result = Network(np.zeros((3, 3)), biases).anneal(
        [(1, 10)], n_reads=10_000, initial=[1, 1, 1], rule=rule, random_state=0
    )
    assert_allclose(result.states.mean(axis=0), oracle.expit(biases), atol=0.02)


@given(
    st.integers(1, 6), st.integers(0, 99), st.sampled_from([np.array, np.triu, sparse.coo_array])
)
def test_a_qubo_keeps_its_energies(n, seed, form):
    Q, states = form(np.random.default_rng(seed).normal(size=(n, n))), oracle.every_state(n)
    assert_allclose(
        Network.from_qubo(Q).energy(states), (states @ Q * states).sum(axis=1), atol=1e-12
    )


@pytest.mark.parametrize("values", [(-1, 1), (0, 1)])
def test_a_hopfield_network_recalls_its_patterns(values):
    rng = np.random.default_rng(0)
    patterns = rng.choice(values, (10, 200))
    net = Network.hopfield(patterns)
    cues = np.where(
        rng.permuted(np.tile(np.arange(200) < 40, (10, 1)), axis=1),
        sum(values) - patterns,
        patterns,
    )
    assert_array_equal(net.anneal([(0, 20)], initial=cues).states, patterns)
    parts = np.where(np.arange(200) < 100, patterns, np.nan)
    assert_array_equal(net.anneal(clamp=parts, random_state=0).states, patterns)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: net.anneal(initial=np.ones(300)), "initial needs a schedule"),
        (lambda net: net.anneal([(1, 5)], n_sweeps=9), "n_sweeps sets the automatic"),
        (lambda net: net.anneal(rule="greedy"), "rule must be"),
        (lambda _: Network.from_qubo([[np.nan]]), "Q contains NaN"),
        (lambda _: Network.hopfield([[0, 1, -1]]), "patterns holds -1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Network(GLASS, spin=True))


def test_a_few_cheap_units_freeze_beside_dear_ones():
    net = Network(np.zeros((100, 100)), np.r_[np.full(96, 1e4), np.ones(4)])
    warm = [(heat, sweeps) for heat, sweeps in net.anneal().schedule if heat]
    assert net.anneal(warm, n_reads=320, random_state=0).states.all(axis=1).mean() > 0.95
    assert not [heat for heat, _ in warm if 1 < heat < 500]


def test_a_knapsacks_slack_equation_is_met():
    items = np.random.default_rng(1).integers(1000, 80_000, 22)
    room = int(items.sum() * 0.55)
    sizes = np.r_[items, 2.0 ** np.arange(room.bit_length())]
    net = Network.from_qubo(50 * (np.outer(sizes, sizes) - np.diag(2 * room * sizes)))
    assert (net.anneal(n_reads=256, random_state=0).states @ sizes == room).mean() > 0.25


@pytest.mark.parametrize("n", [50, 200])
def test_metropolis_does_not_carry_domain_walls(n):
    ring = np.roll(np.eye(n), 1, axis=0)
    found = Network(ring + ring.T, spin=True).anneal(n_reads=128, rule="metropolis", random_state=0)
    assert found.energies.mean() < -0.9 * n


def test_a_qubo_as_a_dict():
    net = Network.from_qubo({("y", "x"): 2, ("x", "y"): 1, ("x", "x"): -1})
    assert net.labels == ["y", "x"]
    assert_array_equal(net.energy([[1, 0], [0, 1], [1, 1]]), [0, -1, 2])
    assert Network.from_qubo({(1, 1): 5, (0, 1): 1}).energy([0, 1]) == 5
    with pytest.raises(ValueError, match="pairs as keys"):
        Network.from_qubo({"x": 1})
