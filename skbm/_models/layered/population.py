"""A restricted machine's chains, whose weights have the hidden units summed out."""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np

from skbm._kernels import block_sweeps, layout
from skbm._kernels.blocks import Chains, Weights
from skbm._utils.threads import Workers, per_task, slices

ROUNDED_RUN = 24  # sweeps between corrections, each of which costs about two
_CALM_BETA = 0.9  # hotter chains change too much for their last sums to be worth keeping


def sweep_cost(weights: Weights | np.ndarray) -> float:
    n_visible, n_hidden = weights.shape
    return n_visible * n_hidden / 20 + 10 * (n_visible + n_hidden) + 200


class LayeredPopulation:
    """A layered model's chains. With ``reuses_sums``, a sweep adds only what has changed.

    Long runs sweep by any ``rounded`` copy of the weights, and correct for the difference.
    """

    def __init__(
        self,
        weights: Weights,
        n_chains: int,
        rng: np.random.Generator,
        states: np.ndarray | None,
        clamp: np.ndarray | None,
        bases: np.ndarray,
        reuses_sums: bool = True,
        rounded: Weights | None = None,
    ) -> None:
        self.weights = weights
        self.n_chains = n_chains
        self.reuses_sums = reuses_sums
        self.rounded = rounded
        self.clamp = clamp
        self.bases = bases
        self._cost = sweep_cost(weights)
        n_visible, n_hidden = weights.shape
        self._visible = slice(n_visible)
        self._hidden = slice(n_hidden)
        self._units = np.r_[:n_visible, weights.visible_width + np.arange(n_hidden)]
        padded = layout.aligned_zeros(len(bases), weights.visible_width + weights.hidden_width)
        padded[:, self._units] = bases
        self.chains = Chains(weights, n_chains, clamp is not None, padded)
        self.reseed(rng)
        visible = self.chains.visible[:, self._visible]
        if states is not None:
            visible[:], self.chains.hidden[:, self._hidden] = np.hsplit(states, [n_visible])
        if clamp is not None:
            self.chains.known[:, self._visible] = clamp
            np.copyto(visible, clamp, where=~np.isnan(clamp), casting="unsafe")
        self.stale = True  # whether the hidden units' fields predate the states or the weights

    def rebase(self, base_of: np.ndarray) -> None:
        self.chains.base_of[:] = base_of

    def reseed(self, rng: np.random.Generator, n_copies: int = 1) -> None:
        streams = self.chains.streams.reshape(n_copies, -1, layout.RNG_WORDS)
        streams[:] = layout.new_streams(rng, streams.shape[1])

    def take(self, chains: np.ndarray, rng: np.random.Generator) -> Self:
        clamp = self.clamp if self.clamp is None or len(self.clamp) == 1 else self.clamp[chains]
        options = self.bases, self.reuses_sums, self.rounded
        taken = type(self)(self.weights, len(chains), rng, self.states(chains), clamp, *options)
        taken.rebase(self.chains.base_of[chains])
        return taken

    def put(self, chains: np.ndarray, states: np.ndarray) -> None:
        visible, hidden = np.hsplit(states, [self.weights.shape[0]])
        self.chains.visible[chains, self._visible] = visible
        self.chains.hidden[chains, self._hidden] = hidden
        self.stale = True

    def states(self, chains: np.ndarray | None = None) -> np.ndarray:
        rows = slice(None) if chains is None else chains
        return np.hstack(
            [self.chains.visible[rows, self._visible], self.chains.hidden[rows, self._hidden]]
        )

    def _run(self, kernel: Callable[..., None], n_sweeps: int, workers: Workers) -> None:
        """Calls ``kernel(first, last)`` on ranges of chains whose fields are current."""

        def run(chains: slice) -> None:
            if self.stale:
                block_sweeps.refresh(self.weights, self.chains, chains.start, chains.stop)
            kernel(chains.start, chains.stop)

        workers.map(run, workers.share(self.n_chains, self._cost * n_sweeps))
        self.stale = False

    def _parts(self, n_sweeps: int) -> list[slice]:
        return slices(n_sweeps, per_task(layout.GROUP * self._cost, n_sweeps))

    def _sweep(
        self, betas: np.ndarray, before: float, log_importance: np.ndarray | None, workers: Workers
    ) -> None:
        is_long = log_importance is not None and len(betas) >= ROUNDED_RUN
        weights = self.rounded if self.rounded and is_long else self.weights
        for part in self._parts(len(betas)):
            some = betas[part].astype(np.float32)
            follow = self.reuses_sums and len(some) > 1
            is_calm = some[0].min() > _CALM_BETA
            arguments = weights, self.chains, some, follow, is_calm, before, log_importance
            self._run(partial(block_sweeps.sweep, *arguments), len(some), workers)
            workers.report(len(some), "sweep")
            before = some[-1, 0]
        self.stale |= bool(weights.step)

    def sweep(self, betas: np.ndarray, workers: Workers) -> None:
        n_runs = (len(betas) - 1) // ROUNDED_RUN  # an exact last sweep suits the hidden units too
        # The correction needs a reversible sweep, and one that draws columns in turn is not.
        is_reversible = self.weights.couplings is None and self.weights.direct is None
        if self.rounded and is_reversible and n_runs > 0 and (betas == 1).all():
            for part in slices(n_runs, 1 + self._parts(len(betas))[0].stop // ROUNDED_RUN):
                count = part.stop - part.start
                runs = partial(
                    block_sweeps.corrected_sweeps, self.rounded, self.chains, count, ROUNDED_RUN
                )
                self._run(runs, count * ROUNDED_RUN, workers)
                workers.report(count * ROUNDED_RUN, "sweep")
            betas = betas[n_runs * ROUNDED_RUN :]
            self.stale = True
        self._sweep(betas, 0, None, workers)

    def anneal(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        log_importance = np.zeros(self.n_chains)
        self._sweep(betas[1:, None], betas[0], log_importance, workers)
        return log_importance

    def log_weights(self, betas: np.ndarray, workers: Workers) -> np.ndarray:
        out = np.empty((len(betas), self.n_chains))
        self._run(
            partial(block_sweeps.log_weights, self.weights, self.chains, betas, out), 1, workers
        )
        return out

    def average(self, n_sweeps: int, workers: Workers) -> np.ndarray:
        totals = layout.aligned_zeros(self.n_chains, self.chains.bases.shape[1])
        for part in self._parts(n_sweeps):
            count = part.stop - part.start
            arguments = self.weights, self.chains, count, self.reuses_sums, totals
            self._run(partial(block_sweeps.add_means, *arguments), count, workers)
        return totals[:, self._units] / np.float32(n_sweeps)
