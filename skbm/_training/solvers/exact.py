"""The exact gradient, from a table of every state."""

import numpy as np
from scipy.special import softmax

from skbm._inference.exact import all_log_weights, all_states
from skbm._inference.graph import Graph
from skbm._training.solvers.base import Gradient, Solver
from skbm._utils.threads import Workers

MAX_UNITS = 20


def _moments(table: np.ndarray, n_units: int) -> np.ndarray:
    """The sum of table[s] s s', through the two halves of s so that no state is written out."""
    left, right = (all_states(n).astype(float) for n in (n_units // 2, n_units - n_units // 2))
    table = table.reshape(len(left), len(right))
    across = left.T @ table @ right
    within_left = left.T * table.sum(axis=1) @ left
    within_right = right.T * table.sum(axis=0) @ right
    return np.vstack([np.hstack([within_left, across]), np.hstack([across.T, within_right])])


class ExactSolver(Solver):
    def gradient(
        self,
        graph: Graph,
        values: np.ndarray,
        shares: np.ndarray,
        rng: np.random.Generator,
        workers: Workers,
    ) -> Gradient:
        n_visible, n_units = self.edges.n_visible, self.edges.n_units
        log_weights = all_log_weights(graph.matrix.toarray(), graph.biases).reshape(
            2**n_visible, -1
        )
        codes = values.astype(np.int64) @ (1 << np.arange(n_visible)[::-1])
        data = np.bincount(codes, shares, 2**n_visible)
        clamped = _moments(data[:, None] * softmax(log_weights, axis=1), n_units)
        difference = clamped - _moments(softmax(log_weights), n_units)
        edges = difference[self.edges.first, self.edges.second]
        return Gradient(edges, difference.diagonal(), clamped.diagonal())
