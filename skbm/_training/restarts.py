"""Persistent chains take turns to start again from training rows.

Chains that have all fallen into one mode tell the gradient nothing about the others. The weight of
those then grows without limit, and training diverges. A chain that starts from a row brings the
row's mode back into the free phase, and lives long enough to forget the row itself.
"""

from typing import NamedTuple

import numpy as np

from skbm._training.trainer import Trainer
from skbm._utils.threads import Workers

INTERVAL = 16  # updates between two turns
_FEWEST_TURNS = 4  # in a chain's life
_SETTLING = np.array([[0.0], [1.0], [1.0], [1.0]])  # betas, for the units that a row leaves free


class WeightedRows(NamedTuple):
    values: np.ndarray  # of the visible units, with NaN for those to draw
    shares: np.ndarray


def due_chains(n_chains: int, update: int) -> np.ndarray:
    """The chains to restart at this update: one for each update, or fewer if chains are few."""
    n_turns = max(n_chains // INTERVAL, _FEWEST_TURNS)
    return np.arange(update // INTERVAL % n_turns, n_chains, n_turns)


def states_at(
    trainer: Trainer, rows: np.ndarray, base: np.ndarray, rng: np.random.Generator, workers: Workers
) -> np.ndarray:
    """A state for each row, with its hidden units and any missing values drawn."""
    chains = trainer.population(len(rows), rng, None, base[None], clamp=rows)
    chains.sweep(_SETTLING, workers)
    return chains.states()
