"""Parallel tempering, with swaps offered to the even and the odd pairs in turn.

Syed, Bouchard-Cote, Deligiannidis and Doucet (2022) show that states then cross the ladder
fastest when every pair rejects equally often.
"""

from typing import Self

import numpy as np

from skbm._models.interface import Population
from skbm._utils.checks import check_size
from skbm._utils.threads import Workers

_MOST_LEVELS = 128
_REJECTIONS = (
    0.4  # for each pair. Syed's optimum is a half, which a noisy estimate would overshoot.
)


def retuned(betas: np.ndarray, swap_rates: np.ndarray, n_levels: int) -> np.ndarray:
    """A ladder with the same ends, whose rungs share the measured rejections equally."""
    barrier = np.append(0, (1 - swap_rates).clip(0.01).cumsum())
    return np.interp(np.linspace(0, barrier[-1], n_levels), barrier, betas)


class Ladders:
    """Runs of chains, each with one chain at every beta. With one level it is plain Gibbs sampling.

    A swap exchanges two chains' levels, so no state moves.
    """

    def __init__(self, chains: Population, betas: np.ndarray, rounds: int = 0) -> None:
        self.chains = chains
        self.betas = betas  # which fall from 1
        self.rounds = rounds
        self.members = np.arange(chains.n_chains).reshape(-1, len(betas))
        self._chances, self._offers = np.zeros((2, len(betas) - 1))

    @classmethod
    def plain(cls, chains: Population) -> Self:
        return cls(chains, np.ones(1))

    @property
    def swap_rates(self) -> np.ndarray:
        return self._chances / self._offers.clip(1)

    def states(self, n_ladders: int | None = None) -> np.ndarray:
        return self.chains.states(self.members[:n_ladders, 0])

    def at(self, betas: np.ndarray, rng: np.random.Generator) -> Self:
        """New ladders, in which each level starts from the nearest of these."""
        nearest = abs(betas[:, None] - self.betas).argmin(axis=1)
        size = 8 * len(betas) * len(self.members) * self.states(1).shape[1]
        check_size(size, "Tempering these chains", "Run fewer.")
        return type(self)(self.chains.take(self.members[:, nearest].ravel(), rng), betas)

    def advance(self, n_rounds: int, rng: np.random.Generator, workers: Workers) -> None:
        if len(self.betas) == 1:
            self.chains.sweep(np.broadcast_to(1.0, (n_rounds, 1)), workers)
            return
        own_and_offered = np.empty((2, self.chains.n_chains))
        for _ in range(n_rounds):
            colder = slice(self.rounds % 2, len(self.betas) - 1, 2)
            hotter = slice(self.rounds % 2 + 1, None, 2)
            cold = self.members[:, colder]
            hot = self.members[:, hotter]
            own_and_offered[:, self.members] = self.betas
            own_and_offered[1, cold] = self.betas[hotter]
            own_and_offered[1, hot] = self.betas[colder]
            self.chains.sweep(own_and_offered[:1], workers)
            own, offered = self.chains.log_weights(own_and_offered, workers)
            gains = offered - own
            chances = np.exp(np.minimum(gains[cold] + gains[hot], 0))
            shifts = (hot - cold) * (rng.random(chances.shape) < chances)
            cold += shifts
            hot -= shifts
            self._chances[colder] += chances.sum(axis=0)
            self._offers[colder] += len(chances)
            self.rounds += 1

    def tuned(self, melting_beta: float, rng: np.random.Generator, workers: Workers) -> Self:
        """Adds and moves levels until each pair accepts about 60% of its swaps."""
        ladders = self.at(np.append(np.geomspace(1, melting_beta, 15), 0), rng)
        for n_rounds in 8, 8, 16, 16, 32, 64:
            ladders.advance(n_rounds, rng, workers)
            rates = ladders.swap_rates
            n_levels = np.clip(np.ceil((1 - rates).sum() / _REJECTIONS) + 1, 3, _MOST_LEVELS)
            ladders = ladders.at(retuned(ladders.betas, rates, int(n_levels)), rng)
        return ladders
