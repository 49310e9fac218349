"""A graph's chains at one temperature, which may take on a ladder of hotter ones."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.schedule import Schedule
from skbm._inference.tempering import GraphLadders, nearest_levels
from skbm._kernels import layout
from skbm._utils.checks import check_size
from skbm._utils.threads import Workers


class GraphWalkers:
    most_levels = 128

    def __init__(self, chains: Chains, temperature: float) -> None:
        self.chains, self.temperature = chains, temperature
        self.betas = np.array([1 / temperature if temperature else np.inf])
        self.sweep_cost = chains.graph.group_cost / layout.GROUP
        self.ladders = GraphLadders(chains, 1)

    def first_ladder(self) -> np.ndarray:
        """Geometric, down to where the weights hardly matter, and then 0."""
        graph, beta = self.chains.graph, self.betas[0]
        hottest = min(beta / 2, 1 / (graph.scale * (1 + len(graph.index) / max(graph.n_units, 1))))
        return np.append(np.geomspace(beta, hottest, 15), 0)

    def set_ladder(self, betas: np.ndarray) -> None:
        check_size(len(betas) * self.chains.on.nbytes, "Tempering these chains", "Run fewer.")
        self.ladders.on[:, 0] = self.chains.on
        self.ladders.on = self.ladders.on.take(nearest_levels(self.betas, betas), axis=1)
        self.betas = betas

    def advance(
        self, n_rounds: int, workers: Workers, thin: int = 1, draws: np.ndarray | None = None
    ) -> np.ndarray:
        if len(self.betas) > 1:
            return self.ladders.run(self.betas, n_rounds, workers, thin, draws)
        self.chains.run(
            Schedule.constant(self.temperature, n_rounds), workers, thin=thin, draws=draws
        )
        return np.zeros(0)

    def states(self) -> np.ndarray:
        return self.chains.states()

    def observe(self, n_chains: int, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        words = self.chains.on[: -(-n_chains // layout.GROUP)]
        bits = layout.unpack(words[:, units], n_chains, len(units)).view(bool)
        return self.chains.graph.word_energies(words)[:n_chains], bits
