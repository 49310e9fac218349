"""The two gradients of ``trainer.py``, for couplings that are held as a list of blocks."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from skbm._kernels import layout
from skbm._kernels.site_graph import pair_sums
from skbm._models.potts.pair_list import PAIRS_IN_HAND, PairList, pair_tiles
from skbm._models.potts.population import held_means
from skbm._models.potts.statistics import correlation
from skbm._training.potts.trainer import FamilyTrainer, PottsGradient
from skbm._utils.threads import Workers, slices

Blocks = Callable[[int], np.ndarray]  # of one of the trainer's parts


class PairTrainer(FamilyTrainer):
    """The list is padded to the kernels' width with pairs whose blocks stay zero."""

    def __init__(
        self,
        symbols: np.ndarray,
        weights: np.ndarray,
        n_states: int,
        pairs: np.ndarray,
        workers: Workers,
    ) -> None:
        tiles = pair_tiles(symbols.shape[1], n_states, len(pairs))
        super().__init__(symbols, weights, tiles, workers)
        self.couplings = np.zeros((layout.round_up(len(pairs)), n_states, n_states), np.float32)
        self.parts = slices(len(self.couplings), PAIRS_IN_HAND)
        self.pairs = pairs.copy("C")
        self.table = PairList(self.tiles, pairs, self.couplings[: len(pairs)])
        self._kernel = self.table.kernel(self._fields)

    def _covariances(
        self, symbols: np.ndarray, shares: np.ndarray, residuals: np.ndarray
    ) -> tuple[np.ndarray, Blocks]:
        """The means of the residuals, and a function for their covariances with the units.

        ``residuals`` has the shape (sequences, sites, states).
        """
        q = self.tiles.n_states
        means = self.means.astype(np.float32)
        weighted = np.zeros((self.tiles.n_sites, len(symbols), layout.round_up(q)), np.float32)
        np.multiply(
            residuals.swapaxes(0, 1), shares[:, None], out=weighted[..., :q], casting="same_kind"
        )
        totals = weighted.sum(axis=1)[:, :q]
        ones = np.ones(len(symbols), np.float32)
        # For each site, the sequences sorted by their state, and where each state starts.
        members = np.argsort(symbols.T.copy(), axis=1, kind="stable").astype(np.int32)
        counts = [np.bincount(column + 1, minlength=q + 1) for column in symbols.T]
        start = np.cumsum(counts, axis=1, dtype=np.int64)

        def blocks(part: int) -> np.ndarray:
            pairs = self.pairs[self.parts[part]]
            out = np.zeros_like(self.couplings[self.parts[part]])
            pair_sums(pairs, weighted, start, members, ones, out)
            first, second = pairs.T
            out[: len(pairs)] -= totals[first, :, None] / 2 * means[second, None]
            out[: len(pairs)] -= means[first, :, None] / 2 * totals[second, None]
            return out

        return totals, blocks

    def _conditionals(self, symbols: np.ndarray) -> np.ndarray:
        found = held_means(self._kernel, self.tiles, self.tiles.hold(symbols), self.workers)
        return found[: len(symbols)].reshape(*symbols.shape, -1)

    def _indicators(self, symbols: np.ndarray) -> np.ndarray:
        return np.eye(self.tiles.n_states, dtype=np.float32)[symbols]

    def _of_fields(self, totals: np.ndarray) -> np.ndarray:
        return self.tiles.padded(totals.ravel())[: self.tiles.width]

    def _add_connected(self, pooled: np.ndarray, totals: np.ndarray, blocks: Blocks) -> None:
        for part, own in enumerate(self.parts):
            first, second = self.pairs[own].T
            pooled[own] += blocks(part)
            pooled[own][: len(first)] -= totals[first, :, None] * totals[second, None]

    @cached_property
    def wanted(self) -> np.ndarray:  # type: ignore[override]
        out = np.zeros_like(self.couplings)
        residuals = self._indicators(self.symbols)
        residuals -= self.means
        self._add_connected(out, *self._covariances(self.symbols, self.shares, residuals))
        return out

    def likelihood_gradient(self, chains: np.ndarray) -> PottsGradient:
        shares = np.full(len(chains), 1 / len(chains))
        residuals = self._conditionals(chains) - self.means
        totals, blocks = self._covariances(chains, shares, residuals)
        self._last = totals, blocks
        wanted = self.wanted
        return PottsGradient(
            self._of_fields(-totals), lambda part: wanted[self.parts[part]] - blocks(part)
        )

    def pseudolikelihood_gradient(self, rows: np.ndarray, shares: np.ndarray) -> PottsGradient:
        symbols = self.symbols[rows]
        residuals = self._indicators(symbols) - self._conditionals(symbols)
        totals, blocks = self._covariances(symbols, shares, residuals)
        return PottsGradient(self._of_fields(totals + self.means - self.seen) / 2, blocks)

    def pool(self, pooled: np.ndarray) -> None:
        self._add_connected(pooled, *self._last)

    def agreement(self, pooled: np.ndarray) -> tuple[float, float]:
        return correlation(self.wanted, pooled, np.ones(len(pooled)))

    def publish(self) -> None:
        pulls = self.table.pulls(self.means.reshape(1, -1))[0]
        self._fields[self.tiles.units] = self.centred_fields[self.tiles.units] - pulls
