"""Every population, through every algorithm, against enumeration."""

import contextlib
from typing import NamedTuple
from unittest import mock

import numpy as np
import oracle
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from skbm._algorithms import ais, annealing, missing_values, sampling
from skbm._algorithms.tempering import Ladders
from skbm._models.graph import population, rounding
from skbm._models.graph.graph import Graph
from skbm._models.graph.model import GraphModel
from skbm._models.interface import Marginals
from skbm._models.layered import model as layered
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import Units
from skbm._utils.threads import SERIAL

N_VISIBLE, N_UNITS = 6, 9
BLANK = np.full(N_VISIBLE, np.nan)
COUPLED = "coupled lanes", "coupled rows"
LAYERED = "layered", "rounded", *COUPLED
STATES = oracle.every_state(N_UNITS)


class Case(NamedTuple):
    kernel: str  # a graph's, where its rounding allows; or one of LAYERED
    n_chains: int
    clamps: str
    largest: float  # a weight that forbids two units to be on together
    smallest: float  # the scale of one unit's weights
    seed: int
    n_modes: int = 0  # arbitrary ones, since annealing from any mixture must be right


class Problem:
    """A model, the clamp of each chain, and the exact answers."""

    def __init__(self, case):
        self.case, self.rng = case, np.random.default_rng(case.seed)
        weights, biases = oracle.random_weights(N_UNITS, case.seed, scale=0.7)
        weights[2] *= case.smallest
        weights[:, 2] *= case.smallest
        weights[0, -1] = weights[-1, 0] = -case.largest
        base = self.rng.normal(0, 0.5, N_UNITS)
        if case.kernel in LAYERED:
            direct = weights[:N_VISIBLE, :N_VISIBLE]
            direct *= case.kernel in COUPLED
            weights[N_VISIBLE:, N_VISIBLE:] = 0
            if case.kernel == "coupled rows":  # lanes need every bit to be coupled
                direct[3] = direct[:, 3] = 0
            parts = weights[:N_VISIBLE, N_VISIBLE:], *np.split(biases, [N_VISIBLE])
            self.model = LayeredModel(*parts, base, Units.of_bits(N_VISIBLE))
            if len(own := np.flatnonzero(direct.any(axis=0))):
                scores = np.eye(N_VISIBLE)[:, own]
                self.model.lateral = Lateral(self.model.visible, scores, direct[np.ix_(own, own)])
                assert self.model.lateral.kernels.in_lanes == (case.kernel == "coupled lanes")
        else:
            if case.largest > 100:  # a large bias that a large weight cancels, as in a penalty
                weights[3, -2] = weights[-2, 3] = case.largest
                biases[3], biases[-2] = biases[3] - case.largest, 4 * case.largest
            self.model = GraphModel(Graph(sparse.csr_array(weights), biases), N_VISIBLE, base)
        if case.n_modes:
            means = self.rng.uniform(0.1, 0.9, (case.n_modes, N_VISIBLE))
            self.model.modes = Modes(
                self.model.visible, self.rng.dirichlet([3] * case.n_modes), means
            )
        self.weights, self.biases, self.base = weights, biases, base
        patterns = np.array([BLANK, BLANK, BLANK])
        patterns[1, [1, 4]], patterns[2, [0, 5]] = (1, 0), (0, 1)
        self.patterns = {"none": patterns[:1], "one": patterns[1:2], "each": patterns}[case.clamps]
        # Sorted, so that the first chains do not stand for the last.
        self.which = np.arange(case.n_chains) * len(self.patterns) // case.n_chains
        self.clamp = self.patterns[self.which] if case.clamps == "each" else self.patterns

    def population(self):
        clamp = None if self.case.clamps == "none" else self.clamp
        chains = self.model.population(self.case.n_chains, self.rng, clamp=clamp)
        chains.sweep(np.linspace(0, 1, 30)[:, None], SERIAL)
        return chains

    def log_weights(self, pattern, beta=1.0):
        """Of each visible state, at beta on the path from the base."""
        joint = -beta * oracle.energy(self.weights, self.biases, STATES)
        joint += (1 - beta) * STATES @ self.base
        allowed = ((STATES[:, :N_VISIBLE] == pattern) | np.isnan(pattern)).all(axis=1)
        return np.where(allowed, joint, -np.inf)

    def assert_samples(self, states, which):
        for k in np.unique(which):
            chances = oracle.softmax(self.log_weights(self.patterns[k])).reshape(2**N_VISIBLE, -1)
            found = states[which == k, :N_VISIBLE]
            p_value = oracle.fit_p_value(found, oracle.every_state(N_VISIBLE), chances.sum(axis=1))
            assert p_value > oracle.SIGNIFICANCE / 100

    def assert_draws(self, ladders, spacing):
        draws = []
        for _ in range(1 + 3000 // self.case.n_chains):
            ladders.advance(spacing, self.rng, SERIAL)
            draws.append(ladders.states())
        self.assert_samples(np.vstack(draws), np.tile(self.which, len(draws)))


def check_sweeps(problem):
    problem.assert_draws(Ladders.plain(problem.population()), 40)


def check_long_runs(problem):
    """Rounding must not build up within a call: the same noise leads where short calls lead."""
    if problem.case.kernel == "rounded":  # its sums are whole, and its runs follow the calls
        return
    chains = problem.population()
    every = np.arange(problem.case.n_chains).repeat(1 + 32 // problem.case.n_chains)[-64:]
    long, short = (chains.take(every, np.random.default_rng(0)) for _ in range(2))
    long.sweep(np.ones((10_000, 1)), SERIAL)
    for _ in range(100):
        short.sweep(np.ones((100, 1)), SERIAL)
    assert (long.states() != short.states()).any(axis=1).mean() < 0.1


def check_tempering(problem):
    betas = np.array([1, 0.5, 1e-7, 0])
    ladders = Ladders.plain(problem.population()).at(betas, problem.rng)
    if problem.case.n_chains == 1:
        ladders.advance(3000, problem.rng, SERIAL)
    else:
        problem.assert_draws(ladders, 16)
    rates = []
    for k in np.unique(problem.which):
        cold, hot = (problem.log_weights(problem.patterns[k], beta) for beta in betas[:2])
        if problem.case.kernel in LAYERED:  # it swaps with the hidden units summed out
            cold, hot = (oracle.logsumexp(w.reshape(2**N_VISIBLE, -1), axis=1) for w in (cold, hot))
        pairs = np.outer(oracle.softmax(cold), oracle.softmax(hot))
        rates.append(np.minimum(pairs, pairs.T).sum())
    exact = np.average(rates, weights=np.unique(problem.which, return_counts=True)[1])
    assert_allclose(ladders.swap_rates[0], exact, atol=0.04)


def check_ais(problem):
    n_chains = 32 * (1 + problem.case.n_chains // 32)
    annealed = ais.run_ais(problem.model, problem.patterns, n_chains, 300, problem.rng, SERIAL)
    found, errors = annealed.log_totals()
    exact = [oracle.logsumexp(problem.log_weights(pattern)) for pattern in problem.patterns]
    assert (abs(found - exact) < 4 * errors + 1e-3).all()
    assert (errors < 3 / n_chains**0.5).all()


def check_sampling(problem):
    model, rng = problem.model, problem.rng
    if problem.case.clamps == "each":
        which = np.arange(900) * 3 // 900
        states = sampling.sample_each(model, problem.patterns[which], rng, SERIAL)
    else:
        which, states = (
            np.zeros(3000, int),
            sampling.sample(model, 3000, problem.clamp, rng, SERIAL),
        )
    problem.assert_samples(states, which)


def check_missing_values(problem):
    model, rows = problem.model, problem.patterns
    exact = np.array([problem.log_weights(pattern) for pattern in rows])

    def too_costly(rows):
        return Marginals(np.full(len(rows), np.nan), np.zeros((len(rows), N_UNITS)))

    for by_chains, tolerance in (False, 1e-6), (True, 0.08):
        lists_completions = not by_chains and problem.case.kernel in COUPLED  # its only exact way
        with contextlib.ExitStack() as stack:
            stack.enter_context(
                mock.patch.object(missing_values, "MAX_COMPLETIONS", 64 * lists_completions)
            )
            if by_chains:
                stack.enter_context(mock.patch.object(model, "exact_marginals", too_costly))
            means = np.hstack(
                [
                    missing_values.visible_means(model, rows),
                    missing_values.hidden_means(model, rows),
                ]
            )
            assert_allclose(means, oracle.softmax(exact, axis=1) @ STATES, atol=tolerance)
            totals = oracle.logsumexp(exact, axis=1)
            assert_allclose(
                missing_values.log_weights(model, rows), totals, rtol=0, atol=4 * tolerance
            )
            which = np.arange(900) % len(rows)
            problem.assert_samples(missing_values.draw(model, rows[which], problem.rng), which)


@contextlib.contextmanager
def preferring(kernel):
    """Makes that kernel the fastest, and leaves the guards against rounding in place."""
    with (
        mock.patch.object(population, "fastest_kernel", lambda *_: kernel),
        mock.patch.object(layered, "FEWEST_TO_ROUND", 0 if kernel == "rounded" else np.inf),
    ):
        yield


CASES = st.builds(
    Case,
    st.sampled_from([*LAYERED, "lanes", "sparse", "dense"]),
    st.sampled_from([1, 33, 600]),
    st.sampled_from(["none", "one", "each"]),
    st.sampled_from([1.0, 1e2, 1e6]),
    st.sampled_from([1.0, 1e-3]),
    st.integers(0, 999),
    st.sampled_from([0, 3]),
)
CHECKS = [
    check_sweeps,
    check_long_runs,
    check_tempering,
    check_ais,
    check_sampling,
    check_missing_values,
]


@pytest.mark.slow
@pytest.mark.parametrize("check", CHECKS)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(CASES)
@example(Case("sparse", 1, "none", 1e6, 1e-3, 0))
@example(Case("layered", 33, "each", 1e6, 1e-3, 0))
@example(Case("rounded", 33, "each", 1e2, 1e-3, 0))
@example(Case("coupled lanes", 33, "each", 1e2, 1.0, 0, 3))
@example(Case("coupled rows", 33, "each", 1.0, 1.0, 0))
@example(Case("lanes", 33, "each", 1.0, 1.0, 0))
def test_conformance(instruction_set, check, case):
    with preferring(case.kernel):
        check(Problem(case))


@pytest.mark.parametrize("metropolis", [False, True])
@pytest.mark.parametrize(
    ("form", "n_bits", "shares_noise"),
    [
        *(("lanes", n_bits, shares) for n_bits in (8, 16) for shares in (False, True)),
        ("dense", 16, False),
        ("coloured", 16, False),
    ],
)
@pytest.mark.parametrize(("n_chains", "clamps"), [(1, "one"), (33, "none"), (600, "each")])
@pytest.mark.slow
def test_narrow_kernels(
    instruction_set, form, n_bits, metropolis, n_chains, clamps, shares_noise, monkeypatch
):
    monkeypatch.setattr(rounding, "_FEWEST_UNITS", 0)
    monkeypatch.setattr(rounding, "cheapest_form", lambda *_: form)
    problem = Problem(Case("lanes", n_chains, clamps, 2.0, 1.0, n_chains))
    if n_bits == 8:
        problem.weights, problem.biases = (
            np.rint(4 * x) / 4 for x in (problem.weights, problem.biases)
        )
        problem.model.graph = Graph(sparse.csr_array(problem.weights), problem.biases)
    chains, rounded = (
        problem.population(),
        rounding.Rounded(problem.model.graph, n_chains, shares_noise),
    )
    assert rounded.kernel.n_bits == n_bits
    assert rounded.serves(np.ones(1), 0.01).all()
    chains.metropolis, draws = metropolis, []
    for _ in range(1 + 6000 // n_chains):
        annealing.cool(chains, rounded, np.ones(40), SERIAL)
        draws.append(chains.states())
    problem.assert_samples(np.vstack(draws), np.tile(problem.which, len(draws)))


def slow_rows_last():
    """Two wells that a clamp removes from the first rows, and leaves in the last."""
    weights, biases = 2.0 * (1 - np.eye(12)), np.full(12, -10.83)
    clamps = np.full((1256, 12), np.nan)
    clamps[:256] = 1
    model = GraphModel(Graph(sparse.csr_array(weights), biases), 12, np.zeros(12))
    found = sampling.sample_each(model, clamps, np.random.default_rng(0), SERIAL)[256:]
    states, chances = oracle.distribution(weights, biases)
    assert_allclose(found.mean(), (chances @ states).mean(), atol=0.035)


@pytest.mark.slow
def test_every_row_of_a_clamp_is_watched():
    slow_rows_last()


def test_it_fails_if_only_the_first_rows_are_watched(monkeypatch):
    whole = sampling.burn_in
    monkeypatch.setattr(sampling, "_ROWS_AT_ONCE", 10**6)
    monkeypatch.setattr(
        sampling, "burn_in", lambda m, chains, groups, *rest: whole(m, chains, groups[:512], *rest)
    )
    with pytest.raises(AssertionError):
        slow_rows_last()


def test_it_fails_if_spare_lanes_count_as_swaps(monkeypatch):
    def with_spare_lanes(ladders):
        used = len(ladders.members) / (-(-len(ladders.members) // 32) * 32)
        return used * ladders._chances / ladders._offers.clip(1) + 1 - used

    monkeypatch.setattr(Ladders, "swap_rates", property(with_spare_lanes))
    with pytest.raises(AssertionError):
        check_tempering(Problem(Case("lanes", 33, "each", 1.0, 1.0, 0)))


@pytest.mark.parametrize("kernel", ["sparse", "dense"])
def test_it_fails_if_cached_fields_may_drift(kernel, monkeypatch):
    monkeypatch.setattr(population.GraphPopulation, "allowed_error", np.inf)
    with preferring(kernel), pytest.raises(AssertionError):
        check_long_runs(Problem(Case(kernel, 1, "none", 1e6, 1e-3, 0)))
