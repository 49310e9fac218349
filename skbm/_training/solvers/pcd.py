"""Persistent contrastive divergence (Tieleman 2008): the free chains outlive each update."""

import numpy as np
from scipy.special import expit

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._training.solvers.base import Batch, Gradient, Solver
from skbm._training.solvers.phases import clamped_phase, contrast, states_of
from skbm._utils.threads import Workers

_MIN_CLAMPED_SWEEPS = 5  # those chains start afresh with each batch


class PersistentSolver(Solver):
    def _resume(self, n_chains: int, rng: np.random.Generator) -> np.ndarray:
        chains = self.memory.get("chains")
        if chains is None:
            return rng.random((n_chains, self.edges.n_units)) < expit(self.base)
        return chains[np.arange(n_chains) % len(chains)]

    def _restart_chain(self, state: np.ndarray, rng: np.random.Generator) -> None:
        """Data in a mode that no chain finds would deepen it forever; see ``trainer.pyx``."""
        chains = self._resume(self.settings.n_chains, rng)
        chains[rng.integers(len(chains))] = state
        self.memory = self.memory | {"chains": chains}

    def _free_phase(self, graph: Graph, rng: np.random.Generator, workers: Workers) -> Chains:
        n_chains = self.settings.n_chains
        chains = Chains(graph, n_chains, rng, initial=self._resume(n_chains, rng))
        chains.run(Schedule.constant(1, self.settings.n_sweeps), workers)
        self.memory = {"chains": chains.states()}
        return chains

    def gradient(
        self,
        graph: Graph,
        batch: Batch,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient:
        schedule = Schedule.constant(1, max(self.settings.n_sweeps, _MIN_CLAMPED_SWEEPS))
        clamped = clamped_phase(graph, self.edges, batch, schedule, rng, workers)
        row = rng.integers(len(batch.shares))
        if self.settings.n_levels > 1 or (
            batch.filled is not None and np.isnan(batch.values[row]).any()
        ):
            self._restart_chain(rng.random(len(clamped)) < clamped[:, row], rng)
        free = states_of(self._free_phase(graph, rng, workers), self.edges)
        return contrast(self.edges, clamped, batch.shares, free, self.settings.n_chains)
