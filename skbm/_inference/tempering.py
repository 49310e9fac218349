"""Parallel tempering, with swaps offered to the even and the odd pairs in turn.

Syed, Bouchard-Cote, Deligiannidis and Doucet (2022) show that states then cross the ladder
fastest when every pair rejects equally often.
"""

from functools import partial
from typing import Protocol

import numpy as np

from skbm._inference.chains import Chains, record_slots
from skbm._kernels import layout
from skbm._kernels.sweeps import Sweeper
from skbm._utils.threads import Workers, per_task, slices


def even_ladder(n_levels: int) -> np.ndarray:
    return np.linspace(1, 0, n_levels)


def retuned(betas: np.ndarray, swap_rates: np.ndarray, n_levels: int) -> np.ndarray:
    """A ladder with the same ends, whose rungs share the measured rejections equally."""
    barrier = np.append(0, (1 - swap_rates).clip(0.01).cumsum())
    return np.interp(np.linspace(0, barrier[-1], n_levels), barrier, betas)


def nudged(betas: np.ndarray, swap_rates: np.ndarray, n_offers: int) -> np.ndarray:
    """A step towards the retuned ladder, as long as so few offers justify."""
    return betas + n_offers / (n_offers + 50) * (retuned(betas, swap_rates, len(betas)) - betas)


class Walkers(Protocol):
    """Chains, each with a ladder of inverse temperatures. A ladder of one level is plain Gibbs."""

    betas: np.ndarray  # falling, from the chains' own
    most_levels: int
    sweep_cost: float  # of one level of one chain

    def first_ladder(self) -> np.ndarray: ...

    def set_ladder(self, betas: np.ndarray) -> None: ...

    def advance(self, n_rounds: int, workers: Workers) -> np.ndarray:
        """Returns the swap rate of each pair of levels."""

    def states(self) -> np.ndarray: ...

    def observe(self, n_chains: int, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first chains' energies, and some of their units as booleans."""


def nearest_levels(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return abs(new[:, None] - old).argmin(axis=1)


def tune_ladder(walkers: Walkers, workers: Workers) -> None:
    """Adds and moves levels until each pair accepts about 60% of its swaps."""
    walkers.set_ladder(walkers.first_ladder())
    for n_rounds in 8, 8, 16, 16, 32, 64:
        rates = walkers.advance(n_rounds, workers)
        n_levels = int(np.clip(np.ceil((1 - rates).sum() / 0.4) + 1, 3, walkers.most_levels))
        walkers.set_ladder(retuned(walkers.betas, rates, n_levels))


class GraphLadders:
    """Gives each of some chains a ladder of copies. Its first level is the chain itself."""

    def __init__(self, chains: Chains, n_levels: int) -> None:
        self.chains = chains
        self.on = np.repeat(chains.on[:, None], n_levels, axis=1)
        self.rounds = 0

    def run(
        self,
        betas: np.ndarray,
        n_rounds: int,
        workers: Workers,
        thin: int = 1,
        draws: np.ndarray | None = None,
    ) -> np.ndarray:
        """Returns the swap rate of each pair of levels."""
        chains, sweeper = self.chains, Sweeper(self.chains.graph)
        swaps = np.zeros((len(self.on), len(betas) - 1))

        def temper(rounds: slice, groups: slice) -> None:
            sweeper.temper(
                betas,
                self.on[groups],
                chains.movable[groups],
                chains.streams[groups],
                self.rounds + rounds.start,
                record_slots(np.arange(rounds.start, rounds.stop), thin),
                None if draws is None else draws[:, groups],
                swaps[groups],
            )

        cost = len(betas) * (2 * chains.graph.group_cost + 20 * layout.GROUP)
        for rounds in slices(n_rounds, per_task(cost, n_rounds)):
            tasks = workers.share(len(self.on), cost * (rounds.stop - rounds.start))
            workers.map(partial(temper, rounds), tasks)
        rates = swaps.mean(axis=0) / offers(self.rounds, n_rounds, len(betas))
        self.rounds += n_rounds
        chains.on = self.on[:, 0].copy()
        return rates


def offers(first_round: int, n_rounds: int, n_levels: int) -> np.ndarray:
    """How often each pair was offered a swap, and at least once."""
    return np.maximum((n_rounds + (np.arange(n_levels - 1) + first_round + 1) % 2) // 2, 1)
