"""Direct edges between columns of every kind, against enumeration."""

import itertools

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp, softmax

from skbm import BoltzmannMachine
from skbm._algorithms.ais import run_ais
from skbm._models.layered.model import LayeredModel
from skbm._models.units.lateral import Lateral
from skbm._models.units.units import Units
from skbm._training.direct_edges import edge_paces
from skbm._utils.threads import SERIAL

KINDS = np.array([0, 0, 19, 4, 0, 5, 2])  # the last has no edges, and one spans two vectors
VALUES = [np.eye(kind) if kind else np.array([[0], [1]]) for kind in KINDS]
ROWS = np.array([np.concatenate(cells) for cells in itertools.product(*VALUES)])


def mixed(seed, n_hidden=2):
    """Bits, curves of two ordered columns, and indicators of most of a category's values."""
    rng = np.random.default_rng(seed)
    blocks = 1, 1, np.eye(19)[:, 2:], rng.normal(size=(4, 3)), 1, rng.normal(size=(5, 1))
    scores = np.pad(block_diag(*blocks), ((0, 2), (0, 0)))
    couplings = oracle.random_weights(scores.shape[1], seed, density=0.6, scale=0.5)[0]
    couplings += np.diag(rng.normal(0, 0.3, len(couplings)))
    visible = Units(KINDS)
    weights, biases = rng.normal(0, 0.5, (len(scores), n_hidden)), rng.normal(0, 0.3, len(scores))
    base, hidden_bias = np.zeros(len(scores) + n_hidden), rng.normal(size=n_hidden)
    model = LayeredModel(weights, biases, hidden_bias, base, visible)
    model.lateral = Lateral(visible, scores, couplings)
    pairs = ((ROWS @ scores @ couplings) * (ROWS @ scores)).sum(axis=1) / 2
    return model, ROWS @ biases + pairs + np.logaddexp(0, ROWS @ weights + hidden_bias).sum(axis=1)


@given(st.integers(0, 999), st.sets(st.integers(0, 5)))
def test_indicators_keep_the_energy(seed, columns):
    model, log_weights = mixed(seed)
    model.lateral = model.lateral.with_indicators(np.array(list(columns), int))
    assert_allclose(model.log_weights(ROWS), log_weights, atol=1e-9)


@pytest.mark.parametrize("n_hidden", [0, 2])
@pytest.mark.parametrize("known", [[], [1, 3]], ids=["free", "clamped"])
def test_annealed_chains_match_enumeration(instruction_set, known, n_hidden):
    model, log_weights = mixed(0, n_hidden)
    held = np.isin(model.visible.column_of, known)
    clamp = np.where(held, ROWS[-1], np.nan)[None]
    allowed = (ROWS[:, held] == ROWS[-1, held]).all(axis=1)
    chances = softmax(log_weights[allowed])

    annealed = run_ais(model, clamp, 8000, 40, np.random.default_rng(0), SERIAL)
    assert_allclose(annealed.log_totals()[0], logsumexp(log_weights[allowed]), atol=0.03)
    annealed.chains.sweep(np.ones((100, 1)), SERIAL)
    drawn = annealed.chains.states()[:, : len(held)]
    assert oracle.fit_p_value(drawn, ROWS[allowed], chances) > oracle.SIGNIFICANCE
    means = annealed.chains.average(5, SERIAL).mean(axis=0)[: len(held)]
    assert_allclose(means[~held], (chances @ ROWS[allowed])[~held], atol=0.015)


def test_mean_field_reaches_a_fixed_point():
    model = mixed(1)[0]
    lateral, visible = model.lateral, model.visible
    free = ~np.isin(visible.column_of, [1, 6])[None]
    start = np.where(free, visible.mean(model.visible_bias[None]), ROWS[-1])
    fields = lateral.settle(model.visible_bias + lateral.fields(start), start, free, n_passes=60)
    means = np.where(free, visible.mean(fields), start)
    assert_allclose(fields[free], (model.visible_bias + lateral.fields(means))[free], atol=1e-6)


def tied(n_columns, n_codes):
    """Each column repeats the one before it, half of the time."""
    rng = np.random.default_rng(0)
    X = rng.integers(n_codes, size=(2000, n_columns))
    for column in range(1, n_columns):
        X[:, column] = np.where(rng.random(2000) < 0.5, X[:, column - 1], X[:, column])
    return X


@pytest.mark.parametrize(
    ("X", "visible"),
    [(tied(9, 2), "binary"), (tied(3, 4), ["categorical", "ordinal", "categorical"])],
    ids=["lanes", "rows"],
)
def test_a_step_follows_the_centred_gradient(instruction_set, X, visible):
    rate, rng = 1e-2, np.random.default_rng(0)
    model = BoltzmannMachine(6, visible=visible, optimizer="sgd", alpha=0, random_state=0)
    model.set_params(learning_rate=rate, learning_rate_schedule="constant", batch_size=2000)
    model.partial_fit(X)
    model.couplings_ = oracle.random_weights(len(model.couplings_), 0, scale=0.3)[0]
    model.intercept_visible_ = rng.normal(0, 0.3, len(model.intercept_visible_))
    model.components_ = 0 * model.components_
    every = np.array(list(itertools.product(*map(np.unique, X.T))))
    chances, before = softmax(model.score_samples(every)), model._fitted().model
    states, rows = model.complete_proba(every), model.complete_proba(X)

    model.set_params(n_chains=30_000, n_sweeps=30).partial_fit(X)
    edges, scores = model._training["learner"]["edges"], model.coupled_scores_
    usual = before.visible.mean(model._base[: before.n_visible])
    seen, expected = (rows - usual) @ scores, (states - usual) @ scores
    gradient = (seen.T @ seen / len(X) - expected.T * chances @ expected)[tuple(edges)]
    gradient -= model._training["learner"]["edge_slacks"]
    changes = model.couplings_ - before.lateral.couplings.toarray()
    paces = edge_paces(before.lateral, edges, usual)
    assert abs(gradient).max() > 0.1
    assert_allclose(changes[tuple(edges)] / rate / paces, gradient, atol=0.02)
    assert np.count_nonzero(abs(changes) > 1e-6) <= 2 * edges.shape[1]

    plain_step = rate * (rows.mean(axis=0) - chances @ states)
    centring = scores @ changes @ (usual @ scores) + expit(model._base[-6:]) @ model.components_
    moved = model.intercept_visible_ - before.visible_bias
    assert_allclose((moved + centring) / rate, plain_step / rate, atol=0.02)
