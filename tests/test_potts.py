"""The Potts model, its chains and its gradients, against enumeration."""

import pickle

import numpy as np
import oracle
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax
from sklearn.exceptions import ConvergenceWarning

from skbm import PottsMachine
from skbm._algorithms import ais, missing_values, sampling
from skbm._algorithms.tempering import Ladders
from skbm._models.potts.model import PottsModel
from skbm._models.potts.pair_list import PairList
from skbm._models.potts.statistics import connected_frequencies, sequence_weights, triangle_row
from skbm._models.potts.tiles import TILE, CouplingTable
from skbm._training.potts.pair_trainer import PairTrainer
from skbm._training.potts.trainer import PottsTrainer
from skbm._utils.threads import SERIAL


def random_potts(n_sites, q, seed, scale=0.6):
    rng = np.random.default_rng(seed)
    upper = rng.normal(0, scale, (n_sites, n_sites, q, q)) * np.tri(n_sites, k=-1)[..., None, None]
    return rng.normal(0, 0.5, (n_sites, q)), np.float32(upper + upper.transpose(1, 0, 3, 2))


def every_sequence(n_sites, q):
    return oracle.every_state(n_sites, range(q)).astype(np.int8)


def one_hot(symbols, q):
    return np.eye(q)[symbols].reshape(len(symbols), -1)


def flat(couplings):
    return couplings.swapaxes(1, 2).reshape(len(couplings) * couplings.shape[2], -1).astype(float)


def log_weights(fields, couplings, symbols):
    return -oracle.energy(flat(couplings), fields.ravel(), one_hot(symbols, fields.shape[1]))


def machine_of(fields, couplings):
    rows = np.arange(fields.size).reshape(fields.shape).T % fields.shape[1]
    machine = PottsMachine(solver="pseudolikelihood", n_iter=1, reweight=None).fit(rows)
    machine.fields_, machine.couplings_ = fields, couplings
    return machine


def draws_of(fields, couplings, count):
    states = every_sequence(*fields.shape)
    chances = softmax(log_weights(fields, couplings, states))
    return states[np.random.default_rng(0).choice(len(states), count, p=chances)]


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


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(2, 40), st.integers(2, 32), st.integers(1, 70))
@example(7, 21, 1100)
def test_both_gradients(instruction_set, n_sites, q, n_rows):
    rng = np.random.default_rng(n_rows)
    symbols, weights = rng.integers(q, size=(n_rows, n_sites), dtype=np.int8), rng.random(n_rows)
    trainer, shares = PottsTrainer(symbols, weights, q, SERIAL), weights / weights.sum()
    tiles, site = trainer.tiles, np.arange(n_sites * q) // q
    apart, square = site[:, None] != site, np.zeros((tiles.width, tiles.width))
    square[np.ix_(tiles.units, tiles.units)] = flat(random_potts(n_sites, q, 0, 0.2)[1])
    for tile in range(tiles.count):
        own = square[: (tile + 1) * TILE, tile * TILE : (tile + 1) * TILE]
        trainer.couplings[triangle_row(tile)] = own.reshape(tile + 1, -1)
    trainer.publish()
    model, rows = trainer.model(), one_hot(symbols, q)
    matrix, centres = flat(model.table.couplings()), trainer.measured.means[tiles.units]
    assert_allclose(matrix, square[np.ix_(tiles.units, tiles.units)], atol=model.table.step)

    def assert_gradient(found, of_fields, of_couplings):
        for tile in range(tiles.count):
            square[: (tile + 1) * TILE, tile * TILE : (tile + 1) * TILE] = found.of_part(
                tile
            ).reshape(-1, TILE)
        upper = np.triu(square[np.ix_(tiles.units, tiles.units)])
        assert_allclose(upper, np.triu(of_couplings * apart), atol=2e-5)
        assert_allclose(found.of_fields[tiles.units], of_fields, atol=2e-5)

    def conditionals(rows):
        local = (rows @ matrix).reshape(-1, n_sites, q) + model.fields
        return softmax(local, axis=2).reshape(rows.shape)

    residuals = rows - conditionals(rows)
    pairs = residuals.T * shares @ (rows - centres)
    of_fields = (centres - shares @ conditionals(rows)) / 2
    found = trainer.pseudolikelihood_gradient(np.arange(n_rows), shares)
    assert_gradient(found, of_fields, (pairs + pairs.T) / 2)

    chains = rng.integers(q, size=(40, n_sites), dtype=np.int8)
    free = conditionals(one_hot(chains, q)) - centres
    pairs = free.T @ (one_hot(chains, q) - centres) / 40
    wanted = (rows - shares @ rows).T * shares @ (rows - shares @ rows)
    found = trainer.likelihood_gradient(chains)
    assert_gradient(found, -free.mean(axis=0), wanted - (pairs + pairs.T) / 2)
    assert_allclose(connected_frequencies(symbols, weights, q), wanted[np.triu(apart)], atol=2e-5)


