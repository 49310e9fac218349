"""``PottsMachine``, against enumeration and known models."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from potts_oracle import draws_of, every_sequence, log_weights, machine_of, random_potts
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.exceptions import ConvergenceWarning

from skbm import PottsMachine
from skbm._models.potts.statistics import sequence_weights
from skbm._utils.threads import SERIAL


def test_scores_and_effects_match_enumeration(instruction_set):
    fields, couplings = random_potts(4, 5, 1)
    model, states = machine_of(fields, couplings), every_sequence(4, 5)
    exact = log_weights(fields, couplings, states)
    assert_allclose(model.energy(states), -exact, atol=1e-5)
    assert_allclose(model.score_samples(states), log_softmax(exact), atol=1e-5)
    table = exact.reshape((5,) * 4)
    pseudo = sum(log_softmax(table, axis) for axis in range(4)).mean()
    assert_allclose(model.pseudo_log_likelihood(states), pseudo, atol=1e-4)
    mutants = [table[:, 0, 4, 2], table[1, :, 4, 2], table[1, 0, :, 2], table[1, 0, 4]]
    assert_allclose(model.mutation_effects([1, 0, 4, 2]), mutants - table[1, 0, 4, 2], atol=1e-5)
    drawn = model.sample(20_000, random_state=0)
    assert oracle.fit_p_value(drawn, states, softmax(exact)) > oracle.SIGNIFICANCE
    assert oracle.fit_p_value(drawn, states, softmax(0.9 * exact)) < oracle.SIGNIFICANCE
    best = np.unravel_index(table[1, :, :, 2].argmax(), (5, 5))
    assert_array_equal(model.complete([[1, np.nan, np.nan, 2]], method="map"), [[1, *best, 2]])


def zero_sum(couplings):
    centred = couplings - couplings.mean(axis=2, keepdims=True)
    return centred - centred.mean(axis=3, keepdims=True)


@pytest.mark.parametrize("solver", ["pcd", "pseudolikelihood"])
@pytest.mark.slow
def test_couplings_are_recovered_at_any_n_jobs(solver):
    fields, couplings = random_potts(6, 4, 3, 0.4)
    data = draws_of(fields, couplings, 30_000)
    one, two = (
        PottsMachine(solver=solver, reweight=None, random_state=0, n_jobs=n_jobs).fit(data)
        for n_jobs in (1, 2)
    )
    assert_array_equal(one.couplings_, two.couplings_)
    assert (zero_sum(one.couplings_ - couplings) ** 2).mean() < 0.03 * zero_sum(couplings).var()


def test_contact_scores_follow_the_convention():
    fields, couplings = random_potts(6, 5, 4)
    model = PottsMachine(n_iter=1, solver="pseudolikelihood").fit(["ACGU-A", "AAGUCC"])
    model.fields_, model.couplings_ = fields, couplings
    norms = np.linalg.norm(zero_sum(couplings)[:, :, 1:, 1:], axis=(2, 3))
    means, apart = norms.sum(axis=0) / 5, ~np.eye(6, dtype=bool)
    expected = norms - np.outer(means, means) / norms[apart].mean()
    assert_allclose(model.contact_scores(), expected * apart, atol=1e-5)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 150), st.sampled_from([1, 5, 53, 600]), st.sampled_from([0.5, 0.8, 1.0]))
def test_sequence_weights(instruction_set, n_rows, n_sites, identity):
    rng = np.random.default_rng(n_rows)
    symbols = np.int8(rng.random((n_rows, n_sites)) < rng.random((n_rows, 1)) ** 2) * np.int8(31)
    repeats = rng.integers(1, 4, n_rows).astype(float)
    near = (symbols[:, None] == symbols).sum(axis=2) >= identity * n_sites
    assert_allclose(
        sequence_weights(symbols, repeats, identity, SERIAL), repeats / (near @ repeats)
    )


def test_sample_weights_count_as_repeats():
    rows, repeats = subfamilies(0.3, 30)[1], np.arange(30) % 3
    model = PottsMachine(solver="pseudolikelihood", alphabet=range(4), reweight=None)
    repeated = model.fit(rows.repeat(repeats, axis=0)).couplings_
    assert_allclose(model.fit(rows, sample_weight=repeats).couplings_, repeated, atol=0.01)


def subfamilies(noise, n_rows=600, n_sites=24):
    rng = np.random.default_rng(0)
    ancestors = rng.integers(4, size=(3, n_sites))
    rows = ancestors[rng.choice(3, n_rows, p=[0.6, 0.3, 0.1])]
    return ancestors, np.where(
        rng.random(rows.shape) < noise, rng.integers(4, size=rows.shape), rows
    )


@pytest.mark.parametrize("noise", [0.02, 0.1, 0.3])
@pytest.mark.slow
def test_subfamilies_get_their_shares(noise):
    ancestors, data = subfamilies(noise)
    model = PottsMachine(reweight=None, random_state=0).fit(data)
    shares = [
        np.bincount((rows[:, None] == ancestors).sum(axis=2).argmax(axis=1), minlength=3)
        / len(rows)
        for rows in (data, model.sample(2000))
    ]
    assert_allclose(*shares, atol=0.06)


def test_fresh_chains_that_fall_short_warn():
    model = PottsMachine(reweight=None, n_sweeps=1, n_iter=100, random_state=0)
    with pytest.warns(ConvergenceWarning) as caught:
        model.fit(subfamilies(0.02, n_sites=80)[1])
    assert "Fresh chains" in str(caught[0].message)


@pytest.mark.parametrize("solver", ["pcd", "pseudolikelihood"])
def test_a_masked_fit_recovers_its_model(solver):
    fields, couplings = random_potts(5, 3, 1)
    mask = abs(np.subtract.outer(range(5), range(5))) == 1
    couplings *= mask[..., None, None]
    X, states = draws_of(fields, couplings, 20_000), every_sequence(5, 3)
    machine = PottsMachine(connectivity=mask, solver=solver, n_iter=300, random_state=0).fit(X)
    exact = log_softmax(log_weights(fields, couplings, states))
    assert np.exp(exact) @ (exact - machine.score_samples(states)) < 0.01
    assert not machine.couplings_[~mask].any()
    assert not machine.contact_scores()[~mask].any()
    dense = machine_of(machine.fields_, np.array(machine.couplings_))
    assert_allclose(machine.mutation_effects(X[0]), dense.mutation_effects(X[0]), atol=1e-5)


def test_a_mask_makes_room_for_a_long_protein():
    X = np.random.default_rng(0).integers(21, size=(40, 2800))
    band = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(2800, 2800))
    machine = PottsMachine(connectivity=band, solver="pseudolikelihood", n_iter=2).fit(X)
    assert len(pickle.dumps(machine)) < 2e7
    assert machine.mutation_effects(X[0]).shape == (2800, 21)
    with pytest.raises(ValueError, match=r"2,800 columns.* GiB.*connectivity"):
        PottsMachine().fit(X)
    with pytest.raises(ValueError, match="symmetric mask of shape"):
        PottsMachine(connectivity=sparse.triu(band)).fit(X)


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_samples_at_a_temperature(temperature):
    fields, couplings = random_potts(4, 3, 0)
    states = every_sequence(4, 3)
    drawn = machine_of(fields, couplings).sample(4000, temperature=temperature, random_state=0)
    chances = softmax(log_weights(fields, couplings, states) / temperature)
    assert oracle.fit_p_value(drawn, states, chances) > oracle.SIGNIFICANCE
