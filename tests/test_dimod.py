import pickle
import unittest

import dimod
import dimod.testing
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbm import Network
from skbm.dimod import BoltzmannSampler, MinimizingSampler

sample = BoltzmannSampler().sample


@dimod.testing.load_sampler_bqm_tests(BoltzmannSampler)
class TestAsDimodDoes(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(BoltzmannSampler())


@dimod.testing.load_sampler_bqm_tests(MinimizingSampler)
class TestMinimizingAsDimodDoes(unittest.TestCase):
    def test_api(self):
        dimod.testing.assert_sampler_api(MinimizingSampler())


@pytest.fixture(params=["SPIN", "BINARY"])
def bqm(request):
    return dimod.generators.gnp_random_bqm(
        ["z", 3, ("a", 1), 0, "b"], 0.8, request.param, random_state=0
    )


def test_conversion_keeps_energies_and_labels(bqm):
    net = pickle.loads(pickle.dumps(Network.from_bqm(bqm)))
    listed = net.enumerate()
    assert_allclose(listed.energies, bqm.energies((listed.states, net.labels)))
    assert net.to_bqm() == bqm


@pytest.mark.parametrize("rule", ["Gibbs", "Metropolis"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.slow
def test_a_constant_schedule_gives_the_boltzmann_distribution(bqm, rule, shuffled):
    options = {"proposal_acceptance_criteria": rule, "randomize_order": shuffled, "seed": 0}
    found = sample(
        bqm,
        beta_schedule_type="custom",
        beta_schedule=[0.7],
        num_sweeps_per_beta=50,
        num_reads=5000,
        **options,
    )
    dimod.testing.assert_sampleset_energies(found, bqm)
    net = Network.from_bqm(bqm)
    exact = net.enumerate(temperature=1 / 0.7)
    states = found.record.sample[:, [found.variables.index(label) for label in net.labels]]
    assert oracle.fit_p_value(states, exact.states, exact.probabilities) > oracle.SIGNIFICANCE


def test_fixed_variables(bqm):
    best = dimod.ExactSolver().sample(bqm).filter(lambda row: row.sample["z"] == 1).first
    found = sample(bqm, fixed_variables={"z": 1}, num_reads=20, seed=0)
    assert all(row["z"] == 1 for row in found.samples())
    assert_allclose(found.first.energy, best.energy)
    assert MinimizingSampler().sample(bqm, fixed_variables={"z": 1}).first.sample == best.sample


def test_initial_states_are_matched_by_label():
    bqm = dimod.BQM({"b": 0, "a": 0}, {"ab": 1}, 0, "SPIN")
    start = np.array([[1, 0], [0, 0]]), ["a", "b"]
    start = dimod.SampleSet.from_samples(start, "BINARY", energy=0)
    found = sample(
        bqm, initial_states=start, num_sweeps=0, num_reads=3, initial_states_generator="tile"
    )
    assert [dict(row) for row in found.samples(sorted_by=None)] == [
        {"a": a, "b": -1} for a in (1, -1, 1)
    ]


def test_seeds_ranges_and_interrupts(bqm):
    hot = {"beta_range": [0, 0.1], "beta_schedule_type": "linear", "num_reads": 70, "seed": 1}
    assert_array_equal(sample(bqm, **hot).record, sample(bqm, n_jobs=2, **hot).record)
    assert sample(bqm, **hot).info["beta_range"] == [0, 0.1]
    answers = iter([False] * 39 + [True])
    assert len(sample(bqm, interrupt_function=answers.__next__, **hot)) == 40
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning):
        sample(bqm, num_sweep=3)


@pytest.mark.parametrize(
    "options",
    [
        {"beta_range": [-1, 1]},
        {"beta_range": [0, 1]},
        {"beta_schedule": [1, 2]},
        {"beta_schedule": [np.nan], "beta_schedule_type": "custom"},
        {"num_sweeps": 7, "num_sweeps_per_beta": 2},
        {"fixed_variables": {"z": 2}},
        {"fixed_variables": {"absent": 1}},
        {"proposal_acceptance_criteria": "greedy"},
    ],
    ids=str,
)
def test_bad_arguments_are_named(bqm, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sample(bqm, **options)


@pytest.mark.parametrize("largest", [1, 1e9])
def test_each_read_visits_in_its_own_order(largest):
    """One sweep of n random picks misses a share 1 / e of the variables."""
    bqm = dimod.BQM(dict.fromkeys(range(1000), 1), {}, 0, "SPIN")
    bqm.set_linear(0, largest)
    start = {"initial_states": ([[1] * 1000], range(1000)), "initial_states_generator": "tile"}
    reads = sample(bqm, (30, 30), 40, 1, randomize_order=True, seed=0, **start)
    assert len(reads.aggregate()) == 40
    assert_allclose((reads.record.sample == 1).mean(), np.exp(-1), atol=0.01)


def test_an_interrupt_that_raises_and_a_beta_of_minus_zero(bqm):
    assert len(sample(bqm, num_reads=5, interrupt_function=lambda: 1 / 0)) == 1
    hot = sample(bqm, beta_schedule_type="custom", beta_schedule=[-0.0], num_reads=2000, seed=0)
    assert_allclose((hot.record.sample == 1).mean(axis=0), 0.5, atol=0.05)


@pytest.mark.parametrize("spacing", ["geometric", "linear"])
def test_an_infinite_beta_descends_to_a_local_minimum(spacing):
    bqm = dimod.generators.gnp_random_bqm(30, 0.3, "SPIN", random_state=0)
    samples = BoltzmannSampler().sample(
        bqm, [0.1, np.inf], 8, 200, 1, spacing, seed=0, interrupt_function=False
    )
    assert len(samples) == 8
    for state, energy in zip(samples.record.sample, samples.record.energy, strict=True):
        flipped = state * (1 - 2 * np.eye(30, dtype=int))
        assert bqm.energies((flipped, samples.variables)).min() >= energy
