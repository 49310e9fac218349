"""One pool of annealed chains serves many calls of ``sample``, whose draws stay independent."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from skbm import RBM
from skbm._algorithms import mixing, partition, pool
from skbm._models.layered.model import LayeredModel
from skbm._models.modes import Modes
from skbm._models.units.units import Units
from skbm._utils.threads import SERIAL

BLANK = np.full((1, 20), np.nan)


def two_wells(depth, strata=(0, 0)):
    """All off and all on, of which the second has a share of expit(-1)."""
    visible, means = Units.of_bits(20), np.full((2, 20), expit([[-depth], [depth]]))
    # The clusters are a little off, so that the chains' weights have some error.
    modes = Modes(visible, np.full(2, 0.5), 0.9 * means + 0.05, np.array(strata))
    biases = np.full(20, -depth), np.array([-20 * depth - 1])
    return LayeredModel(np.full((20, 1), 2 * depth), *biases, np.zeros(21), visible, modes)


def shares_of_calls(own, n_calls=200):
    rng = np.random.default_rng(0)
    return np.array([(own.sample(50, rng, SERIAL).mean(1) > 0.5).mean() for _ in range(n_calls)])


def test_chains_that_cannot_cross_are_annealed_anew_for_each_call():
    own = pool.Pools(two_wells(3.0, (0, 1)), 0).under(BLANK, SERIAL)
    assert own.spacing is None
    own.annealed.log_importance[0] += (
        own.annealed.start.labels[0] * 0.5
    )  # an error of the pool alone
    shares = shares_of_calls(own)
    assert_allclose(shares.mean(), expit(-1), atol=0.02)
    assert_allclose(shares.var(), expit(-1) * expit(1) / 50, rtol=0.4)


def test_it_fails_if_such_chains_share_one_pool():
    own = pool.Pools(two_wells(3.0, (0, 1)), 0).under(BLANK, SERIAL)
    own.annealed.log_importance[0] += own.annealed.start.labels[0] * 0.5
    assert abs(shares_of_calls(own._replace(spacing=64)).mean() - expit(-1)) > 0.05


def test_a_large_sample_does_not_inherit_the_error_of_the_pool():
    own = pool.Pools(two_wells(3.0, (0, 1)), 0).under(BLANK, SERIAL)
    own.annealed.log_importance[0] += own.annealed.start.labels[0] * 0.5
    rows = own._replace(spacing=64).sample(20_000, np.random.default_rng(0), SERIAL)
    assert_allclose((rows.mean(1) > 0.5).mean(), expit(-1), atol=0.02)


def test_a_rough_pool_asks_for_longer_runs_rather_than_more_chains(monkeypatch):
    own = pool.Pools(two_wells(3.0, (0, 1)), 0).under(BLANK, SERIAL)
    own.annealed.log_importance[0, 0] += 4
    asked = []

    def lengthening_runs(model, clamp, n_chains, *others):
        asked.append(n_chains)
        return partition.lengthening_runs(model, clamp, n_chains, *others)

    monkeypatch.setattr(pool, "lengthening_runs", lengthening_runs)
    drawn = own.sample(512, np.random.default_rng(0), SERIAL)
    assert asked == [512]
    assert_allclose((drawn.mean(1) > 0.5).mean(), expit(-1), atol=0.07)


def test_slow_chains_that_forget_outrun_a_poor_pool(monkeypatch):
    monkeypatch.setattr(pool, "_ROUGHEST", 0)
    own = pool.Pools(two_wells(1.35), 0).under(BLANK, SERIAL)
    assert own.spacing >= 512
    own.annealed.log_importance[0, 0] += 100
    monkeypatch.delattr(pool, "lengthening_runs")
    assert_allclose(shares_of_calls(own, 60).mean(), expit(-1), atol=0.03)


@pytest.mark.parametrize(("depth", "forgets"), [(0.3, True), (3.0, False)])
def test_the_memory_of_chains(depth, forgets):
    model = two_wells(depth)
    chains = model.population(64, np.random.default_rng(0), np.tile([[0], [1]], (32, 21)))
    assert bool(mixing.sweeps_to_forget(model, chains, 4096, SERIAL)) == forgets


def test_a_model_anneals_its_pool_once_and_no_draw_depends_on_that(bits, monkeypatch):
    model = RBM(8, n_iter=5, random_state=0).fit(bits)
    fresh, made, anneal = pickle.loads(pickle.dumps(model)), [], pool.Pool.anneal
    monkeypatch.setattr(pool.Pool, "anneal", lambda *given: made.append(0) or anneal(*given))
    model.sample(3, random_state=1)
    later = model.sample(5, random_state=2)
    assert len(made) == 1
    assert_array_equal(later, fresh.sample(5, random_state=2))
    model.intercept_visible_[0] = 50
    assert model.sample(5)[:, 0].all()


def test_a_tilted_model_shares_weights_but_not_biases():
    model, rng = two_wells(0.1), np.random.default_rng(0)
    before = model.kernel_weights
    tilted = model.tilted(np.full(20, 30.0))
    assert tilted.kernel_weights.matrix is before.matrix
    for each, mean in (tilted, 1), (model, 0.5):
        chains = each.population(200, rng)
        chains.sweep(np.ones((30, 1)), SERIAL)
        assert_allclose(chains.states()[:, :20].mean(), mean, atol=0.04)
