"""``Network``, against enumeration."""

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from skbm import Network

HINTON = [[0, 0, 2, 0], [0, 0, 0, 1], [2, 0, 0, -1], [0, 1, -1, 0]]


def test_worked_example():
    net = Network(HINTON)
    assert net.energy([1, 0, 1, 1]) == -1
    assert round(np.exp(net.log_partition().value), 2) == 39.69
    assert_array_equal(net.enumerate().marginal([0, 1]).round(3), [[0.085, 0.144], [0.305, 0.466]])


@given(st.integers(1, 8), st.integers(0, 99), st.booleans(), st.floats(0.2, 5), st.booleans())
def test_enumeration_equals_the_oracle(n, seed, spin, temperature, as_sparse):
    weights, biases = oracle.random_weights(n, seed, density=0.6)
    values = (-1, 1) if spin else (0, 1)
    clamp = np.random.default_rng(seed).choice([*values, np.nan, np.nan], n)
    net = Network(sparse.coo_array(weights) if as_sparse else weights, biases, spin=spin)
    found = net.enumerate(clamp=clamp, temperature=temperature)
    states, chances = oracle.distribution(weights, biases, clamp, temperature, values)
    assert_array_equal(found.states, states)
    assert_allclose(found.probabilities, chances)
    assert_allclose(found.energies, oracle.energy(weights, biases, states), atol=1e-12)


@pytest.mark.parametrize("spin", [False, True])
def test_samples_match_enumeration(spin):
    net = Network(*oracle.random_weights(8, seed=3, scale=0.6), spin=spin)
    options = {"clamp": {2: 1}, "temperature": 1.5}
    samples, exact = net.sample(20_000, random_state=0, **options), net.enumerate(**options)
    assert samples.dtype == np.int8
    assert oracle.fit_p_value(samples, exact.states, exact.probabilities) > oracle.SIGNIFICANCE


def test_each_chain_keeps_its_own_clamp():
    net = Network(*oracle.random_weights(70, seed=0, scale=0.1))
    clamp = np.random.default_rng(0).choice([0, 1, np.nan], (45, 70))
    known = ~np.isnan(clamp)
    assert_array_equal(net.sample(clamp=clamp, random_state=0)[known], clamp[known])
    assert_array_equal(net.anneal([(1, 5), (0, 5)], clamp=clamp).states[known], clamp[known])


def test_annealing_finds_the_ground_state():
    net = Network(*oracle.random_weights(16, seed=0), spin=True)
    result = net.anneal([(5, 20), (2, 20), (1, 20), (0, 10)], random_state=0)
    assert_allclose(result.best_energy, net.enumerate().energies.min())
    assert_allclose(result.energies, net.energy(result.states))


def test_zero_temperature_follows_the_field_and_keeps_ties():
    net = Network(np.zeros((3, 3)), [1, -1, 0])
    result = net.anneal([(0, 1)], initial=[[0, 1, 0], [0, 1, 1]])
    assert_array_equal(result.states, [[1, 0, 0], [1, 0, 1]])


@pytest.mark.parametrize("rule", ["gibbs", "metropolis"])
def test_infinite_temperature_is_a_fair_coin(rule):
    net = Network(*oracle.random_weights(4, seed=0, scale=100))
    result = net.anneal([(np.inf, 1)], n_reads=8000, initial=[1] * 4, rule=rule, random_state=0)
    fair = oracle.every_state(4), np.full(16, 1 / 16)
    assert oracle.fit_p_value(result.states, *fair) > oracle.SIGNIFICANCE


@pytest.mark.parametrize("density", [0.03, 1.0])
def test_threads_never_change_a_result(density):
    net = Network(*oracle.random_weights(150, seed=0, density=density, scale=0.1))
    one, three = ({"random_state": 0, "n_jobs": n_jobs} for n_jobs in (1, 3))
    assert_array_equal(net.sample(100, **one), net.sample(100, **three))
    schedule = [(1, 30)]
    first, second = (net.anneal(schedule, n_reads=100, **options) for options in (one, three))
    assert_array_equal(first.states, second.states)


@pytest.mark.parametrize("make", [int, np.random.RandomState, np.random.default_rng])
def test_seeds_of_every_kind_repeat(make):
    net = Network(HINTON)
    assert_array_equal(net.sample(50, random_state=make(1)), net.sample(50, random_state=make(1)))
    assert (net.sample(50, random_state=make(1)) != net.sample(50, random_state=make(2))).any()


def test_a_network_is_immutable():
    weights = np.array(HINTON, float)
    net = Network(weights)
    weights[:] = 0
    assert net.energy([1, 0, 1, 1]) == -1
    with pytest.raises(ValueError, match="read-only"):
        net.weights[0, 1] = 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Network([[0, 1], [2, 0]]), "weights must be symmetric"),
        (lambda: Network([[0, np.nan], [np.nan, 0]]), "weights contains NaN"),
        (lambda: Network(sparse.csr_array([[0, np.inf], [np.inf, 0]])), "weights contains NaN"),
        (lambda: Network([[1, 0], [0, 0]]), "weights must have a zero diagonal"),
        (lambda: Network([[0, 1, 0]]), "weights must be a square"),
        (lambda: Network(HINTON, [1, 2]), "biases must be 4"),
        (lambda: Network(HINTON).sample(clamp={4: 1}), "clamp names unit 4"),
        (lambda: Network(HINTON).sample(clamp={0: -1}), "clamp sets unit 0"),
        (lambda: Network(HINTON, spin=True).sample(clamp=[0, 1, 1, 1]), "clamp holds 0"),
        (lambda: Network(HINTON).sample(5, clamp=np.ones((3, 4))), "clamp has 3 rows"),
        (lambda: Network(HINTON).sample(temperature=-1), "temperature"),
        (lambda: Network(HINTON).sample(temperature=np.nan), "temperature"),
        (lambda: Network(HINTON).anneal([(-1, 5)]), "schedule has a negative"),
        (lambda: Network(HINTON).anneal([(np.nan, 5)]), "schedule has a negative or NaN"),
        (lambda: Network(HINTON).anneal([1, 2, 3]), "schedule must be a list"),
        (lambda: Network(HINTON).energy([1, 0]), "states must have shape"),
        (lambda: Network(HINTON).energy([1, 0, 2, 1]), "states holds 2"),
        (lambda: Network(HINTON).sample(n_jobs=0), "n_jobs"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(st.integers(1, 6), st.integers(0, 99), st.booleans())
def test_spins_and_bits_convert_with_every_energy_kept(n, seed, spin):
    net = Network(*oracle.random_weights(n, seed), spin=spin, offset=0.7)
    bits, spins = oracle.every_state(n), 2 * oracle.every_state(n) - 1
    energies = net.energy(spins if spin else bits)
    assert_allclose(net.to_binary().energy(bits), energies, atol=1e-9)
    assert_allclose(net.to_spin().energy(spins), energies, atol=1e-9)