@pytest.mark.parametrize("solver", ["pcd", "pseudolikelihood"])
def test_a_fit_ends_where_the_exact_gradient_vanishes(solver):
    data, states, alpha = draws_of(*random_potts(4, 3, 0), 900), every_sequence(4, 3), 0.01
    model = PottsMachine(solver=solver, reweight=None, alpha=alpha, n_iter=900, target_pearson=1)
    model.set_params(random_state=0).fit(data)

    def objective(couplings):
        table = log_weights(model.fields_, couplings, states).reshape((3,) * 4)
        terms = [log_softmax(table, axis) / 2 for axis in range(4)]
        scores = log_softmax(table) if solver == "pcd" else sum(terms)
        return scores[tuple(data.T)].mean() - alpha * (couplings**2).sum() / 4

    def slopes(couplings):
        for i, j, a, b in np.argwhere(np.tri(4, k=-1)[..., None, None] * np.ones((3, 3))):
            step = np.zeros(couplings.shape)
            step[i, j, a, b] = step[j, i, b, a] = 1e-4
            yield (objective(couplings + step) - objective(couplings - step)) / 2e-4

    assert max(map(abs, slopes(model.couplings_))) < 0.005
    assert max(map(abs, slopes(0.9 * model.couplings_))) > 0.01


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


def test_log_z_of_a_long_chain_of_sites():
    fields, couplings = random_potts(30, 21, 2)
    couplings *= (abs(np.subtract.outer(range(30), range(30))) == 1)[..., None, None]
    forward = fields[0]
    for site in range(1, 30):
        forward = logsumexp(forward[:, None] + couplings[site - 1, site], axis=0) + fields[site]
    found = machine_of(fields, couplings).log_partition(stderr=0.03)
    assert abs(found.value - logsumexp(forward)) < 4 * found.stderr < 0.2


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


@settings(max_examples=10, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(2, 50), st.integers(2, 32), st.integers(1, 70))
def test_both_gradients_under_a_mask(instruction_set, n_sites, q, n_rows):
    rng = np.random.default_rng(n_rows)
    symbols, weights = rng.integers(q, size=(n_rows, n_sites), dtype=np.int8), rng.random(n_rows)
    pairs = np.argwhere(np.triu(rng.random((n_sites, n_sites)) < 0.9, 1)).astype(np.int32)
    trainer, shares = PairTrainer(symbols, weights, q, pairs, SERIAL), weights / weights.sum()
    trainer.table.cells[:] = rng.normal(0, 0.2, trainer.table.cells.shape)
    trainer.publish()
    model, rows, centres = trainer.model(), one_hot(symbols, q), trainer.means.ravel()
    matrix = flat(model.table.couplings())
    assert_allclose(model.fields.ravel() + matrix @ centres, np.log(centres), atol=1e-4)
    means = softmax((rows @ matrix).reshape(-1, n_sites, q) + model.fields, axis=2)
    means = means.reshape(rows.shape)

    def assert_gradient(found, products):
        blocks = ((products + products.T) / 2).reshape(n_sites, q, n_sites, q).swapaxes(1, 2)
        own = np.vstack([trainer.couplings[:0], *map(found.of_part, range(len(trainer.parts)))])
        assert_allclose(own[: len(pairs)], blocks[tuple(pairs.T)], atol=2e-5)

    found = trainer.pseudolikelihood_gradient(np.arange(n_rows), shares)
    assert_gradient(found, (rows - means).T * shares @ (rows - centres))
    assert_allclose(found.of_fields[trainer.tiles.units], (centres - shares @ means) / 2, atol=2e-5)
    wanted = (rows - shares @ rows).T * shares @ (rows - shares @ rows)
    free = (means - centres).T @ (rows - centres) / n_rows
    assert_gradient(trainer.likelihood_gradient(symbols), wanted - free)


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
