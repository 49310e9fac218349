"""``Network.minimize``, its reduction and its merging, against enumeration."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbm import Network
from skbm._kernels.merging import merge
from skbm._models.graph.reduction import Reduction


@st.composite
def networks(draw, most):
    n, seed = draw(st.integers(1, most)), draw(st.integers(0, 999))
    weights, biases = oracle.random_weights(n, seed, draw(st.sampled_from([0.1, 0.25, 1.0])))
    if draw(st.booleans()):
        weights, biases = np.sign(weights), 0 * biases
    return Network(weights, biases, spin=draw(st.booleans()), offset=seed)


@given(networks(22), st.sets(st.integers(0, 21), max_size=3))
def test_it_finds_the_enumerated_minimum(net, held):
    clamp = {unit: 1 for unit in held if unit < net.n_units}
    lowest = net.enumerate(clamp=clamp).energies.min()
    found = net.minimize(clamp=clamp, target=lowest, random_state=0)
    assert_allclose(found.best_energy, lowest, atol=1e-9)
    assert_allclose(found.energies, net.energy(found.states))
    assert (found.states[:, list(clamp)] == 1).all()
    assert len(np.unique(found.states, axis=0)) == len(found.states)


@given(networks(10))
def test_a_reduction_gives_each_state_its_best_completion(net):
    reduction, every = Reduction(net._graph, np.inf), oracle.every_state(net.n_units)
    states = oracle.every_state(len(reduction.kept)).astype(np.int8)
    best = [
        net._graph.energies(every[(every[:, reduction.kept] == s).all(axis=1)]).min()
        for s in states
    ]
    assert_allclose(reduction.graph.energies(states), best, atol=1e-9)
    assert_allclose(net._graph.energies(reduction.restore(states)), best, atol=1e-9)


def test_merging_takes_the_better_side_of_each_cluster():
    pair = np.array([[0, 3.0], [3, 0]])
    graph = Network(
        sparse.block_diag([sparse.coo_array(pair)] * 3), [-1, -1, -2, -2, -1, -1]
    )._graph
    states, offers = np.int8([[1, 1, 1, 1, 0, 0]]), np.int8([[0, 0, 0, 0, 1, 1]])
    merge(graph.start, graph.index, graph.weights, graph.biases, states, offers)
    assert_array_equal(states, [[1, 1, 0, 0, 1, 1]])


@pytest.fixture(scope="module")
def torus():
    units = np.arange(1600).reshape(40, 40)
    others = np.concatenate([np.roll(units, 1, axis).ravel() for axis in (0, 1)])
    signs = np.random.default_rng(0).choice([-1.0, 1.0], 3200)
    half = sparse.csr_array((signs, (np.tile(units.ravel(), 2), others)))
    return Network(half + half.T, spin=True)


def test_it_beats_annealing_and_repeats_on_any_threads(torus, capsys):
    one, two = (torus.minimize(random_state=0, n_jobs=n, verbose=n > 1) for n in (1, 2))
    assert_array_equal(one.states, two.states)
    assert one.best_energy < torus.anneal(n_reads=128, n_sweeps=3000, random_state=0).best_energy
    assert "Minimizing" in capsys.readouterr().err


def test_the_shortest_time_limit_still_gives_a_local_minimum(torus):
    state = torus.minimize(time_limit=1e-6).best_state
    assert (state * (torus.weights @ state) >= 0).mean() > 0.99


@pytest.mark.parametrize(
    "options", [{"time_limit": 0}, {"target": np.nan}, {"clamp": np.ones((2, 1600))}]
)
def test_bad_arguments_are_named(torus, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        torus.minimize(**options)
