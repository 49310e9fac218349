"""A Potts model's chains."""

import math
from typing import Self

import numpy as np

from skbm._kernels import layout
from skbm._kernels.layout import PAD
from skbm._kernels.site_graph import SiteGraph
from skbm._kernels.sites import Sites
from skbm._models.potts.tiles import TILE, Tiles
from skbm._utils.threads import Workers, per_task, slices

Kernel = Sites | SiteGraph
_MOST_GROUPS = 64  # that share a tile's rows; with more, their sums would leave level 2


def group_parts(n_groups: int, workers: Workers) -> list[slice]:
    return slices(n_groups, min(math.ceil(n_groups / workers.count), _MOST_GROUPS))


def _lanes(groups: slice) -> slice:
    return slice(groups.start * PAD, groups.stop * PAD)


def held_log_weights(kernel: Kernel, held: np.ndarray, workers: Workers) -> np.ndarray:
    """-E of every lane."""
    out = np.empty(len(held) * PAD)
    workers.map(
        lambda groups: kernel.log_weights(held[groups], out[_lanes(groups)]),
        group_parts(len(held), workers),
    )
    return out


def held_means(kernel: Kernel, tiles: Tiles, held: np.ndarray, workers: Workers) -> np.ndarray:
    """p(state | the other sites), by (lane, unit)."""
    parts = workers.map(lambda tile: kernel.means(tile, held), range(tiles.count))
    return np.hstack(parts)[:, tiles.units]


class PottsPopulation:
    """``symbols`` has each chain's states, and ``known`` says which of them are clamped."""

    def __init__(
        self,
        kernel: Kernel,
        tiles: Tiles,
        symbols: np.ndarray,
        rng: np.random.Generator,
        known: np.ndarray | None,
        bases: np.ndarray,
    ) -> None:
        self.kernel = kernel
        self.tiles = tiles
        self.known = known
        self.bases = bases
        self.n_chains = len(symbols)
        self.held = tiles.hold(symbols)
        self._padded_bases = tiles.padded(bases)
        self._base_of = np.zeros(len(self.held) * PAD, np.int64)
        self._movable = None
        if known is not None:
            free = layout.padded(~known, len(self._base_of), tiles.n_sites, dtype=np.int32)
            self._movable = (-free).reshape(-1, PAD, tiles.n_sites).swapaxes(1, 2).copy()
        self.reseed(rng)

    def rebase(self, base_of: np.ndarray) -> None:
        self._base_of[: self.n_chains] = base_of

    def reseed(self, rng: np.random.Generator, n_copies: int = 1) -> None:
        self._streams = np.tile(layout.new_streams(rng, len(self.held) // n_copies), (n_copies, 1))

    def symbols(self, chains: np.ndarray | None = None) -> np.ndarray:
        return self.tiles.symbols(self.held, np.arange(self.n_chains) if chains is None else chains)

    def states(self, chains: np.ndarray | None = None) -> np.ndarray:
        return self.tiles.one_hot(self.symbols(chains))

    def put(self, chains: np.ndarray, states: np.ndarray) -> None:
        symbols = self.symbols()
        symbols[chains] = states.reshape(len(chains), self.tiles.n_sites, -1).argmax(axis=2)
        self.held[:] = self.tiles.hold(symbols)

    def take(self, chains: np.ndarray, rng: np.random.Generator) -> Self:
        known = None if self.known is None else self.known[chains]
        taken = type(self)(self.kernel, self.tiles, self.symbols(chains), rng, known, self.bases)
        taken.rebase(self._base_of[chains])
        return taken

    def _sweep(
        self, betas: np.ndarray, before: float, log_importance: np.ndarray | None, workers: Workers
    ) -> None:
        parts = group_parts(len(self.held), workers)

        def run(task: tuple[slice, np.ndarray, float]) -> None:
            groups, some, before = task
            self.kernel.sweep(
                self.held[groups],
                None if self._movable is None else self._movable[groups],
                self._padded_bases,
                self._base_of[_lanes(groups)],
                self._streams[groups],
                some[:, _lanes(groups)] if some.shape[1] > 1 else some,
                before,
                None if log_importance is None else log_importance[_lanes(groups)],
            )

        cost = parts[0].stop * PAD * self.tiles.sweep_cost
        for part in slices(len(betas), per_task(cost, len(betas))):
            some = np.asarray(betas[part], float)
            workers.map(run, [(groups, some, before) for groups in parts])
            workers.report(len(some), "sweep")
            before = some[-1, 0]

    def sweep(self, betas: np.ndarray, workers: Workers) -> None:
        self._sweep(betas, 0, None, workers)

    def anneal(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        log_importance = np.zeros(len(self._base_of))
        self._sweep(betas[1:, None], betas[0], log_importance, workers)
        return log_importance[: self.n_chains]

    def log_weights(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        own = held_log_weights(self.kernel, self.held, workers)
        of_base = self._padded_bases[self._base_of.reshape(-1, 1, PAD), self.held // TILE]
        of_base = of_base.sum(axis=1, dtype=float).ravel()
        return betas * own[: self.n_chains] + (1 - betas) * of_base[: self.n_chains]

    def average(self, n_sweeps: int, workers: Workers) -> np.ndarray:
        totals = np.zeros((self.n_chains, len(self.tiles.units)), np.float32)
        for _ in range(n_sweeps):
            self.sweep(np.ones((1, 1)), workers)
            totals += held_means(self.kernel, self.tiles, self.held, workers)[: self.n_chains]
        if self.known is None:
            return totals / n_sweeps
        return np.where(self.known.repeat(self.tiles.n_states, 1), self.states(), totals / n_sweeps)
