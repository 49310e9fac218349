"""The classic procedure (Ackley, Hinton and Sejnowski 1985): anneal each phase from noise."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._training.solvers.base import Batch, Gradient, Solver
from skbm._training.solvers.phases import clamped_phase, contrast, states_of
from skbm._utils.threads import Workers

_DEFAULT = Schedule.from_pairs([(4, 2), (2.5, 4), (1.8, 4), (1.4, 5), (1.2, 5), (1, 10)])


class AnnealSolver(Solver):
    def gradient(
        self,
        graph: Graph,
        batch: Batch,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient:
        schedule = self.settings.schedule or _DEFAULT
        clamped = clamped_phase(graph, self.edges, batch, schedule, rng, workers)
        chains = Chains(graph, self.settings.n_chains, rng)
        chains.run(schedule, workers)
        return contrast(
            self.edges, clamped, batch.shares, states_of(chains, self.edges), chains.n_chains
        )
