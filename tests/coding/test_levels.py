"""Ordinal units and their couplings, against enumeration and quadrature."""

import itertools

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from skbm import RBM
from skbm._algorithms import missing_values
from skbm._algorithms.partition import log_partition
from skbm._coding.levels import Levels
from skbm._utils.threads import SERIAL

VALUES = np.array(list(itertools.product(range(5), range(5), [0, 1])), float)


@pytest.fixture(scope="module")
def tight():
    rng = np.random.default_rng(0)
    first = rng.integers(5, size=600)
    second = (first + rng.choice([-1, 0, 1], 600, p=[0.03, 0.94, 0.03])).clip(0, 4)
    X = np.c_[first, second, rng.random(600) < first / 4]
    return RBM(3, visible="auto", n_iter=30, random_state=0).fit(X)


def enumerated(rbm):
    """Each row of VALUES: its units, and its unnormalised log probability."""
    units = np.c_[
        np.eye(5)[VALUES[:, 0].astype(int)], np.eye(5)[VALUES[:, 1].astype(int)], VALUES[:, 2]
    ]
    scores, fields = units @ rbm.coupled_scores_, units @ rbm.components_.T + rbm.intercept_hidden_
    own = units @ rbm.intercept_visible_ + (scores @ rbm.couplings_ * scores).sum(axis=1) / 2
    pairs = rbm.coupled_scores_ @ rbm.couplings_ @ rbm.coupled_scores_.T
    assert pairs[0, 5] - pairs[0, 9] > 2
    assert pairs[4, 10] - pairs[0, 10] > 0.5
    return units, own + np.logaddexp(0, fields).sum(axis=1)


def test_scores_and_ais(instruction_set, tight):
    log_weights = enumerated(tight)[1]
    log_z = oracle.logsumexp(log_weights)
    assert_allclose(tight.score_samples(VALUES), log_weights - log_z, atol=1e-3)
    found = log_partition(tight._fitted().model, "ais", np.random.default_rng(0), SERIAL)
    assert_allclose(found.value, log_z, atol=4 * found.stderr)
    assert_allclose(
        tight.pseudo_log_likelihood(VALUES), tight.score_cells(VALUES).sum(1).mean(), atol=0.01
    )


@pytest.mark.parametrize("known", [{}, {1: 3}])
def test_samples(instruction_set, tight, known):
    allowed = (VALUES[:, 1] == 3) | (not known)
    chances = oracle.softmax(enumerated(tight)[1][allowed])
    drawn = tight.sample(4000, given=known, random_state=0)
    assert oracle.fit_p_value(drawn, VALUES[allowed], chances) > oracle.SIGNIFICANCE


def test_chains_sum_over_missing_values(instruction_set, tight, monkeypatch):
    monkeypatch.setattr(missing_values, "MAX_COMPLETIONS", 0)
    units, log_weights = enumerated(tight)
    for column in 0, 2:
        row, allowed = np.where(np.arange(3) == column, 1, np.nan), VALUES[:, column] == 1
        expected = oracle.softmax(log_weights[allowed]) @ units[allowed]
        assert_allclose(tight.complete_proba([row])[0], expected, atol=0.05)


def test_a_density_integrates_to_one_in_the_users_units():
    X = np.random.default_rng(0).lognormal(size=(500, 1))
    rbm, scaled = (RBM(2, visible="auto", n_iter=20, random_state=0).fit(k * X) for k in (1, 1000))
    grid = np.sinh(np.linspace(-9, 9, 400_001))
    assert_allclose(np.trapezoid(np.exp(rbm.score_samples(grid[:, None])), grid), 1, atol=0.005)
    assert_allclose(scaled.score_samples(1000 * X), rbm.score_samples(X) - np.log(1000), atol=1e-4)


def test_counts_get_probabilities():
    counts = np.random.default_rng(0).negative_binomial(1, 0.01, (900, 1))
    rbm = RBM(2, visible="auto", n_iter=20, random_state=0).fit(counts)
    assert_allclose(
        np.exp(rbm.score_samples(np.arange(-(10**5), 10**5)[:, None])).sum(), 1, atol=0.002
    )


@given(
    st.lists(st.integers(-3000, 3000), min_size=1, max_size=200),
    st.sampled_from([1, 0.25, 0.1, np.pi]),
)
def test_draws_stay_in_their_level_and_on_the_grid(whole, step):
    values = step * np.array(whole + [0] * (len(whole) // 2), float)
    levels = Levels.fit(values, np.ones(len(values)), 40)
    own = levels.level_of(values).astype(int)
    drawn = levels.draw(own, np.random.default_rng(0))
    assert_array_equal(levels.level_of(drawn), own)
    assert np.isfinite(levels.log_densities(np.r_[values, drawn, 1e200, -1e9])).all()
    if step == 0.25 and len(set(values)) == 2:
        step = 0.01  # two values show their decimals, and no coarser grid
    if step != np.pi:
        assert_allclose(drawn / step, np.rint(drawn / step), atol=1e-6)
