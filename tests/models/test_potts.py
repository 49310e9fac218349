"""The Potts model and its chains, against enumeration."""

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from potts_oracle import every_sequence, log_weights, machine_of, random_potts
from scipy.special import logsumexp, softmax

from skbm._algorithms import ais, missing_values, sampling
from skbm._algorithms.tempering import Ladders
from skbm._models.potts.model import PottsModel
from skbm._models.potts.pair_list import PairList
from skbm._models.potts.tiles import CouplingTable
from skbm._utils.threads import SERIAL


@pytest.mark.parametrize(
    ("n_sites", "q", "whole", "n_chains"),
    [
        (7, 2, True, 33),
        (4, 5, False, 600),
        (4, 21, True, 600),
        (3, 32, False, 33),
        (5, 3, True, 1),
        (5, 5, None, 600),
        (3, 21, None, 33),
    ],
)
@pytest.mark.parametrize("clamped", [False, True])
def test_conformance(instruction_set, n_sites, q, whole, n_chains, clamped):
    rng, (fields, couplings) = np.random.default_rng(0), random_potts(n_sites, q, q)
    couplings = np.rint(couplings * 64) / 64 if whole else couplings
    table = CouplingTable.of(couplings)
    if whole is None:  # as a list, with one pair left out
        pairs = np.argwhere(np.tri(n_sites, k=-1).T)[1:].astype(np.int32)
        table = PairList(table.tiles, pairs, couplings[tuple(pairs.T)])
        couplings[0, 1] = couplings[1, 0] = 0
    model = PottsModel(fields, table, rng.normal(0, 0.3, fields.size))
    assert bool(model.table.step) == bool(whole)
    states, clamp = every_sequence(n_sites, q), np.full((1, fields.size), np.nan)
    if clamped:
        states, clamp[0, q : 2 * q] = states[states[:, 1] == 1], np.arange(q) == 1
    exact = log_weights(fields, couplings, states)

    def assert_samples(rows):
        """The first site and the last, which lie in different tiles if there are several."""
        drawn, ends = model.tiles.read_one_hot(rows), every_sequence(2, q)
        chances = np.bincount(states[:, 0].astype(int) * q + states[:, -1], softmax(exact))
        assert oracle.fit_p_value(drawn[:, [0, -1]], ends, chances) > oracle.SIGNIFICANCE
        found = log_weights(fields, couplings, drawn)
        assert abs(found.mean() - softmax(exact) @ exact) < 4.5 * found.std() / len(found) ** 0.5
        assert not clamped or (drawn[:, 1] == 1).all()

    for betas in [1.0], [1, 0.5, 0]:
        ladders = Ladders.plain(model.population(n_chains, rng, clamp=clamp))
        ladders, draws = ladders.at(np.array(betas), rng) if len(betas) > 1 else ladders, []
        for _ in range(min(6000 // n_chains, 300)):
            ladders.advance(12, rng, SERIAL)
            draws.append(ladders.states())
        assert_samples(np.vstack(draws[1:]))
    assert_samples(sampling.sample(model, 6000, clamp, rng, SERIAL))
    found, errors = ais.run_ais(model, clamp, 256, 200, rng, SERIAL).log_totals()
    assert abs(found[0] - logsumexp(exact)) < 4 * errors[0] < 0.1
    means = np.ravel([np.bincount(column, softmax(exact), q) for column in states.T])
    assert_allclose(missing_values.visible_means(model, clamp)[0], means, atol=0.05)


def test_log_z_of_a_long_chain_of_sites():
    fields, couplings = random_potts(30, 21, 2)
    couplings *= (abs(np.subtract.outer(range(30), range(30))) == 1)[..., None, None]
    forward = fields[0]
    for site in range(1, 30):
        forward = logsumexp(forward[:, None] + couplings[site - 1, site], axis=0) + fields[site]
    found = machine_of(fields, couplings).log_partition(stderr=0.03)
    assert abs(found.value - logsumexp(forward)) < 4 * found.stderr < 0.2
