"""Samples from chains that cool from independent units and then settle."""

import numpy as np

from skbm._inference.chains import Chains
from skbm._inference.graph import Graph
from skbm._inference.schedule import Schedule
from skbm._utils.threads import Workers

BETAS = np.concatenate([np.linspace(0, 1, 301), np.ones(200)])


def sample_graph(
    graph: Graph,
    n_samples: int,
    clamp: np.ndarray | None,
    temperature: float,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    chains = Chains(graph, n_samples, rng, clamp=clamp)
    chains.run(Schedule.one_sweep_at_each(temperature / BETAS[1:]), workers)
    return chains.states()
