"""Persistent chains under parallel tempering (Desjardins and others 2010)."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.tempering import GraphLadders, even_ladder, nudged
from skbm._training.solvers.pcd import PersistentSolver
from skbm._utils.threads import Workers


class TemperingSolver(PersistentSolver):
    def _free_phase(self, graph: Graph, rng: np.random.Generator, workers: Workers) -> Chains:
        n_chains, n_levels, n_rounds = (
            self.settings.n_chains,
            self.settings.n_levels,
            self.settings.n_sweeps,
        )
        # The hottest level draws independent units at the data's own rates.
        base = self.memory.get("base", self.base)
        towards_base = Graph(graph.matrix, graph.biases - base, base=base)
        chains = Chains(towards_base, n_chains, rng, initial=self._resume(n_chains, rng))
        ladders = GraphLadders(chains, n_levels)
        ladders.rounds = int(rng.integers(2))
        if np.shape(self.memory.get("ladders")) == ladders.on.shape:
            ladders.on[:, 1:] = self.memory["ladders"][:, 1:]
        betas = self.memory.get("betas", even_ladder(n_levels))
        swap_rates = ladders.run(betas, n_rounds, workers)
        betas = nudged(betas, swap_rates, n_rounds // 2)
        self.memory = {
            "chains": chains.states(),
            "ladders": ladders.on,
            "betas": betas,
            "base": base,
        }
        chains.graph = graph
        return chains
