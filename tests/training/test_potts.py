"""The gradients of a Potts model, against enumeration."""

import numpy as np
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from potts_oracle import draws_of, every_sequence, flat, log_weights, one_hot, random_potts
from scipy.special import log_softmax, softmax

from skbm import PottsMachine
from skbm._models.potts.statistics import connected_frequencies, triangle_row
from skbm._models.potts.tiles import TILE
from skbm._training.potts.pair_trainer import PairTrainer
from skbm._training.potts.trainer import PottsTrainer
from skbm._utils.threads import SERIAL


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
