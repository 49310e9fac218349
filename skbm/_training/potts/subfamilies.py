"""The clusters of a family's sequences, and the shares that a fitted model gives them."""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components

from skbm._models.potts.model import PottsModel
from skbm._training.clusters import find_modes
from skbm._training.finish import balanced
from skbm._utils.threads import SERIAL, Workers

_COOLING = np.linspace(0, 2, 200).clip(max=1)[:, None]
_STAND_INS = 256
_CROSSING_SWEEPS, _LEAST_CROSSING = 100, 0.7  # of the crossings of chains that forget their start


def with_subfamilies(
    model: PottsModel, typical: np.ndarray | None, rng: np.random.Generator
) -> PottsModel:
    """With the modes of some sequences. Without data, cooled chains stand in for them."""
    if typical is None:
        chains = model.population(_STAND_INS, rng)
        chains.sweep(_COOLING, SERIAL)
        typical = chains.symbols()
    rows = model.tiles.one_hot(typical, np.float32)
    modes = find_modes(model.visible.kinds, rows, np.ones(len(rows)), rng)
    return replace(model, base=np.log(modes.shares @ modes.means), modes=modes)


def _strata(
    model: PottsModel, typical: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """Each cluster's stratum, with those joined that chains from the data cross between."""
    modes, rows = model.modes, model.tiles.one_hot(typical)
    assert modes is not None
    shares, chains = np.bincount(modes.strata, modes.shares), model.population(len(rows), rng, rows)
    chains.sweep(np.ones((_CROSSING_SWEEPS, 1)), workers)
    crossings = np.eye(len(shares)) / 2
    starts, ends = (modes.strata[modes.nearest(each)] for each in (rows, chains.states()))
    np.add.at(crossings, (starts, ends), 1)
    # A stray cluster that drains two ways joins only one.
    likeliest = np.eye(len(shares), dtype=bool)[crossings.argmax(axis=1)]
    common = crossings > _LEAST_CROSSING * np.outer(crossings.sum(axis=1), shares)
    return connected_components(common & common.T | likeliest)[1][modes.strata]


def with_right_shares(
    model: PottsModel,
    typical: np.ndarray,
    n_sweeps: float,
    rng: np.random.Generator,
    workers: Workers,
) -> PottsModel:
    """Training cannot see the shares of subfamilies that its chains never cross between."""
    if (strata := _strata(model, typical, rng, workers)).any():
        model = balanced(model, strata, model.fields.size, n_sweeps, rng, workers)
    return model
