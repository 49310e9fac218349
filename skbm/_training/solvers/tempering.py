"""Persistent chains under parallel tempering (Desjardins and others 2010)."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.tempering import GraphLadders, even_ladder, nudged
from skbm._kernels.layout import GROUP
from skbm._training.solvers.pcd import PersistentSolver
from skbm._utils.threads import Workers

_RESTART_CHANCE = 0.1  # more would hide the true weights of the modes from the gradient


class TemperingSolver(PersistentSolver):
    def _restart_chain(self, state: np.ndarray, rng: np.random.Generator) -> None:
        if "ladders" in self.memory and rng.random() < _RESTART_CHANCE:
            ladders = self.memory["ladders"].copy()
            group, lane = divmod(int(rng.integers(len(self.memory["chains"]))), GROUP)
            words = ladders[group, ladders.shape[1] // 5, : len(state)]
            words ^= ((words >> lane & 1) ^ state) << lane
            self.memory = self.memory | {"ladders": ladders}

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
        if np.shape(self.memory.get("ladders", ())) == ladders.on.shape:
            ladders.on[:] = self.memory["ladders"]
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
